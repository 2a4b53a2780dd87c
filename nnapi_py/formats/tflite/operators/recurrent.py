"""Recurrent layers. NNAPI took their operands over from TFLite, in the same order."""

from collections.abc import Iterable
from typing import Any

from nnapi_py.formats.tflite import views, weights
from nnapi_py.formats.tflite.algebra import add, multiply
from nnapi_py.formats.tflite.call import Call, converts
from nnapi_py.formats.tflite.elements import FLOAT32, pointwise, to_float
from nnapi_py.formats.tflite.operators.layers import real_weights
from nnapi_py.formats.tflite.records import Unsupported
from nnapi_py.formats.tflite.term import Term
from nnapi_py.ir.enums import Op, Type
from nnapi_py.ir.operand_type import OperandType

# Positions among the inputs of an LSTM.
_CELL = range(20)
_OUTPUT_STATE, _CELL_STATE = 18, 19
_NORM_WEIGHTS = range(20, 24)
_BIDIRECTIONAL_CELLS = range(48)
_SYMMETRIC = {"int8": Type.TENSOR_QUANT8_SYMM, "int16": Type.TENSOR_QUANT16_SYMM}
_GATES = ("input", "forget", "cell", "output")
_MAX_UNROLLED_STEPS = 2048


def _present(call: Call, position: int) -> bool:
    """Old converters omit an operand by making it empty."""
    return call.has(position) and call.source(position).size > 0


def _reals(call: Call, positions: Iterable[int]) -> list[Term | None]:
    return [real_weights(call, at, FLOAT32) if _present(call, at) else None for at in positions]


def _activation(call: Call) -> dict[str, Any]:
    return {"activation": call.option("fusedActivationFunction")}


def _clips(call: Call) -> dict[str, Any]:
    return {"cell_clip": call.option("cellClip"), "projection_clip": call.option("projClip")}


def _directions(call: Call) -> dict[str, Any]:
    return {
        "time_major": call.option("timeMajor", False),
        "merge_outputs": call.option("mergeOutputs", False),
    }


def _norms(call: Call) -> dict[str, Any]:
    names = (f"{gate}_norm_weights" for gate in _GATES)
    return dict(zip(names, _reals(call, _NORM_WEIGHTS), strict=True))


@converts("RNN")
def _rnn(call: Call) -> Term:
    return call.scope.apply_all(Op.RNN, *_reals(call, range(5)), **_activation(call))[-1]


@converts("SVDF")
def _svdf(call: Call) -> Term:
    operands = _reals(call, range(5))
    return call.scope.apply_all(Op.SVDF, *operands, call.option("rank"), **_activation(call))[-1]


@converts("UNIDIRECTIONAL_SEQUENCE_RNN")
def _sequence_rnn(call: Call) -> Term:
    settings = {"time_major": int(call.option("timeMajor")), **_activation(call)}
    return call.scope.apply(Op[call.name], *_reals(call, range(5)), **settings)


@converts("BIDIRECTIONAL_SEQUENCE_RNN")
def _bidirectional_rnn(call: Call) -> list[Term]:
    settings = _activation(call) | _directions(call)
    return call.scope.apply_all(Op[call.name], *_reals(call, range(12)), **settings)


@converts("BIDIRECTIONAL_SEQUENCE_LSTM")
def _bidirectional_lstm(call: Call) -> list[Term]:
    settings = _activation(call) | _clips(call) | _directions(call)
    return call.scope.apply_all(Op[call.name], *_reals(call, _BIDIRECTIONAL_CELLS), **settings)


@converts("LSTM")
def _lstm(call: Call) -> Term | list[Term]:
    if call.option("kernelType"):
        return _basic_lstm(call)
    if _is_integer(call):
        return _as_output(call, _integer_steps(call, [call.input()])[0])
    settings = _activation(call) | _clips(call) | _norms(call)
    return call.scope.apply_all(Op.LSTM, *_reals(call, _CELL), **settings)[-1]


def _basic_lstm(call: Call) -> list[Term]:
    """The oldest form has one matrix for all gates, and its state among its inputs."""
    x, previous, matrix, bias, cell = (call.real(position) for position in range(5))
    joined = views.concatenate([x, previous], x.rank - 1)
    sums = call.scope.apply(Op.FULLY_CONNECTED, joined, matrix, bias)
    sums = views.reshape(sums, (*x.shape[:-1], sums.shape[-1]))
    admit, new, keep, show = views.split(sums, x.rank - 1, [cell.size_of(-1)] * len(_GATES))

    def gated(gate: Term, value: Term) -> Term:
        return multiply(pointwise(Op.LOGISTIC, gate), value)

    cell = add(gated(admit, pointwise(Op.TANH, new)), gated(keep, cell))
    return [gated(show, pointwise(Op.TANH, cell)), cell]


@converts("UNIDIRECTIONAL_SEQUENCE_LSTM")
def _sequence_lstm(call: Call) -> Term:
    time_major = call.option("timeMajor", False)
    if call.option("diagonalRecurrentTensors"):
        raise Unsupported("its recurrent weights are diagonal")
    if not _is_integer(call):
        settings = _activation(call) | _clips(call) | _norms(call)
        op = Op.UNIDIRECTIONAL_SEQUENCE_LSTM
        return call.scope.apply(op, *_reals(call, _CELL), time_major=time_major, **settings)
    # NNAPI's integer LSTM takes one step at a time.
    x, axis = call.input(), 0 if time_major else 1
    if (length := x.size_of(axis)) > _MAX_UNROLLED_STEPS:
        raise Unsupported(f"it has {length} steps; in int8 the limit is {_MAX_UNROLLED_STEPS}")
    rows = views.unstack(x, axis)
    return _as_output(call, views.stack(_integer_steps(call, rows), axis))


def _as_output(call: Call, state: Term) -> Term:
    """TFLite copies the state's integers out, even if a converter gave the output another scale."""
    held, out = state.elements, call.out
    if held == out:
        return state
    steps = add(multiply(to_float(state), 1 / held.scale), held.zero_point - out.zero_point)
    return multiply(steps, out.scale)


def _is_integer(call: Call) -> bool:
    """Four scales of gates and that of the hidden state mark the kernel that NNAPI has."""
    return call.source(0).dtype == "int8" and len(call.operator.intermediates) == len(_GATES) + 1


def _integer_operand(call: Call, position: int) -> Term | None:
    """Weights and the cell state keep their integers, in NNAPI's symmetric types."""
    if not _present(call, position):
        return None
    source = call.source(position)
    if source.dtype not in _SYMMETRIC or position == _OUTPUT_STATE:
        return call.input(position)
    elements = OperandType(_SYMMETRIC[source.dtype], scale=weights.scale_and_zero_point(source)[0])
    if position == _CELL_STATE and source.variable:
        return call.scope.filled(source.shape, 0, elements)
    if (data := call.data(position)) is None or source.scales.size > 1:
        raise Unsupported(f"in int8, its input {position} must be constant and have one scale")
    return call.scope.constant(data, elements)


def _integer_steps(call: Call, rows: list[Term]) -> list[Term]:
    cell = [_integer_operand(call, at) for at in range(1, _OUTPUT_STATE)]
    state = [_integer_operand(call, at) for at in (_OUTPUT_STATE, _CELL_STATE)]
    norms = [_integer_operand(call, at) for at in _NORM_WEIGHTS]
    *gates, hidden = (call.frame.tensors[index] for index in call.operator.intermediates)
    settings = _clips(call)
    settings["hidden_scale"], settings["hidden_zero_point"] = weights.scale_and_zero_point(hidden)
    for name, gate in zip(_GATES, gates, strict=True):
        # Without layer normalisation, the gates have a fixed scale, which is the default.
        if any(norms) and weights.is_quantized(gate):
            settings[f"{name}_gate_scale"] = weights.scale_and_zero_point(gate)[0]
    outputs = []
    for row in rows:
        results = call.scope.apply_all(Op.QUANTIZED_LSTM, row, *cell, *state, *norms, **settings)
        state = [*results[:2]]
        outputs.append(results[2])
    return outputs


@converts("LSH_PROJECTION")
def _lsh_projection(call: Call) -> Term:
    # TFLite's sparse kind adds an offset to each signature, as NNAPI's newer one does.
    projection = {1: 3}.get(call.option("type"), call.option("type"))
    weights = call.input(2) if call.has(2) else None
    return call.scope.apply(Op.LSH_PROJECTION, call.input(0), call.input(1), weights, projection)
