import pytest

from capi_tests.devices.cpu.networks import CHANNELS, each_kind, ints, networks
from capi_tests.devices.cpu.test_convolutions import window
from nnapi_py.ir.enums import Op, Type

pytestmark = pytest.mark.usefixtures("isa")


def any_shape(net):
    return [net.pick(1, 2, 3, 7, 16, 21, 40) for _ in range(net.between(1, 3))] + [3] * net.pick(
        0, 1
    )


@each_kind
def test_pools(kind):
    ops = [Op.AVERAGE_POOL_2D, Op.MAX_POOL_2D] + [Op.L2_POOL_2D] * (kind == "float32")
    for net in networks(kind, 24):
        sizes, nchw = net.pick((2, 2), (3, 3), (1, 4), (7, 5)), net.pick(False, True)
        size, sliding = window(net, sizes)
        image = net.image((net.pick(1, 2), *size, net.pick(*CHANNELS)), nchw)
        net.check(net.add(net.pick(*ops), image, *sliding, *sizes[::-1], net.between(0, 3), nchw))


@each_kind
def test_resizes(kind):
    for net in networks(kind, 20):
        op, nchw = net.pick(Op.RESIZE_BILINEAR, Op.RESIZE_NEAREST_NEIGHBOR), net.pick(False, True)
        shape = (net.pick(1, 2), net.between(1, 12), net.between(1, 12), net.pick(*CHANNELS))
        alignment = net.pick((False, False), (True, False), (False, True))
        size = net.between(1, 30), net.between(1, 30)
        net.check(net.add(op, net.image(shape, nchw), *size, nchw, *alignment))


@each_kind
def test_reductions(kind):
    ops = [Op.MEAN, Op.MEAN, Op.REDUCE_MAX, Op.REDUCE_MIN] + [Op.REDUCE_SUM] * (kind == "float32")
    for net in networks(kind, 40):
        op, shape, keep = net.pick(*ops), any_shape(net), net.pick(False, True)
        axes = ints(*net.random.integers(len(shape), size=net.between(1, 3)))
        values = net.arranged(shape)
        if not net.quantized:  # A sum near zero would leave no room for rounding.
            values = net.add(Op.ABS, values)
        net.check(net.add(op, values, axes, int(keep) if op is Op.MEAN else keep))


@each_kind
def test_softmax(kind):
    scaling = {"scale": 1 / 256, "zero_point": -128 * (kind == "int8")} if "int" in kind else {}
    for net in networks(kind, 20):
        shape = any_shape(net)
        operands = net.arranged(shape), net.pick(1.0, 0.3, 50.0), net.between(-1, len(shape) - 1)
        net.check(net.add(Op.SOFTMAX, *operands, **scaling))


@each_kind
def test_arg_extremes_take_the_first_of_equals(kind):
    for net in networks(kind, 24):
        shape = any_shape(net)
        values = net.add(net.pick(Op.RELU1, Op.RELU), net.arranged(shape))
        op, axis = net.pick(Op.ARGMAX, Op.ARGMIN), net.between(-1, len(shape) - 1)
        net.check_exactly(net.add(op, values, axis, code=Type.TENSOR_INT32))
