"""The declared type of an operand, and Android's rules for it."""

import math
from typing import NamedTuple

import numpy as np

from nnapi_py.ir.dtypes import ELEMENTS, OEM_TYPES, Quantization, Shape
from nnapi_py.ir.enums import Type
from nnapi_py.ir.errors import bad_data, show_dims
from nnapi_py.ir.limits import MAX_RANK, MAX_TENSOR_BYTES


class OperandType(NamedTuple):
    """In `dims`, 0 is an unknown size. A tensor with no `dims` has an unknown rank."""

    code: Type
    dims: Shape = ()
    scale: float = 0.0
    zero_point: int = 0
    channel_scales: tuple[float, ...] = ()
    channel_dim: int = 0

    @property
    def shape(self) -> Shape | None:
        """The shape, if it is fully known. That of a scalar is ()."""
        if not self.dims:
            return None if ELEMENTS[self.code].is_tensor else ()
        return None if 0 in self.dims else self.dims

    def admits(self, shape: Shape) -> bool:
        """Whether a value of this shape agrees with the dimensions that are known."""
        dims = self.dims
        if dims == shape or not dims:
            return True
        return len(dims) == len(shape) and all(
            declared in (0, size) for declared, size in zip(dims, shape, strict=True)
        )

    def __str__(self) -> str:
        text = self.code.name
        if ELEMENTS[self.code].is_tensor:
            text += show_dims(self.dims) if self.dims else " of unknown rank"
        if self.scale or self.zero_point:
            text += f" ({show_quantization(self.scale, self.zero_point)})"
        return text


def show_quantization(scale: float, zero_point: int) -> str:
    return f"scale {scale:.9g}, zero point {zero_point}"


def byte_size(code: Type, shape: Shape) -> int:
    return math.prod(shape) * ELEMENTS[code].dtype.itemsize


def merge_dims(first: Shape, second: Shape) -> Shape | None:
    """All that two declarations of one tensor say together, or None if they conflict."""
    if not first or not second:
        return first or second
    if len(first) != len(second):
        return None
    pairs = list(zip(first, second, strict=True))
    if any(a and b and a != b for a, b in pairs):
        return None
    return tuple(a or b for a, b in pairs)


def check_rank(rank: int) -> None:
    if rank > MAX_RANK:
        raise bad_data(f"the rank is {rank}; the limit is {MAX_RANK}")


def check_operand_type(declared: OperandType) -> None:
    """Refuse what `addOperand` refuses."""
    code, dims = declared.code, declared.dims
    if code in OEM_TYPES:
        return
    if dims and not ELEMENTS[code].is_tensor:
        raise bad_data(f"{code.name} is a scalar type, but it has dimensions {show_dims(dims)}")
    check_rank(len(dims))
    if (size := byte_size(code, dims)) > MAX_TENSOR_BYTES:
        raise bad_data(f"{declared} takes {size} bytes; the limit is {MAX_TENSOR_BYTES}")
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
