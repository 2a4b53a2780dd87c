"""What holds on every device: an input reaches only its own outputs, and long sums are accurate."""

import numpy as np
import pytest

from nnapi_py import Builder, Fuse, Op, Out, Padding
from nnapi_py.devices.cpu.target import instruction_sets
from nnapi_py.devices.opencl.lowering import OPERATIONS as ON_OPENCL

CPU, OPENCL, REFERENCE = "nnapi-cpu", "nnapi-opencl", "nnapi-reference"
SAME = {"padding": Padding.SAME}
OUTLIERS = (3e3, 65535, 1e7, 1e30, np.inf, -np.inf, np.nan)


@pytest.fixture(params=[*instruction_sets(), OPENCL, REFERENCE])
def name(request, monkeypatch):
    """Of a device. nnapi-cpu comes once for each instruction set."""
    if request.param == OPENCL:
        request.getfixturevalue("device")
    if request.param in (OPENCL, REFERENCE):
        return request.param
    monkeypatch.setenv("NNAPI_PY_ISA", request.param)
    return CPU


def normal(*shape):
    return np.random.default_rng(shape).normal(size=shape).astype(np.float32)


def one_operation(name, op, x, *operands, quantization=None, **slots):
    """A function that runs it on an input like `x`."""
    if name == OPENCL and op not in ON_OPENCL:
        pytest.skip(f"{OPENCL} lacks {op.name}")
    b = Builder()
    given = b.input(x.dtype, x.shape, **quantization or {})
    operands = [operand(b) if callable(operand) else operand for operand in operands]
    run = b.finish(b.add(op, given, *operands, **slots)).compile(name)
    return lambda x: run(x)[0]


def strided(step):
    return {"stride_width": step, "stride_height": step}


def square(side):
    return {"filter_width": side, "filter_height": side}


def resized(side):
    return {"output_width": side, "output_height": side}


WINDOWS = {
    "large tiles": (Op.CONV_2D, (2, 22, 21, 19), [normal(16, 3, 3, 19)], SAME),
    "small tiles": (Op.CONV_2D, (1, 6, 6, 64), [normal(64, 3, 3, 64)], SAME),
    "odd rows": (Op.CONV_2D, (2, 9, 9, 3), [normal(8, 3, 3, 3)], SAME),
    "depthwise": (Op.DEPTHWISE_CONV_2D, (2, 9, 9, 5), [normal(1, 3, 3, 5)], SAME),
    "grouped": (Op.GROUPED_CONV_2D, (2, 9, 9, 15), [normal(15, 3, 3, 3)], SAME | {"groups": 5}),
    "transposed": (
        Op.TRANSPOSE_CONV_2D,
        (2, 7, 7, 5),
        [normal(6, 2, 2, 5), normal(6), 0, 0, 0, 0, 3, 3],
        {},
    ),
    "dense": (Op.FULLY_CONNECTED, (7, 333), [normal(5, 333)], {}),
    "matrices": (Op.BATCH_MATMUL, (2, 7, 9), [normal(2, 9, 5)], {}),
    "average": (Op.AVERAGE_POOL_2D, (2, 9, 9, 5), [], SAME | square(3)),
    "maximum": (Op.MAX_POOL_2D, (2, 9, 9, 5), [], SAME | square(3) | strided(2)),
    "bilinear": (Op.RESIZE_BILINEAR, (2, 7, 7, 5), [], resized(14)),
    "row maximum": (Op.REDUCE_MAX, (9, 37), [[1]], {}),
    "row minimum": (Op.REDUCE_MIN, (9, 37), [[1]], {}),
    "mean": (Op.MEAN, (9, 37), [[1]], {}),
    "softmax": (Op.SOFTMAX, (20, 5), [], {}),
}


def places(shape, count=12):
    middle = np.random.default_rng(0).integers(0, shape, (count, len(shape)))
    return [(0,) * len(shape), *map(tuple, middle), (-1,) * len(shape)]


@pytest.mark.parametrize("case", WINDOWS)
def test_an_outlier_reaches_only_the_outputs_that_read_it(name, case):
    op, shape, operands, slots = WINDOWS[case]
    x = normal(*shape)
    run, reference = (one_operation(each, op, x, *operands, **slots) for each in (name, REFERENCE))
    clean = reference(x)
    for place in places(shape):
        for value in OUTLIERS:
            spoilt = x.copy()
            spoilt[place] = value
            actual, expected = run(spoilt), reference(spoilt)
            untouched = expected == clean
            assert untouched.mean() >= 0.5
            allowed = 1e-4 * np.abs(clean).max()
            np.testing.assert_allclose(actual[untouched], clean[untouched], 0, allowed)
            largest = np.abs(expected[np.isfinite(expected)]).max()
            np.testing.assert_allclose(actual, expected, 0, 1e-4 * largest)


def test_a_line_of_outliers_and_a_residual(name):
    x, b = normal(1, 24, 24, 16), Builder()
    image = b.input(np.float32, x.shape)
    sums = b.add(Op.CONV_2D, image, normal(16, 3, 3, 16) / 12, normal(16), **SAME)
    model = b.finish(b.add(Op.ADD, sums, image, Fuse.RELU6))
    x[0, 10] = 1e7
    actual, expected = (
        np.delete(model.compile(each)(x)[0], [9, 10, 11], 1) for each in (name, REFERENCE)
    )
    np.testing.assert_allclose(actual, expected, 0, 6e-4)


def test_an_outlier_is_not_hidden_by_a_channel_of_another_scale(name):
    x, weights = normal(1, 24, 24, 16), normal(16, 3, 3, 16) / 12
    x[..., 0] *= 1e6
    weights[..., 0] /= 1e6
    run = one_operation(name, Op.CONV_2D, x, weights, **SAME)
    clean = run(x)
    x[0, 10, 10, 1] = 1e6
    np.testing.assert_allclose(run(x)[0, 12:], clean[0, 12:], 0, 6e-4)


def test_a_resize_keeps_an_infinity(name):
    x = np.array([1, np.inf, 3], np.float32).reshape(1, 1, 3, 1)
    run = one_operation(name, Op.RESIZE_BILINEAR, x, output_width=6, output_height=1)
    assert run(x).ravel().tolist() == [1, np.inf, np.inf, np.inf, 3, 3]


def test_roi_align_passes_over_the_pixels_between_its_samples():
    x = np.ones((1, 12, 12, 1), np.float32)
    x[0, 5, 5] = np.nan  # The samples lie at 2.5 and 7.5.
    box, batch = np.array([[0, 0, 10, 10]], np.float32), np.zeros(1, np.int32)
    assert one_operation(REFERENCE, Op.ROI_ALIGN, x, box, batch, 1, 1, 1.0, 1.0, 2, 2)(x) == 1


@pytest.mark.parametrize("op", [Op.ARGMAX, Op.ARGMIN])
@pytest.mark.parametrize("length", [5, 100])
def test_the_first_nan_is_the_extreme(name, op, length):
    x = normal(length, length)
    x[np.triu_indices(length)] = np.nan
    assert one_operation(name, op, x)(x).tolist() == list(range(length))


def test_nan_is_quantised_as_zero(name):
    x = np.array([np.nan, np.inf, -np.inf, 1], np.float32)
    run = one_operation(name, Op.QUANTIZE, x, out=Out(np.uint8, scale=0.5, zero_point=100))
    assert run(x).tolist() == [100, 255, 0, 102]


LONG = 90_000
SIDE = 300


def ones(*shape):
    return np.ones(shape, np.float32)


SUMS = {  # Each with the shape of its input, and what it divides the sum by.
    "mean": (Op.MEAN, (1, SIDE, SIDE, 1), [[1, 2]], {}, LONG),
    "sum": (Op.REDUCE_SUM, (1, LONG), [[1]], {}, 1),
    "wide pool": (Op.AVERAGE_POOL_2D, (1, 1, LONG, 1), [2, 1, 1, LONG, 1], {}, LONG),
    "tall pool": (Op.AVERAGE_POOL_2D, (1, LONG, 1, 1), [2, 1, 1, 1, LONG], {}, LONG),
    "one row": (Op.FULLY_CONNECTED, (1, LONG), [ones(3, LONG)], {}, 1),
    "rows": (Op.FULLY_CONNECTED, (7, LONG), [ones(17, LONG)], {}, 1),
    "matrices": (Op.BATCH_MATMUL, (2, 3, LONG), [ones(2, LONG, 3)], {}, 1),
    "convolution": (Op.CONV_2D, (1, SIDE, SIDE, 1), [ones(2, SIDE, SIDE, 1)], {}, 1),
    "depthwise": (Op.DEPTHWISE_CONV_2D, (1, SIDE, SIDE, 1), [ones(1, SIDE, SIDE, 1)], {}, 1),
    "transposed": (
        Op.TRANSPOSE_CONV_2D,
        (1, 1, 1, LONG),
        [ones(2, 1, 1, LONG), np.zeros(2, np.float32), 0, 0, 0, 0, 1, 1],
        {},
        1,
    ),
}


@pytest.mark.parametrize("case", SUMS)
def test_long_sums(name, case):
    op, shape, operands, slots, divisor = SUMS[case]
    run = one_operation(name, op, ones(*shape), *operands, **slots)
    even, peaked, infinite = np.full((3, LONG), [[0.7], [5e-8], [1]], np.float32)
    peaked[0], infinite[LONG // 2] = 1, np.inf
    for terms in (even, peaked, infinite):
        x = np.resize(terms, shape)
        np.testing.assert_allclose(run(x), terms.sum(dtype=np.float64) / divisor, 1e-5)


@pytest.mark.parametrize("name", [CPU, REFERENCE])
@pytest.mark.parametrize("op", [Op.SEGMENT_REDUCE, Op.SCATTER_ND])
def test_many_rows_scattered_to_one_place(name, op):
    x, places, b = np.full(LONG, 0.7, np.float32), np.zeros(LONG, np.int32), Builder()
    rows = b.input(x.dtype, x.shape)
    operands = (places[:, None], rows, [2]) if op is Op.SCATTER_ND else (rows, places, 2)
    (sums,) = b.finish(b.add(op, *operands)).compile(name)(x)
    np.testing.assert_allclose(sums, [x.sum(dtype=np.float64), 0], 1e-5)


@pytest.mark.parametrize("rest", [-16, -16.7, -0.3])
def test_a_long_softmax(name, rest):
    x = np.full((1, 250_000), rest, np.float32)
    x[0, 0] = 0
    powers = np.exp(x, dtype=np.float64)
    np.testing.assert_allclose(one_operation(name, Op.SOFTMAX, x)(x), powers / powers.sum(), 1e-5)


def test_the_mean_of_a_large_quantised_image(name):
    x = np.full((1, 1500, 1500, 1), 201, np.uint8)
    assert one_operation(name, Op.MEAN, x, [1, 2], quantization={"scale": 1})(x) == 201


@pytest.mark.parametrize(("terms", "bias"), [(LONG, 0), (30_000, 0), (10_000, 2**31 - 1)])
def test_quantised_sums_near_and_beyond_32_bits(name, terms, bias):
    x, b = np.full((1, terms), 255, np.uint8), Builder()
    operands = b.input(np.uint8, x.shape, scale=1), b.constant(x, scale=1)
    offset = b.constant(np.array([bias], np.int32), scale=1)
    model = b.finish(b.add(Op.FULLY_CONNECTED, *operands, offset, out=Out(scale=2**25)))
    run = model.compile() if name == CPU else model.compile(name)  # It leaves some to others.
    assert run(x)[0] == round((terms * 255**2 + bias) / 2**25)


def test_a_bias_beyond_24_bits_cancels_a_quantised_sum(name):
    generator, b = np.random.default_rng(0), Builder()
    x, weights = (generator.integers(200, 256, (rows, 5000), np.uint8) for rows in (1, 16))
    bias = (100 - weights.astype(np.int64) @ x[0]).astype(np.int32)
    constants = (b.constant(array, scale=1) for array in (weights, bias))
    y = b.add(Op.FULLY_CONNECTED, b.input(np.uint8, x.shape, scale=1), *constants, out=Out(scale=1))
    assert (b.finish(y).compile(name)(x)[0] == 100).all()


@pytest.mark.parametrize("name", instruction_sets(), indirect=True)
def test_every_float16_result_is_rounded(name):
    x, b = np.arange(2**16, dtype=np.uint16).view(np.float16), Builder()
    given, factor = b.input(np.float16, x.shape), np.array([1.7], np.float16)
    model = b.finish(b.add(Op.CAST, b.add(Op.MUL, given, factor), out=Out(np.float32)))
    with np.errstate(all="ignore"):
        np.testing.assert_array_equal(model.compile(name)(x)[0], x * factor)


@pytest.mark.parametrize("name", instruction_sets(), indirect=True)
def test_a_float16_convolution_is_rounded_before_a_residual(name):
    x, b = np.full((1, 2, 2, 1), -2048, np.float16), Builder()
    image = b.input(np.float16, x.shape)
    sums = b.add(Op.CONV_2D, image, -np.ones((1, 1, 1, 1), np.float16), np.ones(1, np.float16))
    assert not b.finish(b.add(Op.ADD, sums, image)).compile(name)(x)[0].any()
