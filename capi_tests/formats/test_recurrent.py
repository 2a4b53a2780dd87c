import numpy as np
import pytest

from benchmarks.tflite_writer import Net
from capi_tests.formats.comparing import assert_like_litert, noise, operations
from capi_tests.formats.running import run, run_litert
from nnapi_py.formats.tflite.importer import import_file

BATCH, STEPS, DEPTH, UNITS, PROJECTED = 2, 5, 3, 4, 6
TANH = {"fusedActivationFunction": 4}


class Cells:
    """Makes the operands of recurrent layers, each with values of its own."""

    def __init__(self, weights="f4"):
        self.net, self._dtype = Net(), weights
        self._generator = np.random.default_rng(3)

    def floats(self, *shape):
        return self._generator.uniform(-0.7, 0.7, shape).astype("f4")

    def weights(self, *shape):
        if self._dtype == "f4":
            return self.floats(*shape)
        return self.net.constant((self.floats(*shape) * 180).astype("i1"), 1 / 180)

    def state(self, size, dtype="f4", *quantization):
        return self.net.tensor(dtype, (BATCH, size), *quantization, isVariable=True)

    def lstm(self, coupled=False, peephole=False, projection=False):
        """Inputs 1 to 17."""
        size = PROJECTED if projection else UNITS

        def gates(make, count=4):
            return [None if coupled else make(), *(make() for _ in range(count - 1))]

        return [
            *gates(lambda: self.weights(UNITS, DEPTH)),
            *gates(lambda: self.weights(UNITS, size)),
            *gates(lambda: self.weights(UNITS) if peephole else None, 3),
            *gates(lambda: self.floats(UNITS)),
            *([self.weights(size, UNITS), self.floats(size)] if projection else [None, None]),
        ]

    def rnn(self):
        return [
            self.weights(UNITS, DEPTH),
            self.weights(UNITS, UNITS),
            self.floats(UNITS),
            self.state(UNITS),
        ]

    def check(self, name, shape, operands, tolerance=1e-5, **options):
        x = self.net.input("f4", shape)
        content = self.net.file(self.net.op(name, [x, *operands], **options))
        return assert_like_litert(content, noise(*shape), tolerance=tolerance)


def sequence(time_major):
    return (STEPS, BATCH, DEPTH) if time_major else (BATCH, STEPS, DEPTH)


@pytest.mark.parametrize("time_major", [False, True])
@pytest.mark.parametrize("form", [{}, {"coupled": True}, {"peephole": True, "projection": True}])
@pytest.mark.parametrize(("weights", "tolerance"), [("f4", 1e-5), ("i1", 2e-2)])
def test_sequence_lstm(time_major, form, weights, tolerance):
    cells = Cells(weights)
    states = [cells.state(PROJECTED if "projection" in form else UNITS), cells.state(UNITS)]
    options = {"UnidirectionalSequenceLSTM": {**TANH, "timeMajor": time_major, "cellClip": 0.8}}
    operands = [*cells.lstm(**form), *states]
    cells.check(
        "UNIDIRECTIONAL_SEQUENCE_LSTM",
        sequence(time_major),
        operands,
        tolerance=tolerance,
        **options,
    )


def test_one_step_with_layer_normalisation():
    cells = Cells()
    operands = [*cells.lstm(), cells.state(UNITS), cells.state(UNITS), *cells.floats(4, UNITS)]
    assert len(cells.check("LSTM", (BATCH, DEPTH), operands, LSTM=TANH).state_outputs) == 2


@pytest.mark.parametrize("time_major", [False, True])
@pytest.mark.parametrize("coupled", [False, True])
@pytest.mark.parametrize("out", [(2**-7, -2), (0.011, 9)])  # As after a bidirectional layer.
def test_int8_sequence_lstm_is_exact(time_major, coupled, out):
    cells = Cells("i1")
    net, hidden = cells.net, ("i1", (), 2**-7, -2)
    operands = cells.lstm(coupled)
    operands[11:15] = [
        b if b is None else net.constant((b * 9e3).astype("i4"), 1e-4) for b in operands[11:15]
    ]
    operands += [cells.state(UNITS, "i1", 2**-7, -2), cells.state(UNITS, "i2", 2**-12)]
    x = net.input("i1", sequence(time_major), 0.02, 5)
    result = net.op(
        "UNIDIRECTIONAL_SEQUENCE_LSTM",
        [x, *operands, *[None] * 4],
        net.tensor("i1", (), *out),
        intermediates=[*(net.tensor() for _ in range(4)), net.tensor(*hidden)],
        UnidirectionalSequenceLSTM={**TANH, "timeMajor": time_major, "cellClip": 10.0},
    )
    file = assert_like_litert(net.file(result), noise(*sequence(time_major), dtype="i1"), steps=0)
    assert operations(file) == ["QUANTIZED_SEQUENCE_LSTM"]


def bidirectional(kind, time_major, merge):
    cells = Cells()
    if kind == "LSTM":
        states = [cells.state(UNITS) for _ in range(4)]
        operands = [*cells.lstm(), *cells.lstm(), *states, *[None] * 9]
    else:
        operands = [*cells.rnn(), *cells.rnn(), *[None] * 3]
    net, options = cells.net, {**TANH, "timeMajor": time_major, "mergeOutputs": merge}
    results = net.op(
        f"BIDIRECTIONAL_SEQUENCE_{kind}",
        [net.input("f4", sequence(time_major)), *operands],
        [net.tensor() for _ in range(1 if merge else 2)],
        **{f"BidirectionalSequence{kind}": options},
    )
    return net.file(*results)


@pytest.mark.parametrize("kind", ["LSTM", "RNN"])
@pytest.mark.parametrize("time_major", [False, True])
def test_bidirectional_layers(kind, time_major):
    """LiteRT merges no outputs here: batch-major, its result then depends on stale memory."""
    x, apart = noise(*sequence(time_major)), bidirectional(kind, time_major, merge=False)
    assert_like_litert(apart, x)
    (merged,) = run(import_file(bidirectional(kind, time_major, merge=True), "tflite"), x)
    np.testing.assert_allclose(merged, np.dstack(run_litert(apart, x)), rtol=1e-5, atol=1e-5)


@pytest.mark.parametrize("time_major", [False, True])
def test_sequence_rnn(time_major):
    cells, options = Cells(), {**TANH, "timeMajor": time_major}
    cells.check(
        "UNIDIRECTIONAL_SEQUENCE_RNN", sequence(time_major), cells.rnn(), SequenceRNN=options
    )


def test_single_steps():
    cells = Cells()
    cells.check("RNN", (BATCH, DEPTH), cells.rnn(), RNN=TANH)
    cells = Cells()
    operands = [cells.floats(2 * UNITS, DEPTH), cells.floats(2 * UNITS, STEPS), cells.floats(UNITS)]
    operands.append(cells.state(2 * UNITS * STEPS))
    cells.check("SVDF", (BATCH, DEPTH), operands, SVDF={"rank": 2, "fusedActivationFunction": 1})


@pytest.mark.parametrize("kind", [1, 2])
def test_lsh_projection(kind):
    net = Net()
    operands = [noise(3, 2), net.input("i4", (5, 2)), noise(5)]
    result = net.op("LSH_PROJECTION", operands, net.tensor("i4"), LSHProjection={"type": kind})
    assert_like_litert(net.file(result), noise(5, 2, dtype="i4"))


def test_the_basic_lstm_kernel():
    net, shapes = Net(), [(BATCH, DEPTH), (BATCH, UNITS), (BATCH, UNITS)]
    x, previous, cell = (net.input("f4", shape) for shape in shapes)
    operands = [x, previous, noise(4 * UNITS, DEPTH + UNITS), noise(4 * UNITS), cell]
    results = net.op(
        "LSTM", operands, [net.tensor() for _ in range(4)], LSTM={**TANH, "kernelType": 1}
    )
    assert_like_litert(
        net.file(*results[:2]), *(noise(*shape) + at for at, shape in enumerate(shapes))
    )
