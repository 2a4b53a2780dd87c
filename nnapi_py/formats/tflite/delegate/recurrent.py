"""The translation of recurrent layers. NNAPI returns the states that TFLite changes in place."""

from nnapi_py.formats.tflite.delegate.nnapi_model import SIGNED, SYMMETRIC, Index, operand_type
from nnapi_py.formats.tflite.delegate.operator import quantization
from nnapi_py.formats.tflite.delegate.translation import Translation, translates
from nnapi_py.ir.enums import Op, Type
from nnapi_py.ir.errors import bad_data
from nnapi_py.ir.operand_type import OperandType

_LSTM_INPUTS, _OUTPUT_STATE, _CELL_STATE = 20, 18, 19
_NORM_WEIGHTS = range(20, 24)
_MATRICES, _BIASES = (*range(1, 9), 16), (*range(12, 16), 17)


def _optional(t: Translation, positions: range) -> list[Index]:
    return [t.input(n) if t.operator.has_input(n) else t.model.omitted() for n in positions]


def _lstm_scalars(t: Translation) -> tuple[int, float, float]:
    return t.operator.activation, float(t.option("cellClip")), float(t.option("projClip"))


@translates("RNN SVDF")
def _one_step(t: Translation) -> None:
    inputs = _optional(t, range(5))
    rank = [int(t.option("rank"))] if t.operator.name == "SVDF" else []
    outputs = [t.model.like(inputs[4]), t.output()]
    t.model.add(Op[t.operator.name], [*inputs, *rank, t.operator.activation], outputs)


@translates("UNIDIRECTIONAL_SEQUENCE_LSTM")
def _sequence_lstm(t: Translation) -> None:
    inputs, time_major = _optional(t, range(_LSTM_INPUTS)), bool(t.option("timeMajor"))
    t.add(*inputs, *_lstm_scalars(t), time_major, *_optional(t, _NORM_WEIGHTS))


@translates("BIDIRECTIONAL_SEQUENCE_LSTM")
def _bidirectional_lstm(t: Translation) -> None:
    flags = (bool(t.option("mergeOutputs")), bool(t.option("timeMajor")))
    norms = [t.model.omitted() for _ in range(2 * len(_NORM_WEIGHTS))]
    t.add(*_optional(t, range(len(t.operator.inputs))), *_lstm_scalars(t), *flags, *norms)


@translates("LSTM")
def _lstm(t: Translation) -> None:
    operator, model = t.operator, t.model
    if operator.is_basic_lstm:
        _basic_lstm(t)
    elif operator.input().dtype == "int8" and model.level >= 4:
        _integer_lstm(t)
    else:
        inputs = list(map(t.weights, range(_LSTM_INPUTS)))
        norms = list(map(t.weights, _NORM_WEIGHTS)) if len(operator.inputs) > _LSTM_INPUTS else []
        scratch = model.operand(OperandType(Type.TENSOR_FLOAT32, (None, None)))
        states = [model.like(inputs[_OUTPUT_STATE]), model.like(inputs[_CELL_STATE])]
        model.add(Op.LSTM, [*inputs, *_lstm_scalars(t), *norms], [scratch, *states, t.output()])


def _basic_lstm(t: Translation) -> None:
    """Its one matrix and one bias come apart, gate by gate."""
    operator, model = t.operator, t.model
    width, cells = operator.input(0).shape[-1:], operator.input(1).shape[-1:]
    matrix, bias = (operand_type(operator.input(n), SIGNED) for n in (2, 3))
    parts = [*[(matrix, cells + width)] * 4, *[(matrix, cells * 2)] * 4, *[(bias, cells)] * 4]
    constants = [model.constant(declared._replace(dims=dims)) for declared, dims in parts]
    inputs = [t.input(0), *constants, t.input(4), t.input(1)]
    model.add(Op.QUANTIZED_16BIT_LSTM, inputs, [t.output(1), t.output(0)])


def _integer_lstm(t: Translation) -> None:
    operator, model = t.operator, t.model

    def operand(position: int) -> Index:
        if operator.has_input(position):
            return t.input(position, SIGNED if position in (0, _OUTPUT_STATE) else SYMMETRIC)
        if position in _MATRICES:
            return model.omitted(SYMMETRIC)
        return model.omitted(Type.TENSOR_INT32 if position in _BIASES else Type.TENSOR_QUANT16_SYMM)

    if len(intermediates := operator.record.intermediates) != 5:
        raise bad_data(f"it has {len(intermediates)} intermediate tensors, and must have 5")
    *gates, hidden = (quantization(operator.tensors[index]) for index in intermediates)
    scalars = [*_lstm_scalars(t)[1:], *(scale for scale, _ in gates), hidden[1], hidden[0]]
    inputs = list(map(operand, range(len(operator.inputs))))
    states = [model.like(t.input(n)) for n in (_OUTPUT_STATE, _CELL_STATE)]
    model.add(Op.QUANTIZED_LSTM, [*inputs, *scalars], [*states, t.output()])
