"""Turn a sparse constant into a dense one."""

import numpy as np

from nnapi_py.formats.tflite.records import Damaged, Sparsity
from nnapi_py.ir.dtypes import Array, Shape


def densified(values: Array, shape: Shape, sparsity: Sparsity, name: str) -> Array:
    """The stored axes are the tensor's own, then one for each that is cut into blocks."""
    order, block_map, levels = sparsity
    fault = Damaged(f"the index of sparse tensor {name!r} does not match its shape and data")
    axes = len(shape) + len(block_map)
    if sorted(order) != list(range(axes)) or len(levels) != axes:
        raise fault
    dense = np.zeros(shape, values.dtype)
    count = 1
    coordinates: dict[int, Array] = {}
    for axis, (dense_size, segments, indices) in zip(order, levels, strict=True):
        if segments is None or indices is None:
            if not 0 <= count * dense_size <= dense.size:
                raise fault
            runs, indices = np.full(count, dense_size), np.tile(np.arange(dense_size), count)
        else:
            runs = np.diff(segments.astype(np.int64))
            if runs.size != count or runs.sum() != indices.size or (runs < 0).any():
                raise fault
        coordinates = {earlier: np.repeat(each, runs) for earlier, each in coordinates.items()}
        coordinates[axis], count = indices.astype(np.int64), indices.size
    for inner, axis in enumerate(block_map, start=len(shape)):
        block = levels[order.index(inner)].dense_size
        coordinates[axis] = coordinates[axis] * block + coordinates[inner]
    where = tuple(coordinates[axis] for axis in range(len(shape)))
    inside = all(((at >= 0) & (at < size)).all() for at, size in zip(where, shape, strict=True))
    if count > values.size or not inside:
        raise fault
    dense[where] = values[:count]
    return dense
