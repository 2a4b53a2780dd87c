"""The NNAPI_PY_* environment variables. A bad value is an error wherever it is read."""

import os
from collections.abc import Callable
from typing import Generic, NamedTuple, TypeVar

from nnapi_py.ir.enums import FeatureLevel, Result
from nnapi_py.ir.errors import bad_data, one_of
from nnapi_py_native import instruction_sets

Value = TypeVar("Value")
MAX_THREADS = 256


class Setting(Generic[Value]):
    """`parse` raises ValueError or KeyError for a text that `allowed` does not describe."""

    def __init__(
        self, name: str, allowed: str, parse: Callable[[str], Value], default: Value
    ) -> None:
        self.name = name
        self.allowed = allowed
        self.parse = parse
        self.default = default

    def read(self) -> Value:
        text = os.environ.get(self.name)
        if not text:
            return self.default
        try:
            return self.parse(text)
        except (ValueError, KeyError):
            raise bad_data(f"{self.name} is {text!r}; it must be {self.allowed}") from None


class LevelSetting(Setting[FeatureLevel]):
    highest = FeatureLevel.L8  # Lower if the process came through the library of an older level.

    def read(self) -> FeatureLevel:
        return min(super().read(), self.highest)

    def explain(self, level: FeatureLevel) -> str:
        """Where a level that `read` gave comes from."""
        if level < super().read():
            return f"this is the library of level {level.number}"
        return f"{self.name} is {level.number}"


class ForcedFailure(NamedTuple):
    call: str
    code: Result
    occurrence: int | None  # Counted from 1. None means every time.


def _choice(name: str, choices: tuple[str, ...], default: str) -> Setting[str]:
    return Setting(
        name, one_of(choices), lambda text: choices[choices.index(text.lower())], default
    )


def _parse_threads(text: str) -> int:
    if not 1 <= int(text) <= MAX_THREADS:
        raise ValueError(text)
    return int(text)


def _parse_level(text: str) -> FeatureLevel:
    number = int(text)
    return FeatureLevel[f"L{number}"] if number <= len(FeatureLevel) else FeatureLevel(number)


def _parse_failures(text: str) -> tuple[ForcedFailure, ...]:
    failures = []
    for entry in text.split(","):
        target, code = entry.strip().replace("=", ":").split(":")
        call, at, occurrence = target.removeprefix("ANeuralNetworks").lstrip("_").partition("@")
        name = code.upper().removeprefix("ANEURALNETWORKS_")
        result = Result(int(code)) if code.isdigit() else Result[name]
        if result is Result.NO_ERROR or (at and int(occurrence) < 1):
            raise ValueError(entry)
        failures.append(ForcedFailure(call, result, int(occurrence) if at else None))
    return tuple(failures)


LOG = _choice("NNAPI_PY_LOG", ("off", "error", "warning", "info"), "warning")
ISA = _choice("NNAPI_PY_ISA", ("auto", *instruction_sets.FLAGS), "auto")
OPENCL = _choice("NNAPI_PY_OPENCL", ("gpu", "all", "off"), "gpu")
THREADS: Setting[int | None] = Setting(
    "NNAPI_PY_THREADS", f"a number from 1 to {MAX_THREADS}", _parse_threads, None
)
CAPTURE: Setting[str | None] = Setting("NNAPI_PY_CAPTURE", "a directory", str, None)
PHONE = Setting("NNAPI_PY_PHONE", "a profile's name or file", str, "")
FEATURE_LEVEL = LevelSetting(
    "NNAPI_PY_FEATURE_LEVEL",
    "a level from 1 to 8, or its code, such as 30",
    _parse_level,
    FeatureLevel.L8,
)
FAIL: Setting[tuple[ForcedFailure, ...]] = Setting(
    "NNAPI_PY_FAIL",
    "CALL:CODE or CALL@N:CODE, such as Compilation_finish:OP_FAILED, with commas between several",
    _parse_failures,
    (),
)

ALL = (LOG, ISA, OPENCL, THREADS, CAPTURE, PHONE, FEATURE_LEVEL, FAIL)
