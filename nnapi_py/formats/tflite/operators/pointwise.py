"""Operators on one tensor, element by element, and those that change its type."""

import math

import numpy as np

from nnapi_py.formats.tflite import weights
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
    zeros_like,
)
from nnapi_py.formats.tflite.call import Call, converts
from nnapi_py.formats.tflite.elements import INT32, converted_to, pointwise, to_float
from nnapi_py.formats.tflite.records import Unsupported
from nnapi_py.formats.tflite.term import Term
from nnapi_py.formats.tflite.wide_integers import checked_for_overflow
from nnapi_py.ir.dtypes import ELEMENTS
from nnapi_py.ir.enums import Op, Type
from nnapi_py.operations.signature import FLOATS

_SAME_NAME = (
    "ABS",
    "ELU",
    "EXP",
    "FLOOR",
    "LOG",
    "LOGICAL_NOT",
    "LOGISTIC",
    "NEG",
    "RELU",
    "RELU6",
)
# Abramowitz and Stegun 7.1.26, which gives erfc to within 1.5e-7.
_ERFC_STRETCH = 0.3275911
_ERFC_COEFFICIENTS = (1.061405429, -1.453152027, 1.421413741, -0.284496736, 0.254829592, 0.0)


@converts(*_SAME_NAME, "RELU_N1_TO_1", "SIN", "SQRT", "TANH")
def _plain(call: Call) -> Term:
    op = Op.RELU1 if call.name == "RELU_N1_TO_1" else Op[call.name]
    if call.name.startswith("RELU") and call.input().elements != call.out:
        return pointwise(op, call.real())  # Its bounds may lie between two steps of the input.
    return pointwise(op, call.operand_for(op))


@converts("HARD_SWISH", "RSQRT")
def _rescaling(call: Call) -> Term:
    op = Op[call.name]
    if call.is_native(op, 0):
        return pointwise(op, call.input(), out=call.out)
    return pointwise(op, call.real())


@converts("RELU_0_TO_1")
def _unit_clamp(call: Call) -> Term:
    return clamp(call.real(), 0.0, 1.0)


@converts("LEAKY_RELU")
def _leaky_relu(call: Call) -> Term:
    x, alpha = call.input(), call.option("alpha", 0.0)
    if not (x.quantized and call.is_native(Op.PRELU, 0)):
        return binary(Op.PRELU, call.real(), alpha)
    # One step from the middle of the range, and a step is as large as alpha.
    middle = int(np.iinfo(ELEMENTS[x.code].dtype).min) + 128
    elements = x.elements._replace(scale=abs(alpha) or 1.0, zero_point=middle)
    return binary(
        Op.PRELU, x, call.scope.constant(middle + int(np.sign(alpha)), elements), out=call.out
    )


@converts("GELU")
def _gelu(call: Call) -> Term:
    x = call.real()
    square = multiply(x, x)
    if call.option("approximate"):
        # (1 + tanh(u)) / 2 is the logistic function of 2u.
        factor = 2 * math.sqrt(2 / math.pi)
        inner = multiply(x, add(multiply(square, 0.044715 * factor), factor))
        return multiply(x, pointwise(Op.LOGISTIC, inner))
    # x * P(x) is relu(x) - |x| * erfc(|x| / sqrt(2)) / 2.
    size = absolute(x)
    t = divide(1.0, add(multiply(size, _ERFC_STRETCH / math.sqrt(2)), 1.0))
    series = polynomial(t, [coefficient / 2 for coefficient in _ERFC_COEFFICIENTS])
    tail = multiply(series, pointwise(Op.EXP, multiply(square, -0.5)))
    return subtract(pointwise(Op.RELU, x), multiply(size, tail))


@converts("CEIL")
def _ceil(call: Call) -> Term:
    return negate(floor(negate(call.real())))


@converts("ROUND")
def _round(call: Call) -> Term:
    """Halves go to the even neighbour."""
    x = call.real()
    below = floor(x)
    fraction = subtract(x, below)
    even = multiply(floor(multiply(add(below, 1.0), 0.5)), 2.0)
    nearest = select(binary(Op.GREATER, fraction, 0.5), add(below, 1.0), below)
    return select(binary(Op.EQUAL, fraction, 0.5), even, nearest)


@converts("COS")
def _cosine(call: Call) -> Term:
    """1 - 2 sin(x/2)^2, since adding a quarter turn to a large angle would lose its low bits."""
    sine = pointwise(Op.SIN, multiply(call.real(), 0.5))
    return subtract(1.0, multiply(multiply(sine, sine), 2.0))


@converts("SIGN")
def _sign(call: Call) -> Term:
    x = call.input()
    if x.code is Type.TENSOR_INT32:
        return clamp(x, -1, 1)
    bounded = clamp(to_float(x), -1.0, 1.0)
    return subtract(floor(minimum(bounded, 0.0)), floor(negate(maximum(bounded, 0.0))))


@converts("ZEROS_LIKE")
def _zeros_like(call: Call) -> Term:
    return zeros_like(call.input())


@converts("QUANTIZE", "DENSIFY")
def _same_numbers(call: Call) -> Term:
    """Every result is converted to the elements that the file declares, which is all these do."""
    return call.input()


@converts("DEQUANTIZE")
def _dequantize(call: Call) -> Term:
    return call.real()


@converts("FAKE_QUANT")
def _fake_quantize(call: Call) -> Term:
    """Round to a grid that is shifted so that zero lies on it."""
    first, last = int(call.option("narrowRange")), 2 ** min(call.option("numBits"), 32) - 1
    step = (call.option("max") - call.option("min")) / (last - first)
    zero = min(max(math.floor(first - call.option("min") / step + 0.5), first), last)
    steps = clamp(divide(call.real(), step), first - zero, last - zero)
    return multiply(round_half_up(steps), step)


@converts("CAST")
def _cast(call: Call) -> Term:
    """It converts the stored elements, whatever their scale."""
    source, target, x = call.source(0), call.target(), call.input()
    if source.dtype == target.dtype and x.elements == call.out:
        return x
    if weights.is_quantized(target):
        raise Unsupported("it casts to a quantised tensor")
    if x.code is Type.TENSOR_QUANT8_ASYMM:
        x = pointwise(Op.CAST, x, out=call.out if call.out.code in FLOATS else INT32)
    elif weights.is_quantized(source) and source.dtype in ("int8", "int16"):
        scale, zero_point = weights.scale_and_zero_point(source)
        x = round_half_up(add(divide(to_float(x), scale), zero_point))
    if "int" not in target.dtype:
        return x
    whole, bounds = converted_to(x, INT32), np.iinfo(target.dtype)
    if bounds.bits >= 32:
        return checked_for_overflow(call, whole, lambda: x) if x.code in FLOATS else whole
    # A narrow integer keeps the low bits.
    span = 2**bounds.bits
    return subtract(whole, multiply(divide(subtract(whole, int(bounds.min)), span), span))
