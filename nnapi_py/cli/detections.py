"""Recognise the outputs of a detector that ends in non-maximum suppression."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from nnapi_py.ir.dtypes import Array


class Roles(NamedTuple):
    """The position of each among the model's outputs."""

    boxes: int
    classes: int
    scores: int
    counts: int


class Detection(NamedTuple):
    item: int  # Of the batch.
    number: int  # Of the class.
    score: float
    top: float  # These four are fractions of the image's height and width.
    left: float
    bottom: float
    right: float


def find_roles(results: Sequence[Array]) -> Roles | None:
    """Converters name and order the four outputs as they please, so go by shapes and values."""
    by_rank = sorted(range(len(results)), key=lambda position: results[position].ndim)
    shapes = [results[position].shape for position in by_rank]
    if len(shapes) != 4 or len(shapes[1]) != 2:
        return None
    batch, length = shapes[1]
    if shapes != [(batch,), (batch, length), (batch, length), (batch, length, 4)]:
        return None
    counts, first, second, boxes = by_rank
    # Where both could be classes: TensorFlow 1 puts the boxes first, and then the classes.
    for classes, scores in [(first, second), (second, first)][:: 1 if boxes == 0 else -1]:
        if _are_whole(results[classes]) and _are_whole(results[counts]):
            return Roles(boxes, classes, scores, counts)
    return None


def _are_whole(array: Array) -> bool:
    return bool((np.isfinite(array) & (array == np.floor(array))).all())


def detections(results: Sequence[Array], roles: Roles, most: int | None) -> list[Detection]:
    """The best of each item first. `results` are real values."""
    boxes, classes, scores, counts = (results[position] for position in roles)
    return [
        Detection(item, int(classes[item, n]), float(scores[item, n]), *boxes[item, n].tolist())
        for item, count in enumerate(counts.tolist())
        for n in np.argsort(-scores[item, : max(int(count), 0)], kind="stable")[:most]
    ]
