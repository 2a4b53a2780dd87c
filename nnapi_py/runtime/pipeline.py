"""A graph prepared for one set of input shapes: a plan for each partition, run in turn."""

import functools
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from nnapi_py.devices.interface import Control, Device, Partition, Plan, Run
from nnapi_py.devices.transfer import Sink, Source, reserve_all
from nnapi_py.ir.operand_type import byte_size
from nnapi_py.operations.resolution import Resolved

# Binding the stages takes longer than running them only if their tensors are small.
_MOST_KEPT_BYTES = 2**20
_BYTES_OF_A_BINDING = 1024
_BYTES_OF_A_NODE = 2048  # Its Python objects, or those of a stage.


class Stage(NamedTuple):
    device: Device | None  # None for IF or WHILE.
    partition: Partition
    plan: Plan


class _BoundStage(NamedTuple):
    run: Run
    sinks: Sequence[Sink]  # They own the memory that it writes and that later stages read.


class Pipeline:
    def __init__(self, resolved: Resolved, stages: Sequence[Stage]) -> None:
        graph = resolved.graph
        self.stages = stages
        self._inputs, self._outputs = graph.inputs, graph.outputs
        self.output_shapes = [resolved.tensors[index].known_shape for index in graph.outputs]
        self._freed_after: list[list[int]] = [[] for _ in stages]
        last_use = {t.index: n for n, stage in enumerate(stages) for t in stage.partition.inputs}
        for index, position in last_use.items():
            self._freed_after[position].append(index)
        nodes = len(resolved.nodes) + len(stages)
        self.own_bytes = nodes * _BYTES_OF_A_NODE + sum(stage.plan.own_bytes for stage in stages)
        self._small = _is_small(stages)
        # One plan with known shapes works straight on the caller's sources and sinks.
        self._direct: tuple[Plan, list[int], list[int]] | None = None
        whole = len(stages) == 1 and len(stages[0].partition.outputs) == len(graph.outputs)
        if whole and None not in self.output_shapes:
            _, partition, plan = stages[0]
            place = {i: n for side in (graph.inputs, graph.outputs) for n, i in enumerate(side)}
            reads = [place[tensor.index] for tensor in partition.inputs]
            self._direct = plan, reads, [place[tensor.index] for tensor in partition.outputs]

    def bind(self, sources: Sequence[Source | None], sinks: Sequence[Sink]) -> Run:
        """Both are in the order of the model's inputs and outputs."""
        reserve_all(sinks, self.output_shapes)
        if self._direct is None:
            return _Relay(self, sources, sinks, self._small).run
        plan, reads, writes = self._direct
        return plan.bind([sources[n] for n in reads], [sinks[n] for n in writes])

    @functools.cached_property
    def updates(self) -> list[tuple[int, int]]:
        """As in a Plan, by their positions in the model."""
        if self._direct is None:
            return []
        plan, reads, writes = self._direct
        return [(reads[before], writes[after]) for before, after in plan.updates]

    def devices_using(self, operand: int) -> set[Device | None]:
        return self._users.get(operand, set())

    @functools.cached_property
    def _users(self) -> dict[int, set[Device | None]]:
        users: dict[int, set[Device | None]] = {}
        for device, partition, _ in self.stages:
            for tensor in (*partition.inputs, *partition.outputs):
                users.setdefault(tensor.index, set()).add(device)
        return users

    def bind_in_turn(
        self, sources: Sequence[Source | None], sinks: Sequence[Sink]
    ) -> Iterator[_BoundStage]:
        """Run each stage before asking for the next, whose input shapes may depend on it."""
        values = dict(zip(self._inputs, sources, strict=True))
        results = dict(zip(self._outputs, sinks, strict=True))
        for sink, shape in zip(sinks, self.output_shapes, strict=True):
            sink.shape = shape  # Forget what an earlier run found.
        for (_, partition, plan), freed in zip(self.stages, self._freed_after, strict=True):
            outputs = partition.outputs
            ends = [results.get(t.index) or Sink(f"operand {t.index}", t.declared) for t in outputs]
            reserve_all(ends, [tensor.known_shape for tensor in outputs])
            run = plan.bind([values[tensor.index] for tensor in partition.inputs], ends)
            yield _BoundStage(run, ends)
            for index in freed:
                del values[index]
            for tensor, sink in zip(outputs, ends, strict=True):
                values[tensor.index] = sink.as_source()


def _is_small(stages: Sequence[Stage]) -> bool:
    """Whether all that the stages hand on has a known shape, and takes little memory."""
    total = 0
    for tensor in (tensor for stage in stages for tensor in stage.partition.outputs):
        if tensor.known_shape is None:
            return False
        total += byte_size(tensor.type, tensor.shape) + _BYTES_OF_A_BINDING
    return total <= _MOST_KEPT_BYTES


class _Relay:
    """Frees each tensor after its last use. A small pipeline that runs again stays bound."""

    def __init__(
        self,
        pipeline: Pipeline,
        sources: Sequence[Source | None],
        sinks: Sequence[Sink],
        small: bool,
    ) -> None:
        self._bind_in_turn = functools.partial(pipeline.bind_in_turn, sources, sinks)
        self._small = small
        self._keeps = False
        self._kept: list[_BoundStage] = []

    def run(self, control: Control | None) -> None:
        if self._kept:
            for stage in self._kept:
                stage.run(control)
            return
        kept = []
        for stage in self._bind_in_turn():
            stage.run(control)
            if self._keeps:
                kept.append(stage)
        self._kept, self._keeps = kept, self._small
