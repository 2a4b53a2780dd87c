"""The operations of onert's NeuralNetworksEx.h, with their operands as its callers give them.

Each is one of the IR's own operations in another spelling, and shares that one's code. They stay
in the graph as the caller added them, so that messages and captures have the caller's numbers.
passes/decompositions/onert.py puts them in the IR's terms for the devices.
"""

import copy
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

import nnapi_py.operations.wide  # noqa: F401  Defines the operations that these share code with.
from nnapi_py.ir.dtypes import Array, Shape
from nnapi_py.ir.enums import FeatureLevel, Fuse, Op, Type
from nnapi_py.ir.errors import show_shape
from nnapi_py.ir.graph import Dialect
from nnapi_py.ir.operand_type import OperandType
from nnapi_py.operations.checks import (
    OperandError,
    Tolerate,
    normalize_axis,
    require,
    require_shape,
)
from nnapi_py.operations.definition import DEFINITIONS, operation
from nnapi_py.operations.families.convolution import TransposeConv
from nnapi_py.operations.families.joining import Split
from nnapi_py.operations.families.matrix_products import BatchMatmul
from nnapi_py.operations.families.reductions import TopK
from nnapi_py.operations.hybrid import InputQuantization
from nnapi_py.operations.rearranging import (
    NUMBERS,
    OUTPUT_LIKE_INPUT,
    Along,
    along,
    read_axes,
    read_sizes,
    resized,
)
from nnapi_py.operations.signature import (
    BOOLS,
    FLOATS,
    INTS,
    QUANT8,
    Data,
    ImageData,
    Many,
    Param,
    Scalar,
    Signature,
    Slot,
    at_least,
)
from nnapi_py.operations.tensor import Tensor
from nnapi_py.operations.wide.batch_norm import BATCH_NORM_INPUTS, EPSILON, FusedBatchNorm
from nnapi_py.operations.wide.einsum import read_text
from nnapi_py.operations.wide.shapes import SplitV
from nnapi_py.operations.window import IMPLICIT_PADDING, STRIDES, Window

# The operations that differ from their namesakes in the IR by their signatures at most.
NAMESAKES = {Op.ADDV2_EX: Op.ADD} | {
    Op[f"{name}_EX"]: Op[name]
    for name in """ABS ARGMAX BROADCAST_TO CAST COS EINSUM EQUAL EXP GATHER GREATER_EQUAL LESS
        LOGICAL_AND LOGICAL_NOT LOGICAL_OR MATRIX_BAND_PART NEG NOT_EQUAL ONE_HOT PRELU RANGE
        REDUCE_MAX REDUCE_MIN REDUCE_SUM ROUND RSQRT SELECT_V2 SHAPE SPLIT SQRT SQUARED_DIFFERENCE
        STATELESS_RANDOM_UNIFORM UNPACK""".split()  # noqa: SIM905
}

_CHANNEL_AXES = {"NHWC": -1, "NCHW": 1}
_SINGLE_ELEMENTS = ("start", "limit", "step", "on", "off", "value")  # Slots, besides the Scalars.
_AXIS = Scalar("axis", Type.INT32, default=0)
_NUM_SPLITS = Scalar("num_splits", Type.INT32)
_PARTS = Many("outputs", quantized_like="input")
_FLIPS = [Scalar(f"transpose_{name}", Type.BOOL, default=False) for name in ("input", "other")]


def holds_one_element(slot: Slot) -> bool:
    return isinstance(slot, Scalar) or slot.name in _SINGLE_ELEMENTS


def _loosened(slot: Slot) -> Slot:
    """onert reads a number from a scalar and from a tensor alike, and a flag from an integer."""
    if not isinstance(slot, Scalar) or not isinstance(slot.types, Type):
        return slot
    if slot.types is Type.BOOL:
        return replace(slot, types=BOOLS | INTS | {Type.BOOL, Type.INT32})
    return replace(slot, types=frozenset({slot.types, Type[f"TENSOR_{slot.types.name}"]}))


def _form(
    types: frozenset[Type],
    inputs: Sequence[Slot],
    outputs: Sequence[Slot] = (Data("output"),),
    last: Slot | None = None,
) -> Signature:
    """`last` may be left off. Of the types, it keeps those that a C caller can declare."""
    return Signature(
        frozenset(code for code in types if code.is_nnapi),
        [*map(_loosened, inputs)],
        outputs,
        optional=[[_loosened(last)]] if last else (),
    )


def _forms_of(op: Op) -> list[Signature]:
    plain = [each for each in DEFINITIONS[op].signatures if each.is_nnapi]
    return [_form(each.types_in(wide=True), each.inputs, each.outputs) for each in plain]


def _own_forms(namesake: Op) -> list[Signature]:
    """Those of the operation that onert names after this one."""
    forms = _forms_of(namesake)
    types, inputs, outputs = forms[0].types, forms[0].inputs, forms[0].outputs
    match namesake:
        case Op.GATHER:  # Its first order had the axis last.
            return [_form(types, [inputs[0], inputs[2], inputs[1]], outputs), *forms]
        case Op.REDUCE_MAX | Op.REDUCE_MIN | Op.REDUCE_SUM:  # At first, these had one scalar axis.
            axes = Param("axes", INTS | {Type.INT32})
            return [_form(types, [inputs[0], axes], outputs, last=inputs[2])]
        case Op.ONE_HOT:
            return [_form(types, inputs[:-1], outputs, last=inputs[-1])]
        case Op.UNPACK:
            return [_form(types, [inputs[0], _NUM_SPLITS, _AXIS], outputs)]
    return forms


for _op, _namesake in NAMESAKES.items():
    _definition = DEFINITIONS[_op] = copy.copy(DEFINITIONS[_namesake])
    _definition.op, _definition.since = _op, FeatureLevel.L1
    _definition.signatures = _own_forms(_namesake)
DEFINITIONS[Op.UNPACK_EX].check = DEFINITIONS[Op.SPLIT].check


@operation(Op.TOPK_V2_EX)
class TopKEx:
    """The k largest elements along the last axis, largest first; of equals, the first first."""

    signatures = _forms_of(Op.TOPK_V2)

    @staticmethod
    def shape(input: Tensor, k: int) -> list[Shape]:
        return TopK.shape(input, k, Dialect.LITERT)

    @staticmethod
    def run(input: Tensor, k: int) -> list[Array]:
        return TopK.run(input, k, Dialect.LITERT)


@operation(Op.BATCH_MATMUL_EX)
class BatchMatmulEx:
    """Multiply two batches of matrices, either of them transposed. The batches broadcast."""

    signatures = (
        _form(
            FLOATS, [*(Data(name, run_rank=at_least(2)) for name in ("input", "other")), *_FLIPS]
        ),
    )

    @staticmethod
    def decode(transpose_input: bool, transpose_other: bool) -> tuple[Any, ...]:
        return transpose_input, transpose_other, InputQuantization.NONE

    @staticmethod
    def shape(input: Tensor, other: Tensor, params: tuple[Any, Any, Any]) -> Shape:
        return BatchMatmul.shape(input, other, *params)

    @staticmethod
    def run(input: Tensor, other: Tensor, output: Tensor, params: tuple[Any, Any, Any]) -> Array:
        return BatchMatmul.run(input, other, *params, output)


def _as_transpose_conv(args: Mapping[str, Any]) -> dict[str, Any]:
    """With a bias of zeros, and LiteRT's rule that the output has the size that is asked for."""
    shape = args["filter"].shape[:1]
    declared = OperandType(Type.TENSOR_INT32 if args["input"].quantized else args["input"].type)
    bias = Tensor(-1, declared, shape, np.zeros(shape, declared.dtype))
    return {**args, "bias": bias, "activation": Fuse.NONE, "nchw": False, "dialect": Dialect.LITERT}


@operation(Op.TRANSPOSE_CONV_EX)
class TransposeConvEx:
    """Spread each pixel over a patch of a larger image, without a bias."""

    signatures = (
        _form(
            FLOATS | QUANT8,
            [
                Param("output_shape", INTS),
                Data("filter", run_rank=4),
                ImageData("input"),
                *IMPLICIT_PADDING,
                *STRIDES,
            ],
            [ImageData("output")],
        ),
    )
    shape = staticmethod(TransposeConv.shape)

    @staticmethod
    def decode(input: Tensor, filter: Tensor, args: Mapping[str, Any]) -> Window:
        return TransposeConv.decode(input, filter, _as_transpose_conv(args))

    @staticmethod
    def run(filter: Tensor, args: Mapping[str, Any], params: Window) -> Array:
        return TransposeConv.run(filter, _as_transpose_conv(args), params)


@operation(Op.PACK_EX)
class PackEx:
    """Stack equal tensors along a new axis, which may count from the end."""

    signatures = (
        _form(
            NUMBERS | BOOLS,
            [Many("values", quantized_like="values"), Scalar("count", Type.INT32), _AXIS],
            [Data("output", quantized_like="values")],
        ),
    )

    @staticmethod
    def check(values: list[Tensor], count: int | None) -> None:
        problem = f"is {count}; it must be the number of tensors, {len(values)}"
        require(count in (None, len(values)), "count", problem)

    @staticmethod
    def decode(values: list[Tensor], axis: int) -> Along:
        return Along(normalize_axis(axis, values[0].rank + 1))

    @staticmethod
    def shape(values: list[Tensor], params: Along) -> Shape:
        first = values[0].shape
        for value in values:
            require_shape(value, first, ", like input 0")
        return (*first[: params.axis], len(values), *first[params.axis :])

    @staticmethod
    def run(values: list[Tensor], params: Along) -> Array:
        return np.stack([value.data for value in values], params.axis)


@operation(Op.SPLIT_V_EX)
class SplitVEx:
    """Cut a tensor into parts of the given sizes, of which one may be -1 for the rest."""

    signatures = (
        _form(NUMBERS, [Data("input"), Param("sizes", INTS), _AXIS], [_PARTS], last=_NUM_SPLITS),
    )
    check = staticmethod(Split.check)

    @staticmethod
    def decode(
        input: Tensor, sizes: Tensor, axis: int, outputs: list[Tensor], tolerate: Tolerate
    ) -> tuple[Along, list[Shape]]:
        """onert never reads the sizes if the outputs' shapes are declared."""
        cut = along(axis, input)
        try:
            return cut, SplitV.shape(input, sizes, outputs, cut)
        except OperandError as error:
            declared = [output.declared.shape or () for output in outputs]
            lengths = [shape[cut.axis] for shape in declared if len(shape) == input.rank]
            if len(lengths) < len(outputs) or sum(lengths) != input.shape[cut.axis]:
                raise
            outcome = f"the outputs have their declared sizes, {show_shape(lengths)}"
            tolerate(error.operand, error.problem, outcome)
            return cut, [resized(input.shape, cut.axis, length) for length in lengths]

    @staticmethod
    def shape(params: tuple[Along, list[Shape]]) -> list[Shape]:
        return params[1]

    @staticmethod
    def run(input: Tensor, outputs: list[Tensor], params: tuple[Along, list[Shape]]) -> list[Array]:
        return SplitV.run(input, outputs, params[0])


@operation(Op.REVERSE_EX)
class ReverseEx:
    """Reverse the order of the elements along any number of axes."""

    signatures = (
        _form(NUMBERS | BOOLS, [Data("input"), Param("axes", INTS)], [OUTPUT_LIKE_INPUT]),
    )

    @staticmethod
    def decode(input: Tensor, axes: Tensor) -> tuple[int, ...]:
        return read_axes(axes, input)

    @staticmethod
    def shape(input: Tensor) -> Shape:
        return input.shape

    @staticmethod
    def run(input: Tensor, params: tuple[int, ...]) -> Array:
        return np.flip(input.data, params)


@operation(Op.FILL_EX)
class FillEx:
    """Make a tensor of the given shape, filled with the one element of another."""

    signatures = (
        _form(
            NUMBERS | BOOLS,
            [Param("shape", INTS, run_rank=1), Data("value")],
            [Data("output", quantized_like="value")],
        ),
    )

    @staticmethod
    def shape(shape: Tensor, value: Tensor) -> Shape:
        require(value.size == 1, value, f"has {value.size} elements; it must have 1")
        return read_sizes(shape, minimum=0)

    @staticmethod
    def run(value: Tensor, output: Tensor) -> Array:
        return np.broadcast_to(value.data.reshape(()), output.shape)


@operation(Op.ZEROS_LIKE_EX, reads_only_shapes=True)
class ZerosLikeEx:
    """Make zeros in the shape of a tensor."""

    signatures = (_form(FLOATS | INTS, [Data("input")]),)
    shape = staticmethod(ReverseEx.shape)

    @staticmethod
    def run(output: Tensor) -> Array:
        return np.zeros(output.shape, output.dtype)


@operation(Op.FUSED_BATCH_NORM_V3_EX)
class FusedBatchNormEx:
    """Normalise each channel by a mean and a variance, which in `training` are the batch's own."""

    signatures = (
        _form(
            FLOATS,
            [*BATCH_NORM_INPUTS, Param("format", INTS | {Type.TENSOR_QUANT8_ASYMM}), EPSILON],
        ),
    )
    shape = staticmethod(FusedBatchNorm.shape)
    run = staticmethod(FusedBatchNorm.run)

    @staticmethod
    def decode(input: Tensor, format: Tensor, tolerate: Tolerate) -> Along:
        if (name := read_text(format)) not in _CHANNEL_AXES:
            tolerate(format, f"is {name[:80]!a}; it must be 'NHWC' or 'NCHW'", "it counts as NHWC")
        return along(_CHANNEL_AXES.get(name, -1), input)
