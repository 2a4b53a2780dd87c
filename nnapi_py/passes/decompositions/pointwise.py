"""Functions of one or two elements, from those that NNAPI has."""

import math

import numpy as np

from nnapi_py.builder import Value
from nnapi_py.builder.conversion import FLOAT32, relabelled
from nnapi_py.ir.enums import Op, Type
from nnapi_py.operations.wide.unary import ERFC_COEFFICIENTS, ERFC_STRETCH, GELU_CUBIC
from nnapi_py.passes.parts import INT32, Inexpressible, Parts, decomposes

_SMALLEST_FLOAT, _LARGE_FLOAT = 2.0**-126, 2.0**126
# Abramowitz and Stegun 4.4.49: atan(x) / x as a polynomial in x^2, to within 2e-8 from 0 to 1.
_ARCTANGENT_COEFFICIENTS = (
    *(0.0028662257, -0.0161657367, 0.0429096138, -0.0752896400, 0.1065626393),
    *(-0.1420889944, 0.1999355085, -0.3333314528, 1.0),
)


@decomposes(Op.GELU)
def _gelu(p: Parts) -> Value:
    x = p.real()
    square = p.multiply(x, x)
    if p["approximate"]:
        # (1 + tanh(u)) / 2 is the logistic function of 2u.
        factor = 2 * math.sqrt(2 / math.pi)
        inner = p.multiply(x, p.add(p.multiply(square, GELU_CUBIC * factor), factor))
        return p.multiply(x, p.op(Op.LOGISTIC, inner))
    # x * P(x) is relu(x) - |x| * erfc(|x| / sqrt(2)) / 2.
    size = p.op(Op.ABS, x)
    t = p.divide(1.0, p.add(p.multiply(size, ERFC_STRETCH / math.sqrt(2)), 1.0))
    series = p.polynomial(t, [coefficient / 2 for coefficient in ERFC_COEFFICIENTS])
    tail = p.multiply(series, p.op(Op.EXP, p.multiply(square, -0.5)))
    return p.subtract(p.op(Op.RELU, x), p.multiply(size, tail))


@decomposes(Op.CLAMP)
def _clamp(p: Parts) -> Value:
    x = p.real()
    for op, bound in ((Op.MAXIMUM, p["low"]), (Op.MINIMUM, p["high"])):
        if x.dtype.kind == "f" and math.isfinite(bound):
            x = p.op(op, x, bound)
        elif abs(bound) < 2**31 and np.iinfo(x.dtype).min < bound:
            x = p.op(op, x, int(bound))
        elif math.isfinite(bound) and bound > 0:
            p.note("integers wider than 32 bits are computed in int32")
    return x


@decomposes(Op.CEIL)
def _ceil(p: Parts) -> Value:
    return p.op(Op.NEG, p.floor(p.op(Op.NEG, p["input"])))


@decomposes(Op.ROUND)
def _round(p: Parts) -> Value:
    below = p.floor(p["input"])
    fraction, above = p.subtract(p["input"], below), p.add(below, 1.0)
    even = p.multiply(p.floor(p.multiply(above, 0.5)), 2.0)
    nearest = p.select(p.op(Op.GREATER, fraction, 0.5), above, below)
    return p.select(p.op(Op.EQUAL, fraction, 0.5), even, nearest)


@decomposes(Op.ROUND_TO_BFLOAT16)
def _round_to_bfloat16(p: Parts) -> Value:
    p.note("bfloat16 is computed in float32")
    return p.real()


@decomposes(Op.COS)
def _cosine(p: Parts) -> Value:
    """1 - 2 sin(x/2)^2, since adding a quarter turn to a large angle would lose its low bits."""
    sine = p.op(Op.SIN, p.multiply(p.real(), 0.5))
    return p.subtract(1.0, p.multiply(p.multiply(sine, sine), 2.0))


@decomposes(Op.SIGN, efficient=False)
def _sign(p: Parts) -> Value:
    bounded = p.clamp(p.real(), -1, 1)
    if bounded.dtype.kind != "f":
        return bounded
    negative, positive = p.minimum(bounded, 0.0), p.maximum(bounded, 0.0)
    return p.subtract(p.floor(negative), p.floor(p.op(Op.NEG, positive)))


@decomposes(Op.FAKE_QUANT)
def _fake_quantize(p: Parts) -> Value:
    steps = p.clamp(p.divide(p["input"], p["step"]), p["lowest"], p["highest"])
    return p.multiply(p.floor(p.add(steps, 0.5)), p["step"])


@decomposes(Op.SQUARED_DIFFERENCE)
def _squared_difference(p: Parts) -> Value:
    difference = p.subtract(p.real(), p.real("other"))
    return p.multiply(difference, difference)


def _floor_quotient(p: Parts, a: Value, b: Value) -> Value:
    if a.dtype.kind == "f":
        return p.floor(p.divide(a, b))
    if b.data is None or not b.data.all():
        p.note("an integer that is divided by 0 gives 0, where the file's own run fails")
    return p.divide(a, b)  # NNAPI rounds integers down.


@decomposes(Op.FLOOR_DIV, efficient=False)
def _floor_div(p: Parts) -> Value:
    return _floor_quotient(p, p.real(), p.real("other"))


@decomposes(Op.FLOOR_MOD, efficient=False)
def _floor_mod(p: Parts) -> Value:
    a, b = p.real(), p.real("other")
    if a.dtype.kind == "f":
        p.note("FLOOR_MOD loses precision where the quotient is large")
    return p.subtract(a, p.multiply(_floor_quotient(p, a, b), b))


@decomposes(Op.TRUNCATE_DIV, efficient=False)
def _truncating_quotient(p: Parts) -> Value:
    """One more than the floor, where that is negative and leaves a remainder."""
    a, b = p["input"], p["other"]
    floor = _floor_quotient(p, a, b)
    inexact = p.minimum(p.op(Op.ABS, p.subtract(a, p.multiply(floor, b))), 1)
    return p.subtract(floor, p.multiply(inexact, p.clamp(floor, -1, 0)))


@decomposes(Op.ATAN2, efficient=False)
def _angle(p: Parts) -> Value:
    """Find the angle in the first eighth of the circle, and reflect it into place."""
    y, x = p["input"], p["other"]
    height, width = (p.minimum(p.op(Op.ABS, each), _LARGE_FLOAT) for each in (y, x))

    def negative(value: Value) -> Value:
        """So is -0, whose reciprocal is -inf."""
        return p.op(Op.LESS, p.add(value, p.divide(1.0, value)), 0.0)

    slope = p.divide(p.minimum(height, width), p.maximum(p.maximum(height, width), _SMALLEST_FLOAT))
    angle = p.multiply(p.polynomial(p.multiply(slope, slope), _ARCTANGENT_COEFFICIENTS), slope)
    angle = p.select(p.op(Op.GREATER, height, width), p.subtract(math.pi / 2, angle), angle)
    angle = p.select(negative(x), p.subtract(math.pi, angle), angle)
    return p.select(negative(y), p.op(Op.NEG, angle), angle)


@decomposes(Op.SELECT_V2)
def _select(p: Parts) -> Value:
    operands = [p.broadcast(p[name], p.output_dims) for name in ("condition", "input", "other")]
    return p.op(Op.SELECT, *operands, out=p.out)


@decomposes(Op.CONVERT, efficient=False)
def _convert(p: Parts) -> Value:
    x, out = p["input"], p.out
    if "c" in (x.dtype.kind, out.dtype.kind):
        raise Inexpressible("NNAPI has no complex numbers")
    if x.dtype == out.dtype:
        return relabelled(p.builder, x, out)
    if x.dtype.kind == "b":
        x = p.select(x, 1.0, 0.0)
    elif x.quantized:
        steps = p.add(p.divide(p.real(), x.type.scale), x.type.zero_point + 0.5)
        x = p.op(Op.CAST, p.floor(steps), out=INT32)
    if out.dtype.kind == "b":
        return p.op(Op.NOT_EQUAL, x, 0)
    if out.dtype.kind == "f" or out.dtype.itemsize >= 4:
        return p.op(Op.CAST, x, out=out)
    limits = np.iinfo(out.dtype)
    if x.dtype.kind == "f":
        whole = p.op(Op.CAST, p.clamp(x, limits.min, limits.max), out=INT32)
    else:  # A narrow integer keeps the low bits.
        whole, span = p.op(Op.CAST, x, out=INT32), 2**limits.bits
        whole = p.subtract(whole, p.multiply(p.divide(p.subtract(whole, limits.min), span), span))
    if out.code in (Type.TENSOR_INT16, Type.TENSOR_UINT16):
        return p.op(Op.CAST, whole, out=out)
    return p.multiply(p.op(Op.CAST, p.subtract(whole, out.zero_point), out=FLOAT32), out.scale)
