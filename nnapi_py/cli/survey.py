"""What `inspect` finds out about a model, before any of it is laid out."""

from collections.abc import Iterator, Sequence
from enum import Enum
from typing import NamedTuple

from nnapi_py.api.runner import finished_model
from nnapi_py.cli.models import FOLDED, RUNTIME, is_unfinished, number_models, operation_id
from nnapi_py.devices.interface import CONTROL_FLOW, Device
from nnapi_py.devices.registry import all_devices, by_preference, default_devices, reference_device
from nnapi_py.formats.export.nnapi_form import nnapi_form
from nnapi_py.formats.model_file import ModelFile
from nnapi_py.formats.sizes import usual_shapes
from nnapi_py.ir.dtypes import ELEMENTS
from nnapi_py.ir.enums import FeatureLevel
from nnapi_py.ir.errors import NnapiError
from nnapi_py.ir.graph import Graph, Operation
from nnapi_py.operations.levels import node_need
from nnapi_py.operations.node import Node, State
from nnapi_py.operations.resolution import Resolved, resolve_graph
from nnapi_py.operations.signature import Need, Scalar
from nnapi_py.operations.tensor import Tensor
from nnapi_py.runtime import finishing
from nnapi_py.runtime.partitioning import COMPUTED_ONCE, partition, placed


class Entry(NamedTuple):
    """An operation. In a model that was refused, nothing is known beyond its operands."""

    number: int
    operation: Operation
    node: Node | None = None
    device: str | None = None
    partition: int | None = None
    refusals: Sequence[tuple[str, str]] = ()  # Each device that cannot run it, and why.


class Part(NamedTuple):
    """The main model, or one that it refers to."""

    graph: Graph
    tensors: Sequence[Tensor]
    entries: list[Entry]


class Survey(NamedTuple):
    file: ModelFile
    parts: list[Part]
    numbers: dict[Graph, int]
    need: Need | None = None  # None if NNAPI cannot express it.
    warnings: Sequence[str] = ()
    refusal: NnapiError | None = None
    finished: bool = False


def take_survey(file: ModelFile, chosen: list[Device] | None) -> Survey:
    numbers = number_models(file.graph)
    if is_unfinished(file):
        return Survey(file, list(map(_unresolved, numbers)), numbers, refusal=file.refusal)
    finished_model(file)
    shapes = file.recorded_inputs and [None if a is None else a.shape for a in file.recorded_inputs]
    if not (shapes or file.graph.is_nnapi or None in (usual := usual_shapes(file))):
        shapes = list(usual)
    models = [resolve_graph(graph, None if n else shapes or None) for graph, n in numbers.items()]
    devices = default_devices() if chosen is None else by_preference(chosen)
    parts = [_place(resolved, devices) for resolved in models]
    warnings = [*file.notes]
    for number, resolved in enumerate(models):
        where = f"model {number}: " if number else ""
        warnings += [where + warning for warning in finishing.warnings(resolved)]
    if any(node.state is State.PENDING for node in models[0].nodes):
        warnings.append("some inputs have unknown sizes; a device may yet refuse the actual ones")
    need = None
    try:
        legal = models
        if not file.graph.is_nnapi:
            legal = list(map(resolve_graph, number_models(nnapi_form(file).graph)))
        need = max(_needs(legal), key=lambda need: need.level)
    except NnapiError as error:
        warnings.append(" ".join(str(error).split()))
    return Survey(file, parts, numbers, need, warnings, file.refusal, finished=True)


def shown_dims(tensor: Tensor) -> tuple[int | None, ...] | None:
    """None is an unknown size, or an unknown rank."""
    return tensor.dims if tensor.known_shape is None else tensor.shape


def parameters(node: Node) -> dict[str, object]:
    names = (slot.name for slot in node.wiring.form.inputs if isinstance(slot, Scalar))
    values = {name: node.args.get(name) for name in names}
    return {name: each.name if isinstance(each, Enum) else each for name, each in values.items()}


def _unresolved(graph: Graph) -> Part:
    tensors = [Tensor.of(index, operand) for index, operand in enumerate(graph.operands)]
    return Part(graph, tensors, [Entry(*pair) for pair in enumerate(graph.operations)])


def _place(resolved: Resolved, devices: Sequence[Device]) -> Part:
    places: dict[int, tuple[str, int | None]] = {}
    for number, (device, members) in enumerate(partition(resolved, [*devices, reference_device()])):
        for node in members.nodes:
            places |= dict.fromkeys(node.covers, (device.name if device else RUNTIME, number))
    entries = []
    for node in sorted(resolved.nodes, key=lambda node: node.index):
        asked = () if node.op in CONTROL_FLOW or node.state in COMPUTED_ONCE else all_devices()
        refusals = [
            (each.name, each.refusal(node) or "") for each in asked if not placed(node, [each])
        ]
        place = places.get(node.index, (FOLDED, None))
        operation = resolved.graph.operations[node.index]
        entries.append(Entry(node.index, operation, node, *place, refusals))
    return Part(resolved.graph, resolved.tensors, entries)


def _needs(models: Sequence[Resolved]) -> Iterator[Need]:
    yield Need(FeatureLevel.L1, "")
    for number, (graph, nodes, _) in enumerate(models):
        for node in nodes:
            level, cause = node_need(node)
            name = f"operation {operation_id(number, node.index)} ({node.op.name})"
            if origin := node.wiring.origin:
                name = f"the file's operator {origin.place} ({origin.name})"
            yield Need(
                level, name if cause == node.op.name else f"{name}: {cause.removesuffix(',')}"
            )
        for index, operand in enumerate(graph.operands):
            yield Need(ELEMENTS[operand.type.code].since, f"operand {index} ({operand.type})")
        if graph.relaxed:
            yield Need(FeatureLevel.L2, "relaxComputationFloat32toFloat16")
