import numpy as np
import pytest

from capi_tests.harness import constant, output, run, tensor
from capi_tests.operations.common import F16, F32, I8, I32, U8, counting, failure, floats, rejection
from nnapi_py.ir.enums import Fuse, Op


@pytest.mark.parametrize("code", [F32, F16])
def test_fully_connected_cuts_its_input_into_rows(code):
    weights, bias = constant([[1, 0, -1], [1, 1, 1]], code), constant([0.5, -7], code)
    inputs = [tensor(counting(1, 3, 2), code), weights, bias, Fuse.RELU]
    assert run(Op.FULLY_CONNECTED, inputs, output(code)).tolist() == [[0, 0], [0, 8]]


@pytest.mark.parametrize(("scale", "expected"), [(2.0, [106, 94]), (0.0625, [255, 0])])
def test_quantised_fully_connected_scales_both_ways(scale, expected):
    weights = constant([[12, 14], [8, 6]], U8, 0.5, 10)  # 1, 2 and -1, -2
    inputs = [tensor([[7, 9]], U8, 1.0, 5), weights, constant([4, -4], I32, 0.5), 0]
    # The results are 12 and -12.
    assert run(Op.FULLY_CONNECTED, inputs, output(U8, (), scale, 100)).tolist() == [expected]


@pytest.mark.parametrize(
    ("shapes", "message"),
    [
        ([(3,), (2, 3), (2,)], "input 0 has rank 1 [3]; it must have rank 2 to 4"),
        ([(2, 2), (2, 3), (2,)], "input 0 has 4 elements [2,2]; that must be a multiple of 3"),
        ([(1, 3), (2, 3), (3,)], "input 2 (bias) has shape [3]; it must be [2]"),
    ],
)
def test_fully_connected_checks_shapes_as_soon_as_it_knows_them(shapes, message):
    assert message in rejection(Op.FULLY_CONNECTED, [*(floats(*shape) for shape in shapes), 0])
    unknown = [tensor(counting(*shape), F32, dims=()) for shape in shapes]
    assert message in failure(Op.FULLY_CONNECTED, [*unknown, 0])


@pytest.mark.parametrize("code", [F32, F16, I32])
@pytest.mark.parametrize("transpose_input", [False, True])
@pytest.mark.parametrize("transpose_other", [False, True])
def test_batch_matmul(code, transpose_input, transpose_other):
    left, right = counting(2, 1, 3), np.array([[[1, 0], [0, 1], [1, 1]], [[2, 0], [0, 0], [0, -1]]])
    left = left.swapaxes(1, 2) if transpose_input else left
    right = right.swapaxes(1, 2) if transpose_other else right
    inputs = [tensor(left, code), tensor(right, code), transpose_input, transpose_other]
    assert run(Op.BATCH_MATMUL, inputs, output(code)).tolist() == [[[4, 5]], [[8, -6]]]


def test_integer_batch_matmul_is_exact():
    inputs = [tensor([[2**30, 1]]), tensor([[1], [1]]), False, False]
    assert run(Op.BATCH_MATMUL, inputs, output(I32)).tolist() == [[2**30 + 1]]


def test_quantised_batch_matmul():
    inputs = [tensor([[1, 3]], I8, 0.5, -1), tensor([[14], [-6]], I8, 0.25, 2), False, False]
    # 1 * 3 + 2 * -2.
    assert run(Op.BATCH_MATMUL, inputs, output(I8, (), 0.1, 3)).tolist() == [[-7]]


@pytest.mark.parametrize("shape", [(2, 4, 5), (1, 3, 5), (3, 5)])
def test_batch_matmul_needs_matching_batches_and_sizes(shape):
    message = failure(Op.BATCH_MATMUL, [floats(2, 1, 3), floats(*shape), False, False])
    assert "input 1 (other) has shape" in message
    assert "it must be [2,3,5]" in message
