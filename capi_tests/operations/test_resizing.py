import math

import numpy as np
import pytest

from capi_tests.harness import output, run, tensor
from capi_tests.operations.common import F16, F32, REALS, failure, floats, like, typed
from nnapi_py.ir.enums import Op

BILINEAR, NEAREST = Op.RESIZE_BILINEAR, Op.RESIZE_NEAREST_NEIGHBOR


@pytest.mark.parametrize("op", [BILINEAR, NEAREST])
def test_the_width_comes_first(op):
    assert run(op, [floats(1, 2, 2, 1), 4, 2, False], output()).shape == (1, 2, 4, 1)
    assert run(op, [floats(1, 1, 2, 2), 4, 2, True], output()).shape == (1, 1, 2, 4)
    assert run(op, [floats(1, 2, 2, 1), 2.9, 0.5, False], output()).shape == (1, 1, 5, 1)
    halves = [tensor(np.ones((1, 2, 2, 1)), F16), np.float16(2), np.float16(1), False]
    assert run(op, halves, output(F16)).shape == (1, 2, 4, 1)


@pytest.mark.parametrize(
    ("op", "values", "align_corners", "half_pixel_centers", "expected"),
    [
        (BILINEAR, [1, 2], False, False, [1, 1.5, 2, 2]),
        (BILINEAR, [1, 2], False, True, [1, 1.25, 1.75, 2]),
        (BILINEAR, [1, 2], True, False, [1, 1.25, 1.5, 1.75, 2]),
        (BILINEAR, [1, 2, 3, 4], False, True, [1.5, 3.5]),
        (BILINEAR, [1, 2], True, False, [1]),
        (NEAREST, [1, 2], False, False, [1, 1, 2]),
        (NEAREST, [1, 2], False, True, [1, 2, 2]),
        (NEAREST, [1, 2], True, False, [1, 1, 2, 2, 2]),
        (NEAREST, [1, 2, 3, 4], False, True, [2, 4]),
    ],
)
def test_sample_positions(op, values, align_corners, half_pixel_centers, expected):
    flags = [False, align_corners, half_pixel_centers]
    row, column = (tensor(np.reshape(values, s), F32) for s in [(1, 1, -1, 1), (1, -1, 1, 1)])
    assert run(op, [row, len(expected), 1, *flags], output()).ravel().tolist() == expected
    assert run(op, [column, 1, len(expected), *flags], output()).ravel().tolist() == expected


@pytest.mark.parametrize("code", REALS)
def test_both_axes_in_every_type(code):
    inputs = [typed(np.reshape([0, 8, 40, 112], (1, 2, 2, 1)), code), 3, 3, False, True]
    blended, copied = (run(op, inputs, like(code)).squeeze().tolist() for op in (BILINEAR, NEAREST))
    assert blended == [[0, 4, 8], [20, 40, 60], [40, 76, 112]]
    assert copied == [[0, 8, 8], [40, 112, 112], [40, 112, 112]]


@pytest.mark.parametrize("op", [BILINEAR, NEAREST])
@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ([0, 1, False], "input 1 (output_width) is 0; it must be at least 1"),
        ([1, -1, False], "input 2 (output_height) is -1; it must be at least 1"),
        ([2**31 - 1, 2**31 - 1, False], "output 0 would have shape"),
        ([0.25, 1.0, False], "input 1 (width_scale) is 0.25, which turns the width 2 into 0.5"),
        ([1.0, -1.0, False], "input 2 (height_scale) is -1"),
        ([math.nan, 1.0, False], "(width_scale) is nan"),
        ([math.inf, 1.0, False], "(width_scale) is inf"),
        ([3e38, 1.0, False], "(width_scale) is 3e+38"),
        ([1, 1, False, True, True], "it must be false when align_corners is true"),
    ],
)
def test_bad_parameters_fail_at_compute(op, parameters, message):
    assert message in failure(op, [floats(1, 2, 2, 1), *parameters])
