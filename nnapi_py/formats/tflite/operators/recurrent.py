"""Recurrent layers. NNAPI took their operands over from TFLite, in the same order."""

from collections.abc import Iterable, Sequence
from typing import Any

from nnapi_py.builder import Value
from nnapi_py.builder.conversion import FLOAT32
from nnapi_py.formats.tflite.call import Call, converts
from nnapi_py.formats.tflite.operators.layers import asked_quantization
from nnapi_py.formats.tflite.records import Unsupported
from nnapi_py.formats.tflite.tensors import is_quantized, scale_and_zero_point
from nnapi_py.ir.enums import Op, Type
from nnapi_py.operations.helpers.lstm_cell import GATES, NORM_WEIGHTS

# Positions among the inputs of an LSTM.
_CELL = range(20)
_STATES = _OUTPUT_STATE, _CELL_STATE = 18, 19
_NORM_WEIGHTS = range(20, 24)
_BIDIRECTIONAL_CELLS = range(48)
_BIDIRECTIONAL_STATES = range(35, 39)


def _present(call: Call, position: int) -> bool:
    """Old converters omit an operand by making it empty."""
    return call.has(position) and call.source(position).size > 0


def _operands(call: Call, positions: Iterable[int]) -> list[Value | None]:
    """Under a float input, the weights stay as they are. Any other layer is computed in floats."""
    hybrid = call.input().dtype.kind == "f"

    def operand(position: int) -> Value:
        quantized = hybrid and is_quantized(call.source(position))
        return call.weights(position) if quantized else call.real(position)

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
    return _layer(call, Op.SVDF, _operands(call, range(5)), [4, None], rank=call.option("rank"))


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
    add, add_all = call.builder.add, call.builder.add_all
    x, previous, matrix, bias, cell = map(call.real, range(5))
    joined = add(Op.CONCATENATION, [x, previous], call.rank() - 1)
    sums = add(Op.FULLY_CONNECTED, joined, matrix, bias, keep_dims=True)
    admit, new, keep, show = add_all(Op.SPLIT, sums, -1, len(GATES))

    def gated(gate: Value, value: Value) -> Value:
        return add(Op.MUL, add(Op.LOGISTIC, gate), value)

    cell = add(Op.ADD, gated(admit, add(Op.TANH, new)), gated(keep, cell))
    output = gated(show, add(Op.TANH, cell))
    call.assign(1, output)
    call.assign(4, cell)
    return [output, cell]


def _is_integer(call: Call) -> bool:
    """Four scales of gates and that of the hidden state mark the kernel with a 16-bit cell."""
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
