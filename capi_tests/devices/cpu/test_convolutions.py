import math

import numpy as np
import pytest

from capi_tests.devices.cpu.networks import CHANNELS, CPU, Network, each_kind, ints, networks
from capi_tests.harness import constant, tensor
from nnapi_py.devices.cpu.steps import expansion, integer_winograd
from nnapi_py.ir.enums import Op

pytestmark = pytest.mark.usefixtures("isa")
SAME, VALID = 1, 2


def window(net, sizes, strides=None, dilations=(1, 1)):
    """The height and width of an input, and the operands for padding and strides."""
    strides = strides or (net.pick(1, 1, 2, 3), net.pick(1, 1, 2, 3))
    extents = [(size - 1) * dilation + 1 for size, dilation in zip(sizes, dilations, strict=True)]
    pads = [[net.between(0, extent - 1) for _ in "ab"] for extent in extents]
    image = [
        max(1, e - sum(pad)) + net.between(0, 13) for e, pad in zip(extents, pads, strict=True)
    ]
    padding = net.pick([SAME], [*pads[1], *pads[0]])
    return image, [*padding, strides[1], strides[0]]


def convolve(net, image, shape, *operands, op=Op.CONV_2D, **options):
    weights, bias, quantization = net.weights(image, shape, **options)
    return net.add(op, image, weights, bias, *operands, **quantization)


@each_kind
@pytest.mark.parametrize("variable", [False, True])
def test_dense(kind, variable):
    for net in networks(kind, 10 if variable else 30):
        sizes = net.pick((1, 1), (1, 1), (3, 3), (5, 5), (1, 7), (2, 4))
        dilations, nchw = (net.pick(1, 1, 2), net.pick(1, 1, 3)), net.pick(False, True)
        size, sliding = window(net, sizes, dilations=dilations)
        inputs, outputs = net.pick(*CHANNELS), net.pick(*CHANNELS, 100)
        image = net.image((net.pick(1, 1, 3), *size, inputs), nchw)
        operands = (*sliding, net.between(0, 3), nchw, *dilations[::-1])
        result = convolve(net, image, (outputs, *sizes, inputs), *operands, variable=variable)
        net.check(result, tolerance=1e-4 if sizes == (3, 3) else 1e-5)


def test_winograd_with_a_residual():
    for net in networks("float32", 16):
        inputs, outputs = net.pick(8, 16, 20, 40, 70), net.pick(7, 16, 40, 64, 100)
        pixels = (net.pick(1, 2), net.between(5, 30), net.between(5, 30))
        result = convolve(
            net, net.arranged((*pixels, inputs)), (outputs, 3, 3, inputs), SAME, 1, 1, 0
        )
        narrower = net.between(0, outputs - 1) * net.pick(0, 1)
        branch = net.arranged((*pixels, outputs - narrower))
        branch = net.add(Op.PAD, branch, constant([[0, 0], [0, 0], [0, 0], [0, narrower]]))
        net.check(net.add(Op.RELU, net.add(Op.ADD, branch, result, 0)), tolerance=1e-4)


@pytest.fixture
def as_direct(monkeypatch):
    """Holds a quantised 3x3 convolution by Winograd's method to a direct one, bit for bit."""

    def check(net, result):
        monkeypatch.setattr(integer_winograd, "_LEAST_SPEEDUP", math.inf)
        expected = net.run(CPU, result)
        monkeypatch.setattr(integer_winograd, "_LEAST_SPEEDUP", 0)
        np.testing.assert_array_equal(net.run(CPU, result), expected)

    return check


@pytest.mark.parametrize("kind", ["uint8", "int8"])
def test_quantised_winograd_is_exact(kind, as_direct, monkeypatch):
    for net in networks(kind, 16):
        monkeypatch.setenv("NNAPI_PY_THREADS", net.pick("1", "3"))
        size, sliding = window(net, (3, 3), (1, 1))
        inputs, outputs = net.pick(*CHANNELS), net.pick(*CHANNELS, 100)
        image = net.arranged((net.pick(1, 3), size[0] + net.pick(0, 20), size[1], inputs))
        as_direct(net, convolve(net, image, (outputs, 3, 3, inputs), *sliding, net.between(0, 3)))


# The largest sums that it takes, the smallest that it must leave, and then the same for weights.
@pytest.mark.parametrize(("inputs", "weight"), [(229, 127), (232, 127), (8, 227), (8, 228)])
def test_quantised_winograd_at_the_ends_of_its_range(inputs, weight, as_direct):
    net = Network("uint8")
    pixels = np.repeat(np.array([0, 255], np.uint8), 6 * 6 * inputs).reshape(2, 6, 6, inputs)
    image = tensor(pixels, scale=1.0, zero_point=128)
    weights = constant(np.full((2, 3, 3, inputs), weight, np.uint8), scale=1.0, zero_point=0)
    bias = constant(np.array([0, 2**30], np.int32), scale=1.0)
    output = {"scale": 10.0 * inputs * weight, "zero_point": 128}
    as_direct(net, net.add(Op.CONV_2D, image, weights, bias, VALID, 1, 1, 0, **output))


@each_kind
def test_depthwise(kind):
    for net in networks(kind, 50):
        side, stride, dilation = net.pick(3, 3, 5, 7), net.pick(1, 2), net.pick(1, 1, 2, 3)
        sizes, strides, dilations = (
            (side, side),
            (stride, stride),
            (dilation, net.pick(dilation, 1)),
        )
        if net.pick(True, False, False, False):
            sizes, strides = (net.between(1, 4), net.between(1, 9)), None
        size, sliding = window(net, sizes, strides, dilations)
        channels, multiplier, nchw = (
            net.pick(*CHANNELS),
            net.pick(1, 1, 1, 2, 3),
            net.pick(False, True),
        )
        image = net.image((net.pick(1, 1, 2), *size, channels), nchw)
        operands = (*sliding, multiplier, net.between(0, 3), nchw, *dilations[::-1])
        shape = (1, *sizes, channels * multiplier)
        net.check(convolve(net, image, shape, *operands, op=Op.DEPTHWISE_CONV_2D, channel_axis=3))


@each_kind
def test_grouped(kind):
    for net in networks(kind, 15):
        sizes, nchw = net.pick((1, 1), (3, 3), (2, 3)), net.pick(False, True)
        size, sliding = window(net, sizes)
        groups, inputs, outputs = net.pick(1, 2, 3, 9), net.pick(1, 3, 4, 16), net.pick(1, 2, 6, 16)
        image = net.image((net.pick(1, 2), *size, groups * inputs), nchw)
        operands = (*sliding, groups, net.between(0, 3), nchw)
        shape = (groups * outputs, *sizes, inputs)
        net.check(convolve(net, image, shape, *operands, op=Op.GROUPED_CONV_2D))


@each_kind
def test_transposed(kind):
    for net in networks(kind, 15):
        sizes, nchw = (net.between(1, 5), net.between(1, 5)), net.pick(False, True)
        inputs, outputs = net.pick(*CHANNELS), net.pick(*CHANNELS)
        image = net.image((net.pick(1, 2), net.between(2, 7), net.between(2, 7), inputs), nchw)
        padding = [net.between(0, size // 2) for size in sizes[::-1] for _ in "ab"]
        operands = (*padding, net.between(1, 3), net.between(1, 3), net.between(0, 3), nchw)
        net.check(
            convolve(net, image, (outputs, *sizes, inputs), *operands, op=Op.TRANSPOSE_CONV_2D)
        )


@each_kind
def test_fully_connected(kind):
    for net in networks(kind, 20):
        rows, terms, units = (
            net.pick(1, 1, 2, 7, 30),
            net.pick(*CHANNELS, 600),
            net.pick(*CHANNELS, 130),
        )
        values = net.arranged(net.pick((rows, terms), (rows, 1, terms), (1, terms, rows)))
        options = {"op": Op.FULLY_CONNECTED, "variable": net.pick(False, False, True)}
        net.check(
            convolve(net, values, (units, terms), net.between(0, 3), per_channel=False, **options)
        )


@pytest.mark.parametrize("kind", ["float32", "int8"])
def test_batch_matmul(kind):
    for net in networks(kind, 25):
        batches = net.pick((), (1,), (3,), (2, 2))
        rows, terms, columns = (net.pick(*CHANNELS) for _ in range(3))
        swaps = net.pick(False, True), net.pick(False, True)
        left = net.arranged((*batches, *((terms, rows) if swaps[0] else (rows, terms))))
        shape = (*batches, *((columns, terms) if swaps[1] else (terms, columns)))
        right = net.pick(net.arranged, net.arranged, net.constant)(shape)
        net.check(
            net.add(Op.BATCH_MATMUL, left, right, *swaps, **net.quantization(0.5 * terms**0.5))
        )


@pytest.mark.parametrize("zero_point", [0, 1, 127, 128, 255])
@pytest.mark.parametrize("op", [Op.CONV_2D, Op.DEPTHWISE_CONV_2D])
def test_uint8_weights_at_the_ends_of_their_range(op, zero_point):
    net = Network("uint8")
    image = net.input((1, 9, 9, 40))
    shape, extra = ((40, 3, 3, 40), ()) if op is Op.CONV_2D else ((1, 3, 3, 40), (1,))
    values = net.random.choice(np.array([0, 255], np.uint8), shape)
    weights = constant(values, scale=0.5, zero_point=zero_point)
    bias = constant(np.zeros(40, np.int32), scale=image.scale * 0.5)
    scale = 20.0 if op is Op.CONV_2D else 2.0
    net.check(net.add(op, image, weights, bias, SAME, 1, 1, *extra, 0, scale=scale, zero_point=128))


@each_kind
def test_a_separate_pad_and_activation(kind):
    for net in networks(kind, 6):
        nchw = net.pick(False, True)
        widths = [[net.between(0, 4), net.between(0, 4)] for _ in "yx"]
        widths = [[0, 0], [0, 0], *widths] if nchw else [[0, 0], *widths, [0, 0]]
        image = net.add(Op.PAD, net.image((1, 9, 8, 20), nchw), constant(widths))
        sliding = (VALID, *[net.pick(1, 2)] * 2)
        dense = convolve(net, image, (9, 3, 3, 20), *sliding, 0, nchw)
        options = {"op": Op.DEPTHWISE_CONV_2D, "channel_axis": 3}
        each = convolve(net, image, (1, 3, 3, 20), *sliding, 1, 0, nchw, **options)
        net.check(net.add(Op.RELU6, dense), net.add(Op.RELU1, each), tolerance=1e-4)


def test_float16_is_computed_in_float32():
    net = Network("float16")
    image = net.arranged((1, 6, 7, 19))
    net.check(net.add(Op.RESHAPE, convolve(net, image, (5, 2, 2, 19), SAME, 1, 1, 0), ints(-1)))


@each_kind
def test_an_expansion_too_large_for_the_cache(kind, monkeypatch):
    monkeypatch.setattr(expansion, "_SMALLEST_IMAGE_BYTES", 0)
    monkeypatch.setattr(expansion, "_SCRATCH_BYTES", 0)
    for net in networks(kind, 12):
        side, channels = net.pick(2, 3, 3, 5), net.pick(*CHANNELS, 100)
        size, sliding = window(net, (side, side), [net.pick(1, 2, 3)] * 2)
        image = net.input((net.pick(1, 2), size[0] + 20, size[1], 3))
        wide = convolve(net, image, (channels, 1, 1, 3), VALID, 1, 1, 0)
        wide = net.add(Op.HARD_SWISH, wide) if net.pick(True, False) else wide
        options = {"op": Op.DEPTHWISE_CONV_2D, "channel_axis": 3}
        result = convolve(net, wide, (1, side, side, channels), *sliding, 1, 0, **options)
        result = net.add(Op.HARD_SWISH, result) if net.pick(True, False) else result
        # With the image between as an output too, the steps cannot be joined.
        np.testing.assert_array_equal(net.run(CPU, result)[0], net.run(CPU, wide, result)[1])


@each_kind
def test_a_function_after_a_convolution(kind):
    for net in networks(kind, 6):
        shape = (net.pick(*CHANNELS), 2, 2, 9)
        sums = convolve(net, net.arranged((2, 5, 9, 9)), shape, SAME, 1, 1, 0)
        result = net.add(Op.HARD_SWISH, sums)
        np.testing.assert_array_equal(net.run(CPU, result)[0], net.run(CPU, sums, result)[1])
