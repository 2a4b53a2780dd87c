"""Operations that add a border to a tensor."""

from collections.abc import Sequence
from enum import IntEnum
from typing import Any, NamedTuple

import numpy as np

from nnapi_py.ir.dtypes import Array, Shape
from nnapi_py.ir.enums import FeatureLevel, Op, Type
from nnapi_py.operations.checks import Tolerate, require, require_shape
from nnapi_py.operations.definition import operation
from nnapi_py.operations.rearranging import (
    INPUT_UP_TO_4D,
    NUMBERS,
    OUTPUT_LIKE_INPUT,
    REALS,
    require_at_least,
    require_same_rank,
)
from nnapi_py.operations.signature import (
    ALL_TENSORS,
    INTS,
    QUANT8,
    Data,
    Need,
    Param,
    Scalar,
    Signature,
)
from nnapi_py.operations.tensor import Tensor

VALUE_FOR_T = dict.fromkeys(QUANT8, Type.INT32) | {
    Type.TENSOR_FLOAT32: Type.FLOAT32,
    Type.TENSOR_FLOAT16: Type.FLOAT16,
}

Widths = tuple[tuple[int, int], ...]  # Before and after, for each axis.


class Border(NamedTuple):
    widths: Widths
    value: float  # As it is stored: an integer for a quantised tensor.


class MirrorMode(IntEnum):
    REFLECT = 0  # The edge is not repeated: c b | a b c
    SYMMETRIC = 1  # It is: b a | a b c


class Mirror(NamedTuple):
    widths: Widths
    mode: MirrorMode


def read_widths(paddings: Tensor, axes: int, what: str = "axis of the input") -> Widths:
    require_shape(paddings, [axes, 2], f": a pair for each {what}")
    require_at_least(paddings, 0)
    return tuple((before, after) for before, after in paddings.data.tolist())


def padded_shape(shape: Sequence[int], widths: Widths) -> Shape:
    return tuple(size + sum(pair) for size, pair in zip(shape, widths, strict=True))


def pad(data: Array, border: Border) -> Array:
    result = np.full(padded_shape(data.shape, border.widths), border.value, data.dtype)
    spans = zip(border.widths, data.shape, strict=True)
    result[tuple(slice(before, before + size) for (before, _), size in spans)] = data
    return result


def zero_padding_level(input: Tensor) -> Need | None:
    """Earlier levels do not promise to pad with the zero point."""
    cause = f"padding an input whose zero point is {input.zero_point}, not 0,"
    return Need(FeatureLevel.L3, cause) if input.zero_point else None


class _ConstantPad:
    @staticmethod
    def decode(input: Tensor, paddings: Tensor, value: Any, tolerate: Tolerate) -> Border:
        if value is None:
            value = input.zero_point
        elif isinstance(value, Tensor):
            require(value.size == 1, value, f"has {value.size} elements; it must have 1")
            value = value.data.item()
        elif input.quantized:
            low, high = np.iinfo(input.dtype).min, np.iinfo(input.dtype).max
            if not low <= value <= high:
                rule = f"as an element of {input.type.name} it must be {low} to {high}"
                wrapped = (value - low) % 256 + low
                tolerate("value", f"is {value}; {rule}", f"its lowest byte is used, {wrapped}")
                value = wrapped
        return Border(read_widths(paddings, input.rank), value)

    @staticmethod
    def shape(input: Tensor, params: Border) -> Shape:
        return padded_shape(input.shape, params.widths)

    @staticmethod
    def run(input: Tensor, params: Border) -> Array:
        return pad(input.data, params)


@operation(Op.PAD, since=FeatureLevel.L2)
class Pad(_ConstantPad):
    """Surround a tensor with zeros, which for a quantised one means its zero point."""

    signatures = (Signature(REALS, [INPUT_UP_TO_4D, Param("paddings", INTS)], [OUTPUT_LIKE_INPUT]),)
    level = staticmethod(zero_padding_level)


@operation(Op.PAD_V2, since=FeatureLevel.L3)
class PadV2(_ConstantPad):
    """Surround a tensor with a value, which for a quantised one is already quantised."""

    signatures = (
        Signature(
            REALS,
            [
                INPUT_UP_TO_4D,
                Param("paddings", INTS),
                Scalar("value", VALUE_FOR_T),
            ],
            [OUTPUT_LIKE_INPUT],
        ),
        Signature(
            ALL_TENSORS - VALUE_FOR_T.keys(),
            [Data("input"), Param("paddings", INTS), Param("value")],
            [OUTPUT_LIKE_INPUT],
            is_nnapi=False,
        ),
    )


@operation(Op.MIRROR_PAD, since=FeatureLevel.L7)
class MirrorPad:
    """Surround a tensor with its own mirror image."""

    signatures = (
        Signature(
            NUMBERS,
            [
                Data("input"),
                Param("paddings", INTS, rank=2),
                Scalar("mode", Type.INT32, choices=MirrorMode, default=MirrorMode.REFLECT),
            ],
            [Data("output", quantized_like="input", strict=True)],
        ),
    )

    @staticmethod
    def validate(input: Tensor, output: Tensor) -> None:
        require_same_rank(input, output)

    @staticmethod
    def decode(input: Tensor, paddings: Tensor, mode: MirrorMode) -> Mirror:
        widths = read_widths(paddings, input.rank)
        for axis, (size, pair) in enumerate(zip(input.shape, widths, strict=True)):
            most = size - 1 if mode is MirrorMode.REFLECT else size
            require(
                max(pair) <= most,
                paddings,
                f"adds {max(pair)} to axis {axis}, of size {size}; {mode.name} allows at most "
                f"{most} on each side",
            )
        return Mirror(widths, mode)

    @staticmethod
    def shape(input: Tensor, params: Mirror) -> Shape:
        return padded_shape(input.shape, params.widths)

    @staticmethod
    def run(input: Tensor, params: Mirror) -> Array:
        reflect = params.mode is MirrorMode.REFLECT
        return np.pad(input.data, params.widths, "reflect" if reflect else "symmetric")
