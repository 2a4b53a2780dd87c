"""Steps that work along one axis: softmax, arg-max and reductions."""

from typing import Any

import numpy as np

from nnapi_py.devices.cpu.program import Kernel, Program, Work
from nnapi_py.devices.cpu.steps import layouts
from nnapi_py.devices.cpu.steps.numbers import Affine
from nnapi_py.devices.cpu.views import BYTE, Blocking, DType, View, put

SOFTMAX = Kernel("softmax", "struct rows")
ARG_EXTREME = Kernel("arg_extreme", "struct rows")
REDUCE = Kernel("reduce_rows", "struct rows", label="reduce")


_SHORT_ROW_BLOCKS = 3


def _work(program: Program, fields: dict[str, Any], cycles_per_vector: int) -> Work:
    target, count = program.target, fields["count"]
    blocks = target.blocks(fields["length"])
    vectors = blocks * target.lanes if fields["transposed"] else blocks
    return Work(
        target.blocks(count), count * (blocks + 1) * cycles_per_vector, vectors * 4 * target.lanes
    )


def _as_rows(program: Program, view: View, axis: int) -> tuple[View, list[int], dict[str, Any]]:
    """The view with the axis in vectors, the order of its axes, and the fields for reading it."""
    order = [*(other for other in view.order if other != axis), axis]
    length, lanes = view.shape[axis], program.target.lanes
    pixel = lanes * view.dtype.itemsize
    if view.blocking and view.blocking.axis == axis:
        view = layouts.as_blocked(program, view, order)
        strides = (pixel, view.block_stride)
    else:
        view = layouts.in_arena(program, layouts.as_plain(program, view, order))
        strides = (length * view.dtype.itemsize, pixel)
    fields = {
        "count": view.size // length,
        "length": length,
        "transposed": length <= _SHORT_ROW_BLOCKS * lanes and view.size >= length * lanes,
        "quantized": view.dtype == BYTE,
        "input_row_stride": strides[0],
        "input_block_stride": strides[1],
    }
    return view, order, fields


def softmax(program: Program, view: View, axis: int, input_scale: float, result: Affine) -> View:
    view, order, fields = _as_rows(program, view, axis)
    lanes, item = program.target.lanes, view.dtype.itemsize
    blocks = program.target.blocks(view.shape[axis])
    if view.blocking:
        output = program.blocked(view.shape, view.dtype, order)
        row_stride = lanes * item
    else:  # Plain rows, each with room for its last vector.
        roomy = program.plain(put(view.shape, axis, blocks * lanes), view.dtype, order)
        output = roomy._replace(shape=view.shape, blocking=Blocking(axis, lanes, lanes * item))
        row_stride = blocks * lanes * item
    fields |= {
        "output_row_stride": row_stride,
        "output_block_stride": output.block_stride,
        "input_scale": input_scale,
        "result": result,
    }
    work = _work(program, fields, 10)
    program.emit(SOFTMAX, fields, work, input=view, output=output)
    return output if view.blocking else output.unblocked()


def _one_per_row(
    program: Program, kernel: Kernel, view: View, axis: int, dtype: DType, **extra: Any
) -> View:
    view, order, fields = _as_rows(program, view, axis)
    output = program.plain(put(view.shape, axis, 1), dtype, order)
    fields |= {"output_row_stride": dtype.itemsize, **extra}
    work = _work(program, fields, 3)
    program.emit(kernel, fields, work, input=view, output=output)
    output.storage.exact = True
    return output


def arg_extreme(program: Program, reduction: int, view: View, axis: int) -> View:
    return _one_per_row(program, ARG_EXTREME, view, axis, np.dtype(np.int32), reduction=reduction)


def reduce(program: Program, reduction: int, view: View, axis: int, result: Affine) -> View:
    dtype = layouts.arena_dtype(view)
    return _one_per_row(program, REDUCE, view, axis, dtype, reduction=reduction, result=result)
