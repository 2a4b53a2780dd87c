"""Operations that only rearrange elements. Most make a new view, and emit no step."""

from collections.abc import Sequence
from itertools import accumulate

from nnapi_py.devices.cpu.lowering.rules import lowers_movement
from nnapi_py.devices.cpu.lowering.values import Values
from nnapi_py.devices.cpu.program import Program
from nnapi_py.devices.cpu.steps import layouts
from nnapi_py.devices.cpu.steps.any_type import stretched
from nnapi_py.devices.cpu.steps.copying import copy, fill
from nnapi_py.devices.cpu.units import Unit, unsigned_shift
from nnapi_py.devices.cpu.views import View, put
from nnapi_py.ir.dtypes import Shape
from nnapi_py.ir.enums import Op
from nnapi_py.operations.families.padding import Border, MirrorMode, padded_shape
from nnapi_py.operations.node import Node
from nnapi_py.operations.signature import ALL_TENSORS
from nnapi_py_native.cpu import lib


@lowers_movement([Op.RESHAPE, Op.SQUEEZE, Op.EXPAND_DIMS], ALL_TENSORS)
def reshape(values: Values, unit: Unit) -> View:
    return values[unit.args["input"]]  # Every result is given its operand's shape.


@lowers_movement(Op.TRANSPOSE, ALL_TENSORS)
def transpose(values: Values, unit: Unit) -> View:
    return values[unit.args["input"]].transposed(unit.params.axes)


def _sliced(program: Program, view: View, axis: int, start: int, size: int, step: int) -> View:
    if step != 1 and view.blocking and view.blocking.axis == axis:
        view = layouts.as_plain(program, view)
    return view.sliced(axis, start, size, step)


@lowers_movement([Op.SLICE, Op.STRIDED_SLICE, Op.REVERSE], ALL_TENSORS)
def select(values: Values, unit: Unit) -> View:
    view = values[unit.args["input"]]
    for axis, (start, step, size) in enumerate(zip(*unit.params, strict=True)):
        view = _sliced(values.program, view, axis, start, size, step)
    return view


@lowers_movement([Op.SPLIT, Op.SPLIT_V, Op.UNPACK], ALL_TENSORS)
def split(values: Values, unit: Unit) -> list[View]:
    view, axis = values[unit.args["input"]], unit.params.axis
    sizes = [1 if unit.op is Op.UNPACK else output.shape[axis] for output in unit.outputs]
    ends = accumulate(sizes)
    return [view.sliced(axis, end - size, size) for end, size in zip(ends, sizes, strict=True)]


@lowers_movement(Op.BROADCAST_TO, ALL_TENSORS)
def broadcast(values: Values, unit: Unit) -> View:
    program, shape = values.program, unit.output.shape or (1,)
    source = stretched(program, values[unit.args["input"]], shape)
    result = program.plain(shape, layouts.arena_dtype(source))
    copy(program, source, result)
    return result


@lowers_movement([Op.CONCATENATION, Op.PACK], ALL_TENSORS)
def join(values: Values, unit: Unit) -> View:
    program, axis, shape = values.program, unit.params.axis, unit.output.shape
    parts = [values.in_units_of(tensor, unit.output) for tensor in unit.args["values"]]
    if unit.op is Op.PACK:
        parts = [layouts.reshaped(program, part, put(shape, axis, 1)) for part in parts]
    leader = max(parts, key=lambda part: part.size)
    dtype = layouts.arena_dtype(leader)
    along_blocks = leader.blocking and leader.blocking.axis == axis
    # Joining along any other axis mostly gathers a network's results, which leave as plain.
    result = program.like(leader, shape, dtype) if along_blocks else program.plain(shape, dtype)
    start = 0
    for part in parts:
        place = result.sliced(axis, start, part.shape[axis])
        start += part.shape[axis]
        if _can_be_made_in(program, part, place, last=start == shape[axis]):
            part.storage.move_into(result.storage, place.offset)
        else:
            copy(program, part, place)
    return result


def _can_be_made_in(program: Program, part: View, place: View, last: bool) -> bool:
    """Whether the steps that write a part can write it straight into its place."""
    storage, blocking = part.storage, place.blocking
    if not storage.in_arena or storage.parent or part.offset:
        return False
    if (part.dtype, part.blocking) != (place.dtype, blocking):
        return False
    if blocking and (
        blocking.first_lane or (part.shape[blocking.axis] % blocking.lanes and not last)
    ):
        return False
    strides = zip(part.shape, part.strides, place.strides, strict=True)
    same_strides = all(size == 1 or own == wanted for size, own, wanted in strides)
    return same_strides and storage.size == program.like(part).storage.size


def _too_many_loops(node: Node) -> str | None:
    if sum(size > 1 for size in (*node.params, *node.inputs[0].shape)) > lib.MAX_LOOPS:
        return f"its axes and its repeated axes must be {lib.MAX_LOOPS} at most"
    return None


@lowers_movement(Op.TILE, ALL_TENSORS, unless=_too_many_loops)
def tile(values: Values, unit: Unit) -> View:
    program, view = values.program, values[unit.args["input"]]
    single = tuple(size for own in view.shape for size in (1, own))
    repeated = tuple(size for pair in zip(unit.params, view.shape, strict=True) for size in pair)
    source = layouts.reshaped(program, layouts.as_plain(program, view), single)
    result = program.plain(repeated, source.dtype)
    copy(program, source.broadcast(repeated), result)
    return result


def _padded(program: Program, view: View, border: Border, shift: int) -> View:
    shape = padded_shape(view.shape, border.widths)
    result = inside = program.like(view, shape, layouts.arena_dtype(view))
    for axis, (before, after) in enumerate(border.widths):
        for start, size in ((0, before), (shape[axis] - after, after)):
            if size:
                fill(program, inside.sliced(axis, start, size), border.value + shift)
        inside = inside.sliced(axis, before, view.shape[axis])
    copy(program, view, inside)
    return result


@lowers_movement([Op.PAD, Op.PAD_V2], ALL_TENSORS)
def pad(values: Values, unit: Unit) -> View:
    view = values[unit.args["input"]]
    return _padded(values.program, view, unit.params, unsigned_shift(unit.output))


@lowers_movement(Op.MIRROR_PAD, ALL_TENSORS)
def mirror_pad(values: Values, unit: Unit) -> View:
    """Each axis in turn mirrors all that has been written so far."""
    program, view, widths = values.program, values[unit.args["input"]], unit.params.widths
    if view.blocking and any(widths[view.blocking.axis]):
        view = layouts.as_plain(program, view)
    result = program.like(view, unit.output.shape, layouts.arena_dtype(view))
    edge = int(unit.params.mode is MirrorMode.REFLECT)

    def unpadded_from(first_axis: int) -> View:
        part = result
        for axis in range(first_axis, len(widths)):
            part = part.sliced(axis, widths[axis][0], view.shape[axis])
        return part

    copy(program, view, unpadded_from(0))
    for axis, (before, after) in enumerate(widths):
        part, end = unpadded_from(axis + 1), before + view.shape[axis]
        for start, size, origin in (
            (0, before, 2 * before - 1 + edge),
            (end, after, end - 1 - edge),
        ):
            if size:
                copy(program, part.sliced(axis, origin, size, -1), part.sliced(axis, start, size))
    return result


def _shuffled(
    program: Program, view: View, split: Shape, axes: Sequence[int], shape: Shape
) -> View:
    """Split the axes, reorder them, and merge them again."""
    return layouts.reshaped(program, layouts.reshaped(program, view, split).transposed(axes), shape)


@lowers_movement(Op.CHANNEL_SHUFFLE)
def channel_shuffle(values: Values, unit: Unit) -> View:
    view, axis, groups = values[unit.args["input"]], unit.params.axis, unit.args["groups"]
    split = put(view.shape, axis, groups, view.shape[axis] // groups)
    axes = put(range(len(split)), axis + 1)
    return _shuffled(values.program, view, split, put(axes, axis, axis + 1, axis), view.shape)


@lowers_movement([Op.DEPTH_TO_SPACE, Op.SPACE_TO_DEPTH], ALL_TENSORS)
def exchange_depth_and_space(values: Values, unit: Unit) -> View:
    image, side, shape = values.image(unit), unit.args["block_size"], unit.args["output"].shape
    if unit.op is Op.DEPTH_TO_SPACE:
        split = (*image.shape[:3], side, side, shape[3])
    else:
        split = (shape[0], shape[1], side, shape[2], side, image.shape[3])
    return _shuffled(values.program, image, split, (0, 1, 3, 2, 4, 5), shape)


@lowers_movement(Op.BATCH_TO_SPACE_ND, ALL_TENSORS)
def batch_to_space(values: Values, unit: Unit) -> View:
    image, shape = values.image(unit), unit.args["output"].shape
    split = (*unit.params, shape[0], *image.shape[1:])
    return _shuffled(values.program, image, split, (2, 3, 0, 4, 1, 5), shape)


@lowers_movement(Op.SPACE_TO_BATCH_ND, ALL_TENSORS)
def space_to_batch(values: Values, unit: Unit) -> View:
    (block, border), shape = unit.params, unit.args["output"].shape
    image = _padded(values.program, values.image(unit), border, unsigned_shift(unit.output))
    split = (image.shape[0], shape[1], block.height, shape[2], block.width, shape[3])
    return _shuffled(values.program, image, split, (2, 4, 0, 1, 3, 5), shape)
