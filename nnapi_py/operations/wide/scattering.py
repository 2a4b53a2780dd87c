"""Operations that send rows to numbered places, and combine those that meet."""

import math

import numpy as np

from nnapi_py.ir.dtypes import Array, Shape
from nnapi_py.ir.enums import Op, Type
from nnapi_py.operations.checks import require, require_shape
from nnapi_py.operations.combining import COMBINER, Combiner
from nnapi_py.operations.definition import operation
from nnapi_py.operations.rearranging import read_sizes
from nnapi_py.operations.signature import (
    ALL_NUMBERS,
    ALL_TENSORS,
    BOOLS,
    INTS,
    Data,
    Param,
    Scalar,
    Signature,
)
from nnapi_py.operations.tensor import Tensor
from nnapi_py.operations.wide.indexing import INDEX_VECTORS, flat_places, index_depth


def _scatter(combiner: Combiner, rows: Array, places: Array, count: int) -> Array:
    if combiner is Combiner.SUM and rows.dtype.kind == "f":
        rows = rows.astype(np.float64)  # Any number of rows may meet.
    result = np.full((count, *rows.shape[places.ndim :]), combiner.start(rows.dtype), rows.dtype)
    combiner.ufunc.at(result, places, rows)
    return result


@operation(Op.SCATTER_ND)
class ScatterNd:
    """Add each slice of `updates` to a tensor of zeros, at a vector of indices."""

    signatures = (
        Signature(
            ALL_NUMBERS | BOOLS,
            [INDEX_VECTORS, Data("updates"), Param("shape", INTS)],
            [Data("output", quantized_like="updates")],
        ),
    )

    @staticmethod
    def shape(indices: Tensor, updates: Tensor, shape: Tensor) -> Shape:
        sizes = read_sizes(shape, minimum=0)
        expected = (*indices.shape[:-1], *sizes[index_depth(indices, len(sizes)) :])
        require_shape(updates, expected, ": a slice of the output for each vector of indices")
        return sizes

    @staticmethod
    def run(indices: Tensor, updates: Tensor, output: Tensor) -> Array:
        places, count = flat_places(indices, output.shape), output.shape[: indices.shape[-1]]
        return _scatter(Combiner.SUM, updates.data, places, math.prod(count)).reshape(output.shape)


@operation(Op.SPARSE_TO_DENSE)
class SparseToDense:
    """Put values at rows of indices, and `default` elsewhere. Of two at a place, the last stays."""

    signatures = (
        Signature(
            ALL_TENSORS,
            [
                Data("indices", INTS, run_rank=2),
                Data("values"),
                Data("default"),
                Param("shape", INTS),
            ],
            [Data("output", quantized_like="values")],
        ),
    )

    @staticmethod
    def shape(indices: Tensor, values: Tensor, default: Tensor, shape: Tensor) -> Shape:
        sizes = read_sizes(shape, minimum=0)
        require_shape(indices, (indices.shape[0], len(sizes)), ", with an index for each axis")
        if values.rank:
            require_shape(values, indices.shape[:1], ", one for each row of indices")
        require(default.size == 1, default, f"has {default.size} elements; it must have 1")
        return sizes

    @staticmethod
    def run(indices: Tensor, values: Tensor, default: Tensor, output: Tensor) -> Array:
        dense = np.full(output.shape, default.data.reshape(()))
        dense.put(flat_places(indices, output.shape), values.data)
        return dense


@operation(Op.SEGMENT_REDUCE)
class SegmentReduce:
    """Combine the rows that have the same segment number. A negative one drops its row."""

    signatures = (
        Signature(
            ALL_NUMBERS,
            [
                Data("input"),
                Data("segments", INTS),
                Scalar("count", Type.INT32, minimum=0),
                COMBINER,
            ],
            [Data("output", quantized_like="input")],
        ),
    )

    @staticmethod
    def shape(input: Tensor, segments: Tensor, count: int) -> Shape:
        require_shape(segments, input.shape[: segments.rank], ", like the input's first axes")
        return (count, *input.shape[segments.rank :])

    @staticmethod
    def run(input: Tensor, segments: Tensor, count: int, combiner: Combiner) -> Array:
        largest = segments.data.max(initial=-1)
        require(largest < count, segments, f"holds {largest}; it must be less than {count}")
        kept = segments.data >= 0
        return _scatter(combiner, input.real[kept], segments.data[kept], count)
