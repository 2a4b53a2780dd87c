"""Operations that resample an image. The `params` of each is a Resize."""

import itertools
import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from nnapi_py.ir.dtypes import Array, Shape
from nnapi_py.ir.enums import FeatureLevel, Op, Type
from nnapi_py.ir.graph import Dialect
from nnapi_py.operations.checks import require
from nnapi_py.operations.definition import operation
from nnapi_py.operations.piecewise import Piece, piecewise
from nnapi_py.operations.signature import (
    FLOAT_FOR_T,
    FLOATS,
    NCHW,
    QUANT8,
    ImageData,
    Scalar,
    Signature,
    Slot,
)
from nnapi_py.operations.tensor import Tensor, round_half_away
from nnapi_py.operations.unknown_size import is_known
from nnapi_py.operations.window import growth_order, image_size

_ALL = slice(None)
_SIZES = [Scalar(f"output_{axis}", Type.INT32, minimum=1) for axis in ("width", "height")]
_SCALES = [
    Scalar(f"{axis}_scale", FLOAT_FOR_T, since=FeatureLevel.L3) for axis in ("width", "height")
]
_ALIGNMENTS = [
    [Scalar(name, Type.BOOL, default=False, since=FeatureLevel.L4)]
    for name in ("align_corners", "half_pixel_centers")
]


class Sampling(NamedTuple):
    """Where the outputs along one axis come from. Positions are float32, as on Android."""

    input: int
    output: int
    align_corners: bool
    half_pixel_centers: bool
    fixed_point: bool = False  # LiteRT blends int16 at positions in 1024ths, whose error adds up.

    def nearest(self, outputs: slice = _ALL) -> Array:
        """The input that each output copies."""
        positions = self._positions(outputs)
        whole = round_half_away(positions) if self.align_corners else np.floor(positions)
        return self._inside(whole)

    def neighbours(self, outputs: slice = _ALL) -> tuple[Array, Array, Array]:
        """The inputs before and after each output, and the weight of the latter."""
        positions = np.maximum(self._centers(outputs), 0)
        before, after = self._inside(np.floor(positions)), self._inside(np.ceil(positions))
        # Where the two are one input, a weight of zero would turn an infinity into NaN.
        return before, after, np.where(before == after, np.float32(0.5), positions % 1)

    def taps(self, outputs: slice) -> list[tuple[Array, Array]]:
        """The two neighbours with their weights, which as on Android go past 0 and 1 at an edge."""
        before, after, _ = self.neighbours(outputs)
        weights = self._centers(outputs) - before.astype(np.float32)
        return [(before, 1 - weights), (after, weights)]

    def _centers(self, outputs: slice) -> Array:
        if self.fixed_point:
            ends = int(self.align_corners and self.output > 1)
            step = (1024 * (self.input - ends) + (self.output - ends) // 2) // (self.output - ends)
            first = step // 2 - 512 if self.half_pixel_centers else 0
            places = first + step * np.arange(*outputs.indices(self.output))
            return np.asarray(places / 1024, np.float32)
        return self._positions(outputs) - np.float32(self.half_pixel_centers / 2)

    def _positions(self, outputs: slice) -> Array:
        ends = int(self.align_corners and self.output > 1)
        step = np.float32(self.input - ends) / np.float32(self.output - ends)
        indices = np.arange(*outputs.indices(self.output)).astype(np.float32)
        return (indices + np.float32(self.half_pixel_centers / 2)) * step

    def _inside(self, whole: Array) -> Array:
        return whole.astype(np.intp).clip(0, self.input - 1)


class Resize(NamedTuple):
    height: Sampling
    width: Sampling
    dialect: Dialect  # Decides how a blend of quantised pixels is rounded.


def _signatures(last: Sequence[Slot], optional: Sequence[Sequence[Slot]]) -> list[Signature]:
    return [
        Signature(
            FLOATS | QUANT8,
            [ImageData("input"), *target, *last],
            [ImageData("output", quantized_like="input")],
            optional=optional,
            later={Type.TENSOR_QUANT8_ASYMM: FeatureLevel.L3},
        )
        for target in (_SIZES, _SCALES)
    ]


def _output_size(args: Mapping[str, Any], axis: str, size: int) -> int:
    if f"output_{axis}" in args:
        return int(args[f"output_{axis}"])
    factor = args[f"{axis}_scale"]
    if not is_known(size):
        return size
    with np.errstate(over="ignore"):
        scaled = float(np.float32(size) * np.float32(factor))
    require(
        1 <= scaled < 2**31,
        f"{axis}_scale",
        f"is {factor:g}, which turns the {axis} {size} into {scaled:g}; the result must be 1 to "
        f"{2**31 - 1}",
    )
    return math.floor(scaled)


class _Resize:
    @staticmethod
    def decode(
        op: Op,
        input: Tensor,
        align_corners: bool,
        half_pixel_centers: bool,
        args: Mapping[str, Any],
    ) -> Resize:
        both_allowed = op is Op.RESIZE_NEAREST_NEIGHBOR and args["dialect"] is Dialect.LITERT
        require(
            both_allowed or not (align_corners and half_pixel_centers),
            "half_pixel_centers",
            "is true; it must be false when align_corners is true",
        )
        rules = align_corners, half_pixel_centers, input.type is Type.TENSOR_QUANT16_SYMM
        height, width = (
            Sampling(size, _output_size(args, axis, size), *rules)
            for axis, size in zip(("height", "width"), image_size(input), strict=True)
        )
        return Resize(height, width, args["dialect"])

    @staticmethod
    def shape(input: Tensor, params: Resize) -> Shape:
        return (input.shape[0], params.height.output, params.width.output, input.shape[3])


def _blend_like_android(image: Array, params: Resize, piece: Piece) -> Array:
    """To the bit. Adding a half and truncating rounds a negative int8 one step too high."""
    total = np.zeros((), np.float32)
    corners = itertools.product(params.width.taps(piece[2]), params.height.taps(piece[1]))
    for (columns, across), (rows, down) in corners:
        pixels = image[piece[0], rows[:, None], columns, piece[3]]
        total = total + pixels * down[:, None, None] * across[:, None]
    return (total + np.float32(0.5)).astype(np.int32)


@operation(Op.RESIZE_BILINEAR, zero_sized=True)
class ResizeBilinear(_Resize):
    """Resize an image, blending the four pixels around each new one."""

    signatures = _signatures([], [[NCHW], *_ALIGNMENTS])

    @staticmethod
    def run(input: Tensor, output: Tensor, params: Resize) -> Array:
        if input.quantized and params.dialect is Dialect.ANDROID:
            return piecewise(output, lambda piece: _blend_like_android(input.data, params, piece))

        def compute(piece: Piece) -> Array:
            taps = [params.height.neighbours(piece[1]), params.width.neighbours(piece[2])]
            spans = [slice(before[0], after[-1] + 1) for before, after, _ in taps]
            image = input.data[piece[0], *spans, piece[3]]
            for axis, _ in growth_order(params.height, params.width):
                before, after, weights = taps[axis - 1]
                first, second = (image.take(ends - before[0], axis) for ends in (before, after))
                weights = weights.reshape(-1, *[1] * (3 - axis))
                image = first * (1 - weights) + second * weights
            return round_half_away(image).astype(np.int32) if input.quantized else image

        return piecewise(output, compute)


@operation(Op.RESIZE_NEAREST_NEIGHBOR, since=FeatureLevel.L3, zero_sized=True)
class ResizeNearestNeighbor(_Resize):
    """Resize an image, copying the pixel nearest to each new one."""

    signatures = _signatures([NCHW], _ALIGNMENTS)

    @staticmethod
    def run(input: Tensor, output: Tensor, params: Resize) -> Array:
        def compute(piece: Piece) -> Array:
            rows, columns = params.height.nearest(piece[1]), params.width.nearest(piece[2])
            picked: Array = input.data[piece[0], rows[:, None], columns, piece[3]]
            return picked

        return piecewise(output, compute)
