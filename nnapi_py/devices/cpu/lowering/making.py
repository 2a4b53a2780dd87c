"""Operations whose results follow from shapes and parameters alone, but were not folded."""

import numpy as np

from nnapi_py.devices.cpu.lowering.rules import lowers_movement
from nnapi_py.devices.cpu.lowering.values import Values
from nnapi_py.devices.cpu.steps.any_type import INDEX
from nnapi_py.devices.cpu.steps.copying import fill
from nnapi_py.devices.cpu.units import Unit
from nnapi_py.devices.cpu.views import View
from nnapi_py.ir.enums import Op, Type
from nnapi_py.operations.evaluation import evaluate
from nnapi_py.operations.signature import ALL_FLOATS, ALL_INTS, ALL_TENSORS, FLOATS, INTS

_MEASURED = ALL_TENSORS | {Type.TENSOR_QUANT8_SYMM, Type.TENSOR_QUANT16_ASYMM}


@lowers_movement([Op.SHAPE, Op.RANK], _MEASURED)
def measure(values: Values, unit: Unit) -> View:
    shape = unit.args["input"].shape
    return values.program.constant(np.array(shape if unit.op is Op.SHAPE else [len(shape)], INDEX))


@lowers_movement(Op.FILL, FLOATS | INTS)
def filled(values: Values, unit: Unit) -> View:
    result = values.program.plain((unit.output.size,), unit.output.dtype)
    fill(values.program, result, unit.args["value"])
    return values.held(result)


@lowers_movement(Op.RANGE, ALL_FLOATS | ALL_INTS)
def count(values: Values, unit: Unit) -> View:
    return values[unit.output.holding(evaluate(unit.node, {})[0])]
