"""Where a filter lies on an image. Implicit padding becomes explicit here, and nowhere else."""

from collections.abc import Mapping
from typing import Any, NamedTuple, Protocol, TypeVar

from nnapi_py.ir.dtypes import Shape
from nnapi_py.ir.enums import FeatureLevel, Padding, Type
from nnapi_py.ir.errors import show_shape
from nnapi_py.ir.graph import Dialect
from nnapi_py.operations.checks import OperandError, require
from nnapi_py.operations.signature import Scalar
from nnapi_py.operations.tensor import Tensor
from nnapi_py.operations.unknown_size import UNKNOWN, is_empty, not_below

_SIDES = {"width": ("padding_left", "padding_right"), "height": ("padding_top", "padding_bottom")}

IMPLICIT_PADDING = (Scalar("padding", Type.INT32, choices=Padding, default=Padding.VALID),)
EXPLICIT_PADDING = tuple(
    Scalar(side, Type.INT32, default=0) for sides in _SIDES.values() for side in sides
)
STRIDES = tuple(Scalar(f"stride_{axis}", Type.INT32, minimum=1, default=1) for axis in _SIDES)
DILATIONS = tuple(
    Scalar(f"dilation_{axis}", Type.INT32, minimum=1, default=1, since=FeatureLevel.L3)
    for axis in _SIDES
)


class Sweep(NamedTuple):
    """The filter's path along one axis.

    Output `o` and tap `t` meet input `o * stride + t * dilation - before`. In a transposed
    convolution it is the other way round: input `i` and tap `t` meet output
    `i * stride + t - before`, and `after` is negative where the output goes on past the last tap.
    """

    input: int
    output: int
    filter: int
    stride: int
    dilation: int
    before: int  # Padding at the top or the left.
    after: int

    def reach(self, tap: int) -> tuple[slice, slice]:
        """The inputs that a tap reads, padding aside, and the outputs that they go to."""
        offset = tap * self.dilation - self.before
        first = max(0, -(offset // self.stride))
        end = max(first, min(self.output, (self.input - 1 - offset) // self.stride + 1))
        start = first * self.stride + offset
        return slice(start, start + (end - first) * self.stride, self.stride), slice(first, end)


class Window(NamedTuple):
    """The `params` of every convolution and pool."""

    height: Sweep
    width: Sweep

    def output_shape(self, batches: int, depth: int) -> Shape:
        return (batches, self.height.output, self.width.output, depth)


class Resized(Protocol):
    """An axis whose size changes."""

    @property
    def input(self) -> int: ...

    @property
    def output(self) -> int: ...


Axis = TypeVar("Axis", bound=Resized)


def growth_order(height: Axis, width: Axis) -> list[tuple[int, Axis]]:
    """The NHWC axes, the one that grows less first: no half-way image then outgrows both ends."""
    return sorted([(1, height), (2, width)], key=lambda pair: pair[1].output / pair[1].input)


def image_size(image: Tensor) -> tuple[int, int]:
    """The height and the width of an image, of which only the batches may be empty."""
    _, height, width, depth = image.shape
    require(
        not is_empty((height, width, depth)),
        image,
        f"has height {height}, width {width} and depth {depth}; only its batches may be 0",
    )
    return height, width


def decode_window(args: Mapping[str, Any], filter_height: int, filter_width: int) -> Window:
    """Read the slot `input` and those that this module declares."""
    height, width = image_size(args["input"])
    window = Window(
        decode_sweep(args, "height", height, filter_height),
        decode_sweep(args, "width", width, filter_width),
    )
    if all(sweep.output is UNKNOWN or sweep.output >= 0 for sweep in window):
        return window
    # Android stores a negative size as an unsigned one, which fits only in an empty tensor.
    if is_empty((args["input"].shape[0], window.height.output, window.width.output)):
        return Window(*(sweep._replace(output=sweep.output % 2**32) for sweep in window))
    axis = "height" if window.height.output < 0 else "width"
    raise OperandError("input", _too_small(axis, getattr(window, axis)))


def _divide_toward_zero(dividend: int, divisor: int) -> int:
    return dividend // divisor if dividend is UNKNOWN or dividend >= 0 else -(-dividend // divisor)


def _name_extent(axis: str, dilation: int) -> str:
    return f"the filter's {'dilated ' if dilation > 1 else ''}{axis}"


def _too_small(axis: str, sweep: Sweep) -> str:
    padded = sweep.before + sweep.input + sweep.after
    extent = (sweep.filter - 1) * sweep.dilation + 1
    return (
        f"has {axis} {sweep.input}, or {padded} with padding; that must be at least "
        f"{_name_extent(axis, sweep.dilation)}, {extent}"
    )


def decode_sweep(args: Mapping[str, Any], axis: str, size: int, taps: int) -> Sweep:
    stride, dilation = args[f"stride_{axis}"], args.get(f"dilation_{axis}", 1)
    extent = (taps - 1) * dilation + 1
    described = _name_extent(axis, dilation)
    if "padding" in args:
        before, after = _implicit_padding(args["padding"], size, extent, stride)
    else:
        before, after = (args[side] for side in _SIDES[axis])
        for side in _SIDES[axis]:
            problem = f"is {args[side]}; it must be 0 to {extent - 1}, less than {described}"
            require(0 <= args[side] < extent, side, problem)
    output = _divide_toward_zero(before + size + after - extent + stride, stride)
    sweep = Sweep(size, output, taps, stride, dilation, before, after)
    if output is not UNKNOWN and output <= 0:
        args["tolerate"]("input", _too_small(axis, sweep), "the result is empty")
    return sweep


def _implicit_padding(padding: int, size: int, extent: int, stride: int) -> tuple[int, int]:
    if padding != Padding.SAME:
        return 0, 0
    return _halves(not_below((size - 1) // stride * stride + extent - size, 0))


def _halves(total: int) -> tuple[int, int]:
    """The padding before and after. All of a negative total goes to the end."""
    before = not_below(total, 0) // 2
    return before, total - before


def decode_transposed_window(
    args: Mapping[str, Any], filter_height: int, filter_width: int
) -> Window:
    """Here padding is cut from the output. Implicit padding follows from `output_shape`."""
    height, width = image_size(args["input"])
    return Window(
        _transposed_sweep(args, "height", height, filter_height),
        _transposed_sweep(args, "width", width, filter_width),
    )


def _transposed_sweep(args: Mapping[str, Any], axis: str, size: int, taps: int) -> Sweep:
    stride = args[f"stride_{axis}"]
    reach = (size - 1) * stride + taps
    cut = _implicit_cut if "padding" in args else _explicit_cut
    before, after = cut(args, axis, reach, taps, stride)
    return Sweep(size, reach - before - after, taps, stride, 1, before, after)


def _explicit_cut(
    args: Mapping[str, Any], axis: str, reach: int, taps: int, stride: int
) -> tuple[int, int]:
    """`reach` is the size of the output without padding."""
    first, last = _SIDES[axis]
    before, after = args[first], args[last]
    if reach is UNKNOWN:
        return before, after
    if not 0 <= before < reach:
        problem = f"is {before}; it must be 0 to {reach - 1}"
        require(0 <= before < reach - after, first, problem)
        args["tolerate"](first, problem, "the output holds only the bias")
    if not -stride < after < reach - before:
        problem = f"is {after}; it must be {1 - stride} to {reach - before - 1}"
        require(after < reach - before, last, problem)
        args["tolerate"](last, problem, "the output is lengthened with the bias")
    return before, after


def _implicit_cut(
    args: Mapping[str, Any], axis: str, reach: int, taps: int, stride: int
) -> tuple[int, int]:
    """The padding of a convolution whose input has the requested size."""
    requested = args["output_shape"]
    require(requested.size == 4, requested, f"has {requested.size} elements; it must have 4")
    shape: list[int] = requested.data.ravel().tolist()
    size = shape[(2 if args["nchw"] else 1) + (axis == "width")]
    total, allowed = 0, f"{reach}"
    if args["padding"] == Padding.SAME:
        total = (_divide_toward_zero(size + stride - 1, stride) - 1) * stride + taps - size
        smallest = reach - taps + 1
        allowed = f"{smallest} to {smallest + stride - 1}" if stride > 1 else f"{smallest}"
    if args["dialect"] is Dialect.LITERT:  # The output has the requested size, whatever it is.
        require(size > 0, requested, f"is {show_shape(shape)}; every size must be at least 1")
        before = _halves(total)[0]
        return before, reach - before - size
    if (output := reach - total) is not UNKNOWN and (output != size or output <= 0):
        problem = (
            f"is {show_shape(shape)}; with this input, filter and stride the {axis} must be "
            f"{allowed}"
        )
        require(output > 0, requested, problem)
        outcome = f"it only decides the padding, and the {axis} is {output}"
        args["tolerate"](requested, problem, outcome)
    return _halves(total)
