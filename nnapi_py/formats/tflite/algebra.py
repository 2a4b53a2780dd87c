"""Arithmetic on terms, with NumPy's broadcasting at any rank. A number may stand for a term."""

import itertools
from collections.abc import Sequence
from functools import partial
from typing import Any

from nnapi_py.formats.tflite.elements import converted_to, moved, pointwise
from nnapi_py.formats.tflite.records import UNKNOWN
from nnapi_py.formats.tflite.term import NNAPI_RANK, Term, product
from nnapi_py.formats.tflite.views import broadcast_shape, broadcast_to, reshape
from nnapi_py.ir.enums import Op, Type
from nnapi_py.ir.operand_type import OperandType


def _as_terms(first: Term | float, second: Term | float) -> tuple[Term, Term]:
    if not isinstance(first, Term):
        assert isinstance(second, Term)
        return second.scope.constant(first, second.elements), second
    if not isinstance(second, Term):
        return first, first.scope.constant(second, first.elements)
    return first, second


def binary(
    op: Op,
    first: Term | float,
    second: Term | float,
    *,
    out: OperandType | None = None,
    **named: Any,
) -> Term:
    a, b = _as_terms(first, second)
    shape = broadcast_shape(a.shape, b.shape)
    if len(shape) <= NNAPI_RANK or a.shape == b.shape or 1 in map(product, (a.shape, b.shape)):
        return a.scope.apply(op, a, b, out=out, result=shape, **named)
    # Neighbouring axes that broadcast alike count as one.
    padded = [(1,) * (len(shape) - term.rank) + term.shape for term in (a, b)]
    pairs = [pair for pair in zip(*padded, strict=True) if pair != (1, 1)]
    runs = [list(run) for _, run in itertools.groupby(pairs, lambda p: (p[0] == 1, p[1] == 1))]
    if len(runs) > NNAPI_RANK:
        return binary(op, broadcast_to(a, shape), broadcast_to(b, shape), out=out, **named)
    a, b = (
        reshape(term, [product(pair[side] for pair in run) for run in runs])
        for side, term in enumerate((a, b))
    )
    return reshape(binary(op, a, b, out=out, **named), shape)


add = partial(binary, Op.ADD)
subtract = partial(binary, Op.SUB)
multiply = partial(binary, Op.MUL)
divide = partial(binary, Op.DIV)  # Of int32, it rounds down.
maximum = partial(binary, Op.MAXIMUM)
minimum = partial(binary, Op.MINIMUM)
floor = partial(pointwise, Op.FLOOR)
negate = partial(pointwise, Op.NEG)
absolute = partial(pointwise, Op.ABS)


def clamp(x: Term, low: float, high: float) -> Term:
    return minimum(maximum(x, low), high)


def round_half_up(x: Term) -> Term:
    return floor(add(x, 0.5))


def polynomial(x: Term, coefficients: Sequence[float]) -> Term:
    """The highest power comes first."""
    first, *middle, last = coefficients
    result = multiply(x, first)
    for coefficient in middle:
        result = multiply(add(result, coefficient), x)
    return add(result, last) if last else result


def zeros_like(x: Term) -> Term:
    if UNKNOWN not in x.shape or x.code is Type.TENSOR_BOOL8:
        zero = False if x.code is Type.TENSOR_BOOL8 else x.elements.zero_point
        return x.scope.filled(x.known_shape(), zero, x.elements)
    # By way of int32, where no infinity can turn the product into NaN.
    whole = converted_to(x, OperandType(Type.TENSOR_INT32))
    return converted_to(multiply(whole, 0), x.elements)


def select(condition: Term, first: Term, second: Term) -> Term:
    shape = broadcast_shape(condition.shape, first.shape, second.shape)
    condition = broadcast_to(condition, shape)
    choices = [broadcast_to(converted_to(term, first.elements), shape) for term in (first, second)]
    return moved(Op.SELECT, partial(pointwise, Op.SELECT, condition), choices)
