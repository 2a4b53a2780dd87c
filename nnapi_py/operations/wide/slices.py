"""XLA's gather and scatter, which read and write whole slices at vectors of indices.

The slices are laid out in one tensor. Its `slice_axes` run within a slice, and its other axes are
those of the indices, but for their `vector_axis`. A slice has size 1 on the input's `dropped_axes`,
which it lacks. Entry i of a vector is where the slice starts on the input's axis `indexed_axes[i]`.
"""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from nnapi_py.ir.dtypes import Array, Shape
from nnapi_py.ir.enums import Op, Type
from nnapi_py.ir.errors import show_shape
from nnapi_py.operations.checks import require, require_shape
from nnapi_py.operations.combining import COMBINER, Combiner
from nnapi_py.operations.definition import operation
from nnapi_py.operations.rearranging import OUTPUT_LIKE_INPUT, read_per_axis, without
from nnapi_py.operations.signature import (
    ALL_TENSORS,
    INTS,
    Data,
    Param,
    Scalar,
    Signature,
    at_least,
)
from nnapi_py.operations.tensor import Tensor

_AXIS_LISTS = ("slice_axes", "dropped_axes", "indexed_axes")
_LAYOUT = [
    *(Param(name, INTS, run_rank=1) for name in _AXIS_LISTS),
    Scalar("vector_axis", Type.INT32, minimum=0),
]
_ENDS = [Data("input", run_rank=at_least(1)), Data("indices", INTS)]


class Slices(NamedTuple):
    slice_axes: Shape
    dropped_axes: Shape
    indexed_axes: Shape
    vector_axis: int
    grid: Shape  # The shape of the indices, without their vectors.

    def shape(self, sizes: Shape) -> Shape:
        """Of the tensor that holds all slices. `sizes` has one for each axis of the input."""
        within, across = iter(without(sizes, self.dropped_axes)), iter(self.grid)
        rank = len(self.slice_axes) + len(self.grid)
        return tuple(next(within if axis in self.slice_axes else across) for axis in range(rank))

    def places(self, indices: Array, sizes: Shape, last_starts: Shape | None = None) -> list[Array]:
        """For each axis of the input, where every element of the slices lies along it."""
        vectors = indices[..., None] if self.vector_axis == indices.ndim else indices
        vectors = np.moveaxis(vectors.astype(np.int64), self.vector_axis, 0)
        starts = dict(zip(self.indexed_axes, vectors, strict=True))
        shape, slice_axes, places = self.shape(sizes), iter(self.slice_axes), []
        for axis, size in enumerate(sizes):
            start = np.expand_dims(starts.get(axis, np.zeros(self.grid, int)), self.slice_axes)
            start = start if last_starts is None else start.clip(0, last_starts[axis])
            if axis not in self.dropped_axes:
                start = start + np.arange(size).reshape(
                    -1, *[1] * len(shape[next(slice_axes) + 1 :])
                )
            places.append(np.broadcast_to(start, shape))
        return places


def _decode(input: Tensor, indices: Tensor, vector_axis: int, args: Mapping[str, Any]) -> Slices:
    require(vector_axis <= indices.rank, "vector_axis", f"is {vector_axis}, past the indices' axes")
    lists = [tuple(args[name].data.tolist()) for name in _AXIS_LISTS]
    slices = Slices(
        lists[0], lists[1], lists[2], vector_axis, without(indices.shape, [vector_axis])
    )
    kept, depth = input.rank - len(slices.dropped_axes), (*indices.shape, 1)[vector_axis]
    ranks = kept + len(slices.grid), input.rank, input.rank
    for name, axes, rank in zip(_AXIS_LISTS, lists, ranks, strict=True):
        valid = sorted(set(axes) & set(range(rank)))
        problem = f"is {show_shape(axes)}; it must hold distinct axes below {rank}"
        require(valid == sorted(axes), name, problem)
    require_shape(args["slice_axes"], [kept], ", one for each axis that is not dropped")
    require(list(lists[0]) == sorted(lists[0]), "slice_axes", "must be in ascending order")
    require_shape(args["indexed_axes"], [depth], ", one for each index in a vector")
    return slices


@operation(Op.GATHER_SLICES)
class GatherSlices:
    """Read a slice for each vector of indices. One that would not fit there is moved."""

    signatures = (
        Signature(ALL_TENSORS, [*_ENDS, Param("sizes", INTS), *_LAYOUT], [OUTPUT_LIKE_INPUT]),
    )
    decode = staticmethod(_decode)

    @staticmethod
    def shape(input: Tensor, sizes: Tensor, params: Slices) -> Shape:
        asked = read_per_axis(sizes, input)
        problem = f"is {show_shape(asked)}; it must fit in {show_shape(input.shape)}"
        for axis, (size, whole) in enumerate(zip(asked, input.shape, strict=True)):
            require(size >= 0 and size <= whole, sizes, problem)
            dropped = axis in params.dropped_axes
            require(size == 1 or not dropped, sizes, f"must be 1 for axis {axis}, which is dropped")
        return params.shape(asked)

    @staticmethod
    def run(input: Tensor, indices: Tensor, sizes: Tensor, params: Slices) -> Array:
        last_starts = tuple(input.shape - sizes.data)
        return np.asarray(input.data[*params.places(indices.data, tuple(sizes.data), last_starts)])


@operation(Op.SCATTER_SLICES)
class ScatterSlices:
    """Combine slices with the input, or replace its elements. What falls outside is left out."""

    signatures = (
        Signature(
            ALL_TENSORS,
            [*_ENDS, Data("updates"), *_LAYOUT, Scalar("replace", Type.BOOL), COMBINER],
            [OUTPUT_LIKE_INPUT],
        ),
    )
    decode = staticmethod(_decode)

    @staticmethod
    def shape(input: Tensor, updates: Tensor, params: Slices) -> Shape:
        rank = len(params.slice_axes) + len(params.grid)
        require(updates.rank == rank, updates, f"has rank {updates.rank}; it must have {rank}")
        expected = params.shape(_slice_sizes(input, updates, params))
        require_shape(updates, expected, ": a slice for each vector of indices")
        return input.shape

    @staticmethod
    def run(
        input: Tensor,
        indices: Tensor,
        updates: Tensor,
        replace: bool,
        combiner: Combiner,
        params: Slices,
    ) -> Array:
        places = params.places(indices.data, _slice_sizes(input, updates, params))
        pairs = zip(places, input.shape, strict=True)
        inside = np.all([(at >= 0) & (at < size) for at, size in pairs], 0)
        flat = np.ravel_multi_index([at[inside] for at in places], input.shape)
        result = input.data.flatten()
        (np.put if replace else combiner.ufunc.at)(result, flat, updates.data[inside])
        return result.reshape(input.shape)


def _slice_sizes(input: Tensor, updates: Tensor, slices: Slices) -> Shape:
    sizes = (updates.shape[axis] for axis in slices.slice_axes)
    return tuple(1 if axis in slices.dropped_axes else next(sizes) for axis in range(input.rank))
