"""Surrounds an image with the padding that a window needs."""

import math

from nnapi_py.devices.cpu.program import Kernel, Program, Work
from nnapi_py.devices.cpu.steps import layouts
from nnapi_py.devices.cpu.steps.copying import sign_flip
from nnapi_py.devices.cpu.steps.numbers import WindowAxis
from nnapi_py.devices.cpu.views import FLOAT, DType, View, is_packed

BORDER = Kernel("border", "struct border", exact=True)

_PLANAR = (0, 3, 1, 2)


def with_border(
    program: Program,
    image: View,
    y: WindowAxis,
    x: WindowAxis,
    fill: int,
    dtype: DType | None = None,
) -> View:
    """`fill` is every byte of the border. With a `dtype` of int8, the values are shifted to it."""
    if (y.padded, x.padded) == image.shape[1:3]:
        return image if dtype is None else layouts.copied(program, image, dtype)
    stored = layouts.arena_dtype(image) if dtype is None else dtype
    key = (image, fill, stored, max(0, y.padding), y.padded, max(0, x.padding), x.padded)
    return program.once(key, lambda: _emit(program, image, y, x, fill, stored))


def _emit(
    program: Program, image: View, y: WindowAxis, x: WindowAxis, fill: int, dtype: DType
) -> View:
    batches, _, _, channels = image.shape
    shape = (batches, y.padded, x.padded, channels)
    lanes, item = program.target.lanes, dtype.itemsize
    groups, images, strides = 1, batches, (0, 0)
    if not image.blocking and is_packed(image.shape, image.strides, item):
        result, pixel = program.plain(shape, dtype), channels * item
    elif dtype == FLOAT and channels < lanes and image.transposed(_PLANAR).is_dense:
        result, pixel, images = program.plain(shape, dtype, _PLANAR), item, batches * channels
    else:
        image, result = layouts.as_blocked(program, image), program.blocked(shape, dtype)
        image.storage.root.exact = False
        pixel, groups = lanes * item, program.target.blocks(channels)
        strides = (image.block_stride, result.block_stride)
    fields = {
        "groups": groups,
        "rows": y.input,
        "top": max(0, y.padding),
        "bottom": y.padding_after,
        "row_bytes": x.input * pixel,
        "left_bytes": max(0, x.padding) * pixel,
        "right_bytes": x.padding_after * pixel,
        "input_group_stride": strides[0],
        "output_group_stride": strides[1],
        "fill": fill,
        "flip": sign_flip(image, result),
    }
    work = Work(images * y.padded, math.prod(shape) * item / 16)
    program.emit(BORDER, fields, work, input=image, output=result)
    return result
