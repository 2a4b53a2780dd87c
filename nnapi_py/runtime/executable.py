"""A graph compiled for some devices: one program for each set of input shapes that it meets."""

from __future__ import annotations

import dataclasses
import functools
from collections.abc import Mapping, Sequence

import numpy as np

from nnapi_py.devices.interface import Control, Device, Options, Partition
from nnapi_py.devices.registry import reference_device
from nnapi_py.devices.transfer import Source
from nnapi_py.ir.dtypes import Shape
from nnapi_py.ir.errors import as_nnapi_error, count_of
from nnapi_py.ir.graph import Graph
from nnapi_py.ir.operand_type import byte_size
from nnapi_py.operations.resolution import Resolved, resolve_graph
from nnapi_py.runtime import control_flow, log
from nnapi_py.runtime.calling import Caller
from nnapi_py.runtime.control_flow import Values
from nnapi_py.runtime.partitioning import partition, submodels
from nnapi_py.runtime.program import Program, Stage

_CACHED_PROGRAMS = 8
# With more input than this, preparing a program for a single use takes less time than it saves.
_INTERPRETED_BYTES = 2**16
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
        self._interpreted: Program | None = None
        self._warned = {node.index for node in resolved.nodes if node.tolerated}
        # The program for the declared shapes, if all of them are known.
        self.static: Program | None = None
        if any(declared.shape is None for declared in self.graph.input_types):
            # Programs are prepared later, when the caller's buffers may be gone.
            self.graph = self.graph.with_own_constants()
            if self.graph is not resolved.graph:
                resolved = resolve_graph(self.graph)
            self._unshaped: Resolved | None = resolved  # Every shape shares its folded constants.
        else:
            self._unshaped = None
            self.static = self._prepare(resolved, control=control)

    def program(self, sources: Sequence[Source | None], control: Control | None = None) -> Program:
        if self.static and None not in sources:
            return self.static
        key = tuple(source.shape if source else None for source in sources)
        program = self._programs.pop(key, None) or self._prepare(self._resolve(key), control)
        self._programs[key] = program
        for stale in list(self._programs)[:-_CACHED_PROGRAMS]:
            self._programs.pop(stale, None)
        return program

    def _resolve(self, shapes: ShapeKey) -> Resolved:
        """Warn, once for each operation, of a mistake that only these shapes show."""
        unshaped = self._unshaped
        resolved = unshaped.with_shapes(shapes) if unshaped else resolve_graph(self.graph, shapes)
        new = [
            n for n in resolved.nodes if n.tolerated and not n.error and n.index not in self._warned
        ]
        self._warned.update(node.index for node in new)
        log.warnings("compute", [node.tolerated[0] for node in new], "operations hold a mistake")
        return resolved

    def call(self, values: Sequence[Source | None], control: Control) -> Values:
        """Run once, as a referenced model."""
        return self.caller()(list(values), control)

    def caller(self, changing: bool = False) -> Caller:
        """`changing` says that the shapes of the inputs will differ every time."""
        return Caller(self.graph, lambda values, trend: self._choose(values, changing or trend))

    def _choose(self, values: Values, changing: bool) -> Program:
        """For ever-changing shapes, the reference runs one program that resolves as it goes."""
        if not changing or self.static or None in values:
            return self.program(values)
        if sum(byte_size(v.type.code, v.shape) for v in values if v) > _INTERPRETED_BYTES:
            return self.program(values)
        if self._interpreted is None:
            self._interpreted = self._prepare(
                self._unshaped or resolve_graph(self.graph), interpret=True
            )
        return self._interpreted

    def _prepare(
        self, resolved: Resolved, control: Control | None = None, interpret: bool = False
    ) -> Program:
        devices = [] if interpret else self._target.devices
        # A plan that referred to this object would make a cycle, and be freed only much later.
        subroutine = functools.partial(_subroutine, self._referenced, interpret)
        options = self._target.options._replace(control=control or Control())
        options.control.check_deadline()
        stages = []
        for device, part in partition(resolved, [*devices, reference_device()]):
            if device is None:
                stages.append(Stage(None, part, control_flow.prepare(part, subroutine)))
            else:
                stages.append(self._prepare_stage(device, part, options))
            options.control.check_deadline()
        log.info(f"prepared {_summarize(stages)}")
        return Program(resolved, stages)

    def _prepare_stage(self, device: Device, part: Partition, options: Options) -> Stage:
        try:
            with np.errstate(all="ignore"):  # A Python host may have made these errors.
                return Stage(device, part, device.prepare(part, options))
        except Exception as error:
            if not self._target.recovers or device is reference_device():
                raise
            cause = str(as_nnapi_error(error))
        log.warning(f"{device.name} failed, so nnapi-reference takes its place: {cause}")
        return self._prepare_stage(reference_device(), part, options)


def _subroutine(referenced: Mapping[Graph, Executable], changing: bool, graph: Graph) -> Caller:
    return referenced[graph].caller(changing)


def _summarize(stages: Sequence[Stage]) -> str:
    counts: dict[str, int] = {}
    for device, part, _ in stages:
        name = device.name if device else "the runtime"
        counts[name] = counts.get(name, 0) + len(part.nodes)
    shares = ", ".join(f"{count_of(n, 'operation')} on {name}" for name, n in counts.items())
    return f"{count_of(len(stages), 'partition')}: {shares}"
