"""Operations that move elements without computing on them."""

import numpy as np

from nnapi_py.devices.opencl import records
from nnapi_py.devices.opencl.layout import Walk
from nnapi_py.devices.opencl.lowering.elementwise import requantized
from nnapi_py.devices.opencl.schedule import DeviceTensor, Schedule
from nnapi_py.ir.dtypes import Shape
from nnapi_py.operations.node import Node


def _bits(value: DeviceTensor) -> dict[str, object]:
    """Macros under which all types of one size share a program."""
    name = {1: "char", 4: "int"}[value.layout.element_size]
    return {"IN": name, "OUT": name, "INT_IN": 1, "INT_OUT": 1}


def copy(
    schedule: Schedule,
    source: DeviceTensor,
    target: DeviceTensor,
    source_walk: Walk | None = None,
    target_walk: Walk | None = None,
) -> None:
    """Without a walk, a value's elements come in their own order."""
    walks = source_walk or source.layout.walk(), target_walk or target.layout.walk()
    lanes = schedule.tuning.lanes
    fastest = (walk.runs()[0] for walk in walks)
    width = lanes if all(size % lanes == 0 and stride == 1 for size, stride in fastest) else 1
    job = records.Copy(*(walk.record() for walk in walks), width)
    schedule.launch("copy", walks[0].size // width, [source, target], job, _bits(source))


def gathered(schedule: Schedule, source: DeviceTensor, walk: Walk, shape: Shape) -> DeviceTensor:
    """A new tensor with the elements of a walk."""
    result = schedule.temporary(source.type, shape, source.allocation.constant)
    copy(schedule, source, result, walk)
    return result


def reinterpreted(source: DeviceTensor, shape: Shape) -> DeviceTensor | None:
    """The same allocation in another shape, if no element has to move."""
    layout = source.layout._replace(shape=shape)
    return source._replace(layout=layout) if layout.coincides_with(source.layout) else None


def reshape(schedule: Schedule, node: Node) -> None:
    source, output = schedule.value(node.args["input"]), node.args["output"]
    same = reinterpreted(source, output.shape)
    if not (same and schedule.alias(output, same)):
        copy(schedule, source, schedule.value(output))


def concatenation(schedule: Schedule, node: Node) -> None:
    axis = node.params.axis
    _join(schedule, node, [tensor.shape[axis] for tensor in node.args["values"]])


def pack(schedule: Schedule, node: Node) -> None:
    _join(schedule, node, [1] * len(node.args["values"]))


def _join(schedule: Schedule, node: Node, lengths: list[int]) -> None:
    output, axis = node.args["output"], node.params.axis
    target = schedule.value(output)
    corner, sizes = [0] * output.rank, list(output.shape)
    for tensor, length in zip(node.args["values"], lengths, strict=True):
        sizes[axis] = length
        part = target.layout.walk().part(corner, tuple(sizes))
        copy(schedule, requantized(schedule, tensor, output), target, target_walk=part)
        corner[axis] += length


def pad(schedule: Schedule, node: Node) -> None:
    source, target = schedule.value(node.args["input"]), schedule.value(node.args["output"])
    layout = target.layout
    filler = schedule.constant(target.type, np.full(layout.lanes, node.params.value))
    repeated = Walk((layout.vectors, layout.lanes), (0, 1))
    copy(schedule, filler, target, repeated, Walk((layout.elements,), (1,)))
    middle = layout.walk().part((before for before, _ in node.params.widths), source.layout.shape)
    copy(schedule, source, target, target_walk=middle)


def select(schedule: Schedule, node: Node) -> None:
    output = node.args["output"]
    choices = [requantized(schedule, node.args[name], output) for name in ("input", "other")]
    result = schedule.value(output)
    values = [schedule.value(node.args["condition"]), *choices, result]
    schedule.launch("choose", result.layout.vectors, values, macros=_bits(result))
