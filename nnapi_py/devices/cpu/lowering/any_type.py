"""Elementwise operations in the types and the functions that have no vector kernel."""

import math

import numpy as np

from nnapi_py.devices.cpu.lowering.rules import lowers, lowers_other_types
from nnapi_py.devices.cpu.lowering.values import Values, real_element, stored_element
from nnapi_py.devices.cpu.steps import any_type
from nnapi_py.devices.cpu.steps.any_type import Demand, Element, Numbers, number, parts_of
from nnapi_py.devices.cpu.units import Unit, stored_clamp
from nnapi_py.devices.cpu.views import FLOAT, View
from nnapi_py.ir.enums import Fuse, Op
from nnapi_py.operations.signature import (
    ALL_FLOATS,
    ALL_INTS,
    ALL_NUMBERS,
    ALL_REALS,
    COMPLEX,
    FLOATS,
    INTS,
    QUANT8,
)
from nnapi_py.operations.tensor import Tensor
from nnapi_py_native.cpu import lib

_OF_NUMBERS = [Op[name] for name in "ADD SUB MUL POW FLOOR_DIV FLOOR_MOD ABS NEG SIGN".split()]  # noqa: SIM905
_OF_REALS = [Op[name] for name in "PRELU ELU FLOOR EXP LOG SQRT RSQRT SIN COS".split()]  # noqa: SIM905
_ACTIVATIONS = (Op.TANH, Op.LOGISTIC, Op.HARD_SWISH)
_OF_FLOATS = (Op.ATAN2, Op.CEIL, Op.ROUND, Op.ROUND_TO_BFLOAT16)
_OF_BITS = (Op.BITWISE_AND, Op.BITWISE_XOR, Op.LEFT_SHIFT, Op.RIGHT_SHIFT)
_RENAMED = {
    Op.MAXIMUM: "MAX",
    Op.MINIMUM: "MIN",
    Op.TRUNCATE_DIV: "DIV",
    Op.BITWISE_AND: "AND",
    Op.BITWISE_XOR: "XOR",
}


def _function(unit: Unit) -> int:
    op = unit.node.op
    if op is Op.DIV and unit.output.type in INTS:
        return int(lib.FUNCTION_FLOOR_DIV)
    return int(getattr(lib, f"FUNCTION_{_RENAMED.get(op, op.name)}"))


def _operands(unit: Unit) -> list[Tensor]:
    return [t for name, t in unit.args.items() if isinstance(t, Tensor) and name != "output"]


def _demand(unit: Unit) -> Demand | None:
    if unit.op in (Op.TRUNCATE_DIV, Op.FLOOR_DIV, Op.FLOOR_MOD) and unit.output.dtype.kind != "f":
        problem = "holds 0; an integer cannot be divided by it"
        return Demand(lib.DEMAND_NOT_ZERO, unit.failure("other", problem))
    if unit.op is Op.POW and unit.output.type in ALL_INTS:
        problem = "holds a negative integer; it must not"
        return Demand(lib.DEMAND_NOT_NEGATIVE, unit.failure("exponent", problem))
    return None


def _between(values: Values, x: Numbers, bounds: tuple[float, float], element: Element) -> View:
    """The bounds are numbers that `x` can hold, or infinite."""
    program, (low, high) = values.program, bounds
    dtype = np.float64 if x.element.domain == lib.DOMAIN_REAL else x.view.dtype.type
    if low > -math.inf and high < math.inf:
        between = Element(FLOAT) if x.scale else x.element
        raised = any_type.apply(
            program, lib.FUNCTION_MAX, [x, number(program, low, dtype)], between
        )
        x, low = Numbers(raised), -math.inf
    function, bound = (lib.FUNCTION_MAX, low) if low > -math.inf else (lib.FUNCTION_MIN, high)
    if bound == math.inf:
        return any_type.convert(program, x, element)
    return any_type.apply(program, function, [x, number(program, bound, dtype)], element)


@lowers_other_types([*_OF_NUMBERS, Op.MAXIMUM, Op.MINIMUM], ALL_NUMBERS)
@lowers_other_types([*_OF_REALS, *_ACTIVATIONS], ALL_REALS)
@lowers_other_types(Op.DIV, ALL_REALS | INTS)
@lowers(_OF_FLOATS, ALL_FLOATS)
@lowers(Op.TRUNCATE_DIV, ALL_INTS)
def on_numbers(values: Values, unit: Unit) -> View:
    program, output = values.program, unit.output
    operands = [values.real(tensor) for tensor in _operands(unit)]
    if unit.op is Op.ELU:
        operands.append(number(program, unit.args["alpha"]))
    view = any_type.apply(program, _function(unit), operands, real_element(output), _demand(unit))
    if unit.clamp == stored_clamp(Fuse.NONE, output):
        return view
    return _between(values, Numbers(view), unit.clamp, Element(view.dtype))


@lowers(_OF_BITS, ALL_INTS | QUANT8)
def on_bits(values: Values, unit: Unit) -> View:
    operands = [values.stored(tensor) for tensor in _operands(unit)]
    program = values.program
    if unit.op is Op.RIGHT_SHIFT:
        most = number(program, 8 * unit.output.dtype.itemsize - 1, np.int64)
        distances = any_type.apply(program, lib.FUNCTION_MIN, [operands[1], most], most.element)
        operands[1] = Numbers(distances)
    return any_type.apply(program, _function(unit), operands, stored_element(unit.output))


@lowers_other_types([Op.RELU, Op.RELU1, Op.RELU6], ALL_REALS)
def relu(values: Values, unit: Unit) -> View:
    tensor = unit.args["input"]
    x = values.stored(tensor)
    return _between(values, x, stored_clamp(unit.params, tensor), x.element)


@lowers_other_types(Op.CLAMP, ALL_NUMBERS)
def clamp(values: Values, unit: Unit) -> View:
    tensor, low, high = (unit.args[name] for name in ("input", "low", "high"))
    if tensor.type in ALL_INTS:
        limits = np.iinfo(tensor.dtype)
        low, high = (int(min(max(bound, limits.min), limits.max)) for bound in (low, high))
    return _between(values, values.real(tensor), (low, high), real_element(unit.output))


@lowers(Op.FAKE_QUANT, FLOATS)
def fake_quantize(values: Values, unit: Unit) -> View:
    """Each step rounds to float32, as the reference's do."""
    program, step, single = values.program, np.float32(unit.args["step"]), Element(FLOAT)
    low, high = (float(np.float32(unit.args[name]) * step) for name in ("lowest", "highest"))
    view = _between(values, values.real(unit.args["input"]), (low, high), single)
    for function, *others in (
        (lib.FUNCTION_SUB, low),
        (lib.FUNCTION_MUL, 1 / step),
        (lib.FUNCTION_ROUND_AWAY,),
        (lib.FUNCTION_MUL, step),
        (lib.FUNCTION_ADD, low),
    ):
        operands = [Numbers(view), *(number(program, float(other)) for other in others)]
        view = any_type.apply(program, function, operands, single)
    return view


@lowers([Op.REAL, Op.IMAG], COMPLEX)
def part(values: Values, unit: Unit) -> View:
    return parts_of(values[unit.args["input"]])[unit.op is Op.IMAG].view


@lowers(Op.COMPLEX_ABS, COMPLEX)
def magnitude(values: Values, unit: Unit) -> View:
    parts = parts_of(values[unit.args["input"]])
    return any_type.apply(values.program, lib.FUNCTION_HYPOT, parts, real_element(unit.output))


@lowers(Op.MUL, COMPLEX)
def complex_product(values: Values, unit: Unit) -> View:
    program, wide = values.program, Element(np.dtype(np.float64))
    (a, b), (c, d) = (parts_of(values[tensor]) for tensor in _operands(unit))
    result = program.plain(unit.output.shape or (1,), unit.output.dtype)
    real, imaginary = parts_of(result)
    for function, pairs, target in (
        (lib.FUNCTION_SUB, [(a, c), (b, d)], real),
        (lib.FUNCTION_ADD, [(a, d), (b, c)], imaginary),
    ):
        terms = [Numbers(any_type.apply(program, lib.FUNCTION_MUL, pair, wide)) for pair in pairs]
        any_type.apply_into(program, function, terms, target)
    return result
