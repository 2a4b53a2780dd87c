"""One line on stderr for each refusal or warning, and the last refusal of each thread."""

import contextlib
import os
import threading

from nnapi_py.graph import settings
from nnapi_py.graph.errors import NnapiError

_LEVELS = ("off", "error", "warning", "info")
_thread = threading.local()


def refusal(call_name: str, message: str) -> None:
    _thread.last_error = _one_line(f"{call_name}: {message}")
    _write("error", _thread.last_error)


def last_error() -> str:
    return getattr(_thread, "last_error", "")


def warning(message: str) -> None:
    _write("warning", f"warning: {_one_line(message)}")


def info(message: str) -> None:
    _write("info", _one_line(message))


def _one_line(text: str) -> str:
    return " ".join(text.splitlines())


def _write(level: str, line: str) -> None:
    try:
        threshold = settings.LOG.read()
    except NnapiError:
        threshold = settings.LOG.default  # So that the bad value itself can be reported.
    if _LEVELS.index(level) <= _LEVELS.index(threshold):
        # One write keeps the lines of threads apart, and bypasses the host's sys.stderr.
        with contextlib.suppress(OSError):
            os.write(2, f"nnapi-py: {line}\n".encode(errors="backslashreplace"))
