"""Pools. The `params` of each is a Window, and padding never counts as an element."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from nnapi_py.graph.dtypes import Array, Shape
from nnapi_py.graph.enums import Fuse, Op, Type
from nnapi_py.operations.activation import activate, quantized_bounds
from nnapi_py.operations.definition import operation
from nnapi_py.operations.signature import ACTIVATION, FLOATS, NCHW, QUANT8, Image, Scalar, Signature
from nnapi_py.operations.sliding import covered_ranges, reduce_along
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
            [Image("input"), *padding, *STRIDES, *_FILTER, ACTIVATION],
            [Image("output", quantized_like="input")],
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
        counts = _counts(params)
        if not input.quantized:
            sums = _reduce(np.add, input.data.astype(np.float64), params)
            return activate(sums / counts, activation)
        sums = _reduce(np.add, input.data.astype(np.int64), params)
        means: Array = np.sign(sums) * ((np.abs(sums) + counts // 2) // counts)
        return means.clip(*quantized_bounds(activation, output))


@operation(Op.MAX_POOL_2D, zero_sized=True)
class MaxPool(_Pool):
    """Take the largest element of each window of an image."""

    signatures = _signatures(FLOATS | QUANT8)

    @staticmethod
    def run(input: Tensor, activation: Fuse, output: Tensor, params: Window) -> Array:
        if not input.quantized:
            return activate(_reduce(np.maximum, input.real, params), activation)
        return _reduce(np.maximum, input.data, params).clip(*quantized_bounds(activation, output))


@operation(Op.L2_POOL_2D, zero_sized=True)
class L2Pool(_Pool):
    """Take the root of the mean square of each window of an image."""

    signatures = _signatures(FLOATS)

    @staticmethod
    def run(input: Tensor, activation: Fuse, params: Window) -> Array:
        sums = _reduce(np.add, np.square(input.data, dtype=np.float64), params)
        return activate(np.sqrt(sums / _counts(params)), activation)
