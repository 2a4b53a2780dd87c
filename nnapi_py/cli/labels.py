"""Read the names of a classifier's or a detector's classes."""

import csv
import re
from pathlib import Path

from nnapi_py.ir.errors import bad_data, count_of

# Tables of floats write an index as 7.0 or 7.000e+00.
_NUMBERED = re.compile(r"(\d{1,9}(?:\.0+)?|\d(?:\.\d+)?[eE]\+0\d)(?:\s*[:,;]\s*|[.)]?\s+)(\S.*)")
_BACKGROUND = "background"
_NO_OBJECT = (_BACKGROUND, "???", "unlabeled")
_IMAGENET = 1000  # Its models and its label files each come with and without a background class.


def read_labels(path: Path, classes: int) -> dict[int, str]:
    """The label of each class that has one. A list that might be shifted is refused."""
    lines = _read_lines(path)
    names = [line for line in lines if line]
    if len(names) != classes:  # Or it may be a list such as "none", "1 finger", "2 fingers".
        names = _without_heading(names, starts=(0, 1))
    if numbered := _by_number(names):
        first, last = min(numbered), max(numbered)
        complete = last - first + 1 == len(numbered)
        if len(names) == classes and not (complete and first <= 1):
            return dict(enumerate(names))  # The numbers belong to the names, as in "30 mph".
        if first > 1 or not complete or (first, last) == (1, classes - 1):
            if last >= classes:
                raise bad_data(f"{path} names class {last}; the model's are 0 to {classes - 1}")
            return numbered
        names = [numbered[number] for number in sorted(numbered)]
    if (aligned := _align(names, classes)) is None:
        if numbered or len(lines) != classes:
            raise bad_data(
                f"{path} has {count_of(len(names), 'label')}, but the model has {classes} classes; "
                "it must have one line for each"
            )
        aligned = lines  # The blank lines stand for classes without a name.
    _check_imagenet_start(path, aligned)
    return {number: name for number, name in enumerate(aligned) if name}


def read_detector_labels(path: Path) -> dict[int, str]:
    """A detector tells no count of classes. Its class 0 is the first after the background."""
    lines = _read_lines(path)
    if any(line.replace(" ", "").startswith("item{") for line in lines):
        raise bad_data(f"{path} is a label map of item {{...}} blocks; list one class a line")
    starts = (0, 1) if _is_csv(path) else (0,)
    names = _without_heading([line for line in lines if line], starts)
    labels = _by_number(names) or dict(enumerate(lines))
    first = min(labels)
    if first == 0 and labels[0].strip("_").lower() in _NO_OBJECT:
        first = 1
    shift = first if first == 1 else 0
    return {number - shift: name for number, name in labels.items() if name}


def _read_lines(path: Path) -> list[str]:
    try:
        text = path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        raise bad_data(
            f"{path} is not UTF-8 text (at byte {error.start}); save it as UTF-8"
        ) from None
    if "\0" in text:
        raise bad_data(f"{path} is not UTF-8 text (it has NUL bytes); save it as UTF-8")
    lines = [line.strip() for line in text.rstrip().split("\n")]
    return _without_quotes(path, lines) if _is_csv(path) else lines


def _is_csv(path: Path) -> bool:
    return path.suffix.lower() == ".csv"


def _without_quotes(path: Path, lines: list[str]) -> list[str]:
    """Spreadsheets quote some cells, and add empty ones."""
    try:
        rows = csv.reader(f"{line}\n" for line in lines)
        return [",".join(filter(None, row)).replace("\n", " ").strip() for row in rows]
    except csv.Error as error:
        raise bad_data(f"{path} cannot be read as CSV: {error}") from None


def _check_imagenet_start(path: Path, aligned: list[str]) -> None:
    """With both counts allowed, a line too many or too few would pass for the background class."""
    first = len(aligned) - _IMAGENET
    goldfish = [number for number, name in enumerate(aligned[:4]) if "goldfish" in name.lower()]
    if first in (0, 1) and goldfish and goldfish[0] != first + 1:
        raise bad_data(
            f"{path} would make ImageNet's goldfish class {goldfish[0]} instead of {first + 1}; "
            "it has a line too many or too few"
        )


def _by_number(names: list[str]) -> dict[int, str] | None:
    """If every line starts with a number of its own."""
    matches = filter(None, map(_NUMBERED.fullmatch, names))
    numbered = {int(float(match[1])): match[2] for match in matches}
    return numbered if len(numbered) == len(names) else None


def _without_heading(names: list[str], starts: tuple[int, ...]) -> list[str]:
    """Drop a title or the columns' names, above lines that are numbered from one of `starts`."""
    first = next((place for place, name in enumerate(names) if _NUMBERED.fullmatch(name)), 0)
    numbered = _by_number(names[first:]) or {}
    return names[first:] if len(numbered) > first and min(numbered) in starts else names


def _align(names: list[str], classes: int) -> list[str] | None:
    if len(names) == classes:
        return names
    has_background = bool(names) and names[0].strip("_").lower() == _BACKGROUND
    if len(names) == classes + 1 and (has_background or classes == _IMAGENET):
        return names[1:]
    if len(names) == classes - 1 == _IMAGENET and not has_background:
        return [_BACKGROUND, *names]
    return None
