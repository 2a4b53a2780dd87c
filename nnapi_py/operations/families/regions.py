"""Operations that read a feature map within boxes."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from nnapi_py.ir.dtypes import Array, Shape
from nnapi_py.ir.enums import FeatureLevel, Op, Type
from nnapi_py.ir.errors import show_shape
from nnapi_py.operations.accumulation import sum_in_runs
from nnapi_py.operations.checks import (
    check_if_constant,
    require,
    require_elements,
    require_positive,
    require_shape,
)
from nnapi_py.operations.definition import operation
from nnapi_py.operations.helpers.boxes import (
    BATCH_INDICES,
    STRIDES,
    coordinates,
    read_batch_indices,
    read_boxes,
    require_rows,
)
from nnapi_py.operations.piecewise import pieces
from nnapi_py.operations.signature import FLOATS, NCHW, QUANT8, Data, ImageData, Scalar, Signature
from nnapi_py.operations.tensor import Tensor, round_half_away

MAX_SAMPLES_PER_AXIS = 2**22  # Of one region of ROI_ALIGN: its bins times the samples in each.

_REGION_INPUTS = [
    ImageData("input"),
    coordinates("boxes"),
    BATCH_INDICES,
    Scalar("output_height", Type.INT32, minimum=1),
    Scalar("output_width", Type.INT32, minimum=1),
    *STRIDES,
]


class Grid(NamedTuple):
    """How regions are cut into bins. Each pair is (vertical, horizontal)."""

    bins: tuple[int, int]
    strides: tuple[float, float]


class _Taps(NamedTuple):
    """The pixels that each bin reads along one axis, as [bins, taps]."""

    pixels: Array
    weights: Array


_Combine = Callable[[Array, Array], Array]  # From the values at the taps, and their weights.


class _RegionOperation:
    @staticmethod
    def check(stride_height: float | None, stride_width: float | None) -> None:
        require_positive(stride_height=stride_height, stride_width=stride_width)

    @staticmethod
    def decode(
        output_height: int, output_width: int, stride_height: float, stride_width: float
    ) -> Grid:
        return Grid((output_height, output_width), (stride_height, stride_width))

    @staticmethod
    def shape(input: Tensor, boxes: Tensor, batch_indices: Tensor, params: Grid) -> Shape:
        require_elements(input)
        count = boxes.shape[0]
        require_shape(boxes, (count, 4))
        require_shape(batch_indices, (count,), ", one for each box")
        check_if_constant(read_batch_indices, batch_indices, input.shape[0])
        check_if_constant(_read_regions, boxes, params, input.shape[1:3])
        return (count, *params.bins, input.shape[3])


@operation(Op.ROI_ALIGN, since=FeatureLevel.L3, zero_sized=True)
class RoiAlign(_RegionOperation):
    """Resize regions of a feature map by averaging bilinear samples."""

    signatures = (
        Signature(
            FLOATS | QUANT8,
            [
                *_REGION_INPUTS,
                Scalar("samples_height", Type.INT32, minimum=0, default=0),
                Scalar("samples_width", Type.INT32, minimum=0, default=0),
                NCHW,
            ],
            [ImageData("output")],
        ),
    )

    @staticmethod
    def shape(  # type: ignore[override]
        input: Tensor,
        boxes: Tensor,
        batch_indices: Tensor,
        samples_height: int,
        samples_width: int,
        params: Grid,
    ) -> Shape:
        axes = zip(("height", "width"), params.bins, (samples_height, samples_width), strict=True)
        for axis, bins, samples in axes:
            require(
                bins * max(samples, 1) <= MAX_SAMPLES_PER_AXIS,
                f"samples_{axis}" if samples > bins else f"output_{axis}",
                f"asks for {bins} bins of {max(samples, 1)} samples; the limit is "
                f"{MAX_SAMPLES_PER_AXIS} samples along an axis",
            )
        return _RegionOperation.shape(input, boxes, batch_indices, params)

    @staticmethod
    def run(
        input: Tensor,
        boxes: Tensor,
        batch_indices: Tensor,
        samples_height: int,
        samples_width: int,
        output: Tensor,
        params: Grid,
    ) -> Array:
        def taps(axis: int, start: float, end: float) -> _Taps:
            samples = (samples_height, samples_width)[axis]
            return _bilinear_taps(start, end, params.bins[axis], samples, input.shape[1 + axis])

        def average(values: Array, weights: Array) -> Array:
            values[weights == 0] = 0  # No sample reads these pixels, and they may be NaN.
            total = sum_in_runs(
                weights.shape[1],
                lambda run: np.einsum("bt...,bt->b...", values[:, run], weights[:, run]),
            )
            return total.astype(np.float32, copy=False)

        return _pool_regions(input, boxes, batch_indices, output, params, taps, average)


@operation(Op.ROI_POOLING, since=FeatureLevel.L3)
class RoiPooling(_RegionOperation):
    """Resize regions of a feature map by taking the maximum of whole pixels."""

    signatures = (
        Signature(
            FLOATS | QUANT8, [*_REGION_INPUTS, NCHW], [ImageData("output", quantized_like="input")]
        ),
    )

    @staticmethod
    def run(
        input: Tensor, boxes: Tensor, batch_indices: Tensor, output: Tensor, params: Grid
    ) -> Array:
        def taps(axis: int, start: float, end: float) -> _Taps:
            return _whole_taps(start, end, params.bins[axis], input.shape[1 + axis])

        def maximum(values: Array, inside: Array) -> Array:
            return np.where(inside[..., None], values.max(1), 0)

        return _pool_regions(input, boxes, batch_indices, output, params, taps, maximum)


def _pool_regions(
    input: Tensor,
    boxes: Tensor,
    batch_indices: Tensor,
    output: Tensor,
    grid: Grid,
    make_taps: Callable[[int, float, float], _Taps],
    combine: _Combine,
) -> Array:
    images = input.real
    batches = read_batch_indices(batch_indices, len(images))
    regions = _read_regions(boxes, grid, images.shape[1:3])
    result = np.empty(output.shape, output.dtype)
    for pooled, batch, region in zip(result, batches, regions, strict=True):
        taps = [make_taps(axis, *region[:, axis]) for axis in (0, 1)]
        for piece in pieces(pooled.shape):
            parts = [_Taps(*(column[piece[axis]] for column in taps[axis])) for axis in (0, 1)]
            pooled[piece] = output.store(_pool_bins(images[batch, ..., piece[2]], parts, combine))
    return result


def _pool_bins(image: Array, taps: Sequence[_Taps], combine: _Combine) -> Array:
    """Both kinds of pooling are separable, so bins are pooled along one axis at a time."""
    window: Array = image[_span(taps[0]), _span(taps[1])]
    # The axis that shrinks more goes first, which keeps the intermediate result small.
    for axis in sorted((0, 1), key=lambda axis: len(taps[axis].pixels) / window.shape[axis]):
        pixels, weights = taps[axis]
        values = window.swapaxes(0, axis)[pixels - pixels[0, 0]]
        window = combine(values, weights).swapaxes(0, axis)
    return window


def _span(taps: _Taps) -> slice:
    return slice(taps.pixels[0, 0], taps.pixels[-1, -1] + 1)


def _read_regions(boxes: Tensor, grid: Grid, size: Sequence[int]) -> Array:
    """The boxes in pixels of the feature map, as [box, start or end, vertical or horizontal]."""
    corners = read_boxes(boxes).reshape(-1, 2, 2)[..., ::-1]
    regions: Array = corners * (1 / np.array(grid.strides, np.float32))
    height, width = np.multiply(size, grid.strides)
    require_rows(
        ((regions >= 0) & (regions <= size)).all((1, 2)),
        boxes,
        "box",
        f"it must lie in the image, with x from 0 to {width:g} and y from 0 to {height:g}",
    )
    return regions


def _bilinear_taps(start: float, end: float, bins: int, samples: int, size: int) -> _Taps:
    """Spread `samples` points evenly over each bin, and share each between its two neighbours."""
    step = max(end - start, 1) / bins
    samples = samples or int(np.ceil(step))
    offsets = np.arange(bins)[:, None] + (np.arange(samples) + 0.5) / samples
    points = np.minimum(start + step * offsets, size - 1)
    before = points.astype(np.intp)
    after = np.minimum(before + 1, size - 1)
    pixels = _ranges(before[:, 0], after[:, -1])
    origin = np.arange(bins)[:, None] * pixels.shape[1] - before[:, :1]
    share = points - before
    weights = np.bincount((origin + before).ravel(), 1 - share.ravel(), pixels.size)
    weights += np.bincount((origin + after).ravel(), share.ravel(), pixels.size)
    return _Taps(pixels, (weights / samples).astype(np.float32).reshape(pixels.shape))


def _whole_taps(start: float, end: float, bins: int, size: int) -> _Taps:
    """Round the region and widen its bins to whole pixels. A bin past the edge has weight 0."""
    first, last = round_half_away(np.array([start, end], np.float32))
    edges = np.arange(bins + 1, dtype=np.float32) * ((last - first + 1) / np.float32(bins)) + first
    starts, ends = np.floor(edges[:-1]).astype(np.intp), np.ceil(edges[1:]).astype(np.intp)
    lasts = np.maximum(ends - 1, starts)
    pixels = _ranges(np.minimum(starts, size - 1), np.minimum(lasts, size - 1))
    return _Taps(pixels, starts[:, None] < size)


def _ranges(firsts: Array, lasts: Array) -> Array:
    """One row for each inclusive range. The shorter ones repeat their last number."""
    steps = np.arange((lasts - firsts).max() + 1)
    rows: Array = np.minimum(firsts[:, None] + steps, lasts[:, None])
    return rows


@operation(Op.HEATMAP_MAX_KEYPOINT, since=FeatureLevel.L3)
class HeatmapMaxKeypoint:
    """Find the peak of each heatmap, to a fraction of a pixel."""

    signatures = (
        Signature(
            FLOATS | QUANT8,
            [ImageData("heatmaps"), coordinates("boxes"), NCHW],
            [Data("scores"), coordinates("keypoints", rank=3)],
        ),
    )

    @staticmethod
    def shape(heatmaps: Tensor, boxes: Tensor) -> list[Shape]:
        count, height, width, keypoints = heatmaps.shape
        require(
            (height == width) & (width >= 2),
            heatmaps,
            f"has maps of size {show_shape((height, width))}; they must be square, from [2,2]",
        )
        require_shape(boxes, (count, 4), ", one box for each set of heatmaps")
        check_if_constant(read_boxes, boxes)
        return [(count, keypoints), (count, keypoints, 2)]

    @staticmethod
    def run(heatmaps: Tensor, boxes: Tensor) -> list[Array]:
        count, size, _, keypoints = heatmaps.shape
        corners = read_boxes(boxes)[:, None]
        maps = heatmaps.real.reshape(count, size * size, keypoints)
        row, column = np.divmod(maps.argmax(1), size)

        def near(down: int, right: int) -> Array:
            # The map is mirrored at its edges.
            y, x = (size - 1 - abs(size - 1 - abs(at)) for at in (row + down, column + right))
            return np.take_along_axis(maps, (y * size + x)[:, None], 1)[:, 0]

        flat = 1e-5 if heatmaps.type is Type.TENSOR_FLOAT32 else 1e-3
        scores, offsets = _fit_peak(near, flat)
        position = (np.stack([column, row], -1) + offsets + 0.5) / size
        return [scores, corners[..., :2] + position * (corners[..., 2:] - corners[..., :2])]


def _fit_peak(near: Callable[[int, int], Array], flat: float) -> tuple[Array, Array]:
    """One Newton step on the quadratic through 3x3 pixels: the height there, and the step (x, y).

    Where the curvature is below `flat` there is no step, and none is longer than 1.5 pixels.
    """
    center, left, right, up, down = near(0, 0), near(0, -1), near(0, 1), near(-1, 0), near(1, 0)
    slope_x, slope_y = (right - left) / 2, (down - up) / 2
    curve_x, curve_y = left - 2 * center + right, up - 2 * center + down
    twist = (near(1, 1) - near(1, -1) - near(-1, 1) + near(-1, -1)) / 4
    determinant = curve_x * curve_y - twist * twist
    step = np.stack([twist * slope_y - curve_y * slope_x, twist * slope_x - curve_x * slope_y])
    step = np.where(abs(determinant) >= flat * (1 + curve_x * curve_y), step / determinant, 0)
    x, y = step * np.minimum(1, 1.5 / abs(step).max(0))
    rise = slope_x * x + slope_y * y + (curve_x * x * x + curve_y * y * y) / 2 + twist * x * y
    return center + rise, np.stack([x, y], -1)
