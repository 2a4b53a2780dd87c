"""Convolutions, matrix products, pools and resizes."""

from typing import Any, NamedTuple

import numpy as np

from nnapi_py.formats.tflite import views
from nnapi_py.formats.tflite.call import CUSTOM, Call, converts
from nnapi_py.formats.tflite.elements import converted_to, moved, to_float
from nnapi_py.formats.tflite.records import UNKNOWN, Unsupported
from nnapi_py.formats.tflite.term import NNAPI_RANK, Term, product
from nnapi_py.formats.tflite.weights import is_quantized
from nnapi_py.ir.enums import Fuse, Op, Padding, Type
from nnapi_py.ir.operand_type import OperandType
from nnapi_py.operations.signature import FLOATS, QUANT8

_PADDINGS = (Padding.SAME, Padding.VALID)  # In the schema's order.
_POOLS = ("AVERAGE_POOL_2D", "MAX_POOL_2D", "L2_POOL_2D")


class Weighted(NamedTuple):
    """The operands of a layer: either all quantised as NNAPI wants, or all floats."""

    x: Term
    weights: Term
    bias: Any
    out: OperandType | None


def real_weights(call: Call, position: int, elements: OperandType) -> Term:
    """Weights for a layer that computes in floats."""
    source = call.source(position)
    # Old converters declared signed weights under float activations as uint8.
    disguised = source.dtype == "uint8" and is_quantized(source) and not source.zero_points.any()
    if disguised and call.out.code in FLOATS and (data := call.data(position)) is not None:
        signed = call.input(position).elements._replace(code=Type.TENSOR_QUANT8_ASYMM_SIGNED)
        return converted_to(call.scope.constant(data.view(np.int8), signed), elements)
    return converted_to(call.real(position), elements)


def _weighted(call: Call, input: int = 0, bias: int = 2, channel_axis: int = 0) -> Weighted:
    x = call.input(input)
    if x.code in QUANT8 and call.out.code is x.code and not call.fused_tanh:
        weights = call.input(1)
        per_channel = (
            weights.elements.channel_scales and weights.elements.channel_dim == channel_axis
        )
        if weights.code is x.code or per_channel:
            return Weighted(x, weights, call.input(bias) if call.has(bias) else None, call.out)
    x = to_float(x)
    offsets = converted_to(call.real(bias), x.elements) if call.has(bias) else None
    return Weighted(x, real_weights(call, 1, x.elements), offsets, None)


def _window(call: Call) -> dict[str, Any]:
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


@converts("CONV_2D")
def _convolution(call: Call) -> Term:
    x, filter, bias, out = _weighted(call)
    window, dilation = _window(call), _dilation(call)
    groups = max(x.shape[3] // filter.size_of(3), 1)
    if groups == 1:
        result = call.scope.apply(Op.CONV_2D, x, filter, bias, out=out, **window, **dilation)
    else:
        filter = _dilated(filter, dilation["dilation_height"], dilation["dilation_width"])
        op = Op.GROUPED_CONV_2D
        result = call.scope.apply(op, x, filter, bias, groups=groups, out=out, **window)
    return call.finish(result)


def _dilated(filter: Term, down: int, across: int) -> Term:
    """GROUPED_CONV_2D has no dilation, so the filter gets the gaps."""
    if down == across == 1:
        return filter
    if filter.data is None:
        raise Unsupported("a dilated, grouped convolution must have a constant filter")
    count, height, width, depth = filter.shape
    shape = (count, (height - 1) * down + 1, (width - 1) * across + 1, depth)
    spread = np.array(filter.scope.filled(shape, filter.elements.zero_point, filter.elements).data)
    spread[:, ::down, ::across] = filter.data
    return filter.scope.constant(spread, filter.elements)


@converts("DEPTHWISE_CONV_2D")
def _depthwise(call: Call) -> Term:
    x, filter, bias, out = _weighted(call, channel_axis=3)
    # Converters leave the option at 0 or stale, so the shapes decide.
    multiplier = filter.size_of(3) // x.size_of(3)
    settings = {"depth_multiplier": multiplier, **_window(call), **_dilation(call)}
    return call.finish(call.scope.apply(Op.DEPTHWISE_CONV_2D, x, filter, bias, out=out, **settings))


@converts("CONV_3D")
def _convolution_3d(call: Call) -> Term:
    """The frames become a batch, and the frames under one filter position become channels."""
    x = call.real()
    filter = real_weights(call, 1, x.elements)
    taps, height, width, depth, count = filter.known_shape()
    frames, stride, gap = x.size_of(1), call.option("strideD"), call.option("dilationDFactor", 1)
    span, window = (taps - 1) * gap + 1, _window(call)
    length = (frames - (1 if window["padding"] is Padding.SAME else span)) // stride + 1
    margin = max((length - 1) * stride + span - frames, 0)
    x = views.pad(x, [(0, 0), (margin // 2, margin - margin // 2), *[(0, 0)] * 3])
    starts, reach = range(0, span, gap), (length - 1) * stride + 1
    x = views.concatenate([views.cut_axis(x, 1, n, n + reach, stride) for n in starts], 4)
    filter = views.transpose(filter, (4, 1, 2, 0, 3))
    result = call.scope.apply(
        Op.CONV_2D,
        views.reshape(x, (product(x.shape[:2]), *x.shape[2:])),
        views.reshape(filter, (count, height, width, taps * depth)),
        call.real(2) if call.has(2) else None,
        **window,
        **_dilation(call),
    )
    return call.finish(views.reshape(result, (*x.shape[:2], *result.shape[1:])))


@converts("TRANSPOSE_CONV")
def _transposed_convolution(call: Call) -> Term:
    x, filter, bias, out = _weighted(call, input=2, bias=3)
    shape = call.input(0)
    result = call.declared_shape if shape.data is None else None
    op, window = Op.TRANSPOSE_CONV_2D, _window(call)
    strides = window["stride_height"], window["stride_width"]
    if window["padding"] is Padding.VALID and max(strides) > 1:
        # LiteRT lengthens the output to the requested size; NNAPI does so only if told how far.
        wanted = call.declared_shape if shape.data is None else shape.data.ravel().tolist()
        if not wanted or len(wanted) != 4 or UNKNOWN in wanted[1:3]:
            raise Unsupported("the height and width of its output must be known in advance")
        bottom, right = (
            (x.size_of(axis) - 1) * stride + filter.size_of(axis) - wanted[axis]
            for axis, stride in enumerate(strides, 1)
        )
        del window["padding"]
        window |= {"padding_bottom": bottom, "padding_right": right}
    else:
        window["output_shape"] = shape
    return call.finish(call.scope.apply(op, x, filter, bias, out=out, result=result, **window))


@converts("Convolution2DTransposeBias", table=CUSTOM)
def _mediapipe_transposed_convolution(call: Call) -> Term:
    """Its options are three C ints: the padding, numbered as in NNAPI, and the two strides."""
    x, filter, bias, out = _weighted(call)
    code, across, down = np.frombuffer(call.custom_options(), np.int32, 3).tolist()
    padding = Padding(code)
    sizes = [
        (x.size_of(axis) - 1) * stride + (stride if padding is Padding.SAME else filter.shape[axis])
        for axis, stride in ((1, down), (2, across))
    ]
    shape = [x.size_of(0), *sizes, filter.size_of(0)]
    op = Op.TRANSPOSE_CONV_2D
    return call.scope.apply(op, x, filter, bias, shape, padding, across, down, out=out)


def _dense(operands: Weighted, fuse: Fuse) -> Term:
    """Multiply each row of the input by the weights, [units, depth], to give [rows, units]."""
    x, weights, bias, out = operands
    units, depth = weights.known_shape()
    if weights.elements.channel_scales:
        # Only convolutions take weights that are quantised per channel.
        if weights.data is None:
            raise Unsupported("weights that are quantised per channel must be constant")
        filter = x.scope.constant(weights.data.reshape(units, 1, 1, depth), weights.elements)
        image = views.reshape(x, (1, 1, UNKNOWN, depth))
        result = x.scope.apply(Op.CONV_2D, image, filter, bias, activation=fuse, out=out)
        return views.reshape(result, (UNKNOWN, units))
    x = views.with_rank(x, max(x.rank, 2))
    return x.scope.apply(Op.FULLY_CONNECTED, x, weights, bias, fuse, out=out)


@converts("FULLY_CONNECTED")
def _fully_connected(call: Call) -> Term:
    if call.option("weightsFormat"):
        raise Unsupported("its weights are shuffled")
    operands = _weighted(call)
    if operands.bias is not None:
        operands = operands._replace(bias=views.reshape(operands.bias, [UNKNOWN]))
    result = call.finish(_dense(operands, call.fuse))
    if call.option("keepNumDims"):
        return views.reshape(result, (*operands.x.shape[:-1], result.shape[-1]))
    return result


@converts("BATCH_MATMUL")
def _batch_matmul(call: Call) -> Term:
    flip_first, flip_second = (bool(call.option(name)) for name in ("adjointLhs", "adjointRhs"))
    native = call.is_native(Op.BATCH_MATMUL, 0, 1)
    a = call.input() if native else call.real()
    b = call.input(1) if native else real_weights(call, 1, a.elements)
    out = call.out if native else None
    shared = b.data is not None and product(b.shape[:-2]) == 1
    if shared and not flip_first and a.code is not Type.TENSOR_INT32:
        matrix = views.reshape(b, b.shape[-2:])
        weights = matrix if flip_second else views.transpose(matrix, (1, 0))
        shape = views.broadcast_shape(a.shape[:-2], b.shape[:-2]) + a.shape[-2:-1]
        result = _dense(Weighted(a, weights, None, out), Fuse.NONE)
        return views.reshape(result, (*shape, weights.shape[0]))
    batches = views.broadcast_shape(a.shape[:-2], b.shape[:-2])
    a, b = (views.broadcast_to(term, batches + term.shape[-2:]) for term in (a, b))
    if a.rank > NNAPI_RANK:
        a, b = (views.reshape(term, (product(batches), *term.shape[-2:])) for term in (a, b))
    result = call.scope.apply(Op.BATCH_MATMUL, a, b, flip_first, flip_second, out=out)
    return views.reshape(result, batches + result.shape[-2:])


@converts(*_POOLS)
def _pool(call: Call) -> Term:
    op = Op[call.name]
    sizes = {
        "filter_width": call.option("filterWidth"),
        "filter_height": call.option("filterHeight"),
    }
    return call.finish(call.scope.apply(op, call.operand_for(op), **sizes, **_window(call)))


@converts("RESIZE_BILINEAR", "RESIZE_NEAREST_NEIGHBOR")
def _resize(call: Call) -> Term:
    op = Op[call.name]
    height, width = call.integers(1, "size")
    return call.scope.apply(
        op,
        call.operand_for(op),
        output_width=width,
        output_height=height,
        align_corners=call.option("alignCorners", False),
        half_pixel_centers=call.option("halfPixelCenters", False),
    )


@converts("DEPTH_TO_SPACE", "SPACE_TO_DEPTH")
def _blocks(call: Call) -> Term:
    op, size = Op[call.name], call.option("blockSize")
    return moved(op, lambda x: call.scope.apply(op, x, size), [call.input()])


def _as_image(call: Call) -> tuple[Term, list[int], list[int]]:
    """The input, block and margins of a batch operator, with a second spatial axis if need be."""
    x, block, margins = call.input(), call.integers(1, "block"), call.integers(2, "margins")
    if x.rank == 3:
        return views.reshape(x, (*x.shape[:2], 1, x.shape[2])), [*block, 1], [*margins, 0, 0]
    return x, block, margins


def _as_before(call: Call, image: Term) -> Term:
    return (
        views.reshape(image, views.with_sizes(image.shape, 2)) if call.input().rank == 3 else image
    )


@converts("SPACE_TO_BATCH_ND")
def _space_to_batch(call: Call) -> Term:
    op, (image, block, margins) = Op.SPACE_TO_BATCH_ND, _as_image(call)
    paddings = [margins[:2], margins[2:]]
    return _as_before(call, moved(op, lambda x: call.scope.apply(op, x, block, paddings), [image]))


@converts("BATCH_TO_SPACE_ND")
def _batch_to_space(call: Call) -> Term:
    op, (image, block, (top, bottom, left, right)) = Op.BATCH_TO_SPACE_ND, _as_image(call)
    image = moved(op, lambda x: call.scope.apply(op, x, block), [image])
    crops = [slice(top or None, -bottom or None), slice(left or None, -right or None)]
    return _as_before(call, views.cut(image, [views.WHOLE, *crops, views.WHOLE]))
