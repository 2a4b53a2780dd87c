"""What convolutions and GEMMs share: their constants, and which of them the kernels take."""

import numpy as np

from nnapi_py.devices.cpu.lowering.hybrid import real_weights, weights_limitation
from nnapi_py.devices.cpu.program import Program
from nnapi_py.devices.cpu.steps.filters import Filters, Requantization
from nnapi_py.devices.cpu.units import Unit, zero_point
from nnapi_py.devices.cpu.views import FLOAT
from nnapi_py.operations.accumulation import output_multipliers
from nnapi_py.operations.node import Node
from nnapi_py.operations.tensor import Tensor

_LARGEST_SUM = 2**31 - 1
_LARGEST_PRODUCT = 255 * 255


def are_constant(*tensors: Tensor | None) -> bool:
    return all(tensor is None or tensor.value is not None for tensor in tensors)


def filters_of(program: Program, unit: Unit, weights: Tensor, channels: int) -> Filters:
    """The weights keep their shape. Both they and the bias, if there is one, are constant."""
    image, bias, output = unit.args["input"], unit.args.get("bias"), unit.output
    if not output.quantized:
        offsets = bias.real if bias else np.zeros(channels, FLOAT)
        real = real_weights(program, weights) if weights.quantized else weights.data
        return Filters(real, offsets, unit.clamp)
    multipliers = np.empty(channels, FLOAT)
    multipliers[:] = output_multipliers(image, weights, output)
    scaling = Requantization(zero_point(image), weights.zero_point, multipliers, zero_point(output))
    offsets = bias.data if bias else np.zeros(channels, np.int32)
    return Filters(weights.data, offsets, unit.clamp, scaling)


def gemm_limitation(node: Node, weights: Tensor, terms: int) -> str | None:
    image, bias, output = node.args["input"], node.args.get("bias"), node.outputs[0]
    if not output.quantized:
        return weights_limitation(weights)
    if weights.declared.channel_scales and not are_constant(weights, bias):
        return "it needs a constant filter and bias if the filter has a scale per channel"
    scale = max(weights.declared.channel_scales, default=weights.scale)
    multiplier = image.scale * scale / output.scale
    largest = terms * _LARGEST_PRODUCT
    if bias and bias.value is not None:
        largest += int(np.abs(bias.value.astype(np.int64)).max())
    if largest * max(multiplier, 1) > _LARGEST_SUM and are_constant(weights, bias):
        return "its sums, or its results before they are clamped, might not fit 32 bits"
    return None
