"""Files of several operators and subgraphs."""

import re
from pathlib import Path

import numpy as np
import pytest

from benchmarks.tflite_writer import Net, table
from capi_tests.formats.comparing import assert_like_litert, noise, operations
from capi_tests.formats.running import run, run_legalized
from nnapi_py.api.devices import find_device
from nnapi_py.api.runner import Runner
from nnapi_py.formats.sizes import usual_shapes
from nnapi_py.formats.tflite.call import BUILTIN, CUSTOM
from nnapi_py.formats.tflite.importer import import_file
from nnapi_py.ir.errors import NnapiError
from nnapi_py.operations.node import State
from nnapi_py.operations.resolution import resolve_graph


def keras_flatten():
    """Keras reads the batch size from the input, and packs it into a shape."""
    net = Net()
    x = net.input("f4", (None, 2, 3))
    shape = net.op("SHAPE", [x], net.tensor("i4", (3,)), Shape={"outType": 2})
    first = {"shrinkAxisMask": 1}
    batch = net.op("STRIDED_SLICE", [shape, [0], [1], [1]], net.tensor("i4"), StridedSlice=first)
    packed = net.op("PACK", [batch, 6], net.tensor("i4", (2,)), Pack={"valuesCount": 2})
    return net.file(net.op("RESHAPE", [x, packed], net.tensor("f4", (None, 6))))


def test_arithmetic_on_shapes_is_done_once_for_each_shape():
    file = assert_like_litert(keras_flatten(), noise(5, 2, 3))
    assert (file.inputs[0].dims, file.outputs[0].dims) == ((None, 2, 3), (None, 6))
    nodes = resolve_graph(file.graph).with_shapes([(5, 2, 3)]).nodes
    assert [node.op.name for node in nodes if node.state is not State.FOLDED] == ["RESHAPE"]
    assert Runner(file, [find_device("nnapi-cpu")]).run([noise(7, 2, 3)])[0].shape == (7, 6)
    assert run_legalized(file, noise(4, 2, 3), any_size=True)[0].shape == (4, 6)


def test_a_wrong_input_says_what_was_expected():
    file = import_file(keras_flatten(), "tflite")
    with pytest.raises(NnapiError, match=r"has shape \[1,3,2\]; it must be float32 \[\?,2,3\]"):
        run(file, noise(1, 3, 2))
    with pytest.raises(NnapiError, match=r"is float64 \[1,2,3\]; it must be float32 \[\?,2,3\]"):
        run(file, np.zeros((1, 2, 3)))


def test_a_batch_stays_open_until_compute():
    net = Net()
    x = net.op("RESHAPE", [net.input("f4", (None, 12)), [-1, 1, 2, 3, 2]])
    x = net.op("TRANSPOSE", [x, [0, 1, 4, 3, 2]])
    x = net.op("FULLY_CONNECTED", [x, noise(4, 2), None], FullyConnected={"keepNumDims": True})
    file = assert_like_litert(net.file(x), noise(3, 12))
    assert file.outputs[0].dims == (None, 1, 2, 3, 4)
    (opened,), (expected,) = (
        run_legalized(file, noise(3, 12), any_size=True),
        run(file, noise(3, 12)),
    )
    np.testing.assert_allclose(opened.reshape(expected.shape), expected, atol=1e-6)


def test_outputs_may_be_inputs_constants_or_repeated():
    net = Net()
    x = net.input("f4", (3,))
    y = net.op("NEG", [x])
    assert_like_litert(net.file(y, x, y, net.constant([1, 2])), noise(3))


def branch(net, name):
    part = net.subgraph()
    return part.returns(part.op(name, [part.input("f4", (3,))], part.tensor("f4", (3,))))


@pytest.mark.parametrize("flag", [False, True])
def test_if(flag):
    net = Net()
    options = {"thenSubgraphIndex": branch(net, "NEG"), "elseSubgraphIndex": branch(net, "EXP")}
    chosen = net.op("IF", [net.input("?"), net.input("f4", (3,))], If=options)
    assert operations(assert_like_litert(net.file(chosen), np.array(flag), noise(3))) == ["IF"]


def loop(step, shape):
    """Apply `step` while a counter is below a limit, which passes through unchanged."""
    net = Net()
    condition, body = net.subgraph(), net.subgraph()
    count, limit, _ = (condition.input(*type) for type in (("i4",), ("i4",), ("f4", shape)))
    condition.returns(condition.op("LESS", [count, limit], condition.tensor("?")))
    count, limit, x = (body.input(*type) for type in (("i4",), ("i4",), ("f4", shape)))
    body.returns(body.op("ADD", [count, 1], body.tensor("i4")), limit, step(body, count, x))
    results = [net.tensor("i4"), net.tensor("i4"), net.tensor("f4", shape)]
    options = {"condSubgraphIndex": condition.number, "bodySubgraphIndex": body.number}
    net.op("WHILE", [0, net.input("i4"), net.input("f4", shape)], results, While=options)
    return net.file(results[0], results[2])


@pytest.mark.parametrize("limit", [0, 3])
def test_while(limit):
    def step(body, count, x):
        row = body.op("GATHER", [noise(4, 2), count], Gather={})
        return body.op("MUL", [x, row], body.tensor("f4", (2,)))

    assert_like_litert(loop(step, (2,)), np.array(limit, "i4"), noise(2))


def growing_loop():
    def step(body, _, x):
        return body.op("CONCATENATION", [x, x], body.tensor("f4", (None, 2)), Concatenation={})

    return loop(step, (None, 2))


def test_a_loop_whose_tensor_grows():
    file = assert_like_litert(growing_loop(), np.array(3, "i4"), noise(1, 2))
    assert file.outputs[1].dims == (None, 2)


def test_a_loop_that_writes_one_row_at_a_time():
    """This is how converters spell the output list of a recurrent layer that they do not fuse."""

    def step(body, count, rows):
        def vector(first, rest):
            head = body.op("EXPAND_DIMS", [first, 0], body.tensor("i4", (1,)))
            return body.op("CONCATENATION", [head, rest], body.tensor("i4", (3,)), Concatenation={})

        def part(begin, size):
            return body.op("SLICE", [rows, begin, size], body.tensor("f4", (None,) * 3))

        row = body.op(
            "FULLY_CONNECTED",
            [body.op("GATHER", [rows, count], Gather={}), noise(5, 5), None],
            FullyConnected={},
        )
        after = body.op("ADD", [count, 1], body.tensor("i4"))
        parts = [
            part([0, 0, 0], vector(count, [-1, -1])),
            body.op("EXPAND_DIMS", [row, 0]),
            part(vector(after, [0, 0]), [-1, -1, -1]),
        ]
        return body.op("CONCATENATION", parts, body.tensor("f4", (None,) * 3), Concatenation={})

    assert_like_litert(loop(step, (4, 3, 5)), np.array(4, "i4"), noise(4, 3, 5))


def test_an_image_of_unknown_size_is_more_than_one_pixel_by_default():
    net = Net()
    x = net.input("f4", (None, None, None, 2))
    content = net.file(net.op("MIRROR_PAD", [x, [[0, 0], [2, 2], [2, 2], [0, 0]]], MirrorPad={}))
    assert usual_shapes(assert_like_litert(content, noise(2, 5, 7, 2))) == [(1, 256, 256, 2)]


def test_a_signal_of_unknown_length_is_long_enough_for_a_frame_of_audio():
    net = Net()
    window = {"padding": 1, "strideW": 160, "strideH": 1}
    operands = [net.input("f4", (1, 1, None, 1)), noise(2, 1, 512, 1), noise(2)]
    content = net.file(net.op("CONV_2D", operands, Conv2D=window))
    file = assert_like_litert(content, noise(1, 1, 1280, 1), tolerance=1e-4)
    assert usual_shapes(file) == [(1, 1, 16_000, 1)]


@pytest.mark.parametrize(("body", "neutral"), [("ADD", 0.0), ("MAXIMUM", -np.inf)])
def test_a_window_of_any_rank(body, neutral):
    """PyTorch's converter writes 3-D pools so, and those that leave their padding uncounted."""
    net = Net()
    part = net.subgraph()
    options = {
        "bodySubgraphIndex": part.returns(part.op(body, [part.input(), part.input()])),
        "windowDimensions": [1, 1, 2, 3, 2],
        "windowStrides": [1, 1, 2, 1, 3],
        "windowDilations": [1, 1, 1, 2, 1],
        "baseDilations": [1] * 5,
        "padding": [0, 0, 0, 0, 1, 0, 2, 1, 0, 0],
    }
    operands = [net.input("f4", (1, 2, 4, 5, 6)), neutral]
    result = net.op("STABLEHLO_REDUCE_WINDOW", operands, StablehloReduceWindow=options)
    assert_like_litert(net.file(result), noise(1, 2, 4, 5, 6))


def test_a_result_without_a_scale_keeps_its_bytes():
    net = Net()
    content = net.file(net.op("RESHAPE", [net.input("u1", (2, 9), 0.1, 7), [-1]], net.tensor("u1")))
    assert operations(assert_like_litert(content, noise(2, 9, dtype="u1"), steps=0)) == ["RESHAPE"]


def test_a_composite_is_its_decomposition():
    net = Net()
    options = {"name": "my.negation", "decompositionSubgraphIndex": branch(net, "NEG")}
    result = net.op("STABLEHLO_COMPOSITE", [net.input("f4", (3,))], StableHLOComposite=options)
    np.testing.assert_array_equal(
        run(import_file(net.file(result), "tflite"), noise(3))[0], -noise(3)
    )


def test_buffers_after_the_flatbuffer():
    net, values, offset = Net(), noise(4), 4096
    result = net.op("ADD", [net.input("f4", (4,)), values])
    buffer = net.model.buffers[-1]
    buffer.data, buffer.offset, buffer.size = None, offset, values.nbytes
    content = net.file(result).ljust(offset, b"\0") + values.tobytes()
    assert_like_litert(content, noise(4))
    with pytest.raises(NnapiError, match="truncated or damaged: buffer 1 lies outside"):
        import_file(content[:-1], "tflite")


def test_old_files_have_only_the_short_operator_code():
    net = Net()
    result = net.op("NEG", [net.input("f4", (2,))])
    net.model.operatorCodes[0].builtinCode = 0
    assert operations(import_file(net.file(result), "tflite")) == ["NEG"]


def test_one_message_lists_every_operator_in_the_way():
    net = Net()
    x = net.op("STABLEHLO_CBRT", [net.input("f4", (4,))], net.tensor("f4", (4,)))
    x = net.op("NEG", [x], net.tensor("f4", (4,)))
    for _ in range(2):
        x = net.op("Mine", [x], net.tensor("f4", (4,)), custom=b"?")
    x = net.op("ADD", [x, x], net.tensor("f4", (4,)), Add={"fusedActivationFunction": 5})
    x = net.op("SOFTMAX", [x], net.tensor("f4", (4,)), Softmax={"beta": 1.0})
    x = net.op("FlexErf", [x], custom=b"?")
    branch(net, "STABLEHLO_CBRT")  # Nothing runs this subgraph.
    with pytest.raises(NnapiError) as refusal:
        import_file(net.file(x), "tflite")
    assert str(refusal.value).splitlines() == [
        "5 operators cannot be run:",
        "  STABLEHLO_CBRT (operator 0): it is not supported",
        "  'Mine' (operators 2, 3): it is a custom operator",
        "  ADD (operator 4): its fused activation, number 5, is not supported",
        "  'FlexErf' (operator 6): it needs TensorFlow itself",
        "To do without Flex operators, convert the model again with target_spec.supported_ops = "
        "[tf.lite.OpsSet.TFLITE_BUILTINS], and a fixed batch size if it has recurrent layers.",
    ]


def test_an_option_that_is_not_honoured_is_refused():
    net = Net()
    operands = [net.input("f4", (1, 4)), noise(4, 4), None]
    content = net.file(net.op("FULLY_CONNECTED", operands, FullyConnected={"weightsFormat": 1}))
    with pytest.raises(NnapiError, match="its option weightsFormat is 1, which is not supported"):
        import_file(content, "tflite")


def test_an_option_of_a_later_schema_is_refused():
    schema = pytest.importorskip("ai_edge_litert.schema_py_generated")
    net = Net()
    result = net.op("FULLY_CONNECTED", [net.input("f4", (1, 4)), noise(4, 4)], FullyConnected={})
    options = net.graph.operators[0].builtinOptions = schema.FullyConnectedOptionsT()
    assert operations(import_file(net.file(result), "tflite")) == ["FULLY_CONNECTED"]
    options.quantSpec = [1]
    with pytest.raises(NnapiError, match=r"\(operator 0\): it has an option that is newer"):
        import_file(net.file(result), "tflite")


def test_blocks_of_several_rows_are_refused():
    schema = pytest.importorskip("ai_edge_litert.schema_py_generated")
    net, blocks = Net(), schema.BlockwiseQuantizationT()
    blocks.scales, blocks.zeroPoints = net.constant(np.ones((2, 1), "f2")), -1
    weights = net.constant(np.ones(32, "u1"), dtype="int4", shape=(2, 32))
    quantization = table("QuantizationParameters", detailsType=2, details=blocks)
    net.graph.tensors[weights].quantization = quantization
    result = net.op("FULLY_CONNECTED", [net.input("f4", (1, 32)), weights], FullyConnected={})
    blocks.blockSize, blocks.blockShape = 32, [1, 32]
    assert operations(import_file(net.file(result), "tflite")) == ["FULLY_CONNECTED"]
    blocks.blockShape = [2, 16]
    with pytest.raises(NnapiError, match="has blocks that span several rows"):
        import_file(net.file(result), "tflite")


def test_an_old_feature_level_takes_what_it_has_and_lists_the_rest(monkeypatch):
    monkeypatch.setenv("NNAPI_PY_FEATURE_LEVEL", "1")
    net = Net()
    x = net.op("RELU", [net.input("f4", (1, 4))], net.tensor("f4", (1, 4)))
    assert_like_litert(net.file(x), noise(1, 4))
    for name in ("EXP", "RELU", "EXP", "SIGN"):
        x = net.op(name, [x], net.tensor("f4", (1, 4)))
    with pytest.raises(NnapiError) as refusal:
        Runner(import_file(net.file(x), "tflite"))
    assert [line.split(" needs feature level 3")[0] for line in str(refusal.value).split("\n")] == [
        "NNAPI cannot express 3 operations:",
        "  operation 1 (EXP; the file's operator 1): as EXP, EXP",
        "  operation 3 (EXP; the file's operator 3): as EXP, EXP",
        "  operation 4 (SIGN; the file's operator 4): as MAXIMUM, MAXIMUM",
    ]


def test_no_operator_is_blamed_for_a_size_that_an_obstacle_hides():
    net = Net()
    x = net.op("Mine", [net.input("f4", (4,))], net.tensor("f4", (1, None, None, 2)), custom=b"?")
    x = net.op("NEG", [x], net.tensor("f4", (1, None, None, 2)))
    x = net.op("MIRROR_PAD", [x, [[0, 0], [2, 2], [2, 2], [0, 0]]], MirrorPad={})
    with pytest.raises(NnapiError, match=r"^1 operator .*\n  'Mine'"):
        import_file(net.file(x), "tflite")


def test_a_loop_is_not_blamed_for_its_body():
    content = loop(lambda body, _, x: body.op("STABLEHLO_CBRT", [x], body.tensor("f4", (2,))), (2,))
    with pytest.raises(NnapiError, match=r"^1 operator .*\n.*CBRT \(operator 1 of subgraph 2\)"):
        import_file(content, "tflite")


def test_the_manual_lists_exactly_the_operators_that_convert():
    manual = (Path(__file__).parents[2] / "docs" / "model-files.md").read_text()
    section = manual.split("## Operators")[1].split("\n## ")[0]
    rows = [row.split("|")[2] for row in section.splitlines() if row.startswith("| ")]
    assert set(re.findall(r"`([\w.]+)`", " ".join(rows))) == BUILTIN.keys() | CUSTOM.keys()


def test_a_type_that_is_lacking_is_named():
    net = Net()
    result = net.op("GATHER", [net.input("string", (3,), name="words"), 0], net.tensor("string"))
    with pytest.raises(NnapiError, match="input 'words': string tensors are not supported"):
        import_file(net.file(result), "tflite")
