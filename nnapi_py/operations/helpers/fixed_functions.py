"""Logistic, tanh and inverse square root in fixed point, equal to gemmlowp's in every bit.

A 16-bit number in the format Qn has n integer bits, so it stands for `raw / 2**(15 - n)`. The
product of a Qm and a Qn is a Q(m+n). Arrays are int64.
"""

import math

import numpy as np

from nnapi_py.ir.dtypes import Array
from nnapi_py.operations.fixed_point import (
    Integers,
    Multiplier,
    high_multiply,
    rounding_shift,
    saturate,
)

ONE = 2**15 - 1  # As near as Q0 comes.


def _q(value: float, integer_bits: int = 0) -> int:
    return round(value * 2.0 ** (15 - integer_bits))


def multiply(first: Integers, second: Integers) -> Array:
    return high_multiply(first, second, 16)


def logistic(values: Array, integer_bits: int) -> Array:
    """The result is Q0."""
    above_half = saturate(_twice_reciprocal(_exp_negative(-abs(values), integer_bits)) * 2, 16)
    return np.select([values > 0, values < 0], [above_half, ONE - above_half], _q(0.5))


def tanh(values: Array, integer_bits: int) -> Array:
    """The result is Q0. For x >= 0 it is 2 / (1 + exp(-2x)) - 1."""
    # To read a number with one more integer bit is to double it.
    decay = _exp_negative(-abs(values), integer_bits + 1)
    result: Array = np.sign(values) * saturate((_twice_reciprocal(decay) - _q(1, 2)) * 4, 16)
    return result


def _exp_negative(values: Array, integer_bits: int) -> Array:
    """exp(x) for x <= 0, as Q0: a series for the last quarter, and a factor for each other bit."""
    fraction_bits = 15 - integer_bits
    quarter = 1 << (fraction_bits - 2)
    rest = values % quarter - quarter
    result = _exp_last_quarter(rest << integer_bits)
    quarters = rest - values
    for power in range(-2, min(integer_bits, 5)):
        has_bit = quarters & (1 << (fraction_bits + power))
        result = np.where(has_bit, multiply(result, _q(math.exp(-(2.0**power)))), result)
    return np.select([values == 0, values < -32 << fraction_bits], [ONE, 0], result)


def _exp_last_quarter(values: Array) -> Array:
    """exp(x) for -1/4 <= x < 0, in Q0, by Taylor's series around -1/8 up to the fourth power."""
    x = values + _q(1 / 8)
    square = multiply(x, x)
    higher = rounding_shift(multiply(square, square), 2) + multiply(square, x)
    series = x + rounding_shift(multiply(higher, _q(1 / 3)) + square, 1)
    middle = _q(math.exp(-1 / 8))
    return saturate(middle + multiply(middle, series), 16)


def _twice_reciprocal(values: Array) -> Array:
    """2 / (1 + x) as Q2, for x from 0 to 1 in Q0, by three steps of Newton's method."""
    divisor = (values + ONE + 1) >> 1
    estimate = _q(48 / 17, 2) + multiply(divisor, _q(-32 / 17, 2))
    for _ in range(3):
        error = _q(1, 2) - multiply(divisor, estimate)
        estimate += saturate(multiply(estimate, error) * 4, 16)
    return estimate


def inverse_sqrt(values: Array) -> Multiplier:
    """1 / sqrt(x) for positive 32-bit integers, by five steps of Newton's method in 32-bit Q3."""
    # Powers of 4 bring each value to 28 or 29 bits.
    pairs = (29 - np.frexp(values)[1].astype(np.int64)) // 2
    scaled = (values << 2 * np.maximum(pairs, 0)) >> 2 * np.maximum(-pairs, 0)
    half = rounding_shift(scaled >> 1, 1)
    estimate = np.full_like(values, 1 << 28)
    for _ in range(5):
        cube = saturate(high_multiply(high_multiply(estimate, estimate), estimate) << 6)
        estimate = saturate((high_multiply(3 << 27, estimate) - high_multiply(half, cube)) << 3)
    mantissa = high_multiply(estimate, round(math.sqrt(0.5) * 2**31))
    shift = pairs - 11
    mantissa = np.where(values > 1, mantissa << np.maximum(shift, 0), 2**31 - 1)
    return Multiplier(mantissa, np.minimum(shift, 0))
