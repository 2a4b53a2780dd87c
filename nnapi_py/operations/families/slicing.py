"""Operations that read evenly spaced elements along each axis."""

from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np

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
from nnapi_py.operations.signature import ALL_TENSORS, INTS, Data, Param, Scalar, Signature, up_to
from nnapi_py.operations.tensor import Tensor
from nnapi_py.operations.unknown_size import UNKNOWN


class Selection(NamedTuple):
    """Along axis a, element i of the result is element begin[a] + i * step[a] of the input."""

    begin: tuple[int, ...]
    step: tuple[int, ...]
    size: Shape  # With the axes that the output drops, as 1.


class SliceMasks(NamedTuple):
    """Those of STRIDED_SLICE. Bit i of each is for entry i of its vectors."""

    begin: int
    end: int
    shrink_axis: int
    new_axis: int
    ellipsis: int


Subscript = slice | int | None  # As in NumPy: an integer drops its axis, and None adds one.


class _Span(NamedTuple):
    start: int
    step: int
    size: int


def _span(whole: int, part: slice) -> _Span:
    if whole is UNKNOWN:
        return _Span(UNKNOWN, UNKNOWN, UNKNOWN)
    taken = range(whole)[part]
    # A step that is never taken may be huge, and would overflow a device's strides.
    return _Span(taken.start, taken.step if len(taken) > 1 else 1, len(taken))


def _select(spans: list[_Span]) -> Selection:
    return Selection(*(tuple(span[field] for span in spans) for field in range(3)))


def subscripts(rank: int, vectors: Iterable[list[int]], masks: SliceMasks) -> list[Subscript]:
    """The wide STRIDED_SLICE as NumPy would write it, with an entry for every axis.

    `vectors` are its begin, end and strides.
    """
    entries: list[Subscript] = []
    gap = None
    for position, (start, stop, step) in enumerate(zip(*vectors, strict=True)):
        from_first, to_last, shrink, new, ellipsis = (_is_set(mask, position) for mask in masks)
        if ellipsis:
            require(gap is None, "ellipsis_mask", "has several bits; it can have one")
            gap = len(entries)
        elif new:
            entries.append(None)
        elif shrink:
            entries.append((0 if step > 0 else -1) if from_first else start)
        else:
            entries.append(slice(None if from_first else start, None if to_last else stop, step))
    missing = rank - sum(entry is not None for entry in entries)
    require(missing >= 0, "begin", f"has entries for more than the input's {rank} axes")
    gap = len(entries) if gap is None else gap
    return [*entries[:gap], *[slice(None)] * missing, *entries[gap:]]


def _wide_subscripts(args: Mapping[str, Any]) -> list[Subscript]:
    vectors = [args[name] for name in ("begin", "end", "strides")]
    for vector in vectors:
        require_shape(vector, [vectors[0].size], ", like begin")
    masks = SliceMasks(*(args[f"{name}_mask"] for name in SliceMasks._fields))
    return subscripts(args["input"].rank, (vector.data.tolist() for vector in vectors), masks)


def _wide_span(whole: int, entry: slice | int, end_is_offset: bool) -> _Span:
    if isinstance(entry, int):
        problem = f"holds {entry} for a dropped axis of size {whole}, which has no such element"
        require((-whole <= entry) & (entry < whole), "begin", problem)
        return _Span(entry % whole, 1, 1)
    if end_is_offset and entry.stop is not None:
        entry = slice(entry.start, entry.stop + _span(whole, entry).start, entry.step)
    return _span(whole, entry)


def _is_set(mask: int, axis: int) -> bool:
    return bool(mask >> axis & 1)


class _Selecting:
    @staticmethod
    def shape(params: Selection) -> Shape:
        return params.size

    @staticmethod
    def run(input: Tensor, output: Tensor, params: Selection) -> Array:
        onward = tuple(map(slice, params.begin, [None] * input.rank, params.step))
        return np.reshape(input.data[onward][tuple(map(slice, params.size))], output.shape)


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
        spans = []
        for axis, (start, count, whole) in enumerate(zip(starts, counts, input.shape, strict=True)):
            where = f"for axis {axis}, of size {whole}"
            require(
                start >= 0 and start <= whole, begin, f"is {start} {where}; it must be 0 to {whole}"
            )
            problem = f"is {count} {where}; from {start} on, it must be -1 to {whole - start}"
            require(count >= -1 and count <= whole - start, size, problem)
            spans.append(_Span(start, 1, whole - start if count == -1 else count))
        return _select(spans)


_STRIDED_INPUTS = (
    INPUT_UP_TO_4D,
    *(Param(name, INTS) for name in ("begin", "end", "strides")),
    *(Scalar(f"{name}_mask", Type.INT32, default=0) for name in SliceMasks._fields[:3]),
)


@operation(Op.STRIDED_SLICE, since=FeatureLevel.L2)
class StridedSlice:
    """Take `begin:end:stride` along each axis, as Python does; bit i of a mask is for axis i."""

    signatures = (
        Signature(REALS, _STRIDED_INPUTS, [OUTPUT_LIKE_INPUT]),
        # NumPy's basic indexing: see `subscripts`.
        Signature(
            ALL_TENSORS,
            [
                *_STRIDED_INPUTS,
                *(Scalar(f"{name}_mask", Type.INT32, default=0) for name in SliceMasks._fields[3:]),
                Scalar("end_is_offset", Type.BOOL, default=False),
            ],
            [OUTPUT_LIKE_INPUT],
            is_nnapi=False,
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
        end_is_offset: bool | None,
        args: Mapping[str, Any],
    ) -> Selection:
        if end_is_offset is not None:
            entries = (entry for entry in _wide_subscripts(args) if entry is not None)
            pairs = zip(input.shape, entries, strict=True)
            return _select([_wide_span(*pair, end_is_offset) for pair in pairs])
        starts, stops, steps = (read_per_axis(vector, input) for vector in (begin, end, strides))
        spans = []
        for axis, size in enumerate(input.shape):
            start = None if _is_set(begin_mask, axis) else starts[axis]
            stop = None if _is_set(end_mask, axis) else stops[axis]
            span = _span(size, slice(start, stop, steps[axis]))
            if _is_set(shrink_axis_mask, axis):
                problem = f"is {steps[axis]} for axis {axis}, which is dropped; it must be positive"
                require(steps[axis] > 0, strides, problem)
                problem = f"drops axis {axis}, whose slice has {span.size} elements; it must have 1"
                require(span.size == 1, "shrink_axis_mask", problem)
            spans.append(span)
        return _select(spans)

    @staticmethod
    def shape(shrink_axis_mask: int, args: Mapping[str, Any], params: Selection) -> Shape:
        if "end_is_offset" in args:
            sizes, entries = iter(params.size), _wide_subscripts(args)
            pairs = [(entry, 1 if entry is None else next(sizes)) for entry in entries]
            return tuple(size for entry, size in pairs if not isinstance(entry, int))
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
        steps = (-1 if axis == chosen else 1 for axis in range(input.rank))
        return _select(list(map(_span, input.shape, (slice(None, None, step) for step in steps))))
