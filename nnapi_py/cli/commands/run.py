"""nnapi-py run: compute a model's outputs."""

from argparse import Namespace
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from nnapi_py.api.devices import find_devices
from nnapi_py.cli import inputs, terminal
from nnapi_py.cli.detections import Roles, detections, find_roles
from nnapi_py.cli.differences import Difference, difference
from nnapi_py.cli.files import saving_arrays
from nnapi_py.cli.labels import read_detector_labels, read_labels
from nnapi_py.cli.models import compile_for, open_runnable
from nnapi_py.cli.text import note, print_json
from nnapi_py.formats.model_file import Port
from nnapi_py.ir.dtypes import Array
from nnapi_py.ir.errors import bad_data, count_of, show_shape
from nnapi_py.operations.tensor import Tensor

_TOP = 5
_SIDES = ("left", "top", "right", "bottom")
_FIRST_ELEMENTS = 4
_MOST_JSON_ELEMENTS = 4096


class Ranked(NamedTuple):
    item: int  # Of the batch.
    number: int
    label: str | None
    score: float
    box: Sequence[float] = ()  # A detection's sides.


def main(options: Namespace) -> int:
    feed = inputs.gather(open_runnable(options), options)
    devices, ports = find_devices(options.devices), feed.file.outputs
    with saving_arrays(options.output, options) as save, terminal.progress("Running"):
        results = compile_for(feed.file, devices).run(feed.arrays)
        found = _detect(feed, results, options)
        classes = _classify(feed, results, options) if found is None else []
        for port, array in zip(ports, results, strict=True):
            save(port.name, array)
    recorded = (feed.recorded and feed.file.recorded_outputs) or [None] * len(ports)
    gaps = [
        None if wanted is None else difference(port.type, array, wanted)
        for port, array, wanted in zip(ports, results, recorded, strict=False)
    ]
    if options.json:
        report = {"outputs": list(map(_output_as_json, ports, results, gaps))}
        if found is not None:
            report["detections"] = _ranked_as_json(found)
        print_json(report | ({"classes": _ranked_as_json(classes)} if classes else {}))
    elif ranked := found or classes:
        _print_ranked(ranked)
    elif found is not None:
        terminal.say("The model detects nothing.")
    else:
        _print_outputs(ports, results, gaps)
    return 0


def _real(port: Port, array: Array) -> Array:
    return Tensor(0, port.type, array.shape, array).real if port.type.scale else array


def _detect(feed: inputs.Feed, results: Sequence[Array], options: Namespace) -> list[Ranked] | None:
    """None if the model is no detector, or nothing suggests that its boxes are wanted."""
    ports, packed = feed.file.outputs, feed.file.metadata.labels
    if len(ports) != len(Roles._fields) or any(array.dtype.kind not in "fiu" for array in results):
        return None
    reals = list(map(_real, ports, results))
    roles = find_roles(reals)
    if roles is None or not (options.labels or options.top or feed.has_image or packed):
        return None
    # The order of the metadata's outputs is often wrong, and a detector has one list only.
    names = next(iter(packed.values()), ())
    labels = read_detector_labels(options.labels) if options.labels else dict(enumerate(names))
    return [
        Ranked(item, number, labels.get(number), score, (left, top, right, bottom))
        for item, number, score, top, left, bottom, right in detections(reals, roles, options.top)
    ]


def _classify(feed: inputs.Feed, results: Sequence[Array], options: Namespace) -> list[Ranked]:
    """The top classes of each item in the batch, or none if the model is no classifier."""
    ports, packed = feed.file.outputs, feed.file.metadata.labels
    found = [(p, array) for p, array in zip(ports, results, strict=True) if _has_scores(p, array)]
    found.sort(key=lambda pair: pair[0].name not in packed)
    if options.labels or options.top:
        if not found:
            shapes = ", ".join(f"{array.dtype} {show_shape(array.shape)}" for array in results)
            raise bad_data(
                "--labels and --top need an output of scores, [batch,classes], or a detector's "
                f"boxes, classes, scores and count; the model gives {shapes}"
            )
    elif not (found and (found[0][0].name in packed or (feed.has_image and len(ports) == 1))):
        return []
    port, array = found[0]
    scores = _real(port, array).reshape(len(np.atleast_2d(array)), -1)
    count = scores.shape[1]
    labels = read_labels(options.labels, count) if options.labels else _packed(feed, port, count)
    return [
        Ranked(item, int(number), labels.get(int(number)), float(row[number]))
        for item, row in enumerate(scores)
        for number in np.argsort(-row, kind="stable")[: options.top or _TOP]
    ]


def _packed(feed: inputs.Feed, port: Port, classes: int) -> dict[int, str]:
    metadata = feed.file.metadata
    names, problem = metadata.labels.get(port.name, ()), metadata.problem
    if names and len(names) != classes:
        problem = f"its metadata has {count_of(len(names), 'label')} for {classes} classes"
    if problem:
        note(f"warning: the model's own labels are left out, since {problem}")
    return {} if problem else dict(enumerate(names))


def _has_scores(port: Port, array: Array) -> bool:
    """Whether it is [classes] or [batch,classes], with any further sizes of 1."""
    long_axes = [size for size in np.atleast_2d(array).shape[1:] if size > 1]
    return (
        len(long_axes) == 1 and array.size > 0 and bool(array.dtype.kind == "f" or port.type.scale)
    )


def _print_ranked(classes: list[Ranked]) -> None:
    columns: dict[str, list[terminal.Cell]] = {}
    if classes[-1].item:
        columns[">Item"] = [ranked.item for ranked in classes]
    columns[">Index"] = [ranked.number for ranked in classes]
    if any(ranked.label for ranked in classes):
        columns["Label"] = [ranked.label or "" for ranked in classes]
    columns[">Score"] = [f"{ranked.score:.4f}" for ranked in classes]
    for side, name in enumerate(_SIDES if classes[0].box else ()):
        columns[f">{name.title()}"] = [f"{ranked.box[side]:.3f}" for ranked in classes]
    terminal.table("", list(columns), zip(*columns.values(), strict=True))


def _print_outputs(
    ports: Sequence[Port], results: Sequence[Array], gaps: Sequence[Difference | None]
) -> None:
    rows = []
    for port, array in zip(ports, results, strict=True):
        first = " ".join(_show_element(element.item()) for element in array.flat[:_FIRST_ELEMENTS])
        first += " ..." if array.size > _FIRST_ELEMENTS else ""
        extremes = map(_show_element, _extremes(array))
        rows.append([port.name, f"{array.dtype} {show_shape(array.shape)}", *extremes, first])
    terminal.table("", ["Output", "Type", ">Least", ">Greatest", "Elements"], rows)
    known = [(port, gap) for port, gap in zip(ports, gaps, strict=False) if gap]
    if known and not any(gap.size for _, gap in known):
        terminal.say("The outputs equal those in the capture.", terminal.GOOD)
    for port, gap in known:
        if gap.size:
            terminal.say(f"{port.name} differs from the capture by up to {gap}.", terminal.NOTABLE)


def _extremes(array: Array) -> tuple[float | None, float | None]:
    return (array.min().item(), array.max().item()) if array.size else (None, None)


def _show_element(element: float | None) -> str:
    if element is None:
        return ""
    return f"{element:.5g}" if isinstance(element, float) else str(element)


def _output_as_json(port: Port, array: Array, gap: Difference | None) -> dict[str, object]:
    least, greatest = _extremes(array)
    return {
        "name": port.name,
        "dtype": array.dtype.name,
        "shape": array.shape,
        "min": least,
        "max": greatest,
        "values": array.tolist() if array.size <= _MOST_JSON_ELEMENTS else None,
        **({"capture_difference": gap.size} if gap else {}),
    }


def _ranked_as_json(ranked: list[Ranked]) -> list[dict[str, object]]:
    return [
        {"item": item, "index": number, "label": label, "score": score}
        | dict(zip(_SIDES, box, strict=False))
        for item, number, label, score, box in ranked
    ]
