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
    ALL_NUMBERS,
    ALL_TENSORS,
    BOOLS,
    INTS,
    Data,
    Param,
    Scalar,
    Signature,
)
from nnapi_py.operations.tensor import Tensor
from nnapi_py.operations.unknown_size import not_below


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


class DilatedAxis(NamedTuple):
    size: int
    stride: int
    dilation: int
    input_dilation: int
    before: int  # Padding, which cuts where it is negative.
    after: int

    def padded(self, length: int) -> int:
        return self.before + not_below((length - 1) * self.input_dilation + 1, 0) + self.after

    def positions(self, length: int) -> int:
        return (self.padded(length) - (self.size - 1) * self.dilation - 1) // self.stride + 1


def _spread(values: Array, filler: Array, windows: list[DilatedAxis]) -> Array:
    """With the padding and the gaps of the input's dilation."""
    spread = np.full(tuple(map(DilatedAxis.padded, windows, values.shape)), filler)
    places = []
    for axis, window in enumerate(windows):
        at = window.before + np.arange(values.shape[axis]) * window.input_dilation
        inside = (at >= 0) & (at < spread.shape[axis])
        values = values.compress(inside, axis)
        places.append(at[inside])
    spread[np.ix_(*places)] = values
    return spread


@operation(Op.DILATE)
class Dilate:
    """Put elements `dilations` apart and pad them, with `value` in between. Negative pads cut."""

    signatures = (
        Signature(
            ALL_TENSORS,
            [Data("input"), Data("value"), Param("dilations", INTS), Param("paddings", INTS)],
            [Data("output", quantized_like="input")],
        ),
    )

    @staticmethod
    def decode(
        input: Tensor, value: Tensor, dilations: Tensor, paddings: Tensor
    ) -> list[DilatedAxis]:
        require(value.size == 1, value, f"has {value.size} elements; it must have 1")
        require_shape(paddings, [input.rank, 2], ": a pair for each axis of the input")
        require_at_least(dilations, 1)
        rows = zip(read_per_axis(dilations, input), paddings.data.tolist(), strict=True)
        return [DilatedAxis(1, 1, 1, dilation, *pair) for dilation, pair in rows]

    @staticmethod
    def shape(input: Tensor, params: list[DilatedAxis]) -> Shape:
        shape = tuple(map(DilatedAxis.padded, params, input.shape))
        for size in shape:
            require(size >= 0, "paddings", f"cuts more than there is, to {show_shape(shape)}")
        return shape

    @staticmethod
    def run(input: Tensor, value: Tensor, params: list[DilatedAxis]) -> Array:
        return _spread(input.data, value.data.reshape(()), params)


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
    ) -> list[DilatedAxis]:
        require(initial.size == 1, initial, f"has {initial.size} elements; it must have 1")
        require_shape(paddings, [input.rank, 2], ": a pair for each axis of the input")
        columns = []
        for vector in (sizes, strides, dilations, input_dilations):
            columns.append(read_per_axis(vector, input))
            require_at_least(vector, 1)
        return list(map(DilatedAxis, *columns, *paddings.data.T.tolist()))

    @staticmethod
    def shape(input: Tensor, params: list[DilatedAxis]) -> Shape:
        padded, elements = list(map(DilatedAxis.padded, params, input.shape)), 1
        for size in padded:
            elements *= size
        problem = f"would have the shape {show_shape(padded)} when padded, which is too large"
        require(elements * input.dtype.itemsize <= MAX_TENSOR_BYTES, input, problem)
        shape = tuple(map(DilatedAxis.positions, params, input.shape))
        for size in shape:
            require(size >= 0, "sizes", f"is larger than the padded input, {show_shape(padded)}")
        return shape

    @staticmethod
    def run(input: Tensor, initial: Tensor, combiner: Combiner, params: list[DilatedAxis]) -> Array:
        start = initial.data.reshape(())
        values = _spread(input.data, start, params)
        for axis, window in enumerate(params):
            extent = (window.size - 1) * window.dilation + 1
            views = np.lib.stride_tricks.sliding_window_view(values, extent, axis)
            taps = np.moveaxis(views, axis, 0)[:: window.stride, ..., :: window.dilation]
            values = np.moveaxis(combiner.ufunc.reduce(taps, -1, values.dtype), 0, axis)
        return np.asarray(combiner.ufunc(values, start))
