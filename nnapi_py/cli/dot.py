"""Draw a surveyed model in Graphviz's language, with a box around each partition."""

import itertools
import textwrap
from collections.abc import Iterable, Iterator
from enum import Enum

from nnapi_py.cli.inspection import Inspection
from nnapi_py.cli.models import operation_id
from nnapi_py.cli.survey import Entry, Part, Survey, parameters, shown_dims
from nnapi_py.cli.text import printable
from nnapi_py.devices.registry import reference_device
from nnapi_py.formats.model_file import ModelFile
from nnapi_py.formats.tflite.delegate.planning import Delegation
from nnapi_py.ir.errors import show_dims
from nnapi_py.ir.graph import Graph
from nnapi_py.operations.node import Node
from nnapi_py.operations.signature import Param, Scalar

_FAST, _SLOW, _PORT = "#dcefdc", "#fde9c8", "#dde7f7"
_PORT_LOOK = f'shape=ellipse, fillcolor="{_PORT}"'
_LOOK = (
    'graph [fontname="sans-serif", labeljust=l, labelloc=t];',
    'node [fontname="sans-serif", shape=box, style="rounded,filled", fillcolor=white];',
    'edge [fontname="sans-serif", fontsize=10];',
)
_LONGEST_LINE, _PARAMETERS_WIDTH = 200, 44
_MOST_LISTED = 8


def draw(inspection: Inspection, about_phone: bool) -> str:
    """The partitions are nnapi-py's, or else those of TFLite's delegate."""
    _, survey, delegation, _ = inspection
    if delegation and (about_phone or not survey):
        body = _delegation(delegation)
    else:
        assert survey
        body = _survey(survey)
    return "\n".join(["digraph model {", *_indent([*_LOOK, *body]), "}"])


def _survey(survey: Survey) -> list[str]:
    lines = []
    if survey.refusal:
        lines.append(f"label={_label(f'Refused: {survey.refusal}')};")
    for number, part in enumerate(survey.parts):
        file = ModelFile.of(part.graph) if number else survey.file.with_state_as_ports()
        body = [
            *_operations(number, part, survey.numbers),
            *_ports(number, file),
            *_edges(number, part),
        ]
        if number:
            body = _cluster(f"m{number}", f"model {number}", "style=dashed", body)
        lines += body
    return lines


def _delegation(delegation: Delegation) -> list[str]:
    boxes: dict[int | None, list[str]] = {}
    edges = []
    writers: dict[tuple[int, int], str] = {}
    for verdict in delegation.verdicts:
        operator = verdict.operator
        name = f"m{operator.subgraph}_op{operator.number}"
        facts = [f"{operator.place} {operator.name} v{operator.record.version}"]
        for index in (index for index in operator.inputs if index >= 0):
            tensor, key = operator.tensors[index], (operator.subgraph, index)
            shown = f"{tensor.dtype} {show_dims(tensor.shape)}"
            if operator.tensors.is_constant(index):
                facts.append(f"constant {shown}")
                continue
            if key not in writers:
                writers[key] = f"m{operator.subgraph}_in{index}"
                edges.append(f"{writers[key]} [label={_label(tensor.name)}, {_PORT_LOOK}];")
            edges.append(f"{writers[key]} -> {name} [label={_label(f' {shown}')}];")
        writers.update({(operator.subgraph, index): name for index in operator.outputs})
        options = operator.record.options
        facts += _wrapped(
            f"{key}={options[key]}" for key in sorted(operator.record.changed_options)
        )
        problems = [each.why for each in (*verdict.reasons, verdict.dynamic) if each]
        problems += filter(None, [verdict.failure])
        look = f', fillcolor="{_SLOW}"' if problems else ""
        box = f"{name} [label={_label(*facts, *problems)}{look}];"
        boxes.setdefault(verdict.partition if delegation.unlimited.delegated else None, []).append(
            box
        )
    lines = boxes.pop(None, [])
    for number, members in boxes.items():
        look = f'style=filled; fillcolor="{_FAST}"'
        lines += _cluster(f"p{number}", f"partition {number}: NNAPI", look, members)
    return [*lines, *edges]


def _wrapped(settings: Iterable[str]) -> list[str]:
    return textwrap.wrap(", ".join(settings), _PARAMETERS_WIDTH, break_long_words=False)


def _facts(node: Node) -> list[str]:
    """The constant tensors, which have no edges, and the parameters that are not at a default."""
    constants, defaults = [], {}
    for slot, tensor in zip(node.wiring.form.inputs, node.inputs, strict=True):
        defaults[slot.name] = slot.default.name if isinstance(slot.default, Enum) else slot.default
        if tensor.value is not None and not tensor.folded and not isinstance(slot, Scalar):
            listed = isinstance(slot, Param) and tensor.value.size <= _MOST_LISTED
            shown = f"={tensor.value.tolist()}" if listed else f" {show_dims(tensor.value.shape)}"
            constants.append(slot.name + shown)
    given = parameters(node).items()
    settings = (f"{name}={value}" for name, value in given if value not in (None, defaults[name]))
    return [*constants, *_wrapped(settings)]


def _label(*lines: str) -> str:
    """A quoted string in which no character means anything to Graphviz."""
    escapes = str.maketrans({"\\": "\\\\", '"': '\\"', "&": "&amp;"})
    shortened = (printable(line)[:_LONGEST_LINE] for line in lines)
    return '"' + "\\n".join(line.translate(escapes) for line in shortened) + '"'


def _indent(lines: list[str]) -> list[str]:
    return [f"  {line}" for line in lines]


def _cluster(name: str, title: str, look: str, body: list[str]) -> list[str]:
    return [
        f"subgraph cluster_{name} {{",
        *_indent([f"label={_label(title)}; {look};", *body]),
        "}",
    ]


def _operations(model: int, part: Part, numbers: dict[Graph, int]) -> Iterator[str]:
    def box(entry: Entry) -> str:
        title = f"{operation_id(model, entry.number)} {entry.operation.op.name}"
        graphs = (part.tensors[index].model for index in entry.operation.inputs)
        called = [f"model {numbers[graph]}" for graph in graphs if graph is not None]
        slow = entry.device == reference_device().name
        reasons = [f"{device}: {why}" for device, why in entry.refusals] if slow else []
        facts = _facts(entry.node) if entry.node and not called else called
        return f"m{model}_op{entry.number} [label={_label(title, *facts, *reasons)}];"

    ordered = sorted(part.entries, key=lambda e: -1 if e.partition is None else e.partition)
    for (number, device), entries in itertools.groupby(ordered, lambda e: (e.partition, e.device)):
        boxes = list(map(box, entries))
        if number is None:
            yield from boxes
        else:
            colour = _SLOW if device == reference_device().name else _FAST
            look = f'style=filled; fillcolor="{colour}"'
            yield from _cluster(f"m{model}_p{number}", f"partition {number}: {device}", look, boxes)


def _ports(model: int, file: ModelFile) -> Iterator[str]:
    for side, ports in (("in", file.inputs), ("out", file.outputs)):
        for position, port in enumerate(ports):
            yield f"m{model}_{side}{position} [label={_label(port.name, str(port))}, {_PORT_LOOK}];"


def _edges(model: int, part: Part) -> Iterator[str]:
    graph = part.graph
    writers = {index: f"m{model}_in{position}" for position, index in enumerate(graph.inputs)}
    readers = [(index, f"m{model}_out{position}") for position, index in enumerate(graph.outputs)]
    for number, operation in enumerate(graph.operations):
        writers.update(dict.fromkeys(operation.outputs, f"m{model}_op{number}"))
        readers += [(index, f"m{model}_op{number}") for index in operation.inputs]
    for index, reader in readers:
        if index in writers:
            tensor = part.tensors[index]
            shown = f" {tensor.dtype} {show_dims(shown_dims(tensor))}"
            yield f"{writers[index]} -> {reader} [label={_label(shown)}];"
