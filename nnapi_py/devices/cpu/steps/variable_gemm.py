"""Float GEMMs whose weights are not constant, and so are packed on every run."""

import numpy as np

from nnapi_py.devices.cpu.program import Program
from nnapi_py.devices.cpu.steps import gemm, layouts
from nnapi_py.devices.cpu.steps.copying import copy
from nnapi_py.devices.cpu.steps.numbers import NO_CLAMP, Range, Window, WindowAxis
from nnapi_py.devices.cpu.steps.panels import Panels
from nnapi_py.devices.cpu.views import FLOAT, View


def convolve(
    program: Program, image: View, window: Window, filters: View, bias: View, clamp: Range
) -> View:
    channels = filters.shape[0]
    image = gemm.prepare_input(program, image, window, None)
    output = program.blocked((image.shape[0], window[0].output, window[1].output, channels), FLOAT)
    weights = _pack(
        program, layouts.reshaped(program, filters, (1, channels, filters.size // channels))
    )
    offsets = (gemm.pixel_offsets(image, window), gemm.depth_offsets(image, window)[0])
    operands = {"weights": weights, "bias": layouts.as_blocked(program, bias), "output": output}
    gemm.multiply(program, offsets, {"range": clamp}, operands | {"input": image})
    return output


def multiply(program: Program, left: View, right: View) -> View:
    """[batch, row, term] times [batch, column, term]."""
    (batches, rows, terms), columns = left.shape, right.shape[1]
    window = (WindowAxis(rows, rows), WindowAxis(1, 1))
    image = layouts.reshaped(program, left, (batches, rows, 1, terms))
    image = gemm.prepare_input(program, image, window, None)
    output, weights = program.blocked((batches, rows, columns), FLOAT), _pack(program, right)
    pixels = gemm.pixel_offsets(image.sliced(0, 0, 1), window)
    fields = {
        "range": NO_CLAMP,
        "input_batch_stride": image.strides[0],
        "weights_batch_stride": weights.strides[0],
        "output_batch_stride": output.strides[0],
    }
    bias = program.constant(np.zeros(program.target.blocks(columns) * program.target.lanes, FLOAT))
    operands = {"input": image, "weights": weights, "bias": bias, "output": output}
    gemm.multiply(
        program, (pixels, gemm.depth_offsets(image, window)[0]), fields, operands, batches
    )
    return output


def _pack(program: Program, weights: View) -> View:
    """From [batch, channel, term] to [batch][panel][term][channel in the panel]."""
    (batches, channels, terms), lanes = weights.shape, program.target.lanes
    packed = program.plain((batches, program.target.blocks(channels) * lanes * terms), FLOAT)
    if weights.blocking and weights.blocking.axis == 1:
        weights = layouts.as_plain(program, weights, (0, 2, 1))
    for first, count, width, used in Panels.of(program.target, channels).filled(lanes, channels):
        shape = (batches, count, used, terms)
        strides = (packed.strides[0], 4 * terms * width, 4, 4 * width)
        source = layouts.reshaped(program, weights.sliced(1, first, count * used), shape)
        copy(program, source, View(packed.storage, FLOAT, shape, strides, 4 * first * terms))
    return packed
