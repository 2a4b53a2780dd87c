"""A convolution's constants, and what becomes of its sums."""

from collections.abc import Callable, Hashable
from typing import NamedTuple

import numpy as np
import numpy.typing as npt

from nnapi_py.devices.cpu.program import Made, Program
from nnapi_py.devices.cpu.steps.numbers import Range
from nnapi_py.ir.dtypes import Array, Shape


class Requantization(NamedTuple):
    """The zero points of the input and the output are those of unsigned bytes."""

    input_zero_point: int
    weights_zero_point: int
    scales: Array  # For each output channel, from a sum to the output's steps.
    output_zero_point: int


class Filters(NamedTuple):
    weights: Array  # [output channel, row, column, input channel]: a view of the constant.
    bias: Array
    clamp: Range
    requantization: Requantization | None = None

    @property
    def zero(self) -> int:
        return self.requantization.weights_zero_point if self.requantization else 0

    def packed(self, program: Program, layout: Hashable, pack: Callable[[], Made]) -> Made:
        """`Program.packed`, for what is made from the weights and their zero point."""
        return program.packed([self.weights], (layout, self.zero), pack)

    def channels(self, start: int, end: int) -> "Filters":
        scaling = self.requantization
        scaling = scaling and scaling._replace(scales=scaling.scales[start:end])
        return Filters(self.weights[start:end], self.bias[start:end], self.clamp, scaling)

    def zeros(self, shape: Shape) -> Array:
        return np.full(shape, self.zero, self.weights.dtype)

    def centered(self, dtype: npt.DTypeLike) -> Array:
        """The weights less their zero point."""
        if not self.zero:
            return self.weights.astype(dtype, copy=False)
        difference: Array = np.subtract(self.weights, self.zero, dtype=dtype)
        return difference

    def bias_for_byte_input(self, program: Program, signed: bool = False) -> Array:
        """With the input's zero point taken out. Like the sums, it may wrap around."""
        assert self.requantization
        stored = self.packed(program, "sums", lambda: self.weights.sum((1, 2, 3), np.int32))
        sums = stored - np.int32(self.zero * self.weights[0].size)
        zero_point = self.requantization.input_zero_point - 128 * signed
        bias: Array = self.bias - sums * np.int32(zero_point)
        return bias


def padded(array: Array, multiple: int, axis: int = 0, value: int = 0) -> Array:
    """With a value added to make an axis a multiple of something."""
    size = array.shape[axis]
    if size % multiple == 0:
        return array
    shape = list(array.shape)
    shape[axis] += -size % multiple
    result = np.full(shape, value, array.dtype)
    result[(slice(None),) * axis + (slice(size),)] = array
    return result


def int8_parts(weights: Array) -> list[Array]:
    """Arrays of int8 that add up to the weights, which may reach 255 either way."""
    parts: list[Array] = []
    while not parts or weights.any():
        part = weights.clip(-128, 127)
        parts.append(part.astype(np.int8))
        weights = weights - part
    return parts
