"""Operations that combine neighbours along axes, and keep those axes."""

from typing import NamedTuple

import numpy as np

from nnapi_py.ir.dtypes import Array, Shape
from nnapi_py.ir.enums import Op, Type
from nnapi_py.ir.errors import show_shape
from nnapi_py.ir.limits import MAX_TENSOR_BYTES
from nnapi_py.operations.checks import require, require_shape
from nnapi_py.operations.combining import COMBINER, Combiner
from nnapi_py.operations.definition import operation
from nnapi_py.operations.rearranging import Along, along, read_per_axis, require_at_least
from nnapi_py.operations.signature import (
    ALL_FLOATS,
    ALL_NUMBERS,
    BOOLS,
    INTS,
    Data,
    Param,
    Scalar,
    Signature,
)
from nnapi_py.operations.tensor import Tensor


@operation(Op.CUMSUM)
class CumulativeSum:
    """Running sums along an axis. An `exclusive` one leaves out the element itself."""

    signatures = (
        Signature(
            ALL_NUMBERS,
            [
                Data("input"),
                Scalar("axis", Type.INT32, default=0),
                Scalar("exclusive", Type.BOOL, default=False),
                Scalar("reverse", Type.BOOL, default=False),
            ],
            [Data("output")],
        ),
    )

    @staticmethod
    def decode(input: Tensor, axis: int) -> Along:
        return along(axis, input)

    @staticmethod
    def shape(input: Tensor) -> Shape:
        return input.shape

    @staticmethod
    def run(input: Tensor, exclusive: bool, reverse: bool, params: Along) -> Array:
        order = slice(None, None, -1 if reverse else 1)
        terms = np.moveaxis(input.real, params.axis, 0)[order]
        if exclusive:
            terms = np.concatenate([np.zeros_like(terms[:1]), terms[:-1]])
        sums = terms.cumsum(0, np.float64 if terms.dtype.kind == "f" else terms.dtype)
        return np.moveaxis(sums[order], 0, params.axis)


class WindowAxis(NamedTuple):
    size: int
    stride: int
    dilation: int
    input_dilation: int
    before: int  # Padding, which cuts where it is negative.
    after: int

    def padded(self, length: int) -> int:
        return self.before + (length - 1) * self.input_dilation + 1 + self.after

    def positions(self, length: int) -> int:
        return (self.padded(length) - (self.size - 1) * self.dilation - 1) // self.stride + 1


@operation(Op.REDUCE_WINDOW)
class ReduceWindow:
    """Pool at any rank. `initial` joins every window, and fills the padding and the gaps."""

    signatures = (
        Signature(
            ALL_NUMBERS | BOOLS,
            [
                Data("input"),
                Data("initial"),
                *(Param(name, INTS) for name in ("sizes", "strides", "dilations")),
                Param("input_dilations", INTS),
                Param("paddings", INTS),
                COMBINER,
            ],
            [Data("output", quantized_like="input")],
        ),
    )

    @staticmethod
    def decode(
        input: Tensor,
        initial: Tensor,
        sizes: Tensor,
        strides: Tensor,
        dilations: Tensor,
        input_dilations: Tensor,
        paddings: Tensor,
    ) -> list[WindowAxis]:
        require(initial.size == 1, initial, f"has {initial.size} elements; it must have 1")
        require_shape(paddings, [input.rank, 2], ": a pair for each axis of the input")
        columns = []
        for vector in (sizes, strides, dilations, input_dilations):
            columns.append(read_per_axis(vector, input))
            require_at_least(vector, 1)
        return list(map(WindowAxis, *columns, *paddings.data.T.tolist()))

    @staticmethod
    def shape(input: Tensor, params: list[WindowAxis]) -> Shape:
        padded, elements = list(map(WindowAxis.padded, params, input.shape)), 1
        for size in padded:
            elements *= size
        problem = f"would have the shape {show_shape(padded)} when padded, which is too large"
        require(elements * input.dtype.itemsize <= MAX_TENSOR_BYTES, input, problem)
        shape = tuple(map(WindowAxis.positions, params, input.shape))
        for size in shape:
            require(size >= 0, "sizes", f"is larger than the padded input, {show_shape(padded)}")
        return shape

    @staticmethod
    def run(input: Tensor, initial: Tensor, combiner: Combiner, params: list[WindowAxis]) -> Array:
        values, start = input.data, initial.data.reshape(())
        for axis, window in enumerate(params):
            length = input.shape[axis]
            places = window.before + np.arange(length) * window.input_dilation
            inside = (places >= 0) & (places < window.padded(length))
            rows = np.moveaxis(values, axis, 0)
            spread = np.full((window.padded(length), *rows.shape[1:]), start)
            spread[places[inside]] = rows[inside]
            values = np.moveaxis(spread, 0, axis)
        for axis, window in enumerate(params):
            extent = (window.size - 1) * window.dilation + 1
            views = np.lib.stride_tricks.sliding_window_view(values, extent, axis)
            taps = np.moveaxis(views, axis, 0)[:: window.stride, ..., :: window.dilation]
            values = np.moveaxis(combiner.ufunc.reduce(taps, -1, values.dtype), 0, axis)
        return np.asarray(combiner.ufunc(values, start))


@operation(Op.RMS_NORM)
class RmsNorm:
    """Divide each row by its root mean square, and multiply by `gain`."""

    signatures = (
        Signature(
            ALL_FLOATS,
            [Data("input"), Data("gain"), Scalar("epsilon", Type.FLOAT32, default=1e-6)],
            [Data("output")],
        ),
    )

    @staticmethod
    def shape(input: Tensor, gain: Tensor) -> Shape:
        require(input.rank, input, "is a scalar; it must have rank 1 or more")
        if gain.size != 1:
            require_shape(gain, input.shape[-1:], ", like a row of the input")
        return input.shape

    @staticmethod
    def run(input: Tensor, gain: Tensor, epsilon: float) -> Array:
        values = input.data.astype(np.float64)
        values /= np.sqrt(np.square(values).mean(-1, keepdims=True) + epsilon)
        return np.asarray(values * gain.real.ravel())
