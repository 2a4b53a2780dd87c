"""Attention, layer and RMS normalisation, and GELU."""

import numpy as np

from nnapi_py.devices.cpu.lowering.rules import lowers
from nnapi_py.devices.cpu.lowering.values import Values
from nnapi_py.devices.cpu.program import Kernel, Work
from nnapi_py.devices.cpu.steps import attention, elementwise, layouts
from nnapi_py.devices.cpu.steps.linear import as_rows
from nnapi_py.devices.cpu.units import Unit
from nnapi_py.devices.cpu.views import FLOAT, View
from nnapi_py.ir.dtypes import Shape
from nnapi_py.ir.enums import Op, Type
from nnapi_py.operations.signature import FLOATS
from nnapi_py_native.cpu import lib

ROW_NORM = Kernel("row_norm", "struct row_norm", exact=True, in_place=True, label="normalize")


@lowers(Op.GELU)
def gelu(values: Values, unit: Unit) -> View:
    x = unit.args["input"]
    function = lib.UNARY_GELU_BY_TANH if unit.args["approximate"] else lib.UNARY_GELU
    result = elementwise.unary(values.program, function, values.dequantized(values[x], x))
    return values.quantized(result, unit.output)


@lowers((Op.LAYER_NORM, Op.RMS_NORM), FLOATS)
def normalize_rows(values: Values, unit: Unit) -> View:
    program, x, centered = values.program, unit.args["input"], unit.op is Op.LAYER_NORM
    length = x.shape[-1]
    count = x.size // length
    rows = as_rows(program, layouts.reshaped(program, values[x], (count, length)))

    def along_a_row(name: str) -> View:
        view = layouts.reshaped(program, values[unit.args[name]], (unit.args[name].size,))
        return as_rows(program, view.broadcast((length,)))

    operands = {"weights": along_a_row("gain"), "output": program.plain((count, length), FLOAT)}
    if centered:
        operands["bias"] = along_a_row("offset")
    fields = {
        "length": length,
        "centered": centered,
        "epsilon": unit.args["epsilon"],
        "input_stride": rows.strides[0],
    }
    work = Work(count, count * (4 * program.target.blocks(length) + 60))
    program.emit(ROW_NORM, fields, work, input=rows, **operands)
    return operands["output"]


@lowers(Op.ATTENTION, frozenset({Type.TENSOR_FLOAT32}))
def attend(values: Values, unit: Unit) -> View:
    args, batches = unit.args, unit.output.shape[:-2]
    query = _matrices(values, unit, "query", batches, 0)
    key, value = (_matrices(values, unit, n, batches, args["repeats"]) for n in ("key", "value"))
    mask = None
    if given := args["mask"]:
        keeps = lib.MASK_KEEPS_FALSE if args["mask_hides"] else lib.MASK_KEEPS_TRUE
        kind = keeps if given.dtype == np.bool_ else lib.MASK_ADDED
        mask = attention.Mask(values[given], unit.params, kind, args["fill"])
    return attention.attend(values.program, query, key, value, mask, args["scale"])


def _matrices(values: Values, unit: Unit, name: str, batches: Shape, repeats: int) -> View:
    """One for each of the batches, without a copy."""
    view = values[unit.args[name]].unblocked()
    view = layouts.as_plain(values.program, view) if view.blocking else view
    *own, rows, columns = view.shape
    *strides, down, across = view.strides
    if unit.args[f"transpose_{name}"]:
        rows, columns, down, across = columns, rows, across, down
    if repeats:
        batches, strides = (*own, repeats), [*strides, 0]
    else:
        strides = [stride * (size > 1) for size, stride in zip(own, strides, strict=True)]
        strides = [0] * (len(batches) - len(own)) + strides
    return view._replace(shape=(*batches, rows, columns), strides=(*strides, down, across))
