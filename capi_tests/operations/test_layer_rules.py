"""Rules that hold across convolutions, pools, arithmetic, activations and their kin."""

import math

import numpy as np
import pytest

from capi_tests.harness import (
    REFERENCE,
    Client,
    constant,
    output,
    refusal,
    refused,
    run,
    temporary,
    tensor,
)
from capi_tests.operations.common import BOOL8, I32, U8, failure, floats, like, rejection, typed
from nnapi_py.ir.enums import Op, Padding, Result

ONE = constant(np.ones((1, 1, 1, 1)))
POOL = [Padding.VALID, 1, 1, 1, 1, 0]
UP_TO_RANK_4 = {
    **{op: [] for op in (Op.RELU, Op.RELU1, Op.RELU6, Op.LOGISTIC, Op.TANH, Op.L2_NORMALIZATION)},
    **{op: [ONE, 0] for op in (Op.ADD, Op.SUB, Op.MUL, Op.DIV)},
    Op.SOFTMAX: [1.0],
    Op.LOCAL_RESPONSE_NORMALIZATION: [1, 1.0, 1.0, 1.0],
}
ANY_RANK = {
    **{op: [ONE] for op in (Op.MAXIMUM, Op.MINIMUM, Op.POW, Op.PRELU)},
    Op.HARD_SWISH: [],
    Op.ELU: [1.0],
    Op.LOG_SOFTMAX: [1.0, -1],
    Op.CAST: [],
}
# What follows the input, the weights and the bias.
WEIGHTED = {
    Op.CONV_2D: [Padding.VALID, 1, 1, 0],
    Op.DEPTHWISE_CONV_2D: [Padding.VALID, 1, 1, 1, 0],
    Op.GROUPED_CONV_2D: [Padding.VALID, 1, 1, 1, 0, False],
    Op.TRANSPOSE_CONV_2D: [0, 0, 0, 0, 1, 1, 0, False],
    Op.FULLY_CONNECTED: [0],
}


@pytest.mark.parametrize("op", UP_TO_RANK_4)
def test_rank_5_is_refused(op):
    message = rejection(op, [floats(1, 3, 2, 2, 5), *UP_TO_RANK_4[op]])
    assert f"({op.name}): input 0 has rank 5 [1,3,2,2,5]; at most rank 4 is allowed" in message


@pytest.mark.parametrize("op", ANY_RANK)
def test_rank_5_is_allowed(op):
    assert run(op, [floats(1, 3, 2, 2, 5), *ANY_RANK[op]], output()).shape == (1, 3, 2, 2, 5)


@pytest.mark.parametrize(
    ("op", "parameters", "required"),
    [
        (Op.LOGISTIC, [], "scale 0.00390625, zero point 0"),
        (Op.SOFTMAX, [1.0], "scale 0.00390625, zero point 0"),
        (Op.TANH, [], "scale 0.0078125, zero point 128"),
        (Op.L2_NORMALIZATION, [], "scale 0.0078125, zero point 128"),
        *((op, [], "scale 0.5, zero point 3") for op in (Op.RELU, Op.RELU1, Op.RELU6)),
        (Op.AVERAGE_POOL_2D, POOL, "scale 0.5, zero point 3"),
        (Op.MAX_POOL_2D, POOL, "scale 0.5, zero point 3"),
        (Op.RESIZE_BILINEAR, [1, 1], "scale 0.5, zero point 3"),
        (Op.RESIZE_NEAREST_NEIGHBOR, [1, 1, False], "scale 0.5, zero point 3"),
    ],
)
def test_a_fixed_output_quantisation_is_held_at_compute(op, parameters, required):
    message = failure(op, [typed([[[[1]]]], U8), *parameters], output(U8, (), 0.25))
    assert f"output 0 has scale 0.25, zero point 0; it must have {required}" in message


def weighted_inputs(op, input_scale, bias_scale, dims=None):
    ones = np.ones((1, 1) if op is Op.FULLY_CONNECTED else (1, 1, 1, 1))
    operands = [tensor(ones, U8, input_scale, dims=dims), constant(ones, U8, 0.25)]
    return [*operands, constant([0], I32, bias_scale), *WEIGHTED[op]]


@pytest.mark.parametrize("op", WEIGHTED)
@pytest.mark.parametrize("dims", [None, ()])
def test_a_wrong_bias_scale_warns_at_finish_and_fails_at_compute(client, capfd, op, dims):
    problem = "input 2 (bias) has scale 0.5; it must have 0.125, the product of the scales"
    model = client.model().operation(op, weighted_inputs(op, 0.5, 0.5, dims), [like(U8)]).finish()
    assert problem in capfd.readouterr().err
    error = refused(model.compile().run)
    assert (error.call, error.code) == ("Execution_compute", Result.OP_FAILED)
    assert problem in error.message


@pytest.mark.parametrize("op", WEIGHTED)
def test_a_scale_must_be_finite(op):
    message = failure(op, weighted_inputs(op, math.inf, math.inf), like(U8))
    assert "input 0 has scale inf; it must be finite" in message


@pytest.mark.parametrize(
    ("op", "parameters", "shape"),
    [
        *((op, UP_TO_RANK_4[op], (0, 2, 2, 1)) for op in (Op.ADD, Op.DIV, Op.TANH, Op.SOFTMAX)),
        *((op, ANY_RANK[op], (0, 2, 2, 1)) for op in (Op.HARD_SWISH, Op.ELU)),
        *(
            (op, [ONE, constant([0.0]), *WEIGHTED[op]], (0, 2, 2, 1))
            for op in (Op.CONV_2D, Op.DEPTHWISE_CONV_2D, Op.TRANSPOSE_CONV_2D)
        ),
        (Op.FULLY_CONNECTED, [constant(np.ones((3, 4))), constant(np.ones(3)), 0], (0, 3)),
        (Op.MAX_POOL_2D, [Padding.VALID, 1, 1, 2, 2, 0], (0, 1, 1, 1)),
        (Op.RESIZE_BILINEAR, [3, 4], (0, 4, 3, 1)),
    ],
)
def test_zero_batches_pass_through(op, parameters, shape):
    assert on_empty_image(0, op, parameters).shape == shape


@pytest.mark.parametrize("axis", [1, 2, 3])
@pytest.mark.parametrize(
    ("op", "parameters"),
    [
        (Op.CONV_2D, [ONE, constant([0.0]), *WEIGHTED[Op.CONV_2D]]),
        (Op.AVERAGE_POOL_2D, POOL),
        (Op.RESIZE_BILINEAR, [3, 4]),
    ],
)
def test_only_the_batches_of_an_image_may_be_zero(op, parameters, axis):
    assert "only its batches may be 0" in refused(on_empty_image, axis, op, parameters).message


def on_empty_image(axis, op, parameters):
    """Run an operation on a temporary of shape [1,2,2,1], cut to nothing along one axis."""
    shape, empty = np.array([1, 2, 2, 1]), temporary()
    begin = constant(shape * (np.arange(4) == axis))
    with Client() as client:
        model = client.model()
        model.operation(Op.SLICE, [floats(*shape), begin, constant([-1] * 4)], [empty])
        model.operation(op, [empty, *parameters], [output()])
        return model.finish().compile(REFERENCE).run()[0]


IMAGE, BYTES = floats(1, 1, 1, 1), typed([[[[1]]]], U8)
FLOAT_IMAGE, BYTE_IMAGE = output(dims=[1] * 4), output(U8, [1] * 4, 0.5, 3)
CONV = [IMAGE, ONE, constant([0.0]), *WEIGHTED[Op.CONV_2D]]


@pytest.mark.parametrize(
    ("level", "op", "inputs", "result"),
    [
        (1, Op.CONV_2D, CONV, FLOAT_IMAGE),
        (3, Op.CONV_2D, [*CONV, False], FLOAT_IMAGE),
        (1, Op.CONV_2D, weighted_inputs(Op.CONV_2D, 1.0, 0.25), BYTE_IMAGE),
        (3, Op.CONV_2D, weighted_inputs(Op.CONV_2D, 2.0, 0.5), BYTE_IMAGE),
        (1, Op.ADD, [BYTES, BYTES, 0], BYTE_IMAGE),
        (4, Op.ADD, [tensor([1]), tensor([1]), 0], output(I32, [1])),
        (2, Op.SUB, [IMAGE, ONE, 0], FLOAT_IMAGE),
        (3, Op.SUB, [BYTES, BYTES, 0], BYTE_IMAGE),
        (1, Op.SOFTMAX, [floats(1, 2), 1.0], output(dims=[1, 2])),
        (3, Op.SOFTMAX, [floats(2), 1.0], output(dims=[2])),
        (3, Op.L2_NORMALIZATION, [floats(1, 2)], output(dims=[1, 2])),
        (1, Op.RESIZE_BILINEAR, [IMAGE, 1, 1], FLOAT_IMAGE),
        (3, Op.RESIZE_BILINEAR, [IMAGE, 1.0, 1.0], FLOAT_IMAGE),
        (3, Op.RESIZE_BILINEAR, [BYTES, 1, 1], BYTE_IMAGE),
        (4, Op.RESIZE_BILINEAR, [IMAGE, 1, 1, False, True], FLOAT_IMAGE),
        (3, Op.CAST, [floats(1)], output(I32, [1])),
        (4, Op.CAST, [tensor([True])], output(BOOL8, [1])),
        (6, Op.BATCH_MATMUL, [IMAGE, ONE, False, False], FLOAT_IMAGE),
    ],
)
def test_the_lowest_feature_level(monkeypatch, level, op, inputs, result):
    monkeypatch.setenv("NNAPI_PY_FEATURE_LEVEL", str(level))
    assert run(op, inputs, result).shape == result.dims
    if level > 1:
        monkeypatch.setenv("NNAPI_PY_FEATURE_LEVEL", str(level - 1))
        assert f"level {level}" in refusal(op, inputs, result).message


@pytest.mark.parametrize("op", [op for op in WEIGHTED if op is not Op.FULLY_CONNECTED])
def test_a_wrong_bias_shape_warns_at_finish_while_the_batch_is_unknown(client, capfd, op):
    inputs = weighted_inputs(op, 0.5, 0.125, dims=(0, 1, 1, 1))
    inputs[2] = constant([0, 0], I32, 0.125)
    client.model().operation(op, inputs, [like(U8)]).finish()
    assert "input 2 (bias) has shape [2]; it must be [1]" in capfd.readouterr().err
