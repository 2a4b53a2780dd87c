"""Grow a random network, one layer at a time, out of what the fast devices cover."""

import math

import numpy as np

from nnapi_py.builder import Builder, Out, constant, tensor_type
from nnapi_py.ir.enums import Fuse, Op, Padding, Type
from nnapi_py.ir.operand_type import OperandType

MOST_ELEMENTS = 60_000
CHANNELS = (1, 2, 3, 4, 5, 8, 12, 16, 17, 24, 32, 35, 48, 64, 70)


class Network:
    """All values are 4-D, with magnitudes near 1, so that any layer can follow any other."""

    def __init__(self, seed, dtype, nchw):
        self.random = np.random.default_rng(seed)
        self.dtype, self.nchw = np.dtype(dtype), nchw
        self.quantized = self.dtype.kind != "f"
        self.builder = Builder()
        self.arrays, self.results = [], []
        sizes = [
            self.pick([1, 1, 2]),
            self.between(1, 21),
            self.between(1, 21),
            self.pick(CHANNELS),
        ]
        self.values = [self.new_input(self.stored(sizes))]

    def grow(self, layer):
        source = self.values[-1] if self.random.random() < 0.8 else self.pick(self.values)
        result = layer(self, source)
        self.results.append(result)
        if math.prod(result.shape) <= MOST_ELEMENTS:
            self.values.append(result)

    def pick(self, choices):
        return choices[self.random.integers(len(choices))]

    def between(self, low, high):
        return int(self.random.integers(low, high + 1))

    def stored(self, nhwc):
        return [nhwc[axis] for axis in (0, 3, 1, 2)] if self.nchw else list(nhwc)

    def nhwc(self, value):
        return [value.shape[axis] for axis in (0, 2, 3, 1)] if self.nchw else value.shape

    def out(self, span=6.0):
        if not self.quantized:
            return Out()
        middle = int(np.iinfo(self.dtype).min) + 128
        scale = span * self.random.uniform(0.6, 1.5) / 255
        return Out(scale=scale, zero_point=middle + self.between(-60, 60))

    def data(self, shape, span=6.0):
        if not self.quantized:
            values = self.random.normal(0, span / 6, shape).astype(self.dtype)
            return values, tensor_type(self.dtype, shape)
        bounds, out = np.iinfo(self.dtype), self.out(span)
        values = self.random.integers(bounds.min, bounds.max, shape, self.dtype, endpoint=True)
        return values, tensor_type(self.dtype, shape, out.scale, out.zero_point)

    def new_input(self, shape):
        values, declared = self.data(shape)
        self.arrays.append(values)
        return self.builder.input(declared)

    def weights(self, shape, channel_dim, fan_in, per_channel=True):
        """A filter and a bias."""
        span, channels = 4 / math.sqrt(fan_in), shape[channel_dim]
        if not self.quantized:
            return constant(*self.data(shape, span)), self.data([channels])[0]
        bias = self.random.integers(-2000, 2000, channels, np.int32)
        if not per_channel or self.pick([True, False]):
            return constant(*self.data(shape, span)), bias
        scales = tuple(span / 255 * self.random.uniform(0.5, 1.5, channels))
        code = Type.TENSOR_QUANT8_SYMM_PER_CHANNEL
        declared = OperandType(code, channel_scales=scales, channel_dim=channel_dim)
        return constant(self.random.integers(-127, 128, shape), declared), bias

    def partner(self, x):
        """An earlier value of the same shape, or a new one that broadcasts."""
        if self.pick([True, False]):
            return self.pick([value for value in self.values if value.shape == x.shape])
        shape = [self.pick([1, size]) for size in x.shape][self.between(0, 3) :]
        return self.new_input(shape) if self.pick([True, False]) else constant(*self.data(shape))

    def window(self, x, dilates=False):
        """A filter's height and width, and the keywords of a window that fits."""
        size, stride = self.pick([1, 1, 3, 3, 3, 5, 2, 0]), self.pick([1, 1, 2, 0])
        keywords = {"activation": self.pick(list(Fuse)), "nchw": self.nchw}
        sizes, explicit = [], self.pick([True, False])
        axes = (("height", "top", "bottom"), ("width", "left", "right"))
        for (axis, before, after), extent in zip(axes, self.nhwc(x)[1:3], strict=True):
            sizes.append(size or self.between(1, 4))
            keywords[f"stride_{axis}"] = stride or self.between(1, 3)
            dilation = self.pick([1, 1, 1, 2]) if dilates else 1
            if dilates:
                keywords[f"dilation_{axis}"] = dilation
            reach = (sizes[-1] - 1) * dilation + 1
            if explicit:
                first = self.between(0, reach - 1)
                keywords[f"padding_{before}"] = first
                keywords[f"padding_{after}"] = self.between(
                    max(0, reach - extent - first), reach - 1
                )
        return *sizes, keywords | ({} if explicit else {"padding": Padding.SAME})


def convolution(net, x):
    height, width, keywords = net.window(x, dilates=True)
    shape = (net.pick(CHANNELS), height, width, net.nhwc(x)[3])
    weights = net.weights(shape, 0, math.prod(shape[1:]))
    return net.builder.add(Op.CONV_2D, x, *weights, out=net.out(), **keywords)


def depthwise(net, x):
    height, width, keywords = net.window(x, dilates=True)
    keywords["depth_multiplier"] = multiplier = net.pick([1, 1, 1, 2, 3])
    weights = net.weights((1, height, width, net.nhwc(x)[3] * multiplier), 3, height * width)
    return net.builder.add(Op.DEPTHWISE_CONV_2D, x, *weights, out=net.out(), **keywords)


def grouped(net, x):
    (height, width, keywords), channels = net.window(x), net.nhwc(x)[3]
    groups = net.pick([count for count in range(1, 9) if channels % count == 0])
    shape = (groups * net.between(1, 9), height, width, channels // groups)
    weights = net.weights(shape, 0, math.prod(shape[1:]))
    return net.builder.add(
        Op.GROUPED_CONV_2D, x, *weights, groups=groups, out=net.out(), **keywords
    )


def transposed(net, x):
    shape = (net.pick(CHANNELS[:9]), net.between(1, 4), net.between(1, 4), net.nhwc(x)[3])
    keywords = {"stride_width": net.between(1, 2), "stride_height": net.between(1, 3)}
    keywords |= {"padding_left": net.between(0, min(1, shape[2] - 1)), "nchw": net.nchw}
    weights = net.weights(shape, 0, math.prod(shape[1:]))
    return net.builder.add(Op.TRANSPOSE_CONV_2D, x, *weights, out=net.out(), **keywords)


def dense(net, x):
    units = net.pick(CHANNELS)
    weights = net.weights((units, x.shape[3]), 0, x.shape[3], per_channel=False)
    rows = net.builder.add(Op.FULLY_CONNECTED, x, *weights, out=net.out())
    net.results.append(rows)
    return net.builder.add(Op.RESHAPE, rows, [*x.shape[:3], units])


def pool(net, x):
    height, width, keywords = net.window(x)
    op = net.pick([Op.AVERAGE_POOL_2D, Op.MAX_POOL_2D])
    return net.builder.add(op, x, filter_height=height, filter_width=width, **keywords)


def mean(net, x):
    axes = net.pick([[2, 3] if net.nchw else [1, 2], [net.between(0, 3)], [0, 2]])
    return net.builder.add(Op.MEAN, x, axes, keep_dims=1)


def arithmetic(net, x):
    op, operands = net.pick([Op.ADD, Op.ADD, Op.SUB, Op.MUL]), [x, net.partner(x)]
    operands = operands[:: net.pick([1, -1])]
    out = net.out()
    if net.quantized and op is Op.MUL:
        out = out._replace(scale=max(out.scale, 2 * x.type.scale * operands[1].type.scale))
    return net.builder.add(op, *operands, activation=net.pick(list(Fuse)), out=out)


def extreme(net, x):
    op = net.pick([Op.MAXIMUM, Op.MINIMUM])
    return net.builder.add(op, x, net.partner(x), out=net.out())


def prelu(net, x):
    return net.builder.add(Op.PRELU, x, constant(*net.data(x.shape[3:], 2)), out=net.out())


def activation(net, x):
    op = net.pick([Op.RELU, Op.RELU1, Op.RELU6, Op.LOGISTIC, Op.TANH, Op.HARD_SWISH])
    return net.builder.add(op, x, out=net.out() if op is Op.HARD_SWISH else None)


def softmax(net, x):
    return net.builder.add(Op.SOFTMAX, x, beta=net.pick([1.0, 0.5]), axis=net.pick([-1, -1, 1, 2]))


def requantize(net, x):
    """Through the other of float32 and 8 bits, and back."""
    if net.quantized:
        real = net.builder.add(Op.DEQUANTIZE, x, out=Out(Type.TENSOR_FLOAT32))
        net.results.append(real)
        return net.builder.add(Op.QUANTIZE, real, out=net.out()._replace(code=x.type.code))
    steps = net.builder.add(Op.QUANTIZE, x, out=Out(Type.TENSOR_QUANT8_ASYMM, 0.03, 120))
    net.results.append(steps)
    return net.builder.add(Op.DEQUANTIZE, steps, out=Out(Type.TENSOR_FLOAT32))


def resize(net, x):
    op = net.pick([Op.RESIZE_BILINEAR, Op.RESIZE_NEAREST_NEIGHBOR])
    sizes = {"output_width": net.between(1, 24), "output_height": net.between(1, 24)}
    mode = net.pick([{}, {"align_corners": True}, {"half_pixel_centers": True}])
    return net.builder.add(op, x, nchw=net.nchw, **sizes, **mode)


def pad(net, x):
    widths = [[net.between(0, 2), net.between(0, 2)] for _ in range(3)]
    paddings = net.stored([[0, 0], *widths[:2], net.pick([[0, 0], [0, 0], widths[2]])])
    if net.pick([True, False]):
        return net.builder.add(Op.PAD, x, paddings)
    return net.builder.add(Op.PAD_V2, x, paddings, 3 if net.quantized else 0.5)


def concatenate(net, x):
    axis, shape = net.pick([1, 2, 3, 3]), list(x.shape)
    shape[axis] = net.pick(CHANNELS[:9])
    others = [net.new_input(shape), net.pick([v for v in net.values if v.shape == x.shape])]
    out = net.pick([net.out(), x.type.elements])
    return net.builder.add(
        Op.CONCATENATION, values=[x, *others[net.between(0, 1) :]], axis=axis, out=out
    )


def split(net, x):
    axis = net.between(0, 3)
    count = net.pick([count for count in (1, 2, 3, 4) if x.shape[axis] % count == 0])
    return net.pick(net.builder.add_all(Op.SPLIT, x, axis=axis, num_splits=count))


def crop(net, x):
    begin = [net.between(0, size // 2) for size in x.shape]
    strides = [net.pick([1, 1, 2]) for _ in x.shape]
    return net.builder.add(Op.STRIDED_SLICE, x, begin, list(x.shape), strides)


def rearrange(net, x):
    order = [0, *(1 + net.random.permutation(3)).tolist()]
    if net.pick([True, False]):
        return net.builder.add(Op.TRANSPOSE, x, order)
    return net.builder.add(Op.RESHAPE, x, [x.shape[axis] for axis in order])


LAYERS = [
    *[convolution, depthwise, arithmetic, activation] * 3,
    *[grouped, transposed, dense, pool, mean, extreme, prelu, softmax, requantize, resize],
    *[pad, pad, concatenate, split, crop, rearrange],
]
