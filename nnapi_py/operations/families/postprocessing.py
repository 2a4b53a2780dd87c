"""The last stage of a single-shot detector, such as SSD."""

import heapq
import math
from collections.abc import Iterator, Mapping
from dataclasses import replace
from itertools import islice
from typing import Any, NamedTuple

import numpy as np

from nnapi_py.ir.dtypes import Array, Shape
from nnapi_py.ir.enums import FeatureLevel, Op, Type
from nnapi_py.ir.graph import Dialect
from nnapi_py.operations.checks import check_if_constant, require, require_positive, require_shape
from nnapi_py.operations.definition import operation
from nnapi_py.operations.helpers.boxes import (
    OUTPUT_CLASSES,
    by_falling_score,
    first_few,
    move_boxes,
    require_classes,
    require_rows,
    suppress,
    threshold,
)
from nnapi_py.operations.signature import (
    FLOAT_FOR_T,
    FLOATS,
    Data,
    Scalar,
    Signature,
)
from nnapi_py.operations.tensor import Tensor
from nnapi_py.operations.unknown_size import not_below

_DELTA_SCALES = ("scale_y", "scale_x", "scale_height", "scale_width")


class Postprocessing(NamedTuple):
    delta_scales: tuple[float, ...]
    regular_nms: bool
    max_detections: int
    max_classes: int  # For one box, in the fast algorithm.
    max_per_class: int  # In the regular algorithm.
    score_threshold: float
    iou_threshold: float
    rows: int  # Of the outputs, for each image.
    dialect: Dialect  # Decides ties: between two scores, and with either threshold.


def _signature(lowest_threshold: float, *last: Scalar) -> Signature:
    return Signature(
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
            threshold("score_threshold", 0.0, minimum=lowest_threshold),
            threshold("iou_threshold", 0.5, minimum=0),
            Scalar("background_in_labels", Type.BOOL, default=False),
            *last,
        ],
        [
            Data("output_scores"),
            Data("output_boxes"),
            OUTPUT_CLASSES,
            Data("output_counts", Type.TENSOR_INT32),
        ],
    )


@operation(Op.DETECTION_POSTPROCESSING, since=FeatureLevel.L3)
class DetectionPostprocessing:
    """Turn the scores and deltas of a single-shot detector into its best boxes."""

    signatures = (
        _signature(lowest_threshold=0),
        # TFLite's: the classes are the last `num_classes` scores, and it counts boxes, not rows.
        replace(
            _signature(-math.inf, Scalar("num_classes", Type.INT32, minimum=1)), is_nnapi=False
        ),
    )

    @staticmethod
    def check(args: Mapping[str, Any], regular_nms: bool | None) -> None:
        require_positive(**{name: args[name] for name in _DELTA_SCALES})
        if regular_nms is not None:
            used = "max_detections_per_class" if regular_nms else "max_classes_per_detection"
            require_positive(**{used: args[used]})

    @staticmethod
    def decode(args: Mapping[str, Any], regular_nms: bool, max_detections: int) -> Postprocessing:
        max_classes = args["max_classes_per_detection"]
        # The fast algorithm gives a row to each class of each box, as in TFLite, unless the
        # output is declared with just the `max_detections` rows of the specification.
        declared = (args["output_scores"].declared.dims or ())[1:] == (max_detections,)
        return Postprocessing(
            tuple(args[name] for name in _DELTA_SCALES),
            regular_nms,
            max_detections,
            max_classes,
            args["max_detections_per_class"],
            args["score_threshold"],
            args["iou_threshold"],
            rows=max_detections * (1 if regular_nms or declared else max_classes),
            dialect=args["dialect"],
        )

    @staticmethod
    def shape(
        scores: Tensor,
        deltas: Tensor,
        anchors: Tensor,
        num_classes: int | None,
        params: Postprocessing,
    ) -> list[Shape]:
        if num_classes is None:
            require_classes(scores)
        else:
            problem = f"is {num_classes}; it must be the {scores.shape[2]} scores, or one less"
            require(scores.shape[2] - num_classes in (0, 1), "num_classes", problem)
        batches, count, _ = scores.shape
        columns = not_below(deltas.shape[2], 4)
        require_shape(deltas, (batches, count, columns), ", or longer at the end")
        require_shape(anchors, (count, 4), ", one for each row of scores")
        check_if_constant(_read_anchors, anchors)
        table = (batches, params.rows)
        return [table, (*table, 4), table, (batches,)]

    @staticmethod
    def run(
        scores: Tensor,
        deltas: Tensor,
        anchors: Tensor,
        background_in_labels: bool,
        num_classes: int | None,
        params: Postprocessing,
    ) -> list[Array]:
        scaled = deltas.real[..., :4] / np.array(params.delta_scales, np.float32)
        boxes = move_boxes(*_read_anchors(anchors), scaled)
        choose = _choose_by_class if params.regular_nms else _choose_by_box

        table = (len(boxes), params.rows)
        found_scores = np.zeros(table, scores.dtype)
        found_boxes = np.zeros((*table, 4), scores.dtype)
        labels, counts = np.zeros(table, np.int32), np.zeros(len(boxes), np.int32)
        for batch, values in enumerate(scores.real[..., -num_classes if num_classes else 1 :]):
            rows, classes = (part[: params.rows] for part in choose(boxes[batch], values, params))
            counts[batch], places = len(rows), np.arange(len(rows))
            if num_classes and not params.regular_nms:  # Each box has `max_classes` rows to itself.
                listed = min(params.max_classes, num_classes)
                counts[batch] //= listed
                places = places // listed * params.max_classes + places % listed
            found_scores[batch, places] = values[rows, classes]
            found_boxes[batch, places] = boxes[batch, rows]
            labels[batch, places] = classes + background_in_labels
        return [found_scores, found_boxes, labels, counts]


def _read_anchors(anchors: Tensor) -> tuple[Array, Array]:
    centers, sizes = np.split(anchors.real, 2, 1)
    valid = np.isfinite(anchors.real).all(1) & (sizes >= 0).all(1)
    require_rows(valid, anchors, "anchor", "it must be finite, with no negative size")
    return centers, sizes


def _choose(boxes: Array, scores: Array, params: Postprocessing) -> Iterator[int]:
    passes = np.greater if params.dialect is Dialect.ANDROID else np.greater_equal
    candidates = np.flatnonzero(passes(scores, params.score_threshold))
    return suppress(boxes, scores, candidates, params.iou_threshold, params.dialect)


def _choose_by_class(boxes: Array, scores: Array, params: Postprocessing) -> tuple[Array, Array]:
    """Suppress within each class. The result is the box and the class of each detection.

    The class with the best pending score goes next, so no box is chosen only to be dropped.
    """

    def detections(label: int) -> Iterator[tuple[int, int]]:
        rows = _choose(boxes, scores[:, label], params)
        return ((row, label) for row in islice(rows, params.max_per_class))

    merged = heapq.merge(*map(detections, range(scores.shape[1])), key=lambda at: -scores[at])
    chosen = list(islice(merged, params.max_detections))
    rows, classes = np.array(chosen, np.intp).reshape(-1, 2).T
    return rows, classes


def _choose_by_box(boxes: Array, scores: Array, params: Postprocessing) -> tuple[Array, Array]:
    """Suppress once, by the best score of each box, and then list its best classes."""
    rows = first_few(_choose(boxes, scores.max(1), params), params.max_detections)
    classes = by_falling_score(scores[rows])[:, : params.max_classes]
    return np.repeat(rows, classes.shape[1]), classes.ravel()
