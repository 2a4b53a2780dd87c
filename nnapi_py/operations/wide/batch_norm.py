"""Batch normalisation as TensorFlow has it, before a converter folds it into a layer."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from nnapi_py.ir.dtypes import Array, Shape
from nnapi_py.ir.enums import Op, Type
from nnapi_py.operations.checks import require, require_shape
from nnapi_py.operations.definition import operation
from nnapi_py.operations.rearranging import Along, along
from nnapi_py.operations.signature import FLOATS, Data, Scalar, Signature, at_least
from nnapi_py.operations.tensor import Tensor

BATCH_NORM_INPUTS = (
    Data("input", run_rank=at_least(2)),
    Data("gamma"),
    Data("beta"),
    Data("mean", omissible=True),
    Data("variance", omissible=True),
    Scalar("training", Type.BOOL, default=False),
)
EPSILON = Scalar("epsilon", Type.FLOAT32, default=1e-3, minimum=0)


@operation(Op.FUSED_BATCH_NORM)
class FusedBatchNorm:
    """Normalise each channel by a mean and a variance, which in `training` are the batch's own."""

    signatures = (
        Signature(
            FLOATS,
            [*BATCH_NORM_INPUTS, Scalar("axis", Type.INT32, default=-1), EPSILON],
            [Data("output")],
        ),
    )

    @staticmethod
    def decode(input: Tensor, axis: int) -> Along:
        return along(axis, input)

    @staticmethod
    def shape(input: Tensor, training: bool, args: Mapping[str, Any], params: Along) -> Shape:
        for name in ("gamma", "beta") if training else ("gamma", "beta", "mean", "variance"):
            require(args[name], name, "is omitted; unless in training, it needs a value")
            require_shape(args[name], [input.shape[params.axis]], ", one for each channel")
        return input.shape

    @staticmethod
    def run(input: Tensor, epsilon: float, args: Mapping[str, Any], params: Along) -> Array:
        x = np.moveaxis(input.data, params.axis, -1).astype(np.float64)
        if args["training"]:
            others = tuple(range(x.ndim - 1))
            mean, variance = x.mean(others), x.var(others)
        else:
            mean, variance = args["mean"].real, args["variance"].real
        y = (x - mean) * (args["gamma"].real / np.sqrt(variance + epsilon)) + args["beta"].real
        return np.moveaxis(np.asarray(y), -1, params.axis)
