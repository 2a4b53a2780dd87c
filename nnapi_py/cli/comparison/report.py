"""Lay out a comparison, for people or as JSON."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from nnapi_py.cli import terminal
from nnapi_py.cli.comparison.findings import Finding, Verdict
from nnapi_py.cli.comparison.outputs import Gap, Output
from nnapi_py.devices.registry import reference_device
from nnapi_py.ir.errors import count_of

_MOST_ROWS = 10
_MOST_REASONS = 3
_LONGEST_REASON = 50


class Report(NamedTuple):
    subject: str
    inputs: str  # Continues "on ...".
    relaxed: bool
    notes: Sequence[str]
    findings: Sequence[Finding]
    outputs: Sequence[Output]
    explanation: Sequence[str]
    whole_model_fault: str | None = None
    tried_float16: bool = False  # A phone may compute a relaxed model in float32 all the same.

    @property
    def is_random(self) -> bool:
        return self.inputs.startswith("random")

    @property
    def first_fault(self) -> Finding | None:
        faults = [finding for finding in self.findings if finding.is_fault]
        return min(faults, key=lambda finding: finding.inherited, default=None)


def print_report(report: Report, every_operation: bool) -> None:
    terminal.say(f"{report.subject} against {reference_device().name}, on {report.inputs}")
    for note in report.notes:
        terminal.say(note)
    if every_operation:
        _print_all(report.findings)
    else:
        first = report.first_fault
        others = [f for f in report.findings if f.is_fault and not f.inherited and f is not first]
        _print_some("Further faults", others)
        harmless = [finding for finding in report.findings if finding.harmless]
        _print_some("Lost in float16, without harm to the outputs for these inputs", harmless)
    _print_outputs(report)
    terminal.say()
    _print_skipped(report.findings)
    _print_conclusion(report)


def _print_all(findings: Sequence[Finding]) -> None:
    rows: list[list[terminal.Cell]] = []
    for finding in findings:
        style = terminal.BAD if finding.is_fault else terminal.QUIET
        gap, allowed = finding.difference, finding.allowed
        rows.append(
            [
                finding.place.operator,
                finding.place.tensor or "",
                str(gap or ""),
                str(gap._replace(size=allowed)) if gap and allowed is not None else "",
                terminal.styled(finding.verdict.value, style),
                finding.detail,
            ]
        )
    headings = ["<Operation", "Tensor", ">Difference", ">Allowed", "Result", ""]
    terminal.table("Each operation alone", headings, rows)


def _print_some(title: str, findings: Sequence[Finding]) -> None:
    if findings:
        terminal.say()
        terminal.say(title, "bold")
        for finding in findings[:_MOST_ROWS]:
            terminal.say(f"  {_sentence(finding)}")
        if len(findings) > _MOST_ROWS:
            terminal.say(f"  and {len(findings) - _MOST_ROWS} more, which --all shows")


def _sentence(finding: Finding) -> str:
    return f"{finding.place} {finding.verdict.value}: {finding.detail}"


def _print_outputs(report: Report) -> None:
    outputs = report.outputs
    columns: dict[str, list[Gap | None]] = {
        report.subject: [output.whole for output in outputs],
        "In float16": [output.in_float16 for output in outputs],
        "The capture": [output.in_capture for output in outputs],
    }
    columns = {heading: gaps for heading, gaps in columns.items() if any(gaps)}
    if not any(gap and gap.difference.size for gaps in columns.values() for gap in gaps):
        if outputs:
            terminal.say()
            terminal.say("The outputs of the whole model equal the reference's.")
        return
    rows = [
        [output.name, *(str(gaps[row] or "") for gaps in columns.values())]
        for row, output in enumerate(outputs)
    ]
    headings = ["Output", *(f">{heading}" for heading in columns)]
    terminal.table("Drift of the whole model from the reference", headings, rows)
    for sentence in report.explanation:
        terminal.say(sentence)


def _print_skipped(findings: Sequence[Finding]) -> None:
    reasons = Counter(
        f.detail if len(f.detail) <= _LONGEST_REASON else f"it does not take this {f.place.op.name}"
        for f in findings
        if f.verdict is Verdict.SKIPPED
    )
    shown = [f"{reason} ({count})" for reason, count in reasons.most_common(_MOST_REASONS)]
    if shown:
        more = "; --all shows the others" if len(reasons) > len(shown) else ""
        terminal.say(f"Skipped: {'; '.join(shown)}{more}.", terminal.QUIET)


def _print_conclusion(report: Report) -> None:
    counts = Counter(finding.verdict for finding in report.findings)
    skipped, faults = counts[Verdict.SKIPPED], sum(each.is_fault for each in report.findings)
    agreeing = len(report.findings) - skipped - faults
    summary = f"{count_of(agreeing, 'operation')} in tolerance"
    summary += f", {skipped} skipped" if skipped else ""
    if fault := report.first_fault:
        # Only a device that departs from the reference is wrong whatever the inputs are.
        doubt = (
            " Real inputs may fare better." if report.is_random and fault.allowed is None else ""
        )
        terminal.say(f"{count_of(faults, 'fault')}, {summary}.{doubt}")
        terminal.say(f"First fault: {_sentence(fault)}", terminal.BAD)
        if fault.advice:
            terminal.say(f"What to change: {fault.advice}.")
    elif report.whole_model_fault:
        terminal.say(f"{summary}, but {report.whole_model_fault}.", terminal.BAD)
    elif not agreeing:
        terminal.say(f"No NaN, but {report.subject} runs none of the operations.", terminal.NOTABLE)
    else:
        float16 = "; float16 is enough for these inputs" if report.tried_float16 else ""
        terminal.say(f"No fault: {summary}{float16}.", terminal.GOOD)


def as_json(report: Report) -> dict[str, object]:
    fault = report.first_fault
    return {
        "device": report.subject,
        "inputs": report.inputs,
        "relaxed": report.relaxed,
        "notes": report.notes,
        "first_fault": fault and _finding_as_json(fault),
        "whole_model_fault": report.whole_model_fault,
        "operations": list(map(_finding_as_json, report.findings)),
        "outputs": list(map(_output_as_json, report.outputs)),
        "drift": " ".join(report.explanation),
    }


def _finding_as_json(finding: Finding) -> dict[str, object]:
    model, index, op, origin, tensor = finding.place
    return {
        "model": model,
        "index": index,
        "type": op.name,
        "operator": origin
        and {"subgraph": origin.subgraph, "index": origin.operator, "name": origin.name},
        "tensor": tensor,
        "result": finding.verdict.name.lower(),
        "is_fault": finding.is_fault,
        "difference": finding.difference and finding.difference.size,
        "allowed": finding.allowed,
        "detail": finding.detail,
        "advice": finding.advice,
    }


def _output_as_json(output: Output) -> dict[str, object]:
    gaps = {
        "difference": output.whole,
        "float16_difference": output.in_float16,
        "capture_difference": output.in_capture,
    }
    return {"name": output.name, **{key: gap.difference.size for key, gap in gaps.items() if gap}}
