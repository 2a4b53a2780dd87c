import numpy as np
import pytest

from capi_tests.devices.cpu.networks import CHANNELS, CPU, Network, each_kind, networks
from capi_tests.harness import REFERENCE, tensor
from nnapi_py.ir.enums import Op, Type

pytestmark = pytest.mark.usefixtures("isa")
CODES = {
    "float32": Type.TENSOR_FLOAT32,
    "float16": Type.TENSOR_FLOAT16,
    "int32": Type.TENSOR_INT32,
    "uint8": Type.TENSOR_QUANT8_ASYMM,
    "int8": Type.TENSOR_QUANT8_ASYMM_SIGNED,
}
AWKWARD = [0, -0.0, 1e-8, -6e-8, 1e-3, 0.29, -0.31, 1, 2.5, -20, 88, -104, 255.9, 65519, 65520, 3e9]


def any_shape(net):
    return [net.pick(1, 2), net.between(1, 9), net.pick(1, 5, 16), net.pick(*CHANNELS)][
        net.between(0, 3) :
    ]


@each_kind
def test_broadcast_arithmetic(kind):
    fused = [Op.ADD, Op.SUB, Op.MUL] + [Op.DIV] * (kind == "float32")
    for net in networks(kind, 70):
        op, shape = net.pick(*fused, Op.MAXIMUM, Op.MINIMUM, Op.PRELU), any_shape(net)
        narrow = [net.pick(size, 1) for size in shape][net.between(0, len(shape) - 1) :]
        wide = net.pick(shape, shape, [net.pick(size, 1) for size in shape])
        operands = [
            net.arranged(wide),
            net.pick(net.arranged, net.constant)(net.pick(shape, narrow)),
        ]
        extra = [net.between(0, 3)] if op in fused else []
        net.check(net.add(op, *operands[:: net.pick(1, -1)], *extra, **net.quantization(0.1)))


@each_kind
def test_activations(kind):
    shift = 128 * (kind == "uint8")
    for net in networks(kind, 18):
        op = [Op.RELU, Op.RELU1, Op.RELU6, Op.LOGISTIC, Op.TANH, Op.HARD_SWISH][net.seed % 6]
        fixed = {Op.LOGISTIC: (1 / 256, shift - 128), Op.TANH: (1 / 128, shift)}
        scaling = dict(zip(("scale", "zero_point"), fixed.get(op, ()), strict=False))
        net.check(net.add(op, net.arranged(any_shape(net)), **(scaling if net.quantized else {})))


@pytest.mark.parametrize(
    "op", [Op.LOGISTIC, Op.TANH, Op.HARD_SWISH, Op.EXP, Op.SQRT, Op.RSQRT, Op.ABS, Op.NEG, Op.RELU6]
)
def test_functions_keep_their_relative_accuracy_over_the_whole_range(op):
    net = Network()
    values = np.r_[AWKWARD, -np.array(AWKWARD), np.linspace(-87, 87, 999), np.nan, np.inf]
    result = net.add(op, tensor(values))
    np.testing.assert_allclose(*net.run(CPU, result), *net.run(REFERENCE, result), 2e-6, 1e-37)


@each_kind
def test_swish(kind):
    net = Network(kind)
    x = net.arranged((1, 5, 7, 19))
    gate = {"scale": 1 / 256, "zero_point": -128 * (kind == "int8")} if net.quantized else {}
    net.check(net.add(Op.MUL, x, net.add(Op.LOGISTIC, x, **gate), 0))


@pytest.mark.parametrize("kind", ["uint8", "int8"])
def test_changes_of_quantization(kind):
    for net in networks(kind, 8):
        real = net.add(Op.DEQUANTIZE, net.arranged(any_shape(net)), code=Type.TENSOR_FLOAT32)
        other = Network(net.pick("uint8", "int8"), net.seed)
        code, scaling = CODES[other.kind], other.quantization()
        again = net.add(Op.QUANTIZE, real, code=code, **scaling)
        floats = tensor(np.r_[net.random.normal(0, 5, 70), AWKWARD, -np.inf, np.inf])
        net.check(real, again, net.add(Op.QUANTIZE, floats, code=code, **scaling))


@pytest.mark.parametrize("source", ["float32", "float16", "int32", "uint8"])
@pytest.mark.parametrize("target", ["float32", "float16", "int32", "uint8"])
def test_cast(source, target):
    net = Network()
    values = np.r_[AWKWARD, -np.array(AWKWARD), net.random.normal(0, 200, 300)]
    with np.errstate(all="ignore"):
        values = np.r_[values, np.nan] if "float" in source else values.astype(np.int64)
        operand = tensor(values.astype(source), scale=float(source == "uint8"))
    net.check_exactly(net.add(Op.CAST, operand, code=CODES[target], scale=float(target == "uint8")))


@pytest.mark.filterwarnings("ignore:invalid value")  # Signalling NaNs are among them.
def test_every_float16_survives_the_trip_through_float32():
    net = Network()
    halves = tensor(np.arange(2**16, dtype=np.uint16).view(np.float16))
    wide = net.add(Op.CAST, halves, code=Type.TENSOR_FLOAT32)
    net.check_exactly(wide, net.add(Op.CAST, wide, code=Type.TENSOR_FLOAT16))


@pytest.mark.parametrize(
    "values",
    [
        np.array([np.nan, -np.inf, -0.0, 0, 1e-40, 1, np.inf], np.float32),
        np.array([-(2**31), -1, 0, 1, 2**24, 2**24 + 1, 2**31 - 2, 2**31 - 1], np.int32),
    ],
    ids=["float32", "int32"],
)
def test_comparisons_and_sums_of_every_pair(values):
    net = Network()
    pair = tensor(values[:, None]), tensor(values)
    ops = (Op.LESS, Op.LESS_EQUAL, Op.GREATER, Op.GREATER_EQUAL, Op.EQUAL, Op.NOT_EQUAL)
    answers = [net.add(op, *pair, code=Type.TENSOR_BOOL8) for op in ops]
    net.check_exactly(*answers, net.add(Op.ADD, *pair, 0), net.add(Op.SUB, *pair, 0))
