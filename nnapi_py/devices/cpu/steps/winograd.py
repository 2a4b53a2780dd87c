"""3x3 float convolution by Winograd's minimal filtering, where it is the faster way."""

import math
from typing import Any

import numpy as np

from nnapi_py.devices.cpu.program import Kernel, Program, Work
from nnapi_py.devices.cpu.steps import layouts
from nnapi_py.devices.cpu.steps.filters import Filters, padded
from nnapi_py.devices.cpu.steps.gemm import addend_fields, grid
from nnapi_py.devices.cpu.steps.numbers import NO_CLAMP, Window
from nnapi_py.devices.cpu.steps.packing import pack_floats
from nnapi_py.devices.cpu.steps.pairs import halves_worth_using
from nnapi_py.devices.cpu.steps.panels import Panels
from nnapi_py.devices.cpu.steps.planes import plane_fields
from nnapi_py.devices.cpu.steps.tiling import count_tiles, divide_tiles, multiplied_tiles
from nnapi_py.devices.cpu.target import Target
from nnapi_py.devices.cpu.views import FLOAT, View
from nnapi_py.host import blas
from nnapi_py.ir.dtypes import Array, Shape

WINOGRAD = Kernel("winograd", "struct winograd")

# The interpolation points of each tile size, as in winograd.c. Infinity is the last of both.
_POINTS = {2: (0.0, 1.0, -1.0), 4: (0.0, 0.625, -0.625, 1.5, -1.5)}
_LEAST_SAVED_CYCLES = 10_000  # A direct convolution rounds less, so a small gain is not worth it.
_FEWEST_CHANNELS = 8
_LEAST_GAIN = 1e-6  # Of a channel whose weights are tiny or zero. Its NaNs must still be seen.
_TRANSFORM_CYCLES = 3  # For each vector that is transformed, either way.
# Small weights are found in the last cache, or else are a small share of a large network's time.
_CACHED_WEIGHT_BYTES = 4 * 1024 * 1024
_CACHE_BYTES_PER_CYCLE, _MEMORY_BYTES_PER_CYCLE = 32, 12
_CACHED_IMAGE_BYTES = 2 * 1024 * 1024


def _cycles(target: Target, filters: Shape, positions: int, tiles: int, transforms: bool) -> float:
    outputs, _, _, inputs = filters
    vectors = positions * inputs * target.blocks(outputs)
    cached = vectors * 4 * target.lanes <= _CACHED_WEIGHT_BYTES
    streaming = 4 * target.lanes / (_CACHE_BYTES_PER_CYCLE if cached else _MEMORY_BYTES_PER_CYCLE)
    cycles = vectors * (max(tiles / 2, streaming) + streaming / 4)
    if transforms:
        blocks = target.blocks(inputs) + target.blocks(outputs)
        cycles += _TRANSFORM_CYCLES * positions * tiles * blocks
    return cycles


def choose_tile(target: Target, images: int, window: Window, filters: Filters) -> int | None:
    """The tile size that should be fastest, or None if a direct convolution should."""
    shape = filters.weights.shape
    fits = all((axis.size, axis.stride, axis.dilation) == (3, 1, 1) for axis in window)
    if not fits or target.compact or filters.requantization or shape[3] < _FEWEST_CHANNELS:
        return None
    costs: dict[int | None, float] = {
        None: _cycles(target, shape, 9, count_tiles(images, window, 1), False)
    }
    for tile in _POINTS:
        tiles = multiplied_tiles(count_tiles(images, window, tile))
        cycles = _cycles(target, shape, (tile + 2) ** 2, tiles, True)
        costs[tile] = cycles + _LEAST_SAVED_CYCLES
    return min(costs, key=costs.__getitem__)


def convolve(
    program: Program,
    image: View,
    window: Window,
    filters: Filters,
    addend: View | None,
    tile: int,
) -> View:
    target, (y, x) = program.target, window
    outputs, _, _, inputs = filters.weights.shape
    image = layouts.as_blocked(program, image)
    output = program.blocked((image.shape[0], y.output, x.output, outputs), FLOAT)
    vector, positions = 4 * target.lanes, (tile + 2) ** 2
    tiles, blocks = count_tiles(image.shape[0], window, tile), target.blocks(inputs)
    panels = Panels.of(target, outputs)
    tile_bytes = positions * (blocks + panels.panel_blocks) * vector
    saves_lanes = target.blocks(2 * outputs) % 2 and not inputs % 2
    halves = halves_worth_using(target, outputs, inputs, inputs // 2) if saves_lanes else 0
    pack = _pack_pairs if halves else _pack
    weights = filters.packed(
        program, (pack, tile), lambda: pack(program, filters.centered(FLOAT), tile)
    )
    chunk, splits = divide_tiles(target, panels, tiles, tile_bytes, weights.storage.size)
    channels = np.arange(0, inputs, 2 if halves else 1, dtype=np.int32)
    depth_offsets = channels // target.lanes * (chunk * vector) + channels % target.lanes * 4
    per_position = {
        "pixel_offsets": program.pointer(grid((chunk,), (vector,))),
        "depth_offsets": program.pointer(depth_offsets),
        "depth": len(channels),
        "chunk": chunk,
        "range": NO_CLAMP,
        **panels.fields(target, halves),
        **(addend_fields(addend) if addend else {}),
    }
    fields = {
        "gemm": per_position,
        "planes": plane_fields(image, output, window),
        "tile": tile,
        "tiles": tiles,
        "splits": splits,
        "prefetch": image.storage.size + output.storage.size > _CACHED_IMAGE_BYTES,
        "position_stride": (blocks * chunk + 1) * vector,
        "range": filters.clamp,
        **_outlier_fields(program, filters, tile),
    }
    cycles = _cycles(target, filters.weights.shape, positions, tiles, True)
    scratch = chunk * (tile_bytes + vector) + 2 * positions * vector
    work = Work(-(-tiles // chunk) * splits, cycles, scratch)
    bias = program.constant(padded(filters.bias, target.lanes))
    extra = {"second": addend} if addend else {}
    program.emit(
        WINOGRAD, fields, work, input=image, output=output, weights=weights, bias=bias, **extra
    )
    return output


def _outlier_fields(program: Program, filters: Filters, tile: int) -> dict[str, Any]:
    """What the kernel needs to find the outputs near an outlier, and to compute them directly."""
    target, side, (outputs, _, _, inputs) = program.target, tile + 2, filters.weights.shape
    vector = 4 * target.lanes
    channels = grid((target.blocks(inputs), target.lanes), (side * side * vector, 4))[:inputs]
    offsets = grid((3, 3), (side * vector, vector))[:, None] + channels
    gains = filters.packed(program, "gains", lambda: _gains(filters.centered(FLOAT)))
    return {
        "direct": {
            "depth_offsets": program.pointer(offsets),
            "depth": offsets.size,
            "range": NO_CLAMP,
            **Panels.of(target, outputs).fields(target),
        },
        "direct_weights": program.pointer(pack_floats(program, filters)),
        "gains": program.pointer(padded(gains, target.lanes)),
    }


def _gains(weights: Array) -> Array:
    taps = weights.reshape(-1, weights.shape[3])
    with np.errstate(all="ignore"):  # A weight that is not finite makes every tile an outlier.
        squares = np.einsum("tc,tc->c", taps, taps) + np.finfo(FLOAT).tiny
        gains: Array = np.maximum(squares / squares.max(), _LEAST_GAIN)
    return gains


def _filter_transform(tile: int) -> Array:
    """[position, tap], with the positions column by column."""
    points = _POINTS[tile]
    rows = [np.array([1, p, p * p]) / math.prod(p - q for q in points if q != p) for p in points]
    line = np.array([*rows, [0, 0, 1]])
    transform: Array = np.einsum("ya,xb->xyab", line, line).reshape(-1, 9).astype(FLOAT)
    return transform


def _pack_pairs(program: Program, weights: Array, tile: int) -> View:
    """To [position][pair of input channels][output channel][2]."""
    weights = padded(weights, program.target.lanes // 2)
    taps = weights.reshape(len(weights), 9, -1, 2).transpose(1, 2, 0, 3).reshape(9, -1)
    return program.constant(blas.matmul(_filter_transform(tile), taps))


def _pack(program: Program, weights: Array, tile: int) -> View:
    """To [panel][position][input channel][channel in the panel]."""
    transform = _filter_transform(tile)
    lanes, inputs = program.target.lanes, weights.shape[3]
    weights = padded(weights, lanes).reshape(-1, 9 * inputs)
    view, packed = program.blank_constant((len(weights), len(transform) * inputs), FLOAT)
    for first, count, width in Panels.of(program.target, len(weights)).groups(lanes):
        for start in range(first, first + count * width, width):
            taps = np.ascontiguousarray(weights[start : start + width].T).reshape(9, -1)
            blas.matmul(
                transform, taps, out=packed[start : start + width].reshape(len(transform), -1)
            )
    return view
