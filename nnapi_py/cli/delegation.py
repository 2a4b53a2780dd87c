"""What `inspect` says of a .tflite file's own operators, and of TFLite's NNAPI delegate."""

import math
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence

from nnapi_py.cli import terminal
from nnapi_py.cli.text import show_ranges
from nnapi_py.formats.tflite.delegate.operator import Operator, Reason
from nnapi_py.formats.tflite.delegate.planning import DEFAULT_LIMIT, Delegation, Tally, Verdict
from nnapi_py.formats.tflite.records import FileTensor
from nnapi_py.ir.errors import count_of, show_shape

_ROOMY = 120  # The columns that a terminal needs for the shapes of the inputs too.
_MOST_RANGES, _LONGEST_NAME = 6, 32
# For each layer, the input and the axes of it that one element of the output sums over.
_SUMMED = {
    "CONV_2D": (1, slice(1, None)),
    "DEPTHWISE_CONV_2D": (1, slice(1, 3)),
    "FULLY_CONNECTED": (1, slice(1, None)),
    "TRANSPOSE_CONV": (1, slice(3, None)),
    "BATCH_MATMUL": (0, slice(-1, None)),
}


def print_operators(delegation: Delegation, devices: Mapping[str, str]) -> None:
    """`devices` says where nnapi-py runs each operator, by its place."""

    def shapes(tensors: Iterable[FileTensor]) -> str:
        return " ".join(show_shape(tensor.shape) for tensor in tensors)

    columns: dict[str, list[terminal.Cell]] = {}
    for verdict in delegation.verdicts:
        operator = verdict.operator
        inputs, outputs = _inputs(operator), _outputs(operator)
        more = f" +{len(outputs) - 1}" if len(outputs) > 1 else ""
        cells: dict[str, terminal.Cell] = {
            ">#": operator.place,
            "<Operator": f"{operator.name[:_LONGEST_NAME]} v{operator.record.version}",
            "Inputs": terminal.shortened(shapes(inputs)),
            "<Output": f"{outputs[0].dtype} {shapes(outputs[:1])}{more}" if outputs else "",
            "Tensor": terminal.shortened(", ".join(tensor.name for tensor in outputs)),
            "Device": terminal.shortened(devices.get(operator.place, "")),
            "<Delegate": _outcome(verdict, delegation),
        }
        for heading, cell in cells.items():
            columns.setdefault(heading, []).append(cell)
    if terminal.width() < _ROOMY:
        columns.pop("Inputs", None)
    if terminal.width() < _ROOMY or not devices:
        columns.pop("Device", None)
    terminal.table("Operators", list(columns), zip(*columns.values(), strict=True))
    counts = Counter(verdict.operator.name for verdict in delegation.verdicts)
    left = Counter(verdict.operator.name for verdict in delegation.verdicts if verdict.reasons)
    rows = ([name, count, left[name] or ""] for name, count in counts.most_common())
    terminal.table("Operators by type", ["Operator", ">Count", ">Refused"], rows)


def _inputs(operator: Operator) -> list[FileTensor]:
    return [operator.tensors[index] for index in operator.inputs if index >= 0]


def _outputs(operator: Operator) -> list[FileTensor]:
    return [operator.tensors[index] for index in operator.outputs]


def _outcome(verdict: Verdict, delegation: Delegation) -> terminal.Cell:
    if verdict.dynamic or verdict.failure:
        return terminal.styled("stops it", terminal.BAD)
    if verdict.reasons:
        return terminal.styled("refused", terminal.NOTABLE)
    if _obstacle(delegation):
        return "accepted"
    return f"partition {verdict.partition}"


def print_conclusion(delegation: Delegation) -> None:
    verdicts = delegation.verdicts
    _print_groups("What the delegate leaves to TFLite's CPU kernels", verdicts, _with_later_level)
    _print_groups("Dynamic tensors", verdicts, lambda v: [v.dynamic] if v.dynamic else [])
    _print_groups("What NNAPI refuses to build", verdicts, lambda v: _plain(v.failure))
    if not _obstacle(delegation):
        _print_groups("What NNAPI builds, but fails to run", verdicts, lambda v: _plain(v.mistake))
    phone = delegation.phone
    place = f"Android {phone.level.android} (feature level {phone.level.number})"
    if phone.named:
        place += f", with {' and '.join(device.name for device in phone.named)}"
    terminal.heading(f"TFLite's NNAPI delegate on {place}")
    for sentence, style in _summary(delegation):
        terminal.paragraph(sentence, style)


def _plain(why: str) -> list[Reason]:
    return [Reason(why)] if why else []


def _with_later_level(verdict: Verdict) -> list[Reason]:
    if not (level := verdict.later_level) or "feature level" in verdict.reasons[0].why:
        return verdict.reasons
    later = Reason(
        f"the delegate takes it from feature level {level.number} (Android {level.android})"
    )
    return [*verdict.reasons, later]


def _print_groups(
    title: str, verdicts: Sequence[Verdict], explain: Callable[[Verdict], list[Reason]]
) -> None:
    groups: dict[tuple[Reason, ...], list[Operator]] = {}
    for verdict in verdicts:
        if reasons := explain(verdict):
            groups.setdefault(tuple(reasons), []).append(verdict.operator)
    if groups:
        terminal.heading(title)
    for group, operators in groups.items():
        names = ", ".join(dict.fromkeys(operator.name for operator in operators))
        terminal.paragraph(f"{names} ({_places(operators)})", terminal.NOTABLE)
        terminal.paragraph(f"Why: {'; '.join(reason.why for reason in group)}.", indent=2)
        if advice := "; ".join(dict.fromkeys(reason.advice for reason in group if reason.advice)):
            terminal.paragraph(f"Try: {advice}.", indent=2)


def _places(operators: Sequence[Operator]) -> str:
    numbers: dict[int, list[int]] = {}
    for operator in operators:
        numbers.setdefault(operator.subgraph, []).append(operator.number)
    spans = (show_ranges(each, f"{n}:" if n else "") for n, each in numbers.items())
    ranges = ", ".join(spans).split(", ")
    if len(ranges) > _MOST_RANGES:
        return f"{len(operators)} operators: {', '.join(ranges[:_MOST_RANGES])}, ..."
    return f"operator{'s' if len(operators) > 1 else ''} {', '.join(ranges)}"


def _obstacle(delegation: Delegation) -> str | None:
    """Why TFLite cannot apply the delegate, whatever the limit on partitions."""
    if delegation.unlimited.delegated:
        return None
    for verdict in delegation.verdicts:
        if verdict.dynamic:
            return f"{verdict.operator} makes a dynamic tensor, and all must be static"
    for verdict in delegation.verdicts:
        if verdict.failure:
            return f"NNAPI refuses what the delegate builds for {verdict.operator}"
    return None


def _summary(delegation: Delegation) -> Iterable[tuple[str, str]]:
    verdicts, unlimited, by_default = delegation[1:]

    def takes(tally: Tally, chosen: Iterable[Verdict], where: str = "") -> str:
        text = f"{tally.delegated} of {count_of(len(verdicts), 'operator')}{where}"
        if total := sum(_multiply_adds(verdict.operator) for verdict in verdicts):
            share = sum(_multiply_adds(verdict.operator) for verdict in chosen) * 100 // total
            text += f", with {share}% of the multiply-adds"
        return text

    if obstacle := _obstacle(delegation):
        yield f"It cannot be applied: {obstacle}.", terminal.BAD
        if by_default.delegated:
            yield f"The default limit of {DEFAULT_LIMIT} partitions leaves that operator out.", ""
    elif not unlimited.delegated:
        yield "It takes no operator, so TFLite's CPU kernels run the whole model.", terminal.NOTABLE
    else:
        whole = unlimited.delegated == len(verdicts)
        taken = (verdict for verdict in verdicts if not verdict.reasons)
        where = f", in {count_of(unlimited.partitions, 'partition')}"
        yield f"It takes {takes(unlimited, taken, where)}.", terminal.GOOD if whole else ""
    limit = f"By default it keeps only the {DEFAULT_LIMIT} largest partitions"
    limit += " of each subgraph" if verdicts and verdicts[-1].operator.subgraph else ""
    if by_default.delegated and by_default != unlimited:
        kept = (verdict for verdict in verdicts if verdict.kept)
        yield f"{limit}: {takes(by_default, kept)}.", terminal.NOTABLE
    elif unlimited.delegated and not by_default.delegated:
        lost = next(verdict.operator for verdict in verdicts if verdict.stranded)
        yield (
            f"{limit}, and TFLite then fails to prepare {lost}, which it has left with float16 "
            "weights. Set max_number_delegated_partitions to 0, or convert with float32 weights.",
            terminal.BAD,
        )
    if 0 < by_default.delegated < len(verdicts):
        yield "The rest runs on the CPU, and tensors are copied in and out of each partition.", ""
    phone = delegation.phone
    held_back = any(each.later_level and each.later_level <= phone.level for each in verdicts)
    if held_back and not obstacle:
        if phone.named:
            yield f"It aims for the accelerators' feature level, {phone.target.level}.", ""
        else:
            yield (
                f"Unless it names accelerators, it aims for feature level {phone.target.level}.",
                "",
            )
    if unlimited.delegated and not phone.accelerators:
        yield "A phone's drivers may refuse more: try --phone gpu or --phone npu.", terminal.QUIET


def _multiply_adds(operator: Operator) -> int:
    position, axes = _SUMMED.get(operator.builtin or "", (None, None))
    if position is None or axes is None or not (operator.has_input(position) and operator.outputs):
        return 0
    return operator.output().size * math.prod(operator.input(position).shape[axes])


def as_json(delegation: Delegation) -> dict[str, object]:
    phone, verdicts, unlimited, by_default = delegation
    summary = {
        "feature_level": phone.level.number,
        "accelerators": [device.name for device in phone.named],
        "operators": len(verdicts),
        **unlimited._asdict(),
        "by_default": by_default._asdict(),
        "obstacle": _obstacle(delegation),
    }
    return {"delegate": summary, "operators": list(map(_verdict_as_json, verdicts))}


def _verdict_as_json(verdict: Verdict) -> dict[str, object]:
    def tensor(each: FileTensor) -> dict[str, object]:
        return {"name": each.name, "dtype": each.dtype, "shape": each.shape}

    def reason(each: Reason) -> dict[str, object]:
        return {"why": each.why, "advice": each.advice or None}

    operator = verdict.operator
    return {
        "subgraph": operator.subgraph,
        "index": operator.number,
        "type": operator.name,
        "version": operator.record.version,
        "inputs": list(map(tensor, _inputs(operator))),
        "outputs": list(map(tensor, _outputs(operator))),
        "refusals": list(map(reason, verdict.reasons)),
        "taken_from_level": verdict.later_level and verdict.later_level.number,
        "partition": verdict.partition,
        "within_default_limit": verdict.kept,
        "dynamic": verdict.dynamic and reason(verdict.dynamic),
        "fails_to_build": verdict.failure or None,
        "fails_to_run": verdict.mistake or None,
    }
