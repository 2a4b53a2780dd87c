"""Operations that move boxes and choose among them."""

import itertools
from collections.abc import Mapping
from enum import IntEnum
from typing import Any, NamedTuple

import numpy as np

from nnapi_py.graph.dtypes import Array, Shape
from nnapi_py.graph.enums import FeatureLevel, Op, Type
from nnapi_py.graph.errors import show_shape
from nnapi_py.operations.boxes import (
    BATCH_INDICES,
    EIGHTHS,
    STRIDES,
    Decay,
    by_falling_score,
    coordinates,
    move_boxes,
    read_batch_indices,
    read_boxes,
    read_image_sizes,
    refine_boxes,
    require_elements,
    require_rows,
    suppress,
    suppress_softly,
)
from nnapi_py.operations.checks import require, require_positive, require_shape
from nnapi_py.operations.definition import operation
from nnapi_py.operations.signature import (
    FLOAT_FOR_T,
    FLOATS,
    NCHW,
    QUANT8,
    Data,
    Image,
    Scalar,
    Signature,
)
from nnapi_py.operations.tensor import Tensor

_OUTPUT_SCORES = Data("output_scores", quantized_like="scores")
_OUTPUT_CLASSES = Data("output_classes", Type.TENSOR_INT32)
_OUTPUT_BATCH_INDICES = Data("output_batch_indices", Type.TENSOR_INT32)
_DELTA_SCALES = ("scale_y", "scale_x", "scale_height", "scale_width")


def _threshold(name: str, default: float, minimum: float = -np.inf) -> Scalar:
    """Any minimum refuses NaN."""
    return Scalar(name, FLOAT_FOR_T, default=default, minimum=minimum)


def _require_classes(scores: Tensor) -> int:
    classes = scores.shape[-1]
    require(
        classes >= 2,
        scores,
        f"has shape {show_shape(scores.shape)}; it must have at least 2 classes along the last "
        "axis, since class 0 is the background",
    )
    return classes


@operation(Op.AXIS_ALIGNED_BBOX_TRANSFORM, since=FeatureLevel.L3, zero_sized=True)
class AxisAlignedBboxTransform:
    """Shift and scale boxes for each class, and clip them to their images."""

    signatures = (
        Signature(
            FLOATS | {Type.TENSOR_QUANT16_ASYMM},
            [
                Data("boxes", run_rank=2, quantized_as=EIGHTHS),
                Data(
                    "deltas",
                    {**{t: t for t in FLOATS}, Type.TENSOR_QUANT16_ASYMM: QUANT8},
                    run_rank=2,
                ),
                BATCH_INDICES,
                Data("image_sizes", run_rank=2, quantized_as=EIGHTHS),
            ],
            [Data("output", quantized_as=EIGHTHS)],
        ),
    )

    @staticmethod
    def shape(boxes: Tensor, deltas: Tensor, batch_indices: Tensor, image_sizes: Tensor) -> Shape:
        count, columns = boxes.shape[0], deltas.shape[1]
        require_shape(boxes, (count, 4))
        require_shape(deltas, (count, max(columns // 4, 1) * 4), ", 4 for each box and class")
        require_shape(batch_indices, (count,), ", one for each box")
        require_elements(image_sizes)
        require_shape(image_sizes, (image_sizes.shape[0], 2))
        return deltas.shape

    @staticmethod
    def run(boxes: Tensor, deltas: Tensor, batch_indices: Tensor, image_sizes: Tensor) -> Array:
        sizes = read_image_sizes(image_sizes)
        sizes = sizes[read_batch_indices(batch_indices, len(sizes))]
        by_class = deltas.real.reshape(len(sizes), -1, 4)
        refined = refine_boxes(read_boxes(boxes)[:, None], by_class, sizes[:, None])
        return refined.reshape(deltas.shape)


class NmsKernel(IntEnum):
    """How an overlap with a chosen box lowers a score."""

    HARD = 0
    LINEAR = 1
    GAUSSIAN = 2


@operation(Op.BOX_WITH_NMS_LIMIT, since=FeatureLevel.L3, zero_sized=True)
class BoxWithNmsLimit:
    """Keep the best boxes of each class, by hard or soft non-maximum suppression."""

    signatures = (
        Signature(
            FLOATS | QUANT8,
            [
                Data("scores", run_rank=2),
                coordinates("boxes"),
                BATCH_INDICES,
                _threshold("score_threshold", 0.0),
                Scalar("max_detections", Type.INT32, default=-1),
                Scalar("kernel", Type.INT32, choices=NmsKernel, default=NmsKernel.HARD),
                _threshold("iou_threshold", 0.5),
                Scalar("sigma", FLOAT_FOR_T, default=0.5),
                # At 0, suppressed boxes would stay, with a score of 0.
                _threshold("nms_score_threshold", 0.001),
            ],
            [_OUTPUT_SCORES, coordinates("output_boxes"), _OUTPUT_CLASSES, _OUTPUT_BATCH_INDICES],
        ),
    )

    @staticmethod
    def decode(
        scores: Tensor,
        boxes: Tensor,
        batch_indices: Tensor,
        kernel: NmsKernel,
        iou_threshold: float,
        sigma: float,
    ) -> Decay:
        count, classes = scores.shape[0], _require_classes(scores)
        require_shape(boxes, (count, 4 * classes), ", one box for each score")
        require_shape(batch_indices, (count,), ", one for each row of scores")
        if kernel is NmsKernel.GAUSSIAN:
            require_positive(sigma=sigma)
            return lambda iou: np.exp(-iou * iou / sigma)
        if kernel is NmsKernel.LINEAR:
            return lambda iou: np.where(iou < iou_threshold, 1, 1 - iou)
        return lambda iou: iou < iou_threshold

    @staticmethod
    def run(
        scores: Tensor,
        boxes: Tensor,
        batch_indices: Tensor,
        score_threshold: float,
        max_detections: int,
        nms_score_threshold: float,
        params: Decay,
    ) -> list[Array]:
        classes = scores.shape[1]
        corners, values = read_boxes(boxes), scores.real.flatten()
        batches = read_batch_indices(batch_indices)
        limit = max_detections if max_detections >= 0 else len(values)
        # Each run of equal batch indices is one image.
        bounds = np.flatnonzero(np.diff(batches, prepend=-1, append=-1))
        kept = [np.empty(0, np.intp)]
        for start, end in itertools.pairwise(bounds):
            image = np.arange(start * classes, end * classes).reshape(-1, classes)
            pending = (column[values[column] > score_threshold] for column in image.T[1:])
            chosen = np.concatenate(
                [
                    suppress_softly(corners, values, column, params, nms_score_threshold, limit)
                    for column in pending
                ]
            )
            kept.append(chosen[np.sort(by_falling_score(values[chosen])[:limit])])
        chosen = np.concatenate(kept)
        return [values[chosen], corners[chosen], chosen % classes, batches[chosen // classes]]


@operation(Op.GENERATE_PROPOSALS, since=FeatureLevel.L3)
class GenerateProposals:
    """Refine anchors at every position of a feature map, and keep the best that do not overlap."""

    signatures = (
        Signature(
            FLOATS | QUANT8,
            [
                Image("scores"),
                Image("deltas"),
                coordinates("anchors", quantized=Type.TENSOR_QUANT16_SYMM),
                coordinates("image_sizes"),
                *STRIDES,
                Scalar("max_candidates", Type.INT32, default=-1),
                Scalar("max_proposals", Type.INT32, default=-1),
                _threshold("iou_threshold", 0.5),
                _threshold("min_size", 0.0),
                NCHW,
            ],
            [_OUTPUT_SCORES, coordinates("output_boxes"), _OUTPUT_BATCH_INDICES],
        ),
    )

    @staticmethod
    def decode(
        scores: Tensor,
        deltas: Tensor,
        anchors: Tensor,
        image_sizes: Tensor,
        stride_height: float,
        stride_width: float,
    ) -> None:
        batches, height, width, count = scores.shape
        require_shape(deltas, (batches, height, width, 4 * count), " (as NHWC), 4 for each score")
        require_shape(anchors, (count, 4), ", one for each channel of the scores")
        require_shape(image_sizes, (batches, 2), ", one for each image")
        require_positive(stride_height=stride_height, stride_width=stride_width)

    @staticmethod
    def run(
        scores: Tensor,
        deltas: Tensor,
        anchors: Tensor,
        image_sizes: Tensor,
        stride_height: float,
        stride_width: float,
        max_candidates: int,
        max_proposals: int,
        iou_threshold: float,
        min_size: float,
    ) -> list[Array]:
        batches, height, width, _ = scores.shape
        y, x = np.indices((height, width), np.float32)
        shifts = np.stack([x * stride_width, y * stride_height] * 2, -1)
        placed = (shifts[:, :, None] + read_boxes(anchors)).reshape(-1, 4)
        all_scores = scores.real.reshape(batches, -1)
        all_deltas = deltas.real.reshape(batches, -1, 4)
        found = []
        for batch, size in enumerate(read_image_sizes(image_sizes)):
            best = by_falling_score(all_scores[batch])
            best = best[:max_candidates] if max_candidates > 0 else best
            boxes = refine_boxes(placed[best], all_deltas[batch, best], size)
            large = np.flatnonzero((boxes[:, 2:] - boxes[:, :2] > min_size).all(1))
            chosen = suppress(boxes, large, iou_threshold, max_proposals or -1)
            found.append(
                (all_scores[batch, best[chosen]], boxes[chosen], np.full(len(chosen), batch))
            )
        return [np.concatenate(parts) for parts in zip(*found, strict=True)]


class Postprocessing(NamedTuple):
    delta_scales: tuple[float, ...]
    regular_nms: bool
    max_detections: int
    max_classes: int  # For one box, in the fast algorithm.
    max_per_class: int  # In the regular algorithm.
    score_threshold: float
    iou_threshold: float
    rows: int  # Of the outputs, for each image.


@operation(Op.DETECTION_POSTPROCESSING, since=FeatureLevel.L3)
class DetectionPostprocessing:
    """Turn the scores and deltas of a single-shot detector into its best boxes."""

    signatures = (
        Signature(
            FLOATS,
            [
                Data("scores", run_rank=3),
                Data("deltas", run_rank=3),
                Data("anchors", run_rank=2),
                *(Scalar(name, FLOAT_FOR_T, default=1.0) for name in _DELTA_SCALES),
                Scalar("regular_nms", Type.BOOL, default=False),
                Scalar("max_detections", Type.INT32, minimum=1),
                Scalar("max_classes_per_detection", Type.INT32, default=1),
                Scalar("max_detections_per_class", Type.INT32, default=100),
                _threshold("score_threshold", 0.0, minimum=0),
                _threshold("iou_threshold", 0.5, minimum=0),
                Scalar("background_in_labels", Type.BOOL, default=False),
            ],
            [
                Data("output_scores"),
                Data("output_boxes"),
                _OUTPUT_CLASSES,
                Data("output_counts", Type.TENSOR_INT32),
            ],
        ),
    )

    @staticmethod
    def decode(args: Mapping[str, Any], regular_nms: bool, max_detections: int) -> Postprocessing:
        used = "max_detections_per_class" if regular_nms else "max_classes_per_detection"
        require_positive(**{name: args[name] for name in (*_DELTA_SCALES, used)})
        # The fast algorithm gives a row to each class of each box, as in TFLite, unless the
        # output is declared with just the `max_detections` rows of the specification.
        declared = args["output_scores"].declared.dims[1:] == (max_detections,)
        return Postprocessing(
            tuple(args[name] for name in _DELTA_SCALES),
            regular_nms,
            max_detections,
            args["max_classes_per_detection"],
            args["max_detections_per_class"],
            args["score_threshold"],
            args["iou_threshold"],
            rows=max_detections * (1 if regular_nms or declared else args[used]),
        )

    @staticmethod
    def shape(
        scores: Tensor, deltas: Tensor, anchors: Tensor, params: Postprocessing
    ) -> list[Shape]:
        _require_classes(scores)
        batches, count, _ = scores.shape
        require_shape(deltas, (batches, count, max(deltas.shape[2], 4)), ", or longer at the end")
        require_shape(anchors, (count, 4), ", one for each row of scores")
        table = (batches, params.rows)
        return [table, (*table, 4), table, (batches,)]

    @staticmethod
    def run(
        scores: Tensor,
        deltas: Tensor,
        anchors: Tensor,
        background_in_labels: bool,
        params: Postprocessing,
    ) -> list[Array]:
        centers, sizes = np.split(anchors.real, 2, 1)
        valid = np.isfinite(anchors.real).all(1) & (sizes >= 0).all(1)
        require_rows(valid, anchors, "anchor", "it must be finite, with no negative size")
        scaled = deltas.real[..., :4] / np.array(params.delta_scales, np.float32)
        boxes = move_boxes(centers, sizes, scaled)
        choose = _choose_by_class if params.regular_nms else _choose_by_box

        table = (len(boxes), params.rows)
        found_scores = np.zeros(table, scores.dtype)
        found_boxes = np.zeros((*table, 4), scores.dtype)
        labels, counts = np.zeros(table, np.int32), np.zeros(len(boxes), np.int32)
        for batch, values in enumerate(scores.real[..., 1:]):
            rows, classes = (part[: params.rows] for part in choose(boxes[batch], values, params))
            counts[batch] = count = len(rows)
            found_scores[batch, :count] = values[rows, classes]
            found_boxes[batch, :count] = boxes[batch, rows]
            labels[batch, :count] = classes + background_in_labels
        return [found_scores, found_boxes, labels, counts]


def _choose(boxes: Array, scores: Array, params: Postprocessing, limit: int) -> Array:
    candidates = np.flatnonzero(scores > params.score_threshold)
    ranked = candidates[by_falling_score(scores[candidates])]
    return suppress(boxes, ranked, params.iou_threshold, limit)


def _choose_by_class(boxes: Array, scores: Array, params: Postprocessing) -> tuple[Array, Array]:
    """Suppress within each class. The result is the box and the class of each detection."""
    limit = min(params.max_per_class, params.max_detections)
    chosen = [_choose(boxes, column, params, limit) for column in scores.T]
    rows, classes = np.concatenate(chosen), np.repeat(range(len(chosen)), list(map(len, chosen)))
    order = by_falling_score(scores[rows, classes])
    return rows[order], classes[order]


def _choose_by_box(boxes: Array, scores: Array, params: Postprocessing) -> tuple[Array, Array]:
    """Suppress once, by the best score of each box, and then list its best classes."""
    rows = _choose(boxes, scores.max(1), params, params.max_detections)
    classes = by_falling_score(scores[rows])[:, : params.max_classes]
    return np.repeat(rows, classes.shape[1]), classes.ravel()
