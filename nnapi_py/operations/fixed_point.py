"""Integer arithmetic that stands in for real multipliers, with gemmlowp's rounding.

Everything takes integer arrays or Python integers, broadcasts, and returns int64. The values
themselves are those of 32-bit registers.
"""

from typing import NamedTuple

import numpy as np

from nnapi_py.ir.dtypes import Array
from nnapi_py.operations.tensor import round_half_away

Integers = Array | int


class Multiplier(NamedTuple):
    """The real number `mantissa / 2**31 * 2**shift`, or one for each channel."""

    mantissa: Array  # 2**30 to 2**31 - 1, or 0.
    shift: Array  # -31 to 31.

    @classmethod
    def of(cls, real: float | Array) -> "Multiplier":
        """The nearest multiplier to a finite number that is not negative."""
        fraction, exponent = np.frexp(np.asarray(real, np.float64))
        mantissa = round_half_away(fraction * 2**31).astype(np.int64)
        carry = mantissa >> 31  # 1 where the fraction was rounded up to a whole.
        shift = exponent + carry
        # Past these shifts, every product is 0 or saturates.
        return cls(np.where(shift < -31, 0, mantissa >> carry), np.clip(shift, -31, 31))


def saturate(values: Integers, bits: int = 32) -> Array:
    """Clamp to the range of a signed integer of this width."""
    limit = np.int64(1 << (bits - 1))
    clamped: Array = np.asarray(values, np.int64).clip(-limit, limit - 1)
    return clamped


def high_multiply(first: Integers, second: Integers, bits: int = 32) -> Array:
    """The high half of twice the product, with halves rounded up. Only -1 * -1 saturates."""
    return saturate(_high_half(first, second, bits), bits)


def _high_half(first: Integers, second: Integers, bits: int) -> Array:
    product: Array = np.multiply(first, second, dtype=np.int64)
    product += 1 << (bits - 2)
    product >>= bits - 1
    return product


def rounding_shift(values: Integers, shift: Integers) -> Array:
    """Divide by `2**shift`, with halves rounded away from zero."""
    values, shift = np.asarray(values, np.int64), np.asarray(shift, np.int64)
    result: Array = (values >> 63) & -np.sign(shift)  # -1 where a half must round down.
    result += values
    result += (1 << shift) >> 1
    result >>= shift
    return result


def rescale(values: Integers, multiplier: Multiplier) -> Array:
    """Multiply by a real number. Values beyond 32 bits saturate first."""
    mantissa, shift = multiplier
    values = saturate(values)
    if (shift > 0).any():
        values = saturate(values << np.maximum(shift, 0))
    return rounding_shift(_high_half(values, mantissa, 32), np.maximum(-shift, 0))
