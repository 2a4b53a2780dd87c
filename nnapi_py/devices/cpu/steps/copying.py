"""Copies between any two views. A copy between int8 and uint8 shifts the values by 128."""

from collections.abc import Iterator
from itertools import pairwise
from typing import Any

import numpy as np

from nnapi_py.devices.cpu.program import Kernel, Program, Work
from nnapi_py.devices.cpu.steps.loops import Loop, describe, nested_loops
from nnapi_py.devices.cpu.views import View, put

COPY = Kernel("copy", "struct copy", exact=True)
TRANSPOSE = Kernel("transpose", "struct transpose", exact=True)

_PIECE_BYTES = 4096
_SHORT_LOOP = 8


def sign_flip(source: View, target: View) -> int:
    return 0 if source.dtype == target.dtype else 0x80


def copy(program: Program, source: View, target: View) -> None:
    source, target = source.unblocked(), target.unblocked()
    if source.blocking and target.blocking and source.blocking.axis != target.blocking.axis:
        between = program.plain(source.shape, source.dtype, source.order)
        copy(program, source, between)
        source = between
    for source_part, target_part in _plain_parts(source, target):
        _copy_plain(program, source_part, target_part)


def fill(program: Program, target: View, value: float) -> None:
    element = program.constant(np.full((1,) * len(target.shape), value, target.dtype))
    copy(program, element.broadcast(target.shape), target)


def _plain_parts(source: View, target: View) -> Iterator[tuple[View, View]]:
    """Cut the channels wherever a block of either view ends. The cuts repeat in every block."""
    blockings = [view.blocking for view in (source, target) if view.blocking]
    if not blockings:
        yield source, target
        return
    axis, lanes = blockings[0].axis, blockings[0].lanes
    whole, rest = divmod(source.shape[axis], lanes)
    cuts = {0, lanes, *(-blocking.first_lane % lanes for blocking in blockings)}
    for start, end in pairwise(sorted(cuts)):
        repeats = whole + (end <= rest)
        parts = [(start, end - start, repeats), (whole * lanes + start, rest - start, 1)]
        for first, size, count in parts[: 1 + (start < rest < end)]:
            if count:
                yield (
                    _repeated(source.sliced(axis, first, size), axis, lanes, count),
                    _repeated(target.sliced(axis, first, size), axis, lanes, count),
                )


def _repeated(part: View, axis: int, lanes: int, count: int) -> View:
    """Some channels within one block, and the same of the next blocks."""
    stride = part.blocking.stride if part.blocking else lanes * part.strides[axis]
    shape = put(part.shape, axis, count, part.shape[axis])
    strides = put(part.strides, axis, stride, part.strides[axis])
    return View(part.storage, part.dtype, shape, strides, part.offset)


def _copy_plain(program: Program, source: View, target: View) -> None:
    item = source.dtype.itemsize
    loops = nested_loops(target, source)
    across = next((loop for loop in loops[1:] if loop.input == item), None)
    wide = across and min(across.extent, loops[0].extent) > 2
    if across and wide and loops[0].output == item and loops[0].input and item in (1, 4):
        _transpose(program, source, target, loops, across)
        return
    program.emit(COPY, *describe_copy(source, target, loops), input=source, output=target)


def describe_copy(source: View, target: View, loops: list[Loop]) -> tuple[dict[str, Any], Work]:
    """A `struct copy`, for plain views and their nested loops."""
    item = source.dtype.itemsize
    if len(loops) > 1 and loops[0][1:3] == (item, item):
        item *= loops.pop(0).extent
    if len(loops) > 1 and loops[0].extent < min(_SHORT_LOOP, loops[1].extent):
        loops[:2] = loops[1], loops[0]
    run = loops.pop(0) if loops else Loop(1, item, item)
    fields, tasks = describe(loops, run.extent, max(1, _PIECE_BYTES // item))
    parameters = {
        "loops": fields,
        "item_bytes": item,
        "input_step": run.input,
        "output_step": run.output,
        "flip": sign_flip(source, target),
    }
    size = source.size * source.dtype.itemsize
    cycles = size / 32 + (size / item if run.output != item else 0)
    return parameters, Work(tasks, cycles)


def _transpose(
    program: Program, source: View, target: View, loops: list[Loop], across: Loop
) -> None:
    down = loops.pop(0)
    loops.remove(across)
    fields, tasks = describe(loops, max(down.extent, across.extent), piece=64)
    parameters = {
        "loops": fields,
        "rows": down.extent,
        "columns": across.extent,
        "element_size": source.dtype.itemsize,
        "input_row_stride": down.input,
        "output_row_stride": across.output,
        "flip": sign_flip(source, target),
    }
    program.emit(TRANSPOSE, parameters, Work(tasks, source.size / 4), input=source, output=target)
