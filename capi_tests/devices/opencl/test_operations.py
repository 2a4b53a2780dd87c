"""Elementwise operations, reductions and moves against the reference."""

import numpy as np
import pytest

from capi_tests.devices.opencl.cases import (
    BOOL8,
    FLOAT,
    INT8,
    INT32,
    OPENCL,
    UINT8,
    Draw,
    check,
    check_model,
    for_types,
    like,
)
from capi_tests.harness import constant, output, refusal, run, temporary, tensor
from nnapi_py.ir.enums import Op, Result, Type

pytestmark = pytest.mark.usefixtures("device")
SPECIAL = [np.nan, np.inf, -np.inf, 0.0, 1e30, -1e30, 100.0, -100.0, 0.5]


def for_pairs(*pairs):
    """Each pair costs a build, so the types are spread over the operations."""
    return pytest.mark.parametrize(("op", "code"), pairs, ids=lambda member: member.name)


def broadcast_pair(draw, code, rank=None):
    shape = draw.shape(rank)
    shapes = [[draw.among(size, size, 1) for size in shape] for _ in range(2)]
    shapes[1] = shapes[1][draw.number(0, len(shape) - 1) :]
    first, second = draw.among(shapes, shapes[::-1])
    return [draw.tensor(code, first), draw.maybe_constant(draw.tensor(code, second))]


@for_pairs((Op.ADD, FLOAT), (Op.ADD, UINT8), (Op.SUB, INT8), (Op.MUL, UINT8), (Op.PRELU, INT8))
def test_arithmetic(op, code):
    draw = Draw()
    for _ in range(20):
        activation = [] if op is Op.PRELU else [draw.number(0, 3)]
        check(op, [*broadcast_pair(draw, code), *activation], draw.output(code, spread=2))


@for_pairs(
    (Op.EQUAL, BOOL8),
    (Op.NOT_EQUAL, INT8),
    (Op.LESS, FLOAT),
    (Op.LESS_EQUAL, BOOL8),
    (Op.GREATER, INT32),
    (Op.GREATER_EQUAL, UINT8),
    (Op.LOGICAL_AND, BOOL8),
    (Op.LOGICAL_OR, BOOL8),
)
def test_comparison(op, code):
    draw = Draw()
    for rank in [1, 2, 3, 4, 5, 6] * 2:
        check(op, broadcast_pair(draw, code, rank), output(BOOL8))


def test_large_integers_are_compared_exactly():
    pair = [tensor([2**31 - 1, 2**24 + 1, -(2**31)]), tensor([2**31 - 2, 2**24, -(2**31) + 1])]
    assert run(Op.GREATER, pair, output(BOOL8), OPENCL).tolist() == [1, 1, 0]


def test_logical_not_reads_any_byte_as_true():
    given = tensor([0, 1, 2, 128, 255], BOOL8)
    assert run(Op.LOGICAL_NOT, [given], output(BOOL8), OPENCL).tolist() == [1, 0, 0, 0, 0]


@for_pairs(
    (Op.RELU, FLOAT),
    (Op.RELU1, FLOAT),
    (Op.RELU6, FLOAT),
    (Op.RELU1, UINT8),
    (Op.RELU6, INT8),
    (Op.LOGISTIC, FLOAT),
    (Op.LOGISTIC, UINT8),
    (Op.TANH, FLOAT),
    (Op.TANH, INT8),
)
def test_activation(op, code):
    draw = Draw()
    fixed = {(Op.LOGISTIC, UINT8): (1 / 256, 0), (Op.TANH, INT8): (1 / 128, 0)}.get((op, code))
    for _ in range(5):
        input = draw.tensor(code, draw.shape(), draw.coding(code, spread=3))
        check(op, [input], output(code, (), *fixed) if fixed else like(input))
    if code is FLOAT:
        check(op, [tensor(SPECIAL)], output())


@for_types(UINT8, INT8)
def test_conversions(code):
    draw = Draw()
    for _ in range(5):
        check(Op.QUANTIZE, [draw.tensor(FLOAT, draw.shape())], draw.output(code))
        check(Op.DEQUANTIZE, [draw.tensor(code, draw.shape())], output())
    halves = tensor([*SPECIAL, -2.5, -1.5, -0.5, 1.5, 2.5])
    check(Op.QUANTIZE, [halves], output(code, scale=1.0, zero_point=9), steps=0)


@pytest.mark.parametrize("axis", range(3))
def test_dequantize_with_a_scale_for_each_channel(axis):
    values = Draw().tensor(INT8, (2, 3, 5)).value
    scales = tuple(np.linspace(0.1, 2, values.shape[axis]))
    code = Type.TENSOR_QUANT8_SYMM_PER_CHANNEL
    check(Op.DEQUANTIZE, [tensor(values, code, channel_scales=scales, channel_dim=axis)], output())


@for_types(FLOAT, INT8)
def test_mean(either_tuning, code):
    draw = Draw()
    for _ in range(20):
        input = draw.tensor(code, draw.shape())
        rank = len(input.dims)
        axes = constant(draw.rng.integers(-rank, rank, draw.number(1, 4)))
        check(Op.MEAN, [input, axes, draw.number(0, 1)], like(input))


def test_a_long_mean_stays_accurate(either_tuning):
    check(Op.MEAN, [tensor(np.full((1000, 1001), 0.1)), constant([0, 1]), 0], output())
    check(Op.MEAN, [tensor([[1, np.inf, 2], [1, 2, 3]]), constant([1]), 0], output())


@for_types(FLOAT, UINT8)
def test_softmax(either_tuning, code):
    draw = Draw()
    for shape in [(2, 1001), (70, 3), (130,), *(draw.shape() for _ in range(8))]:
        input = draw.tensor(code, shape, draw.coding(code, spread=3))
        result = output(code, scale=0.0 if code is FLOAT else 1 / 256)
        for axis in (0, -1):
            check(Op.SOFTMAX, [input, draw.among(0.5, 1.0, 40.0), axis], result)


def test_teams_that_work_at_the_same_time_do_not_mix():
    input = Draw().tensor(FLOAT, (20_000, 64))
    check(Op.SOFTMAX, [input, 1.0], output(dims=input.dims))
    check(Op.MEAN, [input, constant([1]), 0], output())


@for_types(FLOAT, INT32, UINT8)
def test_select(code):
    draw = Draw()
    for rank in range(1, 7):
        shape = draw.shape(rank)
        choices = [draw.maybe_constant(draw.tensor(code, shape)) for _ in range(2)]
        check(Op.SELECT, [draw.tensor(BOOL8, shape), *choices], draw.output(code))


@for_types(FLOAT, INT8)
def test_moves(either_tuning, code):
    draw = Draw()
    for _ in range(12):
        input = draw.tensor(code, draw.shape())
        shape, rank, coding = input.dims, len(input.dims), (input.scale, input.zero_point)
        check(Op.RESHAPE, [input, constant(draw.rng.permutation(shape))], like(input), steps=0)
        check(Op.EXPAND_DIMS, [input, draw.number(0, rank)], like(input), steps=0)
        check(Op.SQUEEZE, [draw.tensor(code, (*shape[:3], 1), coding), constant([-1])], like(input))
        widths = constant(draw.rng.choice([0, 0, 1, 4], (rank, 2)))
        check(Op.PAD, [input, widths], like(input), steps=0)
        check(Op.PAD_V2, [input, widths, 2.5 if code is FLOAT else -7], like(input), steps=0)
        twin = draw.maybe_constant(draw.tensor(code, shape, coding))
        check(Op.PACK, [draw.number(0, rank), input, twin, input], like(input), steps=0)
        axis = draw.number(0, rank - 1)
        longer = (*shape[:axis], draw.among(1, 3, 16), *shape[axis + 1 :])
        other = draw.maybe_constant(draw.tensor(code, longer))
        check(Op.CONCATENATION, [input, other, twin, axis], like(input))


def test_a_reshaped_tensor_keeps_its_buffer_for_as_long_as_it_is_read(client):
    x = Draw().tensor(FLOAT, (4, 16))
    doubled, flat, a, b, c = (temporary() for _ in range(5))
    model = client.model().operation(Op.ADD, [x, x, 0], [doubled])
    model.operation(Op.RESHAPE, [doubled, constant([64])], [flat])
    model.operation(Op.RELU, [flat], [a]).operation(Op.RELU1, [a], [b])
    model.operation(Op.ADD, [b, b, 0], [c]).operation(Op.RELU, [x], [temporary()])
    total = output(dims=[64])
    model.operation(Op.ADD, [c, flat, 0], [total]).operation(Op.RELU6, [total], [output()])
    check_model(model.finish())


@pytest.mark.parametrize(
    ("op", "inputs", "result", "reason"),
    [
        (
            Op.RELU,
            [tensor(np.ones(2, np.float16))],
            output(Type.TENSOR_FLOAT16),
            "not TENSOR_FLOAT16",
        ),
        (
            Op.DEQUANTIZE,
            [tensor([1], UINT8, 1.0)],
            output(Type.TENSOR_FLOAT16),
            "no TENSOR_FLOAT16",
        ),
        (Op.DEQUANTIZE, [tensor([1], UINT8, 1e-40)], output(), "too far from 1"),
        (Op.RELU, [tensor([1.0], dims=(2**14, 2**15, 1))], output(), "with padded rows"),
        (
            Op.LESS,
            [tensor(np.ones([2] * 8)), tensor(np.ones([2, 1] * 4))],
            output(BOOL8),
            "cannot broadcast [2,1,2,1,2,1,2,1]",
        ),
        (Op.MAX_POOL_2D, [tensor(np.ones([1] * 4)), 1, 2**30, 1, 1, 1, 0], output(), "stride"),
    ],
)
def test_a_refusal_names_its_reason(op, inputs, result, reason):
    error = refusal(op, inputs, result, OPENCL)
    assert (error.call, error.code) == ("Compilation_finish", Result.BAD_DATA)
    assert reason in error.message
