"""Comparisons, logic and choices. Every boolean that a step reads is 0 or 1."""

import numpy as np

from nnapi_py.devices.cpu.lowering.rules import NUMBERS, lowers, lowers_movement
from nnapi_py.devices.cpu.lowering.values import BOOL, Values
from nnapi_py.devices.cpu.steps import any_type, elementwise
from nnapi_py.devices.cpu.steps.any_type import Element
from nnapi_py.devices.cpu.steps.elementwise import Scaling
from nnapi_py.devices.cpu.steps.numbers import NO_CLAMP, Affine, Range
from nnapi_py.devices.cpu.units import Unit
from nnapi_py.devices.cpu.views import BYTE, FLOAT, View
from nnapi_py.ir.enums import Op
from nnapi_py.operations.signature import ALL_NUMBERS, ALL_TENSORS, BOOLS
from nnapi_py_native.cpu import lib

_MIRRORED = {Op.GREATER: Op.LESS, Op.GREATER_EQUAL: Op.LESS_EQUAL}
_COMPARISONS = (Op.LESS, Op.LESS_EQUAL, Op.EQUAL, Op.NOT_EQUAL, *_MIRRORED)
_FEWEST_FOR_VECTORS = 16  # They take two steps, which is slow for the condition of a loop.
_AS_THEY_ARE = Scaling(*[Affine(1, 0)] * 3)


@lowers(_COMPARISONS, ALL_NUMBERS | BOOLS)
def compare(values: Values, unit: Unit) -> View:
    program, op, tensors = values.program, unit.node.op, [unit.args["input"], unit.args["other"]]
    if op in _MIRRORED:
        op, tensors = _MIRRORED[op], tensors[::-1]
    if tensors[0].type not in NUMBERS or unit.output.size < _FEWEST_FOR_VECTORS:
        function = getattr(lib, f"FUNCTION_{op.name}")
        return any_type.apply(program, function, list(map(values.real, tensors)), Element(BOOL))
    first, second = (values.dequantized(values.ranked(t, unit.output), t) for t in tensors)
    function = getattr(lib, f"BINARY_{op.name}")
    answers = elementwise.binary(program, function, (first, second), NO_CLAMP)
    return elementwise.convert(program, answers._replace(dtype=FLOAT), BYTE)._replace(dtype=BOOL)


@lowers([Op.LOGICAL_AND, Op.LOGICAL_OR], BOOLS)
def connect(values: Values, unit: Unit) -> View:
    first, second = (
        values.ranked(unit.args[name], unit.output)._replace(dtype=BYTE)
        for name in ("input", "other")
    )
    function = lib.BINARY_MIN if unit.op is Op.LOGICAL_AND else lib.BINARY_MAX
    view = elementwise.binary(values.program, function, (first, second), Range(0, 1), _AS_THEY_ARE)
    return view._replace(dtype=BOOL)


@lowers(Op.LOGICAL_NOT, BOOLS)
def negate(values: Values, unit: Unit) -> View:
    return values.tested(values[unit.args["input"]], np.equal)


@lowers_movement([Op.SELECT, Op.SELECT_V2], ALL_TENSORS)
def select(values: Values, unit: Unit) -> View:
    yes, no = (values.in_units_of(unit.args[name], unit.output) for name in ("input", "other"))
    return any_type.choose(values.program, values[unit.args["condition"]], yes, no)
