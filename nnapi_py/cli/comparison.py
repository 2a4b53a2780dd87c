"""Walk a graph on the reference, and try each operation alone on a device."""

import functools
from collections.abc import Callable, Sequence
from enum import Enum
from typing import NamedTuple

import numpy as np

from nnapi_py.cli.differences import Difference, difference, show_amount, tolerance
from nnapi_py.cli.files import SaveArray
from nnapi_py.cli.models import number_models, operation_id
from nnapi_py.devices.interface import (
    CONTROL_FLOW,
    MAXIMUM_LOOP_TIMEOUT,
    Control,
    Device,
    Options,
    Partition,
    Plan,
)
from nnapi_py.devices.registry import reference_device
from nnapi_py.devices.transfer import Sink, Source, reserve_all
from nnapi_py.ir.dtypes import Array
from nnapi_py.ir.enums import Op
from nnapi_py.ir.errors import NnapiError, show_shape
from nnapi_py.ir.graph import Graph
from nnapi_py.operations.node import Node, State
from nnapi_py.operations.resolution import resolve_graph
from nnapi_py.runtime import control_flow
from nnapi_py.runtime.executable import Executable, Target

Values = dict[int, Source | None]  # By operand index.


class Verdict(Enum):
    AGREES = "agrees"
    SKIPPED = "skipped"
    DIVERGES = "diverges"
    NAN = "NaN"
    FAILS = "fails"

    @property
    def is_fault(self) -> bool:
        return self not in (Verdict.AGREES, Verdict.SKIPPED)


class Finding(NamedTuple):
    model: int
    operation: int
    op: Op
    verdict: Verdict
    detail: str = ""
    difference: Difference | None = None
    allowed: float | None = None


class Comparison:
    """A referenced model is compared the first time that it runs."""

    def __init__(
        self, main: Graph, device: Device, save: SaveArray, advance: Callable[[], None]
    ) -> None:
        self.findings: list[Finding] = []
        self._main = main
        self._device = device
        self._save = save
        self._advance = advance
        self._numbers = number_models(main)
        self._compared: dict[Graph, Executable] = {}

    def run(self, operands: Sequence[Array | None]) -> list[Array] | None:
        """The reference's outputs, or None if it failed, which is then the last finding."""
        sources: list[Source | None] = []
        for position, (declared, array) in enumerate(
            zip(self._main.input_types, operands, strict=True)
        ):
            sources.append(None if array is None else Source.of(declared, array))
            if array is not None:
                self._save(f"input_{position}", array)
        try:
            return [source.array() for source in self._walk(self._main, sources) if source]
        except NnapiError:
            if not self.findings or self.findings[-1].verdict is not Verdict.FAILS:
                raise
            return None

    def _walk(self, graph: Graph, sources: Sequence[Source | None]) -> list[Source | None]:
        nodes = resolve_graph(graph, [source.shape if source else None for source in sources]).nodes
        values: Values = dict(zip(graph.inputs, sources, strict=True))
        last_reader: dict[int, Node | None] = {t.index: n for n in nodes for t in n.inputs}
        last_reader.update(dict.fromkeys(graph.outputs))
        for node in nodes:
            self._visit(graph, node, values)
            for tensor in node.inputs:
                if last_reader[tensor.index] is node:
                    values.pop(tensor.index, None)
            self._advance()
        return [values[index] for index in graph.outputs]

    def _call(
        self, graph: Graph, sources: Sequence[Source | None], control: Control
    ) -> list[Source | None]:
        if graph in self._compared:
            return self._compared[graph].call(sources, control)
        self._compared[graph] = Executable(resolve_graph(graph), Target([], Options(), False))
        return self._walk(graph, sources)

    def _visit(self, graph: Graph, node: Node, values: Values) -> None:
        model = self._numbers[graph]
        finding = Finding(model, node.index, node.op, Verdict.SKIPPED)
        read = {t.index: t for t in node.inputs if t.index in values and not t.omitted}
        alone = Partition([node], list(read.values()), node.outputs)
        sources = [values[index] for index in read]
        try:
            expected = self._on_reference(alone, sources)
        except NnapiError as error:
            detail = f"on {reference_device().name}: {error}"
            self.findings.append(finding._replace(verdict=Verdict.FAILS, detail=detail))
            raise
        if node.state is not State.FOLDED:
            for tensor, array in zip(node.outputs, expected, strict=True):
                values[tensor.index] = Source.of(tensor.declared, array)
        name = f"op{operation_id(model, node.index)}_{node.op.name}".replace(":", "_")
        self._save_all(name, "", expected)
        if obstacle := self._obstacle(node):
            finding = finding._replace(detail=obstacle)
        else:
            finding = self._on_device(finding, alone, sources, expected, name)
        if count := _count_nan(expected):
            detail = f"{count} on the reference, {_blame(node, sources)}"
            finding = finding._replace(verdict=Verdict.NAN, detail=detail)
        self.findings.append(finding)

    def _obstacle(self, node: Node) -> str | None:
        if node.op in CONTROL_FLOW:
            return "the runtime itself runs it"
        return node.state.value if node.state is State.FOLDED else self._device.refusal(node)

    def _on_reference(self, alone: Partition, sources: list[Source | None]) -> list[Array]:
        (node,) = alone.nodes
        if node.state is State.FOLDED:
            return [tensor.data for tensor in node.outputs]
        if node.op in CONTROL_FLOW:
            plan = control_flow.prepare(alone, lambda graph: functools.partial(self._call, graph))
        else:
            plan = reference_device().prepare(alone, Options())
        return _run(plan, alone, sources)

    def _on_device(
        self,
        finding: Finding,
        alone: Partition,
        sources: list[Source | None],
        expected: list[Array],
        name: str,
    ) -> Finding:
        device, relaxed = self._device, self._main.relaxed
        try:
            actual = _run(device.prepare(alone, Options(relaxed=relaxed)), alone, sources)
        except NnapiError as error:
            return finding._replace(verdict=Verdict.FAILS, detail=f"on {device.name}: {error}")
        self._save_all(name, f"@{device.name}", actual)
        measured = []
        for tensor, got, wanted in zip(alone.outputs, actual, expected, strict=True):
            allowed = tolerance(finding.op, tensor.declared, wanted, relaxed)
            measured.append((difference(tensor.declared, got, wanted), allowed, got, wanted))
        gap, allowed, got, wanted = max(measured, key=lambda m: (m[0].size > m[1], m[0].size))
        finding = finding._replace(verdict=Verdict.AGREES, difference=gap, allowed=allowed)
        if count := _count_nan(actual):
            detail = f"{count} on {device.name}, and none on the reference"
            return finding._replace(verdict=Verdict.NAN, detail=detail)
        if gap.size > allowed:
            detail = (
                f"at {show_shape(gap.position)}, {device.name} gives {got[gap.position]!s} and the "
                f"reference {wanted[gap.position]!s}; "
                f"{show_amount(allowed, gap.in_steps)} is allowed"
            )
            return finding._replace(verdict=Verdict.DIVERGES, detail=detail)
        return finding

    def _save_all(self, name: str, suffix: str, arrays: list[Array]) -> None:
        for position, array in enumerate(arrays):
            self._save(f"{name}_{position}{suffix}" if position else name + suffix, array)


def _run(plan: Plan, alone: Partition, sources: list[Source | None]) -> list[Array]:
    sinks = [Sink(f"operand {tensor.index}", tensor.declared) for tensor in alone.outputs]
    reserve_all(sinks, [tensor.known_shape for tensor in alone.outputs])
    control = Control(loop_timeout=MAXIMUM_LOOP_TIMEOUT)
    plan.bind(sources, sinks)(control)
    return [sink.as_source().array() for sink in sinks]


def _count_nan(arrays: Sequence[Array]) -> str:
    """Empty if there is none."""
    count = sum(int(np.isnan(array).sum()) for array in arrays)
    return f"{count} of {sum(array.size for array in arrays)} elements" if count else ""


def _blame(node: Node, sources: Sequence[Source | None]) -> str:
    if _count_nan([source.array() for source in sources if source]):
        return "and its inputs held NaN already"
    if _count_nan([tensor.value for tensor in node.inputs if tensor.value is not None]):
        return "and a constant that it reads holds NaN"
    return "from inputs that hold no NaN"
