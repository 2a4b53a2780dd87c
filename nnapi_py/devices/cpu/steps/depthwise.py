"""Depthwise convolution with one filter per channel."""

from typing import Any

import numpy as np

from nnapi_py.devices.cpu.program import Kernel, Program, Work
from nnapi_py.devices.cpu.steps import compact_depthwise
from nnapi_py.devices.cpu.steps.filters import Filters, int8_parts, padded
from nnapi_py.devices.cpu.steps.numbers import Window
from nnapi_py.devices.cpu.steps.planes import emit_on_planes
from nnapi_py.devices.cpu.views import FLOAT, View
from nnapi_py.ir.dtypes import Array

DEPTHWISE = Kernel("depthwise", "struct depthwise")

_MOST_PARTS = 2


def convolve(program: Program, image: View, window: Window, filters: Filters) -> View:
    (y, x), lanes = window, program.target.lanes
    scaling = filters.requantization
    if scaling and program.target.compact:
        return compact_depthwise.convolve(program, image, window, filters)
    in_bytes = scaling and program.target.has_byte_depthwise and _suits_byte_products(window)
    stride = x.stride if in_bytes else 0
    layout = ("depthwise", stride, bool(scaling))
    weights, parts = filters.packed(program, layout, lambda: _pack(program, filters, stride))
    fields: dict[str, Any] = {"range": filters.clamp, "weights_block_stride": weights.strides[0]}
    blank_row = np.zeros(x.input * lanes, FLOAT)
    if scaling:
        fields["scales"] = program.pointer(padded(scaling.scales, lanes))
        fields["input_zero_point"] = scaling.input_zero_point
        fields["output_offset"] = scaling.output_zero_point
        blank_row = np.full(x.input * lanes, scaling.input_zero_point, np.uint8)
    if parts is not None:
        bias, cycles = (
            filters.bias_for_byte_input(program, program.target.dot_dtype == np.int8),
            0.3,
        )
        fields["parts"] = program.pointer(parts)
    else:
        bias, cycles = filters.bias.astype(FLOAT), 0.8
        fields["blank_row"] = program.pointer(blank_row)
    constants = {"weights": weights, "bias": program.constant(padded(bias, lanes))}
    cost = Work(0, cycles * y.size * x.size)
    return emit_on_planes(program, DEPTHWISE, image, window, fields, cost, **constants)


def _pack(program: Program, filters: Filters, stride: int) -> tuple[View, Array | None]:
    """As bytes, with the number of parts in each block, if there is a stride and they fit."""
    lanes = program.target.lanes
    weights = padded(filters.centered(np.int16 if filters.requantization else FLOAT)[..., 0], lanes)
    if stride and len(parts := int8_parts(weights)) <= _MOST_PARTS:
        packed = _pack_bytes(parts, lanes, stride)
        used = packed.reshape(len(packed), len(parts), -1)[:, 1:].any(axis=(1, 2))
        return program.constant(packed), np.where(used, 2, 1).astype(np.uint8)
    floats = weights.reshape(-1, lanes, weights[0].size).swapaxes(1, 2).astype(FLOAT)
    return program.constant(floats), None


def _suits_byte_products(window: Window) -> bool:
    y, x = window
    if (y.size, y.stride) != (x.size, x.stride) or x.size not in (3, 5):
        return False
    if (y.dilation, x.dilation) != (1, 1):
        return x.stride == 1
    # The kernel reads the padding's place before it masks it, so there must not be much.
    return x.stride <= 2 and max(x.padding, x.padding_after) < x.size


def _pack_bytes(parts: list[Array], lanes: int, stride: int) -> Array:
    """From parts of [channel, row, column] to [block, part, row, shift, word, lane, byte]."""
    channels, size, _ = parts[0].shape
    shifts, words = 2 if stride == 1 else 1, -(-size // 4)
    rows = np.zeros((channels, len(parts), size, shifts, 4 * words), np.int8)
    for index, part in enumerate(parts):
        for shift in range(shifts):
            rows[:, index, :, shift, shift : shift + size] = part
    blocks = rows.view(np.uint32).reshape(-1, lanes, len(parts), size, shifts, words)
    return np.moveaxis(blocks, 1, -1)
