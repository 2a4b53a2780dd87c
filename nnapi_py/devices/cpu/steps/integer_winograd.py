"""Quantised 3x3 convolution by Winograd's F(4x4, 3x3), where it is both exact and faster."""

import numpy as np

from nnapi_py.devices.cpu.program import Kernel, Program, Work
from nnapi_py.devices.cpu.steps import layouts
from nnapi_py.devices.cpu.steps.border import with_border
from nnapi_py.devices.cpu.steps.filters import Filters, padded
from nnapi_py.devices.cpu.steps.numbers import Window
from nnapi_py.devices.cpu.steps.panels import Panels
from nnapi_py.devices.cpu.steps.planes import plane_fields
from nnapi_py.devices.cpu.steps.tiling import count_tiles, divide_tiles, multiplied_tiles
from nnapi_py.devices.cpu.target import Target
from nnapi_py.devices.cpu.views import BYTE, FLOAT, View
from nnapi_py.host import blas
from nnapi_py.ir.dtypes import Array, Shape

INTEGER_WINOGRAD = Kernel("integer_winograd", "struct integer_winograd", label="winograd")

_TILE, _POSITIONS = 4, 36
# For the points of integer_winograd.c, times 24. The kernel multiplies the last by another 4.
_LINE = np.array([[6, 0, 0], [-4, -4, -4], [-4, 4, -4], [1, 2, 4], [1, -2, 4], [0, 0, 6]], FLOAT)
_TRANSFORM = np.einsum("ya,xb->xyab", _LINE, _LINE).reshape(_POSITIONS, 9)
_GAIN = 24 * 24
_LARGEST_WEIGHT = np.iinfo(np.int16).max // int(abs(_TRANSFORM).sum(1).max())
_LARGEST_SUM = 2**25 - 1

# The work on one block of one tile, in multiply instructions.
_INPUT_COST, _OUTPUT_COST = 110, 190
_CACHED_WEIGHT_BYTES = 2 * 1024 * 1024
_WEIGHT_BYTES_PER_PRODUCT = 6  # What memory delivers of larger ones, in the time of an instruction.
_LEAST_SPEEDUP = 1.1  # The weights take eight times the memory, so a small gain is not worth it.


def _cost(target: Target, shape: Shape, tiles: int) -> float:
    outputs, _, _, inputs = shape
    vectors, vector = _POSITIONS * -(-inputs // 2) * target.blocks(outputs), 4 * target.lanes
    streaming = vector / _WEIGHT_BYTES_PER_PRODUCT if vectors * vector > _CACHED_WEIGHT_BYTES else 0
    transforms = _INPUT_COST * target.blocks(inputs) + _OUTPUT_COST * target.blocks(outputs)
    return vectors * (multiplied_tiles(tiles) + streaming / 2) + tiles * transforms


def suits(program: Program, images: int, window: Window, filters: Filters) -> bool:
    target, (y, x), shape = program.target, window, filters.weights.shape
    fits = all((axis.size, axis.stride, axis.dilation) == (3, 1, 1) for axis in window)
    if not (fits and filters.requantization and target.has_short_products) or target.compact:
        return False
    if min(y.padding, x.padding) < 0:
        return False
    products = images * y.output * x.output * 9 * shape[3] * target.blocks(shape[0])
    cost = _cost(target, shape, count_tiles(images, window, _TILE))
    return _LEAST_SPEEDUP * cost < products / target.dot_depth and _is_exact(program, filters)


def _is_exact(program: Program, filters: Filters) -> bool:
    """Whether the transformed weights fit int16, and each sum, once it is centred, 26 bits."""

    def check() -> bool:
        magnitudes = abs(filters.centered(np.int16))
        reach = 128 * magnitudes.sum((1, 2, 3), np.int64).max()
        return bool(magnitudes.max() <= _LARGEST_WEIGHT and reach < 2**25)

    return filters.packed(program, _is_exact, check)


def _bias(program: Program, filters: Filters) -> Array:
    """In two parts. The first makes a sum that of the inputs less 128."""
    lanes, rest = program.target.lanes, filters.bias_for_byte_input(program, signed=True)
    parts = (filters.bias_for_byte_input(program) - rest) * _GAIN, rest
    return np.stack([padded(part, lanes).reshape(-1, lanes) for part in parts], axis=1)


def convolve(program: Program, image: View, window: Window, filters: Filters) -> View:
    target, (y, x), scaling = program.target, window, filters.requantization
    assert scaling
    outputs, _, _, inputs = filters.weights.shape
    whole_y, whole_x = (axis._replace(output=axis.output + -axis.output % _TILE) for axis in window)
    image = layouts.as_blocked(program, image)
    image = with_border(program, image, whole_y, whole_x, scaling.input_zero_point)
    output = program.blocked((image.shape[0], y.output, x.output, outputs), BYTE)
    weights = filters.packed(program, _pack, lambda: _pack(program, filters.centered(FLOAT)))
    vector, blocks, panels = 4 * target.lanes, target.blocks(inputs), Panels.of(target, outputs)
    tiles = count_tiles(image.shape[0], window, _TILE)
    tile_bytes = _POSITIONS * (blocks * vector // 2 + panels.panel_blocks * vector)
    chunk, splits = divide_tiles(target, panels, tiles, tile_bytes, weights.storage.size)
    channels = np.arange(0, inputs, 2, dtype=np.int32)
    depth_offsets = 2 * (channels // target.lanes * chunk * target.lanes + channels % target.lanes)
    bordered = y._replace(input=image.shape[1]), x._replace(input=image.shape[2])
    fields = {
        "gemm": {
            "depth_offsets": program.pointer(depth_offsets),
            "scales": program.pointer(padded(scaling.scales, target.lanes)),
            "pixels": tiles,
            "depth": len(channels),
            "chunk": chunk,
            "range": filters.clamp,
            "output_offset": scaling.output_zero_point,
            **panels.fields(target),
        },
        "planes": plane_fields(image, output, bordered),
        "splits": splits,
        "position_stride": (blocks * chunk // 2 + 1) * vector,
    }
    scratch = chunk * tile_bytes + 2 * _POSITIONS * vector
    work = Work(
        -(-tiles // chunk) * splits, _cost(target, filters.weights.shape, tiles) / 2, scratch
    )
    bias = program.constant(_bias(program, filters))
    program.emit(
        INTEGER_WINOGRAD, fields, work, input=image, output=output, weights=weights, bias=bias
    )
    return output


def _pack(program: Program, weights: Array) -> View:
    """To [panel][position][pair of input channels][channel in the panel][2]."""
    lanes = program.target.lanes
    weights = padded(padded(weights, lanes), 2, axis=3)
    outputs, _, _, inputs = weights.shape
    view, packed = program.blank_constant((outputs, _POSITIONS * inputs), np.dtype(np.int16))
    pairs = np.ascontiguousarray(weights).reshape(outputs, -1).view(np.uint64)
    for first, count, width in Panels.of(program.target, outputs).groups(lanes):
        for start in range(first, first + count * width, width):
            taps = np.ascontiguousarray(pairs[start : start + width].T).view(FLOAT).reshape(9, -1)
            packed[start : start + width] = blas.matmul(_TRANSFORM, taps).reshape(width, -1)
    return view
