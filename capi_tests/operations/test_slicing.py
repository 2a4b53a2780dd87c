import pytest

from capi_tests.harness import constant, output, run, tensor
from capi_tests.operations.common import (
    NUMBERS,
    U8,
    check_moves,
    counting,
    failure,
    floats,
    rejection,
    typed,
)
from nnapi_py.ir.enums import Op

LOWEST, HIGHEST = -(2**31), 2**31 - 1


def strided(begin, end, strides, masks=(0, 0, 0)):
    return [constant(begin), tensor(end), constant(strides), *masks]


def test_slice():
    check_moves(
        Op.SLICE, counting(3, 3), [tensor([1, 0]), tensor([-1, 2])], [[4, 5], [7, 8]], NUMBERS
    )


@pytest.mark.parametrize(
    ("begin", "size", "problem"),
    [
        (-1, 1, "input 1 (begin) is -1 for axis 0, of size 3; it must be 0 to 3"),
        (4, -1, "input 1 (begin) is 4 for axis 0"),
        (1, 3, "input 2 (size) is 3 for axis 0, of size 3; from 1 on, it must be -1 to 2"),
        (0, -2, "input 2 (size) is -2"),
        (1, HIGHEST, "input 2 (size) is 2147483647"),
    ],
)
def test_slice_out_of_range(begin, size, problem):
    assert problem in failure(Op.SLICE, [floats(3), tensor([begin]), tensor([size])])


@pytest.mark.parametrize(
    ("begin", "end", "stride", "masks", "expected"),
    [
        (1, 4, 1, (0, 0, 0), [2, 3, 4]),
        (0, 5, 3, (0, 0, 0), [1, 4]),
        (-3, -1, 1, (0, 0, 0), [3, 4]),
        (LOWEST, HIGHEST, 2, (0, 0, 0), [1, 3, 5]),
        (3, 0, -1, (0, 0, 0), [4, 3, 2]),
        (HIGHEST, LOWEST, -2, (0, 0, 0), [5, 3, 1]),
        (2, 0, LOWEST, (0, 0, 0), [3]),
        (2, 5, HIGHEST, (0, 0, 0), [3]),
        (3, 2, 1, (1, 0, 0), [1, 2]),
        (3, 2, 1, (0, 1, 0), [4, 5]),
        (1, 2, -1, (1, 0, 0), [5, 4]),
        (1, 2, -1, (0, 1, 0), [2, 1]),
        (1, 2, -1, (-1, -1, 0), [5, 4, 3, 2, 1]),
        (2, 3, 1, (0, 0, 1), [3]),
        (-1, 0, 1, (0, 1, 1), [5]),
    ],
)
def test_strided_slice_of_a_vector(begin, end, stride, masks, expected):
    check_moves(Op.STRIDED_SLICE, counting(5), strided([begin], [end], [stride], masks), expected)


def test_each_axis_has_its_own_bit():
    parameters = strided([1, 1, 0], [0, 2, 0], [1, 1, -2], (0b101, 0b101, 0b010))
    check_moves(Op.STRIDED_SLICE, counting(2, 2, 3), parameters, [[6, 4], [12, 10]])


def test_strided_slice_may_be_empty():
    assert run(Op.STRIDED_SLICE, [floats(5), *strided([3], [1], [1])], output()).shape == (0,)


@pytest.mark.parametrize(
    ("parameters", "problem"),
    [
        (([0], [2], [0]), "input 3 (strides) is 0 for axis 0; no entry may be 0"),
        (([0, 0], [2], [1]), "input 1 (begin) has shape [2]; it must be [1]"),
        (([0], [2], [1], (0, 0, 1)), "drops axis 0, whose slice has 2 elements; it must have 1"),
        (([5], [6], [1], (0, 0, 1)), "drops axis 0, whose slice has 0 elements"),
        (([1], [0], [-1], (0, 0, 1)), "is -1 for axis 0, which is dropped; it must be positive"),
    ],
)
def test_strided_slice_mistakes(parameters, problem):
    assert problem in failure(Op.STRIDED_SLICE, [floats(5), *strided(*parameters)])


@pytest.mark.parametrize(
    ("axis", "expected"), [(0, [[4, 5, 6], [1, 2, 3]]), (1, [[3, 2, 1], [6, 5, 4]])]
)
def test_reverse(axis, expected):
    check_moves(Op.REVERSE, counting(2, 3), [tensor([axis])], expected, NUMBERS)


@pytest.mark.parametrize("axis", [-1, 2])
def test_reverse_out_of_range(axis):
    assert "the axis must be 0 to 1" in failure(Op.REVERSE, [floats(2, 3), tensor([axis])])


def test_reverse_checks_more_when_added():
    first = constant([0])
    assert "at most rank 8" in rejection(Op.REVERSE, [floats(*[1] * 9), first])
    assert "has shape [2]; it must be [1]" in rejection(Op.REVERSE, [floats(2), constant([0, 0])])
    assert "must have rank 1" in rejection(Op.REVERSE, [floats(2), first], output(dims=[1, 2]))
    assert "like input 0" in rejection(Op.REVERSE, [typed([1], U8), first], output(U8, (), 1.0))
