"""Convolution over volumes or videos, as [batches, frames, height, width, channels]."""

import itertools
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from nnapi_py.host import blas
from nnapi_py.ir.dtypes import Array, Shape
from nnapi_py.ir.enums import Fuse, Op, Type
from nnapi_py.ir.errors import show_shape
from nnapi_py.operations.activation import activate
from nnapi_py.operations.checks import require, require_elements, require_shape
from nnapi_py.operations.definition import operation
from nnapi_py.operations.rearranging import read_sizes, resized
from nnapi_py.operations.signature import (
    ACTIVATION,
    FLOATS,
    INTS,
    Data,
    Param,
    Scalar,
    Signature,
    Slot,
)
from nnapi_py.operations.tensor import Tensor
from nnapi_py.operations.window import IMPLICIT_PADDING, Sweep, decode_sweep

AXES = ("frames", "height", "width")


def _signatures(*last: Slot) -> tuple[Signature]:
    steps = (
        Scalar(f"{kind}_{axis}", Type.INT32, minimum=1, default=1)
        for kind in ("stride", "dilation")
        for axis in AXES
    )
    tensors = Data("input", run_rank=5), Data("filter", run_rank=5), Data("offsets", omissible=True)
    inputs = [*tensors, *IMPLICIT_PADDING, *steps, ACTIVATION, *last]
    return (Signature(FLOATS, inputs, [Data("output")]),)


def _decode(args: Mapping[str, Any], volume: Shape, in_axis: int, out_axis: int) -> list[Sweep]:
    """The sweeps over `volume`. The two axes are those of the filter's channels."""
    filter, offsets = args["filter"], args["offsets"]
    require_elements(filter)
    expected = resized(filter.shape, in_axis, args["input"].shape[4])
    require_shape(filter, expected, ", for the channels of the input")
    if offsets:
        require_shape(offsets, [filter.shape[out_axis]], ", one for each output channel")
    sizes = zip(AXES, volume[1:4], filter.shape[:3], strict=True)
    return [decode_sweep(args, *each) for each in sizes]


def _taps(sweeps: list[Sweep]) -> Iterator[tuple[Shape, tuple[slice, ...], tuple[slice, ...]]]:
    """Each place in the filter, the voxels that it reads, and those that it adds to."""
    for tap in itertools.product(*(range(sweep.filter) for sweep in sweeps)):
        inputs, outputs = zip(*map(Sweep.reach, sweeps, tap), strict=True)
        yield tap, (slice(None), *inputs), (slice(None), *outputs)


@operation(Op.CONV_3D)
class Conv3d:
    """Slide filters of [frames, height, width, channels in, channels out] over a volume."""

    signatures = _signatures()

    @staticmethod
    def decode(input: Tensor, args: Mapping[str, Any]) -> list[Sweep]:
        return _decode(args, input.shape, in_axis=3, out_axis=4)

    @staticmethod
    def shape(input: Tensor, filter: Tensor, params: list[Sweep]) -> Shape:
        return (input.shape[0], *(sweep.output for sweep in params), filter.shape[4])

    @staticmethod
    def run(
        input: Tensor,
        filter: Tensor,
        offsets: Tensor | None,
        activation: Fuse,
        output: Tensor,
        params: list[Sweep],
    ) -> Array:
        volume, weights = input.real, filter.real
        sums = np.full(output.shape, offsets.real if offsets else 0, np.float64)
        for tap, inputs, outputs in _taps(params):
            sums[outputs] += blas.matmul(volume[inputs], weights[tap])
        return activate(sums, activation)


@operation(Op.CONV_3D_TRANSPOSE)
class TransposedConv3d:
    """The gradient of the CONV_3D whose input has `output_shape`, with the same filter."""

    signatures = _signatures(Param("output_shape", INTS))

    @staticmethod
    def decode(
        input: Tensor, filter: Tensor, output_shape: Tensor, args: Mapping[str, Any]
    ) -> list[Sweep]:
        require_shape(output_shape, [5])
        shape = read_sizes(output_shape, minimum=1)
        sweeps = _decode(args, shape, in_axis=4, out_axis=3)
        expected = (shape[0], *(sweep.output for sweep in sweeps), input.shape[4])
        require_shape(input, expected, f", for an output of shape {show_shape(shape)}")
        problem = f"is {show_shape(shape)}; it must end in the filter's {filter.shape[3]} channels"
        require(shape[4] == filter.shape[3], output_shape, problem)
        return sweeps

    @staticmethod
    def shape(output_shape: Tensor) -> Shape:
        return tuple(output_shape.data.tolist())

    @staticmethod
    def run(
        input: Tensor,
        filter: Tensor,
        offsets: Tensor | None,
        activation: Fuse,
        output: Tensor,
        params: list[Sweep],
    ) -> Array:
        volume, weights = input.real, filter.real
        sums = np.full(output.shape, offsets.real if offsets else 0, np.float64)
        for tap, outputs, inputs in _taps(params):
            sums[outputs] += blas.matmul(volume[inputs], weights[tap].T)
        return activate(sums, activation)
