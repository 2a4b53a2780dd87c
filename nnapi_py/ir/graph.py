"""A model as immutable data."""

from __future__ import annotations

from dataclasses import dataclass, replace
from enum import Enum
from typing import NamedTuple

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
    """Whose answers a graph's operations give, in the few places where the two runtimes differ."""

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


@dataclass(frozen=True, eq=False, repr=False)
class Graph:
    """Operands and operations keep the indices that the caller gave them."""

    operands: tuple[Operand, ...]
    operations: tuple[Operation, ...]
    inputs: tuple[int, ...]
    outputs: tuple[int, ...]
    relaxed: bool = False  # Whether float32 may be computed as float16.
    dialect: Dialect = Dialect.ANDROID

    @property
    def input_types(self) -> list[OperandType]:
        return [self.operands[index].type for index in self.inputs]

    @property
    def output_types(self) -> list[OperandType]:
        return [self.operands[index].type for index in self.outputs]

    def with_own_constants(self, copies: dict[Graph, Graph] | None = None) -> Graph:
        """A copy that borrows no memory. Given `copies`, its referenced models are copied too."""
        operands = []
        for declared, role, value, model in self.operands:
            if model is not None and copies is not None:
                if model not in copies:
                    copies[model] = model.with_own_constants(copies)
                model = copies[model]
            operands.append(Operand(declared, role, None if value is None else value.copy(), model))
        return replace(self, operands=tuple(operands))


def name_operation(index: int, op: Op) -> str:
    return f"operation {index} ({op.name})"
