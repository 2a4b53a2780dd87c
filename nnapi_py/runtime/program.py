"""A graph prepared for one set of input shapes: a plan for each partition, run in turn."""

import functools
from collections.abc import Sequence
from typing import NamedTuple

from nnapi_py.devices.interface import Control, Device, Partition, Plan, Run
from nnapi_py.devices.transfer import Sink, Source, reserve_all
from nnapi_py.operations.resolution import Resolved


class Stage(NamedTuple):
    device: Device | None  # None for IF or WHILE.
    partition: Partition
    plan: Plan


class Program:
    def __init__(self, resolved: Resolved, stages: Sequence[Stage]) -> None:
        graph = resolved.graph
        self.stages = stages
        self._inputs, self._outputs = graph.inputs, graph.outputs
        self.output_shapes = [resolved.tensors[index].known_shape for index in graph.outputs]
        self._freed_after: list[list[int]] = [[] for _ in stages]
        last_use = {t.index: n for n, stage in enumerate(stages) for t in stage.partition.inputs}
        for index, position in last_use.items():
            self._freed_after[position].append(index)
        # One plan with known shapes works straight on the caller's sources and sinks.
        self._direct: tuple[Plan, list[int], list[int]] | None = None
        if len(stages) == 1 and None not in self.output_shapes:
            _, partition, plan = stages[0]
            place = {i: n for side in (graph.inputs, graph.outputs) for n, i in enumerate(side)}
            reads = [place[tensor.index] for tensor in partition.inputs]
            self._direct = plan, reads, [place[tensor.index] for tensor in partition.outputs]

    def bind(self, sources: Sequence[Source | None], sinks: Sequence[Sink]) -> Run:
        """Both are in the order of the model's inputs and outputs."""
        reserve_all(sinks, self.output_shapes)
        if self._direct is None:
            return functools.partial(self._run, sources, sinks)
        plan, reads, writes = self._direct
        return plan.bind([sources[n] for n in reads], [sinks[n] for n in writes])

    def devices_using(self, operand: int) -> set[Device | None]:
        return {
            device
            for device, partition, _ in self.stages
            if any(tensor.index == operand for tensor in (*partition.inputs, *partition.outputs))
        }

    def _run(
        self, sources: Sequence[Source | None], sinks: Sequence[Sink], control: Control | None
    ) -> None:
        values = dict(zip(self._inputs, sources, strict=True))
        results = dict(zip(self._outputs, sinks, strict=True))
        for sink, shape in zip(sinks, self.output_shapes, strict=True):
            sink.shape = shape  # Forget what an earlier run found.
        for (_, partition, plan), freed in zip(self.stages, self._freed_after, strict=True):
            outputs = partition.outputs
            ends = [results.get(t.index) or Sink(f"operand {t.index}", t.declared) for t in outputs]
            reserve_all(ends, [tensor.known_shape for tensor in outputs])
            plan.bind([values[tensor.index] for tensor in partition.inputs], ends)(control)
            for index in freed:
                del values[index]
            for tensor, sink in zip(outputs, ends, strict=True):
                values[tensor.index] = sink.as_source()
