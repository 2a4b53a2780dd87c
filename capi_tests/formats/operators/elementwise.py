"""Generators for the operators that work element by element."""

import numpy as np

from capi_tests.formats.operators.cases import (
    ANY,
    BOOL,
    FLOAT,
    FLOATS,
    INT32,
    INTEGERS,
    NUMBERS,
    QUANTIZED,
    SCALED_NUMBERS,
    Elements,
    generates,
)

_BITS = ("i1", "u1", "i2", "u2", "i4", "u4")
# The scale and zero point that LiteRT asks of these results.
_FIXED_OUTPUTS = {
    "LOGISTIC": {"i1": (2**-8, -128), "u1": (2**-8, 0), "i2": (2**-15, 0)},
    "TANH": {"i1": (2**-7, 0), "u1": (2**-7, 128), "i2": (2**-15, 0)},
}


def activation(case):
    return {"fusedActivationFunction": case.pick(0, 0, 0, 1, 2, 3)}


def _pair(case, first, second, edges="all", change=None, change_first=None):
    shape = case.shape()
    return [
        case.input(first, case.broadcasting_to(shape), edges, change_first),
        case.operand(second, case.broadcasting_to(shape), edges, change),
    ]


def _never_zero(elements):
    """Nor -1, since dividing the lowest integer by that ends LiteRT's process."""

    def change(values):
        if values.dtype.kind == "f":
            return values
        return np.where(abs(values.astype("f8") - elements.zero_point) <= 1, 50, values)

    return change


@generates("ADD", "SUB", "MUL", "DIV")
def _basic(case):
    x, case.steps = case.elements(*SCALED_NUMBERS, *["i2"] * (case.name != "DIV")), 1
    y = case.rescaled(x)
    options = activation(case)
    if x.dtype == "u4":  # LiteRT's bound of -1 would wrap around.
        options["fusedActivationFunction"] %= 2
    if case.name in ("ADD", "SUB"):
        options["potScaleInt16"] = False
    edges = "no NaN" if options["fusedActivationFunction"] else "all"
    divisor = _never_zero(y) if case.name == "DIV" else None
    # LiteRT's quantised quotient of zero is the result of an undefined shift.
    operands = _pair(case, x, y, edges, divisor, divisor and x.scale and _never_zero(x))
    case.op(operands, case.rescaled(x), **{case.name.title(): options})


@generates("FLOOR_DIV", "FLOOR_MOD")
def _floor_division(case):
    x = case.elements("f4", "f4", "i4", "i8", "i2", "i1")
    case.op(_pair(case, x, x, change=_never_zero(x)), x)


@generates("POW")
def _power(case):
    x, shape = case.elements("f4", "i4"), case.shape()
    if x == FLOAT:
        return case.op(_pair(case, x, x), x)
    exponents = case.operand(x, case.broadcasting_to(shape), "none", abs)
    case.op([case.input(x, shape, "none"), exponents], x)


@generates("MAXIMUM", "MINIMUM")
def _extreme(case):
    x = case.elements(*NUMBERS)
    case.op(_pair(case, x, case.rescaled(x, 0.3), "no NaN"), case.rescaled(x, 0.3))


@generates("SQUARED_DIFFERENCE")
def _squared_difference(case):
    x, case.steps = case.elements("f4", "i4", "qi1"), 1
    case.op(_pair(case, x, case.rescaled(x)), case.rescaled(x))


@generates("PRELU")
def _prelu(case):
    x, shape, case.steps = case.elements("f4", "qi1", "qu1"), case.shape(1), 1
    alpha = case.operand(case.rescaled(x), case.broadcasting_to(shape), "finite")
    case.op([case.input(x, shape), alpha], case.rescaled(x))


@generates("EQUAL", "NOT_EQUAL", "LESS", "LESS_EQUAL", "GREATER", "GREATER_EQUAL")
def _comparison(case):
    x = case.elements(*ANY)
    case.op(_pair(case, x, x), BOOL)


@generates("LOGICAL_AND", "LOGICAL_OR")
def _connective(case):
    case.op(_pair(case, BOOL, BOOL), BOOL)


@generates("BITWISE_XOR", "RIGHT_SHIFT")
def _bitwise(case):
    x = case.elements(*_BITS)
    case.op(_pair(case, x, x), x)


@generates("STABLEHLO_AND", "STABLEHLO_SHIFT_LEFT")
def _bitwise_of_one_shape(case):
    """To shift by the width or more is undefined."""
    x, shape = case.elements("i1", "i2", "i4", "?"), case.shape()
    shifts = case.name.endswith("LEFT") and x != BOOL
    other = case.operand(x, shape, change=(lambda values: values % 8) if shifts else None)
    case.op([case.input(x, shape), other], x)


@generates("ATAN2", "ADD_N", *(f"STABLEHLO_{name}" for name in ("ADD", "MULTIPLY")))
def _of_one_shape(case):
    types = {"ATAN2": ("f4", "f8"), "ADD_N": ("f4", "i4")}.get(case.name, ("f4", *INTEGERS))
    x, shape = case.elements(*types), case.shape()
    count = case.between(2, 4) if case.name == "ADD_N" else 2
    edges = "finite" if case.name == "ADD_N" else "all"
    case.op([case.input(x, shape, edges) for _ in range(count)], x)


@generates("STABLEHLO_MAXIMUM", "STABLEHLO_MINIMUM")
def _extreme_of_one_shape(case):
    x, shape = case.elements(*FLOATS, *INTEGERS), case.shape()
    case.op([case.input(x, shape, "no NaN"), case.operand(x, shape, "no NaN")], x)


@generates("SELECT", "SELECT_V2")
def _select(case):
    x, shape = case.elements(*ANY), case.shape(0, 5)
    if case.name == "SELECT":
        shapes = [case.pick(shape, shape, shape[:1], ()), shape, shape]
    else:
        shapes = [case.broadcasting_to(shape) for _ in range(3)]
    kinds = (BOOL, x, case.rescaled(x, 0.3))
    case.op(list(map(case.operand, kinds, shapes)), case.rescaled(x, 0.3))
    case.declare([np.broadcast_shapes(*shapes) if case.name == "SELECT_V2" else shape])


@generates(*"ABS NEG SIGN SQUARE FLOOR CEIL ROUND SIN COS EXP ZEROS_LIKE".split())  # noqa: SIM905
def _function(case):
    others = SCALED_NUMBERS if case.name == "EXP" else NUMBERS
    x, case.steps = case.elements(*["f4"] * 9, "f8", *others), 1
    if case.name == "EXP" and x.dtype == "i2":
        case.steps = 64  # LiteRT interpolates in a table, whose entries are 128 steps apart.
    edges = "finite" if case.name in ("SIN", "COS") else "all"
    case.op([case.input(x, case.shape(), edges)], case.rescaled(x))


@generates("LOG", "SQRT", "RSQRT")
def _of_positive_numbers(case):
    x, case.steps = case.elements(*FLOATS, "qi1"), 1
    change = x.scale and (lambda values: values.clip(x.zero_point + 1))
    case.op([case.input(x, case.shape(), change=change)], case.rescaled(x))


@generates("RELU", "RELU6", "RELU_N1_TO_1", "RELU_0_TO_1", "ELU", "HARD_SWISH")
def _rectifier(case):
    x, case.steps = case.elements(*FLOATS, *QUANTIZED), 1
    case.op([case.input(x, case.shape(), "no NaN")], case.rescaled(x, 0.5))


@generates("LEAKY_RELU", "GELU")
def _activation_with_an_option(case):
    x, case.steps = case.elements(*FLOATS, *QUANTIZED), 1
    options = {"Gelu": {"approximate": case.chance()}}
    if case.name == "LEAKY_RELU":
        options = {"LeakyRelu": {"alpha": case.pick(0.0, 0.2, -0.5, 1.5)}}
    case.op([case.input(x, case.shape())], case.rescaled(x), **options)


@generates("LOGISTIC", "TANH")
def _sigmoid(case):
    x = out = case.elements(*FLOATS, *QUANTIZED)
    if x.scale:
        out = Elements(x.dtype, *_FIXED_OUTPUTS[case.name][x.dtype])
    case.steps = 1
    case.op([case.input(x, case.shape())], out)


@generates("LOGICAL_NOT")
def _negation(case):
    case.op([case.input(BOOL, case.shape())], BOOL)


@generates("REAL", "IMAG", "COMPLEX_ABS")
def _part_of_complex(case):
    whole, part = case.pick(("c8", "f4"), ("c16", "f8"))
    case.op([case.input(Elements(whole), case.shape())], Elements(part))


@generates("CAST")
def _cast(case):
    x, out = (case.elements(*ANY, "f4", "f8", "u2", "c8") for _ in range(2))
    case.op([case.input(x, case.shape())], out)


@generates("BITCAST")
def _bitcast(case):
    x, out = (case.elements(*_BITS, "f4", "i8", "f2") for _ in range(2))
    parts = np.dtype(out.dtype).itemsize // np.dtype(x.dtype).itemsize
    case.op([case.input(x, case.shape(0, 4) + (parts,) * (parts > 1))], out)


@generates("QUANTIZE")
def _quantize(case):
    x, out = case.elements("f4", "f4", *QUANTIZED), case.elements(*QUANTIZED)
    shape, case.steps = case.shape(), 1
    case.op([case.input(x, shape, "finite")], out)


@generates("DEQUANTIZE")
def _dequantize(case):
    x, shape = case.elements("f2", *QUANTIZED), case.shape()
    if x.scale and shape and all(shape) and case.chance():
        axis = case.between(0, len(shape) - 1)
        x = x._replace(scale=case.rng.uniform(0.01, 0.1, shape[axis]))
        return case.op([case.constant(x, case.values(Elements(x.dtype, 1), shape), axis)], FLOAT)
    case.op([case.operand(x, shape)], FLOAT)


@generates("FAKE_QUANT")
def _fake_quantize(case):
    low, high = case.pick(-1.3, 0.0, 0.2, -2.0), case.pick(0.9, 2.7)
    options = {"min": low, "max": high, "numBits": case.pick(4, 8)}
    case.op([case.input(FLOAT, case.shape(), "none")], FLOAT, FakeQuant=options)


@generates("BUCKETIZE")
def _bucketize(case):
    x = case.elements("f4", "f8", "i4", "i8")
    boundaries = sorted(case.pick(-2.5, -1, 0, 0.5, 1, 6) for _ in range(case.between(1, 5)))
    case.op([case.input(x, case.shape())], INT32, Bucketize={"boundaries": boundaries})
