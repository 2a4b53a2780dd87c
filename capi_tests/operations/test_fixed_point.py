import math
from fractions import Fraction

import numpy as np
import pytest

from nnapi_py.operations.fixed_point import Multiplier, high_multiply, rescale, rounding_shift

LOWEST, HIGHEST = -(2**31), 2**31 - 1


@pytest.mark.parametrize(
    ("real", "expected"),
    [
        (0.0, (0, 0)),
        (0.75, (3 << 29, 0)),
        (5.0, (5 << 28, 3)),
        (1 - 2**-40, (1 << 30, 1)),
        (2**-40, (0, -31)),
    ],
)
def test_multiplier(real, expected):
    assert tuple(Multiplier.of(real)) == expected


def test_high_multiply_rounds_halves_up():
    assert high_multiply(np.array([3, -3, 1, -1]), 1 << 30).tolist() == [2, -1, 1, 0]
    assert high_multiply(LOWEST, LOWEST) == HIGHEST
    assert high_multiply(-(2**15), -(2**15), bits=16) == 2**15 - 1


def test_rounding_shift_rounds_halves_away_from_zero():
    values = np.array([5, 6, -5, -6, -7, 0])
    assert rounding_shift(values, 2).tolist() == [1, 2, -1, -2, -2, 0]
    assert rounding_shift(values, 0).tolist() == values.tolist()


def test_rescale_rounds_twice_as_exact_fractions_do():
    def exactly(value, mantissa, shift):
        half = Fraction(1, 2)
        widened = min(max(value << max(shift, 0), LOWEST), HIGHEST)
        high = math.floor(Fraction(widened * mantissa, 2**31) + half)
        return int(math.copysign(math.floor(Fraction(abs(high), 1 << max(-shift, 0)) + half), high))

    rng = np.random.default_rng(0)
    values = rng.integers(LOWEST, HIGHEST, 2000) >> rng.integers(0, 31, 2000)
    multiplier = Multiplier.of(2.0 ** rng.uniform(-20, 8, 2000))
    expected = map(exactly, values.tolist(), *(part.tolist() for part in multiplier))
    assert rescale(values, multiplier).tolist() == list(expected)
