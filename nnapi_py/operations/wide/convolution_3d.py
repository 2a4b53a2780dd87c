"""Convolution over volumes or videos, as [batches, frames, height, width, channels]."""

import itertools
from collections.abc import Mapping
from typing import Any

import numpy as np

from nnapi_py.host import blas
from nnapi_py.ir.dtypes import Array, Shape
from nnapi_py.ir.enums import Fuse, Op, Type
from nnapi_py.operations.activation import activate
from nnapi_py.operations.checks import require_elements, require_shape
from nnapi_py.operations.definition import operation
from nnapi_py.operations.signature import ACTIVATION, FLOATS, Data, Scalar, Signature
from nnapi_py.operations.tensor import Tensor
from nnapi_py.operations.window import IMPLICIT_PADDING, Sweep, decode_sweep

AXES = ("frames", "height", "width")


@operation(Op.CONV_3D)
class Conv3d:
    """Slide filters of [frames, height, width, channels in, channels out] over a volume."""

    signatures = (
        Signature(
            FLOATS,
            [
                Data("input", run_rank=5),
                Data("filter", run_rank=5),
                Data("offsets", omissible=True),
                *IMPLICIT_PADDING,
                *(
                    Scalar(f"{kind}_{axis}", Type.INT32, minimum=1, default=1)
                    for kind in ("stride", "dilation")
                    for axis in AXES
                ),
                ACTIVATION,
            ],
            [Data("output")],
        ),
    )

    @staticmethod
    def decode(
        input: Tensor, filter: Tensor, offsets: Tensor | None, args: Mapping[str, Any]
    ) -> list[Sweep]:
        require_elements(filter)
        expected = (*filter.shape[:3], input.shape[4], filter.shape[4])
        require_shape(filter, expected, ", for the channels of the input")
        if offsets:
            require_shape(offsets, filter.shape[4:], ", one for each output channel")
        sizes = zip(AXES, input.shape[1:4], filter.shape[:3], strict=True)
        return [decode_sweep(args, *each) for each in sizes]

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
        for taps in itertools.product(*(range(sweep.filter) for sweep in params)):
            inputs, outputs = zip(*map(Sweep.reach, params, taps), strict=True)
            sums[:, *outputs] += blas.matmul(volume[:, *inputs], weights[taps])
        return activate(sums, activation)
