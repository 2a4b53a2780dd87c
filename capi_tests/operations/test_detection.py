import math

import numpy as np
import pytest
from numpy.testing import assert_allclose

from capi_tests.harness import REFERENCE, output, run, temporary, tensor
from capi_tests.operations.common import assert_fails
from nnapi_py.ir.enums import Op, Type

HARD, LINEAR, GAUSSIAN = range(3)
# The second box has an IoU of 0.6 with the first. The third overlaps neither.
BOXES = [[0.0, 0, 4, 1], [1, 0, 5, 1], [10, 10, 11, 11]]


def outputs(floats, integers):
    return [output() for _ in range(floats)] + [output(Type.TENSOR_INT32) for _ in range(integers)]


def transform(boxes=((2.0, 2, 6, 4),), deltas=((0.0,) * 4,), batches=(1,), size=(9.0, 20.0)):
    return [tensor(boxes), tensor(deltas), tensor(batches), tensor([(1.0, 1.0), size])]


def test_transform_shifts_scales_and_clips():
    deltas = [[0.5, -0.5, math.log(2), 0, 0, 0, 100, 100]]
    result = run(Op.AXIS_ALIGNED_BBOX_TRANSFORM, transform(deltas=deltas), output())
    assert_allclose(result, [[2, 1, 10, 3, 0, 0, 20, 9]], rtol=1e-6)


def test_quantised_transform():
    boxes, sizes = (tensor(np.uint16([v]), scale=0.125) for v in ([16, 16, 48, 32], [800, 800]))
    deltas = tensor(np.uint8([[129, 127, 128, 128]]), scale=0.25, zero_point=128)
    moved = output(Type.TENSOR_QUANT16_ASYMM, scale=0.125)
    result = run(Op.AXIS_ALIGNED_BBOX_TRANSFORM, [boxes, deltas, tensor([0]), sizes], moved)
    assert result.tolist() == [[24, 12, 56, 28]]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"batches": [2]}, "(batch_indices) has [2] as index 0; it must be 0 to 1"),
        ({"boxes": [[3.0, 0, 2, 1]]}, "(boxes) has [3, 0, 2, 1] as box 0"),
        ({"deltas": [[0.0] * 6]}, "(deltas) has shape [1,6]; it must be [1,4]"),
        ({"size": (math.nan, 1.0)}, "(image_sizes) has [nan, 1] as size 1"),
    ],
)
def test_bad_transforms_fail(change, message):
    assert_fails(Op.AXIS_ALIGNED_BBOX_TRANSFORM, transform(**change), output(), message)


def nms(scores=(0.9, 0.8, 0.3), boxes=BOXES, batches=(0, 0, 0), limit=-1, kernel=HARD, sigma=0.5):
    """Each row of `scores` lacks the background, and has one box for all its classes."""
    scores = np.column_stack([np.ones(len(scores)), scores])
    tensors = [tensor(scores), tensor(np.tile(boxes, scores.shape[1])), tensor(batches)]
    return [*tensors, 0.1, limit, kernel, 0.5, sigma, 0.2]


@pytest.mark.parametrize(
    ("change", "scores", "rows"),
    [
        ({}, [0.9, 0.3], [0, 2]),
        ({"kernel": LINEAR}, [0.9, 0.8 * 0.4, 0.3], [0, 1, 2]),
        ({"kernel": GAUSSIAN, "sigma": 0.3}, [0.9, 0.3, 0.8 * math.exp(-1.2)], [0, 2, 1]),
        ({"kernel": GAUSSIAN, "sigma": 0.1}, [0.9, 0.3], [0, 2]),
        ({"scores": [0.5, 0.5, 0.5]}, [0.5, 0.5], [0, 2]),
        ({"scores": [math.nan, 0.8, 0.05]}, [0.8], [1]),
        ({"scores": [0.0, 0.1, 0.0]}, [], []),  # Equal to the threshold.
        ({"limit": 1}, [0.9], [0]),
    ],
)
def test_nms_kernels(change, scores, rows):
    found, boxes, _, _ = run(Op.BOX_WITH_NMS_LIMIT, nms(**change), outputs(2, 2))
    assert_allclose(found, scores, rtol=1e-6)
    assert boxes.tolist() == [BOXES[row] for row in rows]


@pytest.mark.parametrize("kernel", [HARD, LINEAR, GAUSSIAN])
def test_empty_boxes_suppress_each_other(kernel):
    boxes = [[1.0, 1, 1, 1], [7, 7, 9, 7], BOXES[2]]
    found, *_ = run(Op.BOX_WITH_NMS_LIMIT, nms(boxes=boxes, kernel=kernel), outputs(2, 2))
    assert_allclose(found, [0.9, 0.3])


@pytest.mark.parametrize(
    ("scores", "starts", "rows"),
    [
        ([0.5, 0.5, 0.9], [0, 10, 20], [2, 1, 0]),  # The best changes places with the first.
        ([0.9, 0.5, 0.5, 0.5], [0, 0, 10, 20], [0, 3, 2]),  # The last fills a gap.
    ],
)
def test_equal_scores_come_in_androids_order(scores, starts, rows):
    boxes = [[start, 0.0, start + 1, 1] for start in starts]
    operands = nms(scores, boxes, [0] * len(scores))
    assert run(Op.BOX_WITH_NMS_LIMIT, operands, outputs(2, 2))[1].tolist() == [
        boxes[r] for r in rows
    ]


def test_nms_limits_each_image_over_all_classes_and_lists_by_class():
    scores = [[0.4, 0.9], [0.3, 0.8], [0.5, 0.6], [0.7, 0.0]]
    operands = nms(scores, [*BOXES, BOXES[0]], [2, 2, 2, 5], limit=3)
    found, _, classes, batches = run(Op.BOX_WITH_NMS_LIMIT, operands, outputs(2, 2))
    assert_allclose(found, [0.5, 0.9, 0.6, 0.7])
    assert (classes.tolist(), batches.tolist()) == ([1, 2, 2, 1], [2, 2, 2, 5])


def test_no_boxes_flow_through_the_operations_that_allow_it(client):
    scores, boxes = output(), temporary()
    classes, batches = output(Type.TENSOR_INT32), temporary(Type.TENSOR_INT32)
    model = client.model()
    model.operation(Op.BOX_WITH_NMS_LIMIT, nms([0.0] * 3), [scores, boxes, classes, batches])
    image = tensor(np.ones((1, 4, 4, 3)))
    model.operation(Op.ROI_ALIGN, [image, boxes, batches, 2, 5, 1.0, 1.0, 0, 0, False], [output()])
    sizes = tensor([[9.0, 9.0]])
    model.operation(Op.AXIS_ALIGNED_BBOX_TRANSFORM, [boxes, boxes, batches, sizes], [output()])
    results = model.finish().compile(REFERENCE).run()
    assert [result.shape for result in results] == [(0,), (0,), (0, 2, 5, 3), (0, 4)]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"kernel": 3}, "(kernel) is 3; it must be 0 (HARD), 1 (LINEAR) or 2 (GAUSSIAN)"),
        ({"kernel": GAUSSIAN, "sigma": 0.0}, "(sigma) is 0"),
        ({"batches": [0, 0, -1]}, "(batch_indices) has [-1] as index 2"),
        ({"boxes": BOXES[:2]}, "(boxes) has shape [2,8]; it must be [3,8]"),
        ({"boxes": [[0, 0, math.inf, 1]] * 3}, "it must be finite"),
        ({"scores": np.zeros((3, 0))}, "at least 2 classes"),
    ],
)
def test_bad_nms_fails(change, message):
    assert_fails(Op.BOX_WITH_NMS_LIMIT, nms(**change), outputs(2, 2), message)


def proposals(limits=(-1, -1), min_size=0.0, anchors=((0.0, 0, 8, 2),), stride=2.0):
    """Two images, each with three positions in a row. Neighbours have an IoU of 0.6."""
    scores = np.reshape([0.5, 0.25, 0.75, 0.25, 1, 0.5], (2, 1, 3, 1))
    deltas = np.zeros((2, 1, 3, 4))
    deltas[0, 0, 0, 1] = 0.5
    tensors = map(tensor, (scores, deltas, anchors, [[20.0, 11], [20, 20]]))
    return [*tensors, 1.0, stride, *limits, 0.5, min_size, False]


@pytest.mark.parametrize(
    ("change", "kept"),
    [
        ({}, [0, 1, 2]),
        ({"limits": (0, -1)}, [0, 1, 2]),
        ({"limits": (-1, 0)}, []),
        ({"limits": (1, -1)}, [0, 2]),
        ({"limits": (-1, 1)}, [0, 2]),
        ({"min_size": 1.9}, [0, 1, 2]),
        ({"min_size": 2.0}, []),
    ],
)
def test_proposals(change, kept):
    expected = [(0.75, [4, 0, 11, 2], 0), (0.5, [0, 1, 8, 3], 0), (1, [2, 0, 10, 2], 1)]
    results = run(Op.GENERATE_PROPOSALS, proposals(**change), outputs(2, 1))
    assert list(zip(*(r.tolist() for r in results), strict=True)) == [expected[i] for i in kept]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"anchors": [[0.0, 0, 1, 1]] * 2}, "(anchors) has shape [2,4]; it must be [1,4]"),
        ({"anchors": [[2.0, 0, 1, 1]]}, "x1 <= x2"),
        ({"stride": -1.0}, "(stride_width) is -1"),
        ({"min_size": math.nan}, "(min_size) is nan"),
    ],
)
def test_bad_proposals_fail(change, message):
    assert_fails(Op.GENERATE_PROPOSALS, proposals(**change), outputs(2, 1), message)


def postprocessing(regular=False, limits=(3, 1, 9), background=False, height=2.0, scale=10.0):
    """The first two boxes are the same. Deltas move the third and double its width."""
    scores = [[[1, 0.75, 0.125], [1, 0.25, 0.625], [1, 0.5, 0.375]]]
    deltas = [[[0, 0, 0, 0, 99], [0, 0, 0, 0, 99], [10, 20, 0, 5 * math.log(2), 99]]]
    tensors = map(tensor, (scores, deltas, [[1, 1, height, 2]] * 3))
    return [*tensors, scale, 10.0, 5.0, 5.0, regular, *limits, 0.2, 0.5, background]


@pytest.mark.parametrize(
    ("change", "scores", "labels", "moved"),
    [
        ({}, [0.75, 0.5, 0], [0, 0, 0], [0, 1]),
        ({"background": True}, [0.75, 0.5, 0], [1, 1, 0], [0, 1]),
        ({"limits": (2, 2, 0)}, [0.75, 0.125, 0.5, 0.375], [0, 1, 0, 1], [0, 0, 1, 1]),
        ({"regular": True}, [0.75, 0.625, 0.5], [0, 1, 0], [0, 0, 1]),
        ({"regular": True, "limits": (3, 0, 1)}, [0.75, 0.625, 0], [0, 1, 0], [0, 0]),
    ],
)
def test_postprocessing(change, scores, labels, moved):
    results = run(Op.DETECTION_POSTPROCESSING, postprocessing(**change), outputs(2, 2))
    found, boxes, classes, count = (result[0] for result in results)
    assert (found.tolist(), classes.tolist(), count) == (scores, labels, len(moved))
    assert_allclose(boxes[:count], np.array([[0, 0, 2, 2], [2, 3, 4, 7]])[moved], rtol=1e-6)
    assert not boxes[count:].any()


@pytest.mark.parametrize("regular", [False, True])
def test_postprocessing_drops_a_score_that_equals_the_threshold(regular):
    operands = postprocessing(regular)
    operands[11] = 0.75
    found, _, _, count = run(Op.DETECTION_POSTPROCESSING, operands, outputs(2, 2))
    assert (found.tolist(), count.tolist()) == ([[0, 0, 0]], [0])


@pytest.mark.parametrize(("total", "per_class"), [(5, 9), (30, 4), (99, 99)])
def test_regular_postprocessing_gives_the_best_of_each_class_by_hand(total, per_class):
    random = np.random.default_rng(0)
    scores, starts = random.permutation(60).reshape(3, 20) / 64, random.integers(0, 30, 20)
    expected = []
    for label, column in enumerate(scores):
        kept = []
        for row in sorted(range(20), key=lambda row: -column[row]):
            # Boxes of 1 by 4 in a row have an IoU of over 0.5 when less than 2 apart.
            if column[row] > 0.25 and all(abs(starts[row] - start) >= 2 for *_, start in kept):
                kept.append((column[row], label, starts[row]))
        expected += kept[:per_class]
    expected = sorted(expected, key=lambda found: -found[0])[:total]

    anchors = [[0.5, start + 2, 1, 4] for start in starts]
    tensors = map(tensor, (np.vstack([np.ones(20), scores]).T[None], np.zeros((1, 20, 4)), anchors))
    operands = [*tensors, *[1.0] * 4, True, total, 1, per_class, 0.25, 0.5, False]
    found, boxes, classes, count = run(Op.DETECTION_POSTPROCESSING, operands, outputs(2, 2))
    assert list(zip(found[0], classes[0], boxes[0, :, 1], strict=True))[: count[0]] == expected


def test_postprocessing_fills_outputs_declared_with_one_row_for_each_detection():
    declared = [output(dims=(1, 3)), *outputs(1, 2)]
    results = run(Op.DETECTION_POSTPROCESSING, postprocessing(limits=(3, 2, 0)), declared)
    assert (results[0].tolist(), results[3].tolist()) == ([[0.75, 0.125, 0.5]], [3])


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"limits": (0, 1, 1)}, "(max_detections) is 0"),
        ({"limits": (2**31 - 1, 2**31 - 1, 1)}, "the limits are"),
        ({"limits": (1, 0, 1)}, "(max_classes_per_detection) is 0"),
        ({"limits": (1, 1, -1), "regular": True}, "(max_detections_per_class) is -1"),
        ({"height": -1.0}, "(anchors) has [1, 1, -1, 2] as anchor 0"),
        ({"scale": 0.0}, "(scale_y) is 0"),
    ],
)
def test_bad_postprocessing_fails(change, message):
    assert_fails(Op.DETECTION_POSTPROCESSING, postprocessing(**change), outputs(2, 2), message)


def test_a_threshold_must_be_a_number():
    operands = [*nms()[:-1], math.nan]
    assert_fails(Op.BOX_WITH_NMS_LIMIT, operands, outputs(2, 2), "is nan; it must be a number")
