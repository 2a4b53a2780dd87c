import numpy as np
import pytest

from capi_tests.harness import constant, output, run, tensor
from capi_tests.operations.common import (
    BOOL8,
    F16,
    F32,
    I8,
    I32,
    NUMBERS,
    REALS,
    U8,
    check_moves,
    counting,
    failure,
    floats,
    like,
    typed,
)
from nnapi_py.ir.enums import Op

VALUES = [[1, 8, 3], [5, 2, 5]]


@pytest.mark.parametrize(
    ("op", "types", "of_columns", "of_all"),
    [
        (Op.REDUCE_MAX, REALS, [5, 8, 5], 8),
        (Op.REDUCE_MIN, REALS, [1, 2, 3], 1),
        (Op.REDUCE_SUM, (F32, F16), [6, 10, 8], 24),
        (Op.REDUCE_PROD, (F32, F16), [5, 16, 15], 1200),
        (Op.MEAN, REALS, [3, 5, 4], 4),
    ],
)
def test_reduce(op, types, of_columns, of_all):
    drop, keep = (0, 1) if op is Op.MEAN else (False, True)
    check_moves(op, VALUES, [constant([0]), drop], of_columns, types)
    check_moves(op, VALUES, [tensor([0, -2, 0]), keep], [of_columns], types)
    check_moves(op, VALUES, [constant([1, 0]), drop], [of_all], types)
    check_moves(op, VALUES, [constant([-1, 0]), keep], [[of_all]], types)


def test_mean_keeps_dims_only_for_a_positive_flag():
    check_moves(Op.MEAN, VALUES, [constant([0]), -1], [3, 5, 4])
    check_moves(Op.MEAN, VALUES, [constant([0]), 7], [[3, 5, 4]])


def test_quantized_mean_rounds_alike_in_both_types():
    rows = np.array([[0, 0, 0, 1], [0, 0, 1, 1], [0, 1, 1, 1], [255, 255, 255, 254]])
    expected = np.array([0, 1, 1, 255])
    check_moves(Op.MEAN, rows, [constant([1]), 0], expected, [U8])
    check_moves(Op.MEAN, rows - 128, [constant([1]), 0], expected - 128, [I8])


def test_long_sums_keep_their_digits():
    check_moves(Op.MEAN, np.full((5000, 2), 1000), [constant([0]), 0], [1000, 1000], [F16])
    rows = [[2**24] * 2] + [[1, 1]] * 100
    check_moves(Op.REDUCE_SUM, rows, [constant([0]), False], [2**24 + 100] * 2, [F32])


@pytest.mark.parametrize(
    ("op", "expected"), [(Op.REDUCE_ALL, [0, 0, 1]), (Op.REDUCE_ANY, [0, 1, 1])]
)
def test_reduce_booleans(op, expected):
    check_moves(op, [[0, 0], [0, 128], [2, 1]], [constant([1]), False], expected, [BOOL8])


@pytest.mark.parametrize("axis", [-3, 2])
def test_axis_out_of_range(axis):
    message = failure(Op.REDUCE_SUM, [floats(2, 2), tensor([0, axis]), False])
    assert f"input 1 (axes) names axis {axis}; for rank 2 it must be -2 to 1" in message


@pytest.mark.parametrize("code", NUMBERS)
@pytest.mark.parametrize(
    ("op", "values", "axis", "expected"),
    [
        (Op.ARGMAX, VALUES, -1, [1, 0]),
        (Op.ARGMAX, VALUES, 0, [1, 0, 1]),
        (Op.ARGMIN, VALUES, 1, [0, 1]),
        (Op.ARGMIN, [4, 2, 2], 0, [1]),
    ],
)
def test_arg_extremes_take_the_first_of_equals(code, op, values, axis, expected):
    assert run(op, [typed(values, code), axis], output(I32)).tolist() == expected


@pytest.mark.parametrize("code", NUMBERS)
def test_top_k_takes_the_last_of_equals_first(code):
    values, indices = run(Op.TOPK_V2, [typed(VALUES, code), 2], [like(code), output(I32)])
    assert values.tolist() == [[8, 3], [5, 5]]
    assert indices.tolist() == [[1, 2], [2, 0]]


def test_top_k_of_many_equals():
    _, indices = run(Op.TOPK_V2, [tensor(counting(1000) % 2), 3], [output(I32), output(I32)])
    assert indices.tolist() == [998, 996, 994]


@pytest.mark.parametrize("k", [-1, 0, 4])
def test_k_out_of_range(k):
    message = failure(Op.TOPK_V2, [floats(5, 3), k], [output(), output(I32)])
    assert f"input 1 (k) is {k}; it must be 1 to 3" in message
