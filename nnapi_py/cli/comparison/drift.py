"""How far another run of the whole model strays from the reference's, tensor by tensor."""

import contextlib
import math
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from nnapi_py.api.runner import Inputs
from nnapi_py.cli.comparison.findings import Names, Place
from nnapi_py.cli.comparison.visits import Visit, Visitor, run_visiting
from nnapi_py.cli.differences import RUINED, relative_error
from nnapi_py.ir.dtypes import Array
from nnapi_py.ir.errors import NnapiError
from nnapi_py.ir.graph import Graph

Tensors = Mapping[int, Array]  # Of the main model, by operand.


def record(graph: Graph, inputs: Inputs, compute: Visitor) -> Tensors:
    """The result of each operation, as far as the run gets, if each is computed in this way."""
    tensors: dict[int, Array] = {}

    def keep(visit: Visit) -> list[Array]:
        results = compute(visit)
        if visit.model == 0:
            tensors.update(zip((t.index for t in visit.node.outputs), results, strict=True))
        return results

    with contextlib.suppress(NnapiError):
        run_visiting(graph, inputs, keep)
    return tensors


class Link(NamedTuple):
    """A tensor, and the operation that writes it."""

    place: Place
    error: float  # As `relative_error` gives it. Infinite if the run failed before it.
    inputs: tuple[int, ...]


class Drift:
    def __init__(self, tensors: Tensors, names: Names) -> None:
        self.tensors = tensors
        self.links: dict[int, Link] = {}  # By operand, in the order of the run.
        self._names = names

    def measure(self, visit: Visit, expected: list[Array]) -> None:
        """For each operation of the main model."""
        inputs = tuple(tensor.index for tensor in visit.part.inputs)
        for position, tensor in enumerate(visit.node.outputs):
            actual, error = self.tensors.get(tensor.index), math.inf
            if actual is not None:
                error = relative_error(tensor.declared, actual, expected[position])
            place = self._names.place(0, visit.node, position)
            self.links[tensor.index] = Link(place, error, inputs)

    def error(self, operand: int) -> float:
        return self.links[operand].error if operand in self.links else 0

    def ruined_on_the_way_to(self, outputs: Iterable[int]) -> list[Link]:
        """In the order of the run. A tensor is left out if a later one makes up for it."""
        wanted, found = set(outputs), []
        for operand, link in reversed(self.links.items()):
            if operand in wanted and link.error > RUINED:
                wanted.update(link.inputs)
                found.append(link)
        return found[::-1]

    def path_to(self, operand: int) -> list[Link]:
        """From the first difference to this tensor, by way of each operation's worst input."""
        path = []
        while self.error(operand):
            path.append(self.links[operand])
            operand = max(path[-1].inputs, key=self.error, default=-1)
        return path[::-1]
