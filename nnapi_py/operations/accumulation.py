"""Sums of products, as in convolutions and matrix products: their types, scales and results.

BLAS adds runs of products in float32, and the runs of a long sum are added up in float64. Quantised
factors are whole numbers held in floats. Their sums are then exact, in whatever order, and come far
faster than NumPy adds integers.
"""

import math
from collections.abc import Callable, Mapping

import numpy as np

from nnapi_py.host import blas
from nnapi_py.ir.dtypes import Array
from nnapi_py.ir.enums import FeatureLevel, Fuse, Type
from nnapi_py.operations.activation import activate, activate_steps
from nnapi_py.operations.checks import require
from nnapi_py.operations.fixed_point import Multiplier, rescale
from nnapi_py.operations.precision import accumulator_type, rounded_to_half
from nnapi_py.operations.signature import FLOATS, QUANT8, Need, Types
from nnapi_py.operations.tensor import Tensor, round_half_away

BIAS_FOR_T: Mapping[Type, Types] = {
    **{code: code if code in FLOATS else Type.TENSOR_INT32 for code in FLOATS | QUANT8},
    Type.TENSOR_QUANT16_SYMM: frozenset({Type.TENSOR_INT32, Type.TENSOR_INT64}),
}

_BIAS_SCALE_TOLERANCE = 1e-6
_RUN_TERMS = 160  # In float32, this many reals lose under 1e-5, and products of bytes nothing.
_HALF_RUN_TERMS = 4  # A GPU's dot product, whose results it adds up in float16.
_LARGEST_INT32 = 2**31 - 1
_BLOCK_ELEMENTS = 2**15  # Requantising makes many passes, which are faster within the cache.


def require_finite_scales(*tensors: Tensor) -> None:
    """`addOperand` accepts an infinite scale, but no multiplier follows from one."""
    for tensor in tensors:
        largest = max(tensor.declared.channel_scales, default=tensor.scale)
        require(math.isfinite(largest), tensor, f"has scale {largest}; it must be finite")


def check_scales(input: Tensor, weights: Tensor, bias: Tensor, output: Tensor) -> None:
    """The bias of a per-channel filter has no scale of its own, so any is let through."""
    require_finite_scales(input, weights, output)
    if input.quantized and not weights.declared.channel_scales:
        require_bias_scale(input, weights, bias)


def require_bias_scale(input: Tensor, weights: Tensor, bias: Tensor) -> None:
    product = input.scale * weights.scale
    require(
        abs(bias.scale - product) <= _BIAS_SCALE_TOLERANCE * min(bias.scale, product),
        bias,
        f"has scale {bias.scale:.9g}; it must have {product:.9g}, the product of the scales of "
        f"input 0 ({input.scale:.9g}) and input 1 ({weights.scale:.9g})",
    )


def scales_level(input: Tensor, weights: Tensor, output: Tensor) -> Need | None:
    """Before level 3, requantising could only scale down."""
    product = input.scale * weights.scale
    if not input.quantized or output.scale > product:
        return None
    cause = (
        f"an output scale ({output.scale:g}) not above the input's times the weights' ({product:g})"
    )
    return Need(FeatureLevel.L3, cause)


def output_multipliers(input: Tensor, weights: Tensor, output: Tensor) -> Array:
    """Output steps for each unit of the sum, as float64: one, or one for each channel."""
    scales = np.array(weights.declared.channel_scales or weights.scale)
    return np.asarray(input.scale * scales / output.scale)


def centered(tensor: Tensor, dtype: type[np.number] = np.int64) -> Array:
    """Quantised elements less their zero point."""
    values = tensor.data.astype(dtype)
    values -= tensor.zero_point
    return values


def factors(input: Tensor, weights: Tensor) -> tuple[Array, Array]:
    """Both operands as float32, unless they are plain integers, or int16 ones that need float64."""
    if not input.quantized:
        return input.real, weights.real
    exact = np.float32 if input.dtype.itemsize == 1 else np.float64
    return centered(input, exact), centered(weights, exact)


def sum_type(terms: int, factors: Array) -> type[np.floating]:
    return np.float32 if terms <= _RUN_TERMS and factors.dtype != np.float64 else np.float64


def sum_in_runs(terms: int, sum_of: Callable[[slice], Array]) -> Array:
    """Sums of their `sum_type`, given a function that adds up a slice of their terms."""
    if accumulator_type() is np.float16:
        return _sum_in_half(terms, sum_of)
    total = sum_of(slice(_RUN_TERMS))
    total = total.astype(sum_type(terms, total), copy=False)
    for start in range(_RUN_TERMS, terms, _RUN_TERMS):
        total += sum_of(slice(start, start + _RUN_TERMS))
    return total


def _sum_in_half(terms: int, sum_of: Callable[[slice], Array]) -> Array:
    total = rounded_to_half(sum_of(slice(_HALF_RUN_TERMS)))
    for start in range(_HALF_RUN_TERMS, terms, _HALF_RUN_TERMS):
        total = rounded_to_half(total + sum_of(slice(start, start + _HALF_RUN_TERMS)))
    return total.astype(sum_type(terms, total), copy=False)


def matrix_sums(left: Array, right: Array) -> Array:
    """`left @ right`, with sums of their `sum_type`. Those of int32 are exact as they are."""
    if left.dtype == np.int32:
        return blas.matmul(left, right)
    return sum_in_runs(left.shape[-1], lambda run: blas.matmul(left[..., run], right[..., run, :]))


def matmul(left: Array, right: Array) -> Array:
    """`left @ right` as float32, accurate at any length."""
    return matrix_sums(left, right).astype(np.float32, copy=False)


def finish_sums(
    sums: Array,
    input: Tensor,
    weights: Tensor,
    bias: Tensor | None,
    activation: Fuse,
    output: Tensor,
) -> Array:
    """Add the bias along the last axis, requantise and activate. `sums` may be overwritten."""
    if not output.quantized:
        if bias is not None:
            sums += bias.real
        return activate(sums, activation)
    scales = output_multipliers(input, weights, output)
    multiplier = Multiplier.of(scales)
    rows = sums.reshape(-1, sums.shape[-1])
    result = np.empty(rows.shape, output.dtype)
    step = max(1, _BLOCK_ELEMENTS // rows.shape[1])
    for start in range(0, len(rows), step):
        block = rows[start : start + step].astype(np.int64)
        if bias is not None:
            block += bias.data
        steps = rescale(block, multiplier)
        if max(block.max(), -block.min()) > _LARGEST_INT32:  # Fixed point saturates these sums.
            scaled = round_half_away((block * scales).clip(-_LARGEST_INT32, _LARGEST_INT32))
            steps = np.where(np.abs(block) > _LARGEST_INT32, scaled.astype(np.int64), steps)
        result[start : start + step] = activate_steps(steps, activation, output)
    return result.reshape(sums.shape)
