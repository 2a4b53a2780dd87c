"""Convolutions: dense, depthwise, grouped and transposed. The `params` of each is a Window."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from nnapi_py.ir.dtypes import Array, Shape
from nnapi_py.ir.enums import FeatureLevel, Op, Type
from nnapi_py.operations.accumulation import (
    BIAS_FOR_T,
    check_scales,
    factors,
    finish_sums,
    matrix_sums,
    scales_level,
    sum_in_runs,
    sum_type,
)
from nnapi_py.operations.checks import require, require_elements, require_shape
from nnapi_py.operations.definition import operation
from nnapi_py.operations.helpers.sliding import crop, map_patches
from nnapi_py.operations.hybrid import quantize_rows, with_hybrid_forms
from nnapi_py.operations.piecewise import Piece, piecewise
from nnapi_py.operations.signature import (
    ACTIVATION,
    FLOATS,
    NCHW,
    QUANT8,
    Data,
    ImageData,
    Need,
    Param,
    Scalar,
    Signature,
    Slot,
    Types,
)
from nnapi_py.operations.tensor import Tensor
from nnapi_py.operations.window import (
    DILATIONS,
    EXPLICIT_PADDING,
    IMPLICIT_PADDING,
    STRIDES,
    Sweep,
    Window,
    decode_transposed_window,
    decode_window,
    image_size,
)

_PER_CHANNEL = Type.TENSOR_QUANT8_SYMM_PER_CHANNEL
_FILTER_FOR_T: Mapping[Type, Types] = {
    **{code: code for code in FLOATS},
    **{code: frozenset({code, _PER_CHANNEL}) for code in QUANT8},
    Type.TENSOR_QUANT16_SYMM: frozenset({Type.TENSOR_QUANT8_ASYMM_SIGNED, _PER_CHANNEL}),
}
_LAYOUT_AND_DILATIONS = ([NCHW], DILATIONS)


def _signatures(
    last: Sequence[Slot],
    *,
    optional: Sequence[Sequence[Slot]] = (),
    implicit: Sequence[Slot] = IMPLICIT_PADDING,
    rank: int | None = None,
) -> list[Signature]:
    """One signature with implicit padding and one with explicit. `last` follows the strides."""
    tensors = [
        ImageData("input", rank=rank),
        Data("filter", _FILTER_FOR_T, rank=rank, run_rank=4),
        Data("bias", BIAS_FOR_T, run_rank=1),
    ]
    plain = [
        Signature(
            FLOATS | QUANT8,
            [*tensors, *padding, *STRIDES, *last],
            [ImageData("output")],
            optional=optional,
        )
        for padding in (implicit, EXPLICIT_PADDING)
    ]
    return with_hybrid_forms(plain)


def _factors(args: Mapping[str, Any]) -> tuple[Array, Array]:
    """A hybrid convolution rounds each image of its batch as one row."""
    image, weights = factors(args["input"], args["filter"])
    return quantize_rows(image, args.get("input_quantization"), row_axes=3), weights


def _require_channel_dim(filter: Tensor, expected: int) -> None:
    given = filter.declared.channel_dim
    require(
        not filter.declared.channel_scales or given == expected,
        filter,
        f"has scales along dimension {given}; they must be along {expected}, the output's depth",
    )


def _check_operands(args: Mapping[str, Any], depth_axis: int) -> tuple[int, int]:
    """What all convolutions ask of their tensors. Gives the filter's height and width."""
    image_size(args["input"])
    filter, bias = args["filter"], args["bias"]
    require_elements(filter)
    _require_channel_dim(filter, depth_axis)
    require_shape(bias, [filter.shape[depth_axis]], ", one for each output channel of the filter")
    return filter.shape[1], filter.shape[2]


def _require_filter_depth(input: Tensor, filter: Tensor, groups: int = 1) -> None:
    share = f"the input's depth{f' over {groups} groups' if groups > 1 else ''}"
    expected = (*filter.shape[:3], input.shape[3] // groups)
    require_shape(filter, expected, f", since its last dimension is {share}")


def _finish(args: Mapping[str, Any], sums_of: Callable[[Piece], Array]) -> Array:
    """The output, given a function that sums the products for some of its pixels."""
    operands = [args[name] for name in ("input", "filter", "bias", "activation", "output")]
    return piecewise(
        args["output"], lambda piece: finish_sums(sums_of(piece), *operands), whole_rows=True
    )


def _slide(
    args: Mapping[str, Any], image: Array, window: Window, combine: Callable[[Array], Array]
) -> Array:
    depth = args["output"].shape[3]
    dtype = sum_type(args["filter"].size // depth, image)

    def sums_of(piece: Piece) -> Array:
        part, moved = crop(image, window, (*piece[:3], slice(None)))
        return map_patches(part, moved, depth, dtype, combine)

    return _finish(args, sums_of)


class _Convolution:
    """What the convolutions with a filter of [depth_out, height, width, depth_in] share."""

    @staticmethod
    def validate(filter: Tensor) -> None:
        _require_channel_dim(filter, 0)

    @staticmethod
    def check(input: Tensor, filter: Tensor, bias: Tensor, output: Tensor) -> None:
        check_scales(input, filter, bias, output)

    @staticmethod
    def shape(input: Tensor, filter: Tensor, params: Window) -> Shape:
        return params.output_shape(input.shape[0], filter.shape[0])


@operation(Op.CONV_2D, zero_sized=True)
class Conv(_Convolution):
    """Slide filters that read every channel over an image."""

    signatures = _signatures([ACTIVATION], optional=_LAYOUT_AND_DILATIONS, rank=4)

    @staticmethod
    def decode(input: Tensor, filter: Tensor, args: Mapping[str, Any]) -> Window:
        taps = _check_operands(args, 0)
        _require_filter_depth(input, filter)
        return decode_window(args, *taps)

    @staticmethod
    def level(input: Tensor, filter: Tensor, output: Tensor) -> Need | None:
        return scales_level(input, filter, output)

    @staticmethod
    def run(filter: Tensor, args: Mapping[str, Any], params: Window) -> Array:
        depth, groups = filter.shape[0], args.get("groups", 1)
        image, weights = _factors(args)
        matrices = weights.reshape(groups, depth // groups, -1).transpose(0, 2, 1)

        def combine(patches: Array) -> Array:
            pixels, taps, _ = patches.shape
            grouped = patches.reshape(pixels, taps, groups, -1).transpose(2, 0, 1, 3)
            sums = matrix_sums(grouped.reshape(groups, pixels, -1), matrices)
            return sums.transpose(1, 0, 2).reshape(pixels, depth)

        return _slide(args, image, params, combine)


@operation(Op.GROUPED_CONV_2D, since=FeatureLevel.L3)
class GroupedConv(_Convolution):
    """Convolve equal groups of channels, each with its own share of the filters."""

    signatures = _signatures([Scalar("groups", Type.INT32, minimum=1), ACTIVATION, NCHW])
    run = Conv.run

    @staticmethod
    def decode(input: Tensor, filter: Tensor, groups: int, args: Mapping[str, Any]) -> Window:
        taps = _check_operands(args, 0)
        for side, depth in (("input", input.shape[3]), ("output", filter.shape[0])):
            problem = f"is {groups}; it must divide the {side}'s depth, {depth}"
            require(depth % groups == 0, "groups", problem)
        _require_filter_depth(input, filter, groups)
        return decode_window(args, *taps)


@operation(Op.DEPTHWISE_CONV_2D, zero_sized=True)
class DepthwiseConv:
    """Convolve each channel with filters of its own."""

    signatures = _signatures(
        [Scalar("depth_multiplier", Type.INT32, minimum=1, default=1), ACTIVATION],
        optional=_LAYOUT_AND_DILATIONS,
    )
    check = Conv.check
    level = Conv.level

    @staticmethod
    def validate(filter: Tensor) -> None:
        _require_channel_dim(filter, 3)

    @staticmethod
    def decode(
        input: Tensor, filter: Tensor, depth_multiplier: int, args: Mapping[str, Any]
    ) -> Window:
        taps, depth = _check_operands(args, 3), input.shape[3]
        require_shape(
            filter,
            (1, *taps, depth * depth_multiplier),
            f", for an input of depth {depth} and a depth multiplier of {depth_multiplier}",
        )
        return decode_window(args, *taps)

    @staticmethod
    def shape(input: Tensor, filter: Tensor, params: Window) -> Shape:
        return params.output_shape(input.shape[0], filter.shape[3])

    @staticmethod
    def run(input: Tensor, filter: Tensor, args: Mapping[str, Any], params: Window) -> Array:
        _, height, width, depth = filter.shape
        image, weights = _factors(args)
        weights = weights.reshape(height * width, input.shape[3], -1)

        def combine(patches: Array) -> Array:
            sums = sum_in_runs(
                len(weights), lambda run: np.einsum("ptc,tcm->pcm", patches[:, run], weights[run])
            )
            return sums.reshape(-1, depth)

        return _slide(args, image, params, combine)


@operation(Op.TRANSPOSE_CONV_2D, since=FeatureLevel.L3, zero_sized=True)
class TransposeConv(_Convolution):
    """Spread each pixel over a patch of a larger image: the gradient of CONV_2D."""

    signatures = _signatures(
        [ACTIVATION, NCHW], implicit=[Param("output_shape", Type.TENSOR_INT32), *IMPLICIT_PADDING]
    )

    @staticmethod
    def decode(input: Tensor, filter: Tensor, args: Mapping[str, Any]) -> Window:
        taps = _check_operands(args, 0)
        _require_filter_depth(input, filter)
        return decode_transposed_window(args, *taps)

    @staticmethod
    def run(filter: Tensor, args: Mapping[str, Any], params: Window) -> Array:
        image, weights = _factors(args)
        dtype = sum_type(filter.size // filter.shape[0], image)

        def sums_of(piece: Piece) -> Array:
            sums = np.zeros([cut.stop - cut.start for cut in piece], dtype)
            for y, rows, output_rows in _spread(params.height, piece[1]):
                for x, columns, output_columns in _spread(params.width, piece[2]):
                    pixels = image[piece[0], rows, columns]
                    tap = matrix_sums(pixels.reshape(-1, pixels.shape[3]), weights[:, y, x].T)
                    sums[:, output_rows, output_columns] += tap.reshape(*pixels.shape[:3], -1)
            return sums

        return _finish(args, sums_of)


def _spread(sweep: Sweep, outputs: slice) -> Iterator[tuple[int, slice, slice]]:
    """Each tap, with the inputs that it carries into these outputs and where among them."""
    stride = sweep.stride
    for tap in range(sweep.filter):
        offset = tap - sweep.before - outputs.start
        first = max(0, -(offset // stride))
        last = min(sweep.input - 1, (outputs.stop - outputs.start - 1 - offset) // stride)
        if first <= last:
            landing = slice(first * stride + offset, last * stride + offset + 1, stride)
            yield tap, slice(first, last + 1), landing
