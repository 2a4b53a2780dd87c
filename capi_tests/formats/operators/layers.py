"""Generators for convolutions, matrix products, pools, resizes and detection."""

import math

import numpy as np
from flatbuffers import flexbuffers

from benchmarks.tflite_writer import table
from capi_tests.formats.operators.cases import FLOAT, INT32, QUANTIZED, Elements, generates
from capi_tests.formats.operators.elementwise import activation

SAME, VALID = 0, 1
_CHANNELS = [-1]


def _window(case, axes="HW", dilates=True):
    options = {"padding": case.pick(SAME, VALID), **activation(case)}
    options |= {f"stride{axis}": case.pick(1, 1, 2, 3) for axis in axes}
    if dilates and case.chance(0.3):
        options |= {f"dilation{axis}Factor": case.between(1, 2) for axis in axes}
    return options


def _image(case, channels=None):
    sizes = case.pick(1, 1, 2), case.between(5, 9), case.between(5, 9)
    return (*sizes, channels or case.pick(1, 2, 3, 8, 17))


def _packed(values):
    nibbles = np.append(values.ravel(), [0] * (values.size % 2)).astype("u1") & 15
    return nibbles[::2] | nibbles[1::2] << 4


def _layer(case, filter_shape, channel_axis=0, int4=False):
    """The elements of the input, the weights, the bias and the elements of the output."""
    kind = case.pick("f4", "f4", "hybrid", "hybrid", *QUANTIZED)
    units, rng = filter_shape[channel_axis], case.rng
    x = FLOAT if kind == "hybrid" else case.elements(kind)
    bias = case.constant(FLOAT, rng.uniform(-1, 1, units))
    if kind == "f4":
        if case.chance(0.2):
            return x, case.input(x, filter_shape, "none", fixed=range(-5, 0)), bias, x
        return x, case.constant(x, rng.uniform(-1, 1, filter_shape)), bias, x
    case.steps = 1
    scales = rng.uniform(0.5, 1, 1 if kind == "qu1" else case.pick(1, units)).astype("f4")
    scales /= np.float32(60 * math.sqrt(math.prod(filter_shape) / units))
    if kind == "qu1":
        elements = Elements("u1", scales, case.between(110, 140))
        weights = case.constant(elements, rng.integers(0, 256, filter_shape))
    elif int4 and case.chance(0.3):
        values, scales = _packed(rng.integers(-7, 8, filter_shape)), scales * 16
        weights = case.net.constant(
            values, scales, 0, channel_axis, dtype="int4", shape=filter_shape
        )
    else:
        values = rng.integers(-127, 128, filter_shape)
        weights = case.constant(Elements("i1", scales), values, channel_axis)
    if x.scale:
        elements = Elements("i8" if kind == "qi2" else "i4", scales * np.float32(x.scale))
        bias = case.constant(elements, rng.integers(-3000, 3000, units))
    return x, weights, bias, case.rescaled(x)


@generates("CONV_2D")
def _convolution(case):
    groups, depth = case.pick(1, 1, 1, 2), case.pick(1, 3, 4, 16)
    shape = (groups * case.pick(1, 3, 9), case.between(1, 3), case.between(1, 3), depth)
    x, filter, bias, out = _layer(case, shape, int4=True)
    image = case.input(x, _image(case, groups * depth), "none", fixed=_CHANNELS)
    case.op([image, filter, bias], out, Conv2D=_window(case))


@generates("DEPTHWISE_CONV_2D")
def _depthwise(case):
    shape, multiplier = _image(case), case.pick(1, 1, 2)
    taps = (1, case.between(1, 3), case.between(1, 3), shape[3] * multiplier)
    x, filter, bias, out = _layer(case, taps, 3, int4=True)
    options = _window(case) | {"depthMultiplier": multiplier}
    image = case.input(x, shape, "none", fixed=_CHANNELS)
    case.op([image, filter, bias], out, DepthwiseConv2D=options)


def _size_before(case, size, taps, options, axis):
    """One that a convolution with these options would turn into `size`."""
    stride, dilation = options[f"stride{axis}"], options.get(f"dilation{axis}Factor", 1)
    extent = 1 if options["padding"] == SAME else (taps - 1) * dilation + 1
    return (size - 1) * stride + extent + case.between(0, stride - 1)


@generates("TRANSPOSE_CONV")
def _transposed_convolution(case):
    shape, options = _image(case), _window(case, dilates=False)
    units, *taps = case.pick(1, 3, 9), case.between(1, 4), case.between(1, 4)
    x, filter, bias, out = _layer(case, (units, *taps, shape[3]))
    sizes = [_size_before(case, shape[1 + n], taps[n], options, "HW"[n]) for n in range(2)]
    image = case.input(x, shape, "none", fixed=_CHANNELS)
    operands = [case.parameter([shape[0], *sizes, units]), filter, image]
    case.op(operands + [bias] * case.chance(), out, TransposeConv=options)


@generates("CONV_3D", "CONV_3D_TRANSPOSE")
def _convolution_3d(case):
    shape, options = (case.between(1, 2), 5, 6, 5, case.between(1, 3)), _window(case, "DHW")
    taps, units = [case.between(1, 3) for _ in range(3)], case.between(1, 3)
    x = case.input(FLOAT, shape, "none", fixed=_CHANNELS)
    bias = [case.constant(FLOAT, case.values(FLOAT, units, "none"))] * case.chance()
    transposed = case.name == "CONV_3D_TRANSPOSE"
    channels = (units, shape[4]) if transposed else (shape[4], units)
    filter = case.constant(FLOAT, case.values(FLOAT, (*taps, *channels), "none"))
    if not transposed:
        return case.op([x, filter, *bias], FLOAT, Conv3D=options)
    sizes = [_size_before(case, shape[1 + n], taps[n], options, "DHW"[n]) for n in range(3)]
    case.op([case.parameter([shape[0], *sizes, units]), filter, x, *bias], FLOAT, Conv3D=options)


def _weights_in_blocks(case, units, depth):
    scales = case.net.constant(case.rng.uniform(0.01, 0.05, (units, depth // 32)).astype("f2"))
    values = _packed(case.rng.integers(-8, 8, (units, depth)))
    weights = case.net.constant(values, dtype="int4", shape=(units, depth))
    case.net.graph.tensors[weights].quantization = table(
        "QuantizationParameters", detailsType=2, details=_Blocks(scales, 32)
    )
    return weights


class _Blocks:
    """TFLite's BlockwiseQuantization table, which the circle bindings lack."""

    def __init__(self, scales, size):
        self._fields = scales, -1, size

    def Pack(self, builder):
        builder.StartObject(len(self._fields))
        for slot, number in enumerate(self._fields):
            builder.PrependInt32Slot(slot, number, 0)
        return builder.EndObject()


@generates("FULLY_CONNECTED")
def _fully_connected(case):
    units, depth = case.pick(1, 4, 7, 24), case.pick(1, 6, 16, 32, 64, 70)
    if depth % 32 == 0 and case.chance(0.6):
        x, weights, bias, out = FLOAT, _weights_in_blocks(case, units, depth), None, FLOAT
    else:
        x, weights, bias, out = _layer(case, (units, depth), int4=True)
    options = {"keepNumDims": case.chance(), "asymmetricQuantizeInputs": case.chance()}
    rows = case.input(x, (*case.shape(0, 4, empty=0.04), depth), "none")
    operands = [rows, weights, bias if case.chance(0.7) else None]
    case.op(operands, out, FullyConnected=options | activation(case))


@generates("BATCH_MATMUL")
def _batch_matmul(case):
    kind, batches = case.pick("f4", "f4", "hybrid", "qi1", "qi2"), case.shape(0, 3, empty=0)
    if kind == "hybrid":  # With more batch axes, LiteRT takes the scales of the wrong rows.
        batches = batches[:1]
    rows, depth, columns = (case.pick(1, 3, 4, 18) for _ in range(3))
    flips = case.chance(0.3), case.chance()
    first = case.broadcasting_to(batches) + ((depth, rows) if flips[0] else (rows, depth))
    second = case.broadcasting_to(batches) + ((columns, depth) if flips[1] else (depth, columns))
    a = out = FLOAT if kind == "hybrid" else case.elements(kind)
    b = Elements("i1", 0.01) if kind == "hybrid" else case.rescaled(a)
    if a.scale:
        out = case.pick(a._replace(scale=a.scale * 9), INT32 if kind == "qi1" else a)
    # LiteRT sums the rows of int8 weights only once, so they must be constant.
    hybrid = kind == "hybrid"
    other = case.constant(b, case.values(b, second)) if hybrid else case.operand(b, second, "none")
    operands = [case.input(a, first, "none"), other]
    options = {"adjointLhs": flips[0], "adjointRhs": flips[1]}
    case.steps = 1
    case.op(operands, out, BatchMatMul=options | {"asymmetricQuantizeInputs": case.chance()})


@generates("aeq.hadamard_rotation")
def _hadamard_rotation(case):
    size = 2 ** case.between(0, 9)
    shape = (*case.shape(1, 2, empty=0), size * case.between(1, 2))
    options = {"hadamard_size": size, "random_binary_vector": [1] * size}
    x = case.input(FLOAT, shape, "none", fixed=range(-3, 0))
    case.op([x], FLOAT, custom=bytes(flexbuffers.Dumps(options)))
    case.declare([shape])


@generates("AVERAGE_POOL_2D", "MAX_POOL_2D", "L2_POOL_2D")
def _pool(case):
    x = FLOAT if case.name == "L2_POOL_2D" else case.elements("f4", *QUANTIZED)
    options = {f"filter{axis}": case.between(1, 5) for axis in ("Height", "Width")}
    image, case.steps = case.input(x, _image(case), "finite"), int(case.name != "MAX_POOL_2D")
    case.op([image], case.rescaled(x, 0.2), Pool2D=options | _window(case, dilates=False))


@generates("RESIZE_BILINEAR", "RESIZE_NEAREST_NEIGHBOR")
def _resize(case):
    x, nearest = case.elements("f4", *QUANTIZED), case.name == "RESIZE_NEAREST_NEIGHBOR"
    shape = case.shape(4, 4, empty=0)
    sizes = [case.pick(case.between(1, 11), 2 * size) for size in shape[1:3]]
    options = {"alignCorners": case.chance(0.4), "halfPixelCenters": case.chance(0.4)}
    case.steps = 0 if nearest else 1
    case.must_fail = all(options.values()) and not nearest  # LiteRT checks only at constant sizes.
    operands = [case.input(x, shape, "all" if nearest else "none"), case.parameter(sizes)]
    case.op(operands, case.rescaled(x, 0.2), **{case.name.title().replace("_", ""): options})


@generates("DENSIFY")
def _densify(case):
    x, shape = case.elements("f4", "f2", "i1"), (case.between(1, 5), case.between(2, 9))
    kept = case.rng.random(shape) < 0.5
    kept[0, 0] = True
    segments = table("Int32Vector", values=np.append(0, kept.sum(1).cumsum()).astype("i4"))
    indices = table("Int32Vector", values=np.nonzero(kept)[1].astype("i4"))
    compressed = {"arraySegmentsType": 1, "arraySegments": segments, "arrayIndicesType": 1}
    levels = [
        table("DimensionMetadata", denseSize=shape[0]),
        table("DimensionMetadata", format=1, arrayIndices=indices, **compressed),
    ]
    sparsity = table("SparsityParameters", traversalOrder=[0, 1], dimMetadata=levels)
    case.op([case.net.constant(case.values(x, kept.sum()), shape=shape, sparsity=sparsity)], x)


def _mediapipe_options(case, *numbers):
    """A C struct, which has room for the padding that its kernels compute."""
    case.xnnpack_only = True
    return np.array([*numbers, 0, 0, 0, 0, 0], "i4").tobytes()


@generates("Convolution2DTransposeBias")
def _mediapipe_transposed_convolution(case):
    shape, units, stride = _image(case), case.between(1, 5), case.between(1, 2)
    taps, padding = case.between(stride, 4), case.pick(1, 2)
    operands = [case.input(FLOAT, shape, "none", fixed=range(-4, 0))]
    operands += [
        case.values(FLOAT, each, "none") for each in ((units, taps, taps, shape[3]), units)
    ]
    case.op(operands, FLOAT, custom=_mediapipe_options(case, padding, stride, stride))
    extra = taps - stride if padding == 2 else 0
    case.declare([(shape[0], shape[1] * stride + extra, shape[2] * stride + extra, units)])


@generates("MaxPoolingWithArgmax2D", "MaxUnpooling2D")
def _mediapipe_pools(case):
    """XNNPACK keeps the indices as integers in a float tensor, so only the pair can be compared."""
    (batches, height, width, depth), size = _image(case), case.between(2, 3)
    whole = (batches, height * size, width * size, depth)
    custom = _mediapipe_options(case, case.pick(1, 2), size, size, size, size)
    pooled = [case.net.tensor("f4", (batches, height, width, depth)) for _ in range(2)]
    x = case.input(FLOAT, whole, "none", fixed=range(-4, 0))
    case.net.op("MaxPoolingWithArgmax2D", [x], pooled, custom=custom)
    case.op(pooled, FLOAT, name="MaxUnpooling2D", custom=custom)
    case.declare([whole])


@generates("NON_MAX_SUPPRESSION_V4", "NON_MAX_SUPPRESSION_V5")
def _non_max_suppression(case):
    count, soft = case.pick(0, 1, 5, 12, 30, 30), case.name.endswith("5")
    operands = [case.input(FLOAT, (count, 4), "none"), case.input(FLOAT, (count,), "none")]
    operands.append(case.parameter(case.between(0, 9)))
    numbers = [case.pick(0.0, 0.2, 0.5, 1.0), case.pick(-9.0, 0.0, 0.5)]
    numbers += [case.pick(0.0, 0.5)] * soft
    operands += [case.parameter(number, "f4") for number in numbers]
    case.op(operands, INT32, *[FLOAT] * soft, INT32)


@generates("TFLite_Detection_PostProcess")
def _detection(case):
    boxes, classes, regular = case.between(1, 30), case.between(1, 3), case.chance()
    per_box, x = 1 if regular else case.between(1, 4), case.elements("f4", "qu1")
    options = {"y_scale": 10.0, "x_scale": 9.0, "h_scale": 5.0, "w_scale": 4.0}
    options |= {"num_classes": classes, "max_detections": case.between(1, 8)}
    options |= {"max_classes_per_detection": per_box, "use_regular_nms": regular}
    options |= {"nms_score_threshold": case.pick(-9.0, 0.0, 1.0, 2.9)}
    options |= {"nms_iou_threshold": case.pick(0.1, 0.6), "detections_per_class": case.pick(2, 99)}
    operands = [
        case.input(x, (1, boxes, case.pick(4, 4, 6)), "none"),
        case.input(FLOAT, (1, boxes, classes + case.pick(0, 1)), "none"),
        case.constant(x, case.rng.uniform(*(160, 200) if x.scale else (0.2, 1), (boxes, 4))),
    ]
    case.op(operands, *[FLOAT] * 4, custom=bytes(flexbuffers.Dumps(options)))

    def written_rows(outputs):
        *tables, count = outputs
        rows = np.arange(tables[0].shape[1])
        written = (rows < count.item() * per_box) & (rows % per_box < classes)
        return [*(each[:, written] for each in tables), count]

    case.significant = written_rows
