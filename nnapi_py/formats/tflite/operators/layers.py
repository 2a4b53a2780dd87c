"""Convolutions and matrix products."""

from typing import Any, NamedTuple

import numpy as np

from nnapi_py.builder import Value, constant
from nnapi_py.builder.conversion import converted_to, relabelled
from nnapi_py.formats.tflite.call import CUSTOM, Call, converts
from nnapi_py.formats.tflite.records import Unsupported
from nnapi_py.ir.dtypes import Array, as_float32
from nnapi_py.ir.enums import Op, Padding
from nnapi_py.ir.operand_type import OperandType
from nnapi_py.operations.hybrid import InputQuantization

_PADDINGS = (Padding.SAME, Padding.VALID)  # In the schema's order.
_HADAMARD_FACTOR, _LARGEST_HADAMARD = 128, 2**15


def window(call: Call) -> dict[str, Any]:
    return {
        "padding": _PADDINGS[call.option("padding")],
        "stride_width": call.option("strideW"),
        "stride_height": call.option("strideH"),
        "activation": call.fuse,
    }


def _dilation(call: Call) -> dict[str, Any]:
    return {
        "dilation_width": call.option("dilationWFactor", 1),
        "dilation_height": call.option("dilationHFactor", 1),
    }


def asked_quantization(call: Call) -> InputQuantization:
    """How a layer whose weights are integers is to round its float input."""
    asymmetric = call.option("asymmetricQuantizeInputs")
    return InputQuantization.ASYMMETRIC if asymmetric else InputQuantization.SYMMETRIC


class _Layer(NamedTuple):
    x: Value
    weights: Value
    bias: Value | None
    hybrid: dict[str, InputQuantization]  # The further operand of a hybrid layer.


def layer_operands(
    call: Call, rounding: InputQuantization, input: int = 0, bias: int | None = 2
) -> _Layer:
    x = call.input(input)
    offsets = call.input(bias) if bias and call.has(bias) else None
    if offsets and offsets.rank != 1:
        offsets = call.builder.add(Op.RESHAPE, offsets, [-1])
    if x.quantized:
        weights = call.input(1)
        return _Layer(x, weights, offsets and _in_units_of_the_sum(offsets, x, weights), {})
    weights = call.weights(1)
    offsets = offsets and converted_to(call.builder, offsets, x.elements)
    if not weights.quantized:
        return _Layer(x, converted_to(call.builder, weights, x.elements), offsets, {})
    # TFLite has only the one kernel for weights in blocks.
    rounding = InputQuantization.ASYMMETRIC if weights.type.blocks else rounding
    return _Layer(x, weights, offsets, {"input_quantization": rounding})


def _in_units_of_the_sum(bias: Value, x: Value, weights: Value) -> Value:
    """TFLite adds the integers as they are, whatever scale the file gives them."""
    if bias.data is None:
        return bias
    scale = as_float32(x.type.scale * weights.type.scale)
    return Value(OperandType(bias.type.code, bias.type.dims, scale), bias.data, bias.name)


@converts("CONV_2D")
def _convolution(call: Call) -> Value:
    per_channel = call.source(1).scales.size > 1
    rounding = InputQuantization.ASYMMETRIC if per_channel else InputQuantization.SYMMETRIC
    x, filter, bias, hybrid = layer_operands(call, rounding)
    settings, dilation = window(call) | hybrid, _dilation(call)
    groups = max(call.size(0, 3) // call.source(1).shape[3], 1)
    if groups == 1:
        return call.finish(call.add(Op.CONV_2D, x, filter, bias, **settings, **dilation))
    if set(dilation.values()) != {1}:
        filter = _dilated(call, dilation["dilation_height"], dilation["dilation_width"])
    return call.finish(call.add(Op.GROUPED_CONV_2D, x, filter, bias, groups=groups, **settings))


def _dilated(call: Call, down: int, across: int) -> Value:
    """GROUPED_CONV_2D has no dilation, so the filter gets the gaps."""
    filter = call.input(1)
    if filter.data is None:
        raise Unsupported("a dilated, grouped convolution must have a constant filter")
    count, height, width, depth = filter.data.shape
    shape = (count, (height - 1) * down + 1, (width - 1) * across + 1, depth)
    call.scope.importing.budget.spend(size=4 * count * abs(shape[1] * shape[2]) * depth)
    spread = np.full(shape, filter.type.zero_point, filter.dtype)
    spread[:, ::down, ::across] = filter.data
    return call.builder.constant(spread, filter.elements)


@converts("DEPTHWISE_CONV_2D")
def _depthwise(call: Call) -> Value:
    x, filter, bias, hybrid = layer_operands(call, InputQuantization.ASYMMETRIC)
    # Converters leave the option at 0 or stale, so the shapes decide.
    multiplier = call.source(1).shape[3] // call.size(0, 3)
    settings = {"depth_multiplier": multiplier, **window(call), **_dilation(call), **hybrid}
    return call.finish(call.add(Op.DEPTHWISE_CONV_2D, x, filter, bias, **settings))


@converts("CONV_3D", "CONV_3D_TRANSPOSE")
def _convolution_3d(call: Call) -> Value:
    settings = window(call) | _dilation(call)
    settings["stride_frames"] = call.option("strideD")
    settings["dilation_frames"] = call.option("dilationDFactor", 1)
    input, bias = 0, 2
    if call.name == "CONV_3D_TRANSPOSE":
        input, bias, settings["output_shape"] = 2, 3, call.indices(0)
    operands = call.input(input), call.real(1), call.real(bias) if call.has(bias) else None
    return call.finish(call.add(Op[call.name], *operands, **settings))


@converts("TRANSPOSE_CONV")
def _transposed_convolution(call: Call) -> Value:
    x, filter, bias, hybrid = layer_operands(call, InputQuantization.ASYMMETRIC, input=2, bias=3)
    settings = {"output_shape": call.indices(0), **window(call), **hybrid}
    return call.finish(call.add(Op.TRANSPOSE_CONV_2D, x, filter, bias, **settings))


@converts("Convolution2DTransposeBias", table=CUSTOM)
def _mediapipe_transposed_convolution(call: Call) -> Value:
    """Its options are the padding, numbered as in NNAPI, and the two strides."""
    x, filter, bias, hybrid = layer_operands(call, InputQuantization.NONE)
    padding, across, down = call.custom_integers(3)
    _, height, width, _ = call.source(1).shape
    cuts = []
    for taps, stride in ((width, across), (height, down)):
        excess = taps - stride if Padding(padding) is Padding.SAME else 0
        cuts += [max(excess, 0) // 2, excess - max(excess, 0) // 2]
    sides = zip(("left", "right", "top", "bottom"), cuts, strict=True)
    settings = {f"padding_{side}": cut for side, cut in sides} | hybrid
    op = Op.TRANSPOSE_CONV_2D
    return call.add(op, x, filter, bias, stride_width=across, stride_height=down, **settings)


@converts("FULLY_CONNECTED")
def _fully_connected(call: Call) -> Value:
    rounding = asked_quantization(call)
    if call.source(1).scales.size > 1:
        # Converters that scale each channel write for XNNPACK, which always uses all 256 steps,
        # and leave the option unset. Half the steps nearly double a language model's error.
        rounding = InputQuantization.ASYMMETRIC
    x, weights, bias, hybrid = layer_operands(call, rounding)
    keeps = call.option("keepNumDims") and x.rank != 2
    settings = {"keep_dims": True, **hybrid} if keeps else hybrid
    return call.finish(call.add(Op.FULLY_CONNECTED, x, weights, bias, call.fuse, **settings))


@converts("BATCH_MATMUL")
def _batch_matmul(call: Call) -> Value:
    flips = [bool(call.option(name)) for name in ("adjointLhs", "adjointRhs")]
    a, b, rounding = call.input(0), call.input(1), asked_quantization(call)
    if a.quantized or not b.quantized:
        rounding = InputQuantization.NONE
    if a.quantized and call.out().dtype == np.int32:  # TFLite multiplies the stored bytes.
        a, b = (relabelled(call.builder, x, x.elements._replace(zero_point=0)) for x in (a, b))
    is_layer = a.dtype.kind == "f" or (a.quantized and a.dtype == call.out().dtype)
    if is_layer and b.data is not None and b.rank == 2 and not flips[0] and not b.type.blocks:
        weights = call.weights(1) if a.dtype.kind == "f" else b
        if not flips[1]:
            turned = b.elements._replace(channel_dim=1 - b.type.channel_dim)
            weights = call.builder.constant(
                b.data.T, turned if b.type.channel_scales else b.elements
            )
        settings = {"keep_dims": True, "input_quantization": rounding}
        return call.add(Op.FULLY_CONNECTED, a, weights, **settings)
    batches = [None if each.type.dims is None else each.type.dims[:-2] for each in (a, b)]
    same_batches = batches[0] is not None and batches[0] == batches[1] and None not in batches[0]
    if same_batches and rounding is InputQuantization.NONE:
        return call.add(Op.BATCH_MATMUL, a, b, *flips)
    return call.add(Op.BATCH_MATMUL, a, b, *flips, input_quantization=rounding)


@converts("aeq.hadamard_rotation", table=CUSTOM)
def _hadamard_rotation(call: Call) -> Value:
    """A Hadamard matrix is the Kronecker product of two smaller ones, which are applied in turn."""
    size, add = int(call.custom_options("hadamard_size")["hadamard_size"]), call.builder.add
    if not 1 <= size <= _LARGEST_HADAMARD or size & (size - 1) or call.size(0, -1) % size:
        raise Unsupported(f"its size is {size}; it must be a power of 2 that divides a row")
    width = min(size, _HADAMARD_FACTOR)
    x = add(Op.FULLY_CONNECTED, call.input(), _hadamard(width))
    if size > width:
        blocks = add(Op.RESHAPE, x, [-1, size // width, width])
        x = add(Op.BATCH_MATMUL, constant(_hadamard(size // width)), blocks, input_quantization=0)
    return add(Op.RESHAPE, x, add(Op.SHAPE, call.input()))


def _hadamard(size: int) -> Array:
    matrix = np.ones((1, 1))
    while len(matrix) < size:
        matrix = np.block([[matrix, matrix], [matrix, -matrix]])
    return np.asarray(matrix / np.sqrt(size), np.float32)
