"""Each result is checked as it leaves, and again after a kernel has read it."""

import math

import pytest

from capi_tests.devices.cpu.networks import CHANNELS, each_kind, ints, networks
from capi_tests.harness import constant, temporary
from nnapi_py.ir.enums import Op

pytestmark = pytest.mark.usefixtures("isa")


def image_shape(net):
    return [net.pick(1, 1, 2), net.between(1, 6), net.pick(1, 4, 9, 20), net.pick(*CHANNELS)]


def check(net, image, steps=0):
    results = net.pick([image], [net.in_blocks(image)], [image, net.in_blocks(image)])
    net.check(*results, tolerance=0, steps=steps)


@each_kind
def test_reshape_and_transpose(kind):
    for net in networks(kind, 30):
        shape = image_shape(net)
        merged = [shape[0], 1, shape[1] * shape[2], shape[3]]
        wanted = net.pick(merged, shape[::-1], [1, 1, 1, math.prod(shape)], [*shape[:2], -1, 1])
        result = net.add(Op.RESHAPE, net.arranged(shape), ints(*wanted))
        check(net, net.add(Op.TRANSPOSE, result, ints(*net.random.permutation(4))))


@each_kind
def test_strided_slice(kind):
    for net in networks(kind, 20):
        shape, steps = image_shape(net), [net.pick(1, 1, 2, -1, -3) for _ in range(4)]
        begin = ints(*(net.between(0, size - 1) for size in shape))
        operands = (begin, ints(0, 0, 0, 0), ints(*steps), 0, 15, 0)
        check(net, net.add(Op.STRIDED_SLICE, net.arranged(shape), *operands))


@each_kind
def test_concatenation(kind):
    for net in networks(kind, 40):
        shape, axis, shared = image_shape(net), net.pick(3, 3, 3, 0, 1, 2), net.quantization()
        parts = []
        for _ in range(net.between(1, 3)):
            shape[axis] = net.pick(16, 16, 32, 5, 8) if axis == 3 else net.between(1, 3)
            part = net.arranged(shape, **net.pick(shared, shared, net.quantization()))
            parts += [net.pick(part, net.add(Op.RELU, part), net.in_blocks(part))] * net.pick(
                1, 1, 2
            )
        result = net.add(Op.CONCATENATION, *parts, axis, **shared)
        if net.pick(True, False):
            result = net.add(Op.CONCATENATION, result, net.in_blocks(result), axis)
        net.check_exactly(result, *net.pick([], [net.in_blocks(parts[0])], [parts[-1]]))


@each_kind
def test_split_and_pack(kind):
    for net in networks(kind, 12):
        shape, axis = image_shape(net)[1:], net.between(0, 2)
        shape[axis] *= 3
        whole = net.arranged(shape)
        parts = [temporary(whole.code, (), whole.scale, whole.zero_point) for _ in range(3)]
        net.operations.append((Op.SPLIT, [whole, axis, 3], parts))
        check(net, net.add(Op.PACK, net.between(0, 3), *parts[::-1], like=whole))


@each_kind
def test_tile(kind):
    for net in networks(kind, 20):
        shape = [net.pick(1, 2, 5, 17) for _ in range(net.between(1, 4))]
        multiples = ints(*(net.pick(1, 1, 2, 3) for _ in shape))
        net.check_exactly(net.add(Op.TILE, net.arranged(shape), multiples))


@each_kind
def test_pads(kind):
    for net in networks(kind, 24):
        shape, op = image_shape(net), net.pick(Op.PAD, Op.PAD_V2, Op.MIRROR_PAD)
        most = [min(size - 1, 3) if op is Op.MIRROR_PAD else 3 for size in shape]
        widths = constant(
            [[net.between(0, limit) * net.pick(0, 1) for _ in "ab"] for limit in most]
        )
        extra = {
            Op.PAD: [],
            Op.PAD_V2: [7 if net.quantized else -1.5],
            Op.MIRROR_PAD: [net.pick(0, 1)],
        }
        check(net, net.add(op, net.arranged(shape), widths, *extra[op]))


@each_kind
def test_exchanges_of_pixels_channels_and_batches(kind):
    for net in networks(kind, 15):
        nchw = net.pick(False, True)
        image = net.image((4, 4, 4 * net.between(1, 2), 4 * net.pick(1, 3, 16)), nchw)
        op, *operands = [
            (Op.DEPTH_TO_SPACE, 2, nchw),
            (Op.SPACE_TO_DEPTH, 2, nchw),
            (Op.BATCH_TO_SPACE_ND, ints(2, 2), nchw),
            (Op.SPACE_TO_BATCH_ND, ints(3, 2), constant([[1, 1], [0, 2]]), nchw),
            (Op.CHANNEL_SHUFFLE, 2, net.between(0, 3)),
        ][net.seed % 5]
        check(net, net.add(op, image, *operands))
