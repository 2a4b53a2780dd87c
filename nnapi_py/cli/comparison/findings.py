"""What is found of an operation, and its name in the file's own terms."""

from enum import Enum
from typing import NamedTuple

from nnapi_py.cli.differences import Difference
from nnapi_py.cli.models import number_models, operation_id
from nnapi_py.ir.enums import Op
from nnapi_py.ir.graph import Graph, Origin
from nnapi_py.operations.node import Node
from nnapi_py.operations.tensor import Tensor

_LONGEST_NAME = 90


class Verdict(Enum):
    """Each value continues the name of an operation."""

    AGREES = "agrees"
    SKIPPED = "skipped"
    DIVERGES = "diverges"
    NAN = "yields NaN"
    FAILS = "fails"
    OVERFLOWS = "overflows in float16"
    LOSES_PRECISION = "loses its precision in float16"


class Place(NamedTuple):
    model: int
    operation: int
    op: Op
    origin: Origin | None
    tensor: str | None  # The file's name for its result.

    @property
    def operator(self) -> str:
        if self.origin is None:
            return f"operation {operation_id(self.model, self.operation)} ({self.op.name})"
        part = "" if self.origin.name == self.op.name else f", at {self.op.name}"
        return f"operator {self.origin.place} ({self.origin.name}{part})"

    def __str__(self) -> str:
        return self.operator + (f", which writes {_shortened(self.tensor)}," if self.tensor else "")


class Finding(NamedTuple):
    place: Place
    verdict: Verdict
    detail: str = ""
    difference: Difference | None = None
    allowed: float | None = None
    advice: str = ""
    inherited: bool = False  # Whether it only passes on what went wrong earlier.
    harmless: bool = False  # Whether the model's outputs are right all the same.

    @property
    def is_fault(self) -> bool:
        return not (self.harmless or self.verdict in (Verdict.AGREES, Verdict.SKIPPED))


class Names:
    """Of the operations and the tensors of a graph, and of the models that it refers to."""

    def __init__(self, main: Graph) -> None:
        self._graphs = list(number_models(main))
        # One operator may be several operations, of which only the last has a named result.
        self._results = {
            graph.origins[index]: graph.names[operation.outputs[0]]
            for graph in self._graphs
            for index, operation in enumerate(graph.operations)
            if index in graph.origins and operation.outputs[0] in graph.names
        }

    def place(self, model: int, node: Node, output: int = 0) -> Place:
        origin = node.wiring.origin
        name = self._graphs[model].names.get(node.outputs[output].index)
        return Place(
            model, node.index, node.op, origin, name or (origin and self._results.get(origin))
        )

    def input(self, model: int, tensor: Tensor) -> str:
        graph, is_constant = self._graphs[model], tensor.value is not None
        name = _shortened(graph.names[tensor.index]) if tensor.index in graph.names else ""
        if not graph.origins:  # The numbers of a file's operands mean nothing to its user.
            name = name or f"(operand {tensor.index})"
        return f"its {'constant' if is_constant else 'input'} {name}".rstrip()


def _shortened(name: str) -> str:
    """Converters join the names of all that they fuse. A name's end says the most."""
    return repr(name if len(name) <= _LONGEST_NAME else f"...{name[-_LONGEST_NAME:]}")
