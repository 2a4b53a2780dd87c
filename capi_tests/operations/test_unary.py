from math import e, inf, nan, pi

import numpy as np
import pytest

from capi_tests.harness import output, run, tensor
from capi_tests.operations.common import F16, F32, I8, I32, U8, check_moves
from nnapi_py.ir.enums import Op


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(("code", "tolerance"), [(F32, 1e-6), (F16, 2e-3)])
@pytest.mark.parametrize(
    ("op", "values", "expected"),
    [
        (Op.ABS, [-1.5, 0, 2, -inf], [1.5, 0, 2, inf]),
        (Op.EXP, [0, 1, -1, 100], [1, e, 1 / e, inf]),
        (Op.FLOOR, [-1.5, -0.25, 2, 2.75], [-2, -1, 2, 2]),
        (Op.LOG, [1, e, 0, -1], [0, 1, -inf, nan]),
        (Op.NEG, [-1.5, 2], [1.5, -2]),
        (Op.RSQRT, [4, 0.25, 0, -1], [0.5, 2, inf, nan]),
        (Op.SIN, [0, pi / 6, -pi / 2, inf], [0, 0.5, -1, nan]),
        (Op.SQRT, [0, 2.25, -1], [0, 1.5, nan]),
    ],
)
def test_floats_without_a_warning(code, tolerance, op, values, expected):
    np.testing.assert_allclose(run(op, [tensor(values, code)], output(code)), expected, tolerance)


def test_integers_stay_exact_at_any_rank():
    values = np.reshape([-(2**31) + 1, 0, 7], (1, 1, 1, 1, 3))
    check_moves(Op.ABS, values, [], np.reshape([2**31 - 1, 0, 7], values.shape), [I32])
    check_moves(Op.NEG, values, [], np.reshape([2**31 - 1, 0, -7], values.shape), [I32])


@pytest.mark.parametrize(("code", "lowest"), [(U8, 0), (I8, -128)])
def test_quantized_rsqrt_saturates_at_0(code, lowest):
    values = tensor(np.array([10, 11, 14, 74]) + lowest, code, 0.25, 10 + lowest)  # 0, 1/4, 1, 16.
    result = run(Op.RSQRT, [values], output(code, (), 1 / 64, 5 + lowest))
    assert (result.astype(int) - lowest).tolist() == [255, 133, 69, 21]
