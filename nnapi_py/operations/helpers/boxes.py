"""What the detection operations share: the types of boxes, their checks and their geometry.

A box is its two corners, (x1, y1, x2, y2), along the last axis of an array.
"""

from collections.abc import Callable, Mapping

import numpy as np

from nnapi_py.ir.dtypes import Array
from nnapi_py.ir.enums import Type
from nnapi_py.ir.errors import show_shape
from nnapi_py.operations.checks import OperandError, require
from nnapi_py.operations.signature import FLOAT_FOR_T, FLOATS, QUANT8, Data, Scalar, Types
from nnapi_py.operations.tensor import Tensor

# Quantised coordinates count eighths of a pixel.
EIGHTHS = dict.fromkeys((Type.TENSOR_QUANT16_ASYMM, Type.TENSOR_QUANT16_SYMM), (0.125, 0))

BATCH_INDICES = Data("batch_indices", Type.TENSOR_INT32, run_rank=1)
OUTPUT_CLASSES = Data("output_classes", Type.TENSOR_INT32)
STRIDES = [Scalar(f"stride_{axis}", FLOAT_FOR_T, default=1.0) for axis in ("height", "width")]

Decay = Callable[[Array], Array]  # From overlaps with a chosen box to factors for the scores.


def coordinates(name: str, rank: int = 2, quantized: Type = Type.TENSOR_QUANT16_ASYMM) -> Data:
    """A slot for positions in an image: floats like T, or 16 bits beside an 8-bit T."""
    types: Mapping[Type, Types] = {t: t if t in FLOATS else quantized for t in FLOATS | QUANT8}
    return Data(name, types, run_rank=rank, quantized_as=EIGHTHS)


def threshold(name: str, default: float, minimum: float = -np.inf) -> Scalar:
    """Any minimum refuses NaN."""
    return Scalar(name, FLOAT_FOR_T, default=default, minimum=minimum)


def require_classes(scores: Tensor) -> int:
    classes = scores.shape[-1]
    require(
        classes >= 2,
        scores,
        f"has shape {show_shape(scores.shape)}; it must have at least 2 classes along the last "
        "axis, since class 0 is the background",
    )
    return classes


def require_rows(valid: Array | np.bool_, tensor: Tensor, noun: str, rule: str) -> None:
    """Refuse the first invalid item of a tensor that is cut into as many items as `valid` has."""
    if not valid.all():
        first = int(np.argmin(valid))
        numbers = ", ".join(f"{value:.7g}" for value in tensor.real.reshape(valid.size, -1)[first])
        raise OperandError(tensor, f"has [{numbers}] as {noun} {first}; {rule}")


def read_boxes(tensor: Tensor) -> Array:
    """The boxes, one to a row."""
    boxes = tensor.real.reshape(-1, 4)
    valid = np.isfinite(boxes).all(1) & (boxes[:, :2] <= boxes[:, 2:]).all(1)
    require_rows(valid, tensor, "box", "it must be finite, with x1 <= x2 and y1 <= y2")
    return boxes


def read_batch_indices(tensor: Tensor, batches: int | None = None) -> Array:
    indices = tensor.data
    if batches is None:
        require_rows(indices >= 0, tensor, "index", "it must be 0 or more")
    else:
        valid = (indices >= 0) & (indices < batches)
        require_rows(valid, tensor, "index", f"it must be 0 to {batches - 1}")
    return indices


def read_image_sizes(tensor: Tensor) -> Array:
    """The tensor holds (height, width); the result holds (width, height), as a corner does."""
    sizes = tensor.real
    require_rows((sizes >= 0).all(1), tensor, "size", "a height and a width must be 0 or more")
    return sizes[:, ::-1]


def move_boxes(centers: Array, sizes: Array, deltas: Array) -> Array:
    """Two deltas shift a box, in units of its size, and two scale it, as logarithms."""
    middle = centers + deltas[..., :2] * sizes
    half = np.exp(deltas[..., 2:]) * sizes / 2
    return np.concatenate([middle - half, middle + half], -1)


def refine_boxes(boxes: Array, deltas: Array, image_sizes: Array) -> Array:
    """Move boxes by their deltas, and cut off what then lies outside the image."""
    first, second = boxes[..., :2], boxes[..., 2:]
    moved = move_boxes((first + second) / 2, second - first, deltas)
    refined: Array = np.minimum(np.maximum(moved, 0), np.tile(image_sizes, 2))
    return refined


def by_falling_score(scores: Array) -> Array:
    """Indices along the last axis. Of equal scores the earlier comes first, and NaN comes last."""
    return np.argsort(-scores, kind="stable")


def overlaps(box: Array, others: Array) -> Array:
    """Intersection over union. Boxes without area overlap nothing."""

    def area(sides: Array) -> Array:
        product: Array = sides[..., 0] * sides[..., 1]
        return product

    sides = np.minimum(box[2:], others[:, 2:]) - np.maximum(box[:2], others[:, :2])
    shared = area(np.maximum(sides, 0))
    union = area(box[2:] - box[:2]) + area(others[:, 2:] - others[:, :2]) - shared
    return np.where(union > 0, shared / union, 0)


def suppress(boxes: Array, ranked: Array, iou_threshold: float, limit: int) -> Array:
    """Choose from `ranked`, best first, the boxes that overlap no chosen one. -1 is no limit."""
    chosen: list[int] = []
    while ranked.size and len(chosen) != limit:
        best, ranked = ranked[0], ranked[1:]
        chosen.append(best)
        ranked = ranked[overlaps(boxes[best], boxes[ranked]) < iou_threshold]
    return np.array(chosen, np.intp)


def suppress_softly(
    boxes: Array, scores: Array, pending: Array, decay: Decay, min_score: float, limit: int
) -> Array:
    """Choose from `pending` as `suppress` does, but let an overlap lower `scores`, in place."""
    chosen: list[int] = []
    while pending.size and len(chosen) != limit:
        best = pending[np.argmax(scores[pending])]
        chosen.append(best)
        pending = pending[pending != best]
        scores[pending] *= decay(overlaps(boxes[best], boxes[pending]))
        pending = pending[scores[pending] >= min_score]
    return np.array(chosen, np.intp)
