"""A model as immutable data."""

from __future__ import annotations

import functools
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from enum import Enum
from typing import NamedTuple

from nnapi_py.ir.buffer import is_borrowed
from nnapi_py.ir.dtypes import Array
from nnapi_py.ir.enums import Op
from nnapi_py.ir.operand_type import OperandType


class Role(Enum):
    """Where the value of an operand comes from. The values read well in a message."""

    TEMPORARY = "a temporary"
    INPUT = "a model input"
    OUTPUT = "a model output"
    CONSTANT = "a constant"
    OMITTED = "omitted"
    MODEL = "a referenced model"


class Dialect(Enum):
    """Whose rules a graph follows.

    Android's limit the ranks, allow no scalar tensors and tie many scales together. LiteRT's do
    not, and a few operations break ties or round otherwise under them.
    """

    ANDROID = "Android"
    LITERT = "LiteRT"


class Operand(NamedTuple):
    type: OperandType
    role: Role = Role.TEMPORARY
    value: Array | None = None  # Of a constant. It may be a view of the caller's memory.
    model: Graph | None = None


class Operation(NamedTuple):
    op: Op
    inputs: tuple[int, ...]
    outputs: tuple[int, ...]


class Origin(NamedTuple):
    """The operator of a model file from which an operation came."""

    subgraph: int
    operator: int
    name: str
    version: int

    @property
    def place(self) -> str:
        return (
            f"{self.operator} of subgraph {self.subgraph}" if self.subgraph else str(self.operator)
        )


@dataclass(frozen=True, eq=False, repr=False)
class Graph:
    """Operands and operations keep the indices that the caller gave them."""

    operands: tuple[Operand, ...]
    operations: tuple[Operation, ...]
    inputs: tuple[int, ...]
    outputs: tuple[int, ...]
    relaxed: bool = False  # Whether float32 may be computed as float16.
    dialect: Dialect = Dialect.ANDROID
    # What a model file tells of the operands and the operations, by their indices.
    names: Mapping[int, str] = field(default_factory=dict)
    origins: Mapping[int, Origin] = field(default_factory=dict)

    @functools.cached_property
    def nesting(self) -> int:
        """How deep the models go that it refers to."""
        return max((each.model.nesting + 1 for each in self.operands if each.model), default=0)

    @functools.cached_property
    def is_nnapi(self) -> bool:
        """Whether a client could build it, and the models that it refers to, with NNAPI's calls."""
        return (
            self.dialect is Dialect.ANDROID
            and all(operation.op.is_nnapi for operation in self.operations)
            and all(operand.model.is_nnapi for operand in self.operands if operand.model)
        )

    @property
    def input_types(self) -> list[OperandType]:
        return [self.operands[index].type for index in self.inputs]

    @property
    def output_types(self) -> list[OperandType]:
        return [self.operands[index].type for index in self.outputs]

    def with_own_constants(self, copies: dict[Graph, Graph] | None = None) -> Graph:
        """This graph, or a copy that borrows no memory.

        Given `copies`, its referenced models are copied too.
        """
        changed = False
        operands = []
        for declared, role, value, model in self.operands:
            if model is not None and copies is not None:
                if model not in copies:
                    copies[model] = model.with_own_constants(copies)
                changed |= copies[model] is not model
                model = copies[model]
            if value is not None and is_borrowed(value):
                value, changed = value.copy(), True
            operands.append(Operand(declared, role, value, model))
        return replace(self, operands=tuple(operands)) if changed else self


def name_operation(index: int, op: Op, origin: Origin | None = None) -> str:
    if origin is None:
        return f"operation {index} ({op.name})"
    name = "" if origin.name == op.name else f", {origin.name}"
    return f"operation {index} ({op.name}; the file's operator {origin.place}{name})"
