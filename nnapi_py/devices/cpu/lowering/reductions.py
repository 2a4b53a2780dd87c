"""Operations along axes: means and other reductions, arg-max and softmax."""

import math

from nnapi_py.devices.cpu.lowering.rules import lowers
from nnapi_py.devices.cpu.lowering.values import Values
from nnapi_py.devices.cpu.steps import layouts, planes, rows
from nnapi_py.devices.cpu.steps.numbers import Affine, WindowAxis
from nnapi_py.devices.cpu.units import Unit, zero_point
from nnapi_py.devices.cpu.views import View
from nnapi_py.ir.enums import Op
from nnapi_py.operations.node import Node
from nnapi_py.operations.signature import FLOATS
from nnapi_py_native.cpu import lib

_REDUCTIONS = {
    Op.MEAN: lib.REDUCE_SUM,
    Op.REDUCE_SUM: lib.REDUCE_SUM,
    Op.REDUCE_MAX: lib.REDUCE_MAX,
    Op.REDUCE_MIN: lib.REDUCE_MIN,
}
_AS_POOLS = {Op.MEAN: lib.REDUCE_MEAN, Op.REDUCE_MAX: lib.REDUCE_MAX}
_LONGEST_ROW = 2**24  # The arg-max kernel counts in float32.


@lowers([Op.MEAN, Op.REDUCE_MAX, Op.REDUCE_MIN])
@lowers(Op.REDUCE_SUM, FLOATS)
def reduce(values: Values, unit: Unit) -> View:
    program, view, op = values.program, values[unit.args["input"]], unit.node.op
    reduced = [axis for axis in view.order if axis in unit.params.axes]
    kept = [axis for axis in range(len(view.shape)) if axis not in reduced]
    count = math.prod(view.shape[axis] for axis in reduced)
    if op in _AS_POOLS and view.blocking and reduced and _is_last(view, view.blocking.axis, kept):
        channel = view.blocking.axis
        others = [axis for axis in kept if axis != channel]
        width = view.shape[reduced[-1]]
        shape = (
            view.size // count // view.shape[channel],
            count // width,
            width,
            view.shape[channel],
        )
        image = layouts.reshaped(program, view.transposed([*others, *reduced, channel]), shape)
        window = (WindowAxis(shape[1], 1, shape[1]), WindowAxis(width, 1, width))
        return planes.pool(program, _AS_POOLS[op], image, window, unit.clamp)
    table = layouts.reshaped(program, view.transposed(kept + reduced), (view.size // count, count))
    scaling = Affine(1, 0)
    if op is Op.MEAN:
        scaling = Affine(1 / count, planes.TIE_BREAKER if unit.output.quantized else 0)
    return rows.reduce(program, _REDUCTIONS[op], table, 1, scaling)


def _is_last(view: View, axis: int, among: list[int]) -> bool:
    return axis in among and all(view.shape[other] == 1 for other in among if other > axis)


def _row_too_long(node: Node) -> str | None:
    if node.args["input"].shape[node.params.axis] >= _LONGEST_ROW:
        return f"its axis has {_LONGEST_ROW} elements or more"
    return None


@lowers([Op.ARGMAX, Op.ARGMIN], unless=_row_too_long)
def arg_extreme(values: Values, unit: Unit) -> View:
    reduction = lib.REDUCE_MAX if unit.op is Op.ARGMAX else lib.REDUCE_MIN
    return rows.arg_extreme(values.program, reduction, values[unit.args["input"]], unit.params.axis)


@lowers(Op.SOFTMAX)
def softmax(values: Values, unit: Unit) -> View:
    tensor, scale, result = unit.args["input"], unit.args["beta"], Affine(1, 0)
    if tensor.quantized:
        scale, result = scale * tensor.scale, Affine(1 / unit.output.scale, zero_point(unit.output))
    # As float32, the scale must be neither zero nor infinite: either would make a NaN.
    scale = min(max(scale, 1e-37), 1e37)
    return rows.softmax(values.program, values[tensor], unit.params, scale, result)
