"""Float layers whose weights stay narrow."""

import numpy as np
import pytest

from capi_tests.devices.cpu.graphs import Case, cases
from nnapi_py.builder import Value
from nnapi_py.ir.enums import Op, Padding, Type
from nnapi_py.ir.operand_type import Blocks, OperandType
from nnapi_py.operations.hybrid import InputQuantization

KINDS = ("float32", "float16", "int8", "uint8", "channels", "int4", "int8 blocks", "int4 blocks")
ROUNDED = (InputQuantization.SYMMETRIC, InputQuantization.ASYMMETRIC)


def weights(case, kind, shape, axis=0, block=32):
    if kind.startswith("float"):
        return case.constant(case.normal(*shape).astype(kind))
    bound = 8 if "int4" in kind else 128
    stored = case.random.integers(-bound, bound, shape).astype(np.int8)
    declared = OperandType(Type.TENSOR_QUANT8_ASYMM_SIGNED, shape, 0.0078125)
    if kind == "uint8":
        stored = stored.view(np.uint8)
        declared = declared._replace(code=Type.TENSOR_QUANT8_ASYMM, zero_point=case.pick(128, 99))
    elif "blocks" in kind:
        counts = (*shape[:-1], shape[-1] // block)
        scales = case.random.uniform(0.005, 0.02, counts).astype(case.pick("f2", "f4"))
        zero_points = case.pick(None, None, case.random.integers(-3, 4, counts))
        declared = OperandType(Type.TENSOR_BLOCKS_INT8, shape, blocks=Blocks(scales, zero_points))
    elif kind != "int8":
        scales = tuple(case.random.uniform(0.005, 0.02, shape[axis]).astype("f4").tolist())
        declared = OperandType(Type.TENSOR_QUANT8_SYMM_PER_CHANNEL, shape, 0, 0, scales, axis)
    if "int4" in kind:
        nibbles = np.append(stored, stored.flat[: stored.size % 2]).view(np.uint8) & 15
        stored = nibbles[::2] | nibbles[1::2] << 4
        declared = declared._replace(code=Type.TENSOR_QUANT4_SYMM)
    return Value(declared, stored)


def dense(case, x, matrix, mode, bias=None, activation=0):
    bias = bias or case.normal(matrix.type.dims[0])
    return case.add(Op.FULLY_CONNECTED, x, matrix, bias, activation, input_quantization=mode)


@pytest.mark.parametrize("kind", KINDS)
def test_fully_connected(isa, kind):
    for case in cases(14):
        rows, units = case.pick(1, 1, 2, 3, 5, 7, 9, 13, 70), case.pick(1, 7, 32, 48, 50, 64, 131)
        block = case.pick(3, 8, 32, 32)
        terms = block * case.pick(1, 2, 11) if "blocks" in kind else case.pick(1, 5, 64, 70, 333)
        x = case.arranged(case.normal(rows, terms) + case.pick(0, 2))
        matrix = weights(case, kind, (units, terms), block=block)
        bias = case.pick(False, False, True) and case.given(case.normal(units))
        y = dense(case, x, matrix, case.pick(*InputQuantization), bias, case.pick(0, 0, 1))
        if case.pick(True, False):
            y = case.add(Op.ADD, y, case.arranged(case.normal(rows, units)))
        case.check(case.add(Op.NEG, case.add(Op.ABS, y)) if case.pick(True, False) else y)


@pytest.mark.parametrize("kind", ("int4", "int4 blocks"))
def test_many_rows_of_int4(isa, kind):
    """Some instruction sets then unpack a panel once for all its tiles."""
    for case in cases(6):
        x = case.given(case.normal(case.pick(13, 25, 40), 96))
        matrix = weights(case, kind, (case.pick(4, 20, 50), 96))
        case.check(dense(case, x, matrix, case.pick(*ROUNDED)))


@pytest.mark.parametrize("kind", ("float32", "float16", "int8", "channels", "int4"))
def test_batch_matmul(isa, kind):
    for case in cases(8):
        rows, terms, units = case.pick(1, 6), case.pick(5, 40), case.pick(3, 40)
        flips = case.pick(True, False), case.pick(True, False)
        left = (*case.pick((), (2, 1), (2, 3)), *((terms, rows) if flips[0] else (rows, terms)))
        right = (*case.pick((), (1,), (3,)), *((units, terms) if flips[1] else (terms, units)))
        other = weights(case, kind, right, len(right) - 1 - flips[1])
        if kind == "float32" and case.pick(True, False):
            other = case.arranged(case.normal(*right))
        x, mode = case.arranged(case.normal(*left)), case.pick(*InputQuantization)
        case.check(case.add(Op.BATCH_MATMUL, x, other, *flips, input_quantization=mode))


@pytest.mark.parametrize("kind", ("int8", "uint8", "channels", "int4"))
def test_convolution(isa, kind):
    for case in cases(12):
        depth, count = case.pick(1, 3, 8, 20, 70), case.pick(2, 16, 50)
        image = case.normal(case.pick(1, 2), case.pick(5, 9), case.pick(5, 8), depth) + 1
        filter = weights(case, kind, (count, case.pick(1, 2, 3), case.pick(1, 3), depth))
        y = case.add(
            Op.CONV_2D,
            *(case.arranged(image), filter, case.normal(count)),
            padding=case.pick(*Padding),
            stride_width=case.pick(1, 2),
            stride_height=case.pick(1, 2),
            dilation_width=case.pick(1, 2),
            dilation_height=case.pick(1, 2),
            input_quantization=case.pick(*ROUNDED, *InputQuantization),
        )
        if case.pick(True, False):
            y = case.add(Op.ADD, y, case.arranged(case.normal(*y.type.dims)), 1)
        case.check(y)


@pytest.mark.parametrize("mode", ROUNDED)
@pytest.mark.parametrize(
    ("op", "shape", "settings"),
    [
        (Op.DEPTHWISE_CONV_2D, (1, 3, 3, 20), {}),
        (Op.GROUPED_CONV_2D, (6, 3, 3, 10), {"groups": 2}),
        (Op.TRANSPOSE_CONV_2D, (6, 3, 3, 20), {"output_shape": [2, 5, 7, 6]}),
    ],
)
def test_other_convolutions_round_their_input(isa, mode, op, shape, settings):
    for case in cases(3):
        axis = 3 if op is Op.DEPTHWISE_CONV_2D else 0
        x, filter = case.arranged(case.normal(2, 5, 7, 20)), weights(case, "channels", shape, axis)
        named = {"padding": Padding.SAME, "input_quantization": mode, **settings}
        assert "round" in case.check(case.add(op, x, filter, case.normal(shape[axis]), **named))


@pytest.mark.parametrize("mode", ROUNDED)
@pytest.mark.parametrize("kind", ("channels", "int4", "int4 blocks"))
def test_an_odd_row_affects_no_other(isa, kind, mode):
    case = Case(2)
    rows = case.normal(8, 64)
    rows[0], rows[1], rows[2] = 0, 1e-39, np.arange(64) / 2 - 16
    rows[3, 5], rows[4, 63], rows[5, 0] = np.nan, np.inf, -np.inf
    case.check(dense(case, case.given(rows), weights(case, kind, (20, 64)), mode))


@pytest.mark.parametrize("rows", (1, 3))
@pytest.mark.parametrize("mode", (InputQuantization.NONE, InputQuantization.SYMMETRIC))
def test_a_long_sum_of_extreme_weights_stays_accurate(isa, rows, mode):
    case, shape = Case(), (3, 70_016)
    x = case.given(np.full((rows, shape[1]), 0.7, np.float32))
    whole = OperandType(Type.TENSOR_QUANT8_ASYMM_SIGNED, shape, 0.3)
    blocks = Blocks(np.full((3, shape[1] // 32), 0.3, np.float32))
    types = whole, OperandType(Type.TENSOR_BLOCKS_INT8, shape, blocks=blocks)
    case.check(*(dense(case, x, Value(t, np.full(shape, -128, np.int8)), mode) for t in types))


def test_layers_share_a_rounded_input_and_add_their_residual():
    case = Case()
    x = case.given(case.normal(9, 64))
    first, second = (dense(case, x, weights(case, "channels", (64, 64)), ROUNDED[0]) for _ in "12")
    assert case.check(case.add(Op.ADD, first, second)) == ["round", "hybrid gemm", "hybrid gemm"]
