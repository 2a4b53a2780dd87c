"""Dense convolution as one GEMM, which reads its input through tables of offsets."""

import math
import weakref
from typing import Any

import numpy as np

from nnapi_py.devices.cpu.program import Kernel, Program, Work
from nnapi_py.devices.cpu.steps import compact_gemm, elementwise, layouts
from nnapi_py.devices.cpu.steps.border import with_border
from nnapi_py.devices.cpu.steps.filters import Filters, Requantization, padded
from nnapi_py.devices.cpu.steps.groups import group_fields
from nnapi_py.devices.cpu.steps.numbers import Window
from nnapi_py.devices.cpu.steps.packing import pack_weights
from nnapi_py.devices.cpu.steps.pairs import pair_bias
from nnapi_py.devices.cpu.steps.panels import Panels
from nnapi_py.devices.cpu.target import Target
from nnapi_py.devices.cpu.views import BYTE, FLOAT, View
from nnapi_py.ir.dtypes import Array, Shape

GEMM = Kernel("gemm", "struct gemm")

_WORD = 4
_LEVEL_1_SHARE = 16 * 1024  # What one operand may take of each cache.
_LEVEL_2_SHARE = 256 * 1024
_SHARED_WEIGHTS = 2 * 1024 * 1024  # Larger ones are divided among the threads.
_FEWEST_TILES = 2  # For each thread.
_TASK_CYCLES = 2000  # Below this, starting a task takes a noticeable share of its time.

# Such a table is as large as one channel of an image, so all the plans that need it share it.
_pixel_grids: weakref.WeakValueDictionary[object, Array] = weakref.WeakValueDictionary()


def prepare_input(
    program: Program, image: View, window: Window, scaling: Requantization | None
) -> View:
    """The image with its padding, in the element type that GEMMs take."""
    if image.blocking and (image.blocking.axis != 3 or image.blocking.first_lane):
        image = layouts.as_blocked(program, image)
    if scaling is None:
        return with_border(program, image, *window, 0)
    if not image.blocking and image.strides[3] != 1 and image.shape[3] > 1:
        image = layouts.as_plain(program, image)  # A word is several neighbouring channels.
    zero_point, dtype = scaling.input_zero_point, program.target.dot_dtype
    if dtype == BYTE:
        return layouts.in_arena(program, with_border(program, image, *window, zero_point))
    if dtype == np.int8:
        return with_border(program, image, *window, zero_point ^ 0x80, dtype)
    widened = program.once(
        (image, zero_point),
        lambda: elementwise.convert(program, image, dtype, zero_point=zero_point),
    )
    return with_border(program, widened, *window, 0)


def pad_and_convolve(
    program: Program,
    image: View,
    window: Window,
    filters: Filters,
    output: View,
    addend: View | None = None,
) -> None:
    image = prepare_input(program, image, window, filters.requantization)
    convolve(program, image, window, filters, output, addend)


def convolve(
    program: Program,
    image: View,
    window: Window,
    filters: Filters,
    output: View,
    addend: View | None = None,
) -> None:
    """The image comes from `prepare_input`. The output and the addend are blocked.

    If the filters have fewer input channels than the image, the convolution is a grouped one.
    """
    target, fields = program.target, dict[str, Any](range=filters.clamp)
    scaling = filters.requantization
    offsets, runs = depth_offsets(image, window)
    if image.dtype.itemsize == 1:
        bias = filters.bias_for_byte_input(program, signed=image.dtype != BYTE)
    else:
        bias = filters.bias if scaling else filters.bias.astype(FLOAT)
    if scaling and target.compact:
        tables = pixel_offsets(image, window), offsets
        return compact_gemm.multiply(program, image, tables, runs, filters, bias, output)
    if scaling:
        low, high = (int(limit) * 0x01010101 for limit in filters.clamp)
        fields |= {
            "output_offset": scaling.output_zero_point,
            "lowest_bytes": low,
            "highest_bytes": high,
        }
        fields["scales"] = program.pointer(padded(scaling.scales, target.lanes))
    groups = image.shape[3] // filters.weights.shape[3]
    if groups > 1 and not scaling:
        fields["groups"] = group_fields(program, filters, groups, offsets)
    weights, offsets, fields["halves"] = pack_weights(
        program, filters, groups, image.dtype, offsets, runs
    )
    bias = pair_bias(target, bias) if fields["halves"] else padded(bias, target.lanes)
    operands = {
        "input": image,
        "weights": weights,
        "bias": program.constant(bias),
        "output": output,
    }
    if addend:
        operands["second"] = addend
        fields |= addend_fields(addend)
    multiply(program, (pixel_offsets(image, window), offsets), fields, operands)


def addend_fields(addend: View) -> dict[str, int]:
    return {"addend_channels": addend.shape[3], "addend_block_stride": addend.block_stride}


def multiply(
    program: Program,
    offsets: tuple[Array, Array],
    fields: dict[str, Any],
    operands: dict[str, View],
    batches: int = 1,
) -> None:
    """Emit the GEMM, given the offsets of its pixels and of its depth."""
    target, source, output = program.target, operands["input"], operands["output"]
    pixels, depth = len(offsets[0]), len(offsets[1])
    panels = Panels.of(target, output.shape[-1])
    pixel_bytes = source.shape[-1] * source.dtype.itemsize
    chunk, panel_major = _choose_chunk(target, panels, pixels, depth, pixel_bytes)
    chunks = -(-pixels // chunk)
    fields = {
        "pixel_offsets": program.pointer(offsets[0]),
        "depth_offsets": program.pointer(offsets[1]),
        "pixels": pixels,
        "depth": depth,
        "chunk": chunk,
        "chunks": chunks,
        "panel_major": panel_major,
        "output_block_stride": output.block_stride,
        **panels.fields(target, fields.get("halves", 0)),
        **fields,
    }
    vectors = fields.get("halves") or target.blocks(output.shape[-1])
    cycles = batches * max(pixels, 4) * vectors * (depth / 2 + 1)
    program.emit(GEMM, fields, Work(batches * chunks * panels.panels, cycles), **operands)


def _choose_chunk(
    target: Target, panels: Panels, pixels: int, depth: int, pixel_bytes: int
) -> tuple[int, bool]:
    """Small weights stay in cache while chunks pass. Large ones should pass as seldom as can be."""
    panel_bytes = depth * panels.panel_blocks * target.lanes * _WORD
    small_weights = panels.panels * panel_bytes <= _LEVEL_2_SHARE
    chunk = (_LEVEL_1_SHARE if small_weights else _LEVEL_2_SHARE) // pixel_bytes
    chunk = max(chunk, 4 * target.tile_pixels, 2 * _TASK_CYCLES // (depth * panels.panel_blocks))
    chunks = -(-pixels // chunk)
    panel_major = not small_weights and chunks == 1
    # Threads keep to their own pixels if they can: results are slow to pass between cores.
    by_pixels = pixels >= _FEWEST_TILES * target.tile_pixels * target.threads
    if target.threads > 1 and by_pixels and panels.panels * panel_bytes < _SHARED_WEIGHTS:
        chunks, panel_major = chunks + -chunks % target.threads, False
    elif target.threads > 1:
        shares = target.threads // math.gcd(target.threads, panels.panels if panel_major else 1)
        chunks += -chunks % shares
    chunk = -(-pixels // chunks)
    whole_tiles = chunk + -chunk % target.tile_pixels
    even = target.threads == 1 or (whole_tiles - chunk) * chunks * 16 <= pixels
    return whole_tiles if even else chunk, panel_major


def grid(sizes: Shape, strides: tuple[int, ...], start: int = 0) -> Array:
    """The offsets of all the points of a grid, in C order."""
    offsets = np.array([start], np.int32)
    for size, stride in zip(sizes, strides, strict=True):
        if size > 1:
            offsets = (offsets[:, None] + np.arange(size, dtype=np.int32) * stride).ravel()
    return offsets


def pixel_offsets(image: View, window: Window) -> Array:
    (y, x), (batch, row, column, _) = window, image.strides
    start = max(0, -y.padding) * row + max(0, -x.padding) * column
    key = ((image.shape[0], y.output, x.output), (batch, row * y.stride, column * x.stride), start)
    if (offsets := _pixel_grids.get(key)) is None:
        offsets = _pixel_grids[key] = grid(*key).copy()  # Or `Program.pointer` would copy it.
    return offsets


def depth_offsets(image: View, window: Window) -> tuple[Array, int]:
    """The offset of each word of a window, and the number of runs that its elements fall into.

    A run is the channels of one pixel, or of a whole row of the window if they are neighbours. It
    is rounded up to whole words, whose extra elements get weights of zero.
    """
    (y, x), item, channels = window, image.dtype.itemsize, image.shape[3]
    row, column = image.strides[1] * y.dilation, image.strides[2] * x.dilation
    step = image.strides[3] if channels > 1 else item
    if not image.blocking and column == channels * item and step == item:
        starts, channels = grid((y.size,), (row,)), channels * x.size
    else:
        starts = grid((y.size, x.size), (row, column))
    firsts = np.arange(0, channels, _WORD // item, dtype=np.int32)
    within = firsts * step
    if image.blocking:
        within += (
            firsts // image.blocking.lanes * (image.block_stride - image.blocking.lanes * item)
        )
    return (starts[:, None] + within).ravel(), len(starts)
