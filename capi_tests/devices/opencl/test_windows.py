"""Convolutions and pools against the reference, on shapes that end in partial vectors and tiles."""

import math

import numpy as np
import pytest

from capi_tests.devices.opencl.cases import (
    AWKWARD,
    FLOAT,
    INT8,
    INT32,
    UINT8,
    Draw,
    check,
    check_model,
    for_types,
    like,
)
from capi_tests.harness import constant, output, temporary, tensor
from nnapi_py.ir.enums import Op, Type

pytestmark = pytest.mark.usefixtures("device")


def image_and_window(draw, code, taps, dilations=(1, 1)):
    """An image, the paddings and strides for a filter of [height, width], and the layout."""
    extents = [(size - 1) * dilation + 1 for size, dilation in zip(taps, dilations, strict=True)]
    height, width = (extent + draw.number(0, 9) for extent in extents)
    batches, depth, nchw = draw.number(1, 2), draw.among(*AWKWARD), draw.among(False, False, True)
    shape = (batches, depth, height, width) if nchw else (batches, height, width, depth)
    explicit = [draw.number(0, extents[axis] - 1) for axis in (1, 1, 0, 0)]
    padding = draw.among([1], [2], explicit)
    return draw.tensor(code, shape), depth, [*padding, draw.number(1, 3), draw.number(1, 3)], nchw


def filter_and_bias(draw, image, shape, axis, per_channel=False):
    channels = shape[axis]
    if image.code is FLOAT:
        # As in a trained layer, the sums are about as large as the bounds of an activation.
        filter = tensor(draw.rng.normal(size=shape) / math.sqrt(math.prod(shape) / channels))
        pair = filter, draw.tensor(FLOAT, [channels])
    elif per_channel:
        scales = tuple(draw.rng.uniform(0.01, 0.03, channels))
        values, code = draw.tensor(INT8, shape).value, Type.TENSOR_QUANT8_SYMM_PER_CHANNEL
        filter = tensor(values, code, channel_scales=scales, channel_dim=axis)
        pair = filter, tensor(draw.rng.integers(-9000, 9000, channels))
    else:
        filter = draw.tensor(image.code, shape)
        biases = draw.rng.integers(-9000, 9000, channels)
        pair = filter, tensor(biases, INT32, image.scale * filter.scale)
    return [draw.maybe_constant(operand) for operand in pair]


@pytest.mark.parametrize(
    ("either_tuning", "code"),
    [("gpu", FLOAT), ("gpu", UINT8), ("native", FLOAT), ("native", INT8)],
    indirect=["either_tuning"],
    ids=lambda value: getattr(value, "name", value),
)
@pytest.mark.parametrize("op", [Op.CONV_2D, Op.DEPTHWISE_CONV_2D], ids=lambda op: op.name)
def test_convolution(either_tuning, op, code):
    draw = Draw()
    for _ in range(25):
        taps, dilations = ([draw.number(1, most) for _ in range(2)] for most in (4, 2))
        image, depth, window, nchw = image_and_window(draw, code, taps, dilations)
        if op is Op.CONV_2D:
            shape, axis = (draw.among(*AWKWARD), *taps, depth), 0
        else:
            window.append(draw.among(1, 1, 2, 3))
            shape, axis = (1, *taps, depth * window[-1]), 3
        weights = filter_and_bias(draw, image, shape, axis, draw.among(False, True))
        last = [draw.among(0, 0, 0, 1, 2, 3), nchw, *dilations[::-1]]
        result = draw.output(code, spread=2 * math.sqrt(math.prod(shape) / shape[axis]))
        check(op, [image, *weights, *window, *last], result)


@for_types(FLOAT, UINT8)
def test_fully_connected(code):
    draw = Draw()
    for _ in range(20):
        rows, terms, units = draw.among(1, 2, 3, 9), draw.among(*AWKWARD, 1001), draw.among(3, 32)
        input = draw.tensor(code, draw.among((rows, terms), (1, terms, rows), (rows, terms, 1, 1)))
        weights = filter_and_bias(draw, input, (units, terms), 0)
        check(Op.FULLY_CONNECTED, [input, *weights, 0], draw.output(code, 2 * math.sqrt(terms)))


def test_the_longest_quantized_sum_stays_within_a_step():
    terms = 2**31 // 255**2  # Any more could overflow Android's 32-bit sum.
    levels = np.array([[255], [253], [201], [129]]).repeat(terms, axis=1)
    input, weights = tensor(levels, UINT8, 1.0), constant(levels, UINT8, 1.0)
    bias = constant([0] * 4, INT32, 1.0)
    check(Op.FULLY_CONNECTED, [input, weights, bias, 0], output(UINT8, scale=2.0**23))


@pytest.mark.parametrize(
    ("op", "code"),
    [
        (Op.AVERAGE_POOL_2D, FLOAT),
        (Op.AVERAGE_POOL_2D, UINT8),
        (Op.MAX_POOL_2D, FLOAT),
        (Op.MAX_POOL_2D, INT8),
        (Op.L2_POOL_2D, FLOAT),
    ],
    ids=lambda member: member.name,
)
def test_pool(op, code):
    draw = Draw()
    for _ in range(12):
        taps = [draw.number(1, 5), draw.number(1, 5)]
        image, _, window, nchw = image_and_window(draw, code, taps)
        check(op, [image, *window, *taps[::-1], draw.among(0, 0, 1, 2, 3), nchw], like(image))


def test_nan_in_the_padding_never_reaches_a_sum(client):
    draw = Draw()
    # PAD_V2 first fills whole rows with its value, so that the padding keeps it.
    given, image = draw.tensor(FLOAT, (1, 3, 3, 3)), temporary()
    model = client.model().operation(Op.PAD_V2, [given, constant([[0, 0]] * 4), np.nan], [image])
    weights = filter_and_bias(draw, given, (5, 2, 2, 3), 0)
    check_model(model.operation(Op.CONV_2D, [image, *weights, 1, 1, 1, 0], [output()]).finish())
