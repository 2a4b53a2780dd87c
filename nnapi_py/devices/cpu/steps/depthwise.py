"""Depthwise convolution with one filter per channel."""

from typing import Any

import numpy as np

from nnapi_py.devices.cpu.program import Kernel, Program, Work
from nnapi_py.devices.cpu.steps.filters import Filters, int8_parts, padded
from nnapi_py.devices.cpu.steps.numbers import Window
from nnapi_py.devices.cpu.steps.planes import emit_on_planes
from nnapi_py.devices.cpu.views import FLOAT, View
from nnapi_py.ir.dtypes import Array
from nnapi_py_native.cpu import lib

DEPTHWISE = Kernel("depthwise", lib.KERNEL_DEPTHWISE, "struct depthwise *")

_MOST_PARTS = 2


def convolve(program: Program, image: View, window: Window, filters: Filters) -> View:
    (y, x), lanes = window, program.target.lanes
    weights = padded(filters.centered(np.int16 if filters.requantization else FLOAT)[..., 0], lanes)
    fields: dict[str, Any] = {"range": filters.limits}
    blank_row = np.zeros(x.input * lanes, FLOAT)
    parts = []
    if scaling := filters.requantization:
        fields["scales"] = program.pointer(padded(scaling.scales, lanes))
        fields["input_zero_point"] = scaling.input_zero_point
        fields["output_offset"] = scaling.output_zero_point
        blank_row = np.full(x.input * lanes, scaling.input_zero_point, np.uint8)
        if program.target.has_byte_depthwise and _suits_byte_products(window):
            parts = int8_parts(weights)
    if 0 < len(parts) <= _MOST_PARTS:
        packed = _pack_bytes(parts, lanes, x.stride)
        bias, cycles = filters.bias_for_byte_input(), 0.3
        used = packed.reshape(len(packed), len(parts), -1)[:, 1:].any(axis=(1, 2))
        fields["parts"] = program.pointer(np.where(used, 2, 1).astype(np.uint8))
    else:
        packed = weights.reshape(-1, lanes, y.size * x.size).swapaxes(1, 2).astype(FLOAT)
        bias, cycles = filters.bias.astype(FLOAT), 0.8
        fields["blank_row"] = program.pointer(blank_row)
    fields["weights_block_stride"] = packed[0].nbytes
    constants = {"weights": program.constant(packed), "bias": program.constant(padded(bias, lanes))}
    cost = Work(0, cycles * y.size * x.size)
    return emit_on_planes(program, DEPTHWISE, image, window, fields, cost, **constants)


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
