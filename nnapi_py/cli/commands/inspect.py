"""nnapi-py inspect: what a model holds, what it needs, and where each operation runs."""

from argparse import Namespace
from collections import Counter
from collections.abc import Iterator, Sequence

from nnapi_py.cli import delegation, dot, terminal
from nnapi_py.cli.inspection import Inspection, inspect_file
from nnapi_py.cli.models import FOLDED, operation_id
from nnapi_py.cli.survey import Entry, Part, Survey, parameters, shown_dims
from nnapi_py.cli.text import note, print_json, show_ranges
from nnapi_py.devices.registry import reference_device
from nnapi_py.formats.model_file import ModelFile, Port
from nnapi_py.formats.tflite.delegate.planning import Delegation
from nnapi_py.ir.dtypes import ELEMENTS
from nnapi_py.ir.enums import FeatureLevel
from nnapi_py.ir.errors import NnapiError, count_of, show_dims
from nnapi_py.ir.graph import Operand
from nnapi_py.operations.levels import node_need
from nnapi_py.operations.tensor import Tensor
from nnapi_py.runtime import settings
from nnapi_py.settings import PHONE


def main(options: Namespace) -> int:
    """A file that cannot be read does not stop the others."""
    settings.check()
    several, documents, status = len(options.models) > 1, [], 0
    # Asked about a phone, the answer leaves out what nnapi-py's own devices would do.
    about_phone = bool(options.level or PHONE.read())
    for path in options.models:
        try:
            inspection = inspect_file(path, options)
        except (NnapiError, OSError) as error:
            if not several:
                raise
            problem = str(error).removeprefix(f"{path}: ")
            note(f"{path}: {error.strerror if isinstance(error, OSError) else problem}")
            status = 1
            continue
        if options.dot:
            print(dot.draw(inspection, about_phone))
        elif options.json:
            documents.append(_as_json(inspection))
        else:
            if path is not options.models[0]:
                terminal.say()
            _print(inspection, about_phone, options.level)
    if options.json:
        print_json(documents if several else documents[0])
    return status


def _print(inspection: Inspection, about_phone: bool, level: FeatureLevel | None) -> None:
    path, survey, delegated, refusal = inspection
    terminal.paragraph(f"{path}: {_describe_file(survey, delegated)}", "bold")
    if survey:
        _print_ports("Inputs", survey.file.inputs)
        _print_ports("Outputs", survey.file.outputs)
        _print_ports("State", _state(survey.file))
        _print_signatures(survey.file)
    if delegated:
        own = None if about_phone else survey
        delegation.print_operators(delegated, _devices_of_operators(own) if own else {})
        if own:
            _print_refusals(own, by_operator=True)
            terminal.heading("On nnapi-py")
            _print_summary(own, "Exported to NNAPI, it needs")
        if refusal:
            terminal.heading("nnapi-py cannot run this file")
            for line in str(refusal).removeprefix(f"{path}: ").split("\n"):
                terminal.paragraph(line, terminal.BAD)
        delegation.print_conclusion(delegated)
    elif survey:
        for number, part in enumerate(survey.parts):
            if survey.finished:
                _print_operations(survey, number, part)
            else:
                _print_unfinished(number, part)
        if survey.finished:
            counts = Counter(e.operation.op.name for part in survey.parts for e in part.entries)
            terminal.table("Operations by type", ["Operation", ">Count"], counts.most_common())
        _print_refusals(survey, by_operator=False)
        terminal.say()
        _print_summary(survey, "Needs")
        if level and survey.need and survey.need.level > level:
            phone = f"Android {level.android} (feature level {level.number})"
            terminal.say(f"{phone} refuses it.", terminal.BAD)


def _devices_of_operators(survey: Survey) -> dict[str, str]:
    found: dict[str, dict[str, None]] = {}
    for part in survey.parts:
        for entry in part.entries:
            if (origin := part.graph.origins.get(entry.number)) and entry.device:
                place = operation_id(origin.subgraph, origin.operator)
                found.setdefault(place, {})[entry.device] = None
    return {place: ", ".join(devices) for place, devices in found.items()}


def _describe_file(survey: Survey | None, delegated: Delegation | None) -> str:
    count = count_of(len(delegated.verdicts), "operator") if delegated else ""
    if survey is None:
        return f"tflite, {count}"
    file = survey.file
    operands = (operand for part in survey.parts for operand in part.graph.operands)
    size = sum(operand.value.nbytes for operand in operands if operand.value is not None)
    count = count or count_of(sum(len(part.entries) for part in survey.parts), "operation")
    signature = [f"signature {file.signature!r}"] if len(file.signatures) > 1 else []
    facts = [file.format, *signature, count, f"{size:,} bytes of constants"]
    if file.graph.relaxed:
        facts.append("float32 may be computed as float16")
    if file.recorded_inputs is not None:
        facts.append("with inputs and outputs" if file.recorded_outputs else "with inputs")
    return ", ".join(facts)


def _print_ports(title: str, ports: Sequence[Port]) -> None:
    rows: list[list[terminal.Cell]] = []
    for position, port in enumerate(ports):
        scale, zero_point = port.type.scale, port.type.zero_point
        quantization = f"scale {scale:.6g}, zero point {zero_point}" if scale else ""
        name = port.name
        if port.signature_name not in (None, name):
            name = f"{port.signature_name} ({name})"
        rows.append([position, name, str(port), quantization])
    if rows:
        terminal.table(title, [">#", "Name", "Type", ""], rows)


def _state(file: ModelFile) -> list[Port]:
    variables = (*file.state_inputs, *file.state_outputs)
    return list({variable.name: variable.port for variable in variables}.values())


def _signatures(file: ModelFile) -> Iterator[tuple[str, ModelFile | NnapiError]]:
    for name, open_signature in file.signatures.items():
        try:
            yield name, file if name == file.signature else open_signature()
        except NnapiError as error:
            yield name, error


def _print_signatures(file: ModelFile) -> None:
    def show(ports: Sequence[Port]) -> str:
        return ", ".join(f"{port.signature_name or port.name} {port}" for port in ports)

    rows: list[list[terminal.Cell]] = [
        [name, show(each.inputs), show(each.outputs)]
        if isinstance(each, ModelFile)
        else [name, " ".join(str(each).split()), ""]
        for name, each in _signatures(file)
    ]
    if rows:
        terminal.table("Signatures", ["<Name", "Inputs", "Outputs"], rows)


def _signature_as_json(name: str, file: ModelFile | NnapiError) -> dict[str, object]:
    if isinstance(file, NnapiError):
        return {"name": name, "refusal": str(file)}
    sides = {"inputs": file.inputs, "outputs": file.outputs}
    return {"name": name} | {side: list(map(_port_as_json, ports)) for side, ports in sides.items()}


def _print_operations(survey: Survey, number: int, part: Part) -> None:
    def shapes(indices: Sequence[int]) -> str:
        shown = []
        for tensor in (part.tensors[index] for index in indices):
            if tensor.model is not None:
                shown.append(f"model {survey.numbers[tensor.model]}")
            elif ELEMENTS[tensor.type].is_tensor and not tensor.omitted:
                dims = shown_dims(tensor)
                shown.append("?" if dims is None else show_dims(dims))
        return " ".join(shown)

    rows: list[list[terminal.Cell]] = []
    for entry in part.entries:
        op, inputs, outputs = entry.operation
        slow = entry.device == reference_device().name
        device = terminal.styled(entry.device or "", terminal.NOTABLE if slow else "")
        results = f"{part.tensors[outputs[0]].dtype} {shapes(outputs)}" if outputs else ""
        rows.append([operation_id(number, entry.number), op.name, shapes(inputs), results, device])
    title = f"Operations of model {number}" if number else "Operations"
    terminal.table(title, [">#", "<Operation", "Inputs", "Outputs", "<Device"], rows)


def _print_unfinished(number: int, part: Part) -> None:
    """A client's mistake is in its indices and types, so show the model as it wrote it."""
    suffix = f" of model {number}" if number else ""
    operands = part.graph.operands
    rows: list[list[terminal.Cell]] = [
        [index, str(operand.type), _describe_value(operand)]
        for index, operand in enumerate(operands)
    ]
    terminal.table(f"Operands{suffix}, as far as they were added", [">#", "Type", "Value"], rows)
    rows = [
        [index, op.name, ", ".join(map(str, inputs)), ", ".join(map(str, outputs))]
        for index, (op, inputs, outputs) in enumerate(part.graph.operations)
    ]
    if rows:
        headings = [">#", "Operation", "Input operands", "Output operands"]
        terminal.table(f"Operations{suffix}, as far as they were added", headings, rows)


def _describe_value(operand: Operand) -> str:
    value = operand.value
    return str(value.flat[0]) if value is not None and value.size == 1 else operand.role.value


def _print_refusals(survey: Survey, by_operator: bool) -> None:
    """`by_operator` gives the numbers of the file's operators, not those of the operations."""
    refused: dict[tuple[str, str, str, int], set[int]] = {}
    for number, part in enumerate(survey.parts):
        for entry in part.entries:
            origin = part.graph.origins.get(entry.number) if by_operator else None
            model, index = origin[:2] if origin else (number, entry.number)
            for device, why in entry.refusals:
                refused.setdefault((device, entry.operation.op.name, why, model), set()).add(index)
    rows = [
        [device, op, show_ranges(indices, f"{number}:" if number else ""), why]
        for (device, op, why, number), indices in sorted(refused.items(), key=lambda r: r[0][0])
    ]
    if rows:
        terminal.table("What a device cannot run", ["<Device", "<Operation", "#", "Why"], rows)


def _print_summary(survey: Survey, needs: str) -> None:
    if survey.need:
        level, cause = survey.need
        needed = f"{needs} feature level {level.number} (Android {level.android})"
        terminal.paragraph(f"{needed}, for {cause}." if cause else f"{needed}.")
    if survey.finished:
        entries = survey.parts[0].entries
        counts = Counter(entry.device for entry in entries)
        folded = counts.pop(FOLDED, 0)
        shares = [f"{count_of(count, 'operation')} on {device}" for device, count in counts.items()]
        shares += [f"{folded} folded into constants"] if folded else []
        partitions = len({entry.partition for entry in entries} - {None})
        terminal.paragraph(f"Runs in {count_of(partitions, 'partition')}: {', '.join(shares)}.")
    for warning in survey.warnings:
        terminal.paragraph(f"Warning: {warning}", terminal.NOTABLE)
    if refusal := survey.refusal:
        terminal.paragraph(f"Refused with {refusal.code.name} by {refusal}", terminal.BAD)


def _as_json(inspection: Inspection) -> dict[str, object]:
    path, survey, delegated, refusal = inspection
    document: dict[str, object] = _survey_as_json(survey) if survey else {"format": "tflite"}
    if refusal:
        document["refusal"] = {"code": refusal.code.name, "message": str(refusal)}
    delegate = delegation.as_json(delegated) if delegated else {"delegate": None}
    return {"file": str(path), **document, **delegate}


def _survey_as_json(survey: Survey) -> dict[str, object]:
    need, refusal = survey.need, survey.refusal
    main, *referenced = (_part_as_json(survey, part) for part in survey.parts)
    return {
        "format": survey.file.format,
        "inputs": list(map(_port_as_json, survey.file.inputs)),
        "outputs": list(map(_port_as_json, survey.file.outputs)),
        "state": list(map(_port_as_json, _state(survey.file))),
        "signature": survey.file.signature,
        "signatures": [_signature_as_json(*each) for each in _signatures(survey.file)],
        "feature_level": need and need.level.number,
        "android": need and need.level.android,
        "feature_level_cause": need and need.cause,
        "warnings": list(survey.warnings),
        "refusal": refusal and {"code": refusal.code.name, "message": str(refusal)},
        **main,
        "referenced_models": referenced,
    }


def _port_as_json(port: Port) -> dict[str, object]:
    quantization = {"scale": port.type.scale, "zero_point": port.type.zero_point}
    names = {"name": port.name, "signature_name": port.signature_name}
    return {**names, "dtype": port.dtype.name, "shape": port.dims, **quantization}


def _part_as_json(survey: Survey, part: Part) -> dict[str, object]:
    def operand(tensor: Tensor) -> dict[str, object]:
        return {
            "type": tensor.type.name,
            "shape": shown_dims(tensor),
            "scale": tensor.scale,
            "zero_point": tensor.zero_point,
            "role": part.graph.operands[tensor.index].role.name.lower(),
            **({} if tensor.model is None else {"model": survey.numbers[tensor.model]}),
        }

    operations = list(map(_entry_as_json, part.entries))
    return {"operations": operations, "operands": list(map(operand, part.tensors))}


def _entry_as_json(entry: Entry) -> dict[str, object]:
    op, inputs, outputs = entry.operation
    return {
        "index": entry.number,
        "type": op.name,
        "inputs": inputs,
        "outputs": outputs,
        "parameters": entry.node and parameters(entry.node),
        "feature_level": entry.node and node_need(entry.node).level.number,
        "device": entry.device,
        "partition": entry.partition,
        "refusals": dict(entry.refusals),
    }
