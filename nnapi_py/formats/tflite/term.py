"""A file's tensor while it is being imported, and the graph that it belongs to.

NNAPI has no tensor of rank 0, and most of its operations stop at rank 4. So a term has the shape
that the file means, and its value is stored in another: [1] for a scalar, and with the leading
axes merged above rank 4.
"""

from __future__ import annotations

import math
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
import numpy.typing as npt

from nnapi_py.formats.builder import Builder
from nnapi_py.formats.tflite.records import UNKNOWN, Unsupported
from nnapi_py.formats.value import Out, Value, constant
from nnapi_py.ir.dtypes import QUANTIZED_TYPES, Array, Shape
from nnapi_py.ir.enums import Op, Type
from nnapi_py.ir.graph import Dialect
from nnapi_py.ir.operand_type import OperandType
from nnapi_py.operations.validation import definition_of

NNAPI_RANK = 4


def product(sizes: Iterable[int]) -> int:
    sizes = tuple(sizes)
    return UNKNOWN if UNKNOWN in sizes else math.prod(sizes)


def stored_shape(shape: Shape) -> Shape:
    if len(shape) <= NNAPI_RANK:
        return shape or (1,)
    return (product(shape[: 1 - NNAPI_RANK]), *shape[1 - NNAPI_RANK :])


def operand_dims(shape: Shape) -> Shape:
    return tuple(max(size, 0) for size in stored_shape(shape))


def takes(op: Op, code: Type) -> bool:
    """Whether NNAPI has this operation for tensors of this type."""
    return any(code in signature.types for signature in definition_of(op).signatures)


class Term(NamedTuple):
    scope: Scope
    value: Value
    shape: Shape

    @property
    def elements(self) -> OperandType:
        return self.value.type._replace(dims=())

    @property
    def code(self) -> Type:
        return self.value.type.code

    @property
    def quantized(self) -> bool:
        return self.code in QUANTIZED_TYPES

    @property
    def rank(self) -> int:
        return len(self.shape)

    @property
    def data(self) -> Array | None:
        """The elements of a constant."""
        return None if self.value.data is None else self.value.data.reshape(self.shape)

    def size_of(self, axis: int) -> int:
        """A size that the conversion cannot do without."""
        if self.shape[axis] == UNKNOWN:
            raise Unsupported(f"the size of axis {axis} of a tensor must be known in advance")
        return self.shape[axis]

    def known_shape(self) -> Shape:
        return tuple(map(self.size_of, range(self.rank)))


class Budget:
    """A damaged size or count must not cost more time or memory than the file's own size does."""

    def __init__(self, file_size: int) -> None:
        self._byte_limit = 2**26 + 64 * file_size
        self._operation_limit = 20_000 + file_size // 16
        self._bytes = self._operations = 0

    def spend(self, size: int = 0, operations: int = 0) -> None:
        self._bytes += size
        self._operations += operations
        if self._bytes > self._byte_limit:
            raise TooLarge(f"more than {self._byte_limit} bytes of constants")
        if self._operations > self._operation_limit:
            raise TooLarge(f"more than {self._operation_limit} operations")


class TooLarge(Exception):
    """The import would pass its budget."""


class Scope:
    """One NNAPI model under construction: the main one, a branch or a part of a loop."""

    def __init__(self, budget: Budget) -> None:
        self.builder = Builder(folding=True, dialect=Dialect.LITERT)
        self.budget = budget

    def input(self, elements: OperandType, shape: Shape) -> Term:
        if 0 in shape:
            raise Unsupported("NNAPI has no empty inputs")
        return Term(self, self.builder.input(elements._replace(dims=operand_dims(shape))), shape)

    def constant(self, source: npt.ArrayLike, elements: OperandType | None = None) -> Term:
        array = np.asarray(source)
        return Term(self, constant(array.reshape(stored_shape(array.shape)), elements), array.shape)

    def filled(self, shape: Shape, number: float, elements: OperandType) -> Term:
        """A constant whose stored elements are all `number`."""
        self.budget.spend(size=4 * math.prod(shape))
        one = constant(number, elements).data
        assert one is not None
        return self.constant(np.full(shape, one[0]), elements)

    def counting(self, count: int, step: int = 1) -> Term:
        """0, step, 2 * step and so on, as int32."""
        self.budget.spend(size=12 * count)
        return self.constant(np.arange(count) * step)

    def apply(
        self,
        op: Op,
        /,
        *operands: Any,
        out: OperandType | None = None,
        result: Shape | None = None,
        **named: Any,
    ) -> Term:
        """`result` is the shape that the output means, if it is stored in another or unknown."""
        return self.apply_all(op, *operands, out=out, results=[result], **named)[0]

    def apply_all(
        self,
        op: Op,
        /,
        *operands: Any,
        out: OperandType | None = None,
        results: list[Shape | None] | None = None,
        **named: Any,
    ) -> list[Term]:
        self.budget.spend(operations=1)
        asked = Out() if out is None else Out.like(out)
        outs = [
            asked if shape is None else asked._replace(dims=operand_dims(shape))
            for shape in results or ()
        ]
        arguments = {name: _unwrapped(each) for name, each in named.items()}
        values = self.builder.add_all(op, *_unwrapped(operands), out=outs or asked, **arguments)
        self.budget.spend(size=sum(each.data.nbytes for each in values if each.data is not None))
        shapes = results or [None] * len(values)
        return [self._term(value, shape) for value, shape in zip(values, shapes, strict=True)]

    def _term(self, value: Value, shape: Shape | None) -> Term:
        if shape is None and not value.type.dims:
            raise Unsupported("the rank of its result depends on data")
        if value.data is not None:
            stored = value.data.shape
        else:
            stored = tuple(size or UNKNOWN for size in value.type.dims)
        return Term(self, value, stored if shape is None or len(shape) == len(stored) else shape)


def _unwrapped(operand: Any) -> Any:
    if isinstance(operand, Term):
        return operand.value
    return [_unwrapped(each) for each in operand] if isinstance(operand, list | tuple) else operand
