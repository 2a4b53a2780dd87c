"""nnapi-py compare: find the first operation that a device, a phone or float16 gets wrong."""

from argparse import Namespace
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

from nnapi_py.api.devices import find_device
from nnapi_py.api.runner import Inputs, Runner, finished_model
from nnapi_py.api.state import StateStore
from nnapi_py.builder.value import converted
from nnapi_py.cli import inputs, terminal
from nnapi_py.cli.comparison.examination import Examination
from nnapi_py.cli.comparison.outputs import explain, measure_outputs
from nnapi_py.cli.comparison.report import Report, as_json, print_report
from nnapi_py.cli.comparison.subjects import Devices, SavedRun, Subject
from nnapi_py.cli.differences import RUINED
from nnapi_py.cli.files import saving_arrays
from nnapi_py.cli.models import number_models, open_runnable
from nnapi_py.cli.text import print_json
from nnapi_py.devices.interface import Device
from nnapi_py.devices.registry import default_devices, reference_device
from nnapi_py.formats.export.saved_tensors import SavedTensors
from nnapi_py.formats.model_file import ModelFile
from nnapi_py.ir.dtypes import Array
from nnapi_py.ir.enums import Type
from nnapi_py.ir.errors import NnapiError
from nnapi_py.ir.graph import Graph
from nnapi_py.passes.legalize import legalize


class Case(NamedTuple):
    subject: Subject
    graph: Graph
    inputs: Inputs
    origin: str  # Of the inputs.
    # Gives the outputs of the model as a whole, since operations that are fused cannot be tried
    # alone. A simulated phone fuses none, and needs no such run.
    run_whole: Callable[[], Sequence[Array]] | None = None
    captured: Sequence[Array | None] = ()
    notes: Sequence[str] = ()


def main(options: Namespace) -> int:
    file = open_runnable(options)
    case = _saved_case(file, options) if options.against else _device_case(file, options)
    total = sum(len(model.operations) for model in number_models(case.graph))
    with (
        saving_arrays(options.save, options) as save,
        terminal.progress("Comparing", total) as advance,
    ):
        examination = Examination(case.graph, case.inputs, case.subject, save, advance)
    report = _report(file, case, examination)
    if options.against and any(output.is_ruined_by_fusion for output in report.outputs):
        report = report._replace(whole_model_fault="the whole model is wrong on the phone")
    if options.json:
        print_json(as_json(report))
    else:
        print_report(report, options.all)
    return 1 if report.first_fault or report.whole_model_fault else 0


def _saved_case(file: ModelFile, options: Namespace) -> Case:
    finished_model(file)  # Validates a capture.
    saved = SavedTensors(options.against, file)
    origin = f"the inputs in {options.against}"
    notes = ["The model was relaxed to float16."] if saved.graph.relaxed else []
    return Case(
        SavedRun(saved), saved.graph, saved.inputs, origin, lambda: saved.outputs, (), notes
    )


def _device_case(file: ModelFile, options: Namespace) -> Case:
    feed = inputs.gather(file, options)
    devices = [find_device(options.device)] if options.device else _usual_devices()
    graph = finished_model(file).graph
    arrays = [*feed.arrays, *StateStore().read(file.state_inputs)]
    captured = (feed.recorded and file.recorded_outputs) or ()
    case = Case(Devices(devices, graph.relaxed), graph, arrays, feed.origin, captured=captured)
    if case.subject.is_phone:
        return _as_on_phone(case, devices)
    allowed = list({*devices, reference_device()})
    return case._replace(run_whole=lambda: Runner(file, allowed).run(feed.arrays))


def _usual_devices() -> list[Device]:
    """The drivers of a simulated phone, or nnapi-cpu."""
    devices = default_devices()
    return [device for device in devices if device.is_vendor_driver] or devices[:1]


def _as_on_phone(case: Case, devices: Sequence[Device]) -> Case:
    """In NNAPI's own operations, and relaxed if a driver computes in float16."""
    has_floats = any(operand.type.code is Type.TENSOR_FLOAT32 for operand in case.graph.operands)
    case = case if case.graph.is_nnapi else _legalized(case)
    graph, notes = case.graph, case.notes
    if not graph.relaxed and has_floats and any(device.computes_in_half for device in devices):
        graph = replace(graph, relaxed=True)
        notes = [*notes, "The model is relaxed, as by an app that allows float16."]
    return case._replace(subject=Devices(devices, graph.relaxed), graph=graph, notes=notes)


def _legalized(case: Case) -> Case:
    try:
        graph = legalize(case.graph, [None if a is None else a.shape for a in case.inputs]).graph
    except NnapiError:
        note = "NNAPI cannot express the whole model, so only the operators that it has are tried."
        return case._replace(notes=[note])
    arrays = [
        None if array is None else converted(array, held.dtype).reshape(held.shape or array.shape)
        for array, held in zip(case.inputs, graph.input_types, strict=True)
    ]
    return case._replace(graph=graph, inputs=arrays, captured=())


def _report(file: ModelFile, case: Case, examination: Examination) -> Report:
    graph, findings = case.graph, examination.findings
    report = Report(case.subject.name, case.origin, graph.relaxed, case.notes, findings, [], [])
    if examination.expected is None:
        return report
    try:
        one_by_one = map(examination.drift.tensors.get, graph.outputs)
        whole = list(case.run_whole() if case.run_whole else one_by_one)
    except NnapiError as error:
        if report.first_fault:
            return report
        problem = f"each operation agrees alone, but the whole model fails: {error}"
        raise NnapiError(error.code, problem) from None
    names = [port.name for port in file.outputs]
    outputs = list(measure_outputs(graph, examination, names, whole, case.captured))
    explanation = list(explain(outputs, examination)) if outputs else []
    drifts_far = any(output.whole.share > RUINED for output in outputs)
    if drifts_far and report.is_random and not report.first_fault:
        explanation.append("Random inputs often drift further than real ones, so name a real one.")
    tried_float16 = graph.relaxed and case.subject.has_tried_float16()
    return report._replace(outputs=outputs, explanation=explanation, tried_float16=tried_float16)
