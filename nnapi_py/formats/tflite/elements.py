"""Change the elements of a term, and work round the types that an operation lacks."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from nnapi_py.formats.tflite.records import Unsupported
from nnapi_py.formats.tflite.term import Term, stored_shape, takes
from nnapi_py.ir.dtypes import QUANTIZED_TYPES
from nnapi_py.ir.enums import Op, Type
from nnapi_py.ir.operand_type import OperandType
from nnapi_py.operations.signature import FLOATS

FLOAT32 = OperandType(Type.TENSOR_FLOAT32)
INT32 = OperandType(Type.TENSOR_INT32)
BOOL = OperandType(Type.TENSOR_BOOL8)
_HALF_WORD = 2**16


def pointwise(op: Op, x: Term, *others: Any, out: OperandType | None = None, **named: Any) -> Term:
    """An operation whose result has the shape of its first operand, at any rank."""
    return x.scope.apply(op, x, *others, out=out, result=x.shape, **named)


def to_float(x: Term) -> Term:
    """The numbers that the elements stand for. float16 stays as it is."""
    if x.code in FLOATS:
        return x
    if x.code is Type.TENSOR_BOOL8:
        # Only SELECT reads booleans as numbers, and it does not broadcast.
        sizes = stored_shape(x.known_shape())
        units = (np.full((1,) * len(sizes), number) for number in (1.0, 0.0))
        one, zero = (x.scope.apply(Op.TILE, unit, sizes) for unit in units)
        return pointwise(Op.SELECT, x, one, zero)
    return pointwise(Op.DEQUANTIZE if x.quantized else Op.CAST, x, out=FLOAT32)


def converted_to(x: Term, elements: OperandType) -> Term:
    """The same numbers in other elements. Quantising rounds, and a cast to int32 truncates."""
    if x.elements == elements:
        return x
    real = to_float(x)
    if real.elements == elements:
        return real
    if elements.code is Type.TENSOR_BOOL8:
        return pointwise(Op.NOT_EQUAL, real, 0.0)
    if elements.channel_scales:
        raise Unsupported("only weights can be quantised per channel")
    return pointwise(
        Op.QUANTIZE if elements.code in QUANTIZED_TYPES else Op.CAST, real, out=elements
    )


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


def stored_scalar(x: Term, what: str) -> Any:
    """NNAPI takes some things as scalar operands, which no operation can compute."""
    if x.data is None or x.data.size != 1:
        raise Unsupported(f"its {what} must be one constant number")
    return x.data.item()
