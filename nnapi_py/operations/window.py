"""Where a filter lies on an image. Implicit padding becomes explicit here, and nowhere else."""

from collections.abc import Mapping
from typing import Any, NamedTuple, Protocol, TypeVar

from nnapi_py.ir.dtypes import Shape
from nnapi_py.ir.enums import FeatureLevel, Padding, Type
from nnapi_py.ir.errors import show_shape
from nnapi_py.operations.checks import require
from nnapi_py.operations.signature import Scalar
from nnapi_py.operations.tensor import Tensor
from nnapi_py.operations.unknown_size import is_empty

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
    return Window(
        _sweep(args, "height", height, filter_height), _sweep(args, "width", width, filter_width)
    )


def _sweep(args: Mapping[str, Any], axis: str, size: int, taps: int) -> Sweep:
    stride, dilation = args[f"stride_{axis}"], args.get(f"dilation_{axis}", 1)
    extent = (taps - 1) * dilation + 1
    described = f"the filter's {'dilated ' if dilation > 1 else ''}{axis}"
    if "padding" in args:
        before, after = _implicit_padding(args["padding"], size, extent, stride)
    else:
        before, after = (args[side] for side in _SIDES[axis])
        for side in _SIDES[axis]:
            problem = f"is {args[side]}; it must be 0 to {extent - 1}, less than {described}"
            require(0 <= args[side] < extent, side, problem)
    padded = before + size + after
    require(
        padded >= extent,
        "input",
        f"has {axis} {size}, or {padded} with padding; that must be at least {described}, {extent}",
    )
    return Sweep(size, (padded - extent) // stride + 1, taps, stride, dilation, before, after)


def _implicit_padding(padding: Padding, size: int, extent: int, stride: int) -> tuple[int, int]:
    if padding is Padding.VALID:
        return 0, 0
    last_start = (size - 1) // stride * stride
    total = max(0, last_start + extent - size)
    return total // 2, total - total // 2


def decode_transposed_window(
    args: Mapping[str, Any], filter_height: int, filter_width: int
) -> Window:
    """Here padding is cut from the output. With implicit padding, `output_shape` is read too."""
    height, width = image_size(args["input"])
    return Window(
        _transposed_sweep(args, "height", height, filter_height),
        _transposed_sweep(args, "width", width, filter_width),
    )


def _transposed_sweep(args: Mapping[str, Any], axis: str, size: int, taps: int) -> Sweep:
    stride = args[f"stride_{axis}"]
    reach = (size - 1) * stride + taps
    if "padding" in args:
        smallest = reach if args["padding"] is Padding.VALID else reach - taps + 1
        output = _requested_size(args, axis, range(smallest, smallest + stride))
        before, _ = _implicit_padding(args["padding"], output, taps, stride)
        return Sweep(size, output, taps, stride, 1, before, reach - before - output)
    first, last = _SIDES[axis]
    before, after = args[first], args[last]
    require(0 <= before < reach, first, f"is {before}; it must be 0 to {reach - 1}")
    require(
        -stride < after < reach - before,
        last,
        f"is {after}; it must be {1 - stride} to {reach - before - 1}",
    )
    return Sweep(size, reach - before - after, taps, stride, 1, before, after)


def _requested_size(args: Mapping[str, Any], axis: str, allowed: range) -> int:
    """`allowed` holds the sizes that a convolution would reduce to that of the input."""
    requested = args["output_shape"]
    require(requested.size == 4, requested, f"has {requested.size} elements; it must have 4")
    shape: list[int] = requested.data.ravel().tolist()
    size = shape[(2 if args["nchw"] else 1) + (axis == "width")]
    sizes = f"{allowed[0]} to {allowed[-1]}" if len(allowed) > 1 else allowed[0]
    require(
        size in allowed,
        requested,
        f"is {show_shape(shape)}; with this input, filter and stride the {axis} must be {sizes}",
    )
    return size
