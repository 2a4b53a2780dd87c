"""Rounds the float input of a hybrid layer to 256 levels. operations/hybrid.py defines how."""

from typing import Any, NamedTuple

import numpy as np

from nnapi_py.devices.cpu.program import Kernel, Program, Work
from nnapi_py.devices.cpu.steps import layouts
from nnapi_py.devices.cpu.steps.numbers import Window
from nnapi_py.devices.cpu.views import FLOAT, DType, View
from nnapi_py_native.cpu import lib

MEASURE = Kernel("measure_images", "struct round_images", exact=True, label="measure")
ROUND = Kernel("round_images", "struct round_images", exact=True, label="round")

_ELEMENTS = {"uint8": lib.ELEMENT_U8, "int8": lib.ELEMENT_I8, "int16": lib.ELEMENT_I16}


class Rounded(NamedTuple):
    levels: View  # Plain, with its border.
    roundings: View  # A `struct rounding` for each image.


def round_to_floats(program: Program, images: View, symmetric: bool) -> View:
    """The numbers that the levels stand for."""
    images = _with_channels_in_vectors(program, images)
    result = program.blocked if images.blocking else program.plain
    output = result(images.shape, FLOAT)
    fields = {
        "element": lib.ELEMENT_F32,
        "output_line_stride": output.strides[1],
        "output_pixel_stride": output.strides[2],
        "output_block_stride": _block_stride(program, output),
    }
    _emit(program, images, symmetric, fields, output=output)
    return output


def round_images(program: Program, images: View, window: Window, symmetric: bool) -> Rounded:
    """With the border that the window needs, in the type that int8 weights are multiplied by."""
    (y, x), (count, _, _, channels), dtype = window, images.shape, program.target.dot_dtype
    pixel = channels * dtype.itemsize
    border = {
        "top": max(0, y.padding),
        "bottom": y.padding_after,
        "left_bytes": max(0, x.padding) * pixel,
        "right_bytes": x.padding_after * pixel,
    }
    shape = (count, y.padded, x.padded, channels)
    return _to_integers(program, images, symmetric, shape, dtype, border)


def round_rows(program: Program, rows: View, symmetric: bool, int4_groups: int = 0) -> Rounded:
    """The rows are images of one pixel. For int4 weights they are filled up to whole steps."""
    count, _, _, terms = rows.shape
    if not int4_groups:
        return _to_integers(program, rows, symmetric, rows.shape, program.target.dot_dtype, {})
    extra = -terms % program.target.int4_depth
    size = (terms + extra) // int4_groups
    fields = {"right_bytes": extra, "groups": int4_groups, "group_size": size}
    shape = (count, 1, 1, terms + extra)
    return _to_integers(program, rows, symmetric, shape, np.dtype(np.int8), fields)


def _to_integers(
    program: Program,
    images: View,
    symmetric: bool,
    shape: tuple[int, ...],
    dtype: DType,
    fields: dict[str, int],
) -> Rounded:
    def emit() -> Rounded:
        levels = program.plain(shape, dtype)
        roundings = program.plain((shape[0], 2 + fields.get("groups", 0)), np.dtype(np.int32))
        own = {"element": _ELEMENTS[dtype.name], "output_line_stride": levels.strides[1], **fields}
        source = _with_channels_in_vectors(program, images)
        _emit(program, source, symmetric, own, output=levels, second_output=roundings)
        return Rounded(levels, roundings)

    return program.once((images, "rounded", symmetric, dtype, *fields.items()), emit)


def _with_channels_in_vectors(program: Program, images: View) -> View:
    images = images.unblocked()
    if images.blocking:
        usable = images.blocking.axis == 3 and not images.blocking.first_lane
    else:
        usable = images.strides[3] == FLOAT.itemsize or images.shape[3] == 1
    return images if usable else layouts.as_plain(program, images)


def _block_stride(program: Program, view: View) -> int:
    return view.block_stride if view.blocking else FLOAT.itemsize * program.target.lanes


def _emit(
    program: Program, images: View, symmetric: bool, fields: dict[str, Any], **results: View
) -> None:
    count, height, width, channels = images.shape
    if not images.blocking and images.strides[2] == channels * FLOAT.itemsize:
        width, channels = 1, width * channels  # One long pixel wastes no lanes.
    fields = fields | {
        "symmetric": symmetric,
        "height": height,
        "width": width,
        "channels": channels,
        "input_image_stride": images.strides[0],
        "input_line_stride": images.strides[1],
        "input_pixel_stride": images.strides[2],
        "input_block_stride": _block_stride(program, images),
    }
    vectors = count * height * width * program.target.blocks(channels)
    if height > 1:
        results["second"] = ranges = program.plain((count * height, 2), FLOAT)
        program.emit(MEASURE, fields, Work(count * height, vectors), input=images, output=ranges)
    lines = count * results["output"].shape[1]
    program.emit(ROUND, fields, Work(lines, 4 * vectors + 60 * count), input=images, **results)
