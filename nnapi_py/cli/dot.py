"""Draw a surveyed model in Graphviz's language, with a box around each partition."""

import itertools
from collections.abc import Iterator

from nnapi_py.cli.models import operation_id
from nnapi_py.cli.survey import Entry, Part, Survey, shown_dims
from nnapi_py.cli.text import printable
from nnapi_py.devices.registry import reference_device
from nnapi_py.formats.model_file import ModelFile
from nnapi_py.ir.errors import show_dims
from nnapi_py.ir.graph import Graph

_FAST, _SLOW, _PORT = "#dcefdc", "#fde9c8", "#dde7f7"
_LONGEST_LINE = 200


def draw(survey: Survey) -> str:
    lines = [
        "digraph model {",
        '  graph [fontname="sans-serif", labeljust=l, labelloc=t];',
        '  node [fontname="sans-serif", shape=box, style="rounded,filled", fillcolor=white];',
        '  edge [fontname="sans-serif", fontsize=10];',
    ]
    if survey.refusal:
        lines.append(f"  label={_label(f'Refused: {survey.refusal}')};")
    for number, part in enumerate(survey.parts):
        file = ModelFile.of(part.graph) if number else survey.file.with_state_as_ports()
        body = [
            *_operations(number, part, survey.numbers),
            *_ports(number, file),
            *_edges(number, part),
        ]
        if number:
            body = _cluster(f"m{number}", f"model {number}", "style=dashed", body)
        lines += _indent(body)
    return "\n".join([*lines, "}"])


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
        return f"m{model}_op{entry.number} [label={_label(title, *called, *reasons)}];"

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
            look = f'shape=ellipse, fillcolor="{_PORT}"'
            yield f"m{model}_{side}{position} [label={_label(port.name, str(port))}, {look}];"


def _edges(model: int, part: Part) -> Iterator[str]:
    graph = part.graph
    writers = {index: f"m{model}_in{position}" for position, index in enumerate(graph.inputs)}
    readers = [(index, f"m{model}_out{position}") for position, index in enumerate(graph.outputs)]
    for number, operation in enumerate(graph.operations):
        writers.update(dict.fromkeys(operation.outputs, f"m{model}_op{number}"))
        readers += [(index, f"m{model}_op{number}") for index in operation.inputs]
    for index, reader in readers:
        if index in writers:
            shape = show_dims(shown_dims(part.tensors[index]))
            yield f"{writers[index]} -> {reader} [label={_label(f' {shape}')}];"
