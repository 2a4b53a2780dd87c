"""Arithmetic on two tensors that broadcast."""

import numpy as np

from nnapi_py.ir.dtypes import Array
from nnapi_py.ir.enums import Op, Type
from nnapi_py.operations.checks import require
from nnapi_py.operations.definition import Elementwise, operation
from nnapi_py.operations.rearranging import requantized
from nnapi_py.operations.signature import (
    ALL_FLOATS,
    ALL_INTS,
    ALL_NUMBERS,
    ALL_TENSORS,
    BOOLS,
    QUANT8,
    Data,
    Signature,
)
from nnapi_py.operations.tensor import Tensor

# The 8-bit types hold plain bytes too, with a scale of 1.
_BIT_PATTERNS = ALL_INTS | QUANT8


def _on(types: frozenset[Type]) -> tuple[Signature]:
    return (Signature(types, [Data("input"), Data("other")], [Data("output")]),)


def _require_no_zero(divisor: Tensor) -> None:
    """Floats have an infinity and a NaN to give instead."""
    if divisor.dtype.kind != "f":
        require(divisor.real.all(), divisor, "holds 0; an integer cannot be divided by it")


@operation(Op.TRUNCATE_DIV)
class TruncateDiv(Elementwise):
    """Divide integers as C does, rounding towards 0."""

    signatures = _on(ALL_INTS)

    @staticmethod
    def run(input: Tensor, other: Tensor) -> Array:
        _require_no_zero(other)
        return np.asarray((input.data - np.fmod(input.data, other.data)) // other.data)


@operation(Op.FLOOR_DIV)
class FloorDiv(Elementwise):
    """Divide, and round down."""

    signatures = _on(ALL_NUMBERS)

    @staticmethod
    def run(input: Tensor, other: Tensor) -> Array:
        _require_no_zero(other)
        if input.type in ALL_INTS:
            return np.asarray(input.data // other.data)
        return np.asarray(np.floor(np.divide(input.real, other.real, dtype=np.float64)))


@operation(Op.FLOOR_MOD)
class FloorMod(Elementwise):
    """The remainder of FLOOR_DIV, which has the sign of the divisor."""

    signatures = _on(ALL_NUMBERS)

    @staticmethod
    def run(input: Tensor, other: Tensor) -> Array:
        _require_no_zero(other)
        return np.asarray(np.mod(input.real, other.real))


@operation(Op.SQUARED_DIFFERENCE)
class SquaredDifference(Elementwise):
    """Compute (input - other) squared."""

    signatures = _on(ALL_NUMBERS)

    @staticmethod
    def run(input: Tensor, other: Tensor) -> Array:
        return np.asarray(np.square(input.real - other.real))


@operation(Op.ATAN2)
class Atan2(Elementwise):
    """The angle of the point whose y is `input` and whose x is `other`."""

    signatures = _on(ALL_FLOATS)

    @staticmethod
    def run(input: Tensor, other: Tensor) -> Array:
        return np.asarray(np.arctan2(input.real, other.real))


@operation(Op.BITWISE_XOR)
class BitwiseXor(Elementwise):
    """The exclusive or of the stored bits."""

    signatures = _on(_BIT_PATTERNS)

    @staticmethod
    def run(input: Tensor, other: Tensor) -> Array:
        return np.asarray(input.data ^ other.data)


@operation(Op.BITWISE_AND)
class BitwiseAnd(Elementwise):
    """The stored bits that both have."""

    signatures = _on(_BIT_PATTERNS)

    @staticmethod
    def run(input: Tensor, other: Tensor) -> Array:
        return np.asarray(input.data & other.data)


@operation(Op.LEFT_SHIFT)
class LeftShift(Elementwise):
    """Shift the stored bits. A distance that is negative, or the width or more, leaves none."""

    signatures = _on(_BIT_PATTERNS)

    @staticmethod
    def run(input: Tensor, other: Tensor) -> Array:
        return np.asarray(input.data << other.data)


@operation(Op.RIGHT_SHIFT)
class RightShift(Elementwise):
    """Shift the stored bits, keeping the sign. The distance is clamped to the width less one."""

    signatures = _on(_BIT_PATTERNS)

    @staticmethod
    def run(input: Tensor, other: Tensor) -> Array:
        return np.asarray(input.data >> other.data.clip(0, 8 * input.dtype.itemsize - 1))


@operation(Op.SELECT_V2)
class SelectV2(Elementwise):
    """Take `input` where the condition is true and `other` elsewhere. All three broadcast."""

    signatures = (
        Signature(
            ALL_TENSORS, [Data("condition", BOOLS), Data("input"), Data("other")], [Data("output")]
        ),
    )

    @staticmethod
    def run(condition: Tensor, input: Tensor, other: Tensor, output: Tensor) -> Array:
        return np.where(condition.data, requantized(input, output), requantized(other, output))
