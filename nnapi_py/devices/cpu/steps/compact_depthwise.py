"""Quantised depthwise convolution for a compact target, which keeps each weight in one byte."""

import numpy as np

from nnapi_py.devices.cpu.program import Kernel, Program, Work
from nnapi_py.devices.cpu.steps.filters import Filters, padded
from nnapi_py.devices.cpu.steps.numbers import Window
from nnapi_py.devices.cpu.steps.planes import emit_on_planes
from nnapi_py.devices.cpu.views import BYTE, View

COMPACT_DEPTHWISE = Kernel("compact_depthwise", "struct compact_depthwise")


def convolve(program: Program, image: View, window: Window, filters: Filters) -> View:
    (y, x), lanes, scaling = window, program.target.lanes, filters.requantization
    assert scaling
    zero_point = filters.zero + 128 * (filters.weights.dtype == np.int8)

    def pack() -> View:
        unsigned = padded((filters.centered(np.int16) + zero_point).astype(BYTE), lanes)
        return program.constant(unsigned.reshape(-1, lanes, y.size * x.size).swapaxes(1, 2))

    fields = {
        "scales": program.pointer(padded(scaling.scales, lanes)),
        "input_zero_point": scaling.input_zero_point,
        "weights_zero_point": zero_point,
        "output_offset": scaling.output_zero_point,
        "range": filters.clamp,
    }
    constants = {
        "weights": filters.packed(program, "compact depthwise", pack),
        "bias": program.constant(padded(filters.bias, lanes)),
    }
    cost = Work(0, 2 * y.size * x.size)
    return emit_on_planes(program, COMPACT_DEPTHWISE, image, window, fields, cost, **constants)
