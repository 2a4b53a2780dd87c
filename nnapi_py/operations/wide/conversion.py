"""Operations that change the type of the stored elements, whatever their scale."""

import numpy as np

from nnapi_py.ir.dtypes import Array, Shape
from nnapi_py.ir.enums import Op, Type
from nnapi_py.ir.errors import show_shape
from nnapi_py.operations.checks import require
from nnapi_py.operations.definition import Elementwise, operation
from nnapi_py.operations.signature import (
    ALL_NUMBERS,
    ALL_TENSORS,
    BOOLS,
    WEIGHTS,
    Data,
    Signature,
)
from nnapi_py.operations.tensor import Tensor

_SCALARS = frozenset({Type.BOOL, Type.FLOAT16, Type.FLOAT32, Type.INT32})


def _saturated(values: Array, dtype: np.dtype[np.integer]) -> Array:
    """float64 rounds the largest 64-bit integer up, so the upper end is found by comparing."""
    limits, wide = np.iinfo(dtype), values.astype(np.float64)
    inside = wide < limits.max
    truncated = np.where(inside, np.maximum(wide, limits.min), 0).astype(dtype)
    return np.where(inside, truncated, dtype.type(limits.max))


@operation(Op.CONVERT)
class Convert(Elementwise):
    """Convert as C does: integers keep their low bits. Floats truncate and saturate, NaN high."""

    signatures = (Signature(ALL_TENSORS | WEIGHTS, [Data("input")], [Data("output", ALL_TENSORS)]),)

    @staticmethod
    def run(input: Tensor, output: Tensor) -> Array:
        values = input.data if output.dtype.kind == "c" else np.real(input.data)
        if values.dtype.kind == "f" and output.dtype.kind in "iu":
            return _saturated(values, output.dtype)
        return values.astype(output.dtype)


@operation(Op.BITCAST)
class Bitcast:
    """Read the same bytes as another type. One of another width adds or takes a last axis."""

    signatures = (Signature(ALL_NUMBERS, [Data("input")], [Data("output", ALL_NUMBERS)]),)

    @staticmethod
    def shape(input: Tensor, output: Tensor) -> Shape:
        before, after = input.dtype.itemsize, output.dtype.itemsize
        if before >= after:
            return input.shape if before == after else (*input.shape, before // after)
        problem = f"has shape {show_shape(input.shape)}; its last size must be {after // before}"
        require(input.rank and input.shape[-1] == after // before, input, problem)
        return input.shape[:-1]

    @staticmethod
    def run(input: Tensor, output: Tensor) -> Array:
        return input.data.ravel().view(output.dtype).reshape(output.shape)


@operation(Op.TO_SCALAR)
class ToScalar:
    """Turn a tensor of one element into a scalar operand, such as an axis or a count."""

    signatures = (Signature(ALL_NUMBERS | BOOLS, [Data("input")], [Data("output", _SCALARS)]),)

    @staticmethod
    def shape(input: Tensor) -> Shape:
        problem = f"has shape {show_shape(input.shape)}; it must have one element"
        require(input.size == 1, input, problem)
        return ()

    @staticmethod
    def run(input: Tensor, output: Tensor) -> Array:
        value = input.data.reshape(())
        return _saturated(value, output.dtype) if output.type is Type.INT32 else value
