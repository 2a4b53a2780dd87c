"""Arithmetic on two tensors that broadcast. TENSOR_INT32 wraps around on overflow."""

import numpy as np

from nnapi_py.ir.dtypes import Array, as_float32
from nnapi_py.ir.enums import FeatureLevel, Fuse, Op, Type
from nnapi_py.ir.graph import Dialect
from nnapi_py.operations.accumulation import centered, output_multipliers, require_finite_scales
from nnapi_py.operations.activation import activate, activate_steps
from nnapi_py.operations.checks import OperandError, require
from nnapi_py.operations.definition import Elementwise, operation
from nnapi_py.operations.fixed_point import Multiplier, rescale
from nnapi_py.operations.signature import (
    ACTIVATION,
    ALL_INTS,
    FLOATS,
    INTS,
    QUANT8,
    Data,
    Signature,
    up_to,
)
from nnapi_py.operations.tensor import Tensor

# Quantised terms are brought to a common unit, with this many bits after the point, and then added.
_SUM_FRACTION_BITS = 20


def _fused_signatures(
    types: frozenset[Type], uint8_since: FeatureLevel = FeatureLevel.L1
) -> list[Signature]:
    inputs = [Data("input", rank=up_to(4)), Data("other", rank=up_to(4)), ACTIVATION]
    later = {Type.TENSOR_INT32: FeatureLevel.L4, Type.TENSOR_QUANT8_ASYMM: uint8_since}
    return [Signature(types, inputs, [Data("output")], later=later)]


class _Fused(Elementwise):
    """What ADD, SUB, MUL and DIV share."""

    @staticmethod
    def check(input: Tensor, other: Tensor, activation: Fuse | None, output: Tensor) -> None:
        if activation and input.type in ALL_INTS:
            given = f"{activation.value} ({activation.name})"
            raise OperandError(
                "activation", f"is {given}; for {input.type.name} it must be 0 (NONE)"
            )
        require_finite_scales(input, other, output)


def _sum(ufunc: np.ufunc, input: Tensor, other: Tensor, activation: Fuse, output: Tensor) -> Array:
    if input.type not in QUANT8:  # int16 leaves no room in 32 bits for the fraction.
        return activate(ufunc(input.real, other.real), activation)
    unit = 2 * max(input.scale, other.scale)
    first, second = (
        rescale(centered(term) << _SUM_FRACTION_BITS, Multiplier.of(term.scale / unit))
        for term in (input, other)
    )
    to_output = Multiplier.of(unit / 2**_SUM_FRACTION_BITS / output.scale)
    return activate_steps(rescale(ufunc(first, second), to_output), activation, output)


def _product_steps(input: Tensor, other: Tensor, output: Tensor) -> Array:
    multiplier = Multiplier.of(output_multipliers(input, other, output))
    return rescale(centered(input) * centered(other), multiplier)


@operation(Op.ADD, zero_sized=True)
class Add(_Fused):
    """Add two tensors."""

    signatures = _fused_signatures(FLOATS | QUANT8 | INTS)

    @staticmethod
    def run(input: Tensor, other: Tensor, activation: Fuse, output: Tensor) -> Array:
        return _sum(np.add, input, other, activation, output)


@operation(Op.SUB, since=FeatureLevel.L2, zero_sized=True)
class Sub(_Fused):
    """Subtract the second tensor from the first."""

    signatures = _fused_signatures(FLOATS | QUANT8 | INTS, uint8_since=FeatureLevel.L3)

    @staticmethod
    def run(input: Tensor, other: Tensor, activation: Fuse, output: Tensor) -> Array:
        return _sum(np.subtract, input, other, activation, output)


@operation(Op.MUL, zero_sized=True)
class Mul(_Fused):
    """Multiply two tensors, element by element."""

    signatures = _fused_signatures(FLOATS | QUANT8 | INTS)

    @staticmethod
    def validate(input: Tensor, other: Tensor, output: Tensor, dialect: Dialect) -> None:
        # As a float, so that a scale that a caller computed as this product counts as equal to it.
        product = as_float32(input.scale * other.scale)
        require(
            not input.quantized or output.scale > product or dialect is Dialect.LITERT,
            output,
            f"has scale {output.scale:.9g}; it must be greater than {product:.9g}, the product of "
            "the inputs' scales",
        )

    @staticmethod
    def run(input: Tensor, other: Tensor, activation: Fuse, output: Tensor) -> Array:
        if input.quantized:
            return activate_steps(_product_steps(input, other, output), activation, output)
        return activate(input.real * other.real, activation)


@operation(Op.DIV, since=FeatureLevel.L2, zero_sized=True)
class Div(_Fused):
    """Divide the first tensor by the second. Integers round down, and give 0 when divided by 0."""

    signatures = _fused_signatures(FLOATS | INTS)

    @staticmethod
    def run(input: Tensor, other: Tensor, activation: Fuse) -> Array:
        divide = np.floor_divide if input.type in INTS else np.divide
        return activate(divide(input.real, other.real), activation)


class _Extreme(Elementwise):
    signatures = (
        Signature(FLOATS | QUANT8 | INTS, [Data("input"), Data("other")], [Data("output")]),
    )


@operation(Op.MAXIMUM, since=FeatureLevel.L3)
class Maximum(_Extreme):
    """Take the larger of each pair of elements."""

    @staticmethod
    def run(input: Tensor, other: Tensor) -> Array:
        return np.asarray(np.maximum(input.real, other.real))


@operation(Op.MINIMUM, since=FeatureLevel.L3)
class Minimum(_Extreme):
    """Take the smaller of each pair of elements."""

    @staticmethod
    def run(input: Tensor, other: Tensor) -> Array:
        return np.asarray(np.minimum(input.real, other.real))


@operation(Op.POW, since=FeatureLevel.L3)
class Pow(Elementwise):
    """Raise each element to a power."""

    signatures = (Signature(FLOATS, [Data("input"), Data("exponent")], [Data("output")]),)

    @staticmethod
    def run(input: Tensor, exponent: Tensor) -> Array:
        if input.type in ALL_INTS:
            require(exponent.data.min() >= 0, exponent, "holds a negative integer; it must not")
            return np.asarray(np.power(input.data, exponent.data))
        return np.asarray(np.power(input.real, exponent.real, dtype=np.float64))


@operation(Op.PRELU, since=FeatureLevel.L3)
class Prelu(Elementwise):
    """Multiply the negative elements by alpha, and keep the others."""

    signatures = (Signature(FLOATS | QUANT8, [Data("input"), Data("alpha")], [Data("output")]),)

    @staticmethod
    def check(input: Tensor, alpha: Tensor, output: Tensor) -> None:
        require_finite_scales(input, alpha, output)

    @staticmethod
    def run(input: Tensor, alpha: Tensor, output: Tensor) -> Array:
        if not input.quantized:
            values = input.real
            return np.where(values < 0, values * alpha.real, values)
        values = centered(input)
        kept = rescale(values, Multiplier.of(input.scale / output.scale))
        steps = np.where(values < 0, _product_steps(input, alpha, output), kept)
        return activate_steps(steps, Fuse.NONE, output)
