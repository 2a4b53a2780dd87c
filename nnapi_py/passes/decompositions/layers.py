"""The wide forms of convolutions, matrix products, recurrent layers and detection."""

import numpy as np

from nnapi_py.builder import Value
from nnapi_py.builder.conversion import FLOAT32, converted_to, relabelled
from nnapi_py.ir.enums import Op, Type
from nnapi_py.operations.hybrid import InputQuantization
from nnapi_py.operations.signature import QUANT8
from nnapi_py.passes.decompositions.quantized import real_operands
from nnapi_py.passes.parts import (
    INT32,
    Inexpressible,
    Parts,
    decomposes,
    dims_of,
    known,
    product,
)

_MOST_UNROLLED_STEPS = 2048
_WIDE_SLOTS = ("input_quantization", "keep_dims")


def _float_operands(p: Parts) -> dict[str, Value]:
    if p["input_quantization"] != InputQuantization.NONE and not p["input"].quantized:
        p.note(
            "layers with integer weights take their float inputs as they are, where the file's own "
            "run rounds them to int8, so results differ slightly"
        )
    elements = FLOAT32 if p["input"].quantized else p["input"].elements
    operands = {n: v for n, v in p.args.items() if isinstance(v, Value) and v.dtype.kind == "f"}
    return {
        name: converted_to(p.builder, value, elements)
        for name, value in (operands | real_operands(p)).items()
    }


@decomposes(
    *(Op.CONV_2D, Op.DEPTHWISE_CONV_2D, Op.GROUPED_CONV_2D, Op.TRANSPOSE_CONV_2D),
    *(Op.LSTM, Op.UNIDIRECTIONAL_SEQUENCE_LSTM, Op.BIDIRECTIONAL_SEQUENCE_LSTM),
    *(Op.RNN, Op.UNIDIRECTIONAL_SEQUENCE_RNN, Op.BIDIRECTIONAL_SEQUENCE_RNN, Op.SVDF),
)
def _with_float_weights(p: Parts) -> list[Value]:
    return p.again(_WIDE_SLOTS, **_float_operands(p))


@decomposes(Op.FULLY_CONNECTED)
def _fully_connected(p: Parts) -> Value:
    x, weights, activation = p["input"], p["weights"], p["activation"]
    units, depth = known(weights.type.dims)
    integers = x.type.code in QUANT8 and p.out.code is x.type.code
    if integers and weights.type.channel_scales and weights.data is not None:
        # Only convolutions take weights that are quantised per channel.
        filter = p.builder.constant(weights.data.reshape(units, 1, 1, depth), weights.elements)
        image = p.reshape(x, (1, 1, None, depth))
        result = p.op(Op.CONV_2D, image, filter, p["bias"], activation=activation, out=p.out)
    else:
        native = integers and weights.type.code is x.type.code
        operands = p.args if native else p.args | _float_operands(p)
        rows = p.reshape(operands["input"], (None, depth))
        out = p.out if native else rows.elements
        op = Op.FULLY_CONNECTED
        result = p.op(op, rows, operands["weights"], operands["bias"], activation, out=out)
    return p.reshape(result, p.output_dims)


@decomposes(Op.BATCH_MATMUL)
def _batch_matmul(p: Parts) -> Value:
    a, b, out = p["input"], p["other"], p.out
    flips = p["transpose_input"], p["transpose_other"]
    if a.quantized and out.code is Type.TENSOR_INT32:
        a, b = (
            p.subtract(p.op(Op.CONVERT, each, out=INT32), each.type.zero_point) for each in (a, b)
        )
    elif {a.type.code, b.type.code, out.code} != {Type.TENSOR_QUANT8_ASYMM_SIGNED}:
        operands = p.args | _float_operands(p) if a.dtype.kind == "f" or a.quantized else p.args
        a, b = operands["input"], operands["other"]
        out = a.elements
    batches, shared = p.output_dims[:-2], dims_of(b.type.dims)[:-2]
    if product(shared) == 1 and not flips[0]:  # The batches are only further rows.
        rows = p.reshape(a, (None, *known(dims_of(a.type.dims)[-1:])))
        matrix = p.reshape(b, dims_of(b.type.dims)[-2:])
        return p.reshape(p.op(Op.BATCH_MATMUL, rows, matrix, *flips, out=out), p.output_dims)
    a, b = (p.broadcast(each, batches + dims_of(each.type.dims)[-2:]) for each in (a, b))
    return p.op(Op.BATCH_MATMUL, a, b, *flips, out=out)


@decomposes(Op.CONV_3D)
def _convolution_3d(p: Parts) -> Value:
    """The frames become a batch, and the frames under one filter position become channels."""
    shape, (taps, height, width, depth, count) = known(p.output_dims), known(p["filter"].type.dims)
    frames = p.node.params[0]
    x = p.op(Op.PAD, p["input"], [(0, 0), (frames.before, frames.after), *[(0, 0)] * 3])
    reach = (frames.output - 1) * frames.stride + 1
    starts = range(0, taps * frames.dilation, frames.dilation)
    x = p.op(Op.CONCATENATION, [p.cut_axis(x, 1, n, n + reach, frames.stride) for n in starts], 4)
    filter = p.op(Op.TRANSPOSE, p["filter"], (4, 1, 2, 0, 3))
    settings = ("padding", "activation", *(n for n in p.args if n.endswith(("height", "width"))))
    result = p.op(
        Op.CONV_2D,
        p.reshape(x, (shape[0] * shape[1], *known(x.type.dims)[2:])),
        p.reshape(filter, (count, height, width, taps * depth)),
        p["offsets"],
        **{name: p[name] for name in settings},
    )
    return p.reshape(result, shape)


@decomposes(Op.QUANTIZED_SEQUENCE_LSTM, efficient=False)
def _unrolled_lstm(p: Parts) -> list[Value]:
    axis = 0 if p["time_major"] else 1
    (length,) = known(dims_of(p["input"].type.dims)[axis : axis + 1])
    if length > _MOST_UNROLLED_STEPS:
        raise Inexpressible(f"it has {length} steps; the limit is {_MOST_UNROLLED_STEPS}")
    args, outputs = dict(p.args), []
    del args["time_major"]
    for row in p.builder.add_all(Op.UNPACK, p["input"], axis, out=[p["input"].elements] * length):
        args["input"] = row
        *states, output = p.builder.add_all(Op.QUANTIZED_LSTM, **args)
        args["output_state"], args["cell_state"] = states
        outputs.append(output)
    elements = p.node.outputs[-1].declared.elements
    return [*states, relabelled(p.builder, p.op(Op.PACK, axis, outputs), elements)]


@decomposes(Op.DETECTION_POSTPROCESSING, efficient=False)
def _detection(p: Parts) -> list[Value]:
    scores, threshold = p["scores"], np.float32(p["score_threshold"])
    if dims_of(scores.type.dims)[2] == p["num_classes"]:
        scores = p.op(Op.PAD, scores, [(0, 0), (0, 0), (1, 0)])  # NNAPI skips a first class.
    if threshold <= 0:
        p.note("detections whose score is 0 or less are left out")
    p.note("detections with equal scores may come in another order")
    if not p["regular_nms"] and p["max_classes_per_detection"] > p["num_classes"]:
        p.note("no empty rows are left between detections for classes that do not exist")
    # Android drops a score that equals the threshold.
    below = max(float(np.nextafter(threshold, np.float32(-np.inf))), 0.0)
    *found, count = p.again(["num_classes"], scores=scores, score_threshold=below)
    classes = 1 if p["regular_nms"] else min(p["max_classes_per_detection"], p["num_classes"])
    return [*found, count if classes == 1 else p.divide(count, classes)]


@decomposes(Op.RANDOM_CLASSES, efficient=False)
def _random_classes(p: Parts) -> list[Value]:
    p.note("MULTINOMIAL draws from the same distribution as the file's own run, but other samples")
    position = p.add(p["position"], 1)
    seeds = p.builder.constant(p["seeds"].data % 2**30, INT32)
    seeds = p.add(seeds, p.op(Op.CAST, position, out=INT32))
    return [p.op(Op.RANDOM_MULTINOMIAL, p["logits"], p["samples"], seeds), position]
