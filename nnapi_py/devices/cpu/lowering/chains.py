"""Float functions for which a few vector steps are much faster than one generic step."""

import numpy as np

from nnapi_py.devices.cpu.lowering import along_rows, any_type
from nnapi_py.devices.cpu.lowering.rules import lowers
from nnapi_py.devices.cpu.lowering.values import Values
from nnapi_py.devices.cpu.program import Program
from nnapi_py.devices.cpu.steps import elementwise, rows
from nnapi_py.devices.cpu.steps.numbers import NO_CLAMP, Affine, Range
from nnapi_py.devices.cpu.units import Unit
from nnapi_py.devices.cpu.views import FLOAT, View
from nnapi_py.ir.enums import Op
from nnapi_py.operations.signature import FLOATS
from nnapi_py_native.cpu import lib


def _combine(
    program: Program, function: int, x: View, y: View | float, clamp: Range = NO_CLAMP
) -> View:
    second = y if isinstance(y, View) else program.constant(np.full((1,) * len(x.shape), y, FLOAT))
    return elementwise.binary(program, function, (x, second), clamp)


@lowers(Op.ELU, FLOATS)
def elu(values: Values, unit: Unit) -> View:
    """exp(x) - 1 is -2t / (t + 1) with t = tanh(-x / 2), which keeps its digits near 0."""
    program, x, alpha = values.program, values[unit.args["input"]], unit.args["alpha"]
    if not 0 < alpha < 1e30:
        return any_type.on_numbers(values, unit)
    halves = _combine(program, lib.BINARY_MUL, x, -0.5, Range(0, np.inf))
    t = elementwise.unary(program, lib.UNARY_TANH, halves)
    ratio = _combine(program, lib.BINARY_DIV, t, _combine(program, lib.BINARY_ADD, t, 1))
    below = _combine(program, lib.BINARY_MUL, ratio, -2 * alpha)
    above = elementwise.unary(program, lib.UNARY_CLAMP, x, Range(0, np.inf))
    return _combine(program, lib.BINARY_ADD, above, below)


@lowers(Op.POW, FLOATS)
def power(values: Values, unit: Unit) -> View:
    exponent = unit.args["exponent"]
    if exponent.value is None or exponent.size > 1 or exponent.data.item() not in (2, 3, 4):
        return any_type.on_numbers(values, unit)
    result = x = values[unit.args["input"]]
    for _ in range(int(exponent.data.item()) - 1):
        result = _combine(values.program, lib.BINARY_MUL, result, x)
    return result


@lowers(Op.LOG_SOFTMAX, FLOATS)
def log_softmax(values: Values, unit: Unit) -> View:
    program, x, axis, same = values.program, values[unit.args["input"]], unit.params, Affine(1, 0)
    if unit.args["beta"] != 1:
        return along_rows.softmax(values, unit)
    largest = rows.reduce(program, lib.REDUCE_MAX, x, axis, same)
    shifted = _combine(program, lib.BINARY_SUB, x, largest)
    powers = elementwise.unary(program, lib.UNARY_EXP, shifted)
    sums = rows.reduce(program, lib.REDUCE_SUM, powers, axis, same)
    return _combine(
        program, lib.BINARY_SUB, shifted, elementwise.unary(program, lib.UNARY_LOG, sums)
    )
