"""What the builder takes and gives: values, and what is asked of an output."""

from typing import Any, NamedTuple

import numpy as np
import numpy.typing as npt

from nnapi_py.ir.dtypes import ELEMENTS, QUANTIZED_TYPES, Array, Dims, Shape, as_float32
from nnapi_py.ir.enums import Type
from nnapi_py.ir.errors import bad_data, one_of, show_shape
from nnapi_py.ir.operand_type import OperandType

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
_PLAIN_TYPES = _TENSOR_TYPES | {
    element.dtype.name: code
    for code, element in ELEMENTS.items()
    if not code.is_nnapi and code not in QUANTIZED_TYPES
}
_NARROWED = {"float64": "float32", "int64": "int32"}  # What Python's own numbers become.
# The kinds of NumPy dtype that each kind can be made from without changing what a number means.
_SOURCE_KINDS = {"b": "b", "i": "iu", "u": "iu", "f": "iuf", "c": "iufc"}


class Value:
    """An input, a constant or the result of an operation. A constant suits any builder."""

    __slots__ = ("data", "name", "type")

    def __init__(self, type: OperandType, data: Array | None = None, name: str = "") -> None:
        self.type = type
        self.data = data  # Of a constant, as it is stored.
        self.name = name

    @property
    def shape(self) -> Shape | None:
        """The shape, if it is fully known."""
        return self.type.shape

    @property
    def rank(self) -> int | None:
        return None if self.type.dims is None else len(self.type.dims)

    @property
    def elements(self) -> OperandType:
        return self.type.elements

    @property
    def dtype(self) -> np.dtype[Any]:
        return self.type.dtype

    @property
    def quantized(self) -> bool:
        return self.type.code in QUANTIZED_TYPES

    def __repr__(self) -> str:
        return f"<{'value' if self.data is None else 'constant'} {self.type}>"


class Out(NamedTuple):
    """What the caller says of an output. The rest is inferred."""

    code: Type | None = None
    scale: float | None = None
    zero_point: int | None = None
    dims: Dims | None = None
    elements: OperandType | None = None  # All of the above but the dimensions, if that is known.

    @classmethod
    def of(cls, given: "Out | OperandType | None") -> "Out":
        if isinstance(given, OperandType):
            return cls(given.code, given.scale, given.zero_point, given.dims, given)
        return given or cls()


def tensor_type(
    dtype: npt.DTypeLike,
    dims: Dims | None = None,
    scale: float = 0.0,
    zero_point: int = 0,
    *,
    plain: bool = False,
) -> OperandType:
    """NNAPI's usual type for a dtype, or with `plain`, the one that has no scale."""
    name, types = np.dtype(dtype).name, _PLAIN_TYPES if plain else _TENSOR_TYPES
    if name not in types:
        raise bad_data(f"NNAPI has no {name} tensors; it has {one_of(types)}")
    return OperandType(
        types[name], None if dims is None else tuple(dims), as_float32(scale), zero_point
    )


def usual_type(array: Array) -> OperandType:
    return tensor_type(_NARROWED.get(array.dtype.name, array.dtype))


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
    type = type or usual_type(array)
    array = converted(array, type.dtype)
    if not ELEMENTS[type.code].is_tensor:
        if array.ndim:
            raise bad_data(f"it has shape {show_shape(array.shape)}; it must be one number")
    elif type.admits(array.shape):
        type = type._replace(dims=array.shape)
    else:
        raise bad_data(f"it has shape {show_shape(array.shape)}; its type is {type}")
    array = np.require(array, requirements=["C", "A"]).view()
    array.flags.writeable = False
    return Value(type, array)
