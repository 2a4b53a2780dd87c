import pytest

from capi_tests.harness import output, refusal, run, tensor
from capi_tests.operations.common import (
    NUMBERS,
    REALS,
    U8,
    counting,
    failure,
    floats,
    like,
    rejection,
    typed,
)
from nnapi_py.ir.enums import Op, Result


@pytest.mark.parametrize("code", REALS)
def test_concatenation(code):
    parts = [typed([[1], [2]], code), typed([[3, 4], [5, 6]], code), typed([[7], [8]], code)]
    assert run(Op.CONCATENATION, [*parts, 1], like(code)).tolist() == [[1, 3, 4, 7], [2, 5, 6, 8]]
    assert run(Op.CONCATENATION, [parts[0], 0], like(code)).tolist() == [[1], [2]]


def test_concatenation_converts_scales_and_saturates():
    fine = tensor([0, 100, 112], U8, 0.25, 100)  # -25, 0 and 3.
    coarse = tensor([1, 200], U8, 2.0, 0)  # 2 and 400.
    same = tensor([77], U8, 1.0, 10)
    result = run(Op.CONCATENATION, [fine, coarse, same, 0], output(U8, (), 1.0, 10))
    assert result.tolist() == [0, 10, 13, 12, 255, 77]


@pytest.mark.parametrize(
    ("second", "axis", "problem"),
    [
        ((3, 3), 1, "input 1 (values) has shape [3,3]; it must be [2,3], like input 0 in all but"),
        ((2,), 1, "input 1 (values) has rank 1 [2]; it must have rank 2"),
        ((2, 2), 2, "input 2 (axis) is 2; it must be 0 to 1"),
        ((2, 2), -1, "input 2 (axis) is -1; it must be 0 to 1"),
    ],
)
def test_concatenation_of_misfits(second, axis, problem):
    assert problem in failure(Op.CONCATENATION, [floats(2, 2), floats(*second), axis])


@pytest.mark.parametrize("code", NUMBERS)
@pytest.mark.parametrize(("axis", "expected"), [(0, [[1, 2], [3, 4]]), (1, [[1, 3], [2, 4]])])
def test_pack(code, axis, expected):
    inputs = [axis, typed([1, 2], code), typed([3, 4], code)]
    assert run(Op.PACK, inputs, like(code)).tolist() == expected


def test_pack_checks_ranks_and_scales_when_added():
    assert "must have rank 1" in rejection(Op.PACK, [0, floats(2), floats(1, 2)])
    assert "must have rank 2" in rejection(Op.PACK, [0, floats(2)], output(dims=[2]))
    message = rejection(Op.PACK, [0, typed([1], U8), tensor([1], U8, 0.5, 4)], like(U8))
    assert "input 2 (values) has scale 0.5, zero point 4" in message


def test_pack_checks_sizes_and_axis_when_run():
    assert "it must be [2], like input 1" in failure(Op.PACK, [0, floats(2), floats(3)])
    assert "is -1; it must be 0 to 1" in failure(Op.PACK, [-1, floats(2)])


@pytest.mark.parametrize("code", NUMBERS)
def test_split(code):
    parts = run(Op.SPLIT, [typed(counting(2, 3), code), -1, 3], [like(code) for _ in range(3)])
    assert [part.tolist() for part in parts] == [[[1], [4]], [[2], [5]], [[3], [6]]]


@pytest.mark.parametrize(
    ("count", "code", "problem"),
    [
        (2, Result.OP_FAILED, "is 2; 2 must divide the input's size on axis 0, 3"),
        (3, Result.BAD_DATA, "is 3; it must be the number of outputs, 2"),
        (0, Result.BAD_DATA, "is 0; it must be the number of outputs, 2"),
    ],
)
def test_split_into_a_wrong_number(count, code, problem):
    error = refusal(Op.SPLIT, [floats(3), 0, count], [output(), output()])
    assert (error.call, error.code) == ("Execution_compute", code)
    assert f"input 2 (num_splits) {problem}" in error.message
