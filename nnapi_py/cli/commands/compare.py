"""nnapi-py compare: find the first operation that a device gets wrong, or that yields NaN."""

from argparse import Namespace
from collections import Counter
from typing import NamedTuple

from nnapi_py.api.devices import find_device
from nnapi_py.api.runner import Runner, finished_model
from nnapi_py.api.state import State
from nnapi_py.cli import inputs, terminal
from nnapi_py.cli.comparison import Comparison, Finding, Verdict
from nnapi_py.cli.differences import Difference, difference, show_amount
from nnapi_py.cli.files import saving_arrays
from nnapi_py.cli.models import number_models, open_runnable, operation_id
from nnapi_py.cli.text import print_json
from nnapi_py.devices.interface import Device
from nnapi_py.devices.registry import default_devices, reference_device
from nnapi_py.ir.dtypes import Array
from nnapi_py.ir.errors import NnapiError, count_of

_STYLES = {Verdict.AGREES: terminal.GOOD, Verdict.SKIPPED: terminal.QUIET}
_PREDICATES = {Verdict.DIVERGES: "diverges", Verdict.NAN: "yields NaN", Verdict.FAILS: "fails"}


class Drift(NamedTuple):
    """How far an output of the whole model is from the reference's. It is not judged."""

    output: str
    on_device: Difference
    in_capture: Difference | None


def main(options: Namespace) -> int:
    feed = inputs.gather(open_runnable(options), options)
    device = find_device(options.device) if options.device else default_devices()[0]
    graph = finished_model(feed.file).graph
    total = sum(len(model.operations) for model in number_models(graph))
    with (
        saving_arrays(options.save, options) as save,
        terminal.progress("Comparing", total) as advance,
    ):
        comparison = Comparison(graph, device, save, advance)
        expected = comparison.run([*feed.arrays, *State().read(feed.file.state_inputs)])
    findings = comparison.findings
    fault = next((finding for finding in findings if finding.verdict.is_fault), None)
    try:
        drifts = [] if expected is None else _drifts(feed, device, expected)
    except NnapiError as error:
        if fault is None:
            problem = f"each operation agrees alone, but the whole model fails: {error}"
            raise NnapiError(error.code, problem) from None
        drifts = []
    if options.json:
        print_json(
            {
                "device": device.name,
                "inputs": feed.origin,
                "first_fault": fault and _finding_as_json(fault),
                "operations": list(map(_finding_as_json, findings)),
                "outputs": list(map(_drift_as_json, drifts)),
            }
        )
    else:
        terminal.say(f"{device.name} against {reference_device().name}, on {feed.origin}")
        _print_findings(findings)
        _print_drifts(drifts, device)
        _print_conclusion(findings, fault, device)
    return 1 if fault else 0


def _drifts(feed: inputs.Feed, device: Device, expected: list[Array]) -> list[Drift]:
    """Run the whole model too: operations that are fused together cannot be tried alone."""
    file = feed.file
    results = Runner(file, list({device, reference_device()})).run(feed.arrays)
    recorded = file.recorded_outputs if feed.recorded else None
    drifts = []
    for position, port in enumerate(file.outputs):
        wanted = expected[position]
        captured = recorded[position] if recorded else None
        in_capture = None if captured is None else difference(port.type, captured, wanted)
        drifts.append(
            Drift(port.name, difference(port.type, results[position], wanted), in_capture)
        )
    return drifts


def _print_findings(findings: list[Finding]) -> None:
    rows: list[list[terminal.Cell]] = []
    for model, index, op, verdict, detail, gap, allowed in findings:
        amounts = [str(gap), show_amount(allowed or 0, gap.in_steps)] if gap else ["", ""]
        result = terminal.styled(verdict.value, _STYLES.get(verdict, terminal.BAD))
        rows.append([operation_id(model, index), op.name, *amounts, result, detail])
    headings = [">#", "<Operation", ">Difference", ">Allowed", "<Result", ""]
    terminal.table("Each operation alone", headings, rows)


def _print_drifts(drifts: list[Drift], device: Device) -> None:
    if drifts:
        captured = any(drift.in_capture for drift in drifts)
        headings = ["Output", f">{device.name}", *([">The capture"] if captured else [])]
        rows = [[str(cell) for cell in drift if cell is not None] for drift in drifts]
        terminal.table("Drift of the whole model from the reference", headings, rows)


def _print_conclusion(findings: list[Finding], fault: Finding | None, device: Device) -> None:
    terminal.say()
    if fault:
        name = f"operation {operation_id(fault.model, fault.operation)} ({fault.op.name})"
        problem = f"{_PREDICATES[fault.verdict]}: {fault.detail}"
        terminal.say(f"First fault: {name} {problem}", terminal.BAD)
        return
    counts = Counter(finding.verdict for finding in findings)
    agreeing, skipped = counts[Verdict.AGREES], counts[Verdict.SKIPPED]
    if not agreeing:
        terminal.say(f"No NaN, but {device.name} runs none of the operations.", terminal.NOTABLE)
        return
    rest = f", {skipped} skipped" if skipped else ""
    terminal.say(f"No fault: {count_of(agreeing, 'operation')} in tolerance{rest}.", terminal.GOOD)


def _finding_as_json(finding: Finding) -> dict[str, object]:
    return {
        "model": finding.model,
        "index": finding.operation,
        "type": finding.op.name,
        "result": finding.verdict.name.lower(),
        "difference": finding.difference and finding.difference.size,
        "allowed": finding.allowed,
        "detail": finding.detail,
    }


def _drift_as_json(drift: Drift) -> dict[str, object]:
    captured = {"capture_difference": drift.in_capture.size} if drift.in_capture else {}
    return {"name": drift.output, "difference": drift.on_device.size, **captured}
