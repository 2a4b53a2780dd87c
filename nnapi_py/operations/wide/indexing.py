"""Operations that read or write elements at places that other tensors hold."""

import math

import numpy as np

from nnapi_py.ir.dtypes import Array, Shape
from nnapi_py.ir.enums import Op, Type
from nnapi_py.ir.errors import show_shape
from nnapi_py.operations.checks import normalize_axis, require, require_indices, require_shape
from nnapi_py.operations.definition import operation
from nnapi_py.operations.rearranging import OUTPUT_LIKE_INPUT, Along, resized
from nnapi_py.operations.signature import (
    ALL_FLOATS,
    ALL_INTS,
    ALL_TENSORS,
    INTS,
    Data,
    Scalar,
    Signature,
    at_least,
)
from nnapi_py.operations.tensor import Tensor
from nnapi_py.operations.unknown_size import differ

INDEX_VECTORS = Data("indices", INTS, run_rank=at_least(1))


def index_depth(indices: Tensor, rank: int) -> int:
    """How many axes each vector along the last axis of `indices` addresses."""
    depth = indices.shape[-1]
    problem = f"has vectors of {depth} indices; for rank {rank} they can have no more than that"
    require(depth <= rank, indices, problem)
    return depth


def flat_places(indices: Tensor, shape: Shape) -> Array:
    """Each vector of indices as one number, for `shape` with the axes that it addresses merged."""
    sizes = shape[: indices.shape[-1]]
    require_indices(indices, np.array(sizes, np.int64))
    strides = [math.prod(sizes[axis + 1 :]) for axis in range(len(sizes))]
    return np.asarray((indices.data * np.array(strides, np.int64)).sum(-1))


@operation(Op.GATHER_ND)
class GatherNd:
    """Pick a slice for each vector of indices into the leading axes."""

    signatures = (Signature(ALL_TENSORS, [Data("input"), INDEX_VECTORS], [OUTPUT_LIKE_INPUT]),)

    @staticmethod
    def shape(input: Tensor, indices: Tensor) -> Shape:
        return (*indices.shape[:-1], *input.shape[index_depth(indices, input.rank) :])

    @staticmethod
    def run(input: Tensor, indices: Tensor) -> Array:
        places = flat_places(indices, input.shape)
        rows = input.data.reshape(-1, *input.shape[indices.shape[-1] :])
        return np.asarray(rows[places])


@operation(Op.BATCH_GATHER)
class BatchGather:
    """GATHER, where the first `batch_axes` axes of the indices pair with those of the input."""

    signatures = (
        Signature(
            ALL_TENSORS,
            [
                Data("input"),
                Scalar("axis", Type.INT32),
                Data("indices", INTS),
                Scalar("batch_axes", Type.INT32),
            ],
            [OUTPUT_LIKE_INPUT],
        ),
    )

    @staticmethod
    def decode(input: Tensor, axis: int, indices: Tensor, batch_axes: int) -> tuple[int, int]:
        """The axis and the number of batch axes, both counted from the start."""
        axis = normalize_axis(axis, input.rank)
        shared = batch_axes + indices.rank if batch_axes < 0 else batch_axes
        most = min(axis, indices.rank)
        require(
            0 <= shared <= most, "batch_axes", f"is {batch_axes}; it must name 0 to {most} axes"
        )
        expected = input.shape[:shared] + indices.shape[shared:]
        require_shape(indices, expected, ", to have the batches of the input")
        return axis, shared

    @staticmethod
    def shape(input: Tensor, indices: Tensor, params: tuple[int, int]) -> Shape:
        axis, shared = params
        return resized(input.shape, axis, *indices.shape[shared:])

    @staticmethod
    def run(input: Tensor, indices: Tensor, output: Tensor, params: tuple[int, int]) -> Array:
        axis, shared = params
        require_indices(indices, input.shape[axis])
        batches, outer = math.prod(input.shape[:shared]), math.prod(input.shape[shared:axis])
        source = input.data.reshape(batches, outer, input.shape[axis], -1)
        picked = np.take_along_axis(source, indices.data.reshape(batches, 1, -1, 1), 2)
        return picked.reshape(output.shape)


@operation(Op.ONE_HOT)
class OneHot:
    """Add an axis that holds `on` at each index, and `off` elsewhere."""

    signatures = (
        Signature(
            ALL_TENSORS,
            [
                Data("indices", INTS),
                Scalar("depth", Type.INT32, minimum=0),
                Data("on"),
                Data("off"),
                Scalar("axis", Type.INT32, default=-1),
            ],
            [Data("output", quantized_like="on")],
        ),
    )

    @staticmethod
    def decode(indices: Tensor, on: Tensor, off: Tensor, axis: int) -> Along:
        for value in (on, off):
            require(value.size == 1, value, f"has {value.size} elements; it must have 1")
        return Along(normalize_axis(axis, indices.rank + 1))

    @staticmethod
    def shape(indices: Tensor, depth: int, params: Along) -> Shape:
        return (*indices.shape[: params.axis], depth, *indices.shape[params.axis :])

    @staticmethod
    def run(indices: Tensor, depth: int, on: Tensor, off: Tensor, params: Along) -> Array:
        hot = np.moveaxis(indices.data[..., None] == np.arange(depth), -1, params.axis)
        return np.where(hot, on.data.reshape(()), off.data.reshape(()))


@operation(Op.DYNAMIC_UPDATE_SLICE)
class DynamicUpdateSlice:
    """Replace a block, whose start is moved if the block would not fit there."""

    signatures = (
        Signature(
            ALL_TENSORS, [Data("input"), Data("update"), Data("start", INTS)], [OUTPUT_LIKE_INPUT]
        ),
    )

    @staticmethod
    def shape(input: Tensor, update: Tensor, start: Tensor) -> Shape:
        require_shape(start, [input.rank], f", since the input has rank {input.rank}")
        problem = f"has shape {show_shape(update.shape)}; it must fit in {show_shape(input.shape)}"
        require(update.rank == input.rank, update, problem)
        for part, whole in zip(update.shape, input.shape, strict=True):
            require(part <= whole, update, problem)
        return input.shape

    @staticmethod
    def run(input: Tensor, update: Tensor, start: Tensor) -> Array:
        first = start.data.clip(0, np.subtract(input.shape, update.shape, dtype=np.int64))
        result = input.data.copy()
        result[tuple(map(slice, first, first + np.array(update.shape, np.int64)))] = update.data
        return result


@operation(Op.REVERSE_SEQUENCE)
class ReverseSequence:
    """Reverse the first `lengths[b]` steps of each sequence b."""

    signatures = (
        Signature(
            ALL_TENSORS,
            [
                Data("input"),
                Data("lengths", INTS),
                Scalar("batch_axis", Type.INT32, default=0),
                Scalar("time_axis", Type.INT32, default=1),
            ],
            [OUTPUT_LIKE_INPUT],
        ),
    )

    @staticmethod
    def decode(input: Tensor, lengths: Tensor, batch_axis: int, time_axis: int) -> tuple[int, int]:
        batch = normalize_axis(batch_axis, input.rank, "batch_axis")
        time = normalize_axis(time_axis, input.rank, "time_axis")
        require(differ(batch, time), "time_axis", f"is {time_axis}, which is the batch's axis too")
        require_shape(lengths, [input.shape[batch]], ", one for each sequence")
        return batch, time

    @staticmethod
    def shape(input: Tensor) -> Shape:
        return input.shape

    @staticmethod
    def run(input: Tensor, lengths: Tensor, params: tuple[int, int]) -> Array:
        sequences = np.moveaxis(input.data, params, (0, 1))
        require_indices(lengths, sequences.shape[1] + 1)
        steps, ends = np.arange(sequences.shape[1]), lengths.data[:, None]
        sources = np.where(steps < ends, ends - 1 - steps, steps)
        return np.moveaxis(sequences[np.arange(len(sources))[:, None], sources], (0, 1), params)


@operation(Op.WHERE)
class Where:
    """List the indices of the elements that are not 0, one row for each."""

    signatures = (Signature(ALL_TENSORS, [Data("input")], [Data("output", Type.TENSOR_INT64)]),)

    @staticmethod
    def run(input: Tensor) -> Array:
        return np.argwhere(input.data)


def band_mask(rows: int, columns: int, below: int, above: int) -> Array:
    """Whether each element of a matrix is in the band."""
    offsets = np.arange(columns) - np.arange(rows)[:, None]
    return np.asarray(((below < 0) | (offsets >= -below)) & ((above < 0) | (offsets <= above)))


@operation(Op.MATRIX_BAND_PART)
class MatrixBandPart:
    """Zero all but some diagonals below and above the main one. A negative count keeps all."""

    signatures = (
        Signature(
            ALL_FLOATS | ALL_INTS,
            [
                Data("input", run_rank=at_least(2)),
                Scalar("below", Type.INT32, default=-1),
                Scalar("above", Type.INT32, default=-1),
            ],
            [Data("output")],
        ),
    )

    @staticmethod
    def shape(input: Tensor) -> Shape:
        return input.shape

    @staticmethod
    def run(input: Tensor, below: int, above: int) -> Array:
        return np.where(band_mask(input.shape[-2], input.shape[-1], below, above), input.data, 0)


@operation(Op.UNIQUE)
class Unique:
    """The distinct elements in the order of their first use, and each element's place in those."""

    signatures = (
        Signature(
            ALL_TENSORS,
            [Data("input", run_rank=1)],
            [Data("values", quantized_like="input"), Data("indices", INTS)],
        ),
    )

    @staticmethod
    def run(input: Tensor) -> list[Array]:
        _, firsts, ranks = np.unique(input.data, True, True, equal_nan=False)
        order = firsts.argsort()
        return [input.data[firsts[order]], order.argsort()[ranks]]
