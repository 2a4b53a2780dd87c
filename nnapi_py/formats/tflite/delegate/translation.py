"""The NNAPI operations that the delegate builds for each operator that it takes."""

import math
from collections.abc import Callable, Iterable

from nnapi_py.formats.tflite.delegate.nnapi_model import (
    PER_CHANNEL,
    SIGNED,
    SYMMETRIC,
    UNSIGNED,
    Index,
    NnapiModel,
    operand_type,
)
from nnapi_py.formats.tflite.delegate.operator import QUANTIZED, Operator, quantization
from nnapi_py.formats.tflite.delegate.rules import SPARSE_PROJECTION
from nnapi_py.formats.tflite.records import Damaged
from nnapi_py.ir.dtypes import as_float32
from nnapi_py.ir.enums import FeatureLevel, Fuse, Op, Type
from nnapi_py.ir.errors import bad_data
from nnapi_py.ir.operand_type import OperandType

_RENAMED = {
    "ARG_MAX": Op.ARGMAX,
    "ARG_MIN": Op.ARGMIN,
    "LEAKY_RELU": Op.PRELU,
    "PADV2": Op.PAD,
    "RELU_N1_TO_1": Op.RELU1,
    "REVERSE_V2": Op.REVERSE,
    "SUM": Op.REDUCE_SUM,
    "TRANSPOSE_CONV": Op.TRANSPOSE_CONV_2D,
}
_TAKE_SCALARS = {
    *("ADD", "DIV", "MAXIMUM", "MINIMUM", "MUL", "POW", "SQUARED_DIFFERENCE", "SUB"),
    *("EQUAL", "GREATER", "GREATER_EQUAL", "LESS", "LESS_EQUAL", "NOT_EQUAL"),
    *("LEAKY_RELU", "PRELU"),
}
# Before level 4 the delegate shifts int8 to uint8, except around these.
_NOT_SHIFTED = {"DEQUANTIZE", "QUANTIZE", "SQUEEZE", "LSTM", "UNIDIRECTIONAL_SEQUENCE_LSTM"}
_NO_ACTIVATION = int(Fuse.NONE)


class Translation:
    """One operator on its way into a model."""

    def __init__(self, operator: Operator, model: NnapiModel) -> None:
        self.operator = operator
        self.model = model
        self.option = operator.option
        self.int8 = SIGNED if model.level >= 4 else UNSIGNED
        if operator.is_hybrid or (model.level < 4 and operator.name in _NOT_SHIFTED):
            self.int8 = SYMMETRIC

    def input(self, position: int = 0, int8: Type | None = None) -> Index:
        operator = self.operator
        name, index = operator.input(position).name, operator.inputs[position]
        if index in self.model.expanded and (operator.name, position) != ("CONV_2D", 1):
            raise bad_data(f"nothing writes {name!r}: only a CONV_2D's filter may be sparse")
        return self._tensor(index, int8)

    def output(self, position: int = 0, int8: Type | None = None) -> Index:
        self.operator.output(position)
        return self._tensor(self.operator.outputs[position], int8)

    def _tensor(self, index: int, int8: Type | None) -> Index:
        as_vector = self.operator.name in _TAKE_SCALARS and index not in self.operator.outputs
        return self.model.tensor(self.operator, index, int8 or self.int8, as_vector)

    def inputs(self) -> list[Index]:
        return list(map(self.input, range(len(self.operator.inputs))))

    def outputs(self) -> list[Index]:
        return [self.output(0), *map(self.output, range(1, len(self.operator.outputs)))]

    def weights(self, position: int) -> Index:
        """A hybrid layer's are dequantised first. Old files call symmetric int8 uint8."""
        operator, model = self.operator, self.model
        if not operator.has_input(position):
            return model.omitted()
        tensor = operator.input(position)
        if not (operator.is_hybrid and tensor.dtype in QUANTIZED):
            return self.input(position)
        stored = operand_type(tensor._replace(dtype="int8"), SYMMETRIC)
        source = model.constant(stored) if operator.is_constant(position) else model.operand(stored)
        return self.dequantized(source)

    def dequantized(self, source: Index) -> Index:
        floats = OperandType(Type.TENSOR_FLOAT32, self.model.type_of(source).dims)
        return self.model.add(Op.DEQUANTIZE, [source], [self.model.operand(floats)])

    def bias(self, position: int, input: int) -> Index:
        """Zeros, if the file has none."""
        operator = self.operator
        if operator.has_input(position):
            return self.input(position)
        channels = operator.input(1).shape[:1]
        if operator.input(input).dtype == "float32":
            return self.model.constant(OperandType(Type.TENSOR_FLOAT32, channels))
        scale = quantization(operator.input(input))[0] * quantization(operator.input(1))[0]
        return self.model.constant(OperandType(Type.TENSOR_INT32, channels, as_float32(scale)))

    def scalar(self, position: int) -> float:
        """The one element of an input, as a scalar operand."""
        operator = self.operator
        is_float = operator.input(position).dtype.startswith("float")
        if not operator.is_constant(position):
            return self.model.operand(OperandType(Type.FLOAT32 if is_float else Type.INT32))
        return 0.0 if is_float else self.integer(position)

    def integer(self, position: int) -> int:
        if not (values := self.operator.integers(position)):
            raise Damaged(f"input {position} of {self.operator} is empty")
        return values[0]

    def window(self) -> list[int]:
        return [self.option("padding") + 1, self.option("strideW"), self.option("strideH")]

    def add(self, *inputs: float, op: Op | None = None, output: Index | None = None) -> Index:
        """By default, the operation of the operator's name, which writes its outputs."""
        name = self.operator.name
        outputs = self.outputs() if output is None else [output]
        return self.model.add(_RENAMED.get(name) or Op[name] if op is None else op, inputs, outputs)


Translator = Callable[[Translation], object]
TRANSLATORS: dict[str, Translator] = {}


def translates(names: str) -> Callable[[Translator], Translator]:
    def register(translator: Translator) -> Translator:
        TRANSLATORS.update(dict.fromkeys(names.split(), translator))
        return translator

    return register


def translate(operator: Operator, model: NnapiModel) -> None:
    """Raises NnapiError if NNAPI refuses the result."""
    with model.adding(operator):
        TRANSLATORS.get(operator.name, _with_options)(Translation(operator, model))


# The scalars that follow the tensors, in an operation that differs in nothing else.
_OPTIONS: dict[str, dict[str, type]] = {
    **{name: {"fusedActivationFunction": int} for name in ("ADD", "DIV", "MUL", "SUB")},
    **{name: {"blockSize": int} for name in ("DEPTH_TO_SPACE", "SPACE_TO_DEPTH")},
    "BATCH_MATMUL": {"adjX": bool, "adjY": bool},
    "LOCAL_RESPONSE_NORMALIZATION": {"radius": int, "bias": float, "alpha": float, "beta": float},
    "MIRROR_PAD": {"mode": int},
    "SOFTMAX": {"beta": float},
    "STRIDED_SLICE": {"beginMask": int, "endMask": int, "shrinkAxisMask": int},
    "UNIDIRECTIONAL_SEQUENCE_RNN": {"fusedActivationFunction": int, "timeMajor": int},
}


def _with_options(t: Translation) -> None:
    options = _OPTIONS.get(t.operator.name, {})
    t.add(*t.inputs(), *(kind(t.option(name)) for name, kind in options.items()))


def _dilation(operator: Operator) -> Iterable[int]:
    return () if operator.dilation == (1, 1) else (False, *operator.dilation)


@translates("CONV_2D")
def _convolution(t: Translation) -> None:
    operator = t.operator
    inputs = [t.input(), t.weights(1), t.weights(2), *t.window()]
    if operator.is_grouped:
        inputs.append(operator.input(0).shape[3] // (operator.input(1).shape[3] or 1))
    op = Op.GROUPED_CONV_2D if operator.is_grouped else Op.CONV_2D
    t.add(*inputs, operator.activation, *_dilation(operator), op=op)


@translates("DEPTHWISE_CONV_2D")
def _depthwise(t: Translation) -> None:
    multiplier, operator = t.option("depthMultiplier"), t.operator
    t.add(*t.inputs(), *t.window(), multiplier, operator.activation, *_dilation(operator))


@translates("TRANSPOSE_CONV")
def _transposed(t: Translation) -> None:
    inputs = [t.input(2), t.input(1, PER_CHANNEL), t.bias(3, input=2), t.input(0)]
    # For the output, the delegate looks at tensor 2 of the subgraph, not at input 2.
    unshifted = t.int8 is UNSIGNED and t.operator.tensors[2].dtype != "int8"
    output = t.output(0, SYMMETRIC if unshifted else None)
    t.add(*inputs, *t.window(), t.operator.activation, False, output=output)


@translates("FULLY_CONNECTED")
def _fully_connected(t: Translation) -> None:
    inputs = [t.input(), t.weights(1), t.bias(2, input=0), t.operator.activation]
    shape = t.operator.output().shape
    if t.option("keepNumDims") and shape:
        rows = t.add(*inputs, output=t.model.like(t.output(), (math.prod(shape[:-1]), shape[-1])))
        t.add(rows, t.model.integers(shape), op=Op.RESHAPE)
    else:
        t.add(*inputs)


@translates("AVERAGE_POOL_2D L2_POOL_2D MAX_POOL_2D")
def _pool(t: Translation) -> None:
    size = (t.option("filterWidth"), t.option("filterHeight"))
    t.add(t.input(), *t.window(), *size, t.operator.activation)


@translates("RESIZE_BILINEAR RESIZE_NEAREST_NEIGHBOR")
def _resize(t: Translation) -> None:
    flags = [bool(t.option("alignCorners")), bool(t.option("halfPixelCenters"))]
    layout = [False] if any(flags) or t.operator.name != "RESIZE_BILINEAR" else []
    t.add(t.input(), *t.operator.integers(1)[::-1], *layout, *(flags if any(flags) else ()))


@translates("HARD_SWISH")
def _hard_swish(t: Translation) -> None:
    if t.model.runtime >= FeatureLevel.L4:
        t.add(t.input())
        return
    x, model = t.input(), t.model
    factor = model.constant(model.type_of(x)._replace(dims=(1,)))
    third, half = (t.add(x, factor, _NO_ACTIVATION, op=Op.MUL, output=model.like(x)) for _ in "12")
    product = t.add(third, half, _NO_ACTIVATION, op=Op.MUL, output=model.like(x))
    t.add(half, product, _NO_ACTIVATION, op=Op.ADD)


@translates("SQUARED_DIFFERENCE")
def _squared_difference(t: Translation) -> None:
    gap = t.add(*t.inputs(), _NO_ACTIVATION, op=Op.SUB, output=t.model.like(t.output()))
    t.add(gap, gap, _NO_ACTIVATION, op=Op.MUL)


@translates("COS")
def _cosine(t: Translation) -> None:
    x = t.input()
    quarter_turn = t.model.constant(t.model.type_of(x)._replace(dims=(1,)))
    t.add(t.add(quarter_turn, x, _NO_ACTIVATION, op=Op.SUB, output=t.model.like(x)), op=Op.SIN)


@translates("LEAKY_RELU")
def _leaky_relu(t: Translation) -> None:
    x = t.input()
    declared = t.model.type_of(x)
    scale = float(t.option("alpha")) if declared.scale else 0.0
    t.add(x, t.model.constant(OperandType(declared.code, (1,), scale)))


@translates("ELU")
def _elu(t: Translation) -> None:
    t.add(t.input(), 1.0)


@translates("LOG_SOFTMAX")
def _log_softmax(t: Translation) -> None:
    t.add(t.input(), 1.0, -1)


@translates("QUANTIZE")
def _quantize(t: Translation) -> None:
    t.add(t.dequantized(t.input()) if t.operator.input().dtype in QUANTIZED else t.input())


@translates("DENSIFY DEQUANTIZE")
def _widen(t: Translation) -> None:
    """The delegate expands sparse and float16 weights itself, with no operation."""
    if t.operator.name == "DEQUANTIZE" and t.operator.input().dtype != "float16":
        t.add(t.input())
    else:
        t.model.make_constant(t.output())
        t.model.expanded.update(t.operator.outputs)


def _axes(t: Translation) -> Index:
    operator = t.operator
    if not operator.rank(1) and operator.is_constant(1):
        return t.model.integers(operator.integers(1))
    return t.input(1)


@translates("REDUCE_ANY REDUCE_MAX REDUCE_MIN REDUCE_PROD SUM")
def _reduction(t: Translation) -> None:
    t.add(t.input(), _axes(t), bool(t.option("keepDims")))


@translates("MEAN")
def _mean(t: Translation) -> None:
    """NNAPI's keeps the scale, so an ADD of zero changes it."""
    x, operator, model = t.input(), t.operator, t.model
    inputs = (x, _axes(t), int(t.option("keepDims")))
    if quantization(operator.input()) == quantization(operator.output()):
        t.add(*inputs)
    else:
        mean = t.add(*inputs, output=model.like(x, operator.output().shape))
        t.add(mean, model.constant(model.type_of(x)._replace(dims=(1,))), _NO_ACTIVATION, op=Op.ADD)


@translates("ARG_MAX ARG_MIN EXPAND_DIMS TOPK_V2")
def _with_scalar(t: Translation) -> None:
    t.add(t.input(), t.scalar(1))


@translates("FILL")
def _fill(t: Translation) -> None:
    t.add(t.model.integers(t.operator.integers(0)), t.scalar(1))


@translates("RESHAPE")
def _reshape(t: Translation) -> None:
    operator = t.operator
    shape = t.input(1) if len(operator.inputs) > 1 else None
    t.add(t.input(), t.model.integers(operator.list_option("newShape")) if shape is None else shape)


@translates("SQUEEZE")
def _squeeze(t: Translation) -> None:
    t.add(t.input(), t.model.integers(t.operator.list_option("squeezeDims")))


def _axis(t: Translation, rank: int) -> int:
    axis: int = t.option("axis")
    return axis + rank if axis < 0 else axis


@translates("CONCATENATION")
def _concatenation(t: Translation) -> None:
    t.add(*t.inputs(), _axis(t, t.operator.rank()))


@translates("PACK")
def _pack(t: Translation) -> None:
    operator, model = t.operator, t.model
    axis = _axis(t, operator.rank() + 1)
    if model.level >= 6:
        t.add(axis, *t.inputs())
        return
    count = len(operator.inputs)
    shape = tuple(
        size * count if n == axis else size for n, size in enumerate(operator.input().shape)
    )
    joined = t.add(*t.inputs(), axis, op=Op.CONCATENATION, output=model.like(t.input(), shape))
    t.add(joined, model.integers(operator.output().shape), op=Op.RESHAPE)


@translates("UNPACK")
def _unpack(t: Translation) -> None:
    sizes, axis = t.operator.input().shape, _axis(t, t.operator.rank())
    shape = (*sizes[:axis], math.prod(sizes[axis : axis + 2]), *sizes[axis + 2 :])
    merged = t.model.like(t.input(), shape)
    t.add(t.input(), t.model.integers(shape), op=Op.RESHAPE, output=merged)
    t.add(merged, axis, int(t.option("num")), op=Op.SPLIT)


@translates("SPLIT")
def _split(t: Translation) -> None:
    t.add(t.input(1), t.integer(0), int(t.option("numSplits")))


@translates("SPLIT_V")
def _split_unevenly(t: Translation) -> None:
    operator, model = t.operator, t.model
    axis, start = t.integer(2) % (operator.rank() or 1), 0
    for position, output in enumerate(t.outputs()):
        shape = operator.output(position).shape
        begin = tuple(start if n == axis else 0 for n in range(len(shape)))
        t.add(t.input(), model.integers(begin), model.integers(shape), op=Op.SLICE, output=output)
        start += sum(shape[axis : axis + 1])


@translates("PAD PADV2")
def _pad(t: Translation) -> None:
    if t.operator.has_input(2):
        value = t.scalar(2)
        if t.operator.is_constant(2) and t.operator.input().dtype == "int8" and t.int8 is UNSIGNED:
            value += 128
        t.add(t.input(), t.input(1), value, op=Op.PAD_V2)
    else:
        t.add(t.input(), t.input(1))


@translates("BATCH_TO_SPACE_ND")
def _batch_to_space(t: Translation) -> None:
    t.add(t.input(), t.input(1))


@translates("GATHER")
def _gather(t: Translation) -> None:
    t.add(t.input(), int(t.option("axis")), t.input(1))


@translates("LSH_PROJECTION")
def _projection(t: Translation) -> None:
    if t.option("type") == SPARSE_PROJECTION:
        t.add(*t.inputs(), t.model.omitted(), 3)  # NNAPI's code for the sparse kind.
    else:
        t.add(*t.inputs(), int(t.option("type")))
