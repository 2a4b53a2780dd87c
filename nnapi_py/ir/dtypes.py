"""The one table of operand types: what an element is in NumPy, C and OpenCL."""

import ctypes
from enum import Enum, auto
from typing import Any, NamedTuple

import numpy as np
import numpy.typing as npt

from nnapi_py.ir.enums import FeatureLevel, Type

Array = npt.NDArray[Any]
Shape = tuple[int, ...]
Dims = tuple[int | None, ...]  # A shape in which None is a size that is not known yet.


class Quantization(Enum):
    """What the scale and zero point of an operand type mean."""

    NONE = auto()
    BIAS = auto()  # A scale may be given, for use as a quantised bias.
    SYMMETRIC = auto()
    ASYMMETRIC = auto()
    PER_CHANNEL = auto()
    BLOCKS = auto()


class Element(NamedTuple):
    dtype: np.dtype[Any]
    c_type: str
    opencl_type: str
    since: FeatureLevel  # Of a type that NNAPI has.
    quantization: Quantization
    is_tensor: bool

    @property
    def size(self) -> int:
        return self.dtype.itemsize


_ROWS = (
    (Type.FLOAT32, "f4", "float", "float", 1, "NONE"),
    (Type.INT32, "i4", "int32_t", "int", 1, "NONE"),
    (Type.UINT32, "u4", "uint32_t", "uint", 1, "NONE"),
    (Type.TENSOR_FLOAT32, "f4", "float", "float", 1, "NONE"),
    (Type.TENSOR_INT32, "i4", "int32_t", "int", 1, "BIAS"),
    (Type.TENSOR_QUANT8_ASYMM, "u1", "uint8_t", "uchar", 1, "ASYMMETRIC"),
    (Type.BOOL, "?", "uint8_t", "uchar", 3, "NONE"),
    (Type.TENSOR_QUANT16_SYMM, "i2", "int16_t", "short", 3, "SYMMETRIC"),
    (Type.TENSOR_FLOAT16, "f2", "uint16_t", "half", 3, "NONE"),
    (Type.TENSOR_BOOL8, "?", "uint8_t", "uchar", 3, "NONE"),
    (Type.FLOAT16, "f2", "uint16_t", "half", 3, "NONE"),
    (Type.TENSOR_QUANT8_SYMM_PER_CHANNEL, "i1", "int8_t", "char", 3, "PER_CHANNEL"),
    (Type.TENSOR_QUANT16_ASYMM, "u2", "uint16_t", "ushort", 3, "ASYMMETRIC"),
    (Type.TENSOR_QUANT8_SYMM, "i1", "int8_t", "char", 3, "SYMMETRIC"),
    (Type.TENSOR_QUANT8_ASYMM_SIGNED, "i1", "int8_t", "char", 4, "ASYMMETRIC"),
    (Type.MODEL, "V0", "void", "void", 4, "NONE"),
    (Type.OEM_SCALAR, "u1", "uint8_t", "uchar", 1, "NONE"),
    (Type.TENSOR_OEM_BYTE, "u1", "uint8_t", "uchar", 1, "NONE"),
    (Type.TENSOR_INT16, "i2", "int16_t", "short", 8, "NONE"),
    (Type.TENSOR_UINT16, "u2", "uint16_t", "ushort", 8, "NONE"),
    (Type.TENSOR_UINT32, "u4", "uint32_t", "uint", 8, "NONE"),
    (Type.TENSOR_INT64, "i8", "int64_t", "long", 8, "BIAS"),
    (Type.TENSOR_UINT64, "u8", "uint64_t", "ulong", 8, "NONE"),
    (Type.TENSOR_FLOAT64, "f8", "double", "double", 8, "NONE"),
    (Type.TENSOR_COMPLEX64, "c8", "float _Complex", "float2", 8, "NONE"),
    (Type.TENSOR_COMPLEX128, "c16", "double _Complex", "double2", 8, "NONE"),
    (Type.TENSOR_BLOCKS_INT8, "i1", "int8_t", "char", 8, "BLOCKS"),
    (Type.TENSOR_BLOCKS_UINT8, "u1", "uint8_t", "uchar", 8, "BLOCKS"),
    (Type.TENSOR_BLOCKS_INT16, "i2", "int16_t", "short", 8, "BLOCKS"),
    # Only of constants, whose values are held two to a byte. See ir/quantization.py.
    (Type.TENSOR_QUANT4_SYMM, "i1", "int8_t", "char", 8, "SYMMETRIC"),
)

ELEMENTS: dict[Type, Element] = {
    code: Element(
        np.dtype(dtype),
        c_type,
        opencl_type,
        FeatureLevel[f"L{level}"],
        Quantization[quantization],
        is_tensor=code.name.startswith("TENSOR_"),
    )
    for code, dtype, c_type, opencl_type, level, quantization in _ROWS
}

OEM_TYPES = frozenset({Type.OEM_SCALAR, Type.TENSOR_OEM_BYTE})
QUANTIZED_TYPES = frozenset(
    code
    for code, element in ELEMENTS.items()
    if element.quantization not in (Quantization.NONE, Quantization.BIAS)
)


def as_float32(value: float) -> float:
    return ctypes.c_float(value).value


def read_array(code: Type, shape: Shape, data: Array) -> Array:
    """Read a caller's bytes as an array: a read-only view, unless they need converting."""
    dtype = ELEMENTS[code].dtype
    # Any non-zero byte is true, whereas NumPy's booleans must be 0 or 1.
    array: Array = data != 0 if dtype.kind == "b" else data.view(dtype)
    array = array.reshape(shape)
    array.flags.writeable = False
    return array
