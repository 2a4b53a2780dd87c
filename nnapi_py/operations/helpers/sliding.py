"""NumPy over sliding windows. Nothing here builds the padding, which may dwarf the image."""

from collections.abc import Callable

import numpy as np

from nnapi_py.ir.dtypes import Array
from nnapi_py.operations.piecewise import Piece
from nnapi_py.operations.window import Sweep, Window

_BLOCK_ELEMENTS = 2**17


def map_patches(
    image: Array,
    window: Window,
    depth: int,
    dtype: type[np.floating],
    combine: Callable[[Array], Array],
) -> Array:
    """Compute an image of this depth from what lies under the filter, with zeros for padding.

    `combine` turns [pixels, taps, channels] into [pixels, depth], for one block after another.
    """
    shape = window.output_shape(len(image), depth)
    pixels = image.reshape(-1, image.shape[-1])
    if all(sweep.filter == sweep.stride == 1 for sweep in window):
        return combine(pixels[:, None]).reshape(shape)
    pixels = np.concatenate([pixels, np.zeros_like(pixels[:1])])
    result = np.empty((shape[0] * shape[1] * shape[2], depth), dtype)
    taps = window.height.filter * window.width.filter
    step = max(1, _BLOCK_ELEMENTS // (taps * pixels.shape[1]))
    for start in range(0, len(result), step):
        outputs = np.arange(start, min(start + step, len(result)))
        sources = _sources(window, *np.unravel_index(outputs, shape[:3]), outside=len(pixels) - 1)
        result[start : start + step] = combine(pixels.take(sources, axis=0, mode="clip"))
    return result.reshape(shape)


def _sources(window: Window, *outputs: Array, outside: int) -> Array:
    """The pixel under each tap, as [outputs, taps]. For padding it is `outside` or more."""
    batch, y, x = outputs
    rows = _positions(window.height, y, outside) + batch * window.height.input
    columns = _positions(window.width, x, outside)
    sources: Array = np.minimum(rows * window.width.input, outside)[:, None] + columns
    return sources.reshape(-1, len(batch)).T


def _positions(sweep: Sweep, outputs: Array, outside: int) -> Array:
    offsets = np.arange(sweep.filter) * sweep.dilation - sweep.before
    positions = offsets[:, None] + outputs * sweep.stride
    return np.where((positions >= 0) & (positions < sweep.input), positions, outside)


def crop(image: Array, window: Window, piece: Piece) -> tuple[Array, Window]:
    """What a piece of the output reads, and the window that gives the piece from it."""
    batches, rows, columns, channels = piece
    (rows, height), (columns, width) = _crop(window.height, rows), _crop(window.width, columns)
    return image[batches, rows, columns, channels], Window(height, width)


def _crop(sweep: Sweep, outputs: slice) -> tuple[slice, Sweep]:
    first = outputs.start * sweep.stride - sweep.before
    count = outputs.stop - outputs.start
    end = first + (count - 1) * sweep.stride + (sweep.filter - 1) * sweep.dilation + 1
    start, stop = max(first, 0), min(end, sweep.input)
    part = sweep._replace(input=stop - start, output=count, before=start - first, after=end - stop)
    return slice(start, stop), part


def covered_ranges(sweep: Sweep) -> tuple[Array, Array]:
    """For each output, where its inputs start and stop. The sweep has no dilation."""
    starts = np.arange(sweep.output) * sweep.stride - sweep.before
    return np.maximum(starts, 0), np.minimum(starts + sweep.filter, sweep.input)


def reduce_along(ufunc: np.ufunc, values: Array, sweep: Sweep, axis: int) -> Array:
    """Reduce the inputs under each position of the filter, leaving the padding out."""
    # `reduceat` also reduces the gaps between ranges, and wants an element after the last.
    edges = np.column_stack(covered_ranges(sweep)).ravel()
    extended = np.concatenate([values, values.take([0], axis)], axis)
    reduced: Array = ufunc.reduceat(extended, edges, axis)
    return reduced[(slice(None),) * axis + (slice(None, None, 2),)]
