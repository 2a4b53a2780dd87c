import numpy as np
import pytest

from capi_tests.harness import constant, run, tensor
from capi_tests.operations.common import (
    F16,
    F32,
    I8,
    NUMBERS,
    U8,
    check_moves,
    counting,
    failure,
    floats,
    like,
    typed,
)
from nnapi_py.ir.enums import Op

PADDINGS = [[1, 0], [0, 2]]
REFLECT, SYMMETRIC = 0, 1


def bordered(value):
    return [[value] * 4, [7, 8, value, value]]


@pytest.mark.parametrize("given", [constant, tensor])
def test_pad_adds_zeros_or_the_zero_point(given):
    check_moves(Op.PAD, [[7, 8]], [given(PADDINGS)], bordered(0), [F32, F16])
    check_moves(Op.PAD, [[7, 8]], [given(PADDINGS)], bordered(3), [U8, I8])


@pytest.mark.parametrize(
    ("code", "value"), [(F32, -1.5), (F16, np.float16(9)), (U8, 255), (U8, 0), (I8, -128)]
)
def test_pad_v2(code, value):
    check_moves(Op.PAD_V2, [[7, 8]], [constant(PADDINGS), value], bordered(value), [code])


@pytest.mark.parametrize(("code", "value", "byte"), [(U8, 258, 2), (U8, -1, 255), (I8, 128, -128)])
def test_pad_value_that_is_no_element_gives_its_lowest_byte(code, value, byte, capfd):
    result = run(Op.PAD_V2, [typed([1], code), constant([[1, 1]]), value], like(code))
    assert result.tolist() == [byte, 1, byte]
    assert f"(value) is {value}; as an element of {code.name} it must be" in capfd.readouterr().err


@pytest.mark.parametrize(
    ("paddings", "problem"),
    [
        ([[1, 1]], "has shape [1,2]; it must be [2,2]: a pair for each axis of the input"),
        ([1, 1, 1, 1], "has shape [4]; it must be [2,2]"),
        ([[0, 0], [-1, 1]], "is [0,0,-1,1]; every entry must be at least 0"),
    ],
)
def test_wrong_paddings(paddings, problem):
    assert f"input 1 (paddings) {problem}" in failure(Op.PAD, [floats(2, 2), tensor(paddings)])


@pytest.mark.parametrize(
    ("mode", "paddings", "expected"),
    [
        (REFLECT, [[1, 0], [2, 1]], [[6, 5, 4, 5, 6, 5], [3, 2, 1, 2, 3, 2], [6, 5, 4, 5, 6, 5]]),
        (SYMMETRIC, [[0, 1], [3, 0]], [[3, 2, 1, 1, 2, 3], [6, 5, 4, 4, 5, 6], [6, 5, 4, 4, 5, 6]]),
    ],
)
def test_mirror_pad(mode, paddings, expected):
    check_moves(Op.MIRROR_PAD, counting(2, 3), [constant(paddings), mode], expected, NUMBERS)


@pytest.mark.parametrize(
    ("mode", "width", "problem"),
    [
        (REFLECT, 3, "adds 3 to axis 0, of size 3; REFLECT allows at most 2"),
        (SYMMETRIC, 4, "adds 4 to axis 0, of size 3; SYMMETRIC allows at most 3"),
        (2, 1, "input 2 (mode) is 2; it must be 0 (REFLECT) or 1 (SYMMETRIC)"),
    ],
)
def test_mirror_pad_mistakes(mode, width, problem):
    assert problem in failure(Op.MIRROR_PAD, [floats(3), tensor([[0, width]]), mode])
