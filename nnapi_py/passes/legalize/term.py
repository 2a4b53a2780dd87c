"""A tensor on its way into NNAPI.

NNAPI has no tensor of rank 0, and most of its operations stop at rank 4. So a term has the
dimensions that the graph means, and its value is stored in others: [1] for a scalar, and with the
leading axes merged above rank 4.
"""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
import numpy.typing as npt

from nnapi_py.builder import Builder, Out, Value, constant
from nnapi_py.ir.dtypes import Dims
from nnapi_py.ir.enums import Op, Type
from nnapi_py.ir.operand_type import OperandType
from nnapi_py.operations.validation import definition_of
from nnapi_py.passes.parts import Inexpressible, dims_of, product

NNAPI_RANK = 4


def stored_dims(dims: Dims) -> Dims:
    if len(dims) <= NNAPI_RANK:
        return dims or (1,)
    return (product(dims[: 1 - NNAPI_RANK]), *dims[1 - NNAPI_RANK :])


def takes(op: Op, code: Type) -> bool:
    """Whether NNAPI has this operation for tensors of this type."""
    return any(each.is_nnapi and code in each.types for each in definition_of(op).signatures)


class Term(NamedTuple):
    builder: Builder
    value: Value
    dims: Dims

    @property
    def elements(self) -> OperandType:
        return self.value.elements

    @property
    def code(self) -> Type:
        return self.value.type.code

    @property
    def rank(self) -> int:
        return len(self.dims)


def input_term(builder: Builder, elements: OperandType, dims: Dims, name: str) -> Term:
    if 0 in dims:
        raise Inexpressible("NNAPI has no empty inputs")
    return Term(builder, builder.input(elements._replace(dims=stored_dims(dims)), name), dims)


def constant_term(builder: Builder, source: npt.ArrayLike, elements: OperandType) -> Term:
    array = np.asarray(source)
    stored: Any = stored_dims(array.shape)
    return Term(builder, constant(array.reshape(stored), elements), array.shape)


def apply(
    op: Op,
    /,
    *operands: Any,
    out: OperandType | None = None,
    dims: Dims | None = None,
    **named: Any,
) -> Term:
    """`dims` is what the output means, if it is stored otherwise or cannot be inferred."""
    builder = next(term.builder for term in _terms([*operands, *named.values()]))
    asked = Out() if out is None else Out.of(out)
    asked = asked if dims is None else asked._replace(dims=stored_dims(dims))
    arguments = {name: unwrapped(each) for name, each in named.items()}
    value = builder.add(op, *unwrapped(operands), out=asked, **arguments)
    return Term(builder, value, dims_of(value.type.dims) if dims is None else dims)


def _terms(operands: Any) -> list[Term]:
    if isinstance(operands, Term):
        return [operands]
    return [t for each in operands for t in _terms(each)] if isinstance(operands, list) else []


def unwrapped(operand: Any) -> Any:
    if isinstance(operand, Term):
        return operand.value
    return [unwrapped(each) for each in operand] if isinstance(operand, list | tuple) else operand
