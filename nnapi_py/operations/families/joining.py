"""Operations that join tensors or take them apart."""

import numpy as np

from nnapi_py.ir.dtypes import Array, Shape
from nnapi_py.ir.enums import FeatureLevel, Op, Result, Type
from nnapi_py.ir.operand_type import show_quantization
from nnapi_py.operations.checks import OperandError, require, require_shape
from nnapi_py.operations.definition import operation
from nnapi_py.operations.rearranging import (
    NUMBERS,
    REALS,
    Along,
    along,
    requantized,
    require_divisor,
    require_same_rank,
    resized,
    same_quantization,
)
from nnapi_py.operations.signature import Data, Many, Need, Scalar, Signature, up_to
from nnapi_py.operations.tensor import Tensor
from nnapi_py.operations.wiring import check_rank

_AXIS = Scalar("axis", Type.INT32, default=0)


def _from_zero(axis: int, last: int) -> Along:
    require(0 <= axis <= last, "axis", f"is {axis}; it must be 0 to {last}")
    return Along(axis)


@operation(Op.CONCATENATION, zero_sized=True)
class Concatenation:
    """Join tensors along an axis, each converted to the output's scale and zero point."""

    signatures = (Signature(REALS, [Many("values", rank=up_to(4)), _AXIS], [Data("output")]),)

    @staticmethod
    def decode(values: list[Tensor], axis: int) -> Along:
        require_same_rank(*values)
        require(values[0].rank, values[0], "is a scalar; it must have rank 1 or more")
        return _from_zero(axis, values[0].rank - 1)

    @staticmethod
    def shape(values: list[Tensor], axis: int) -> Shape:
        first, why = values[0].shape, f", like input 0 in all but axis {axis}"
        for value in values:
            require_shape(value, resized(first, axis, value.shape[axis]), why)
        return resized(first, axis, sum(value.shape[axis] for value in values))

    @staticmethod
    def level(values: list[Tensor], output: Tensor) -> Need | None:
        for position, value in enumerate(values):
            if not value.size:
                return Need(FeatureLevel.L3, f"input {position}, which has no elements,")
            if not same_quantization(value, output):
                given, wanted = (show_quantization(t.scale, t.zero_point) for t in (value, output))
                cause = f"requantising input {position} ({given}) for the output ({wanted})"
                return Need(FeatureLevel.L3, cause)
        return None

    @staticmethod
    def run(values: list[Tensor], axis: int, output: Tensor) -> Array:
        return np.concatenate([requantized(value, output) for value in values], axis)


@operation(Op.PACK, since=FeatureLevel.L6)
class Pack:
    """Stack equal tensors along a new axis."""

    signatures = (
        Signature(
            NUMBERS,
            [_AXIS, Many("values", quantized_like="values", strict=True)],
            [Data("output", quantized_like="values", strict=True)],
        ),
    )

    @staticmethod
    def validate(values: list[Tensor], output: Tensor) -> None:
        require_same_rank(*values)
        if rank := max(value.rank for value in values):
            check_rank(output, rank + 1)

    @staticmethod
    def decode(axis: int, values: list[Tensor]) -> Along:
        return _from_zero(axis, values[0].rank)

    @staticmethod
    def shape(axis: int, values: list[Tensor]) -> Shape:
        first = values[0].shape
        for value in values:
            require_shape(value, first, ", like input 1")
        return (*first[:axis], len(values), *first[axis:])

    @staticmethod
    def run(axis: int, values: list[Tensor]) -> Array:
        return np.stack([value.data for value in values], axis)


@operation(Op.SPLIT, since=FeatureLevel.L3)
class Split:
    """Cut a tensor into equal parts along an axis."""

    signatures = (
        Signature(
            NUMBERS,
            [Data("input"), _AXIS, Scalar("num_splits", Type.INT32)],
            [Many("outputs", quantized_like="input")],
        ),
    )

    @staticmethod
    def check(num_splits: int | None, outputs: list[Tensor]) -> None:
        if num_splits not in (None, len(outputs)):
            problem = f"is {num_splits}; it must be the number of outputs, {len(outputs)}"
            raise OperandError("num_splits", problem, Result.BAD_DATA)

    @staticmethod
    def decode(input: Tensor, axis: int) -> Along:
        return along(axis, input)

    @staticmethod
    def shape(input: Tensor, num_splits: int, params: Along) -> list[Shape]:
        size = input.shape[params.axis]
        require_divisor("num_splits", num_splits, num_splits, size, f"size on axis {params.axis}")
        return [resized(input.shape, params.axis, size // num_splits)] * num_splits

    @staticmethod
    def run(input: Tensor, num_splits: int, params: Along) -> list[Array]:
        return np.split(input.data, num_splits, params.axis)
