import numpy as np
import pytest

from capi_tests.harness import constant, omitted, output, run, tensor
from capi_tests.operations.common import (
    BOOL8,
    F16,
    F32,
    I32,
    NUMBERS,
    check_moves,
    counting,
    failure,
    floats,
    rejection,
    typed,
)
from nnapi_py.ir.enums import Op, Type


@pytest.mark.parametrize("given", [constant, tensor])
@pytest.mark.parametrize(
    ("shape", "expected"),
    [
        ([3, 2], [[1, 2], [3, 4], [5, 6]]),
        ([-1, 2], [[1, 2], [3, 4], [5, 6]]),
        ([-1], [1, 2, 3, 4, 5, 6]),
        ([1, 1, 1, 1, -1], [[[[[1, 2, 3, 4, 5, 6]]]]]),  # Only the input's rank is limited.
    ],
)
def test_reshape(given, shape, expected):
    check_moves(Op.RESHAPE, counting(2, 3), [given(shape)], expected, NUMBERS)


@pytest.mark.parametrize(
    ("shape", "problem"),
    [
        ([4, 2], "is [4,2]; it must hold the 6 elements of the input, [2,3]"),
        ([-1, 4], "is [-1,4]; it must hold the 6 elements"),
        ([0, -1], "is [0,-1]; it must hold the 6 elements"),
        ([-1, -1], "is [-1,-1]; at most one entry may be -1"),
        ([-2, -3], "is [-2,-3]; every entry must be at least -1"),
        ([2, 2**31 - 1, 2**31 - 1, 3], "is [2,2147483647,"),  # 6, when multiplied in 32 bits.
        ([1] * 99 + [6], "has 100 entries; the limit on a rank is 16"),
    ],
)
def test_reshape_to_an_impossible_shape(shape, problem):
    assert f"input 1 (shape) {problem}" in failure(Op.RESHAPE, [floats(2, 3), tensor(shape)])


def test_reshape_from_rank_5():
    message = rejection(Op.RESHAPE, [floats(1, 3, 2, 2, 5), constant([-1])])
    assert message.endswith(
        "operation 0 (RESHAPE): input 0 has rank 5 [1,3,2,2,5]; at most rank 4 is allowed"
    )


@pytest.mark.parametrize(
    ("shape", "axes", "expected"),
    [
        ((1, 2, 1), omitted(I32), [1, 2]),
        ((1, 2, 1), constant([0]), [[1], [2]]),
        ((1, 2, 1), constant([-1, 2]), [[1, 2]]),
        ((1, 1), omitted(I32), [1]),
        ((1, 1), tensor([0, 1]), [1]),
    ],
)
def test_squeeze(shape, axes, expected):
    check_moves(Op.SQUEEZE, counting(*shape), [axes], expected)


def test_squeeze_of_a_wrong_axis():
    message = failure(Op.SQUEEZE, [floats(1, 2), tensor([1])])
    assert "input 1 (axes) names axis 1 of [1,2]; that axis must have size 1" in message
    assert "it must be -2 to 1" in failure(Op.SQUEEZE, [floats(1, 2), tensor([0, 2])])


@pytest.mark.parametrize(
    ("axis", "expected"), [(0, [[1, 2]]), (-2, [[1, 2]]), (1, [[1], [2]]), (-1, [[1], [2]])]
)
def test_expand_dims(axis, expected):
    check_moves(Op.EXPAND_DIMS, [1, 2], [axis], expected, NUMBERS)


@pytest.mark.parametrize("axis", [-3, 2])
def test_expand_dims_out_of_range(axis):
    assert "it must be -2 to 1" in failure(Op.EXPAND_DIMS, [floats(2), axis])


def test_transpose():
    expected = [[[1, 4]], [[2, 5]], [[3, 6]]]
    check_moves(Op.TRANSPOSE, counting(1, 2, 3), [constant([2, 0, 1])], expected)
    check_moves(Op.TRANSPOSE, counting(2, 1, 3), [omitted(I32)], expected)


@pytest.mark.parametrize("permutation", [[0, 0], [1, 2], [-1, 0]])
def test_transpose_needs_a_permutation(permutation):
    message = failure(Op.TRANSPOSE, [floats(2, 2), tensor(permutation)])
    assert "it must hold each of 0 to 1 once" in message


def test_tile():
    expected = [[1, 2, 1, 2, 1, 2], [3, 4, 3, 4, 3, 4]] * 2
    check_moves(Op.TILE, counting(2, 2), [tensor([2, 3])], expected, NUMBERS)


def test_tile_with_wrong_multiples():
    assert "must be [2], since the input has rank 2" in failure(
        Op.TILE, [floats(2, 2), tensor([2])]
    )
    assert "at least 0" in failure(Op.TILE, [floats(2, 2), tensor([-1, -1])])


@pytest.mark.parametrize(("code", "value"), [(F32, 2.5), (F16, np.float16(2.5)), (I32, 2**31 - 1)])
def test_fill(code, value):
    assert run(Op.FILL, [tensor([1, 2]), value], output(code)).tolist() == [[value, value]]


def test_fill_takes_its_type_from_the_output():
    message = rejection(Op.FILL, [tensor([2]), 1])
    assert "has type INT32; it must be FLOAT32, since output 0 is TENSOR_FLOAT32" in message


@pytest.mark.parametrize("code", [*NUMBERS, BOOL8])
def test_rank(code):
    assert run(Op.RANK, [typed(counting(1, 2, 1, 1, 3), code)], output(Type.INT32)).tolist() == 5
