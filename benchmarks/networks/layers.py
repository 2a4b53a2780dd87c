"""Layers that write themselves in float or, given their ranges, as TFLite's converter does int8."""

import copy
import itertools
import math
from typing import Any, NamedTuple

import numpy as np

from benchmarks.tflite_writer import Net
from nnapi_py.ir.dtypes import Array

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
    """With `int8_weights` alone, the activations stay in float: "dynamic-range" quantisation."""

    def __init__(self, ranges: Ranges | None = None, int8_weights: bool = False) -> None:
        self.net, self._ranges, self._int8_weights = Net(), ranges, int8_weights
        self._numbers, self._random = itertools.count(), np.random.default_rng(0)
        self.ties: list[list[str]] = []  # Tensors that int8 gives one scale.

    def within(self, subgraph: Net) -> "Layers":
        inner = copy.copy(self)
        inner.net = subgraph
        return inner

    def file(self, last_output: Value) -> bytes:
        return bytes(self.net.file(*self.net.graph.outputs, last_output.index))

    def input(self, *shape: int, dtype: str = "f4") -> Value:
        value = self.value(shape, dtype=dtype)
        self.net.graph.inputs.append(value.index)
        return value

    def indices(self, *shape: int) -> Value:
        return self.input(*shape, dtype="i4")

    def output(self, x: Value) -> Value:
        self.net.graph.outputs.append(x.index)
        return x

    def constant(self, values: Array | float) -> Value:
        array = np.asarray(values, "f4")
        if self._ranges is None:
            return Value(self.net.constant(array), array.shape, (None, 0), "")
        scale, zero_point = _spanning(float(array.min()), float(array.max()))
        steps = np.asarray(np.clip(np.rint(array / scale) + zero_point, -128, 127), "i1")
        index = self.net.constant(steps, scale, zero_point)
        return Value(index, array.shape, (scale, zero_point), "")

    def parameter(self, *shape: int, mean: float = 0) -> Value:
        return self.constant(self._random.normal(mean, 0.1, shape))

    def matrix(self, rows: int, columns: int) -> Any:
        weights = self._random.standard_normal((rows, columns), "f4") / np.float32(columns**0.5)
        if not self._int8_weights:
            return self.net.constant(weights)
        return self._symmetric(weights, None)[0]

    def embed(self, words: Value, vocabulary: int, width: int) -> Value:
        table = self.matrix(vocabulary, width)
        return self.op("EMBEDDING_LOOKUP", [words, table], (*words.shape, width))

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
        return self.op("CONV_2D", [x, *weights], shape, Conv2D=_window(stride, activation))

    def depthwise(self, x: Value, size: int, stride: int, activation: int) -> Value:
        weights = self._weights(x, (1, size, size, x.channels), 3, activation)
        options = {**_window(stride, activation), "depthMultiplier": 1}
        shape = _strided(x, stride, x.channels)
        return self.op("DEPTHWISE_CONV_2D", [x, *weights], shape, DepthwiseConv2D=options)

    def up_conv(self, x: Value, channels: int) -> Value:
        filter, bias = self._weights(x, (channels, 2, 2, x.channels), 0, NONE, gain=2)
        shape = (1, 2 * x.shape[1], 2 * x.shape[2], channels)
        inputs = [list(shape), filter, x, bias]
        return self.op("TRANSPOSE_CONV", inputs, shape, TransposeConv=_window(2, NONE))

    def dense(self, x: Value, units: int) -> Value:
        weights = self._weights(x, (units, x.channels), 0 if self._int8_weights else None, NONE)
        shape = (math.prod(x.shape[:-1]), units)
        options = {"asymmetricQuantizeInputs": self._int8_weights}
        return self.op("FULLY_CONNECTED", [x, *weights], shape, FullyConnected=options)

    def max_pool(self, x: Value, size: int, stride: int) -> Value:
        options = {**_window(stride, NONE), "filterWidth": size, "filterHeight": size}
        shape = _strided(x, stride, x.channels)
        return self._tied(self.op("MAX_POOL_2D", [x], shape, Pool2D=options), x)

    def mean(self, x: Value) -> Value:
        return self.op("MEAN", [x, [1, 2]], (1, 1, 1, x.channels), Reducer={"keepDims": True})

    def add(self, x: Value, y: Value, activation: int = NONE) -> Value:
        return self.op("ADD", [x, y], x.shape, Add={"fusedActivationFunction": activation})

    def mul(self, x: Value, y: Value) -> Value:
        return self.op("MUL", [x, y], x.shape, Mul={})

    def hard_swish(self, x: Value) -> Value:
        return self.op("HARD_SWISH", [x], x.shape)

    def logistic(self, x: Value) -> Value:
        return self.op("LOGISTIC", [x], x.shape, (1 / 256, -128))

    def leaky_relu(self, x: Value) -> Value:
        return self.op("LEAKY_RELU", [x], x.shape, LeakyRelu={"alpha": 0.1})

    def tanh(self, x: Value) -> Value:
        return self.op("TANH", [x], x.shape, (1 / 128, 0))

    def softmax(self, x: Value) -> Value:
        return self.op("SOFTMAX", [x], x.shape, (1 / 256, -128), Softmax={"beta": 1.0})

    def matmul(self, x: Value, y: Value) -> Value:
        return self.op("BATCH_MATMUL", [x, y], (*x.shape[:-1], y.channels), BatchMatMul={})

    def reshape(self, x: Value, *shape: int) -> Value:
        return self._tied(self.op("RESHAPE", [x, list(shape)], shape), x)

    def transpose(self, x: Value, *axes: int) -> Value:
        shape = tuple(x.shape[axis] for axis in axes)
        return self._tied(self.op("TRANSPOSE", [x, list(axes)], shape), x)

    def half(self, x: Value, which: int) -> Value:
        """The first or the second half of the channels."""
        shape = (*x.shape[:-1], x.channels // 2)
        start = [0] * (len(shape) - 1) + [which * shape[-1]]
        return self._tied(self.op("SLICE", [x, start, list(shape)], shape), x)

    def split(self, x: Value, count: int) -> list[Value]:
        parts = [self.value((*x.shape[:-1], x.channels // count)) for _ in range(count)]
        indices = [part.index for part in parts]
        self.net.op("SPLIT", [-1, x.index], indices, Split={"numSplits": count})
        return parts

    def upsample(self, x: Value) -> Value:
        shape = (1, 2 * x.shape[1], 2 * x.shape[2], x.channels)
        inputs = [x, list(shape[1:3])]
        resized = self.op("RESIZE_NEAREST_NEIGHBOR", inputs, shape, ResizeNearestNeighbor={})
        return self._tied(resized, x)

    def depth_to_space(self, x: Value, block: int) -> Value:
        shape = (1, block * x.shape[1], block * x.shape[2], x.channels // block**2)
        options = {"blockSize": block}
        return self._tied(self.op("DEPTH_TO_SPACE", [x], shape, DepthToSpace=options), x)

    def concatenate(self, *values: Value, axis: int = -1) -> Value:
        shape = list(values[0].shape)
        shape[axis] = sum(value.shape[axis] for value in values)
        options = {"axis": axis % len(shape)}
        joined = self.op("CONCATENATION", list(values), tuple(shape), Concatenation=options)
        return self._tied(joined, *values)

    def _tied(self, output: Value, *inputs: Value) -> Value:
        self.ties.append([value.name for value in (output, *inputs)])
        return output

    def op(
        self,
        name: str,
        inputs: list[Any],
        shape: tuple[int, ...],
        quantization: Quantization | None = None,
        dtype: str = "f4",
        **options: object,
    ) -> Value:
        output = self.value(shape, quantization, dtype)
        indices = [each.index if isinstance(each, Value) else each for each in inputs]
        self.net.op(name, indices, output.index, **options)
        return output

    def value(
        self, shape: tuple[int, ...], quantization: Quantization | None = None, dtype: str = "f4"
    ) -> Value:
        name = str(next(self._numbers))
        if self._ranges is None:
            return Value(self.net.tensor(dtype, shape, name=name), shape, (None, 0), name)
        quantization = quantization or _spanning(*self._ranges[name])
        index = self.net.tensor("i1", shape, *quantization, name=name)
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
        if input_scale is None and not self._int8_weights:
            return [self.net.constant(filter), self.net.constant(bias)]
        weights, scales = self._symmetric(filter, axis)
        if input_scale is None:
            return [weights, self.net.constant(bias)]
        bias_scales = scales * np.float32(input_scale)
        return [weights, self.net.constant(np.rint(bias / bias_scales).astype("i4"), bias_scales)]

    def _symmetric(self, weights: Array, axis: int | None) -> tuple[Any, Array]:
        others = tuple(each for each in range(weights.ndim) if each != axis)
        scales = np.abs(weights).max(others, keepdims=True) / 127
        steps = np.rint(weights / scales).astype("i1")
        return self.net.constant(steps, scales.ravel(), 0, axis or 0), scales.ravel()


def _spanning(low: float, high: float) -> tuple[float, int]:
    scale = (max(high, 0) - min(low, 0)) / 255
    return scale, round(-128 - min(low, 0) / scale)


def _window(stride: int, activation: int) -> dict[str, int]:
    strides = {"strideW": stride, "strideH": stride}
    return {"padding": _SAME, "fusedActivationFunction": activation, **strides}


def _strided(x: Value, stride: int, channels: int) -> tuple[int, ...]:
    return (1, -(-x.shape[1] // stride), -(-x.shape[2] // stride), channels)
