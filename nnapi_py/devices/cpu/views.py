"""Where a tensor's elements lie.

A plain view has one stride per axis. A blocked view cuts one axis, the channels, into blocks of one
vector each. Transposing, slicing and most reshaping only make a new view of the same bytes.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from nnapi_py.ir.dtypes import Array, Shape
from nnapi_py_native.cpu import lib

DType = np.dtype[Any]
FLOAT: DType = np.dtype(np.float32)
BYTE: DType = np.dtype(np.uint8)
CACHE_LINE = 64


def aligned(size: int) -> int:
    return -(-size // CACHE_LINE) * CACHE_LINE


class Storage:
    """A run of bytes: in the arena, in a caller's buffer, in a constant, or inside another one."""

    __slots__ = ("__weakref__", "base", "data", "exact", "offset", "parent", "pitch", "size")

    def __init__(self, size: int, base: int = lib.BASE_ARENA, data: Array | None = None) -> None:
        self.size = size
        self.base = base
        self.data = data  # The bytes of a constant.
        self.offset = 0  # From the parent, or else from the base.
        self.parent: Storage | None = None
        self.pitch = 0  # The stride of its blocks, if it has any.
        self.exact = True  # Whether every step keeps within it.

    @property
    def root(self) -> Storage:
        storage = self
        while storage.parent:
            storage = storage.parent
        return storage

    @property
    def in_arena(self) -> bool:
        return bool(self.base == lib.BASE_ARENA)

    def move_into(self, parent: Storage, offset: int) -> None:
        self.parent, self.offset = parent, offset
        parent.root.exact &= self.exact


class Blocking(NamedTuple):
    axis: int
    lanes: int
    stride: int  # From one block to the next.
    first_lane: int = 0


class View(NamedTuple):
    """Offsets and strides are in bytes. The offset is that of the first element."""

    storage: Storage
    dtype: DType
    shape: Shape
    strides: tuple[int, ...]
    offset: int = 0
    blocking: Blocking | None = None

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def order(self) -> list[int]:
        """The axes from the outermost in memory to the innermost."""
        return sorted(range(len(self.shape)), key=lambda axis: -abs(self.strides[axis]))

    @property
    def block_stride(self) -> int:
        assert self.blocking
        return self.blocking.stride

    @property
    def is_dense(self) -> bool:
        """Whether the bytes are those of a C array."""
        return not self.blocking and is_packed(self.shape, self.strides, self.dtype.itemsize)

    def has_layout_of(self, other: View) -> bool:
        """Whether each element lies at the same place in its own storage."""
        return self[1:] == other[1:]

    def transposed(self, axes: Sequence[int]) -> View:
        blocking = self.blocking and self.blocking._replace(axis=axes.index(self.blocking.axis))
        shape = tuple(self.shape[axis] for axis in axes)
        strides = tuple(self.strides[axis] for axis in axes)
        return View(self.storage, self.dtype, shape, strides, self.offset, blocking)

    def sliced(self, axis: int, start: int, size: int, step: int = 1) -> View:
        """A blocked axis can only be sliced with a step of 1."""
        blocking, stride = self.blocking, self.strides[axis]
        skipped = start * stride
        if blocking and blocking.axis == axis:
            assert step == 1
            blocks, lane = divmod(blocking.first_lane + start, blocking.lanes)
            skipped = blocks * blocking.stride + (lane - blocking.first_lane) * stride
            blocking = blocking._replace(first_lane=lane)
        shape, strides = put(self.shape, axis, size), put(self.strides, axis, stride * step)
        return View(self.storage, self.dtype, shape, strides, self.offset + skipped, blocking)

    def broadcast(self, shape: Shape) -> View:
        """A blocked axis must have its full size already."""
        pairs = zip(self.shape, shape, self.strides, strict=True)
        strides = tuple(stride if own == size else 0 for own, size, stride in pairs)
        return self._replace(shape=shape, strides=strides)

    def unblocked(self) -> View:
        """The same view as a plain one, if its blocks happen to allow that."""
        if not self.blocking:
            return self
        axis, lanes, stride, first_lane = self.blocking
        if first_lane + self.shape[axis] <= lanes or stride == lanes * self.dtype.itemsize:
            return self._replace(blocking=None)
        return self

    def whole_blocks(self) -> View:
        """A plain view with an axis of blocks and, last, one of lanes, unused ones included."""
        if not self.blocking:
            return self
        axis, lanes, stride, first_lane = self.blocking
        assert first_lane == 0
        shape = (*put(self.shape, axis, -(-self.shape[axis] // lanes)), lanes)
        strides = (*put(self.strides, axis, stride), self.dtype.itemsize)
        return View(self.storage, self.dtype, shape, strides, self.offset)

    def reshaped(self, shape: Shape) -> View | None:
        """The same elements in another shape, or None if they would have to move."""
        if shape == self.shape:
            return self
        if self.blocking:
            return self._reshaped_around_blocks(shape) or self._reshaped_unblocked(shape)
        strides = _restrided(self.shape, self.strides, shape, self.dtype.itemsize)
        return None if strides is None else self._replace(shape=shape, strides=strides)

    def _reshaped_unblocked(self, shape: Shape) -> View | None:
        plain = self.unblocked()
        return None if plain.blocking else plain.reshaped(shape)

    def _reshaped_around_blocks(self, shape: Shape) -> View | None:
        assert self.blocking
        old, item = self.blocking.axis, self.dtype.itemsize
        ahead = math.prod(self.shape[:old])
        for new in reversed(range(len(shape))):
            if shape[new] != self.shape[old] or math.prod(shape[:new]) != ahead:
                continue
            rest = _restrided(put(self.shape, old), put(self.strides, old), put(shape, new), item)
            if rest is not None:
                strides = (*rest[:new], item, *rest[new:])
                blocking = self.blocking._replace(axis=new)
                return self._replace(shape=shape, strides=strides, blocking=blocking)
        return None

    def array(self) -> Array:
        """The elements of a plain view of a constant."""
        assert not self.blocking
        return np.ndarray(self.shape, self.dtype, self.storage.data, self.offset, self.strides)


def put(values: Sequence[int], index: int, *others: int) -> tuple[int, ...]:
    """The values with one replaced by any number of others."""
    return (*values[:index], *others, *values[index + 1 :])


def packed_strides(shape: Shape, order: Sequence[int], pitch: int) -> tuple[int, ...]:
    """Strides that leave no gaps. An axis that is not in the order gets 0."""
    strides = [0] * len(shape)
    for axis in reversed(order):
        strides[axis] = pitch
        pitch *= shape[axis]
    return tuple(strides)


def is_packed(shape: Sequence[int], strides: Sequence[int], pitch: int) -> bool:
    for size, stride in zip(reversed(shape), reversed(strides), strict=True):
        if size > 1 and stride != pitch:
            return False
        pitch *= size
    return True


def _restrided(
    shape: Shape, strides: Sequence[int], wanted: Shape, item: int
) -> tuple[int, ...] | None:
    """Axes can always be split, and merged where one continues the other."""
    axes = [(size, stride) for size, stride in zip(shape, strides, strict=True) if size > 1]
    left, stride = axes.pop() if axes else (1, item)
    result = []
    for size in reversed(wanted):
        while left % size:
            outer_size, outer_stride = axes.pop()
            if left == 1:
                stride = outer_stride
            elif outer_stride != left * stride:
                return None
            left *= outer_size
        result.append(stride)
        left, stride = left // size, stride * size
    return tuple(reversed(result))
