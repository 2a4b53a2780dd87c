"""Walk the operators of a subgraph, and collect every one that is in the way."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Sequence
from typing import NamedTuple

from nnapi_py.builder import Builder, Value
from nnapi_py.builder.conversion import converted_to
from nnapi_py.formats.tflite import lists
from nnapi_py.formats.tflite.budget import Budget
from nnapi_py.formats.tflite.records import Blocked, Damaged, File, FileOperator, Unsupported
from nnapi_py.formats.tflite.tensors import Tensors, is_quantized
from nnapi_py.formats.tflite.variables import tensor_state_name
from nnapi_py.ir.dtypes import Array, Dims
from nnapi_py.ir.enums import Op
from nnapi_py.ir.errors import NnapiError, count_of, unnumbered
from nnapi_py.ir.graph import Dialect, Origin
from nnapi_py.ir.limits import MAX_NESTING

# Arithmetic on shapes is done at once. Weights stay as they are stored until they are compiled.
_FOLDED_ELEMENTS = 4096
_SHAPED_BY_DATA = ("IF", "UNIQUE", "WHERE", "WHILE")
# What a converter meets when a damaged operator has too few operands, or senseless ones.
_MALFORMED = (ArithmeticError, AttributeError, LookupError, TypeError, ValueError)


class Handle(NamedTuple):
    """The value of a resource tensor."""

    variable: str


Content = Value | Handle


class Importing:
    """What all the subgraphs and signatures of one file share."""

    def __init__(
        self, file: File, convert: Callable[[Scope, FileOperator], Sequence[Content]]
    ) -> None:
        self.file = file
        self.convert = convert
        self.budget = Budget(file.size)
        self.notes: dict[str, None] = {}
        self.obstacles: dict[Origin, str] = {}
        self._arrays: dict[object, Array] = {}
        self._tensors: dict[int, Tensors] = {}

    def begin(self) -> None:
        """Start on a signature."""
        self.budget.renew()
        self.notes.clear()
        self.obstacles.clear()

    def tensors(self, subgraph: int) -> Tensors:
        if subgraph not in self._tensors:
            table = Tensors(self.file.subgraphs[subgraph], self.budget, self._arrays)
            self._tensors[subgraph] = table
        return self._tensors[subgraph]


class GraphUnderway:
    """One graph being built: a signature's, a branch or a part of a loop."""

    def __init__(
        self, first_value: Callable[[str], Value], folded_elements: int = _FOLDED_ELEMENTS
    ) -> None:
        """`first_value` gives that of a variable that nothing in the graph has assigned yet."""
        self.builder = Builder(Dialect.LITERT, folded_elements)
        self.assigned: dict[str, Value] = {}
        self._first_value = first_value

    def variable(self, name: str) -> Value:
        return self.assigned.get(name) or self._first_value(name)


class Scope:
    """One subgraph, being converted into one graph."""

    def __init__(self, importing: Importing, graph: GraphUnderway, path: tuple[int, ...]) -> None:
        if not 0 <= path[-1] < len(importing.file.subgraphs):
            raise Unsupported(f"it refers to subgraph {path[-1]}, which is missing")
        if path[-1] in path[:-1] or len(path) > MAX_NESTING:
            raise Unsupported("its subgraphs contain themselves, or nest too deeply")
        self.importing = importing
        self.graph = graph
        self.builder = graph.builder
        self.number = path[-1]
        self.subgraph = importing.file.subgraphs[self.number]
        self.tensors = importing.tensors(self.number)
        self._path = path
        self._assignments = lists.find_assignments(self.subgraph, self.tensors)
        self._unneeded = {index for each in self._assignments.values() for index in each.slices}
        self._contents: dict[int, Content | None] = {}  # None if it could not be made.
        self._all_sizes_fixed = all(
            None not in subgraph.tensors[index].dims
            for subgraph in map(importing.file.subgraphs.__getitem__, path)
            for index in subgraph.inputs
        )
        importing.budget.spend(operations=1 + len(self.subgraph.operators))

    def child(self, subgraph: int, graph: GraphUnderway) -> Scope:
        return Scope(self.importing, graph, (*self._path, subgraph))

    def state_name(self, index: int) -> str:
        return tensor_state_name(self.importing.file, self.number, index)

    def content(self, index: int) -> Content:
        tensor = self.tensors[index]
        if tensor.variable:
            return self.graph.variable(self.state_name(index))
        if index not in self._contents:
            if not self.tensors.is_constant(index):
                problem = "has no data, and no earlier operator writes it"
                raise Damaged(f"tensor {tensor.name!r} {problem}")
            self._contents[index] = constant = self.tensors.constant(index)
            constant.name = tensor.name
        if (content := self._contents[index]) is None:
            raise Blocked
        return content

    def run(self, inputs: Sequence[Content]) -> list[Content]:
        if len(inputs) != len(self.subgraph.inputs):
            expected = count_of(len(self.subgraph.inputs), "input")
            raise Unsupported(f"subgraph {self.number} takes {expected}, not {len(inputs)}")
        for index, content in zip(self.subgraph.inputs, inputs, strict=True):
            self._store(index, content)
        outer, earlier_obstacles = self.builder.origin, len(self.importing.obstacles)
        for position, operator in enumerate(self.subgraph.operators):
            self.builder.origin = origin = origin_of(operator, self.number, position)
            try:
                self._convert(operator)
            except (Blocked, Unsupported) as error:
                if isinstance(error, Unsupported):
                    self.importing.obstacles[origin] = str(error)
                for index in operator.outputs:
                    self._contents[index] = self._stand_in(index)
        self.builder.origin = outer
        if len(self.importing.obstacles) > earlier_obstacles:
            raise Blocked
        return list(map(self.content, self.subgraph.outputs))

    def _convert(self, operator: FileOperator) -> None:
        try:
            results = self._results_of(operator)
            for index, result in zip(operator.outputs, results, strict=False):
                if isinstance(result, Value):
                    result = self._as_declared(index, result, operator)
                self._store(index, result)
        except NnapiError as error:
            raise Unsupported(unnumbered(error).removeprefix(f"as {operator.name}, ")) from None
        except _MALFORMED:
            raise Unsupported("its operands or options are malformed") from None

    def _results_of(self, operator: FileOperator) -> Sequence[Content]:
        if self._unneeded.intersection(operator.outputs):
            return []
        if found := self._assignments.get(operator.outputs[0]) if operator.outputs else None:
            values = [each for each in map(self.content, found[:3]) if isinstance(each, Value)]
            return [lists.assign(self.builder, *values)]
        return self.importing.convert(self, operator)

    def _as_declared(self, index: int, value: Value, operator: FileOperator) -> Value:
        """Give a result the elements that the file declares, and any sizes that only it knows."""
        tensor, elements = self.tensors[index], self.tensors.elements(index)
        # Old converters give no scale to the result of an operator that only moves elements.
        if value.dtype != elements.dtype or is_quantized(tensor):
            value = converted_to(self.builder, value, elements)
        if tensor.dtype == "bfloat16":
            value = self.builder.add(Op.ROUND_TO_BFLOAT16, value)
        if value.data is not None:
            self.importing.budget.spend(size=value.data.nbytes)
        elif value.shape is None and tensor.has_rank:
            self.builder.refine(value, self._reliable_dims(index, operator))
        value.name = value.name or tensor.name
        return value

    def _reliable_dims(self, index: int, operator: FileOperator) -> Dims:
        """Old converters wrote defaults for the sizes that change, without marking them."""
        dims = self.tensors[index].dims
        fixed = self._all_sizes_fixed and operator.name not in _SHAPED_BY_DATA
        return dims if None in dims or fixed else (None,) * len(dims)

    def _store(self, index: int, content: Content) -> None:
        if self.tensors[index].variable and isinstance(content, Value):
            self.graph.assigned[self.state_name(index)] = content
        else:
            self._contents[index] = content

    def _stand_in(self, index: int) -> Value | None:
        """For a tensor that could not be made, so that the operators after it can be tried."""
        tensor = self.tensors[index]
        self._all_sizes_fixed = False
        with contextlib.suppress(Unsupported, NnapiError):
            if tensor.has_rank:
                return self.builder.input(self.tensors.elements(index)._replace(dims=tensor.dims))
        return None


def origin_of(operator: FileOperator, subgraph: int, position: int) -> Origin:
    name = repr(operator.name) if operator.custom else operator.name
    return Origin(subgraph, position, name, operator.version)
