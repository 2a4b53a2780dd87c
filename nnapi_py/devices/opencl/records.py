"""The structs that kernels take, field for field as in the .cl files, which explain them."""

import ctypes
from typing import Any

WALK_AXES = 5

_Int, _Float = ctypes.c_int32, ctypes.c_float
_Axes = _Int * WALK_AXES


def _struct(name: str, **fields: Any) -> type[ctypes.Structure]:
    return type(name, (ctypes.Structure,), {"_fields_": list(fields.items())})


Record = ctypes.Structure

Decoding = _struct("Decoding", scale=_Float, zero=_Float)
Encoding = _struct("Encoding", inverse_scale=_Float, zero=_Int, low=_Float, high=_Float)
Walk = _struct("Walk", start=_Int, rank=_Int, sizes=_Axes, strides=_Axes)
Slide = _struct(
    "Slide", in_size=_Int, out_size=_Int, taps=_Int, stride=_Int, dilation=_Int, padding=_Int
)
Operand = _struct("Operand", rows=Walk, column_stride=_Int, decoding=Decoding)

Convolution = _struct(
    "Convolution",
    y=Slide,
    x=Slide,
    pixels=_Int,
    depth=_Int,
    in_pitch=_Int,
    out_pitch=_Int,
    panels=_Int,
    panel_stride=_Int,
    term_stride=_Int,
    in_zero=_Float,
    encoding=Encoding,
)
Packing = _struct(
    "Packing",
    channels=_Int,
    terms=_Int,
    depth=_Int,
    in_pitch=_Int,
    panel_width=_Int,
    panel_stride=_Int,
    term_stride=_Int,
    zero=_Float,
)
Depthwise = _struct(
    "Depthwise", y=Slide, x=Slide, pitch=_Int, in_zero=_Float, filter_zero=_Float, encoding=Encoding
)
Pool = _struct("Pool", y=Slide, x=Slide, pitch=_Int, decoding=Decoding, encoding=Encoding)
Mean = _struct(
    "Mean", kept=Walk, reduced=Walk, result=Walk, terms=_Int, decoding=Decoding, encoding=Encoding
)
Softmax = _struct(
    "Softmax", lines=Walk, length=_Int, stride=_Int, sharpness=_Float, encoding=Encoding
)
Unary = _struct("Unary", decoding=Decoding, encoding=Encoding)
Binary = _struct("Binary", first=Operand, second=Operand, vectors=_Int, encoding=Encoding)
Compare = _struct("Compare", first=Operand, second=Operand, vectors=_Int)
Copy = _struct("Copy", source=Walk, target=Walk, width=_Int)
