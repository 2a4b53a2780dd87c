"""nnapi-py run: compute a model's outputs."""

from argparse import Namespace
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from nnapi_py.api.devices import find_devices
from nnapi_py.cli import inputs, terminal
from nnapi_py.cli.differences import Difference, difference
from nnapi_py.cli.files import saving_arrays
from nnapi_py.cli.labels import read_labels
from nnapi_py.cli.models import compile_for, open_runnable
from nnapi_py.cli.text import print_json
from nnapi_py.formats.model_file import Port
from nnapi_py.ir.dtypes import Array
from nnapi_py.ir.errors import bad_data, show_shape
from nnapi_py.operations.tensor import Tensor

_TOP = 5
_FIRST_ELEMENTS = 4
_MOST_JSON_ELEMENTS = 4096


class Ranked(NamedTuple):
    item: int  # Of the batch.
    number: int
    label: str | None
    score: float


def main(options: Namespace) -> int:
    feed = inputs.gather(open_runnable(options), options)
    devices, ports = find_devices(options.devices), feed.file.outputs
    with saving_arrays(options.output, options) as save, terminal.progress("Running"):
        results = compile_for(feed.file, devices).run(feed.arrays)
        classes = _classify(ports, results, options, feed.has_image)
        for port, array in zip(ports, results, strict=True):
            save(port.name, array)
    recorded = (feed.recorded and feed.file.recorded_outputs) or [None] * len(ports)
    gaps = [
        None if wanted is None else difference(port.type, array, wanted)
        for port, array, wanted in zip(ports, results, recorded, strict=False)
    ]
    if options.json:
        outputs = list(map(_output_as_json, ports, results, gaps))
        print_json(
            {"outputs": outputs} | ({"classes": _classes_as_json(classes)} if classes else {})
        )
    elif classes:
        _print_classes(classes)
    else:
        _print_outputs(ports, results, gaps)
    return 0


def _classify(
    ports: Sequence[Port], results: Sequence[Array], options: Namespace, has_image: bool
) -> list[Ranked]:
    """The top classes of each item in the batch, or none if the model is no classifier."""
    found = [(p, array) for p, array in zip(ports, results, strict=True) if _has_scores(p, array)]
    if options.labels or options.top:
        if not found:
            shapes = ", ".join(f"{array.dtype} {show_shape(array.shape)}" for array in results)
            raise bad_data(
                "--labels and --top need an output of scores, [batch,classes]; the model gives "
                + shapes
            )
    elif not (has_image and found and len(ports) == 1):
        return []
    port, array = found[0]
    scores = Tensor(0, port.type, array.shape, array).real.reshape(len(np.atleast_2d(array)), -1)
    labels = read_labels(options.labels, scores.shape[1]) if options.labels else {}
    return [
        Ranked(item, int(number), labels.get(int(number)), float(row[number]))
        for item, row in enumerate(scores)
        for number in np.argsort(-row, kind="stable")[: options.top or _TOP]
    ]


def _has_scores(port: Port, array: Array) -> bool:
    """Whether it is [classes] or [batch,classes], with any further sizes of 1."""
    long_axes = [size for size in np.atleast_2d(array).shape[1:] if size > 1]
    return (
        len(long_axes) == 1 and array.size > 0 and bool(array.dtype.kind == "f" or port.type.scale)
    )


def _print_classes(classes: list[Ranked]) -> None:
    columns: dict[str, list[terminal.Cell]] = {}
    if classes[-1].item:
        columns[">Item"] = [ranked.item for ranked in classes]
    columns[">Index"] = [ranked.number for ranked in classes]
    if any(ranked.label for ranked in classes):
        columns["Label"] = [ranked.label or "" for ranked in classes]
    columns[">Score"] = [f"{ranked.score:.4f}" for ranked in classes]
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


def _classes_as_json(classes: list[Ranked]) -> list[dict[str, object]]:
    return [dict(zip(("item", "index", "label", "score"), each, strict=True)) for each in classes]
