"""Operations that move boxes and choose among them."""

import itertools
from enum import IntEnum

import numpy as np

from nnapi_py.ir.dtypes import Array, Shape
from nnapi_py.ir.enums import FeatureLevel, Op, Type
from nnapi_py.ir.graph import Dialect
from nnapi_py.operations.checks import (
    Tolerate,
    check_if_constant,
    require_elements,
    require_positive,
    require_shape,
)
from nnapi_py.operations.definition import operation
from nnapi_py.operations.helpers.boxes import (
    BATCH_INDICES,
    EIGHTHS,
    OUTPUT_CLASSES,
    STRIDES,
    Decay,
    by_falling_score,
    coordinates,
    first_few,
    read_batch_indices,
    read_boxes,
    read_image_sizes,
    refine_boxes,
    require_classes,
    suppress,
    suppress_softly,
    threshold,
)
from nnapi_py.operations.signature import (
    FLOAT_FOR_T,
    FLOATS,
    NCHW,
    QUANT8,
    Data,
    ImageData,
    Scalar,
    Signature,
)
from nnapi_py.operations.tensor import Tensor
from nnapi_py.operations.unknown_size import not_below

_OUTPUT_SCORES = Data("output_scores", quantized_like="scores")
_OUTPUT_BATCH_INDICES = Data("output_batch_indices", Type.TENSOR_INT32)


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
        classes = not_below(columns // 4, 1)
        require_shape(deltas, (count, classes * 4), ", 4 for each box and class")
        require_shape(batch_indices, (count,), ", one for each box")
        require_elements(image_sizes)
        require_shape(image_sizes, (image_sizes.shape[0], 2))
        check_if_constant(read_boxes, boxes)
        check_if_constant(read_batch_indices, batch_indices, image_sizes.shape[0])
        check_if_constant(read_image_sizes, image_sizes)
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
                threshold("score_threshold", 0.0),
                Scalar("max_detections", Type.INT32, default=-1),
                Scalar("kernel", Type.INT32, choices=NmsKernel, default=NmsKernel.HARD),
                threshold("iou_threshold", 0.5),
                Scalar("sigma", FLOAT_FOR_T, default=0.5),
                # At 0, suppressed boxes would stay, with a score of 0.
                threshold("nms_score_threshold", 0.001),
            ],
            [_OUTPUT_SCORES, coordinates("output_boxes"), OUTPUT_CLASSES, _OUTPUT_BATCH_INDICES],
        ),
    )

    @staticmethod
    def check(kernel: NmsKernel | None, sigma: float | None) -> None:
        if kernel is NmsKernel.GAUSSIAN:
            require_positive(sigma=sigma)

    @staticmethod
    def decode(
        scores: Tensor,
        boxes: Tensor,
        batch_indices: Tensor,
        kernel: NmsKernel,
        iou_threshold: float,
        sigma: float,
    ) -> Decay:
        count, classes = scores.shape[0], require_classes(scores)
        require_shape(boxes, (count, 4 * classes), ", one box for each score")
        require_shape(batch_indices, (count,), ", one for each row of scores")
        check_if_constant(read_boxes, boxes)
        check_if_constant(read_batch_indices, batch_indices)
        # Two empty boxes have an overlap of NaN, and suppress each other.
        if kernel is NmsKernel.GAUSSIAN:
            return lambda iou: np.nan_to_num(np.exp(-iou * iou / sigma))
        if kernel is NmsKernel.LINEAR:
            return lambda iou: np.nan_to_num(np.where(iou < iou_threshold, 1, 1 - iou))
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
                    first_few(
                        suppress_softly(corners, values, column, params, nms_score_threshold), limit
                    )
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
                ImageData("scores"),
                ImageData("deltas"),
                coordinates("anchors", quantized=Type.TENSOR_QUANT16_SYMM),
                coordinates("image_sizes"),
                *STRIDES,
                Scalar("max_candidates", Type.INT32, default=-1),
                Scalar("max_proposals", Type.INT32, default=-1),
                threshold("iou_threshold", 0.5),
                threshold("min_size", 0.0),
                NCHW,
            ],
            [_OUTPUT_SCORES, coordinates("output_boxes"), _OUTPUT_BATCH_INDICES],
        ),
    )

    @staticmethod
    def check(stride_height: float | None, stride_width: float | None) -> None:
        require_positive(stride_height=stride_height, stride_width=stride_width)

    @staticmethod
    def decode(
        scores: Tensor,
        deltas: Tensor,
        anchors: Tensor,
        image_sizes: Tensor,
        max_proposals: int,
        tolerate: Tolerate,
    ) -> None:
        if max_proposals == 0:
            problem = "is 0; it must be positive, or negative for no limit"
            tolerate("max_proposals", problem, "there are no proposals")
        batches, height, width, count = scores.shape
        require_shape(deltas, (batches, height, width, 4 * count), " (as NHWC), 4 for each score")
        require_shape(anchors, (count, 4), ", one for each channel of the scores")
        require_shape(image_sizes, (batches, 2), ", one for each image")
        check_if_constant(read_boxes, anchors)
        check_if_constant(read_image_sizes, image_sizes)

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
            values = all_scores[batch]
            best = np.arange(len(values))
            if 0 < max_candidates < len(values):
                best = by_falling_score(values)[:max_candidates]
            boxes = refine_boxes(placed[best], all_deltas[batch, best], size)
            sides = boxes[:, 2:] - boxes[:, :2]
            usable = ((sides > min_size) & (boxes[:, :2] + sides / 2 < size)).all(1)
            order = suppress(
                boxes, values[best], np.flatnonzero(usable), iou_threshold, Dialect.ANDROID
            )
            chosen = first_few(order, max_proposals)
            found.append((values[best[chosen]], boxes[chosen], np.full(len(chosen), batch)))
        return [np.concatenate(parts) for parts in zip(*found, strict=True)]
