"""Change the elements of a term, and work round the types that an operation lacks."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from nnapi_py.builder.conversion import FLOAT32
from nnapi_py.ir.dtypes import QUANTIZED_TYPES
from nnapi_py.ir.enums import Op, Type
from nnapi_py.ir.operand_type import OperandType
from nnapi_py.operations.signature import ALL_INTS, COMPLEX, FLOATS
from nnapi_py.passes.legalize.term import Term, apply, constant_term, stored_dims, takes
from nnapi_py.passes.parts import INT32, Inexpressible, known

_HALF_WORD = 2**16


def held_as(declared: OperandType) -> OperandType:
    """The elements in which NNAPI holds these. It has almost no operations on quantised int16."""
    if declared.code in COMPLEX:
        raise Inexpressible("NNAPI has no complex numbers")
    if declared.code in ALL_INTS:
        return INT32._replace(scale=declared.scale)
    as_floats = (Type.TENSOR_FLOAT64, Type.TENSOR_QUANT16_SYMM, Type.TENSOR_QUANT4_SYMM)
    if declared.code in as_floats or declared.blocks or not all(declared.channel_scales):
        return FLOAT32
    return declared.elements


def pointwise(op: Op, x: Term, *others: Any, out: OperandType | None = None, **named: Any) -> Term:
    """An operation whose result has the shape of its first operand, at any rank."""
    return apply(op, x, *others, out=out, dims=x.dims, **named)


def to_float(x: Term) -> Term:
    """The numbers that the elements stand for. float16 stays as it is."""
    if x.code in FLOATS:
        return x
    if x.code is Type.TENSOR_BOOL8:
        # Only SELECT reads booleans as numbers, and it does not broadcast.
        sizes = known(stored_dims(x.dims))
        units = (constant_term(x.builder, np.full([1] * len(sizes), n), FLOAT32) for n in (1, 0))
        return pointwise(Op.SELECT, x, *(apply(Op.TILE, unit, list(sizes)) for unit in units))
    return pointwise(Op.DEQUANTIZE if x.value.quantized else Op.CAST, x, out=FLOAT32)


def converted_to(x: Term, elements: OperandType) -> Term:
    """The same numbers in other elements. Quantising rounds, and a cast to int32 truncates."""
    if x.elements == elements or x.code is elements.code is Type.TENSOR_INT32:
        return x
    real = to_float(x)
    if real.elements == elements:
        return real
    if elements.code is Type.TENSOR_BOOL8:
        return pointwise(Op.NOT_EQUAL, real, 0.0)
    if elements.channel_scales:
        raise Inexpressible("NNAPI cannot quantise per channel")
    op = Op.QUANTIZE if elements.code in QUANTIZED_TYPES else Op.CAST
    return pointwise(op, real, out=elements)


def rescaled(x: Term, own: OperandType, wanted: OperandType) -> Term:
    """The real numbers that the steps of `x` would stand for with another scale and zero point."""
    if (own.scale, own.zero_point) == (wanted.scale, wanted.zero_point) or not own.scale:
        return x
    scaled = pointwise(Op.MUL, to_float(x), wanted.scale / own.scale)
    return pointwise(Op.ADD, scaled, (own.zero_point - wanted.zero_point) * wanted.scale)


def moved(op: Op, move: Callable[..., Term], terms: Sequence[Term]) -> Term:
    """Call `move`, which rearranges elements with `op`, on terms of any type, and lose nothing."""
    first = terms[0]
    if takes(op, first.code):
        return move(*terms)
    if first.code is not Type.TENSOR_INT32:
        result = move(*map(to_float, terms))
        return result if first.elements.channel_scales else converted_to(result, first.elements)
    # float32 holds 24 bits exactly, so the two halves of each integer travel apart.
    high = [pointwise(Op.DIV, term, _HALF_WORD) for term in terms]
    low = [
        pointwise(Op.SUB, term, pointwise(Op.MUL, half, _HALF_WORD))
        for term, half in zip(terms, high, strict=True)
    ]
    upper, lower = (converted_to(move(*map(to_float, halves)), INT32) for halves in (high, low))
    return pointwise(Op.ADD, pointwise(Op.MUL, upper, _HALF_WORD), lower)
