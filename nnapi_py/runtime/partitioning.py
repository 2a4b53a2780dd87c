"""Which device takes each operation, and the runs of operations that this leaves to each."""

import copy
import heapq
import itertools
from collections.abc import Callable, Iterator, Sequence

from nnapi_py.devices.interface import CONTROL_FLOW, Device, Partition
from nnapi_py.devices.registry import reference_device
from nnapi_py.ir.dtypes import Shape
from nnapi_py.ir.enums import Op
from nnapi_py.ir.graph import Graph
from nnapi_py.operations.node import Node, State
from nnapi_py.operations.resolution import Resolved, resolve_graph
from nnapi_py.operations.tensor import Tensor
from nnapi_py.passes.recognition import recognize

COMPUTED_ONCE = (State.FOLDED, State.SHAPE_ARITHMETIC)
Placed = tuple[Device | None, Node]
Group = tuple[Device | None, list[Node]]  # No device: one IF or WHILE, which the runtime runs.


def choose_device(node: Node, devices: Sequence[Device]) -> Device | None:
    """The first that can run the node."""
    return next((device for device in devices if device.refusal(node) is None), None)


def placed(
    node: Node, devices: Sequence[Device], indices: Iterator[int] | None = None
) -> list[Placed] | None:
    """A node with its device. Its parts go to the other devices rather than it to the reference."""
    device = choose_device(node, devices)
    if device is None or (device is reference_device() and not node.wiring.form.is_nnapi):
        others = [each for each in devices if each is not reference_device()]
        if parts := others and _parts_for(node, others, indices):
            return [(choose_device(part, others), part) for part in parts]
    return [(device, node)] if device else None


def _parts_for(
    node: Node, devices: Sequence[Device], indices: Iterator[int] | None
) -> list[Node] | None:
    if node.wiring.form.is_nnapi:
        return None
    # Imported here, since a client of the C API seldom needs it, and pays for every import.
    from nnapi_py.passes.decompose import parts_that_run

    return parts_that_run(node, lambda part: choose_device(part, devices) is not None, indices)


def with_composites(
    resolved: Resolved, devices: Sequence[Device], for_any_shapes: bool = False
) -> Resolved:
    """With those that a device other than the reference runs, in place of their parts.

    One that waits for shapes may not fit all that its parts do, so it cannot serve any shapes.
    """
    others = [each for each in devices if each is not reference_device()]
    if not any(Op.ATTENTION in each.operations for each in others):
        return resolved

    def runs(node: Node) -> bool:
        waits = for_any_shapes and node.state is not State.READY
        return not waits and choose_device(node, others) is not None

    return recognize(resolved, runs)


def submodels(node: Node) -> list[Graph]:
    return [tensor.model for tensor in node.inputs if tensor.model is not None]


class Support:
    """Whether a set of devices can, between them, run an operation."""

    def __init__(self, devices: Sequence[Device]) -> None:
        self._devices = devices
        self._obstacles: dict[Graph, str | None] = {}  # Many operations may share a model.

    def obstacle(self, node: Node) -> str | None:
        if node.op in CONTROL_FLOW or node.state in COMPUTED_ONCE:
            only_drivers = all(device.is_vendor_driver for device in self._devices)
            if only_drivers and node.op.is_nnapi and not choose_device(node, self._devices):
                return self._refused(node)
        if node.op in CONTROL_FLOW:
            inner = next(filter(None, map(self._obstacle_within, submodels(node))), None)
            return inner and f"{node} refers to a model in which {inner}"
        devices = self._devices
        if node.state in COMPUTED_ONCE or choose_device(node, devices) or placed(node, devices):
            return None
        return self._refused(node)

    def _refused(self, node: Node) -> str:
        reasons = "; ".join(f"{device.name}: {device.refusal(node)}" for device in self._devices)
        mistake = f". {node.error}" if node.error else ""
        return f"{node} runs on none of the devices ({reasons}){mistake}"

    def first_obstacle(self, resolved: Resolved) -> str | None:
        return next(filter(None, map(self.obstacle, resolved.nodes)), None)

    def _obstacle_within(self, graph: Graph) -> str | None:
        if graph not in self._obstacles:
            self._obstacles[graph] = self.first_obstacle(resolve_graph(graph))
        return self._obstacles[graph]


def partition(
    resolved: Resolved,
    devices: Sequence[Device],
    resolve: Callable[[Graph], Resolved] = resolve_graph,
    for_any_shapes: bool = False,
) -> list[tuple[Device | None, Partition]]:
    """Split a graph. The last of `devices` must take whatever the others refuse.

    `resolve` gives a referenced model as it is declared. If the partitions are to run
    `for_any_shapes`, the reference takes each node that waits for shapes.
    """
    placements = _Placer(devices, resolve).place(resolved, for_any_shapes)
    return _split(placements, resolved.graph.outputs)


def left_to_reference(part: Partition) -> list[tuple[Device | None, Partition]]:
    """What takes the place of a partition that its device has failed to prepare."""
    placements = [(None if n.op in CONTROL_FLOW else reference_device(), n) for n in part.nodes]
    return _split(placements, [tensor.index for tensor in part.outputs])


def split_off(
    part: Partition, device: Device, nodes: Sequence[Node]
) -> list[tuple[Device | None, Partition]]:
    """Take some nodes from a partition of the reference, and give them to a device."""
    taken = set(nodes)
    placements: list[Placed] = [
        (device if n in taken else reference_device(), n) for n in part.nodes
    ]
    return _split(placements, [tensor.index for tensor in part.outputs])


class _Placer:
    def __init__(self, devices: Sequence[Device], resolve: Callable[[Graph], Resolved]) -> None:
        self._devices = devices
        self._resolve = resolve
        self._wholes: dict[object, tuple[Device, Partition] | None] = {}

    def place(self, resolved: Resolved, for_any_shapes: bool = False) -> list[Placed]:
        unused_indices = itertools.count(len(resolved.tensors))
        placements: list[Placed] = []
        for node in with_composites(resolved, self._devices, for_any_shapes).nodes:
            if node.op in CONTROL_FLOW:
                placements.append(self._with_models(node) or (None, node))
            elif for_any_shapes and node.state not in (State.READY, State.FOLDED):
                placements.append((reference_device(), node))
            elif node.state is not State.FOLDED:
                placements += placed(node, self._devices, unused_indices) or ()
        return placements

    def _with_models(self, node: Node) -> Placed | None:
        """An IF or a WHILE as a READY node, if one device can take it with all that it runs."""
        if node.error or not any(each.has_control_flow for each in self._devices):
            return None
        if any(t.omitted or t.known_shape is None for t in (*node.inputs, *node.outputs)):
            return None
        shapes = [tensor.shape for tensor in node.args["values"] or ()]
        first, second = (self._whole(graph, shapes) for graph in submodels(node))
        if not (first and second and first[0] is second[0] and first[0].has_control_flow):
            return None
        ready = copy.copy(node)
        ready.state, ready.params = State.READY, (first[1], second[1])
        fits = _keeps_shapes(ready, shapes) and first[0].refusal(ready) is None
        return (first[0], ready) if fits else None

    def _whole(self, graph: Graph, shapes: list[Shape]) -> tuple[Device, Partition] | None:
        """A referenced model as one partition, if it is one."""
        key = (graph, *shapes)
        if key not in self._wholes:
            self._wholes[key] = None
            if all(t.admits(shape) for t, shape in zip(graph.input_types, shapes, strict=True)):
                resolved = self._resolve(graph).with_shapes(shapes)
                self._wholes[key] = _as_one(resolved, self.place(resolved))
        return self._wholes[key]


def _as_one(resolved: Resolved, placements: list[Placed]) -> tuple[Device, Partition] | None:
    devices, nodes = {device for device, _ in placements}, [node for _, node in placements]
    # A mistake that only these shapes show is reported as the runtime compiles the model.
    if len(devices) != 1 or not (device := devices.pop()) or resolved.tolerated():
        return None
    ends = resolved.graph.inputs, resolved.graph.outputs
    return device, Partition(nodes, *([resolved.tensors[index] for index in end] for end in ends))


def _keeps_shapes(node: Node, inputs: list[Shape]) -> bool:
    """Whether the results have the same shapes whichever way the node goes."""
    results = [tensor.shape for tensor in node.outputs]
    first, second = ([tensor.known_shape for tensor in model.outputs] for model in node.params)
    if node.op is Op.IF:
        return first == second == results
    return second == inputs[: len(second)] and results == second[: len(results)]


def _split(
    placements: list[Placed], outputs: Sequence[int]
) -> list[tuple[Device | None, Partition]]:
    groups = list(_group(placements))
    last_reader = {
        tensor.index: position
        for position, (_, members) in enumerate(groups)
        for node in members
        for tensor in node.inputs
    }
    last_reader.update(dict.fromkeys(outputs, len(groups)))
    partitions = []
    for position, (device, members) in enumerate(groups):
        written = {tensor.index: tensor for node in members for tensor in node.outputs}
        read = {t.index: t for node in members for t in node.inputs if t.index not in written}
        inputs = [tensor for tensor in read.values() if _is_variable(tensor)]
        results = [t for t in written.values() if last_reader.get(t.index, position) > position]
        partitions.append((device, Partition(members, inputs, results)))
    return partitions


def _is_variable(tensor: Tensor) -> bool:
    return tensor.value is None and tensor.model is None and not tensor.omitted


def _group(placements: list[Placed]) -> Iterator[Group]:
    """Let each device go on for as long as it has a node that is ready, to keep handovers few."""
    owners, nodes = [owner for owner, _ in placements], [node for _, node in placements]
    writers = {t.index: position for position, node in enumerate(nodes) for t in node.outputs}
    readers: list[list[int]] = [[] for _ in nodes]
    waiting = []
    ready: dict[Device | None, list[int]] = {owner: [] for owner in owners}
    for position, node in enumerate(nodes):
        sources = {writers[tensor.index] for tensor in node.inputs if tensor.index in writers}
        waiting.append(len(sources))
        for source in sources:
            readers[source].append(position)
        if not sources:
            ready[owners[position]].append(position)
    while any(ready.values()):
        owner = owners[min(queue[0] for queue in ready.values() if queue)]
        members: list[Node] = []
        while ready[owner] and (owner or not members):
            position = heapq.heappop(ready[owner])
            members.append(nodes[position])
            for reader in readers[position]:
                waiting[reader] -= 1
                if not waiting[reader]:
                    heapq.heappush(ready[owners[reader]], reader)
        yield owner, members
