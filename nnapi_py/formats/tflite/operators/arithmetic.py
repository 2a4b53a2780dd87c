"""Operators on two or more tensors, element by element."""

import functools
import math
from collections.abc import Callable

from nnapi_py.formats.tflite import views
from nnapi_py.formats.tflite.algebra import (
    absolute,
    add,
    binary,
    clamp,
    divide,
    floor,
    maximum,
    minimum,
    multiply,
    negate,
    polynomial,
    round_half_up,
    select,
    subtract,
)
from nnapi_py.formats.tflite.call import Call, converts
from nnapi_py.formats.tflite.elements import converted_to, to_float
from nnapi_py.formats.tflite.term import Term
from nnapi_py.formats.tflite.wide_integers import checked_for_overflow, whole_by_way_of_floats
from nnapi_py.ir.enums import Op, Type

_COMPARISONS = ("EQUAL", "NOT_EQUAL", "LESS", "LESS_EQUAL", "GREATER", "GREATER_EQUAL")
_SMALLEST_FLOAT = 2.0**-126
# Abramowitz and Stegun 4.4.49: atan(x) / x as a polynomial in x^2, to within 2e-8 from 0 to 1.
_ARCTANGENT_COEFFICIENTS = (
    *(0.0028662257, -0.0161657367, 0.0429096138, -0.0752896400, 0.1065626393),
    *(-0.1420889944, 0.1999355085, -0.3333314528, 1.0),
)


def _is_whole(call: Call) -> bool:
    """Converters give no scale to quantised int16 that is always zero, so one input is no guide."""
    return all(term.code is Type.TENSOR_INT32 for term in call.inputs())


def _numbers(call: Call) -> list[Term]:
    """The inputs, as int32 if they are that, and otherwise as floats."""
    if _is_whole(call):
        return call.inputs()
    return [call.real(position) for position in range(len(call.operator.inputs))]


def _computed(call: Call, formula: Callable[..., Term]) -> Term:
    """Apply a formula whose result may be far larger than its operands."""
    operands = _numbers(call)
    return checked_for_overflow(call, formula(*operands), lambda: formula(*map(to_float, operands)))


@converts("ADD", "SUB", "MUL", "DIV")
def _basic(call: Call) -> Term:
    op = Op[call.name]
    if _is_whole(call):
        if op is Op.DIV:
            return call.activate(_truncating_quotient(*call.inputs()))
        return call.activate(_computed(call, functools.partial(binary, op)))
    if call.is_native(op, 0, 1) and not call.fused_tanh:
        a, b = call.inputs()
        # Android's MUL refuses to make steps finer than the product of those of its inputs.
        if not (op is Op.MUL and a.quantized) or call.out.scale > _step_product(a, b):
            return binary(op, a, b, out=call.out, activation=call.fuse)
    return call.finish(binary(op, call.real(0), call.real(1), activation=call.fuse))


def _step_product(a: Term, b: Term) -> float:
    """With a margin, since Android multiplies in float32."""
    return a.elements.scale * b.elements.scale * (1 + 2**-22)


def _truncating_quotient(a: Term, b: Term) -> Term:
    sign = multiply(clamp(a, -1, 1), clamp(b, -1, 1))
    return multiply(divide(absolute(a), absolute(b)), sign)


def _floor_quotient(a: Term, b: Term) -> Term:
    quotient = divide(a, b)
    return quotient if a.code is Type.TENSOR_INT32 else floor(quotient)


@converts("FLOOR_DIV")
def _floor_div(call: Call) -> Term:
    return _floor_quotient(*_numbers(call))


@converts("FLOOR_MOD")
def _floor_mod(call: Call) -> Term:
    a, b = _numbers(call)
    return subtract(a, multiply(_floor_quotient(a, b), b))


@converts("SQUARE")
def _square(call: Call) -> Term:
    return _computed(call, lambda x: multiply(x, x))


@converts("SQUARED_DIFFERENCE")
def _squared_difference(call: Call) -> Term:
    def formula(a: Term, b: Term) -> Term:
        difference = subtract(a, b)
        return multiply(difference, difference)

    return _computed(call, formula)


@converts("ADD_N")
def _add_n(call: Call) -> Term:
    return _computed(call, lambda *terms: functools.reduce(add, terms))


@converts("POW")
def _power(call: Call) -> Term:
    result = binary(Op.POW, call.real(0), call.real(1))
    return whole_by_way_of_floats(call, round_half_up(result)) if _is_whole(call) else result


@converts("ATAN2")
def _angle(call: Call) -> Term:
    """Find the angle in the first eighth of the circle, and reflect it into place."""
    y, x = call.real(0), call.real(1)
    height, width = absolute(y), absolute(x)
    slope = divide(minimum(height, width), maximum(maximum(height, width), _SMALLEST_FLOAT))
    square = multiply(slope, slope)
    angle = multiply(polynomial(square, _ARCTANGENT_COEFFICIENTS), slope)
    angle = select(binary(Op.GREATER, height, width), subtract(math.pi / 2, angle), angle)
    angle = select(binary(Op.LESS, x, 0.0), subtract(math.pi, angle), angle)
    return select(binary(Op.LESS, y, 0.0), negate(angle), angle)


@converts("MAXIMUM", "MINIMUM", "PRELU", "LOGICAL_AND", "LOGICAL_OR")
def _plain(call: Call) -> Term:
    op = Op[call.name]
    if call.is_native(op, 0, 1):
        return binary(op, call.input(0), call.input(1), out=call.out)
    return binary(op, call.real(0), call.real(1))


@converts(*_COMPARISONS)
def _compare(call: Call) -> Term:
    return binary(Op[call.name], call.input(0), call.input(1))


@converts("SELECT", "SELECT_V2")
def _select(call: Call) -> Term:
    condition, first, second = call.inputs()
    if call.name == "SELECT" and condition.rank == 1 < first.rank:
        # The older operator lines a vector up with the first axis, not the last.
        condition = views.reshape(condition, condition.shape + (1,) * (first.rank - 1))
    return select(condition, converted_to(first, call.out), converted_to(second, call.out))
