"""Pools. The `params` of each is a Window, and padding never counts as an element."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import numpy as np

from nnapi_py.ir.dtypes import Array, Shape
from nnapi_py.ir.enums import Fuse, Op, Type
from nnapi_py.operations.activation import quantized_bounds, real_bounds
from nnapi_py.operations.definition import operation
from nnapi_py.operations.helpers.sliding import covered_ranges, crop, reduce_along
from nnapi_py.operations.piecewise import piecewise
from nnapi_py.operations.precision import accumulator_type
from nnapi_py.operations.signature import (
    ACTIVATION,
    FLOATS,
    NCHW,
    QUANT8,
    ImageData,
    Scalar,
    Signature,
)
from nnapi_py.operations.tensor import Tensor
from nnapi_py.operations.window import (
    EXPLICIT_PADDING,
    IMPLICIT_PADDING,
    STRIDES,
    Window,
    decode_window,
    growth_order,
)

_FILTER = [Scalar(name, Type.INT32, minimum=1) for name in ("filter_width", "filter_height")]


def _signatures(types: frozenset[Type]) -> list[Signature]:
    return [
        Signature(
            types,
            [ImageData("input"), *padding, *STRIDES, *_FILTER, ACTIVATION],
            [ImageData("output", quantized_like="input")],
            optional=[[NCHW]],
        )
        for padding in (IMPLICIT_PADDING, EXPLICIT_PADDING)
    ]


def _reduce(ufunc: np.ufunc, image: Array, window: Window) -> Array:
    for axis, sweep in growth_order(window.height, window.width):
        image = reduce_along(ufunc, image, sweep, axis)
    return image


def _counts(window: Window) -> Array:
    """How many pixels lie under each position of the filter, as [height, width, 1]."""
    rows, columns = (stops - starts for starts, stops in map(covered_ranges, window))
    return np.outer(rows, columns)[..., None]


def _pool(
    combine: Callable[[Array, Window], Array],
    input: Tensor,
    activation: Fuse,
    output: Tensor,
    window: Window,
) -> Array:
    """`combine` works on the elements as they are stored, since the output has the same scale."""
    bounds = quantized_bounds(activation, output) if output.quantized else real_bounds(activation)
    return piecewise(output, lambda piece: combine(*crop(input.data, window, piece)).clip(*bounds))


def _mean(image: Array, window: Window) -> Array:
    counts = _counts(window)
    if image.dtype.kind == "f":
        return np.asarray(_reduce(np.add, image.astype(accumulator_type()), window) / counts)
    sums = _reduce(np.add, image.astype(np.int64), window)
    return np.asarray(np.sign(sums) * ((np.abs(sums) + counts // 2) // counts))


def _root_mean_square(image: Array, window: Window) -> Array:
    return np.asarray(np.sqrt(_mean(np.square(image, dtype=accumulator_type()), window)))


class _Pool:
    @staticmethod
    def decode(filter_height: int, filter_width: int, args: Mapping[str, Any]) -> Window:
        return decode_window(args, filter_height, filter_width)

    @staticmethod
    def shape(input: Tensor, params: Window) -> Shape:
        return params.output_shape(input.shape[0], input.shape[3])


@operation(Op.AVERAGE_POOL_2D, zero_sized=True)
class AveragePool(_Pool):
    """Take the mean of each window of an image."""

    signatures = _signatures(FLOATS | QUANT8)

    @staticmethod
    def run(input: Tensor, activation: Fuse, output: Tensor, params: Window) -> Array:
        return _pool(_mean, input, activation, output, params)


@operation(Op.MAX_POOL_2D, zero_sized=True)
class MaxPool(_Pool):
    """Take the largest element of each window of an image."""

    signatures = _signatures(FLOATS | QUANT8)

    @staticmethod
    def run(input: Tensor, activation: Fuse, output: Tensor, params: Window) -> Array:
        return _pool(partial(_reduce, np.maximum), input, activation, output, params)


@operation(Op.L2_POOL_2D, zero_sized=True)
class L2Pool(_Pool):
    """Take the root of the mean square of each window of an image."""

    signatures = _signatures(FLOATS)

    @staticmethod
    def run(input: Tensor, activation: Fuse, output: Tensor, params: Window) -> Array:
        return _pool(_root_mean_square, input, activation, output, params)
