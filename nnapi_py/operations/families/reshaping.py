"""Operations that change a tensor's shape or the order of its axes, or make or measure one."""

import math
from typing import NamedTuple

import numpy as np

from nnapi_py.ir.dtypes import ELEMENTS, OEM_TYPES, Array, Shape
from nnapi_py.ir.enums import FeatureLevel, Op, Type
from nnapi_py.ir.errors import show_shape
from nnapi_py.ir.graph import Dialect
from nnapi_py.operations.checks import require
from nnapi_py.operations.definition import operation
from nnapi_py.operations.rearranging import (
    INPUT_UP_TO_4D,
    NUMBERS,
    OUTPUT_LIKE_INPUT,
    REALS,
    Along,
    read_axes,
    read_per_axis,
    read_sizes,
    require_at_least,
    without,
)
from nnapi_py.operations.signature import (
    FLOAT_FOR_T,
    FLOATS,
    INTS,
    Data,
    Need,
    Param,
    Scalar,
    Signature,
)
from nnapi_py.operations.tensor import Tensor

_TENSORS = (
    frozenset(code for code in Type if code.is_nnapi and ELEMENTS[code].is_tensor) - OEM_TYPES
)


class Permutation(NamedTuple):
    axes: tuple[int, ...]  # Axis i of the output is axis axes[i] of the input.


class _SameElements:
    @staticmethod
    def run(input: Tensor, output: Tensor) -> Array:
        return input.data.reshape(output.shape)


@operation(Op.RESHAPE)
class Reshape(_SameElements):
    """Give a tensor a new shape, in which one size may be -1 for whatever remains."""

    signatures = (
        Signature(
            NUMBERS,
            [INPUT_UP_TO_4D, Param("shape", INTS)],
            [OUTPUT_LIKE_INPUT],
            later={Type.TENSOR_INT32: FeatureLevel.L6},
        ),
    )

    @staticmethod
    def decode(shape: Tensor) -> Shape:
        asked = read_sizes(shape, minimum=-1)
        require(asked.count(-1) <= 1, shape, f"is {show_shape(asked)}; at most one entry may be -1")
        return asked

    @staticmethod
    def shape(input: Tensor, shape: Tensor, params: Shape, dialect: Dialect) -> Shape:
        rest = input.size // (abs(math.prod(params)) or 1)
        if dialect is Dialect.LITERT and 0 in params and -1 in params:  # The zeros cancel out.
            rest = math.prod(filter(None, input.shape)) // -math.prod(filter(None, params))
        sizes = tuple(rest if size == -1 else size for size in params)
        require(
            math.prod(sizes) == input.size,
            shape,
            f"is {show_shape(params)}; it must hold the {input.size} elements of the input, "
            f"{show_shape(input.shape)}",
        )
        return sizes


@operation(Op.SQUEEZE, since=FeatureLevel.L2)
class Squeeze(_SameElements):
    """Drop the given axes of size 1, or all of them."""

    signatures = (
        Signature(
            REALS,
            [INPUT_UP_TO_4D, Param("axes", INTS, omissible=True, run_rank=1)],
            [OUTPUT_LIKE_INPUT],
        ),
    )

    @staticmethod
    def decode(input: Tensor, axes: Tensor | None) -> tuple[int, ...] | None:
        return None if axes is None else read_axes(axes, input)

    @staticmethod
    def shape(input: Tensor, params: tuple[int, ...] | None) -> Shape:
        dropped = params or [axis for axis, size in enumerate(input.shape) if size == 1]
        for axis in dropped:
            problem = f"names axis {axis} of {show_shape(input.shape)}; that axis must have size 1"
            require(input.shape[axis] == 1, "axes", problem)
        return without(input.shape, dropped)


@operation(Op.EXPAND_DIMS, since=FeatureLevel.L3)
class ExpandDims(_SameElements):
    """Insert an axis of size 1."""

    signatures = (
        Signature(NUMBERS, [Data("input"), Scalar("axis", Type.INT32)], [OUTPUT_LIKE_INPUT]),
    )

    @staticmethod
    def decode(input: Tensor, axis: int) -> Along:
        rank = input.rank
        problem = f"is {axis}; for an input of rank {rank} it must be {-rank - 1} to {rank}"
        require(-rank - 1 <= axis <= rank, "axis", problem)
        return Along(axis % (rank + 1))

    @staticmethod
    def shape(input: Tensor, params: Along) -> Shape:
        return (*input.shape[: params.axis], 1, *input.shape[params.axis :])


@operation(Op.TRANSPOSE, since=FeatureLevel.L2, zero_sized=True)
class Transpose:
    """Reorder the axes, or reverse their order if no permutation is given."""

    signatures = (
        Signature(
            REALS, [INPUT_UP_TO_4D, Param("permutation", INTS, omissible=True)], [OUTPUT_LIKE_INPUT]
        ),
    )

    @staticmethod
    def decode(input: Tensor, permutation: Tensor | None) -> Permutation:
        in_order = tuple(range(input.rank))
        if permutation is None:
            return Permutation(in_order[::-1])
        axes = read_per_axis(permutation, input)
        problem = f"is {show_shape(axes)}; it must hold each of 0 to {input.rank - 1} once"
        require(tuple(sorted(axes)) == in_order, permutation, problem)
        return Permutation(axes)

    @staticmethod
    def shape(input: Tensor, params: Permutation) -> Shape:
        return tuple(input.shape[axis] for axis in params.axes)

    @staticmethod
    def level(input: Tensor) -> Need | None:
        return None if input.size else Need(FeatureLevel.L3, "an input with no elements")

    @staticmethod
    def run(input: Tensor, params: Permutation) -> Array:
        return input.data.transpose(params.axes)


@operation(Op.TILE, since=FeatureLevel.L3)
class Tile:
    """Repeat a whole tensor along each axis."""

    signatures = (
        Signature(NUMBERS, [Data("input"), Param("multiples", INTS)], [OUTPUT_LIKE_INPUT]),
    )

    @staticmethod
    def decode(input: Tensor, multiples: Tensor) -> tuple[int, ...]:
        counts = read_per_axis(multiples, input)
        require_at_least(multiples, 0)
        return counts

    @staticmethod
    def shape(input: Tensor, params: tuple[int, ...]) -> Shape:
        return tuple(size * count for size, count in zip(input.shape, params, strict=True))

    @staticmethod
    def run(input: Tensor, params: tuple[int, ...]) -> Array:
        return np.tile(input.data, params)


@operation(Op.FILL, since=FeatureLevel.L4)
class Fill:
    """Make a tensor of the given shape with one value throughout."""

    signatures = (
        Signature(
            FLOATS | INTS,
            [
                Param("shape", INTS, run_rank=1),
                Scalar("value", {**FLOAT_FOR_T, Type.TENSOR_INT32: Type.INT32}),
            ],
            [Data("output")],
        ),
    )

    @staticmethod
    def shape(shape: Tensor) -> Shape:
        return read_sizes(shape, minimum=0)

    @staticmethod
    def run(value: float, output: Tensor) -> Array:
        return np.full(output.shape, value, output.dtype)


@operation(Op.RANK, since=FeatureLevel.L4)
class Rank:
    """Count a tensor's axes."""

    signatures = (Signature(_TENSORS, [Data("input")], [Data("output", Type.INT32)]),)

    @staticmethod
    def shape() -> Shape:
        return ()

    @staticmethod
    def run(input: Tensor) -> Array:
        return np.array(input.rank, np.int32)
