import math

import pytest

from capi_tests.harness import REFERENCE, Client, constant, output, run, temporary, tensor
from capi_tests.operations.common import BOOL8, I8, NUMBERS, U8, failure, floats, like, typed
from nnapi_py.ir.enums import Op, Type

# What each gives where its first input is less than, equal to and greater than its second.
COMPARISONS = {
    Op.EQUAL: [0, 1, 0],
    Op.NOT_EQUAL: [1, 0, 1],
    Op.LESS: [1, 0, 0],
    Op.LESS_EQUAL: [1, 1, 0],
    Op.GREATER: [0, 0, 1],
    Op.GREATER_EQUAL: [0, 1, 1],
}


def truth(op, *inputs):
    return run(op, inputs, output(BOOL8)).tolist()


@pytest.mark.parametrize(("op", "expected"), COMPARISONS.items())
class TestComparisons:
    def test_every_type_broadcasts(self, op, expected):
        for code in NUMBERS:
            assert truth(op, typed([1, 2, 3], code), typed([[2], [2]], code)) == [expected] * 2

    def test_quantized_tensors_compare_as_real_numbers(self, op, expected):
        for code in (U8, I8):
            assert (
                truth(op, tensor([13, 14, 15], code, 0.5, 10), tensor([1], code, 2.0)) == expected
            )

    def test_large_integers_stay_exact(self, op, expected):
        assert truth(op, tensor([2**30 - 1, 2**30, 2**30 + 1]), tensor([2**30])) == expected

    def test_all_true_bytes_are_equal(self, op, expected):
        assert truth(op, tensor([0, 2, 255], BOOL8), constant([7, 1, 0], BOOL8)) == expected

    def test_nan_is_only_unequal(self, op, expected):
        assert truth(op, tensor([math.nan]), tensor([math.nan])) == [op is Op.NOT_EQUAL]


@pytest.mark.parametrize("given", [constant, tensor])
def test_any_byte_but_0_is_true(given):
    assert truth(Op.LOGICAL_NOT, given([0, 1, 2, 255], BOOL8)) == [1, 0, 0, 0]
    pair = given([[0], [2]], BOOL8), tensor([0, 1, 128], BOOL8)
    assert truth(Op.LOGICAL_AND, *pair) == [[0, 0, 0], [0, 1, 1]]
    assert truth(Op.LOGICAL_OR, *pair) == [[0, 1, 1], [1, 1, 1]]
    keep_dims = given(2, Type.BOOL)
    assert truth(Op.REDUCE_ALL, given([[2, 4]], BOOL8), constant([1]), keep_dims) == [[1]]


def test_a_borrowed_boolean_constant():
    assert truth(Op.LOGICAL_NOT, constant(range(256), BOOL8)) == [1] + [0] * 255


@pytest.mark.parametrize("device", [REFERENCE, None])
def test_booleans_as_constant_input_temporary_and_output(device):
    small, wanted, chosen = temporary(BOOL8, [4]), temporary(BOOL8), output(BOOL8, [4])
    values = tensor([1.0, 2.0, 3.0, 4.0])
    with Client() as client:
        model = client.model()
        model.operation(Op.LESS, [values, constant([2.5])], [small])
        model.operation(Op.LOGICAL_AND, [small, tensor([0, 4, 4, 0], BOOL8)], [wanted])
        model.operation(Op.LOGICAL_OR, [wanted, constant([0, 0, 0, 200], BOOL8)], [chosen])
        model.operation(Op.SELECT, [chosen, values, constant([0.0] * 4)], [output()])
        mask, selected = model.finish().compile(device).run()
    assert mask.tolist() == [0, 1, 0, 1]
    assert selected.tolist() == [0, 2, 0, 4]


@pytest.mark.parametrize("code", NUMBERS)
def test_select(code):
    inputs = [tensor([2, 0, 1], BOOL8), typed([1, 2, 3], code), typed([4, 5, 6], code)]
    assert run(Op.SELECT, inputs, like(code)).tolist() == [1, 5, 3]


def test_select_converts_scales():
    first, second = tensor([5, 0, 100], I8, 2.0, 1), tensor([0, -10, 0], I8, 0.5, -2)
    result = run(Op.SELECT, [tensor([1, 0, 1], BOOL8), first, second], output(I8, (), 1.0, 10))
    assert result.tolist() == [18, 6, 127]


def test_shapes_that_do_not_fit():
    message = failure(Op.LESS, [floats(2, 3), floats(2)], output(BOOL8))
    assert "input 1 (other) has shape [2], which does not broadcast with [2,3]" in message
    message = failure(Op.SELECT, [tensor([True, False]), floats(2), floats(1)])
    assert "input 2 (other) has shape [1]; it must be [2], like the condition" in message
