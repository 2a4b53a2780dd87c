"""One line on stderr for each refusal or warning."""

import contextlib
import os
import select
from collections.abc import Sequence

from nnapi_py import settings
from nnapi_py.ir.errors import NnapiError

_LEVELS = ("off", "error", "warning", "info")
_MOST_WARNINGS = 10


def refusal(call_name: str, message: str) -> str:
    """Returns the line, whether or not it is written."""
    line = _one_line(f"{call_name}: {message}")
    _write("error", line)
    return line


def warning(message: str) -> None:
    _write("warning", f"warning: {_one_line(message)}")


def warnings(call_name: str, messages: Sequence[str], noun: str) -> None:
    """The first few, and a count of the rest, which `noun` names."""
    for message in messages[:_MOST_WARNINGS]:
        warning(f"{call_name}: {message}")
    if len(messages) > _MOST_WARNINGS:
        warning(f"{call_name}: {len(messages) - _MOST_WARNINGS} more {noun}")


def info(message: str) -> None:
    _write("info", _one_line(message))


def _one_line(text: str) -> str:
    return " ".join(text.splitlines())


def _stderr_is_broken() -> bool:
    """A write to a pipe that has lost its reader would kill a C host with SIGPIPE."""
    poller = select.poll()
    poller.register(2, 0)  # Errors and hang-ups are always reported.
    return bool(poller.poll(0))


def _write(level: str, line: str) -> None:
    try:
        threshold = settings.LOG.read()
    except NnapiError:
        threshold = settings.LOG.default  # So that the bad value itself can be reported.
    if _LEVELS.index(level) <= _LEVELS.index(threshold) and not _stderr_is_broken():
        # One write keeps the lines of threads apart, and bypasses the host's sys.stderr.
        with contextlib.suppress(OSError):
            os.write(2, f"nnapi-py: {line}\n".encode(errors="backslashreplace"))
