import math

import numpy as np
import pytest

from capi_tests.harness import output, run, tensor
from capi_tests.operations.common import F16, F32, I8, I32, U8, failure, floats, rejection
from nnapi_py.ir.enums import Fuse, Op

FUSED = (Op.ADD, Op.SUB, Op.MUL, Op.DIV)
# Of the column [-3, 4] and the row [2, -1].
RESULTS = {
    Op.ADD: [[-1, -4], [6, 3]],
    Op.SUB: [[-5, -2], [2, 5]],
    Op.MUL: [[-6, 3], [8, -4]],
    Op.DIV: [[-1.5, 3], [2, -4]],
    Op.MAXIMUM: [[2, -1], [4, 4]],
    Op.MINIMUM: [[-3, -3], [2, -1]],
    Op.POW: [[9, -1 / 3], [16, 0.25]],
    Op.PRELU: [[-6, 3], [4, 4]],
}


def plain(op):
    return [Fuse.NONE] if op in FUSED else []


@pytest.mark.parametrize("op", RESULTS)
@pytest.mark.parametrize("code", [F32, F16])
def test_both_operands_broadcast(op, code):
    result = run(op, [tensor([[-3], [4]], code), tensor([2, -1], code), *plain(op)], output(code))
    assert result.tolist() == np.array(RESULTS[op], result.dtype).tolist()


@pytest.mark.parametrize("op", [op for op in RESULTS if op not in (Op.POW, Op.PRELU)])
def test_integers_round_down(op):
    result = run(op, [tensor([[-3], [4]]), tensor([2, -1]), *plain(op)], output(I32))
    assert result.tolist() == np.floor(RESULTS[op]).tolist()


@pytest.mark.parametrize("op", [op for op in RESULTS if op not in (Op.POW, Op.DIV)])
@pytest.mark.parametrize(("code", "zero"), [(U8, 100), (I8, -20)])
def test_each_operand_has_its_own_quantisation(op, code, zero):
    column = tensor(np.array([[-6], [8]]) + zero, code, 0.5, zero)
    row = tensor([28, 16], code, 0.25, 20)
    result = run(op, [column, row, *plain(op)], output(code, (), 0.2, zero + 1))
    assert result.tolist() == (np.array(RESULTS[op]) * 5 + zero + 1).tolist()


@pytest.mark.parametrize(
    ("op", "ufunc"), [(Op.ADD, np.add), (Op.SUB, np.subtract), (Op.MUL, np.multiply)]
)
def test_every_pair_of_bytes_gives_one_of_the_two_nearest_steps(op, ufunc):
    column, row = np.ogrid[:256, :256]
    inputs = [tensor(column, U8, 0.023, 131), tensor(row, U8, 0.0071, 17), 0]
    exact = (ufunc((column - 131) * 0.023, (row - 17) * 0.0071) / 0.031 + 90).clip(0, 255)
    assert np.abs(run(op, inputs, output(U8, (), 0.031, 90)) - exact).max() < 0.51


@pytest.mark.parametrize(
    ("activation", "expected"),
    [(Fuse.RELU, [0, 0.5, 8]), (Fuse.RELU1, [-1, 0.5, 1]), (Fuse.RELU6, [0, 0.5, 6])],
)
def test_fused_activations(activation, expected):
    result = run(Op.ADD, [tensor([-3.0, -0.5, 7.0]), tensor([1.0]), activation], output())
    assert result.tolist() == expected
    inputs = [tensor([-6, -1, 14], I8, 0.5), tensor([1], I8, 1.0), activation]
    assert ((run(Op.ADD, inputs, output(I8, (), 0.25, 5)) - 5) / 4).tolist() == expected


def test_edge_values_are_silent(capfd):
    quotients = run(Op.DIV, [tensor([1.0, -1.0, 0.0]), tensor([0.0]), 0], output())
    np.testing.assert_equal(quotients, [math.inf, -math.inf, math.nan])
    inputs = [tensor([5, -(2**31)]), tensor([0, -1]), 0]
    assert run(Op.DIV, inputs, output(I32)).tolist() == [0, -(2**31)]
    assert run(Op.ADD, [tensor([2**31 - 1]), tensor([1]), 0], output(I32)).tolist() == [-(2**31)]
    assert math.isnan(run(Op.POW, [tensor([-1.0]), tensor([0.5])], output())[0])
    assert capfd.readouterr().err == ""


@pytest.mark.parametrize(("scale", "expected"), [(1e-38, [0, 9, 255]), (1e38, [9, 9, 9])])
def test_extreme_scales_saturate_or_vanish(scale, expected):
    inputs = [tensor([0, 1, 2], U8, 1.0, 1), tensor([0], U8, 1.0), 0]
    assert run(Op.ADD, inputs, output(U8, (), scale, 9)).tolist() == expected


@pytest.mark.parametrize("op", RESULTS)
def test_shapes_must_broadcast(op):
    message = failure(op, [floats(2, 3), floats(2), *plain(op)])
    assert "has shape [2], which does not broadcast with [2,3]" in message


@pytest.mark.parametrize("op", FUSED)
def test_integers_take_no_activation(op):
    message = failure(op, [tensor([1]), tensor([1]), Fuse.RELU], output(I32))
    assert "input 2 (activation) is 1 (RELU); for TENSOR_INT32 it must be 0 (NONE)" in message


def test_quantised_mul_may_only_scale_down():
    inputs = [tensor([1], U8, 0.5), tensor([1], U8, 0.5), 0]
    message = rejection(Op.MUL, inputs, output(U8, (), 0.25))
    assert "output 0 has scale 0.25; it must be greater than 0.25" in message


@pytest.mark.parametrize("scale", [0.1, 0.3, 0.7])
def test_a_rounded_product_of_the_scales_is_not_greater_than_it(scale):
    inputs = [tensor([1], U8, scale), tensor([1], U8, scale), 0]
    product = np.float32(scale) * np.float32(scale)
    assert "it must be greater than" in rejection(Op.MUL, inputs, output(U8, (), product))
    assert run(Op.MUL, inputs, output(U8, (), np.nextafter(product, 1))).tolist() == [1]
