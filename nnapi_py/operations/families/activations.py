"""Activation functions as operations of their own, element by element."""

from typing import Any

import numpy as np

from nnapi_py.ir.dtypes import Array
from nnapi_py.ir.enums import FeatureLevel, Fuse, Op, Type
from nnapi_py.operations.activation import PROBABILITY, SIGNED_UNIT, activate, quantized_bounds
from nnapi_py.operations.definition import Elementwise, operation
from nnapi_py.operations.signature import (
    FLOAT_FOR_T,
    FLOATS,
    QUANT8,
    Data,
    Scalar,
    Signature,
    up_to,
)
from nnapi_py.operations.tensor import Tensor


def _signatures(uint8_since: FeatureLevel = FeatureLevel.L1, **output: Any) -> list[Signature]:
    inputs, outputs = [Data("input", rank=up_to(4))], [Data("output", **output)]
    later = {Type.TENSOR_QUANT8_ASYMM: uint8_since}
    return [Signature(FLOATS | QUANT8, inputs, outputs, later=later)]


class _Clamp(Elementwise):
    """The `params` is the fused activation that does the same."""

    signatures = _signatures(quantized_like="input")

    @staticmethod
    def decode(op: Op) -> Fuse:
        return Fuse[op.name]

    @staticmethod
    def run(input: Tensor, params: Fuse) -> Array:
        if input.quantized:
            return input.data.clip(*quantized_bounds(params, input))
        return activate(input.real, params)


@operation(Op.RELU, zero_sized=True)
class Relu(_Clamp):
    """Replace negative elements with 0."""


@operation(Op.RELU1, zero_sized=True)
class Relu1(_Clamp):
    """Clamp each element between -1 and 1."""


@operation(Op.RELU6, zero_sized=True)
class Relu6(_Clamp):
    """Clamp each element between 0 and 6."""


@operation(Op.LOGISTIC, zero_sized=True)
class Logistic(Elementwise):
    """Compute the sigmoid, 1 / (1 + exp(-x))."""

    signatures = _signatures(quantized_as=PROBABILITY)

    @staticmethod
    def run(input: Tensor) -> Array:
        return np.asarray(1 / (1 + np.exp(-input.real, dtype=np.float64)))


@operation(Op.TANH, zero_sized=True)
class Tanh(Elementwise):
    """Compute the hyperbolic tangent."""

    signatures = _signatures(FeatureLevel.L3, quantized_as=SIGNED_UNIT)

    @staticmethod
    def run(input: Tensor) -> Array:
        return np.asarray(np.tanh(input.real, dtype=np.float64))


@operation(Op.HARD_SWISH, since=FeatureLevel.L4, zero_sized=True)
class HardSwish(Elementwise):
    """Compute x * relu6(x + 3) / 6."""

    signatures = (Signature(FLOATS | QUANT8, [Data("input")], [Data("output")]),)

    @staticmethod
    def run(input: Tensor) -> Array:
        values = input.real
        return np.asarray(values * (activate(values + 3, Fuse.RELU6) / 6))


@operation(Op.ELU, since=FeatureLevel.L4, zero_sized=True)
class Elu(Elementwise):
    """Replace each negative element x with alpha * (exp(x) - 1)."""

    signatures = (
        Signature(
            FLOATS, [Data("input"), Scalar("alpha", FLOAT_FOR_T, default=1.0)], [Data("output")]
        ),
    )

    @staticmethod
    def run(input: Tensor, alpha: float) -> Array:
        values = input.real
        # `fmin` drops the NaN of an alpha of 0 times an exponential that has overflowed.
        return np.asarray(np.maximum(values, 0) + np.fmin(alpha * np.expm1(values), 0))
