"""Small files that reach each of the delegate's rules, mostly of one operator."""

import itertools

import numpy as np

from benchmarks.tflite_writer import Net, table

REAL = ("f4", "u1", "i1")
NUMBER = (*REAL, "i4")
IMAGE = (1, 4, 4, 4)
WINDOW = {"strideW": 1, "strideH": 1}
SAMPLES = {}


class Input(tuple):
    """The dtype and shape of an input, and its scale and zero point if those matter."""


def given(dtype, shape=(2, 4), *quantization):
    return Input((dtype, shape, *quantization))


def _tensor(make, dtype, shape, *quantization):
    return make(dtype, shape, *(quantization or {"u1": (0.5, 3), "i1": (0.5, 3)}.get(dtype, ())))


def weights(dtype, shape, *quantization):
    """Stands for a constant until there is a file to put it in."""
    quantization = quantization or ((0.25,) if dtype in ("u1", "i1") else ())
    return lambda net: net.constant(np.ones(shape, dtype), *quantization)


def state(shape):
    return lambda net: net.tensor("f4", shape, isVariable=True)


def sample(title, inputs, outputs, version=1, **options):
    """The first word of the title is the operator."""

    def write():
        net = Net()

        def operand(each):
            if isinstance(each, Input):
                return _tensor(net.input, *each)
            return each(net) if callable(each) else each

        listed = outputs if isinstance(outputs, list) else [outputs]
        sources = list(map(operand, inputs))
        results = [_tensor(net.tensor, *each) for each in listed]
        net.op(title.split()[0], sources, results, **options)
        net.model.operatorCodes[-1].version = version
        return net.file(*results)

    assert title not in SAMPLES, title
    SAMPLES[title] = write


def _each(names, dtypes):
    return itertools.product(names.split(), dtypes)


def _elementwise():
    floats = "ABS COS ELU EXP FLOOR GELU LOG LOG_SOFTMAX NEG RSQRT SIN SQRT SQUARE"
    quantizable = "HARD_SWISH LEAKY_RELU RELU RELU6 RELU_N1_TO_1"
    for name, t in [
        *_each(floats, ["f4"]),
        *_each(quantizable, REAL),
        ("NEG", "i4"),
        ("NEG", "i8"),
    ]:
        options = {"LeakyRelu": {"alpha": 0.5}} if name == "LEAKY_RELU" else {}
        sample(f"{name} {t}", [given(t)], given(t), **options)
    sample("RSQRT i1", [given("i1")], given("i1"), 2)
    sample("RELU rank 5", [given("f4", (1, *IMAGE))], given("f4", (1, *IMAGE)))
    sample("RELU version 3", [given("i2", (2,), 0.5, 0)], given("i2", (2,), 0.5, 0), 3)
    for name, t in _each("LOGISTIC SOFTMAX TANH L2_NORMALIZATION", REAL):
        wide = name in ("TANH", "L2_NORMALIZATION")
        middle = {"f4": (), "u1": (1 / 128, 128), "i1": (1 / 128, 0)}
        low = {"f4": (), "u1": (1 / 256, 0), "i1": (1 / 256, -128)}
        options = {"SOFTMAX": {"Softmax": {"beta": 1.0}}, "L2_NORMALIZATION": {"L2Norm": {}}}
        for shape in [(2, 4), (1, 2, 4), IMAGE]:
            result = given(t, shape, *(middle if wide else low)[t])
            sample(f"{name} {t} {len(shape)}", [given(t, shape)], result, **options.get(name, {}))
    for name, t in _each("ADD SUB MUL DIV MAXIMUM MINIMUM SQUARED_DIFFERENCE POW PRELU", NUMBER):
        sample(f"{name} {t}", [given(t), given(t)], given(t))
    for name in ("ADD", "SUB", "MUL", "DIV", "MAXIMUM", "SQUARED_DIFFERENCE"):
        sample(f"{name} rank 5", [given("f4", (1, *IMAGE))] * 2, given("f4", (1, *IMAGE)))
        sample(f"{name} constant scalar", [given("f4"), 2.0], given("f4"))
        sample(f"{name} scalar", [given("f4"), given("f4", ())], given("f4"))
        sample(f"{name} version 3", [given("i1"), given("i1")], given("i1"), 3)
    for name in ("Add", "Sub", "Mul"):
        fused = {name: {"fusedActivationFunction": 1}}
        sample(f"{name.upper()} i4 fused", [given("i4"), given("i4")], given("i4"), **fused)
    for name, t in _each("EQUAL NOT_EQUAL LESS LESS_EQUAL GREATER GREATER_EQUAL", [*NUMBER, "i8"]):
        sample(f"{name} {t}", [given(t), given(t)], given("?"))
    for name, count in [("LOGICAL_AND", 2), ("LOGICAL_OR", 2), ("LOGICAL_NOT", 1)]:
        sample(name, [given("?")] * count, given("?"))
    for t in [*NUMBER, "i8"]:
        sample(f"SELECT {t}", [given("?"), given(t), given(t)], given(t))
    sample("SELECT rows", [given("?", (2,)), given("f4"), given("f4")], given("f4"))


def _conversions():
    for a, b in itertools.permutations([*NUMBER, "?", "i8"], 2):
        sample(f"CAST {a} {b}", [given(a)], given(b))
    for a, b in itertools.product(REAL, REAL[1:]):
        sample(f"QUANTIZE {a} {b}", [given(a)], given(b))
    for t, zero_point in itertools.product(REAL[1:], (0, 3)):
        sample(f"DEQUANTIZE {t} {zero_point}", [given(t, (2,), 0.5, zero_point)], given("f4", (2,)))
    sample("DENSIFY alone", [_sparse], given("f4"))
    image, bias = given("f4", IMAGE), weights("f4", 2)
    inputs = [image, lambda net: _densified(net, (2, 1, 1, 4)), bias]
    sample("CONV_2D after DENSIFY", inputs, given("f4", (1, 4, 4, 2)), Conv2D=WINDOW)
    inputs = [given("f4"), lambda net: _densified(net, (2, 4)), bias]
    sample("FULLY_CONNECTED after DENSIFY", inputs, given("f4", (2, 2)), FullyConnected={})


def _sparse(net, shape=(2, 4)):
    ends, columns = (table("Int32Vector", values=values) for values in ([0, 1, 2], [0, 3]))
    kinds = {"format": 1, "arraySegmentsType": 1, "arrayIndicesType": 1}
    compressed = table("DimensionMetadata", arraySegments=ends, arrayIndices=columns, **kinds)
    axes = [*(table("DimensionMetadata", denseSize=size) for size in shape[:-1]), compressed]
    order = list(range(len(shape)))
    sparsity = table("SparsityParameters", traversalOrder=order, dimMetadata=axes)
    return net.constant([1.0, 2.0], shape=shape, sparsity=sparsity)


def _densified(net, shape):
    return net.op("DENSIFY", [_sparse(net, shape)], net.tensor("f4", shape))


def _layers():
    def layer(title, t, shape, stored=None, version=1, bias=True, scale=0.5, **options):
        name, stored = title.split()[0], stored or t
        quantization = () if t == "f4" else (scale, 3)
        offsets = weights("f4", 4) if t == "f4" else weights("i4", 4, 0.125)
        size = (2, 4) if name == "FULLY_CONNECTED" else IMAGE
        inputs = [given(t, size), weights(stored, shape), *([offsets] if bias is True else bias)]
        sample(title, inputs, given(t, size, *quantization), version, **options)

    kinds = [
        ("CONV_2D", (4, 3, 3, 4), "Conv2D", WINDOW),
        ("DEPTHWISE_CONV_2D", (1, 3, 3, 4), "DepthwiseConv2D", {**WINDOW, "depthMultiplier": 1}),
        ("FULLY_CONNECTED", (4, 4), "FullyConnected", {}),
    ]
    for name, shape, kind, fields in kinds:
        for t in REAL:
            layer(f"{name} {t}", t, shape, **{kind: fields})
        layer(f"{name} hybrid", "f4", shape, "i1", 2, **{kind: fields})
        layer(f"{name} scaling up", "u1", shape, scale=0.125, **{kind: fields})
        for version in (3, 4, 5, 6):
            layer(f"{name} version {version}", "f4", shape, version=version, **{kind: fields})
        if fields:
            layer(f"{name} dilated", "f4", shape, **{kind: {**fields, "dilationWFactor": 2}})
    layer("CONV_2D grouped", "f4", (4, 3, 3, 2), Conv2D=WINDOW)
    layer("FULLY_CONNECTED omitted bias", "i1", (4, 4), bias=[None], FullyConnected={})
    layer("FULLY_CONNECTED kept rank", "f4", (4, 4), FullyConnected={"keepNumDims": True})
    scales = [0.25] * 4
    per_channel = [weights("i1", (4, 1, 1, 4), scales), weights("i4", 4, [0.125] * 4)]
    image = given("i1", IMAGE)
    sample("CONV_2D per channel", [image, *per_channel], image, 3, Conv2D=WINDOW)
    for t in REAL:
        x, filters = given(t, IMAGE), weights(t, (4, 1, 1, 4), *([scales] if t == "i1" else []))
        sample(f"TRANSPOSE_CONV {t}", [list(IMAGE), filters, x], x, TransposeConv=WINDOW)
        sample(f"BATCH_MATMUL {t}", [x, x], x, BatchMatMul={})
    x = given("f4", IMAGE)
    sample(
        "TRANSPOSE_CONV computed",
        [list(IMAGE), x, x],
        given("f4", (1, 4, 4, 1)),
        TransposeConv=WINDOW,
    )
    sample("BATCH_MATMUL broadcast", [x, given("f4", (4, 4))], x, BatchMatMul={})
    normalization = {"radius": 1, "bias": 1.0, "alpha": 1.0, "beta": 0.5}
    sample("LOCAL_RESPONSE_NORMALIZATION", [x], x, LocalResponseNormalization=normalization)
    for name, t in _each("AVERAGE_POOL_2D MAX_POOL_2D L2_POOL_2D", REAL):
        for side, activation in [(2, 0), (2, 1), (17, 0)]:
            fields = {
                "filterWidth": side,
                "filterHeight": side,
                "fusedActivationFunction": activation,
            }
            x = given(t, IMAGE)
            sample(f"{name} {t} {side} {activation}", [x], x, Pool2D=WINDOW | fields)
    for name, kind in [
        ("BILINEAR", "ResizeBilinear"),
        ("NEAREST_NEIGHBOR", "ResizeNearestNeighbor"),
    ]:
        for t, flag, width in [
            *((t, None, 8) for t in REAL),
            ("f4", None, 6),
            *(("f4", flag, 8) for flag in ("alignCorners", "halfPixelCenters")),
        ]:
            inputs, options = [given(t, IMAGE), [8, width]], {kind: {flag: True} if flag else {}}
            sample(
                f"RESIZE_{name} {t} {flag} {width}", inputs, given(t, (1, 8, width, 4)), **options
            )


def _reductions():
    for name, t in _each("MEAN SUM REDUCE_PROD REDUCE_MAX REDUCE_MIN", NUMBER):
        sample(f"{name} {t}", [given(t), [1]], given(t, (2,)), Reducer={})
    for name, t in [*_each("MEAN SUM REDUCE_MAX", ["f4"]), ("REDUCE_ANY", "?")]:
        sample(f"{name} to scalar", [given(t), [0, 1]], given(t, ()), Reducer={})
        sample(f"{name} scalar axis", [given(t), 1], given(t, (2,)), Reducer={})
        sample(f"{name} rank 5", [given(t, (1, *IMAGE)), [0]], given(t, IMAGE), Reducer={})
        sample(f"{name} computed", [given(t), given("i4", (1,))], given(t, (4,)), Reducer={})
    sample("MEAN rescaled", [given("i1"), [1]], given("i1", (2,), 0.25, 0), Reducer={})
    for name, t in _each("Max Min", NUMBER):
        for result, code in [("i4", 2), ("i8", 4)]:
            options = {f"Arg{name}": {"outputType": code}}
            sample(
                f"ARG_{name.upper()} {t} {result}", [given(t), 1], given(result, (2,)), **options
            )
    sample(
        "ARG_MAX long axis", [given("f4"), np.int64(1)], given("i4", (2,)), ArgMax={"outputType": 2}
    )
    for t in [*NUMBER, "i8"]:
        sample(f"TOPK_V2 {t}", [given(t), 2], [given(t, (2, 2)), given("i4", (2, 2))])
    sample(
        "TOPK_V2 any batch",
        [given("f4", (None, 4)), 2],
        [given(t, (None, 2)) for t in ("f4", "i4")],
    )


def _movement():
    for t in [*NUMBER, "i8", "?"]:
        x, image, column = given(t), given(t, IMAGE), given(t, (2, 1, 4))
        border, blocks = [[0, 0], [1, 1]], given(t, (4, 2, 2, 4))
        sample(f"RESHAPE {t}", [x, [8]], given(t, (8,)))
        sample(f"SQUEEZE {t}", [column], x, Squeeze={"squeezeDims": [1]})
        sample(f"EXPAND_DIMS {t}", [x, 1], column)
        sample(f"TRANSPOSE {t}", [x, [1, 0]], given(t, (4, 2)))
        sample(f"REVERSE_V2 {t}", [x, [1]], x)
        sample(f"TILE {t}", [x, [2, 1]], given(t, (4, 4)))
        sample(f"CONCATENATION {t}", [x, x], given(t, (4, 4)), Concatenation={"axis": -2})
        sample(f"PACK {t}", [x, x], given(t, (2, 2, 4)), Pack={"valuesCount": 2, "axis": 1})
        sample(f"UNPACK {t}", [x], [given(t, (4,))] * 2, Unpack={"num": 2})
        sample(f"SPLIT {t}", [1, x], [given(t, (2, 2))] * 2, Split={"numSplits": 2})
        parts = [given(t, (2, 1)), given(t, (2, 3))]
        sample(f"SPLIT_V {t}", [x, [1, -1], 1], parts, SplitV={"numSplits": 2})
        sample(f"SLICE {t}", [x, [0, 1], [2, 2]], given(t, (2, 2)))
        sample(f"STRIDED_SLICE {t}", [x, [0, 0], [2, 4], [1, 2]], given(t, (2, 2)), StridedSlice={})
        sample(f"GATHER {t}", [x, given("i4", (3,))], given(t, (3, 4)), Gather={})
        sample(f"PAD {t}", [x, border], given(t, (2, 6)))
        filler = weights(t, (), *((0.5, 3) if t in REAL[1:] else ()))
        sample(f"PADV2 {t}", [x, border, filler], given(t, (2, 6)))
        sample(f"MIRROR_PAD {t}", [x, border], given(t, (2, 6)), MirrorPad={})
        deep = given(t, (1, 2, 2, 16))
        sample(f"SPACE_TO_DEPTH {t}", [image], deep, SpaceToDepth={"blockSize": 2})
        sample(f"DEPTH_TO_SPACE {t}", [deep], image, DepthToSpace={"blockSize": 2})
        sample(f"SPACE_TO_BATCH_ND {t}", [image, [2, 2], [[0, 0]] * 2], blocks)
        sample(f"BATCH_TO_SPACE_ND {t}", [blocks, [2, 2], [[0, 0]] * 2], image)
    x, column, five = given("f4"), given("f4", (2, 1, 4)), given("f4", (1, 1, 1, 2, 4))
    sample("RESHAPE to rank 5", [x, [1, 1, 1, 2, 4]], five)
    sample("RESHAPE from rank 5", [five, [2, 4]], x)
    sample("RESHAPE by option", [x], column, Reshape={"newShape": [2, 1, 4]})
    sample("RESHAPE to scalar", [given("f4", (1,))], given("f4", ()), Reshape={"newShape": [0]})
    sample("RESHAPE by empty shape", [given("f4", (1,)), np.int32([])], given("f4", ()))
    sample("RESHAPE computed", [x, given("i4", (2,))], x)
    sample("SQUEEZE all", [column], x, Squeeze={})
    sample("EXPAND_DIMS long axis", [x, np.int64(1)], column)
    sample("EXPAND_DIMS constant scalar", [2.0, 0], given("f4", (1,)))
    sample("TRANSPOSE rank 5", [five, [1, 0, 2, 3, 4]], five, 4)
    sample("TILE long", [x, np.int64([1, 1])], x)
    sample("CONCATENATION rank 5", [five], five, Concatenation={})
    mixed = [given("u1"), given("u1", (2, 4), 0.25, 0)]
    sample("CONCATENATION rescaled", mixed, given("u1", (4, 4)), Concatenation={})
    sample("PACK last", [x, x], given("f4", (2, 4, 2)), Pack={"valuesCount": 2, "axis": 2})
    sample(
        "PACK to rank 5", [given("f4", IMAGE)], given("f4", (1, *IMAGE)), Pack={"valuesCount": 1}
    )
    sample("UNPACK last", [x], [given("f4", (2,))] * 4, Unpack={"num": 4, "axis": -1})
    sample("UNPACK vector", [given("f4", (2,))], [given("f4", ())] * 2, Unpack={"num": 2})
    sample("SPLIT_V empty", [x, [4, -1], 1], [x, given("f4", (2, 0))], SplitV={"numSplits": 2})
    sample("SLICE long", [x, np.int64([0, 0]), np.int64([2, 4])], x)
    sample("SLICE computed", [x, given("i4", (2,)), [2, 4]], x)
    sample("SLICE any batch", [given("f4", (None, 4)), [0, 0], [-1, 4]], given("f4", (None, 4)))
    sample("STRIDED_SLICE computed", [x, given("i4", (2,)), [2, 4], [1, 1]], x, StridedSlice={})
    sample("GATHER scalar", [x, 1], given("f4", (4,)), Gather={})
    sample("GATHER long", [x, np.int64([0, 1])], x, Gather={})
    sample("PAD long", [x, np.int64([[0, 0], [0, 0]])], x)
    sample("PAD empty", [given("f4", (0, 4)), [[1, 1], [0, 0]]], x)
    crops = [given("f4", (4, 2, 2, 4)), [2, 2], [[0, 1], [0, 0]]]
    sample("BATCH_TO_SPACE_ND cropped", crops, given("f4", (1, 3, 4, 4)))
    for t in ("f4", "i4", "i8", "?"):
        sample(f"FILL {t}", [[2, 4], weights(t, ())], given(t))
    sample("FILL computed value", [np.int64([2, 4]), given("f4", ())], x)
    sample("FILL huge", [[2, 4], np.int64(2**40)], given("i8"))
    sample("WHERE", [given("?")], given("i8", (None, 2)))
    sample("UNIQUE", [given("i4", (4,))], [given("i4", (None,)), given("i4", (4,))], Unique={})
    sample("RANGE computed", [0, given("i4", ()), 1], given("i4", (None,)))


def _lookups():
    x, keys = given("f4"), given("i4", (2,))
    for t in ("f4", "i1"):
        sample(f"EMBEDDING_LOOKUP {t}", [keys, weights(t, (3, 4))], x)
    for t in ("f4", "i4"):
        results = [given(t), given("u1", (2,), 1.0, 0)]
        sample(f"HASHTABLE_LOOKUP {t}", [keys, [0, 1, 2], weights(t, (3, 4))], results)
    seeds = weights("f4", (3, 2))
    sample("LSH_PROJECTION sparse", [seeds, keys], given("i4", (3,)), LSHProjection={"type": 1})
    dense = [seeds, keys, weights("f4", 2)]
    sample("LSH_PROJECTION dense", dense, given("i4", (6,)), LSHProjection={"type": 2})


def _recurrent():
    x, steps, bias = given("f4"), given("f4", (2, 3, 4)), weights("f4", 4)
    tanh = {"fusedActivationFunction": 4}
    for t in REAL:
        matrix = weights(t, (4, 4))
        cell = [matrix, matrix, bias, state((2, 4))]
        sample(f"RNN {t}", [x, *cell], x, RNN=tanh)
        sample(f"UNIDIRECTIONAL_SEQUENCE_RNN {t}", [steps, *cell], steps, SequenceRNN=tanh)
        sample(f"SVDF {t}", [x, matrix, matrix, bias, state((2, 16))], x, SVDF={"rank": 1})
        gates, states = [*[matrix] * 8, *[None] * 3, *[bias] * 4, None, None], [state((2, 4))] * 2
        for norms in ([], [None] * 4):
            cell, title = [*gates, *states, *norms], f"LSTM {t} {len(norms)}"
            sample(title, [x, *cell], x, LSTM=tanh)
            options = {"UnidirectionalSequenceLSTM": tanh}
            sample(f"UNIDIRECTIONAL_SEQUENCE_{title}", [steps, *cell], steps, **options)
        both = [steps, *gates, *gates, *states, *states, *[None] * 9]
        options = {"BidirectionalSequenceLSTM": {**tanh, "timeMajor": False}}
        sample(f"BIDIRECTIONAL_SEQUENCE_LSTM {t}", both, [steps] * 2, **options)
    for scale in (1 / 128, 1 / 64):
        unit, memory = given("u1", (2, 4), scale, 128), given("i2", (2, 4), 2**-11, 0)
        inputs = [unit, unit, weights("u1", (16, 8), 2**-7, 128), weights("i4", 16, 2**-14), memory]
        results = [unit, memory, given("u1", (2, 8)), given("i2", (2, 16), 2**-12, 0)]
        sample(f"LSTM basic {scale}", inputs, results, 2, LSTM={**tanh, "kernelType": 1})


for _family in (_elementwise, _conversions, _layers, _reductions, _movement, _lookups, _recurrent):
    _family()
