"""Fused activations. Each is a clamp, to real numbers or to an output's quantised steps."""

import math

import numpy as np

from nnapi_py.ir.dtypes import Array
from nnapi_py.ir.enums import Fuse, Type
from nnapi_py.operations.tensor import Tensor

# The scale and zero point that are fixed for results from 0 to 1, and from -1 to 1.
PROBABILITY = {
    Type.TENSOR_QUANT8_ASYMM: (1 / 256, 0),
    Type.TENSOR_QUANT8_ASYMM_SIGNED: (1 / 256, -128),
}
SIGNED_UNIT = {
    Type.TENSOR_QUANT8_ASYMM: (1 / 128, 128),
    Type.TENSOR_QUANT8_ASYMM_SIGNED: (1 / 128, 0),
}

_BOUNDS = {
    Fuse.NONE: (-math.inf, math.inf),
    Fuse.RELU: (0.0, math.inf),
    Fuse.RELU1: (-1.0, 1.0),
    Fuse.RELU6: (0.0, 6.0),
}


def real_bounds(activation: Fuse) -> tuple[float, float]:
    """The lowest and the highest result. Either may be infinite."""
    return _BOUNDS[activation]


def quantized_bounds(activation: Fuse, output: Tensor) -> tuple[int, int]:
    """The lowest and the highest element that a quantised output may store."""
    with np.errstate(all="ignore"):
        low, high = output.store(np.array(_BOUNDS[activation], np.float32)).tolist()
    return low, high


def activate(values: Array, activation: Fuse) -> Array:
    """Clamp real numbers."""
    return values if activation is Fuse.NONE else values.clip(*_BOUNDS[activation])


def activate_steps(steps: Array, activation: Fuse, output: Tensor) -> Array:
    """Clamp int64 counts of the output's scale, and give the elements that stand for them."""
    low, high = (np.int64(b - output.zero_point) for b in quantized_bounds(activation, output))
    clamped = np.asarray(steps.clip(low, high))
    clamped += output.zero_point
    return clamped.astype(output.dtype)
