"""Operations that combine the elements along axes."""

from nnapi_py.devices.opencl import records
from nnapi_py.devices.opencl.lowering.coding import decoding, encoding
from nnapi_py.devices.opencl.schedule import Schedule
from nnapi_py.operations.node import Node

_LARGEST_FLOAT = 3.4e38


def _wants_team(schedule: Schedule, terms: int) -> bool:
    return schedule.tuning.lockstep and terms >= schedule.tuning.group_size


def mean(schedule: Schedule, node: Node) -> None:
    input, output, axes = node.args["input"], node.args["output"], node.params.axes
    source, result = schedule.value(input), schedule.value(output)
    whole = source.layout.walk()
    reduced = whole.along(axes)
    job = records.Mean(
        kept=whole.along(axis for axis in range(input.rank) if axis not in axes).record(),
        reduced=reduced.record(),
        result=result.layout.walk().record(),
        terms=reduced.size,
        decoding=decoding(input),
        encoding=encoding(output),
    )
    teamwork = _wants_team(schedule, reduced.size)
    schedule.launch("mean", output.size, [source, result], job, teamwork=teamwork)


def softmax(schedule: Schedule, node: Node) -> None:
    input, output, axis = node.args["input"], node.args["output"], node.params
    source, result = schedule.value(input), schedule.value(output)
    whole = source.layout.walk()
    lines = whole.along(other for other in range(input.rank) if other != axis)
    job = records.Softmax(
        lines=lines.record(),
        length=whole.sizes[axis],
        stride=whole.strides[axis],
        sharpness=min(node.args["beta"] * (input.scale or 1.0), _LARGEST_FLOAT),
        encoding=encoding(output),
    )
    teamwork = _wants_team(schedule, whole.sizes[axis])
    schedule.launch("softmax", lines.size, [source, result], job, teamwork=teamwork)
