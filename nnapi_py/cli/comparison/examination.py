"""Run a model on the reference, and hold a subject to it at each operation."""

from collections.abc import Callable

from nnapi_py.api.runner import Inputs
from nnapi_py.cli.comparison.drift import Drift, record
from nnapi_py.cli.comparison.findings import Finding, Names, Verdict
from nnapi_py.cli.comparison.float16 import Float16Study
from nnapi_py.cli.comparison.judging import all_finite, judge, nan_on_reference
from nnapi_py.cli.comparison.subjects import Subject
from nnapi_py.cli.comparison.visits import Visit, run_visiting
from nnapi_py.cli.files import SaveArray
from nnapi_py.cli.models import operation_id
from nnapi_py.devices.registry import reference_device
from nnapi_py.ir.dtypes import Array
from nnapi_py.ir.errors import NnapiError, unnumbered
from nnapi_py.ir.graph import Graph


class Examination:
    """An operation of a referenced model is tried on the subject the first time that it runs."""

    def __init__(
        self,
        graph: Graph,
        inputs: Inputs,
        subject: Subject,
        save: SaveArray,
        advance: Callable[[], None],
    ) -> None:
        self._relaxed = graph.relaxed
        self._subject = subject
        self._save = save
        self._advance = advance
        self._names = Names(graph)
        self._found: dict[tuple[int, int], Finding] = {}  # By model and operation.
        self._failed = False
        self.drift = Drift(subject.record(graph, inputs), self._names)
        self.float16: Float16Study | None = None
        if graph.relaxed:
            drift = self.drift
            if not subject.is_phone:
                drift = Drift(record(graph, inputs, Visit.in_float16), self._names)
            self.float16 = Float16Study(graph, drift, self._names)
        for position, array in enumerate(inputs):
            if array is not None:
                save(f"input_{position}", array)
        self.expected: list[Array] | None = None  # The reference's outputs, unless it failed.
        try:
            self.expected = run_visiting(graph, inputs, self._visit)
        except NnapiError:
            if not self._failed:
                raise
        self._add_float16_findings()
        self.findings = list(self._found.values())

    def _visit(self, visit: Visit) -> list[Array]:
        key = visit.model, visit.node.index
        expected = self._on_reference(visit)
        if key not in self._found:
            self._save_all(visit, "", expected)
            self._found[key] = self._on_subject(visit, expected)
            self._advance()
        if self._found[key].verdict is not Verdict.NAN or self._found[key].difference:
            self._found[key] = nan_on_reference(visit, expected, self._names) or self._found[key]
        if visit.model == 0:
            self.drift.measure(visit, expected)
            if self.float16 and self.float16.drift is not self.drift:
                self.float16.drift.measure(visit, expected)
        if self.float16 and self._subject.may_use_float16(visit.node):
            self.float16.examine(visit, expected)
        return expected

    def _on_reference(self, visit: Visit) -> list[Array]:
        try:
            return visit.on_reference()
        except NnapiError as error:
            finding = self._finding(
                visit, Verdict.FAILS, f"on {reference_device().name}: {unnumbered(error)}"
            )
            self._found[visit.model, visit.node.index] = finding._replace(inherited=self._failed)
            self._failed = True
            raise

    def _on_subject(self, visit: Visit, expected: list[Array]) -> Finding:
        if obstacle := self._subject.obstacle(visit):
            return self._finding(visit, Verdict.SKIPPED, obstacle)
        device = self._subject.name_for(visit.node)
        try:
            own, actual = self._subject.attempt(visit)
        except NnapiError as error:
            return self._finding(visit, Verdict.FAILS, f"on {device}: {error}")
        self._save_all(visit, f"@{device}", actual)
        if own is not visit:
            if all_finite(visit.inputs) and not all_finite(own.inputs):
                return self._finding(visit, Verdict.SKIPPED, "its inputs were not finite")
            try:
                expected = own.on_reference()
            except NnapiError:
                return self._finding(visit, Verdict.SKIPPED, "its inputs were out of range")
        relaxed = self._relaxed and self._subject.may_use_float16(visit.node)
        return judge(own, actual, expected, device=device, relaxed=relaxed, names=self._names)

    def _add_float16_findings(self) -> None:
        if self.float16 and self.expected is not None:
            sound = not any(finding.is_fault for finding in self._found.values())
            for finding in self.float16.findings(blames_drift=sound):
                key = finding.place.model, finding.place.operation
                if not self._found[key].is_fault:
                    self._found[key] = finding

    def _finding(self, visit: Visit, verdict: Verdict, detail: str) -> Finding:
        return Finding(self._names.place(visit.model, visit.node), verdict, detail)

    def _save_all(self, visit: Visit, suffix: str, arrays: list[Array]) -> None:
        number = operation_id(visit.model, visit.node.index).replace(":", "_")
        name = f"op{number}_{visit.node.op.name}"
        for position, array in enumerate(arrays):
            self._save(f"{name}_{position}{suffix}" if position else name + suffix, array)
