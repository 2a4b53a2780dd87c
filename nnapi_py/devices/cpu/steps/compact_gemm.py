"""The quantised GEMM of a compact target, which keeps each weight in one byte."""

import numpy as np

from nnapi_py.devices.cpu.program import Kernel, Program, Work
from nnapi_py.devices.cpu.steps.filters import Filters, padded
from nnapi_py.devices.cpu.steps.groups import as_one_group
from nnapi_py.devices.cpu.steps.packing import in_words
from nnapi_py.devices.cpu.views import BYTE, View
from nnapi_py.ir.dtypes import Array

COMPACT_GEMM = Kernel("compact_gemm", "struct compact_gemm")


def multiply(
    program: Program,
    image: View,
    offsets: tuple[Array, Array],
    runs: int,
    filters: Filters,
    bias: Array,
    output: View,
) -> None:
    """Given the offsets of the pixels and of the depth, and the runs that the depth falls into."""
    target, scaling = program.target, filters.requantization
    assert scaling
    groups, per_word = image.shape[3] // filters.weights.shape[3], 4 // image.dtype.itemsize
    step_words = target.dot_depth // per_word
    shift = 128 * (filters.weights.dtype == BYTE)

    def pack() -> View:
        whole = as_one_group(filters, groups) if groups > 1 else filters
        words = in_words(whole.weights, runs, per_word, filters.zero)
        words = padded(padded(words, step_words, 1, filters.zero), target.lanes)
        steps = words.reshape(len(words) // target.lanes, target.lanes, -1, target.dot_depth)
        return program.constant(steps.swapaxes(1, 2).view(BYTE) ^ np.uint8(shift))

    pixels, depth = offsets[0], padded(offsets[1], step_words, value=offsets[1][-1])
    blocks = target.blocks(output.shape[-1])
    fields = {
        "pixel_offsets": program.pointer(pixels),
        "depth_offsets": program.pointer(depth),
        "scales": program.pointer(padded(scaling.scales, target.lanes)),
        "depth": len(depth),
        "blocks": blocks,
        "weights_zero_point": filters.zero - shift,
        "output_block_stride": output.block_stride,
        "output_offset": scaling.output_zero_point,
        "range": filters.clamp,
    }
    program.emit(
        COMPACT_GEMM,
        fields,
        Work(len(pixels), len(pixels) * blocks * len(depth)),
        input=image,
        weights=filters.packed(program, ("compact", groups, runs), pack),
        bias=program.constant(padded(bias, target.lanes)),
        output=output,
    )
