import itertools
import math

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from capi_tests.harness import constant, output, run, tensor
from capi_tests.operations.common import assert_fails
from nnapi_py.ir.enums import Op, Type

RAMP = np.arange(16.0).reshape(1, 4, 4, 1)  # 4y + x, which bilinear sampling keeps exactly.
WHOLE = [[0.0, 0.0, 3.0, 3.0]]


def roi(op, image=RAMP, boxes=WHOLE, batches=(0,), bins=(2, 2), strides=(1.0, 1.0), samples=(0, 0)):
    samples = samples if op is Op.ROI_ALIGN else ()
    return [tensor(image), tensor(boxes), tensor(batches), *bins, *strides, *samples, False]


def align_by_hand(image, box, bins, samples):
    def points(start, end, bins, samples, index):
        step = max(end - start, 1) / bins
        samples = samples or math.ceil(step)
        return [start + step * (index + (k + 0.5) / samples) for k in range(samples)]

    def sample(y, x):
        column = [np.interp(x, range(len(row)), row) for row in image]
        return np.interp(y, range(len(image)), column)

    result = np.zeros(bins)
    for i, j in np.ndindex(bins):
        ys = points(box[1], box[3], bins[0], samples[0], i)
        xs = points(box[0], box[2], bins[1], samples[1], j)
        result[i, j] = np.mean([sample(y, x) for y, x in itertools.product(ys, xs)])
    return result


def test_roi_align_gives_the_value_of_a_ramp_at_the_middle_of_each_bin():
    operands = roi(Op.ROI_ALIGN, boxes=[[0.0, 2.0, 8.0, 6.0]], strides=(2.0, 4.0))
    assert_allclose(run(Op.ROI_ALIGN, operands, output()).ravel(), [6.5, 7.5, 10.5, 11.5])


@pytest.mark.parametrize("samples", [(0, 0), (1, 3)])
@pytest.mark.parametrize("bins", [(1, 1), (2, 9), (11, 3)])
def test_roi_align_samples_up_to_the_edges(bins, samples):
    images = np.random.default_rng(0).uniform(-1, 1, (2, 6, 7, 2))
    boxes = [[0, 0, 7, 6], [1.25, 0.5, 5.75, 4.25], [7, 6, 7, 6], [2.5, 3, 2.75, 3]]
    batches = [1, 0, 1, 0]
    operands = roi(Op.ROI_ALIGN, images, boxes, batches, bins, samples=samples)
    result = run(Op.ROI_ALIGN, operands, output())
    for index, channel in np.ndindex(4, 2):
        expected = align_by_hand(images[batches[index], ..., channel], boxes[index], bins, samples)
        assert_allclose(result[index, ..., channel], expected, atol=1e-5)


def test_roi_align_requantises_in_nchw():
    image = tensor(np.int8([[RAMP[0, ..., 0], -RAMP[0, ..., 0]]]), scale=0.5)
    boxes = tensor(np.uint16([[0, 8, 16, 24]]), scale=0.125)
    result = run(
        Op.ROI_ALIGN,
        [image, boxes, tensor([0]), 1, 2, 1.0, 1.0, 2, 2, True],
        output(Type.TENSOR_QUANT8_ASYMM_SIGNED, scale=0.25, zero_point=10),
    )
    assert result.tolist() == [[[[27, 29]], [[-7, -9]]]]


def test_roi_pooling_rounds_its_bins_and_gives_zero_past_the_edge():
    boxes = [[0.0, 0.0, 3.0, 3.0], [0.5, 0.4, 2.5, 2.4], [3.0, 3.0, 4.0, 4.0]]
    result = run(Op.ROI_POOLING, roi(Op.ROI_POOLING, RAMP - 20, boxes, [0, 0, 0]), output())
    assert result.reshape(3, 4).tolist() == [[-15, -13, -7, -5], [-14, -13, -10, -9], [-5, 0, 0, 0]]


@pytest.mark.parametrize("op", [Op.ROI_ALIGN, Op.ROI_POOLING])
@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"batches": [1]}, "(batch_indices) has [1] as index 0; it must be 0 to 0"),
        ({"batches": [-1]}, "(batch_indices) has [-1] as index 0"),
        ({"batches": [0, 0]}, "(batch_indices) has shape [2]; it must be [1]"),
        ({"boxes": [[0.0, 0, 5, 3]]}, "[0, 0, 5, 3] as box 0; it must lie in the image"),
        ({"boxes": [[0.0, -1, 3, 3]]}, "x from 0 to 4 and y from 0 to 4"),
        ({"boxes": [[2.0, 0, 1, 3]]}, "x1 <= x2"),
        ({"boxes": [[0.0, np.nan, 1, 3]]}, "it must be finite"),
        ({"boxes": [[0.0, 0, 1]]}, "(boxes) has shape [1,3]; it must be [1,4]"),
        ({"bins": (0, 2)}, "(output_height) is 0"),
        ({"bins": (2**21, 2**21)}, "the limits are"),
        ({"strides": (1.0, 0.0)}, "(stride_width) is 0"),
        ({"strides": (math.nan, 1.0)}, "(stride_height) is nan"),
    ],
)
def test_bad_regions_fail(op, change, message):
    assert_fails(op, roi(op, **change), output(), message)


@pytest.mark.parametrize(("samples", "message"), [(-1, "at least 0"), (2**31 - 1, "the limit is")])
def test_roi_align_limits_its_samples(samples, message):
    operands = roi(Op.ROI_ALIGN, samples=(1, samples))
    assert_fails(Op.ROI_ALIGN, operands, output(), "(samples_width)", message)


@pytest.mark.parametrize(
    ("position", "wrong", "message"),
    [(1, constant([[0.0, 0, 9, 9]]), "lie in the image"), (2, constant([7]), "[7] as index 0")],
)
def test_finish_warns_of_a_wrong_constant(client, capfd, position, wrong, message):
    operands = roi(Op.ROI_ALIGN)
    operands[position] = wrong
    client.model().operation(Op.ROI_ALIGN, operands, [output()]).finish()
    assert message in capfd.readouterr().err


def test_quantised_boxes_count_eighths():
    operands = roi(Op.ROI_POOLING)
    operands[:2] = tensor(np.uint8(RAMP), scale=1.0), tensor(np.uint16(WHOLE), scale=1.0)
    result = output(Type.TENSOR_QUANT8_ASYMM, scale=1.0)
    assert_fails(Op.ROI_POOLING, operands, result, "(boxes)", "it must have scale 0.125")


def keypoints(maps, box):
    operands = [tensor(np.stack(maps, -1)[None]), tensor([box]), False]
    scores, positions = run(Op.HEATMAP_MAX_KEYPOINT, operands, [output(), output()])
    return scores[0], positions[0]


def test_heatmap_finds_the_top_of_a_quadratic():
    y, x = np.indices((4, 4)) - np.reshape([1.75, 1.25], (2, 1, 1))
    scores, positions = keypoints([5 - x * x - 2 * y * y + x * y / 2], [10.0, 20.0, 18.0, 36.0])
    assert_allclose(scores, [5])
    assert_allclose(positions, [[10 + 1.75 * 2, 20 + 2.25 * 4]])


def test_heatmap_stays_on_a_corner_and_on_the_first_of_equal_pixels():
    scores, positions = keypoints([[[0.0, 1], [2, 7]], np.full((2, 2), 3.0)], [0.0, 0, 4, 4])
    assert_array_equal(scores, [7, 3])
    assert_array_equal(positions, [[3, 3], [1, 1]])


@pytest.mark.parametrize(
    ("size", "box", "message"),
    [
        ((2, 3), [0.0, 0, 1, 1], "size [2,3]; they must be square"),
        ((1, 1), [0.0, 0, 1, 1], "from [2,2]"),
        ((2, 2), [0.0, 2, 1, 1], "y1 <= y2"),
    ],
)
def test_bad_heatmaps_fail(size, box, message):
    operands = [tensor(np.zeros((1, *size, 1))), tensor([box]), False]
    assert_fails(Op.HEATMAP_MAX_KEYPOINT, operands, [output(), output()], message)
