"""Small records of numbers, which match the C structs of the same names."""

import math
from typing import NamedTuple


class Affine(NamedTuple):
    scale: float
    offset: float


class Range(NamedTuple):
    low: float
    high: float


NO_CLAMP = Range(-math.inf, math.inf)


class WindowAxis(NamedTuple):
    """How a window slides along the rows or the columns of an image."""

    input: int
    output: int
    size: int = 1
    stride: int = 1
    dilation: int = 1
    padding: int = 0  # Before the input. If it is negative, that much of the input is skipped.

    @property
    def padding_after(self) -> int:
        reach = (self.output - 1) * self.stride + (self.size - 1) * self.dilation + 1
        return max(0, reach - self.padding - self.input)

    @property
    def padded(self) -> int:
        return max(0, self.padding) + self.input + self.padding_after


Window = tuple[WindowAxis, WindowAxis]  # Rows, then columns.
