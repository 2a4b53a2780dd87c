"""Operations that read evenly spaced elements along each axis."""

from typing import NamedTuple

from nnapi_py.ir.dtypes import Array, Shape
from nnapi_py.ir.enums import FeatureLevel, Op, Type
from nnapi_py.ir.errors import show_dims
from nnapi_py.operations.checks import OperandError, require, require_shape
from nnapi_py.operations.definition import operation
from nnapi_py.operations.rearranging import (
    INPUT_UP_TO_4D,
    NUMBERS,
    OUTPUT_LIKE_INPUT,
    REALS,
    read_per_axis,
    require_same_rank,
    without,
)
from nnapi_py.operations.signature import INTS, Data, Param, Scalar, Signature, up_to
from nnapi_py.operations.tensor import Tensor


class Selection(NamedTuple):
    """Along axis a, element i of the result is element begin[a] + i * step[a] of the input."""

    begin: tuple[int, ...]
    step: tuple[int, ...]
    size: Shape  # With the axes that the output drops, as 1.


def _select(ranges: list[range]) -> Selection:
    # A step that is never taken may be huge, and would overflow a device's strides.
    steps = tuple(span.step if len(span) > 1 else 1 for span in ranges)
    return Selection(tuple(span.start for span in ranges), steps, tuple(map(len, ranges)))


def _is_set(mask: int, axis: int) -> bool:
    return bool(mask >> axis & 1)


class _Selecting:
    @staticmethod
    def shape(params: Selection) -> Shape:
        return params.size

    @staticmethod
    def run(input: Tensor, output: Tensor, params: Selection) -> Array:
        onward = tuple(map(slice, params.begin, [None] * input.rank, params.step))
        return input.data[onward][tuple(map(slice, params.size))].reshape(output.shape)


@operation(Op.SLICE, since=FeatureLevel.L3, zero_sized=True)
class Slice(_Selecting):
    """Cut out a block, in whose size -1 means up to the end."""

    signatures = (
        Signature(
            NUMBERS, [Data("input"), Param("begin", INTS), Param("size", INTS)], [OUTPUT_LIKE_INPUT]
        ),
    )

    @staticmethod
    def decode(input: Tensor, begin: Tensor, size: Tensor) -> Selection:
        starts, counts = read_per_axis(begin, input), read_per_axis(size, input)
        ranges = []
        for axis, (start, count, whole) in enumerate(zip(starts, counts, input.shape, strict=True)):
            where = f"for axis {axis}, of size {whole}"
            require(0 <= start <= whole, begin, f"is {start} {where}; it must be 0 to {whole}")
            problem = f"is {count} {where}; from {start} on, it must be -1 to {whole - start}"
            require(-1 <= count <= whole - start, size, problem)
            ranges.append(range(start, whole if count == -1 else start + count))
        return _select(ranges)


@operation(Op.STRIDED_SLICE, since=FeatureLevel.L2)
class StridedSlice:
    """Take `begin:end:stride` along each axis, as Python does; bit i of a mask is for axis i."""

    signatures = (
        Signature(
            REALS,
            [
                INPUT_UP_TO_4D,
                Param("begin", INTS),
                Param("end", INTS),
                Param("strides", INTS),
                Scalar("begin_mask", Type.INT32, default=0),
                Scalar("end_mask", Type.INT32, default=0),
                Scalar("shrink_axis_mask", Type.INT32, default=0),
            ],
            [OUTPUT_LIKE_INPUT],
        ),
    )

    @staticmethod
    def check(strides: Tensor) -> None:
        if strides.value is not None and not strides.data.all():
            axis = (strides.data == 0).argmax()
            raise OperandError(strides, f"is 0 for axis {axis}; no entry may be 0")

    @staticmethod
    def decode(
        input: Tensor,
        begin: Tensor,
        end: Tensor,
        strides: Tensor,
        begin_mask: int,
        end_mask: int,
        shrink_axis_mask: int,
    ) -> Selection:
        starts, stops, steps = (read_per_axis(vector, input) for vector in (begin, end, strides))
        ranges = []
        for axis, size in enumerate(input.shape):
            start = None if _is_set(begin_mask, axis) else starts[axis]
            stop = None if _is_set(end_mask, axis) else stops[axis]
            span = range(size)[start : stop : steps[axis]]
            if _is_set(shrink_axis_mask, axis):
                problem = f"is {span.step} for axis {axis}, which is dropped; it must be positive"
                require(span.step > 0, strides, problem)
                problem = f"drops axis {axis}, whose slice has {len(span)} elements; it must have 1"
                require(len(span) == 1, "shrink_axis_mask", problem)
            ranges.append(span)
        return _select(ranges)

    @staticmethod
    def shape(shrink_axis_mask: int, params: Selection) -> Shape:
        axes = range(len(params.size))
        return without(params.size, [axis for axis in axes if _is_set(shrink_axis_mask, axis)])

    run = staticmethod(_Selecting.run)


@operation(Op.REVERSE, since=FeatureLevel.L7)
class Reverse(_Selecting):
    """Reverse the order of the elements along one axis."""

    signatures = (
        Signature(
            NUMBERS,
            [Data("input", rank=up_to(8)), Param("axis", INTS, rank=1)],
            [Data("output", rank=up_to(8), quantized_like="input", strict=True)],
        ),
    )

    @staticmethod
    def validate(input: Tensor, axis: Tensor, output: Tensor) -> None:
        problem = f"has shape {show_dims(axis.declared.dims)}; it must be [1]"
        require(axis.declared.admits((1,)), axis, problem)
        require_same_rank(input, output)

    @staticmethod
    def decode(input: Tensor, axis: Tensor) -> Selection:
        require_shape(axis, [1])
        chosen, last = axis.data.item(), input.rank - 1
        require(0 <= chosen <= last, axis, f"is [{chosen}]; the axis must be 0 to {last}")
        ranges = [range(size) for size in input.shape]
        ranges[chosen] = ranges[chosen][::-1]
        return _select(ranges)
