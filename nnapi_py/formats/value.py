"""What the builder takes and gives: values, and what is asked of an output."""

import operator
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import numpy.typing as npt

from nnapi_py.ir.dtypes import ELEMENTS, Array, Shape
from nnapi_py.ir.enums import Type
from nnapi_py.ir.errors import bad_data, one_of, show_dims, show_shape
from nnapi_py.ir.operand_type import OperandType, check_operand_type

_TENSOR_TYPES = {
    "float32": Type.TENSOR_FLOAT32,
    "float16": Type.TENSOR_FLOAT16,
    "int32": Type.TENSOR_INT32,
    "bool": Type.TENSOR_BOOL8,
    "uint8": Type.TENSOR_QUANT8_ASYMM,
    "int8": Type.TENSOR_QUANT8_ASYMM_SIGNED,
    "uint16": Type.TENSOR_QUANT16_ASYMM,
    "int16": Type.TENSOR_QUANT16_SYMM,
}
# The kinds of NumPy dtype that each kind can be made from without changing what a number means.
_SOURCE_KINDS = {"b": "b", "i": "iu", "u": "iu", "f": "iuf"}


class Value:
    """An input, a constant or the result of an operation. A constant suits any builder."""

    __slots__ = ("data", "type")

    def __init__(self, type: OperandType, data: Array | None = None) -> None:
        self.type = type
        self.data = data  # Of a constant.

    @property
    def shape(self) -> Shape | None:
        """The shape, if it is fully known."""
        return self.type.shape

    def __repr__(self) -> str:
        return f"<{'value' if self.data is None else 'constant'} {self.type}>"


class Out(NamedTuple):
    """What the caller says of an output. The rest is inferred."""

    code: Type | None = None
    scale: float | None = None
    zero_point: int | None = None
    dims: Shape = ()

    @classmethod
    def like(cls, type: OperandType) -> "Out":
        """The same elements as `type`, in whatever shape results."""
        return cls(type.code, type.scale, type.zero_point)


def single_precision(number: float) -> float:
    """A scale as the C API would hold it."""
    with np.errstate(over="ignore"):
        return float(np.float32(number))


def normalized(type: OperandType) -> OperandType:
    """`type` in plain Python numbers, as if it had come through `addOperand`."""
    if any(size < 0 for size in type.dims):
        raise bad_data(f"the dimensions are {show_dims(type.dims)}; none may be negative")
    with np.errstate(over="ignore"):
        channel_scales = tuple(np.asarray(type.channel_scales, np.float32).tolist())
    result = OperandType(
        Type(type.code),
        tuple(map(int, type.dims)),
        single_precision(type.scale),
        operator.index(type.zero_point),
        channel_scales,
        int(type.channel_dim),
    )
    check_operand_type(result)
    return result


def tensor_type(
    dtype: npt.DTypeLike, dims: Sequence[int | None] = (), scale: float = 0.0, zero_point: int = 0
) -> OperandType:
    """The usual tensor type for a dtype. None is an unknown size."""
    name = np.dtype(dtype).name
    if name not in _TENSOR_TYPES:
        raise bad_data(f"NNAPI has no {name} tensors; it has {one_of(_TENSOR_TYPES)}")
    return OperandType(_TENSOR_TYPES[name], tuple(size or 0 for size in dims), scale, zero_point)


def as_array(source: Any) -> Array:
    try:
        return np.asarray(source)
    except ValueError as error:
        raise bad_data(f"it is not an array: {error}") from None


def converted(source: Any, dtype: np.dtype[Any]) -> Array:
    """`source` as an array of `dtype`. Only the precision of floats may be lost."""
    array = as_array(source)
    if array.dtype == dtype:
        return array
    if array.size and array.dtype.kind not in _SOURCE_KINDS[dtype.kind]:
        raise bad_data(f"it holds {array.dtype.name}; it must hold {dtype.name}")
    if array.size and dtype.kind in "iu":
        bounds = np.iinfo(dtype)
        for extreme in (int(array.min()), int(array.max())):
            if not bounds.min <= extreme <= bounds.max:
                raise bad_data(f"it holds {extreme}, which does not fit in {dtype.name}")
    with np.errstate(over="ignore"):
        return array.astype(dtype)


def constant(source: Any, type: OperandType | None = None) -> Value:
    """A constant that shares the array's memory where it can. `type` needs no dimensions."""
    array = as_array(source)
    if type is None:
        narrower = {"float64": "float32", "int64": "int32"}
        type = tensor_type(narrower.get(array.dtype.name, array.dtype))
    element = ELEMENTS[type.code]
    array = converted(array, element.dtype)
    if element.is_tensor:
        # NNAPI has no tensors of rank 0.
        array = np.atleast_1d(array)
        if not type.admits(array.shape):
            raise bad_data(f"it has shape {show_shape(array.shape)}; its type is {type}")
    elif array.ndim:
        raise bad_data(f"it has shape {show_shape(array.shape)}; it must be one number")
    array = np.require(array, requirements=["C", "A"]).view()
    array.flags.writeable = False
    return Value(normalized(type._replace(dims=array.shape)), array)
