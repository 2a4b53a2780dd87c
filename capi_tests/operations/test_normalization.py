import math

import numpy as np
import pytest
from numpy.testing import assert_allclose

from capi_tests.harness import output, run, tensor
from capi_tests.operations.common import F16, I8, U8, failure, floats
from nnapi_py.ir.enums import Op

LRN = Op.LOCAL_RESPONSE_NORMALIZATION
LOGITS = np.log([[1, 3], [4, 12]])


@pytest.mark.parametrize(
    ("beta", "axis", "expected"),
    [
        (1.0, -1, [[0.25, 0.75], [0.25, 0.75]]),
        (1.0, 0, [[0.2, 0.2], [0.8, 0.8]]),
        (2.0, 1, [[0.1, 0.9], [0.1, 0.9]]),
    ],
)
def test_softmax_and_its_logarithm(beta, axis, expected):
    inputs = [tensor(LOGITS), beta, axis]
    assert_allclose(run(Op.SOFTMAX, inputs, output()), expected, rtol=1e-6)
    assert_allclose(run(Op.LOG_SOFTMAX, inputs, output()), np.log(expected), rtol=1e-6)


def test_large_logits_do_not_overflow():
    logits = tensor([60000, 60000, -60000], F16)
    assert run(Op.SOFTMAX, [logits, np.float16(9)], output(F16)).tolist() == [0.5, 0.5, 0]
    inputs = [tensor([1000.0, -1000.0]), -2.0, 0]
    assert run(Op.LOG_SOFTMAX, inputs, output()).tolist() == [-4000, 0]


@pytest.mark.parametrize(("code", "zero"), [(U8, 0), (I8, -128)])
def test_quantised_softmax(code, zero):
    logits = tensor([[10, 11], [0, 100]], code, math.log(3), 7)
    result = run(Op.SOFTMAX, [logits, 1.0], output(code, (), 1 / 256, zero))
    assert (result.astype(int) - zero).tolist() == [[64, 192], [0, 255]]


@pytest.mark.parametrize("beta", [0.0, -1.0, math.inf, math.nan])
def test_the_beta_of_softmax_is_positive(beta):
    message = failure(Op.SOFTMAX, [floats(1, 2), beta])
    assert f"input 1 (beta) is {beta:g}; it must be finite and greater than 0" in message


def test_l2_normalization_keeps_zeros():
    values = np.array([[3, -4], [0, 0]])
    expected = np.array([[0.6, -0.8], [0, 0]])
    assert_allclose(run(Op.L2_NORMALIZATION, [tensor(values * 1e30)], output()), expected, 1e-6)
    assert_allclose(run(Op.L2_NORMALIZATION, [tensor(values.T * 1.0), 0], output()), expected.T)
    result = run(Op.L2_NORMALIZATION, [tensor(values + 9, U8, 1e-9, 9)], output(U8, (), 2**-7, 128))
    assert result.tolist() == [[205, 26], [128, 128]]


@pytest.mark.parametrize(
    ("radius", "squares"), [(0, [1, 4, 9, 16]), (1, [5, 14, 29, 25]), (2**31 - 1, [30] * 4)]
)
def test_local_response_normalization(radius, squares):
    expected = [x / math.sqrt(3 + 2 * s) for x, s in zip([1, 2, 3, 4], squares, strict=True)]
    parameters = [radius, 3.0, 2.0, 0.5]
    assert_allclose(run(LRN, [floats(1, 1, 1, 4), *parameters], output()).ravel(), expected, 1e-6)
    assert_allclose(run(LRN, [floats(4, 1), *parameters, 0], output()).ravel(), expected, 1e-6)


def test_a_radius_is_not_negative():
    message = failure(LRN, [floats(4), -1, 1.0, 1.0, 1.0])
    assert "input 1 (radius) is -1; it must be at least 0" in message


@pytest.mark.parametrize("nchw", [False, True])
def test_instance_normalization(nchw):
    # Over the image, the first channel has the mean 4 and the variance 9; the second is flat.
    image, expected = np.array([[[[1, 5], [7, 5]]]]), np.array([[[[-5, 1], [7, 1]]]])
    layout = (0, 3, 1, 2) if nchw else (0, 1, 2, 3)
    inputs = [tensor(image.transpose(layout) * 1.0), 10.0, 1.0, 16.0, nchw]
    result = run(Op.INSTANCE_NORMALIZATION, inputs, output())
    assert result.tolist() == expected.transpose(layout).tolist()


@pytest.mark.parametrize("axis", [2, -3, -(2**31)])
@pytest.mark.parametrize(
    ("op", "parameters"),
    [
        (Op.SOFTMAX, [1.0]),
        (Op.LOG_SOFTMAX, [1.0]),
        (Op.L2_NORMALIZATION, []),
        (LRN, [1, 1.0, 1.0, 1.0]),
    ],
)
def test_the_axis_must_exist(op, parameters, axis):
    message = failure(op, [floats(2, 2), *parameters, axis])
    assert f"(axis) names axis {axis}; for rank 2 it must be -2 to 1" in message


@pytest.mark.parametrize("op", [Op.SOFTMAX, Op.LOG_SOFTMAX])
def test_a_wrong_axis_warns_at_finish_while_sizes_are_unknown(client, capfd, op):
    client.model().operation(op, [tensor(LOGITS, dims=(0, 2)), 1.0, 2], [output()]).finish()
    assert "(axis) names axis 2; for rank 2" in capfd.readouterr().err
