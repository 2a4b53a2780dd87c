"""A graph compiled for some devices: one pipeline for each set of input shapes that it meets."""

from __future__ import annotations

import dataclasses
import functools
import weakref
from collections.abc import Callable, Mapping, Sequence

import numpy as np

from nnapi_py.devices.interface import Control, Device, Options, Partition, Plan
from nnapi_py.devices.registry import reference_device
from nnapi_py.devices.transfer import Source
from nnapi_py.ir.dtypes import Shape
from nnapi_py.ir.errors import as_nnapi_error, count_of, op_failed
from nnapi_py.ir.graph import Graph
from nnapi_py.ir.operand_type import byte_size
from nnapi_py.operations.node import State
from nnapi_py.operations.resolution import Resolved, resolve_graph
from nnapi_py.runtime import control_flow, deferred, log
from nnapi_py.runtime.calling import Caller
from nnapi_py.runtime.control_flow import Values
from nnapi_py.runtime.partitioning import (
    Support,
    left_to_reference,
    partition,
    split_off,
    submodels,
    with_composites,
)
from nnapi_py.runtime.pipeline import Pipeline, Stage
from nnapi_py.runtime.recent import RecentlyUsed

# Above both sizes, a layer gains more from a device than it costs to prepare it for a single use.
_LARGE_INPUT_BYTES = 2**16
_LARGE_WEIGHTS = 2**10
ShapeKey = tuple[Shape | None, ...]  # None for an omitted input.


@dataclasses.dataclass(frozen=True)
class DeviceChoice:
    """What a model and the models that it refers to are compiled for."""

    devices: Sequence[Device]  # In order of preference. The reference takes what they refuse.
    options: Options
    recovers: bool  # Whether the reference also takes what a device fails to prepare.
    # If given, each operation is a stage of its own, and this replaces the plan for it.
    intercept: Callable[[Graph, Partition, Plan], Plan] | None = None


class _Family:
    """What a model shares with all those that it refers to, each of which may have many users."""

    def __init__(self) -> None:
        self.resolve = functools.cache(resolve_graph)  # Every shape shares its folded constants.
        self.copies: dict[Graph, Graph] = {}
        self.executables = weakref.WeakValueDictionary[Graph, "Executable"]()


class Executable:
    def __init__(
        self,
        resolved: Resolved,
        choice: DeviceChoice,
        control: Control | None = None,
        family: _Family | None = None,
    ) -> None:
        """`control` bounds the time taken now."""
        self._choice = choice
        self._family = family or _Family()
        self._referenced: dict[Graph, Executable] = {}  # Those that the runtime itself runs.
        self.graph = resolved.graph
        self._pipelines: RecentlyUsed[Pipeline] = RecentlyUsed()
        self._for_any_shapes: Pipeline | None = None
        self._warned = {node.index for node in resolved.nodes if node.tolerated}
        # The pipeline for the declared shapes, if all of them are known.
        self.static: Pipeline | None = None
        self._unshaped: Resolved | None = None
        if any(declared.shape is None for declared in self.graph.input_types):
            # Pipelines are prepared later, when the caller's buffers may be gone.
            self.graph = self.graph.with_own_constants(self._family.copies)
            same = self.graph is resolved.graph
            self._unshaped = resolved if same else self._family.resolve(self.graph)
        else:
            self.static = self._prepare(resolved, control=control)

    def pipeline(
        self, sources: Sequence[Source | None], control: Control | None = None
    ) -> Pipeline:
        if self.static and None not in sources:
            return self.static
        key = tuple(source.shape if source else None for source in sources)
        pipeline = self._pipelines.get(key)
        if pipeline is None:
            resolved = self._resolve(key)
            self._require_drivers_to_take(resolved)
            pipeline = self._prepare(resolved, control)
            self._pipelines.add(key, pipeline, pipeline.own_bytes + self._folded_bytes(resolved))
        return pipeline

    def _require_drivers_to_take(self, resolved: Resolved) -> None:
        """As on Android, a client that has named only vendor drivers never gets the reference."""
        devices = self._choice.devices
        if devices and all(device.is_vendor_driver for device in devices):
            ready = (node for node in resolved.nodes if node.state is State.READY)
            if obstacle := next(filter(None, map(Support(devices).obstacle, ready)), None):
                raise op_failed(f"with these shapes, {obstacle}")

    def _folded_bytes(self, resolved: Resolved) -> int:
        """Of the constants that follow from the shapes, and as much again for their packed form."""
        shared = self._unshaped.tensors if self._unshaped else resolved.tensors
        pairs = zip(resolved.tensors, shared, strict=True)
        return 2 * sum(t.value.nbytes for t, s in pairs if t.value is not None and s.value is None)

    def _resolve(self, shapes: ShapeKey) -> Resolved:
        """Warn, once for each operation, of a mistake that only these shapes show."""
        resolved = self._with_shapes(shapes)
        new = [
            n for n in resolved.nodes if n.tolerated and not n.error and n.index not in self._warned
        ]
        self._warned.update(node.index for node in new)
        log.warnings("compute", [node.tolerated[0] for node in new], "operations hold a mistake")
        return resolved

    def _with_shapes(self, shapes: ShapeKey) -> Resolved:
        if self._unshaped is None:
            return resolve_graph(self.graph, shapes)
        # A composite may do without an input that its parts need, such as a mask.
        if None not in shapes and self._recognized is not self._unshaped:
            resolved = self._recognized.with_shapes(shapes)
            composites = (node for node in resolved.nodes if node.wiring.parts)
            # Otherwise their parts may yet fit these shapes, or can say what is wrong with them.
            if all(node.state is State.READY for node in composites):
                return resolved
        return self._unshaped.with_shapes(shapes)

    @functools.cached_property
    def _recognized(self) -> Resolved:
        """What can be found without the shapes is found once, for all of them."""
        assert self._unshaped
        return with_composites(self._unshaped, self._choice.devices)

    def call(self, values: Sequence[Source | None], control: Control) -> Values:
        """Run once, as a referenced model."""
        return self.caller()(list(values), control)

    def caller(self, changing: bool = False) -> Caller:
        """`changing` says that the shapes of the inputs will differ every time."""
        return Caller(self.graph, lambda values, trend: self._choose(values, changing or trend))

    def _choose(self, values: Values, changing: bool) -> Pipeline:
        """For ever-changing shapes, one pipeline serves: the reference takes what they affect."""
        if not changing or self._unshaped is None or None in values:
            return self.pipeline(values)
        input_bytes = sum(byte_size(value.type.code, value.shape) for value in values if value)
        if input_bytes > _LARGE_INPUT_BYTES and self._layers_wait_for_shapes:
            return self.pipeline(values)
        if self._for_any_shapes is None:
            self._for_any_shapes = self._prepare(self._unshaped, for_any_shapes=True)
        return self._for_any_shapes

    @functools.cached_property
    def _layers_wait_for_shapes(self) -> bool:
        assert self._unshaped
        waiting = (node for node in self._unshaped.nodes if node.state is State.PENDING)
        return any(
            t.value is not None and t.size > _LARGE_WEIGHTS for n in waiting for t in n.inputs
        )

    def _prepare(
        self, resolved: Resolved, control: Control | None = None, for_any_shapes: bool = False
    ) -> Pipeline:
        options = dataclasses.replace(self._choice.options, control=control or Control())
        options.control.check_deadline()
        devices = [*self._choice.devices, reference_device()]
        pending = partition(resolved, devices, self._family.resolve, for_any_shapes)[::-1]
        if intercept := self._choice.intercept:
            pending = [(device, each) for device, part in pending for each in part.singly()[::-1]]
        elif self._choice.recovers and not for_any_shapes:
            pending = [each for pair in pending for each in self._with_deferred(*pair)[::-1]]
        stages = []
        while pending:
            device, part = pending.pop()
            if device is None:
                stages.append(Stage(None, part, self._control_flow(part, control, for_any_shapes)))
            elif device is not reference_device() and deferred.waits_for_shapes(part.nodes[0]):
                # A strong reference would make a cycle.
                prepare = functools.partial(Executable._prepare, weakref.proxy(self))
                stages.append(Stage(device, part, deferred.Deferred(part, resolved, prepare)))
            elif plan := self._try_to_prepare(device, part, options):
                stages.append(Stage(device, part, plan))
            else:
                pending += left_to_reference(part)[::-1]
            options.control.check_deadline()
        log.info(f"prepared {_summarize(stages)}")
        if intercept:
            stages = [s._replace(plan=intercept(self.graph, s.partition, s.plan)) for s in stages]
        return Pipeline(resolved, stages)

    def _with_deferred(
        self, device: Device | None, part: Partition
    ) -> list[tuple[Device | None, Partition]]:
        """The first device gets those of the reference's nodes that only wait for shapes."""
        first = self._choice.devices[0]
        if device is not reference_device() or first is device:
            return [(device, part)]
        nodes = [n for n in part.nodes if deferred.waits_for_shapes(n) and n.op in first.operations]
        worth_it = deferred.are_worth_deferring(nodes)
        return split_off(part, first, nodes) if worth_it else [(device, part)]

    def _control_flow(self, part: Partition, control: Control | None, changing: bool) -> Plan:
        family = self._family
        for graph in submodels(part.nodes[0]):
            executable = family.executables.get(graph)
            executable = executable or Executable(
                family.resolve(graph), self._choice, control, family
            )
            self._referenced[graph] = family.executables[graph] = executable
        # A plan that referred to this object would make a cycle, and be freed only much later.
        return control_flow.prepare(
            part, functools.partial(_subroutine, self._referenced, changing)
        )

    def _try_to_prepare(self, device: Device, part: Partition, options: Options) -> Plan | None:
        """None if the reference must take the device's place."""
        try:
            with np.errstate(all="ignore"):  # A Python host may have made these errors.
                return device.prepare(part, options)
        except Exception as error:
            if not self._choice.recovers or device is reference_device():
                raise
            cause = str(as_nnapi_error(error))
        log.warning(f"{device.name} failed, so nnapi-reference takes its place: {cause}")
        return None


def _subroutine(referenced: Mapping[Graph, Executable], changing: bool, graph: Graph) -> Caller:
    return referenced[graph].caller(changing)


def _summarize(stages: Sequence[Stage]) -> str:
    counts: dict[str, int] = {}
    for device, part, _ in stages:
        name = device.name if device else "the runtime"
        counts[name] = counts.get(name, 0) + len(part.nodes)
    shares = ", ".join(f"{count_of(n, 'operation')} on {name}" for name, n in counts.items())
    return f"{count_of(len(stages), 'partition')}: {shares}"
