"""How a tensor lies in a buffer: rows of its last axis, each padded to whole vectors."""

from __future__ import annotations

import math
from collections.abc import Iterable
from typing import NamedTuple

from nnapi_py.devices.opencl import records
from nnapi_py.ir.dtypes import Shape

MAX_ELEMENTS = 2**30  # With padding. Kernels index with int, the fast type on a GPU.


def divide_up(number: int, divisor: int) -> int:
    return -(-number // divisor)


def round_up(number: int, multiple: int) -> int:
    return divide_up(number, multiple) * multiple


class Layout(NamedTuple):
    shape: Shape
    element_size: int
    lanes: int

    @property
    def rows(self) -> int:
        return math.prod(self.shape[:-1])

    @property
    def columns(self) -> int:
        return self.shape[-1] if self.shape else 1

    @property
    def pitch(self) -> int:
        """Elements from one row to the next."""
        return round_up(self.columns, self.lanes)

    @property
    def has_padding(self) -> bool:
        return self.pitch != self.columns

    @property
    def elements(self) -> int:
        return self.rows * self.pitch

    @property
    def vectors(self) -> int:
        return self.elements // self.lanes

    @property
    def byte_size(self) -> int:
        return self.elements * self.element_size

    def coincides_with(self, other: Layout) -> bool:
        """Whether two shapes of the same elements put each at the same offset."""
        return self.columns == other.columns or not (self.has_padding or other.has_padding)

    def walk(self) -> Walk:
        padded = (*self.shape[:-1], self.pitch)
        strides = tuple(math.prod(padded[axis + 1 :]) for axis in range(len(self.shape)))
        return Walk(self.shape, strides)


class Walk(NamedTuple):
    """Elements of a buffer in some order, as a NumPy array's strides describe them."""

    sizes: Shape
    strides: Shape
    start: int = 0

    @property
    def size(self) -> int:
        return math.prod(self.sizes)

    def along(self, axes: Iterable[int]) -> Walk:
        """These axes in this order. Any other stays at its first position."""
        chosen = list(axes)
        sizes = tuple(self.sizes[axis] for axis in chosen)
        return Walk(sizes, tuple(self.strides[axis] for axis in chosen), self.start)

    def part(self, corner: Iterable[int], sizes: Shape) -> Walk:
        offset = sum(at * stride for at, stride in zip(corner, self.strides, strict=True))
        return Walk(sizes, self.strides, self.start + offset)

    def broadcast(self, shape: Shape) -> Walk:
        kept = (s if size > 1 else 0 for size, s in zip(self.sizes, self.strides, strict=True))
        return Walk(shape, (0,) * (len(shape) - len(self.sizes)) + tuple(kept), self.start)

    def repeat_each(self, times: int) -> Walk:
        return Walk((*self.sizes, times), (*self.strides, 0), self.start)

    def runs(self) -> list[tuple[int, int]]:
        """The fewest sizes and strides that give the same order, the fastest first."""
        runs: list[tuple[int, int]] = []
        for size, stride in zip(self.sizes[::-1], self.strides[::-1], strict=True):
            if runs and stride == math.prod(runs[-1]):
                runs[-1] = (runs[-1][0] * size, runs[-1][1])
            elif size > 1:
                runs.append((size, stride))
        return runs or [(1, 0)]

    def record(self) -> records.Record:
        sizes, strides = zip(*self.runs(), strict=True)
        return records.Walk(self.start, len(sizes), sizes, strides)
