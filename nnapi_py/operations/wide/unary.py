"""Functions of one element."""

import math
from collections.abc import Callable

import numpy as np

from nnapi_py.ir.dtypes import Array, Shape
from nnapi_py.ir.enums import Op, Type
from nnapi_py.operations.checks import require
from nnapi_py.operations.definition import Elementwise, operation
from nnapi_py.operations.signature import (
    ALL_FLOATS,
    ALL_NUMBERS,
    ALL_REALS,
    COMPLEX,
    FLOATS,
    INTS,
    Data,
    Param,
    Scalar,
    Signature,
)
from nnapi_py.operations.tensor import Tensor, round_half_away

_FUNCTIONS: dict[Op, Callable[[Array], Array]] = {
    Op.CEIL: np.ceil,
    Op.ROUND: np.rint,
    Op.COS: np.cos,
    Op.SIGN: np.sign,
    Op.REAL: np.real,
    Op.IMAG: np.imag,
    Op.COMPLEX_ABS: np.abs,
}
_PART_FOR_T = {
    Type.TENSOR_COMPLEX64: Type.TENSOR_FLOAT32,
    Type.TENSOR_COMPLEX128: Type.TENSOR_FLOAT64,
}
# Abramowitz and Stegun 7.1.26 gives erfc(x) to within 1.5e-7 as p(t) * exp(-x^2), where
# t = 1 / (1 + ERFC_STRETCH * x). These are the coefficients of p, the highest power first.
ERFC_STRETCH = 0.3275911
ERFC_COEFFICIENTS = (1.061405429, -1.453152027, 1.421413741, -0.284496736, 0.254829592, 0.0)
GELU_CUBIC = 0.044715


def _on(types: frozenset[Type], *settings: Scalar) -> tuple[Signature]:
    return (Signature(types, [Data("input"), *settings], [Data("output")]),)


class _Function(Elementwise):
    @staticmethod
    def run(op: Op, input: Tensor) -> Array:
        return _FUNCTIONS[op](input.real)


@operation(Op.CEIL)
class Ceil(_Function):
    """Round each element up to a whole number."""

    signatures = _on(ALL_FLOATS)


@operation(Op.ROUND)
class Round(_Function):
    """Round each element to the nearest whole number, and halves to the even one."""

    signatures = _on(ALL_FLOATS)


@operation(Op.ROUND_TO_BFLOAT16)
class RoundToBfloat16(Elementwise):
    """Keep 8 bits of each float32's precision, and round halves to even."""

    signatures = _on(frozenset({Type.TENSOR_FLOAT32}))

    @staticmethod
    def run(input: Tensor) -> Array:
        bits = input.data.view(np.uint32)
        rounded = np.asarray((bits + 0x7FFF + (bits >> 16 & 1)) & 0xFFFF0000, np.uint32)
        return np.where(np.isnan(input.data), input.data, rounded.view(np.float32))


@operation(Op.COS)
class Cos(_Function):
    """The cosine of each element, taken as radians."""

    signatures = _on(ALL_REALS)


@operation(Op.SIGN)
class Sign(_Function):
    """1 for a positive element, -1 for a negative one. 0 and NaN stay."""

    signatures = _on(ALL_NUMBERS)


class _OfComplex(_Function):
    signatures = (Signature(COMPLEX, [Data("input")], [Data("output", _PART_FOR_T)]),)


@operation(Op.REAL)
class Real(_OfComplex):
    """The real part of each complex number."""


@operation(Op.IMAG)
class Imag(_OfComplex):
    """The imaginary part of each complex number."""


@operation(Op.COMPLEX_ABS)
class ComplexAbs(_OfComplex):
    """The magnitude of each complex number."""


@operation(Op.GELU)
class Gelu(Elementwise):
    """Compute x * P(x), where P is the normal distribution or its approximation by tanh."""

    signatures = _on(ALL_REALS, Scalar("approximate", Type.BOOL, default=False))

    @staticmethod
    def run(input: Tensor, approximate: bool) -> Array:
        x = input.real.astype(np.float64)
        if approximate:
            inner = math.sqrt(2 / math.pi) * (x + GELU_CUBIC * x**3)
            return np.asarray(x * (1 + np.tanh(inner)) / 2)
        t = 1 / (1 + ERFC_STRETCH / math.sqrt(2) * abs(x))
        tail = np.polyval(ERFC_COEFFICIENTS, t) * np.exp(-x * x / 2) / 2
        return np.asarray(x * np.where(x < 0, tail, 1 - tail))


@operation(Op.CLAMP)
class Clamp(Elementwise):
    """Keep each element between two bounds. A quantised result may have any scale."""

    signatures = _on(
        ALL_NUMBERS,
        Scalar("low", Type.FLOAT32, default=-math.inf),
        Scalar("high", Type.FLOAT32, default=math.inf),
    )

    @staticmethod
    def run(input: Tensor, low: float, high: float) -> Array:
        values = input.real
        if values.dtype.kind in "iu":  # A float bound would make the result a float.
            limits = np.iinfo(values.dtype)
            low, high = int(max(low, limits.min)), int(min(high, limits.max))
        return np.asarray(values.clip(low, high))


@operation(Op.FAKE_QUANT)
class FakeQuant(Elementwise):
    """Round to a multiple of `step`, from `lowest` to `highest` times it."""

    signatures = _on(
        FLOATS,
        Scalar("step", Type.FLOAT32),
        Scalar("lowest", Type.INT32),
        Scalar("highest", Type.INT32),
    )

    @staticmethod
    def check(step: float | None) -> None:
        require(step is None or step > 0, "step", f"is {step}; it must be greater than 0")

    @staticmethod
    def run(input: Tensor, step: float, lowest: int, highest: int) -> Array:
        unit = np.float32(step)
        low, high = np.float32(lowest) * unit, np.float32(highest) * unit
        above_low = input.real.clip(low, high) - low
        return np.asarray(round_half_away(above_low * (1 / unit)) * unit + low)


@operation(Op.BUCKETIZE)
class Bucketize:
    """Count the boundaries that each element reaches."""

    signatures = (
        Signature(
            ALL_NUMBERS,
            [Data("input"), Param("boundaries", Type.TENSOR_FLOAT32, run_rank=1)],
            [Data("output", INTS)],
        ),
    )

    @staticmethod
    def shape(input: Tensor, boundaries: Tensor) -> Shape:
        edges = boundaries.data
        require((edges[:-1] <= edges[1:]).all(), boundaries, "must be in ascending order")
        return input.shape

    @staticmethod
    def run(input: Tensor, boundaries: Tensor) -> Array:
        values = input.real if input.dtype.kind == "f" else input.real.astype(np.float32)
        return np.asarray(np.searchsorted(boundaries.data, values, "right"))
