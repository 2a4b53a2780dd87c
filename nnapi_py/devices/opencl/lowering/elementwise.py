"""Operations whose every output element depends on one element of each input."""

import numpy as np

from nnapi_py.devices.opencl import records
from nnapi_py.devices.opencl.layout import Layout, Walk
from nnapi_py.devices.opencl.lowering.coding import decoding, encoding
from nnapi_py.devices.opencl.schedule import DeviceTensor, Schedule
from nnapi_py.ir.dtypes import Shape
from nnapi_py.ir.enums import Fuse, Op, Type
from nnapi_py.operations.node import Node
from nnapi_py.operations.rearranging import same_quantization
from nnapi_py.operations.tensor import Tensor

_READINGS = {Type.TENSOR_INT32: "AS_INTEGER", Type.TENSOR_BOOL8: "AS_TRUTH"}


def function(schedule: Schedule, node: Node) -> None:
    output = node.args["output"]
    _unary(schedule, node.args["input"], schedule.value(output), encoding(output), node.op.name)


def clamp(schedule: Schedule, node: Node) -> None:
    output = node.args["output"]
    _unary(schedule, node.args["input"], schedule.value(output), encoding(output, node.params))


def conversion(schedule: Schedule, node: Node) -> None:
    input, output = node.args["input"], node.args["output"]
    result = schedule.value(output)
    if not input.declared.channel_scales:
        _unary(schedule, input, result, encoding(output))
        return
    steps = schedule.temporary(output.type, output.shape)
    _unary(schedule, input, steps, encoding(output))
    trailing = [1] * (input.rank - 1 - input.declared.channel_dim)
    scales = schedule.constant(
        output.type, np.reshape(input.declared.channel_scales, (-1, *trailing))
    )
    operands = [_operand(value, output, output.shape) for value in (steps, scales)]
    _binary(schedule, Op.MUL, [steps, scales, result], operands, encoding(output))


def requantized(schedule: Schedule, tensor: Tensor, like: Tensor) -> DeviceTensor:
    if same_quantization(tensor, like):
        return schedule.value(tensor)
    result = schedule.temporary(like.type, tensor.shape, schedule.value(tensor).allocation.constant)
    _unary(schedule, tensor, result, encoding(like))
    return result


def arithmetic(schedule: Schedule, node: Node) -> None:
    bounded = encoding(node.args["output"], node.args.get("activation", Fuse.NONE))
    _binary(schedule, node.op, *_broadcast_pair(schedule, node), bounded)


def comparison(schedule: Schedule, node: Node) -> None:
    values, operands = _broadcast_pair(schedule, node)
    layout = values[-1].layout
    job = records.Compare(*operands, layout.pitch // layout.lanes)
    macros = {"FORMULA": node.op.name, "READING": _READINGS.get(values[0].type, "AS_REAL")}
    schedule.launch("compare", layout.vectors, values, job, macros)


def broadcast_rows(layout: Layout, shape: Shape) -> Walk:
    """For each row of a tensor of that shape, the start of the row that stands for it."""
    return layout.walk().broadcast(shape).along(range(len(shape) - 1))


def _unary(
    schedule: Schedule,
    input: Tensor,
    result: DeviceTensor,
    encoded: records.Record,
    formula: str = "IDENTITY",
) -> None:
    job = records.Unary(decoding(input), encoded)
    values = [schedule.value(input), result]
    schedule.launch("unary", result.layout.vectors, values, job, {"FORMULA": formula})


def _binary(
    schedule: Schedule,
    op: Op,
    values: list[DeviceTensor],
    operands: list[records.Record],
    encoded: records.Record,
) -> None:
    layout = values[-1].layout
    job = records.Binary(*operands, layout.pitch // layout.lanes, encoded)
    schedule.launch("binary", layout.vectors, values, job, {"FORMULA": op.name})


def _broadcast_pair(
    schedule: Schedule, node: Node
) -> tuple[list[DeviceTensor], list[records.Record]]:
    """The values of both inputs and the output, and how to read the inputs."""
    args = node.args
    pair, output = (
        (args["input"], args["alpha" if node.op is Op.PRELU else "other"]),
        args["output"],
    )
    operands = [_operand(schedule.value(tensor), tensor, output.shape) for tensor in pair]
    return [schedule.value(tensor) for tensor in (*pair, output)], operands


def _operand(value: DeviceTensor, coded_like: Tensor, shape: Shape) -> records.Record:
    rows = broadcast_rows(value.layout, shape).record()
    return records.Operand(rows, value.layout.columns > 1, decoding(coded_like))
