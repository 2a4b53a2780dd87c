"""Operations that boil axes down to one value, or to the best few."""

from typing import NamedTuple

import numpy as np

from nnapi_py.ir.dtypes import Array, Shape
from nnapi_py.ir.enums import FeatureLevel, Op, Type
from nnapi_py.ir.graph import Dialect
from nnapi_py.operations.checks import require
from nnapi_py.operations.combining import Combiner
from nnapi_py.operations.definition import operation
from nnapi_py.operations.precision import accumulator_type
from nnapi_py.operations.rearranging import (
    INPUT_UP_TO_4D,
    NUMBERS,
    OUTPUT_LIKE_INPUT,
    REALS,
    Along,
    along,
    read_axes,
    without,
)
from nnapi_py.operations.signature import (
    BOOLS,
    FLOATS,
    INTS,
    QUANT8,
    QUANT16,
    Data,
    Param,
    Scalar,
    Signature,
)
from nnapi_py.operations.tensor import Tensor

_COMBINERS = {
    Op.REDUCE_ALL: Combiner.MIN,
    Op.REDUCE_ANY: Combiner.MAX,
    **{Op[f"REDUCE_{combiner.name}"]: combiner for combiner in Combiner},
}
_MEAN_INPUTS = (
    INPUT_UP_TO_4D,
    Param("axes", INTS, run_rank=1),
    Scalar("keep_dims", Type.INT32, default=0),
)


class Reduction(NamedTuple):
    axes: tuple[int, ...]  # Ascending, from 0 and without repeats.
    keep_dims: bool


def _reducing(types: frozenset[Type]) -> tuple[Signature]:
    inputs = [INPUT_UP_TO_4D, Param("axes", INTS), Scalar("keep_dims", Type.BOOL, default=False)]
    return (Signature(types, inputs, [OUTPUT_LIKE_INPUT]),)


class _Reduce:
    @staticmethod
    def decode(input: Tensor, axes: Tensor, keep_dims: int) -> Reduction:
        return Reduction(read_axes(axes, input), keep_dims > 0)

    @staticmethod
    def shape(input: Tensor, params: Reduction) -> Shape:
        if not params.keep_dims:
            return without(input.shape, params.axes)
        return tuple(1 if axis in params.axes else size for axis, size in enumerate(input.shape))

    @staticmethod
    def run(op: Op, input: Tensor, output: Tensor, params: Reduction) -> Array:
        combiner = _COMBINERS[op]
        chooses = combiner in (Combiner.MAX, Combiner.MIN)
        values = input.data if chooses else input.real
        if not input.size:
            return np.full(output.shape, combiner.start(values.dtype))
        # NumPy adds along an outer axis one element at a time, which loses digits in float32.
        dtype = accumulator_type() if values.dtype.kind == "f" and not chooses else values.dtype
        return np.reshape(combiner.ufunc.reduce(values, params.axes, dtype), output.shape)


@operation(Op.REDUCE_ALL, since=FeatureLevel.L3)
class ReduceAll(_Reduce):
    """Whether every element along the axes is true."""

    signatures = _reducing(BOOLS)


@operation(Op.REDUCE_ANY, since=FeatureLevel.L3)
class ReduceAny(_Reduce):
    """Whether some element along the axes is true."""

    signatures = _reducing(BOOLS)


@operation(Op.REDUCE_MAX, since=FeatureLevel.L3)
class ReduceMax(_Reduce):
    """The largest element along the axes."""

    signatures = _reducing(REALS)


@operation(Op.REDUCE_MIN, since=FeatureLevel.L3)
class ReduceMin(_Reduce):
    """The smallest element along the axes."""

    signatures = _reducing(REALS)


@operation(Op.REDUCE_PROD, since=FeatureLevel.L3)
class ReduceProd(_Reduce):
    """The product along the axes."""

    signatures = _reducing(FLOATS)


@operation(Op.REDUCE_SUM, since=FeatureLevel.L3)
class ReduceSum(_Reduce):
    """The sum along the axes."""

    signatures = _reducing(FLOATS)


@operation(Op.MEAN, since=FeatureLevel.L2)
class Mean:
    """The average along the axes."""

    signatures = (
        Signature(REALS, _MEAN_INPUTS, [OUTPUT_LIKE_INPUT]),
        # With `rescale`, the output has a scale and a zero point of its own.
        Signature(
            QUANT8 | QUANT16,
            [*_MEAN_INPUTS, Scalar("rescale", Type.BOOL)],
            [Data("output")],
            is_nnapi=False,
        ),
    )
    decode = staticmethod(_Reduce.decode)
    shape = staticmethod(_Reduce.shape)

    @staticmethod
    def run(input: Tensor, output: Tensor, rescale: bool | None, params: Reduction) -> Array:
        count, values = input.size // output.size, input.real if rescale else input.data
        wide = accumulator_type() if values.dtype.kind == "f" else np.int64
        total: Array = np.reshape(values.sum(params.axes, wide), output.shape)
        if values.dtype.kind == "f":
            return total.astype(np.float64) / count
        if not input.quantized:
            return np.asarray((total - np.fmod(total, count or 1)) // (count or 1))
        # Halves round up, so that signed and unsigned tensors give the same real numbers.
        return np.asarray((2 * total + count) // (2 * count or 1))


class _ArgExtreme:
    signatures = (
        Signature(
            NUMBERS,
            [Data("input"), Scalar("axis", Type.INT32, default=-1)],
            [Data("output", INTS)],
        ),
    )

    @staticmethod
    def decode(input: Tensor, axis: int) -> Along:
        return along(axis, input)

    @staticmethod
    def shape(input: Tensor, params: Along) -> Shape:
        require(input.shape[params.axis] > 0, input, f"is empty along axis {params.axis}")
        return without(input.shape, [params.axis])

    @staticmethod
    def run(op: Op, input: Tensor, output: Tensor, params: Along) -> Array:
        find = np.argmax if op is Op.ARGMAX else np.argmin
        indices: Array = find(input.data, params.axis, keepdims=True)
        return indices.reshape(output.shape)


@operation(Op.ARGMAX, since=FeatureLevel.L3)
class ArgMax(_ArgExtreme):
    """The index of the largest element along an axis; of equals, the first."""


@operation(Op.ARGMIN, since=FeatureLevel.L3)
class ArgMin(_ArgExtreme):
    """The index of the smallest element along an axis; of equals, the first."""


@operation(Op.TOPK_V2, since=FeatureLevel.L3)
class TopK:
    """The k largest elements along the last axis, largest first; of equals, the last first."""

    signatures = (
        Signature(
            NUMBERS,
            [Data("input"), Scalar("k", Type.INT32)],
            [Data("values", quantized_like="input"), Data("indices", INTS)],
        ),
    )

    @staticmethod
    def shape(input: Tensor, k: int, dialect: Dialect) -> list[Shape]:
        require(input.rank, input, "is a scalar; it must have rank 1 or more")
        (*outer, size), least = input.shape, int(dialect is Dialect.ANDROID)
        problem = f"is {k}; it must be {least} to {size}, the size of the last axis"
        require(least <= k and k <= size, "k", problem)
        return [(*outer, k)] * 2

    @staticmethod
    def run(input: Tensor, k: int, dialect: Dialect) -> list[Array]:
        # LiteRT gives the first of equals first.
        values = input.data if dialect is Dialect.ANDROID else input.data[..., ::-1]
        indices = np.argsort(values, kind="stable")[..., ::-1][..., :k]
        indices = indices if dialect is Dialect.ANDROID else input.shape[-1] - 1 - indices
        return [np.take_along_axis(input.data, indices, -1), indices]
