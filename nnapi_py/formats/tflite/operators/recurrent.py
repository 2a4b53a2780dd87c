"""Recurrent layers. NNAPI took their operands over from TFLite, in the same order."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from nnapi_py.builder import Value, constant
from nnapi_py.builder.conversion import FLOAT32, to_float
from nnapi_py.formats.tflite.call import Call, converts
from nnapi_py.formats.tflite.operators.layers import asked_quantization, layer_operands
from nnapi_py.formats.tflite.records import Unsupported
from nnapi_py.formats.tflite.tensors import is_quantized, scale_and_zero_point
from nnapi_py.ir.dtypes import as_float32
from nnapi_py.ir.enums import Op, Type
from nnapi_py.operations.helpers.lstm_cell import (
    BIAS,
    GATES,
    INPUT_WEIGHTS,
    NORM_WEIGHTS,
    RECURRENT_WEIGHTS,
)

# Positions among the inputs of an LSTM.
_CELL = range(20)
_STATES = _OUTPUT_STATE, _CELL_STATE = 18, 19
_NORM_WEIGHTS = range(20, 24)
_BIDIRECTIONAL_CELLS = range(48)
_BIDIRECTIONAL_STATES = range(35, 39)
_INTERMEDIATES_OF_AN_8_BIT_CELL = 12


def _present(call: Call, position: int) -> bool:
    """Old converters omit an operand by making it empty."""
    return call.has(position) and call.source(position).size > 0


def _real(call: Call, position: int) -> Value:
    """As `Call.real`, but an integer bias counts in steps of its scale."""
    value, real = call.input(position), call.real(position)
    is_bias = value.type.scale and not value.quantized
    return call.builder.add(Op.MUL, real, value.type.scale) if is_bias else real


def _operands(call: Call, positions: Iterable[int]) -> list[Value | None]:
    """Under a float input, the weights stay as they are. Any other layer is computed in floats."""
    hybrid = call.input().dtype.kind == "f"

    def operand(position: int) -> Value:
        quantized = hybrid and is_quantized(call.source(position))
        return call.weights(position) if quantized else _real(call, position)

    return [operand(position) if _present(call, position) else None for position in positions]


def _layer(
    call: Call,
    op: Op,
    operands: list[Value | None],
    outputs: Sequence[int | None],
    **settings: Any,
) -> list[Value]:
    """For each of the `outputs`, the position of the state that it renews, or None."""
    rounding = asked_quantization(call)
    if any(operand and operand.quantized for operand in operands):
        settings["input_quantization"] = rounding
    settings["activation"] = call.option("fusedActivationFunction")
    elements = FLOAT32 if call.input().quantized else call.input().elements
    results = call.builder.add_all(op, *operands, out=[elements] * len(outputs), **settings)
    for position, result in zip(outputs, results, strict=True):
        if position is not None:
            call.assign(position, result)
    return [result for position, result in zip(outputs, results, strict=True) if position is None]


def _clips(call: Call) -> dict[str, Any]:
    return {"cell_clip": call.option("cellClip"), "projection_clip": call.option("projClip")}


def _norms(call: Call) -> dict[str, Any]:
    names = map(NORM_WEIGHTS.format, GATES)
    return dict(zip(names, _operands(call, _NORM_WEIGHTS), strict=True))


def _both_ways(
    call: Call, operands: Iterable[int], states: Iterable[int], **settings: Any
) -> list[Value]:
    merge = call.option("mergeOutputs", False)
    settings |= {"time_major": call.option("timeMajor", False), "merge_outputs": merge}
    outputs = [*[None] * (1 if merge else 2), *states]
    return _layer(call, Op[call.name], _operands(call, operands), outputs, **settings)


@converts("RNN")
def _rnn(call: Call) -> list[Value]:
    return _layer(call, Op.RNN, _operands(call, range(5)), [4, None])


@converts("SVDF")
def _svdf(call: Call) -> list[Value]:
    """NNAPI's has no integers, and shifts its state after a step where TFLite's does so before."""
    if call.input().quantized or call.index(4) in call.scope.subgraph.outputs:
        return [_svdf_in_parts(call)]
    return _layer(call, Op.SVDF, _operands(call, range(5)), [4, None], rank=call.option("rank"))


def _svdf_in_parts(call: Call) -> Value:
    add, state, (filters, memory) = call.builder.add, call.input(4), call.source(2).shape
    x, weights, _, hybrid = layer_operands(call, asked_quantization(call), bias=None)
    newest = add(Op.FULLY_CONNECTED, x, weights, out=state.elements, **hybrid)
    frames = add(Op.RESHAPE, newest, [-1, filters, 1])
    if memory > 1:
        kept = add(Op.SLICE, add(Op.RESHAPE, state, [-1, filters, memory]), [0, 0, 1], [-1] * 3)
        frames = add(Op.CONCATENATION, [kept, frames], 2)
    call.assign(4, add(Op.RESHAPE, frames, [-1, filters * memory]))
    terms, rank = add(Op.MUL, to_float(call.builder, frames), call.real(2)), call.option("rank")
    sums = add(Op.REDUCE_SUM, add(Op.RESHAPE, terms, [-1, filters // rank, rank * memory]), [2])
    if call.has(3):
        step = state.type.scale * call.input(2).type.scale if x.quantized else 1.0
        sums = add(Op.ADD, sums, add(Op.MUL, call.real(3), step))
    if not x.quantized:
        return call.activate(sums)
    call.option("fusedActivationFunction")  # In integers, only the output's range clamps.
    return sums


@converts("UNIDIRECTIONAL_SEQUENCE_RNN")
def _sequence_rnn(call: Call) -> list[Value]:
    time_major = int(call.option("timeMajor"))
    return _layer(call, Op[call.name], _operands(call, range(5)), [None, 4], time_major=time_major)


@converts("BIDIRECTIONAL_SEQUENCE_RNN")
def _bidirectional_rnn(call: Call) -> list[Value]:
    return _both_ways(call, range(12), (4, 8))


@converts("BIDIRECTIONAL_SEQUENCE_LSTM")
def _bidirectional_lstm(call: Call) -> list[Value]:
    return _both_ways(call, _BIDIRECTIONAL_CELLS, _BIDIRECTIONAL_STATES, **_clips(call))


@converts("LSTM")
def _lstm(call: Call) -> list[Value]:
    if call.option("kernelType"):
        return _basic_lstm(call)
    if _is_integer(call):
        return _integer_lstm(call, Op.QUANTIZED_LSTM)
    settings = _clips(call) | _norms(call)
    return _layer(call, Op.LSTM, _operands(call, _CELL), [None, *_STATES, None], **settings)[1:]


@converts("UNIDIRECTIONAL_SEQUENCE_LSTM")
def _sequence_lstm(call: Call) -> list[Value]:
    settings = {"time_major": call.option("timeMajor", False)}
    if _is_integer(call):
        return _integer_lstm(call, Op.QUANTIZED_SEQUENCE_LSTM, **settings)
    settings |= _clips(call) | _norms(call)
    return _layer(call, Op[call.name], _operands(call, _CELL), [None, *_STATES], **settings)


def _basic_lstm(call: Call) -> list[Value]:
    """The oldest form has one matrix for all gates. It is always tanh, and never clips."""
    call.option("fusedActivationFunction")
    output, cell = _basic_integer_step(call) if call.input().quantized else _basic_step(call)
    call.assign(1, output)
    call.assign(4, cell)
    return [output, cell]


def _basic_integer_step(call: Call) -> tuple[Value, Value]:
    x, previous, matrix, bias, cell = map(call.input, range(5))
    if matrix.data is None or bias.data is None:
        raise Unsupported("in uint8, its weights and its bias must be constant")
    operands, units = {}, bias.data.size // len(GATES)
    bias_elements = bias.elements._replace(scale=as_float32(x.type.scale * matrix.type.scale))
    for position, gate in enumerate(("input", "cell", "forget", "output")):
        rows = slice(position * units, (position + 1) * units)
        # NNAPI joins the two matrices with the recurrent one first, though the input comes first.
        first, second = np.hsplit(matrix.data[rows], [units])
        operands[RECURRENT_WEIGHTS.format(gate)] = constant(first, matrix.elements)
        operands[INPUT_WEIGHTS.format(gate)] = constant(second, matrix.elements)
        operands[BIAS.format(gate)] = constant(bias.data[rows], bias_elements)
    states = {"cell_state": cell, "output_state": previous}
    cell, output = call.builder.add_all(Op.QUANTIZED_16BIT_LSTM, x, **operands, **states, out=None)
    return output, cell


def _basic_step(call: Call) -> tuple[Value, Value]:
    add, add_all = call.builder.add, call.builder.add_all
    x, previous, matrix, bias, cell = map(call.real, range(5))
    joined = add(Op.CONCATENATION, [x, previous], call.rank() - 1)
    sums = add(Op.FULLY_CONNECTED, joined, matrix, bias, keep_dims=True)
    admit, new, keep, show = add_all(Op.SPLIT, sums, -1, len(GATES))

    def gated(gate: Value, value: Value) -> Value:
        return add(Op.MUL, add(Op.LOGISTIC, gate), value)

    cell = add(Op.ADD, gated(admit, add(Op.TANH, new)), gated(keep, cell))
    return gated(show, add(Op.TANH, cell)), cell


def _is_integer(call: Call) -> bool:
    """Four scales of gates and that of the hidden state mark the kernel with a 16-bit cell."""
    if len(call.operator.intermediates) == _INTERMEDIATES_OF_AN_8_BIT_CELL:
        raise Unsupported("its gates are in 8 bits; only the integer LSTM with 16 is supported")
    return call.source(0).dtype == "int8" and len(call.operator.intermediates) == len(GATES) + 1


def _integer_operand(call: Call, position: int) -> Value | None:
    """The integer LSTM takes its weights in NNAPI's symmetric type."""
    if not _present(call, position):
        return None
    value = call.input(position)
    if value.dtype.name != "int8" or position in (0, _OUTPUT_STATE):
        return value
    if value.data is None or not value.type.scale:
        raise Unsupported(f"in int8, its input {position} must be constant and have one scale")
    return Value(value.type._replace(code=Type.TENSOR_QUANT8_SYMM, zero_point=0), value.data)


def _integer_lstm(call: Call, op: Op, **settings: Any) -> list[Value]:
    """It is always tanh. TFLite copies the state's integers out, whatever the output's scale."""
    call.option("fusedActivationFunction")
    call.option("asymmetricQuantizeInputs")
    operands = [_integer_operand(call, position) for position in (*_CELL, *_NORM_WEIGHTS)]
    *gates, hidden = (call.scope.tensors[index] for index in call.operator.intermediates)
    settings |= _clips(call)
    settings["hidden_scale"], settings["hidden_zero_point"] = scale_and_zero_point(hidden)
    for name, gate in zip(GATES, gates, strict=True):
        # Without layer normalisation, the gates have a fixed scale, which is the default.
        if any(operands[_NORM_WEIGHTS.start :]) and is_quantized(gate):
            settings[f"{name}_gate_scale"] = scale_and_zero_point(gate)[0]
    out = [*(call.input(position).elements for position in _STATES), call.out()]
    *states, output = call.builder.add_all(op, *operands, out=out, **settings)
    for position, state in zip(_STATES, states, strict=True):
        call.assign(position, state)
    return [output]
