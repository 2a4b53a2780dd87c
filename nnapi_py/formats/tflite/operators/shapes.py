"""Operators that read shapes, or move elements without computing on them."""

from typing import Any

import numpy as np

from nnapi_py.builder import Value, constant
from nnapi_py.builder.conversion import converted_to, relabelled
from nnapi_py.formats.tflite.call import Call, converts
from nnapi_py.formats.tflite.records import Unsupported
from nnapi_py.ir.enums import Op
from nnapi_py.ir.limits import MAX_RANK
from nnapi_py.operations.families.padding import VALUE_FOR_T

_NEW_ROW = ((0, 1), (0, 0))  # As paddings.


def from_start(axis: int, rank: int) -> int:
    if not -rank <= axis < rank:
        raise Unsupported(f"it names axis {axis} of a tensor of rank {rank}")
    return axis % rank


def _axes_from_start(call: Call) -> Value:
    """Input 1, whose axes of input 0 may count from the end."""
    axes, add = call.indices(1), call.builder.add
    if axes.data is not None and axes.data.min(initial=0) >= 0:
        return axes
    return add(Op.SELECT_V2, add(Op.LESS, axes, 0), add(Op.ADD, axes, call.rank()), axes)


def _parts(call: Call, op: Op, x: Value, *operands: Any) -> list[Value]:
    """An operation that cuts `x` into the outputs, whatever their scales."""
    parts = call.builder.add_all(op, x, *operands, out=[x.elements] * len(call.operator.outputs))
    return [relabelled(call.builder, part, call.out_like(x, at)) for at, part in enumerate(parts)]


@converts("SHAPE")
def _shape(call: Call) -> Value:
    return call.builder.add(Op.SHAPE, call.input())


@converts("RANK")
def _rank(call: Call) -> Value:
    return constant(np.int32(call.rank()))


@converts("BROADCAST_ARGS")
def _broadcast_shapes(call: Call) -> Value:
    return call.builder.add(Op.BROADCAST_ARGS, call.indices(0), call.indices(1))


@converts("RANGE")
def _range(call: Call) -> Value:
    return call.add(Op.RANGE, *call.inputs())


@converts("FILL")
def _fill(call: Call) -> Value:
    value = call.input(1)
    if value.type.dims != ():
        value = call.builder.add(Op.RESHAPE, value, np.zeros(0, np.int32))
    return call.move(Op.BROADCAST_TO, value, call.indices(0))


@converts("RESHAPE")
def _reshape(call: Call) -> Value:
    if call.has(1) and call.input(1).rank in (1, None):
        return call.move(Op.RESHAPE, call.input(), call.indices(1))
    shape = np.asarray(call.option("newShape", ()), np.int32)
    scalar = shape.tolist() == [0]  # An old way to say ().
    return call.move(Op.RESHAPE, call.input(), shape[:0] if scalar else shape)


@converts("SQUEEZE")
def _squeeze(call: Call) -> Value:
    axes = np.asarray(call.option("squeezeDims", ()), np.int32)
    return call.move(Op.SQUEEZE, call.input(), axes if axes.size else None)


@converts("EXPAND_DIMS")
def _expand_dims(call: Call) -> Value:
    return call.move(Op.EXPAND_DIMS, call.input(), call.scalar(call.indices(1)))


@converts("BROADCAST_TO", "TILE", "PAD")
def _with_a_list(call: Call) -> Value:
    if call.has(2):
        return _pad_with_a_value(call)
    return call.move(Op[call.name], call.input(), call.indices(1))


@converts("TRANSPOSE")
def _transpose(call: Call) -> Value:
    return call.move(Op.TRANSPOSE, call.input(), _axes_from_start(call))


@converts("REVERSE_V2")
def _reverse(call: Call) -> Value:
    x, axes = call.input(), call.builder.add(Op.RESHAPE, _axes_from_start(call), [-1])
    if axes.shape is None or axes.shape[0] > MAX_RANK:
        raise Unsupported(f"the number of its axes must be known, and at most {MAX_RANK}")
    for position in range(axes.shape[0]):
        x = call.move(Op.REVERSE, x, call.builder.add(Op.SLICE, axes, [position], [1]))
    return call.as_output(x)


@converts("PADV2")
def _pad_with_a_value(call: Call) -> Value:
    x = call.input()
    if not call.has(2):
        return call.move(Op.PAD, x, call.indices(1))
    value = call.as_output(call.input(2))
    if x.type.code in VALUE_FOR_T:
        value = call.scalar(value, VALUE_FOR_T[x.type.code])
    return call.move(Op.PAD_V2, x, call.indices(1), value)


@converts("MIRROR_PAD")
def _mirror_pad(call: Call) -> Value:
    return call.move(Op.MIRROR_PAD, call.input(), call.indices(1), call.option("mode"))


@converts("CONCATENATION")
def _concatenate(call: Call) -> Value:
    values, axis = call.inputs(), call.option("axis")
    out = call.out_like(values[0])
    if values[0].rank == 0:
        return call.activate(call.builder.add(Op.PACK, 0, values, out=out))
    axis = from_start(axis, call.rank()) if axis < 0 else axis
    return call.activate(call.builder.add(Op.CONCATENATION, values, axis, out=out))


@converts("PACK")
def _pack(call: Call) -> Value:
    out, axis = call.out_like(call.input()), call.option("axis")
    values = [converted_to(call.builder, value, out) for value in call.inputs()]
    axis = from_start(axis, call.rank() + 1) if axis < 0 else axis
    return call.builder.add(Op.PACK, axis, values, out=out)


@converts("SPLIT")
def _split_evenly(call: Call) -> list[Value]:
    x, axis = call.input(1), call.scalar(call.indices(0))
    return _parts(call, Op.SPLIT, x, axis, len(call.operator.outputs))


@converts("SPLIT_V")
def _split_by_sizes(call: Call) -> list[Value]:
    x, axis = call.input(), call.scalar(call.indices(2))
    return _parts(call, Op.SPLIT_V, x, call.indices(1), axis)


@converts("UNPACK")
def _unpack(call: Call) -> list[Value]:
    return _parts(call, Op.UNPACK, call.input(), call.option("axis"))


@converts("DEPTH_TO_SPACE", "SPACE_TO_DEPTH")
def _blocks(call: Call) -> Value:
    return call.move(Op[call.name], call.input(), call.option("blockSize"))


def _as_image(call: Call) -> tuple[Value, Value, Value]:
    """The input, block and margins of a batch operator, with a second spatial axis if need be."""
    x, block, margins, add = call.input(), call.indices(1), call.indices(2), call.builder.add
    if call.source(1).size != 1:
        return x, block, margins
    block, margins = add(Op.CONCATENATION, [block, constant([1])]), add(Op.PAD, margins, _NEW_ROW)
    return add(Op.EXPAND_DIMS, x, 2), block, margins


def _as_before(call: Call, image: Value) -> Value:
    return call.move(Op.SQUEEZE, image, [2]) if call.source(1).size == 1 else image


@converts("SPACE_TO_BATCH_ND")
def _space_to_batch(call: Call) -> Value:
    return _as_before(call, call.move(Op.SPACE_TO_BATCH_ND, *_as_image(call)))


@converts("BATCH_TO_SPACE_ND")
def _batch_to_space(call: Call) -> Value:
    image, block, crops = _as_image(call)
    return _as_before(call, _cropped(call, call.move(Op.BATCH_TO_SPACE_ND, image, block), crops))


def _cropped(call: Call, image: Value, crops: Value) -> Value:
    if crops.data is None:
        add, crops = call.builder.add, call.builder.add(Op.PAD, crops, [(1, 1), (0, 0)])
        before, after = call.builder.add_all(Op.UNPACK, crops, 1, out=[crops.elements] * 2)
        sizes = add(Op.SUB, add(Op.SHAPE, image), add(Op.ADD, before, after))
        return call.move(Op.SLICE, image, before, sizes)
    if crops.data.min() < 0:
        raise Unsupported(f"its crops are {crops.data.tolist()}; none may be negative")
    if not crops.data.any():
        return image
    top, bottom, left, right = crops.data.ravel().tolist()
    ends = [0, -bottom, -right, 0]
    to_the_end = sum(1 << axis for axis, end in enumerate(ends) if not end)
    return call.move(Op.STRIDED_SLICE, image, [0, top, left, 0], ends, [1] * 4, 0, to_the_end)
