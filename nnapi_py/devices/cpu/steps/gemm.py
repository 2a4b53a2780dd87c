"""Dense convolution as one matrix product, which reads its input through tables of offsets."""

import math
from typing import Any

import numpy as np

from nnapi_py.devices.cpu.program import Kernel, Program, Work
from nnapi_py.devices.cpu.steps import elementwise, layouts, pairs
from nnapi_py.devices.cpu.steps.border import with_border
from nnapi_py.devices.cpu.steps.filters import Filters, Requantization, int8_parts, padded
from nnapi_py.devices.cpu.steps.numbers import Window
from nnapi_py.devices.cpu.steps.panels import Panels, pack_panels
from nnapi_py.devices.cpu.target import Target
from nnapi_py.devices.cpu.views import FLOAT, View
from nnapi_py.graph.dtypes import Array, Shape
from nnapi_py_native.cpu import lib

GEMM = Kernel("gemm", lib.KERNEL_GEMM, "struct gemm *")

_WORD = 4
_LEVEL_1_SHARE = 16 * 1024  # What one operand may take of each cache.
_LEVEL_2_SHARE = 256 * 1024
_SHARED_WEIGHTS = 2 * 1024 * 1024  # Larger ones are divided among the threads.
_FEWEST_TILES = 2  # For each thread.
_TASK_CYCLES = 2000  # Below this, starting a task takes a noticeable share of its time.


def prepare_input(
    program: Program, image: View, window: Window, scaling: Requantization | None
) -> View:
    """The image with its padding, in the element type that products take."""
    if image.blocking and (image.blocking.axis != 3 or image.blocking.first_lane):
        image = layouts.as_blocked(program, image)
    if scaling is None:
        return with_border(program, image, *window, 0)
    if not image.blocking and image.strides[3] != 1 and image.shape[3] > 1:
        image = layouts.as_plain(program, image)  # A word is several neighbouring channels.
    zero_point = scaling.input_zero_point
    if program.target.has_byte_products:
        return layouts.in_arena(program, with_border(program, image, *window, zero_point))
    if (key := (image, zero_point)) not in program.memo:
        wide = np.dtype(np.int16) if program.target.product_element == lib.ELEMENT_I16 else FLOAT
        program.memo[key] = elementwise.convert(program, image, wide, zero_point=zero_point)
    return with_border(program, program.memo[key], *window, 0)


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
    """The image comes from `prepare_input`. The output and the addend are blocked."""
    target, lanes = program.target, program.target.lanes
    offsets, runs = depth_offsets(image, window)
    weights, bias = filters.weights.reshape(len(filters.weights), runs, -1), filters.bias
    fields: dict[str, Any] = {"range": filters.limits}
    if scaling := filters.requantization:
        fields["scales"] = program.pointer(padded(scaling.scales, lanes))
        fields["zero_point"] = scaling.output_zero_point
        fields["lowest_bytes"], fields["highest_bytes"] = (
            int(limit) * 0x01010101 for limit in filters.limits
        )
    if image.dtype.itemsize == 1:
        words, offsets = _byte_words(weights, offsets)
        bias = filters.bias_for_unsigned_input()
    else:
        words = _as_words(weights.astype(image.dtype, copy=False))
        bias = bias.astype(FLOAT) if image.dtype == FLOAT else bias
    pixels, channels = pixel_offsets(program, image, window), len(words)
    few = 2 * channels <= target.tile_halves * lanes
    found = (few and pairs.find_pairs(offsets.tolist(), image.dtype == FLOAT)) or []
    if found and (halves := pairs.halves_worth_using(target, channels, len(offsets), len(found))):
        table, fields["halves"] = np.array(found, np.int32), halves
        offsets, bias = table[:, 0], pairs.pair_bias(target, bias)
        packed = program.constant(pairs.pack_pairs(target, words, table[:, 1:]))
    else:
        bias, packed = padded(bias, lanes), pack_panels(program, words)
    operands = {"weights": packed, "bias": program.constant(bias)}
    if addend:
        operands["second"] = addend
        fields |= addend_fields(addend)
    multiply(program, (pixels, offsets), fields, input=image, output=output, **operands)


def addend_fields(addend: View) -> dict[str, int]:
    return {"addend_channels": addend.shape[3], "addend_block_stride": addend.block_stride}


def multiply(
    program: Program,
    offsets: tuple[Array, Array],
    fields: dict[str, Any],
    batches: int = 1,
    **operands: View,
) -> None:
    """Emit the product, given the offsets of its pixels and of its depth."""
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
        **panels._asdict(),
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


def pixel_offsets(program: Program, image: View, window: Window) -> Array:
    (y, x), (batch, row, column, _) = window, image.strides
    start = max(0, -y.padding) * row + max(0, -x.padding) * column
    key = ((image.shape[0], y.output, x.output), (batch, row * y.stride, column * x.stride), start)
    if key not in program.memo:
        program.memo[key] = grid(*key)
    offsets: Array = program.memo[key]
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


def _as_words(weights: Array) -> Array:
    """From [channel, run, element] to [channel, word]."""
    runs = np.ascontiguousarray(padded(weights, _WORD // weights.itemsize, axis=2))
    return runs.view(np.uint32).reshape(len(runs), -1)


def _byte_words(weights: Array, offsets: Array) -> tuple[Array, Array]:
    """The few words with a weight that overflows int8 are taken again, for what is left of it."""
    first, *others = map(_as_words, int8_parts(weights))
    if not others:
        return first, offsets
    repeats = [np.flatnonzero(part.any(axis=0)) for part in others]
    words = [part[:, repeated] for part, repeated in zip(others, repeats, strict=True)]
    return np.hstack([first, *words]), np.hstack([offsets, *(offsets[each] for each in repeats)])
