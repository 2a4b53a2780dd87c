"""Steps that treat each element on its own. A result takes the layout of its largest operand."""

import math
from typing import Any, NamedTuple

import numpy as np

from nnapi_py.devices.cpu.program import Kernel, Program, Work
from nnapi_py.devices.cpu.steps import layouts
from nnapi_py.devices.cpu.steps.copying import copy
from nnapi_py.devices.cpu.steps.loops import Loop, describe, nested_loops, take_run
from nnapi_py.devices.cpu.steps.numbers import NO_CLAMP, Affine, Range
from nnapi_py.devices.cpu.views import BYTE, DType, View, put
from nnapi_py.ir.dtypes import Array
from nnapi_py_native.cpu import lib

BINARY = Kernel("binary", "struct binary", exact=True, in_place=True)
UNARY = Kernel("unary", "struct unary", exact=True, in_place=True)
CONVERT = Kernel("convert", "struct convert", exact=True, in_place=True)
LOOKUP = Kernel("lookup", "struct lookup", exact=True, in_place=True)

ELEMENTS: dict[DType, int] = {
    np.dtype(np.float32): lib.ELEMENT_F32,
    np.dtype(np.uint8): lib.ELEMENT_U8,
    np.dtype(np.int16): lib.ELEMENT_I16,
    np.dtype(np.int32): lib.ELEMENT_I32,
    np.dtype(np.float16): lib.ELEMENT_F16,
}
_SHORT_RUN = 256  # Elements. A constant that repeats sooner is written out several times.
_LARGEST_REPEATED_CONSTANT = 16384


class Scaling(NamedTuple):
    """From two stored operands to real numbers, and from the real result to a stored one."""

    input: Affine
    second: Affine
    result: Affine


def _walkable(program: Program, view: View) -> View:
    """With whole blocks, or else with neighbouring elements along its innermost axis."""
    view = layouts.as_unsigned(program, view)
    if view.blocking and 4 * view.shape[view.blocking.axis] <= view.blocking.lanes:
        return layouts.as_plain(program, view, view.order)  # Most lanes would be idle.
    if view.blocking:
        return layouts.copied(program, view) if view.blocking.first_lane else view
    steps = [stride for size, stride in zip(view.shape, view.strides, strict=True) if size > 1]
    walkable = not steps or view.dtype.itemsize in steps
    return view if walkable else layouts.copied(program, view)


def _map(
    program: Program, kernel: Kernel, fields: dict[str, Any], view: View, dtype: DType, cost: float
) -> View:
    """The cost is in cycles per vector."""
    view = _walkable(program, view)
    result = program.like(view, dtype=dtype)
    source, target = view.whole_blocks(), result.whole_blocks()
    loops = nested_loops(target, source)
    run = take_run(loops, target, source)
    described, tasks = _describe(program, result, loops, run)
    work = Work(tasks, cost * target.size / program.target.lanes)
    _note_over_reading(view, result)
    program.emit(kernel, {"loops": described, **fields}, work, input=source, output=target)
    return result


def _describe(
    program: Program, result: View, loops: list[Loop], run: Loop
) -> tuple[dict[str, Any], int]:
    """Each thread takes the same pixels of every block, as it does in the convolutions."""
    threads, lanes = program.target.threads, program.target.lanes
    plane = result.size // result.shape[result.blocking.axis] * lanes if result.blocking else 0
    if threads == 1 or plane < 4 * lanes * threads or run.extent % plane:
        return describe(loops, run.extent)
    blocks = Loop(run.extent // plane, *(step * plane for step in run[1:]))
    piece = -(-plane // (4 * lanes * threads)) * 4 * lanes
    described, tasks = describe([blocks, *loops], plane, piece)
    return described | {"piece_major": tasks // -(-plane // piece)}, tasks


def _note_over_reading(*views: View) -> None:
    """The unused lanes of a block may lie beyond a tensor that is blocked only by coincidence."""
    for view in views:
        if view.blocking:
            view.storage.root.exact = False


def unary(program: Program, function: int, view: View, clamp: Range = NO_CLAMP) -> View:
    cost = 2 if function in (lib.UNARY_CLAMP, lib.UNARY_HARD_SWISH) else 8
    return _map(program, UNARY, {"function": function, "range": clamp}, view, view.dtype, cost)


def lookup(program: Program, view: View, table: Array) -> View:
    if np.array_equal(table, np.arange(256)):
        return view
    return _map(program, LOOKUP, {"table": program.pointer(table)}, view, BYTE, 2)


def convert(program: Program, view: View, dtype: DType, **fields: Any) -> View:
    """The fields are those of `struct convert`."""
    kinds = {"source": ELEMENTS[layouts.arena_dtype(view)], "target": ELEMENTS[dtype]}
    return _map(program, CONVERT, {**kinds, "result": (1, 0), **fields}, view, dtype, 2)


def binary(
    program: Program,
    function: int,
    operands: tuple[View, View],
    clamp: Range,
    scaling: Scaling | None = None,
) -> View:
    """The operands have the same rank."""
    shape = tuple(map(max, *(view.shape for view in operands)))
    leader = _walkable(program, max(operands, key=_claim_to_lead))
    if leader.blocking and leader.shape[leader.blocking.axis] != shape[leader.blocking.axis]:
        leader = layouts.as_plain(program, leader)
    result = (
        program.like(leader, shape) if leader.shape == shape else program.plain(shape, leader.dtype)
    )
    target = result.whole_blocks()
    first, second = (_following(program, view, result) for view in operands)
    loops = nested_loops(target, first, second)
    run = take_run(loops, target, first, second)
    motions = [lib.MOTION_ADVANCE if step else lib.MOTION_SAME_ELEMENT for step in run[2:]]
    if run.extent == program.target.lanes and loops and _repeats_vectors(run, loops[0]):
        pixels = loops.pop(0)
        for index, (lane_step, pixel_step) in enumerate(zip(run[2:], pixels[2:], strict=True)):
            if lane_step and not pixel_step:
                motions[index] = lib.MOTION_SAME_VECTOR
        run = run._replace(extent=run.extent * pixels.extent)
    described, tasks = _describe(program, result, loops, run)
    fields = {
        "loops": described,
        "function": function,
        "input_motion": motions[0],
        "second_motion": motions[1],
        "element": ELEMENTS[result.dtype],
        "range": clamp,
        **(scaling._asdict() if scaling else {}),
    }
    work = Work(tasks, 3 * target.size / program.target.lanes)
    _note_over_reading(result)
    program.emit(BINARY, fields, work, input=first, second=second, output=target)
    return result


def _claim_to_lead(view: View) -> tuple[int, bool, bool]:
    return view.size, view.blocking is not None, view.storage.data is None


def _repeats_vectors(lanes: Loop, pixels: Loop) -> bool:
    steps = zip(lanes[1:], pixels[1:], strict=True)
    return all(pixel_step in (0, lane_step * lanes.extent) for lane_step, pixel_step in steps)


def _following(program: Program, view: View, result: View) -> View:
    """An operand that can be walked in step with `result.whole_blocks()`."""
    view = layouts.as_unsigned(program, view)
    order = [axis for axis in result.order if result.shape[axis] > 1] or [0]
    inner = result.blocking.axis if result.blocking else order[-1]
    if view.storage.data is not None and view.size > 1:
        view = _arranged_constant(program, view, result, order)
    elif result.blocking and view.shape[inner] > 1:
        if not view.blocking or view.blocking.axis != inner or view.blocking.first_lane:
            others = [axis for axis in result.order if axis != inner]
            view = layouts.as_blocked(program, view, [*others, inner])
    else:
        view = view.unblocked()
        if view.blocking or (view.shape[inner] > 1 and view.strides[inner] != view.dtype.itemsize):
            view = layouts.as_plain(program, view, result.order)
    _note_over_reading(view)
    if result.blocking and not view.blocking and view.size > 1 and result.shape[inner] > 1:
        # One element for all the channels of a pixel: a block of them serves every block.
        spread = view.broadcast(put(view.shape, inner, program.target.lanes))
        view = program.like(result, spread.shape)
        copy(program, spread, view)
    elif result.blocking and not view.blocking:
        view = view._replace(shape=(*view.shape, 1), strides=(*view.strides, 0))
    return view.whole_blocks().broadcast(result.whole_blocks().shape)


def _arranged_constant(program: Program, constant: View, result: View, order: list[int]) -> View:
    if result.blocking:
        if constant.shape[result.blocking.axis] == 1:
            return constant
        return layouts.constant_like(program, constant, program.like(result, constant.shape))
    shape, run = list(constant.shape), 1
    for axis in reversed(order):
        grown = math.prod(shape) // shape[axis] * result.shape[axis]
        if run >= _SHORT_RUN or grown > _LARGEST_REPEATED_CONSTANT:
            break
        shape[axis] = result.shape[axis]
        run *= shape[axis]
    constant = constant.broadcast(tuple(shape))
    return layouts.constant_like(program, constant, program.like(result, constant.shape))
