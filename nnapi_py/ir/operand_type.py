"""The declared type of an operand, and Android's rules for it."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from nnapi_py.ir.dtypes import ELEMENTS, OEM_TYPES, Array, Dims, Quantization, Shape
from nnapi_py.ir.enums import Type
from nnapi_py.ir.errors import bad_data, show_dims
from nnapi_py.ir.limits import MAX_RANK, MAX_TENSOR_BYTES


@dataclass(frozen=True, eq=False)
class Blocks:
    """A scale and a zero point for each block of a tensor.

    Both arrays have the tensor's rank. Along each axis, they count its equal blocks.
    """

    scales: Array
    zero_points: Array | None = None


class OperandType(NamedTuple):
    """`dims` is None for a tensor of unknown rank, and for the scalar types."""

    code: Type
    dims: Dims | None = None
    scale: float = 0.0
    zero_point: int = 0
    channel_scales: tuple[float, ...] = ()
    channel_dim: int = 0
    blocks: Blocks | None = None

    @property
    def shape(self) -> Shape | None:
        """The shape, if it is fully known. That of a scalar is ()."""
        dims: Any = self.dims
        if dims is None:
            return None if ELEMENTS[self.code].is_tensor else ()
        return None if None in dims else dims

    @property
    def dtype(self) -> np.dtype[Any]:
        return ELEMENTS[self.code].dtype

    @property
    def elements(self) -> OperandType:
        """This type without its dimensions."""
        return self._replace(dims=None)

    def admits(self, shape: Dims) -> bool:
        """Whether a value of this shape agrees with the dimensions that are known."""
        dims = self.dims
        if dims is None or dims == shape:
            return True
        return len(dims) == len(shape) and all(
            declared in (None, size) for declared, size in zip(dims, shape, strict=True)
        )

    def __str__(self) -> str:
        text = self.code.name
        if ELEMENTS[self.code].is_tensor:
            text += " of unknown rank" if self.dims is None else show_dims(self.dims)
        if self.scale or self.zero_point:
            text += f" ({show_quantization(self.scale, self.zero_point)})"
        return text


def show_quantization(scale: float, zero_point: int) -> str:
    return f"scale {scale:.9g}, zero point {zero_point}"


def from_nnapi_dims(dims: Sequence[int]) -> Dims | None:
    """NNAPI writes 0 for an unknown size, and no dimensions for an unknown rank."""
    return tuple([size or None for size in dims]) or None


def to_nnapi_dims(dims: Dims | None) -> Shape:
    return tuple([size or 0 for size in dims or ()])


def byte_size(code: Type, shape: Shape) -> int:
    return math.prod(shape) * ELEMENTS[code].dtype.itemsize


def dims_agree(first: Dims | None, second: Dims | None) -> bool:
    """Whether both can describe one tensor."""
    if first is None or second is None:
        return True
    pairs = zip(first, second, strict=False)
    return len(first) == len(second) and all(a is None or b is None or a == b for a, b in pairs)


def merge_dims(first: Dims | None, second: Dims | None) -> Dims | None:
    """All that two declarations of one tensor say together. They must agree."""
    if first is None or second is None:
        return second if first is None else first
    return tuple(b if a is None else a for a, b in zip(first, second, strict=True))


def common_dims(choices: Sequence[Dims | None]) -> Dims | None:
    """What holds for a tensor that may have any of these."""
    ranked = [dims for dims in choices if dims is not None]
    if len(ranked) < len(choices) or len(set(map(len, ranked))) != 1:
        return None
    return tuple(sizes[0] if len(set(sizes)) == 1 else None for sizes in zip(*ranked, strict=True))


def check_rank(rank: int) -> None:
    if rank > MAX_RANK:
        raise bad_data(f"the rank is {rank}; the limit is {MAX_RANK}")


def check_size(declared: OperandType) -> None:
    check_rank(len(declared.dims or ()))
    if (size := byte_size(declared.code, to_nnapi_dims(declared.dims))) > MAX_TENSOR_BYTES:
        raise bad_data(f"{declared} takes {size} bytes; the limit is {MAX_TENSOR_BYTES}")


def check_operand_type(declared: OperandType) -> None:
    """Refuse what `addOperand` refuses."""
    code, dims = declared.code, declared.dims
    if code in OEM_TYPES:
        return
    if dims and not ELEMENTS[code].is_tensor:
        raise bad_data(f"{code.name} is a scalar type, but it has dimensions {show_dims(dims)}")
    check_size(declared)
    # Android looks at those of TENSOR_INT32 only when the model is finished.
    if code is not Type.TENSOR_INT32:
        check_scale_and_zero_point(declared)


def check_scale_and_zero_point(declared: OperandType) -> None:
    _check_scale(declared.code, declared.scale)
    _check_zero_point(declared.code, declared.zero_point)


def _check_scale(code: Type, scale: float) -> None:
    match ELEMENTS[code].quantization:
        case Quantization.NONE:
            valid, allowed = scale == 0, "0, since this type is not quantised"
        case Quantization.PER_CHANNEL:
            valid, allowed = scale == 0, "0; setOperandSymmPerChannelQuantParams takes the scales"
        case Quantization.BIAS:
            valid, allowed = scale >= 0, "0 or more"
        case _:
            valid, allowed = scale > 0, "greater than 0"
    if not valid:
        raise bad_data(f"{code.name} has scale {scale:g}; it must be {allowed}")


def _check_zero_point(code: Type, zero_point: int) -> None:
    if zero_point == 0:
        return
    element = ELEMENTS[code]
    allowed = "0"
    if element.quantization is Quantization.ASYMMETRIC:
        bounds = np.iinfo(element.dtype)
        if bounds.min <= zero_point <= bounds.max:
            return
        allowed = f"{bounds.min} to {bounds.max}"
    if code in (Type.TENSOR_QUANT8_ASYMM, Type.TENSOR_QUANT8_SYMM) and -128 <= zero_point < 128:
        allowed += ". For signed values, use TENSOR_QUANT8_ASYMM_SIGNED"
    elif code is Type.TENSOR_QUANT8_ASYMM_SIGNED and 128 <= zero_point < 256:
        allowed += ". For unsigned values, use TENSOR_QUANT8_ASYMM"
    raise bad_data(f"{code.name} has zero point {zero_point}; it must be {allowed}")
