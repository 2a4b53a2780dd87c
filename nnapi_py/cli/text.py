"""Plain text for people and for scripts. Nothing here needs an extra."""

import itertools
import json
import math
import sys
from collections.abc import Iterable


def printable(text: str) -> str:
    """Spell out control characters, so that a name from a file cannot steer a terminal."""
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)


def note(message: str) -> None:
    """Say something on stderr, where it stays out of a script's way."""
    lines = "\n".join(map(printable, message.split("\n")))
    print(f"nnapi-py: {lines}", file=sys.stderr)


def print_json(document: object) -> None:
    print(json.dumps(_without_non_numbers(document), indent=2))


def _without_non_numbers(item: object) -> object:
    """JSON has no NaN or infinity, so they become null."""
    if isinstance(item, dict):
        return {key: _without_non_numbers(value) for key, value in item.items()}
    if isinstance(item, list | tuple):
        return list(map(_without_non_numbers, item))
    return None if isinstance(item, float) and not math.isfinite(item) else item


def show_ranges(numbers: Iterable[int], prefix: str = "") -> str:
    """0-3, 7, 9."""
    parts = []
    for _, pairs in itertools.groupby(enumerate(sorted(numbers)), lambda pair: pair[1] - pair[0]):
        first, *rest = (number for _, number in pairs)
        parts.append(f"{prefix}{first}-{rest[-1]}" if rest else f"{prefix}{first}")
    return ", ".join(parts)


def show_bytes(size: int) -> str:
    return f"{size / 1e6:,.1f} MB" if size >= 1e5 else f"{size:,} bytes"


def show_duration(nanoseconds: float) -> str:
    for unit, size in (("s", 1e9), ("ms", 1e6)):
        if nanoseconds >= size:
            return f"{nanoseconds / size:.2f} {unit}"
    return f"{nanoseconds / 1e3:.1f} us"
