"""Operations that scale elements by statistics of their neighbours.

Where there is an axis, it is the `params`, counted from the start.
"""

import numpy as np

from nnapi_py.ir.dtypes import Array, Shape
from nnapi_py.ir.enums import FeatureLevel, Op, Type
from nnapi_py.operations.accumulation import centered
from nnapi_py.operations.activation import PROBABILITY, SIGNED_UNIT
from nnapi_py.operations.checks import normalize_axis, require_positive
from nnapi_py.operations.definition import operation
from nnapi_py.operations.helpers.sliding import reduce_along
from nnapi_py.operations.precision import accumulator_type
from nnapi_py.operations.rearranging import INPUT_UP_TO_4D
from nnapi_py.operations.signature import (
    FLOAT_FOR_T,
    FLOATS,
    NCHW,
    QUANT8,
    Data,
    ImageData,
    Need,
    Scalar,
    Signature,
)
from nnapi_py.operations.tensor import Tensor
from nnapi_py.operations.window import Sweep

_AXIS = Scalar("axis", Type.INT32, default=-1, since=FeatureLevel.L3)
_BETA = Scalar("beta", FLOAT_FOR_T, default=1.0)
SMALLEST_NORM = 1e-6  # What a smaller one counts as, so that zeros stay zeros.


class _Normalization:
    @staticmethod
    def shape(input: Tensor) -> Shape:
        return input.shape


class _AlongAxis(_Normalization):
    @staticmethod
    def decode(input: Tensor, axis: int) -> int:
        return normalize_axis(axis, input.rank)


def _logits(input: Tensor, beta: float, axis: int) -> Array:
    """Scaled, and shifted so that the largest is 0 and no exponential overflows."""
    logits: Array = np.multiply(input.real, beta, dtype=np.float64)
    logits -= logits.max(axis, keepdims=True)
    return logits


@operation(Op.SOFTMAX, zero_sized=True)
class Softmax(_AlongAxis):
    """Turn logits into probabilities that sum to 1 along an axis."""

    signatures = (
        Signature(
            FLOATS | QUANT8,
            [INPUT_UP_TO_4D, _BETA],
            [Data("output", quantized_as=PROBABILITY)],
            optional=[[_AXIS]],
        ),
    )

    @staticmethod
    def check(beta: float | None) -> None:
        require_positive(beta=beta)

    @staticmethod
    def level(input: Tensor) -> Need | None:
        need = Need(FeatureLevel.L3, f"an input of rank {input.rank}, not 2 or 4,")
        return None if input.rank in (2, 4) else need

    @staticmethod
    def run(input: Tensor, beta: float, params: int) -> Array:
        powers: Array = np.exp(_logits(input, beta, params))
        powers /= powers.sum(params, keepdims=True)
        return powers


@operation(Op.LOG_SOFTMAX, since=FeatureLevel.L3)
class LogSoftmax(_AlongAxis):
    """Compute the logarithm of the softmax along an axis."""

    signatures = (Signature(FLOATS, [Data("input"), _BETA, _AXIS], [Data("output")]),)

    @staticmethod
    def run(input: Tensor, beta: float, params: int) -> Array:
        logits = _logits(input, beta, params)
        logits -= np.log(np.exp(logits).sum(params, keepdims=True))
        return logits


@operation(Op.L2_NORMALIZATION)
class L2Normalization(_AlongAxis):
    """Scale each vector along an axis to length 1."""

    signatures = (
        Signature(
            FLOATS | QUANT8,
            [INPUT_UP_TO_4D],
            [Data("output", quantized_as=SIGNED_UNIT)],
            optional=[[_AXIS]],
            later={Type.TENSOR_QUANT8_ASYMM: FeatureLevel.L3},
        ),
    )

    @staticmethod
    def level(input: Tensor) -> Need | None:
        need = Need(FeatureLevel.L3, f"an input of rank {input.rank}, not 4,")
        return None if input.rank == 4 else need

    @staticmethod
    def run(input: Tensor, params: int) -> Array:
        values = centered(input, accumulator_type())  # The input's scale cancels out.
        norms = np.linalg.norm(values, axis=params, keepdims=True)
        values /= np.maximum(norms, SMALLEST_NORM)
        return values


@operation(Op.LOCAL_RESPONSE_NORMALIZATION)
class LocalResponseNormalization(_AlongAxis):
    """Divide by (bias + alpha * s) ** beta, where s sums the squares within a radius."""

    signatures = (
        Signature(
            FLOATS,
            [
                INPUT_UP_TO_4D,
                Scalar("radius", Type.INT32, minimum=0),
                Scalar("bias", FLOAT_FOR_T, default=1.0),
                Scalar("alpha", FLOAT_FOR_T, default=1.0),
                Scalar("beta", FLOAT_FOR_T, default=0.5),
            ],
            [Data("output")],
            optional=[[_AXIS]],
        ),
    )
    level = L2Normalization.level

    @staticmethod
    def run(
        input: Tensor, radius: int, bias: float, alpha: float, beta: float, params: int
    ) -> Array:
        values, size = input.data.astype(accumulator_type()), input.shape[params]
        sweep = Sweep(size, size, 2 * radius + 1, stride=1, dilation=1, before=radius, after=radius)
        squares = reduce_along(np.add, np.square(values), sweep, params)
        values /= (bias + alpha * squares) ** beta
        return values


@operation(Op.INSTANCE_NORMALIZATION, since=FeatureLevel.L3)
class InstanceNormalization(_Normalization):
    """Give each channel of each image the mean beta and the standard deviation gamma."""

    signatures = (
        Signature(
            FLOATS,
            [
                ImageData("input"),
                Scalar("gamma", FLOAT_FOR_T, default=1.0),
                Scalar("beta", FLOAT_FOR_T, default=0.0),
                Scalar("epsilon", FLOAT_FOR_T, default=1e-5),
                NCHW,
            ],
            [ImageData("output")],
        ),
    )

    @staticmethod
    def run(input: Tensor, gamma: float, beta: float, epsilon: float) -> Array:
        values = input.data.astype(accumulator_type())
        values -= values.mean((1, 2), keepdims=True)
        variances = np.square(values).mean((1, 2), keepdims=True)
        return np.asarray(values * gamma / np.sqrt(variances + epsilon) + beta)
