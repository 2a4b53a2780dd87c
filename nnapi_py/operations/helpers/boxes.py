"""What the detection operations share: the types of boxes, their checks and their geometry.

A box is its two corners, (x1, y1, x2, y2), along the last axis of an array.
"""

import itertools
from collections.abc import Callable, Iterator, Mapping

import numpy as np

from nnapi_py.ir.dtypes import Array
from nnapi_py.ir.enums import Type
from nnapi_py.ir.errors import show_shape
from nnapi_py.ir.graph import Dialect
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
    """Intersection over union. It is NaN for two boxes without area."""

    def area(sides: Array) -> Array:
        product: Array = sides[..., 0] * sides[..., 1]
        return product

    sides = np.minimum(box[2:], others[:, 2:]) - np.maximum(box[:2], others[:, :2])
    shared = area(np.maximum(sides, 0))
    union = area(box[2:] - box[:2]) + area(others[:, 2:] - others[:, :2]) - shared
    return np.asarray(shared / union)


def suppress(
    boxes: Array, scores: Array, pending: Array, iou_threshold: float, dialect: Dialect
) -> Iterator[int]:
    """Choose from `pending`, best first, the boxes that overlap no chosen one."""
    while pending.size:
        best, pending = _take_best(pending, scores, dialect)
        yield best
        iou = overlaps(boxes[best], boxes[pending])
        dropped = iou >= iou_threshold if dialect is Dialect.ANDROID else iou > iou_threshold
        pending = _without(pending, dropped, dialect)


def suppress_softly(
    boxes: Array, scores: Array, pending: Array, decay: Decay, min_score: float
) -> Iterator[int]:
    """Choose as `suppress` does on Android, but let an overlap lower `scores`, in place."""
    while pending.size:
        best, pending = _take_best(pending, scores, Dialect.ANDROID)
        yield best
        scores[pending] *= decay(overlaps(boxes[best], boxes[pending]))
        pending = _without(pending, ~(scores[pending] >= min_score), Dialect.ANDROID)


def first_few(chosen: Iterator[int], limit: int) -> Array:
    """A negative limit is none."""
    return np.fromiter(itertools.islice(chosen, limit if limit >= 0 else None), np.intp)


# Of equal scores, the box that stands first among the pending ones wins. LiteRT keeps them in their
# order. Android removes a box by swapping another into its place, which the next two follow.


def _take_best(pending: Array, scores: Array, dialect: Dialect) -> tuple[int, Array]:
    position = np.fmax(scores[pending], -np.inf).argmax()  # NaN comes last.
    if dialect is not Dialect.ANDROID:
        return int(pending[position]), np.delete(pending, position)
    rest = pending.copy()
    rest[position] = pending[0]
    return int(pending[position]), rest[1:]


def _without(pending: Array, dropped: Array, dialect: Dialect) -> Array:
    kept: Array = pending[~dropped]
    if dialect is not Dialect.ANDROID:
        return kept
    # The last boxes fill the gaps, the very last one first.
    result, gaps = pending[: len(kept)].copy(), np.flatnonzero(dropped[: len(kept)])
    result[gaps] = kept[::-1][: len(gaps)]
    return result
