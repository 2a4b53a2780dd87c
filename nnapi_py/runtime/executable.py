"""A graph compiled for some devices: one program for each set of input shapes that it meets."""

from __future__ import annotations

import dataclasses
from collections.abc import Sequence

from nnapi_py.devices.interface import Control, Device, Options, Partition
from nnapi_py.devices.registry import reference_device
from nnapi_py.devices.transfer import Sink, Source
from nnapi_py.graph.dtypes import Shape
from nnapi_py.graph.errors import NnapiError, count_of, op_failed, show_dims, show_shape
from nnapi_py.graph.graph import Graph
from nnapi_py.operations.resolution import Resolved, resolve_graph
from nnapi_py.runtime import control_flow, log
from nnapi_py.runtime.partitioning import partition, submodels
from nnapi_py.runtime.program import Program, Stage

_CACHED_PROGRAMS = 8
ShapeKey = tuple[Shape | None, ...]  # None for an omitted input.


@dataclasses.dataclass(frozen=True)
class Target:
    """What a model and the models that it refers to are compiled for."""

    devices: Sequence[Device]  # In order of preference. The reference takes what they refuse.
    options: Options
    recovers: bool  # Whether the reference also takes what a device fails to prepare.


class Executable:
    def __init__(
        self,
        resolved: Resolved,
        target: Target,
        control: Control | None = None,
        compiled: dict[Graph, Executable] | None = None,
    ) -> None:
        """`control` bounds the time taken now. `compiled` shares referenced models."""
        compiled = {} if compiled is None else compiled
        self._target = target
        self._referenced: dict[Graph, Executable] = {}
        for graph in (graph for node in resolved.nodes for graph in submodels(node)):
            if graph not in compiled:
                compiled[graph] = Executable(resolve_graph(graph), target, control, compiled)
            self._referenced[graph] = compiled[graph]
        self.graph = resolved.graph
        self._programs: dict[ShapeKey, Program] = {}
        # The program for the declared shapes, if all of them are known.
        self.static: Program | None = None
        if any(declared.shape is None for declared in self.graph.input_types):
            # Programs are prepared later, when the caller's buffers may be gone.
            self.graph = self.graph.with_own_constants()
        else:
            self.static = self._prepare(resolved, control)

    def program(self, sources: Sequence[Source | None]) -> Program:
        if self.static and None not in sources:
            return self.static
        key = tuple(source.shape if source else None for source in sources)
        program = self._programs.pop(key, None) or self._prepare(resolve_graph(self.graph, key))
        self._programs[key] = program
        for stale in list(self._programs)[:-_CACHED_PROGRAMS]:
            self._programs.pop(stale, None)
        return program

    def call(self, values: Sequence[Source | None], control: Control) -> list[Source | None]:
        """Run as a referenced model."""
        for position, (value, declared) in enumerate(
            zip(values, self.graph.input_types, strict=True)
        ):
            if value and not declared.admits(value.shape):
                raise op_failed(
                    f"input {position} of a referenced model is declared as "
                    f"{show_dims(declared.dims)}, but its value has shape {show_shape(value.shape)}"
                )
        sinks = [
            Sink(f"output {position} of a referenced model", declared)
            for position, declared in enumerate(self.graph.output_types)
        ]
        self.program(values).bind(values, sinks)(control)
        return [sink.as_source() for sink in sinks]

    def _prepare(self, resolved: Resolved, control: Control | None = None) -> Program:
        stages = []
        for device, part in partition(resolved, [*self._target.devices, reference_device()]):
            stages.append(self._prepare_stage(device, part))
            if control:
                control.check_deadline()
        log.info(f"prepared {_summarize(stages)}")
        return Program(resolved, stages)

    def _prepare_stage(self, device: Device | None, part: Partition) -> Stage:
        if device is None:
            plan = control_flow.prepare(part, lambda graph: self._referenced[graph].call)
            return Stage(None, part, plan)
        try:
            return Stage(device, part, device.prepare(part, self._target.options))
        except NnapiError as error:
            if not self._target.recovers or device is reference_device():
                raise
            log.warning(f"{device.name} failed, so nnapi-reference takes its place: {error}")
        return self._prepare_stage(reference_device(), part)


def _summarize(stages: Sequence[Stage]) -> str:
    counts: dict[str, int] = {}
    for device, part, _ in stages:
        name = device.name if device else "the runtime"
        counts[name] = counts.get(name, 0) + len(part.nodes)
    shares = ", ".join(f"{count_of(n, 'operation')} on {name}" for name, n in counts.items())
    return f"{count_of(len(stages), 'partition')}: {shares}"
