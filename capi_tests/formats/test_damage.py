"""A damaged file either loads or gets an NnapiError, quickly and in bounded memory."""

import contextlib
import tracemalloc

import numpy as np
import pytest

from benchmarks.tflite_writer import Net
from capi_tests.formats import test_graphs, test_layers
from capi_tests.formats.comparing import noise
from capi_tests.formats.test_recurrent import TANH, UNITS, Cells, sequence
from nnapi_py.formats.loading import load
from nnapi_py.formats.tflite.importer import import_file
from nnapi_py.ir.errors import NnapiError

TELLING_WORDS = [0, 1, 2, 3, 5, 255, 65536, 2**24, 2**30, 2**31 - 1, -1, -2, -(2**31)]
MEMORY_LIMIT = 400 * 2**20


def classifier():
    net = Net()
    x = net.input("i1", (None, 4, 4, 2), 0.05, 3)
    filter, bias = (net.constant(*held) for held in test_layers.int8_weights(6, 2, 2, 2))
    x = net.op(
        "CONV_2D", [x, filter, bias], net.tensor(*test_layers.INT8), Conv2D=test_layers.window()
    )
    x = net.op("PAD", [net.op("DEQUANTIZE", [x]), [[0, 0], [0, 0], [0, 0], [1, 1]]])
    sparse = test_layers.sparse_constant(net, noise(6, 8) * noise(6, 8, dtype="?"), 4)
    x = net.op("FULLY_CONNECTED", [x, sparse, None], FullyConnected={})
    return net.file(net.op("ARG_MAX", [x, -1], net.tensor("i8")))


def recurrent():
    cells = Cells()
    operands = [
        cells.net.input("f4", sequence(False)),
        *cells.lstm(),
        *map(cells.state, [UNITS] * 2),
    ]
    options = {"UnidirectionalSequenceLSTM": TANH}
    return cells.net.file(cells.net.op("UNIDIRECTIONAL_SEQUENCE_LSTM", operands, **options))


SEEDS = [classifier, recurrent, test_graphs.keras_flatten, test_graphs.growing_loop]


def mutated(content, generator):
    data = np.frombuffer(content, "u1").copy()
    words = data[: data.size // 4 * 4].view("i4")
    for _ in range(generator.integers(1, 4)):
        if generator.random() < 0.5:
            data[generator.integers(data.size)] = generator.integers(256)
        else:
            words[generator.integers(words.size)] = generator.choice(TELLING_WORDS)
    return data.tobytes()


@contextlib.contextmanager
def bounded_memory():
    tracemalloc.start()
    try:
        yield
        assert tracemalloc.get_traced_memory()[1] < MEMORY_LIMIT
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("seed", SEEDS)
def test_mutations(seed):
    content, generator, refused = seed(), np.random.default_rng(7), 0
    import_file(content, "tflite")
    for _ in range(250):
        try:
            import_file(mutated(content, generator), "tflite")
        except NnapiError:
            refused += 1
    assert refused > 50


def test_every_truncation_is_called_one():
    content = classifier()
    # The last bytes are the terminator and the padding of a string, which say nothing.
    for length in range(8, len(content.rstrip(b"\0")), 7):
        with pytest.raises(NnapiError, match="truncated or damaged"):
            import_file(content[:length], "tflite")


@pytest.mark.parametrize(
    ("build", "refusal"),
    [
        (lambda net: net.op("FILL", [[1000, 1000, 1000], 1.0]), None),
        (lambda net: net.op("RANGE", [0, 2**30, 1], net.tensor("i4")), "the limits are"),
        (lambda net: net.op("ONE_HOT", [[0], 2**30, 1.0, 0.0], OneHot={"axis": -1}), "the limits"),
        (lambda net: net.op("NEG", [net.tensor("f4", (30000,) * 2, isVariable=True)]), "its size"),
        (lambda net: doubled(net, net.constant(noise(1000)), 19), None),
    ],
)
def test_importing_a_small_file_makes_no_vast_constant(build, refusal):
    net = Net()
    content = net.file(build(net))
    refused = pytest.raises(NnapiError, match=refusal) if refusal else contextlib.nullcontext()
    with bounded_memory(), refused:
        import_file(content, "tflite")


def doubled(net, x, times):
    for _ in range(times):
        x = net.op("CONCATENATION", [x, x], Concatenation={})
    return x


def test_a_subgraph_that_calls_itself():
    net = Net()
    result = net.op("IF", [net.input("?")], If={"thenSubgraphIndex": 0})
    with pytest.raises(NnapiError, match="subgraphs contain themselves"):
        import_file(net.file(result), "tflite")


def test_a_constant_with_too_little_data():
    net = Net()
    result = net.op("NEG", [net.constant(noise(3), shape=(4,), name="w")])
    with pytest.raises(NnapiError, match=r"damaged: tensor 'w' has shape \[4\], but only 12 b"):
        import_file(net.file(result), "tflite")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "it is empty"),
        (b"<!DOCTYPE html>", "it begins with b'<!DOCTYP'"),
        (b"version https://git-lfs.github.com/spec/v1\n", "Git LFS pointer"),
        (b"\x1c\0\0\0TFL3", "truncated or damaged"),
        (b"PK\x03\x04 and no more", "is damaged, or is not a capture"),
    ],
)
def test_other_files_are_named_for_what_they_are(tmp_path, content, message):
    path = tmp_path / "model.tflite"
    path.write_bytes(content)
    with pytest.raises(NnapiError, match=f"model.tflite.*{message}"):
        load(path)


def test_the_content_decides_the_format(tmp_path):
    net, path = Net(), tmp_path / "misnamed.tflite"
    path.write_bytes(net.file(net.op("NEG", [net.input()]), format="circle"))
    assert load(path).format == "circle"
