import itertools

import numpy as np
import pytest

from capi_tests.harness import constant, output, run, tensor
from capi_tests.operations.common import F16, F32, I8, I32, U8, counting, failure, floats, rejection
from nnapi_py.ir.enums import Fuse, Op, Padding, Type

PER_CHANNEL = Type.TENSOR_QUANT8_SYMM_PER_CHANNEL
SAME, VALID = Padding.SAME, Padding.VALID
HUGE = 2**31 - 1


def layer(image, filter, bias=None, code=F32):
    bias = np.zeros(len(filter)) if bias is None else bias
    return [tensor(image, code), constant(filter, code), constant(bias, code)]


def whole_numbers(*shape):
    return np.random.default_rng(shape).integers(-4, 5, shape)


def by_definition(image, filter, padding, strides, dilations=(1, 1), groups=1):
    """A convolution, one output at a time. Parameters are in NNAPI's order: width first."""
    left, right, top, bottom = padding
    padded = np.pad(image, [(0, 0), (top, bottom), (left, right), (0, 0)])
    depth, height, width, share = filter.shape
    tall, wide = (height - 1) * dilations[1] + 1, (width - 1) * dilations[0] + 1
    rows = range(0, padded.shape[1] - tall + 1, strides[1])
    columns = range(0, padded.shape[2] - wide + 1, strides[0])
    result = np.zeros((len(image), len(rows), len(columns), depth), int)
    for (i, y), (j, x), c in itertools.product(enumerate(rows), enumerate(columns), range(depth)):
        first = c // (depth // groups) * share
        patch = padded[:, y : y + tall : dilations[1], x : x + wide : dilations[0]]
        result[:, i, j, c] = (patch[..., first : first + share] * filter[c]).sum((1, 2, 3))
    return result


@pytest.mark.parametrize("code", [F32, F16])
def test_conv_adds_the_bias_and_then_activates(code):
    operands = layer(counting(1, 3, 3, 1), np.ones((1, 2, 2, 1)), [-20], code)
    # The windows sum to 12, 16, 24 and 28.
    result = run(Op.CONV_2D, [*operands, VALID, 1, 1, Fuse.RELU6], output(code))
    assert result.squeeze().tolist() == [[0, 0], [4, 6]]


def test_odd_same_padding_goes_at_the_end():
    operands = layer(counting(1, 1, 4, 1), np.ones((1, 1, 3, 1)))
    assert run(Op.CONV_2D, [*operands, SAME, 2, 1, 0], output()).ravel().tolist() == [6, 7]


@pytest.mark.parametrize("nchw", [False, True])
@pytest.mark.parametrize(
    ("padding", "strides", "dilations"),
    [
        ((0, 0, 0, 0), (1, 1), (1, 1)),
        ((1, 0, 2, 1), (2, 3), (1, 1)),
        ((3, 1, 0, 4), (1, 2), (3, 2)),
    ],
)
def test_dense_and_depthwise_follow_the_definition(padding, strides, dilations, nchw):
    image = whole_numbers(2, 7, 6, 3)
    layout = (0, 3, 1, 2) if nchw else (0, 1, 2, 3)
    stored, last = image.transpose(layout), [0, nchw, *dilations]

    dense = whole_numbers(4, 3, 2, 3)
    result = run(Op.CONV_2D, [*layer(stored, dense), *padding, *strides, *last], output())
    expected = by_definition(image, dense, padding, strides, dilations)
    assert result.tolist() == expected.transpose(layout).tolist()

    thin = whole_numbers(6, 3, 2, 1)
    operands = layer(stored, thin.swapaxes(0, 3), np.zeros(6))
    result = run(Op.DEPTHWISE_CONV_2D, [*operands, *padding, *strides, 2, *last], output())
    expected = by_definition(image, thin, padding, strides, dilations, groups=3)
    assert result.tolist() == expected.transpose(layout).tolist()


@pytest.mark.parametrize("size", [1, 3])
def test_grouped_conv_follows_the_definition(size):
    image, filter, padding = whole_numbers(2, 5, 4, 6), whole_numbers(4, size, size, 3), [size // 2]
    inputs = [*layer(image, filter), *padding * 4, 1, 1, 2, 0, False]
    expected = by_definition(image, filter, padding * 4, (1, 1), groups=2)
    assert run(Op.GROUPED_CONV_2D, inputs, output()).tolist() == expected.tolist()


def test_an_image_of_several_blocks_has_no_seams():
    image, filter = whole_numbers(3, 24, 25, 32), whole_numbers(2, 3, 3, 32)
    result = run(Op.CONV_2D, [*layer(image, filter), SAME, 1, 1, 0], output())
    assert np.array_equal(result, by_definition(image, filter, (1, 1, 1, 1), (1, 1)))


@pytest.mark.parametrize(("code", "shift"), [(U8, 0), (I8, -128)])
def test_quantised_padding_is_the_zero_point(code, shift):
    image = tensor(np.reshape([102, 104], (1, 1, 2, 1)) + shift, code, 0.5, 100 + shift)  # 1, 2
    filter = constant(np.full((1, 1, 2, 1), 16) + shift, code, 0.25, 4 + shift)  # 3, 3
    inputs = [image, filter, constant([8], I32, 0.125), 1, 1, 0, 0, 1, 1, 0]
    result = run(Op.CONV_2D, inputs, output(code, (), 0.5, 10 + shift))
    assert (result.ravel().astype(int) - shift).tolist() == [18, 30, 24]  # 4, 10, 7


@pytest.mark.parametrize(
    ("op", "dim", "last"),
    [
        (Op.CONV_2D, 0, [0]),
        (Op.DEPTHWISE_CONV_2D, 3, [2, 0]),
        (Op.GROUPED_CONV_2D, 0, [1, 0, False]),
        (Op.TRANSPOSE_CONV_2D, 0, [0, False]),
    ],
)
def test_each_channel_has_its_own_scale(op, dim, last):
    def inputs(filter, dim):
        filter = constant(filter, PER_CHANNEL, channel_scales=(0.5, 2.0), channel_dim=dim)
        image = tensor([[[[7]]]], U8, 1.0, 1)
        return [image, filter, constant([2, 1], I32), 0, 0, 0, 0, 1, 1, *last]

    filter, result = np.reshape([3, -3], (2, 1, 1, 1)).swapaxes(0, dim), output(U8, (), 1.0, 100)
    # (6 * 3 + 2) * 0.5 and (6 * -3 + 1) * 2.
    assert run(op, inputs(filter, dim), result).ravel().tolist() == [110, 66]
    message = rejection(op, inputs(filter.reshape(1, 2, 1, 1), 1), result)
    assert f"input 1 (filter) has scales along dimension 1; they must be along {dim}" in message


def test_long_quantised_sums_are_exact():
    """The sum is odd and past 2**24, where float32 holds only even numbers."""
    extreme = np.full((1, 1, 1, 2001), 255)
    bias = constant([7 - 2001 * 255 * 255], I32, 1.0)
    inputs = [tensor(extreme, U8, 1.0), constant(extreme, U8, 1.0), bias, VALID, 1, 1, 0]
    assert run(Op.CONV_2D, inputs, output(U8, (), 1.0)).ravel().tolist() == [7]


@pytest.mark.parametrize(
    ("padding", "expected"),
    [
        ([0, 0, 0, 0], [1, 10, 102, 20, 200]),
        ([1, 2, 0, 0], [10, 102]),
        ([0, -1, 0, 0], [1, 10, 102, 20, 200, 0]),
        ([constant([1, 1, 5, 1]), VALID], [1, 10, 102, 20, 200]),
        ([constant([1, 1, 4, 1]), SAME], [1, 10, 102, 20]),
        ([tensor([1, 1, 3, 1]), SAME], [10, 102, 20]),
    ],
)
def test_transposed_conv_adds_overlapping_patches(padding, expected):
    operands = layer(counting(1, 1, 2, 1), np.reshape([1, 10, 100], (1, 1, 3, 1)))
    result = run(Op.TRANSPOSE_CONV_2D, [*operands, *padding, 2, 1, 0, False], output())
    assert result.ravel().tolist() == expected


def test_transposed_conv_is_the_adjoint_of_conv():
    image, small = whole_numbers(2, 7, 9, 3), whole_numbers(2, 3, 5, 4)
    filter, padding, strides = whole_numbers(4, 4, 3, 3), (1, 1, 2, 1), (2, 3)
    inputs = [*layer(small, filter.swapaxes(0, 3)), *padding, *strides, 0, False]
    spread = run(Op.TRANSPOSE_CONV_2D, inputs, output())
    assert (spread * image).sum() == (by_definition(image, filter, padding, strides) * small).sum()


def test_huge_dilations_and_strides_need_no_huge_padding():
    operands = layer(counting(1, 2, 2, 1), counting(1, 3, 3, 1))
    dilated = run(Op.CONV_2D, [*operands, SAME, 1, 1, 0, False, HUGE, HUGE], output())
    assert dilated.ravel().tolist() == [5, 10, 15, 20]
    strided = run(Op.CONV_2D, [*operands, SAME, HUGE, HUGE, 0], output())
    assert strided.ravel().tolist() == [1 * 1 + 2 * 2 + 3 * 4 + 4 * 5]


@pytest.mark.parametrize(
    ("op", "parameters", "message"),
    [
        (Op.CONV_2D, [VALID, 0, 1, 0], "input 4 (stride_width) is 0; it must be at least 1"),
        (Op.CONV_2D, [VALID, 1, 1, 4], "input 6 (activation) is 4; it must be 0 (NONE), 1"),
        (Op.CONV_2D, [0, -1, 0, 0, 1, 1, 0], "(padding_right) is -1; it must be 0 to 1"),
        (Op.CONV_2D, [0, 0, HUGE, 0, 1, 1, 0], f"(padding_top) is {HUGE}; it must be 0 to 1"),
        (Op.CONV_2D, [VALID, 1, 1, 0, False, 1, 0], "(dilation_height) is 0"),
        (Op.CONV_2D, [VALID, 1, 1, 0, False, 4, 1], "at least the filter's dilated width, 5"),
        (Op.CONV_2D, [*[HUGE] * 4, 1, 1, 0, False, HUGE, HUGE], "output 0 would have shape"),
        (Op.CONV_2D, [VALID, 1, 1, 0, True], "(filter) has shape [2,2,2,2]; it must be [2,2,2,3]"),
        (Op.DEPTHWISE_CONV_2D, [VALID, 1, 1, 1, 0], "has shape [2,2,2,2]; it must be [1,2,2,2]"),
        (Op.DEPTHWISE_CONV_2D, [VALID, 1, 1, 0, 0], "(depth_multiplier) is 0"),
        (Op.GROUPED_CONV_2D, [VALID, 1, 1, 0, 0, False], "(groups) is 0; it must be at least 1"),
        (Op.GROUPED_CONV_2D, [VALID, 1, 1, 3, 0, False], "must divide the input's depth, 2"),
        (Op.GROUPED_CONV_2D, [VALID, 1, 1, 2, 0, False], "it must be [2,2,2,1]"),
        (Op.TRANSPOSE_CONV_2D, [-1, 0, 0, 0, 1, 1, 0, False], "is -1; it must be 0 to 3"),
        (Op.TRANSPOSE_CONV_2D, [2, 2, 0, 0, 1, 1, 0, False], "(padding_right) is 2; it must be 0"),
        (Op.TRANSPOSE_CONV_2D, [0, 0, 0, 0, HUGE, HUGE, 0, False], "output 0 would have shape"),
        (Op.TRANSPOSE_CONV_2D, [tensor([1, 3]), SAME, 1, 1, 0, False], "has 2 elements; it must"),
    ],
)
def test_bad_parameters_fail_at_compute(op, parameters, message):
    operands = layer(counting(1, 3, 3, 2), np.ones((2, 2, 2, 2)))
    assert message in failure(op, [*operands, *parameters])


def test_the_bias_has_one_element_for_each_channel():
    operands = layer(counting(1, 2, 2, 1), np.ones((2, 1, 1, 1)), [0])
    message = failure(Op.CONV_2D, [*operands, VALID, 1, 1, 0])
    assert "input 2 (bias) has shape [1]; it must be [2]" in message


def test_only_conv_has_its_rank_checked_at_add_operation():
    operands = [floats(3, 3, 1), floats(1, 1, 1, 1), floats(1), VALID, 1, 1]
    problem = "input 0 has rank 3 [3,3,1]; it must have rank 4"
    assert problem in rejection(Op.CONV_2D, [*operands, 0])
    assert problem in failure(Op.DEPTHWISE_CONV_2D, [*operands, 1, 0])
