import numpy as np
import pytest

from capi_tests.harness import output, run, tensor
from capi_tests.operations.common import (
    F16,
    F32,
    I8,
    REALS,
    U8,
    counting,
    failure,
    floats,
    like,
    typed,
)
from nnapi_py.ir.enums import Fuse, Op, Padding

HUGE = 2**31 - 1
POOLS = {
    Op.AVERAGE_POOL_2D: np.mean,
    Op.MAX_POOL_2D: np.max,
    Op.L2_POOL_2D: lambda patch, axis: np.sqrt(np.mean(patch**2, axis)),
}


@pytest.mark.parametrize("code", [F32, F16])
@pytest.mark.parametrize(
    ("op", "values", "expected"),
    [
        (Op.AVERAGE_POOL_2D, [1, 2, 3, 4], 2.5),
        (Op.MAX_POOL_2D, [-4, -3, -2, -5], -2),
        (Op.L2_POOL_2D, [1, -7, 7, 1], 5),
    ],
)
def test_padding_is_not_counted(op, values, expected, code):
    image = tensor(np.reshape(values, (1, 2, 2, 1)), code)
    result = run(op, [image, 1, 1, 1, 1, 1, 1, 3, 3, 0], output(code))
    assert result.squeeze().tolist() == [[expected] * 2] * 2


@pytest.mark.parametrize("op", POOLS)
@pytest.mark.parametrize("nchw", [False, True])
def test_each_window_is_reduced_alone(op, nchw):
    image = np.random.default_rng(0).normal(size=(2, 6, 8, 3))
    layout = (0, 3, 1, 2) if nchw else (0, 1, 2, 3)
    # 2 wide with gaps between, and 3 high with overlaps.
    result = run(op, [tensor(image.transpose(layout)), 1, 1, 0, 1, 3, 2, 2, 3, 0, nchw], output())
    rows, columns = [(0, 3), (2, 5), (4, 6)], [(0, 1), (2, 4), (5, 7)]
    expected = [[POOLS[op](image[:, a:b, c:d], (1, 2)) for c, d in columns] for a, b in rows]
    expected = np.transpose(expected, (2, 0, 1, 3)).transpose(layout)
    np.testing.assert_allclose(result, expected, atol=1e-6)


@pytest.mark.parametrize(
    ("code", "values", "expected"), [(U8, [255, 254], 255), (I8, [-1, -2], -2), (I8, [1, 2], 2)]
)
def test_a_quantised_mean_rounds_halves_away_from_zero(code, values, expected):
    inputs = [typed(np.reshape(values, (1, 1, 2, 1)), code), Padding.VALID, 1, 1, 2, 1, 0]
    assert run(Op.AVERAGE_POOL_2D, inputs, like(code)).ravel().tolist() == [expected]


@pytest.mark.parametrize("op", [Op.AVERAGE_POOL_2D, Op.MAX_POOL_2D])
@pytest.mark.parametrize("code", REALS)
def test_the_activation_clamps_real_values(op, code):
    inputs = [typed(np.reshape([4, 40], (1, 1, 2, 1)), code), Padding.VALID, 1, 1, 1, 1, Fuse.RELU6]
    six = 15 if code in (U8, I8) else 6
    assert run(op, inputs, like(code)).ravel().tolist() == [4, six]


def test_a_huge_filter_costs_no_more_than_the_image():
    inputs = [tensor(counting(1, 2, 2, 1), F32), Padding.SAME, 1, 1, HUGE, HUGE, 0]
    assert run(Op.AVERAGE_POOL_2D, inputs, output()).ravel().tolist() == [2.5] * 4


@pytest.mark.parametrize("op", POOLS)
@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ([Padding.VALID, 1, 1, 0, 1], "input 4 (filter_width) is 0; it must be at least 1"),
        ([Padding.VALID, 1, -1, 1, 1], "input 3 (stride_height) is -1; it must be at least 1"),
        ([Padding.VALID, 1, 1, 1, 4], "has height 2, or 2 with padding; that must be at least"),
        ([2, 0, 0, 0, 1, 1, 2, 2], "input 1 (padding_left) is 2; it must be 0 to 1"),
        ([*[HUGE - 1] * 4, 1, 1, HUGE, HUGE], "output 0 would have shape"),
    ],
)
def test_bad_parameters_fail_at_compute(op, parameters, message):
    assert message in failure(op, [floats(1, 2, 2, 1), *parameters, 0])
