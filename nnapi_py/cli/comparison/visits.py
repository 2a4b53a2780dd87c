"""Have the runtime run a graph, and step in at each operation."""

import functools
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from nnapi_py.api.runner import Inputs
from nnapi_py.cli.models import number_models
from nnapi_py.devices.interface import (
    CONTROL_FLOW,
    MAXIMUM_LOOP_TIMEOUT,
    Control,
    Options,
    Partition,
    Plan,
    Run,
)
from nnapi_py.devices.simulated.half import evaluate_in_half
from nnapi_py.devices.transfer import Sink, Source, reserve_all
from nnapi_py.ir.dtypes import Array
from nnapi_py.ir.graph import Graph
from nnapi_py.operations.node import Node
from nnapi_py.operations.resolution import resolve_graph
from nnapi_py.runtime.executable import DeviceChoice, Executable


class Visit(NamedTuple):
    """An operation that is about to run, and its inputs other than constants."""

    model: int  # As `number_models` counts.
    part: Partition
    reference: Plan
    inputs: Inputs

    @property
    def node(self) -> Node:
        return self.part.nodes[0]

    @property
    def values(self) -> dict[int, Array | None]:
        return dict(zip((tensor.index for tensor in self.part.inputs), self.inputs, strict=True))

    def run(self, plan: Plan) -> list[Array]:
        sources = [
            None if array is None else Source.of(tensor.declared, array)
            for tensor, array in zip(self.part.inputs, self.inputs, strict=True)
        ]
        outputs = self.part.outputs
        sinks = [Sink(f"operand {tensor.index}", tensor.declared) for tensor in outputs]
        reserve_all(sinks, [tensor.known_shape for tensor in outputs])
        plan.bind(sources, sinks)(Control(loop_timeout=MAXIMUM_LOOP_TIMEOUT))
        return [sink.as_source().array() for sink in sinks]

    def on_reference(self) -> list[Array]:
        """For IF and WHILE, this visits the operations of their models."""
        return self.run(self.reference)

    def in_float16(self) -> list[Array]:
        if self.node.op in CONTROL_FLOW:
            return self.on_reference()
        with np.errstate(all="ignore"):
            return evaluate_in_half(self.node, self.values)


Visitor = Callable[[Visit], list[Array]]  # Gives the results with which the model goes on.


def run_visiting(graph: Graph, inputs: Inputs, visitor: Visitor) -> list[Array]:
    """Operations on constants alone are folded, and get no visit."""
    graph = graph.with_own_constants({})  # Or the runtime might run a copy, which has no number.
    numbers = number_models(graph)

    def intercept(model: Graph, part: Partition, plan: Plan) -> Plan:
        return _Visited(Visit(numbers[model], part, plan, ()), visitor)

    sources = [
        None if array is None else Source.of(declared, array)
        for declared, array in zip(graph.input_types, inputs, strict=True)
    ]
    executable = Executable(resolve_graph(graph), DeviceChoice([], Options(), False, intercept))
    results = executable.call(sources, Control(loop_timeout=MAXIMUM_LOOP_TIMEOUT))
    return [result.array() for result in results if result]


class _Visited(Plan):
    def __init__(self, visit: Visit, visitor: Visitor) -> None:
        self.steps = visit.reference.steps
        self._visit = visit
        self._visitor = visitor

    def bind(self, sources: Sequence[Source | None], sinks: Sequence[Sink]) -> Run:
        return functools.partial(self._run, sources, sinks)

    def _run(
        self, sources: Sequence[Source | None], sinks: Sequence[Sink], control: Control | None
    ) -> None:
        inputs = [source.array() if source else None for source in sources]
        results = self._visitor(self._visit._replace(inputs=inputs))
        for sink, result in zip(sinks, results, strict=True):
            sink.write(result)
