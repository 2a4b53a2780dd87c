"""Non-max suppression as an operation of its own, as TensorFlow has it."""

import numpy as np

from nnapi_py.ir.dtypes import Array, Shape
from nnapi_py.ir.enums import Op, Type
from nnapi_py.operations.checks import require, require_shape
from nnapi_py.operations.definition import operation
from nnapi_py.operations.signature import INTS, Data, Scalar, Signature
from nnapi_py.operations.tensor import Tensor

_SETTINGS = ("iou_threshold", "score_threshold", "sigma")


def _overlaps(low: Array, high: Array, chosen: int) -> Array:
    """The intersection over union of each box with one of them. It is 0 for an empty box."""
    areas = (high - low).prod(1)
    sides = np.minimum(high, high[chosen]) - np.maximum(low, low[chosen])
    shared = np.maximum(sides, 0).prod(1)
    return np.where(shared > 0, shared / (areas + areas[chosen] - shared), 0)


@operation(Op.NON_MAX_SUPPRESSION)
class NonMaxSuppression:
    """Take the best boxes in turn. Each drops those that it overlaps, or lowers their scores."""

    signatures = (
        Signature(
            frozenset({Type.TENSOR_FLOAT32}),
            [
                Data("boxes", run_rank=2),
                Data("scores", run_rank=1),
                Scalar("limit", Type.INT32, minimum=0),
                *map(Data, _SETTINGS),
            ],
            [Data("indices", INTS), Data("output_scores"), Data("count", INTS)],
        ),
    )

    @staticmethod
    def shape(
        boxes: Tensor,
        scores: Tensor,
        limit: int,
        iou_threshold: Tensor,
        score_threshold: Tensor,
        sigma: Tensor,
    ) -> list[Shape]:
        require_shape(boxes, (scores.size, 4), ": two opposite corners for each score")
        for setting in (iou_threshold, score_threshold, sigma):
            require(setting.size == 1, setting, f"has {setting.size} elements; it must have 1")
        return [(limit,), (limit,), ()]

    @staticmethod
    def run(
        boxes: Tensor,
        scores: Tensor,
        limit: int,
        iou_threshold: Tensor,
        score_threshold: Tensor,
        sigma: Tensor,
    ) -> list[Array]:
        most_overlap, least_score, softness = (
            setting.data.ravel()[0] for setting in (iou_threshold, score_threshold, sigma)
        )
        require(softness >= 0, sigma, f"is {softness:g}; it must be 0 or more")
        rows = np.flatnonzero(scores.data > least_score)
        corners = boxes.data[rows].reshape(-1, 2, 2)
        low, high, pending = corners.min(1), corners.max(1), scores.data[rows]
        indices, found_scores = np.zeros(limit, np.int32), np.zeros(limit, np.float32)
        count = 0
        while count < limit and rows.size:
            best = int(pending.argmax())
            indices[count], found_scores[count] = rows[best], pending[best]
            count += 1
            overlaps = _overlaps(low, high, best)
            if softness:
                pending = pending * np.exp(np.float32(-0.5) / softness * overlaps * overlaps)
            kept = (overlaps < most_overlap) & (pending > least_score)
            kept[best] = False
            rows, low, high, pending = rows[kept], low[kept], high[kept], pending[kept]
        return [indices, found_scores, np.array(count, np.int32)]
