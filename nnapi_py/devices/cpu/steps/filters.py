"""A convolution's constants, and what becomes of its sums."""

from typing import NamedTuple

import numpy as np

from nnapi_py.devices.cpu.steps.numbers import Range
from nnapi_py.graph.dtypes import Array


class Requantization(NamedTuple):
    """The zero points of the input and the output are those of unsigned bytes."""

    input_zero_point: int
    scales: Array  # For each output channel, from a sum to the output's steps.
    output_zero_point: int


class Filters(NamedTuple):
    weights: Array  # [output channel, row, column, input channel], less their zero point.
    bias: Array
    limits: Range
    requantization: Requantization | None = None

    def channels(self, start: int, end: int) -> "Filters":
        scaling = self.requantization
        scaling = scaling and scaling._replace(scales=scaling.scales[start:end])
        return Filters(self.weights[start:end], self.bias[start:end], self.limits, scaling)

    def bias_for_unsigned_input(self) -> Array:
        """With the input's zero point taken out. Like the sums, it may wrap around."""
        assert self.requantization
        sums = self.weights.sum((1, 2, 3), np.int32)
        bias: Array = self.bias - sums * np.int32(self.requantization.input_zero_point)
        return bias


def padded(array: Array, multiple: int, axis: int = 0) -> Array:
    """With zeros added to make an axis a multiple of something."""
    size = array.shape[axis]
    if size % multiple == 0:
        return array
    shape = list(array.shape)
    shape[axis] += -size % multiple
    result = np.zeros(shape, array.dtype)
    result[(slice(None),) * axis + (slice(size),)] = array
    return result


def int8_parts(weights: Array) -> list[Array]:
    """Arrays of int8 that add up to the weights, which may reach 255 either way."""
    if weights.dtype == np.int8:
        return [weights]
    parts: list[Array] = []
    while not parts or weights.any():
        part = weights.clip(-128, 127)
        parts.append(part.astype(np.int8))
        weights = weights - part
    return parts
