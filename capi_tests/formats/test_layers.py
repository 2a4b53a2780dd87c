import numpy as np
import pytest
from flatbuffers import flexbuffers

from benchmarks.tflite_writer import Net, table
from capi_tests.formats.comparing import (
    Fed,
    Held,
    assert_like_litert,
    check,
    floats,
    noise,
    one_operator,
    operations,
    steps,
)
from capi_tests.formats.running import run, run_legalized, run_litert
from nnapi_py.formats.tflite.importer import import_file
from nnapi_py.ir.errors import NnapiError

SAME, VALID = 0, 1
SCALES = np.linspace(0.002, 0.004, 6)
INT8 = ("i1", (), 0.1, -4)


def window(padding=SAME, down=1, across=1, **more):
    return {"padding": padding, "strideH": down, "strideW": across, **more}


def int8_weights(*shape, axis=0, per_channel=True):
    scales = SCALES if per_channel else 0.003
    bias = Held(noise(6, dtype="i1").astype("i4") * 20, scales * 0.05)
    return [Held(noise(*shape, dtype="i1").clip(-127), scales, 0, axis), bias]


WINDOWS = [
    window(),
    window(VALID, 2, 3, fusedActivationFunction=3),
    window(SAME, 2, 1),
    window(SAME, dilationHFactor=2, dilationWFactor=3),
]


@pytest.mark.parametrize("options", WINDOWS)
@pytest.mark.parametrize("depth", [4, 2], ids=["plain", "grouped"])
def test_convolution(options, depth):
    check("CONV_2D", [floats(2, 8, 9, 4), noise(6, 3, 2, depth), noise(6)], Conv2D=options)
    check("CONV_2D", [steps(2, 8, 9, 4), *int8_weights(6, 3, 2, depth)], [INT8], Conv2D=options)


@pytest.mark.parametrize("options", WINDOWS)
def test_depthwise_convolution_with_a_stale_multiplier(options):
    operands = [steps(1, 8, 9, 3), *int8_weights(1, 3, 2, 6, axis=3)]
    check("DEPTHWISE_CONV_2D", operands, [INT8], DepthwiseConv2D=options)
    check(
        "DEPTHWISE_CONV_2D",
        [floats(1, 8, 9, 3), noise(1, 3, 2, 6), noise(6)],
        DepthwiseConv2D=options,
    )


def test_missing_biases():
    check("FULLY_CONNECTED", [floats(2, 5), noise(3, 5), None], FullyConnected={})
    check("FULLY_CONNECTED", [steps(2, 5), int8_weights(6, 5)[0]], [INT8], FullyConnected={})
    x, filter = floats(1, 4, 4, 2), noise(1, 2, 2, 2)
    for name, options in (("CONV_2D", "Conv2D"), ("DEPTHWISE_CONV_2D", "DepthwiseConv2D")):
        zeros = np.zeros(1 if name == "CONV_2D" else 2, "f4")
        without, _ = one_operator(name, [x, filter, None], **{options: window()})
        complete, _ = one_operator(name, [x, filter, zeros], **{options: window()})
        ours = run(import_file(without, "tflite"), x.array)
        np.testing.assert_allclose(ours, run_litert(complete, x.array), atol=1e-6)


@pytest.mark.parametrize(
    "options", [window(strideD=1), window(VALID, 2, strideD=2), window(strideD=2)]
)
def test_convolution_3d(options):
    check("CONV_3D", [floats(2, 6, 5, 4, 2), noise(3, 2, 2, 2, 3), noise(3)], Conv3D=options)


@pytest.mark.parametrize(
    ("padding", "stride", "size", "filter"),
    [
        (SAME, 2, 8, 3),
        (SAME, 2, 7, 3),
        (SAME, 2, 8, 4),
        (VALID, 2, 9, 3),
        (VALID, 2, 10, 3),
        (SAME, 3, 12, 2),
        (SAME, 1, 4, 3),
    ],
)
def test_transposed_convolution(padding, stride, size, filter):
    shape, options = [1, size, size, 6], window(padding, stride, stride)
    check(
        "TRANSPOSE_CONV",
        [shape, noise(6, filter, filter, 2), floats(1, 4, 4, 2)],
        TransposeConv=options,
    )
    weights, bias = int8_weights(6, filter, filter, 2)
    check(
        "TRANSPOSE_CONV", [shape, weights, steps(1, 4, 4, 2), bias], [INT8], TransposeConv=options
    )


def test_mediapipes_transposed_convolution_is_the_builtin_one():
    x, filter, bias = floats(1, 4, 3, 2), noise(5, 2, 2, 2), noise(5)
    same_by_two = np.array([1, 2, 2], "i4").tobytes()
    custom, _ = one_operator("Convolution2DTransposeBias", [x, filter, bias], custom=same_by_two)
    operands = [[1, 8, 6, 5], filter, x, bias]
    builtin, _ = one_operator("TRANSPOSE_CONV", operands, TransposeConv=window(SAME, 2, 2))
    ours = run(import_file(custom, "tflite"), x.array)
    np.testing.assert_allclose(ours, run_litert(builtin, x.array), atol=1e-6)


@pytest.mark.parametrize("keep", [False, True])
@pytest.mark.parametrize("shape", [(8,), (3, 8), (2, 3, 8), (2, 1, 2, 3, 8)])
def test_fully_connected(shape, keep):
    options = {"keepNumDims": keep, "fusedActivationFunction": 1}
    check("FULLY_CONNECTED", [floats(*shape), noise(6, 8), noise(6)], FullyConnected=options)
    for per_channel in (False, True):
        operands = [steps(*shape), *int8_weights(6, 8, per_channel=per_channel)]
        file = check("FULLY_CONNECTED", operands, [INT8], FullyConnected=options)
        assert "DEQUANTIZE" not in operations(file)


def test_uint8_fully_connected():
    weights, bias = Held(noise(6, 8, dtype="u1"), 0.003, 120), int8_weights(1, per_channel=False)[1]
    operands = [steps(3, 8, dtype="u1"), weights, bias]
    check("FULLY_CONNECTED", operands, [("u1", (), 0.05, 99)], FullyConnected={})


def test_int16_products_that_nearly_cancel_are_added_exactly():
    row, column = np.int16([[[32767, 32766]]]), np.int16([[[32765], [-32766]]])
    operands = [Fed(row, 0.5), Fed(column, 0.5)]
    content, arrays = one_operator("BATCH_MATMUL", operands, [("i2", (), 0.25)], BatchMatMul={})
    assert run(import_file(content, "tflite"), *arrays)[0].item() == -1


def test_a_complex_product_takes_no_activation():
    operands = [Fed(np.complex64([-1 - 1j]))] * 2
    content, _ = one_operator("MUL", operands, ["c8"], Mul={"fusedActivationFunction": 1})
    with pytest.raises(NnapiError, match="a fused activation, which complex numbers cannot take"):
        import_file(content, "tflite")


def test_int16_activations_with_an_int64_bias():
    weights, bias = int8_weights(6, 2, 2, 3)
    operands = [
        Fed(noise(1, 4, 4, 3, dtype="i2"), 0.05),
        weights,
        bias._replace(array=bias.array.astype("i8")),
    ]
    check("CONV_2D", operands, [("i2", (), 0.2)], Conv2D=window())


def dense_layer(net, weights):
    x = net.input("f4", (2, 8))
    return net.file(net.op("FULLY_CONNECTED", [x, weights, None], FullyConnected={}))


def assert_multiplies_by(content, matrix):
    """Exactly, and with constant weights. LiteRT rounds the input to int8 for some of these."""
    file = import_file(content, "tflite")
    assert operations(file) == ["FULLY_CONNECTED"]
    np.testing.assert_allclose(run(file, noise(2, 8))[0], noise(2, 8) @ matrix.T, atol=1e-5)
    np.testing.assert_allclose(
        run_litert(content, noise(2, 8))[0], noise(2, 8) @ matrix.T, atol=0.02
    )


def test_float16_weights():
    net, matrix = Net(), noise(6, 8, dtype="f2")
    assert_multiplies_by(dense_layer(net, net.op("DEQUANTIZE", [matrix])), matrix.astype("f4"))


@pytest.mark.parametrize("scales", [SCALES, SCALES[:1]])
@pytest.mark.parametrize("asymmetric", [False, True])
def test_int8_weights_under_floats_round_the_input(scales, asymmetric):
    matrix = noise(6, 8, dtype="i1").clip(-127)
    options = {"asymmetricQuantizeInputs": asymmetric}
    operands = [floats(2, 8), Held(matrix, scales), None]
    content, arrays = one_operator("FULLY_CONNECTED", operands, ("f4",), FullyConnected=options)
    file = assert_like_litert(content, *arrays, in_nnapi=False, xnnpack=scales.size > 1)
    assert file.graph.operands[1].value.dtype == np.int8
    (unrounded,) = run_legalized(file, noise(2, 8))
    np.testing.assert_allclose(unrounded, noise(2, 8) @ (matrix * scales[:, None]).T, atol=1e-5)


def test_int4_weights_stay_packed_and_are_exact_behind_a_dequantize():
    net, matrix = Net(), noise(6, 8, dtype="i1") >> 4
    nibbles = (matrix.view("u1") & 15).ravel()
    packed = net.constant(nibbles[::2] | nibbles[1::2] << 4, 0.05, dtype="int4", shape=(6, 8))
    assert_multiplies_by(dense_layer(net, net.op("DEQUANTIZE", [packed])), matrix * 0.05)
    net = Net()
    packed = net.constant(nibbles[::2] | nibbles[1::2] << 4, 0.05, dtype="int4", shape=(6, 8))
    file = assert_like_litert(dense_layer(net, packed), noise(2, 8), in_nnapi=False)
    assert file.graph.operands[1].value.nbytes == 24


def sparse_constant(net, matrix, block, dtype="f4"):
    """Rows are dense, and columns are compressed in blocks of 1 by `block`."""
    blocks = matrix.reshape(len(matrix), -1, block)
    kept = blocks.any(2)
    segments = table("Int32Vector", values=np.append(0, kept.sum(1).cumsum()).astype("i4"))
    indices = table("Uint8Vector", values=np.nonzero(kept)[1].astype("u1"))
    compressed = {"arraySegmentsType": 1, "arraySegments": segments, "arrayIndicesType": 3}
    levels = [
        table("DimensionMetadata", denseSize=len(matrix)),
        table("DimensionMetadata", format=1, arrayIndices=indices, **compressed),
        table("DimensionMetadata", denseSize=block),
    ][: 2 if block == 1 else 3]
    sparsity = table(
        "SparsityParameters",
        traversalOrder=list(range(len(levels))),
        blockMap=[1] if block > 1 else None,
        dimMetadata=levels,
    )
    return net.constant(blocks[kept].astype(dtype), shape=matrix.shape, sparsity=sparsity)


@pytest.mark.parametrize("block", [1, 4])
def test_sparse_weights(block):
    matrix = noise(6, 8, dtype="f2").astype("f4") * np.repeat(
        noise(6, 8 // block, dtype="?"), block, 1
    )
    net = Net()
    dense = net.op("DENSIFY", [sparse_constant(net, matrix, block, "f2")], net.tensor("f2", (6, 8)))
    assert_multiplies_by(dense_layer(net, net.op("DEQUANTIZE", [dense])), matrix)
    net = Net()
    assert_multiplies_by(dense_layer(net, sparse_constant(net, matrix, block)), matrix)


@pytest.mark.parametrize("flip_second", [False, True])
@pytest.mark.parametrize("flip_first", [False, True])
@pytest.mark.parametrize(
    ("first", "second"), [((), ()), ((2,), ()), ((2, 1), (3,)), ((2, 1, 2), (1, 3, 2))]
)
def test_batch_matmul(first, second, flip_first, flip_second):
    a, b = first + ((4, 3) if flip_first else (3, 4)), second + ((5, 4) if flip_second else (4, 5))
    options = {"adjointLhs": flip_first, "adjointRhs": flip_second}
    check("BATCH_MATMUL", [floats(*a), floats(*b)], BatchMatMul=options)
    check("BATCH_MATMUL", [floats(*a), noise(*b)], BatchMatMul=options)
    check("BATCH_MATMUL", [steps(*a), steps(*b)], [("i1", (), 0.5, 1)], BatchMatMul=options)


@pytest.mark.parametrize("options", WINDOWS[:3])
@pytest.mark.parametrize("name", ["AVERAGE_POOL_2D", "MAX_POOL_2D", "L2_POOL_2D"])
def test_pools(name, options):
    options = {**options, "filterHeight": 3, "filterWidth": 2}
    check(name, [floats(2, 7, 8, 3)], Pool2D=options)
    if name != "L2_POOL_2D":
        check(name, [steps(2, 7, 8, 3)], [("i1", (), 0.05, 3)], Pool2D=options)


@pytest.mark.parametrize("options", [{}, {"alignCorners": True}, {"halfPixelCenters": True}])
def test_resizes(options):
    check("RESIZE_BILINEAR", [floats(2, 4, 5, 2), [7, 3]], ResizeBilinear=options)
    check("RESIZE_NEAREST_NEIGHBOR", [floats(2, 4, 5, 2), [7, 3]], ResizeNearestNeighbor=options)


@pytest.mark.parametrize("shape", [(5,), (2, 3, 5), (2, 2, 2, 3, 5)])
def test_normalisations(shape):
    check("SOFTMAX", [floats(*shape, spread=4)], Softmax={"beta": 0.7})
    check("SOFTMAX", [steps(*shape)], [("i1", (), 2**-8, -128)], Softmax={"beta": 1.0})
    check("LOG_SOFTMAX", [floats(*shape, spread=4)])


def test_normalisations_of_images():
    check("L2_NORMALIZATION", [floats(1, 2, 3, 5)], L2Norm={})
    check("L2_NORMALIZATION", [steps(1, 2, 3, 5)], [("i1", (), 2**-7, 0)], L2Norm={})
    options = {"radius": 1, "bias": 2.0, "alpha": 0.5, "beta": 0.75}
    check("LOCAL_RESPONSE_NORMALIZATION", [floats(1, 2, 3, 5)], LocalResponseNormalization=options)


def test_circles_own_normalisations():
    x, gain, offset = floats(2, 3, 4, 5), noise(5), noise(5) + 1
    a = x.array
    instance = (a - a.mean((1, 2), keepdims=True)) / np.sqrt(a.var((1, 2), keepdims=True) + 0.01)
    rms = a / np.sqrt((a * a).mean(3, keepdims=True) + 0.01)
    for name, operands, options, expected in (
        ("INSTANCE_NORM", [x, gain, offset], "InstanceNorm", instance * gain + offset),
        ("RMS_NORM", [x, gain], "RmsNorm", rms * gain),
    ):
        content, _ = one_operator(name, operands, format="circle", **{options: {"epsilon": 0.01}})
        np.testing.assert_allclose(run(import_file(content, "circle"), a)[0], expected, atol=1e-5)


@pytest.mark.parametrize("threshold", [0.3, float(noise(1, 40, 3).max() / 2 + 0.5), -np.inf])
@pytest.mark.parametrize("background", [0, 1])
@pytest.mark.parametrize("regular", [False, True])
def test_detection_postprocess(regular, background, threshold):
    options = {"y_scale": 10.0, "x_scale": 9.0, "h_scale": 5.0, "w_scale": 4.0, "num_classes": 3}
    options |= {"max_detections": 6, "max_classes_per_detection": 1, "use_regular_nms": regular}
    options |= {"nms_score_threshold": threshold, "nms_iou_threshold": 0.4}
    anchors = np.abs(noise(40, 4)) * np.float32([1, 1, 0.5, 0.5])
    scores = np.concatenate([np.ones((1, 40, background), "f4"), noise(1, 40, 3) / 2 + 0.5], 2)
    operands = [floats(1, 40, 4), Fed(scores), anchors]
    custom = bytes(flexbuffers.Dumps(options))
    content, arrays = one_operator(
        "TFLite_Detection_PostProcess", operands, ["f4"] * 4, custom=custom
    )
    *ours, count = run(import_file(content, "tflite"), *arrays)
    *theirs, expected_count = run_litert(content, *arrays)
    assert count == expected_count > 0
    for got, expected in zip(ours, theirs, strict=True):
        found = slice(int(count[0]))  # LiteRT leaves the other rows uninitialised.
        assert got.shape == expected.shape
        np.testing.assert_allclose(got[0, found], expected[0, found], atol=1e-5)


@pytest.mark.parametrize("regular", [False, True])
def test_detection_postprocess_breaks_ties_as_litert_does(regular):
    options = {f"{axis}_scale": 1.0 for axis in "yxhw"} | {"num_classes": 1, "max_detections": 3}
    options |= {"max_classes_per_detection": 1, "use_regular_nms": regular}
    options |= {"nms_score_threshold": 0.5, "nms_iou_threshold": 0.5}
    anchors = np.float32([[1, 1, 2, 2], [1, 0.5, 2, 1], [1, 9, 2, 2]])  # An IoU of exactly 0.5.
    operands = [Fed(np.zeros((1, 3, 4), "f4")), Fed(np.float32([[[0.5], [0.5], [1]]])), anchors]
    custom = bytes(flexbuffers.Dumps(options))
    content, arrays = one_operator(
        "TFLite_Detection_PostProcess", operands, ["f4"] * 4, custom=custom
    )
    ours = run(import_file(content, "tflite"), *arrays)
    assert ours[-1] == 3
    for got, expected in zip(ours, run_litert(content, *arrays), strict=True):
        np.testing.assert_array_equal(got, expected)


def test_multinomial_follows_its_logits():
    logits = Fed(np.log(np.float32([[0.2, 0.8]])))
    content, _ = one_operator("MULTINOMIAL", [logits, 4000], ["i8"], Random={"seed": 1, "seed2": 2})
    (samples,) = run(import_file(content, "tflite"), logits.array)
    assert (samples.shape, samples.mean()) == ((1, 4000), pytest.approx(0.8, abs=0.04))
