"""Layers that write themselves in float or, given their ranges, as TFLite's converter does int8."""

import math
from typing import Any, NamedTuple

import numpy as np

from benchmarks.tflite_writer import Net

Ranges = dict[str, tuple[float, float]]
Quantization = tuple[float | None, int]
NONE, RELU, RELU6 = 0, 1, 3  # TFLite's fused activations.
_SAME = 0


class Value(NamedTuple):
    index: Any
    shape: tuple[int, ...]
    quantization: Quantization
    name: str

    @property
    def channels(self) -> int:
        return self.shape[-1]


class Layers:
    def __init__(self, ranges: Ranges | None = None) -> None:
        self._net, self._ranges, self._count = Net(), ranges, 0
        self._random = np.random.default_rng(0)
        self.ties: list[list[str]] = []  # Tensors that int8 gives one scale.

    def file(self, output: Value) -> bytes:
        return bytes(self._net.file(output.index))

    def input(self, *shape: int) -> Value:
        value = self._value(shape)
        self._net.graph.inputs.append(value.index)
        return value

    def conv(
        self,
        x: Value,
        channels: int,
        size: int = 1,
        stride: int = 1,
        activation: int = RELU,
        gain: float = 1,
    ) -> Value:
        weights = self._weights(x, (channels, size, size, x.channels), 0, activation, gain)
        shape = _strided(x, stride, channels)
        return self._op("CONV_2D", [x, *weights], shape, Conv2D=_window(stride, activation))

    def depthwise(self, x: Value, size: int, stride: int, activation: int) -> Value:
        weights = self._weights(x, (1, size, size, x.channels), 3, activation)
        options = {**_window(stride, activation), "depthMultiplier": 1}
        shape = _strided(x, stride, x.channels)
        return self._op("DEPTHWISE_CONV_2D", [x, *weights], shape, DepthwiseConv2D=options)

    def up_conv(self, x: Value, channels: int) -> Value:
        filter, bias = self._weights(x, (channels, 2, 2, x.channels), 0, NONE, gain=2)
        shape = (1, 2 * x.shape[1], 2 * x.shape[2], channels)
        inputs = [list(shape), filter, x, bias]
        return self._op("TRANSPOSE_CONV", inputs, shape, TransposeConv=_window(2, NONE))

    def dense(self, x: Value, units: int) -> Value:
        weights = self._weights(x, (units, x.channels), None, NONE)
        shape = (math.prod(x.shape[:-1]), units)
        return self._op("FULLY_CONNECTED", [x, *weights], shape, FullyConnected={})

    def max_pool(self, x: Value, size: int, stride: int) -> Value:
        options = {**_window(stride, NONE), "filterWidth": size, "filterHeight": size}
        shape = _strided(x, stride, x.channels)
        return self._tied(self._op("MAX_POOL_2D", [x], shape, Pool2D=options), x)

    def mean(self, x: Value) -> Value:
        return self._op("MEAN", [x, [1, 2]], (1, 1, 1, x.channels), Reducer={"keepDims": True})

    def add(self, x: Value, y: Value, activation: int = NONE) -> Value:
        return self._op("ADD", [x, y], x.shape, Add={"fusedActivationFunction": activation})

    def mul(self, x: Value, y: Value) -> Value:
        return self._op("MUL", [x, y], x.shape, Mul={})

    def hard_swish(self, x: Value) -> Value:
        return self._op("HARD_SWISH", [x], x.shape)

    def logistic(self, x: Value) -> Value:
        return self._op("LOGISTIC", [x], x.shape, (1 / 256, -128))

    def leaky_relu(self, x: Value) -> Value:
        return self._op("LEAKY_RELU", [x], x.shape, LeakyRelu={"alpha": 0.1})

    def tanh(self, x: Value) -> Value:
        return self._op("TANH", [x], x.shape, (1 / 128, 0))

    def softmax(self, x: Value, beta: float) -> Value:
        return self._op("SOFTMAX", [x], x.shape, (1 / 256, -128), Softmax={"beta": beta})

    def normalize(self, x: Value) -> Value:
        """Layer normalisation, as the converter spells it, without its scale and offset."""
        column, options = (*x.shape[:-1], 1), {"keepDims": True}
        mean = self._op("MEAN", [x, [-1]], column, Reducer=options)
        squares = self._op("SQUARED_DIFFERENCE", [x, mean], x.shape)
        variance = self._op("MEAN", [squares, [-1]], column, Reducer=options)
        centred = self._op("SUB", [x, mean], x.shape, Sub={})
        return self.mul(centred, self._op("RSQRT", [variance], column))

    def matmul(self, x: Value, y: Value) -> Value:
        return self._op("BATCH_MATMUL", [x, y], (*x.shape[:-1], y.channels), BatchMatMul={})

    def reshape(self, x: Value, *shape: int) -> Value:
        return self._tied(self._op("RESHAPE", [x, list(shape)], shape), x)

    def transpose(self, x: Value, *axes: int) -> Value:
        shape = tuple(x.shape[axis] for axis in axes)
        return self._tied(self._op("TRANSPOSE", [x, list(axes)], shape), x)

    def half(self, x: Value, which: int) -> Value:
        """The first or the second half of the channels."""
        shape = (*x.shape[:3], x.channels // 2)
        start = [0, 0, 0, which * shape[3]]
        return self._tied(self._op("SLICE", [x, start, list(shape)], shape), x)

    def upsample(self, x: Value) -> Value:
        shape = (1, 2 * x.shape[1], 2 * x.shape[2], x.channels)
        inputs = [x, list(shape[1:3])]
        resized = self._op("RESIZE_NEAREST_NEIGHBOR", inputs, shape, ResizeNearestNeighbor={})
        return self._tied(resized, x)

    def depth_to_space(self, x: Value, block: int) -> Value:
        shape = (1, block * x.shape[1], block * x.shape[2], x.channels // block**2)
        options = {"blockSize": block}
        return self._tied(self._op("DEPTH_TO_SPACE", [x], shape, DepthToSpace=options), x)

    def concatenate(self, *values: Value) -> Value:
        shape = (*values[0].shape[:-1], sum(value.channels for value in values))
        joined = self._op("CONCATENATION", list(values), shape, Concatenation={"axis": 3})
        return self._tied(joined, *values)

    def _tied(self, output: Value, *inputs: Value) -> Value:
        self.ties.append([value.name for value in (output, *inputs)])
        return output

    def _op(
        self,
        name: str,
        inputs: list[Any],
        shape: tuple[int, ...],
        quantization: Quantization | None = None,
        **options: object,
    ) -> Value:
        output = self._value(shape, quantization)
        indices = [each.index if isinstance(each, Value) else each for each in inputs]
        self._net.op(name, indices, output.index, **options)
        return output

    def _value(self, shape: tuple[int, ...], quantization: Quantization | None = None) -> Value:
        name, self._count = str(self._count), self._count + 1
        if self._ranges is None:
            return Value(self._net.tensor("f4", shape, name=name), shape, (None, 0), name)
        quantization = quantization or _spanning(*self._ranges[name])
        index = self._net.tensor("i1", shape, *quantization, name=name)
        return Value(index, shape, quantization, name)

    def _weights(
        self, x: Value, shape: tuple[int, ...], axis: int | None, activation: int, gain: float = 1
    ) -> list[Any]:
        """A filter and a bias, with a scale for each index of `axis`, or with one scale."""
        channels = shape[axis or 0]
        variance = (1 if activation == NONE else 2) * channels / math.prod(shape)
        filter = self._random.standard_normal(shape, "f4") * np.float32(gain * variance**0.5)
        bias = self._random.normal(0, 0.1, channels).astype("f4")
        input_scale = x.quantization[0]
        if input_scale is None:
            return [self._net.constant(filter), self._net.constant(bias)]
        others = tuple(each for each in range(len(shape)) if each != axis)
        scales = np.abs(filter).max(others, keepdims=True) / 127
        bias_scales = scales.ravel() * np.float32(input_scale)
        return [
            self._net.constant(np.rint(filter / scales).astype("i1"), scales.ravel(), 0, axis or 0),
            self._net.constant(np.rint(bias / bias_scales).astype("i4"), bias_scales),
        ]


def _spanning(low: float, high: float) -> Quantization:
    scale = (max(high, 0) - min(low, 0)) / 255
    return scale, round(-128 - min(low, 0) / scale)


def _window(stride: int, activation: int) -> dict[str, int]:
    strides = {"strideW": stride, "strideH": stride}
    return {"padding": _SAME, "fusedActivationFunction": activation, **strides}


def _strided(x: Value, stride: int, channels: int) -> tuple[int, ...]:
    return (1, -(-x.shape[1] // stride), -(-x.shape[2] // stride), channels)
