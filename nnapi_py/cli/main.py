"""The entry point: runs one command, and turns a user's mistake into one line and a status."""

import contextlib
import importlib
import io
import os
import signal
import sys
import warnings
from collections.abc import Iterator, Sequence

from nnapi_py.cli.arguments import parse
from nnapi_py.cli.text import note
from nnapi_py.ir.errors import NnapiError
from nnapi_py.settings import PHONE

_MODELS_EXTRA = ("rich", "PIL", "flatbuffers", "circle", "circle_schema")
_TERMINATIONS = (signal.SIGTERM, signal.SIGHUP)
_KILLED_BY = 128  # Plus the number of the signal, as shells report it.


def main(arguments: Sequence[str] | None = None) -> int:
    try:
        options = parse(arguments)
        if isinstance(sys.stdout, io.TextIOWrapper):
            # A name may not fit the locale. A path for a build must keep its bytes.
            is_config = options.command == "config"
            sys.stdout.reconfigure(errors="surrogateescape" if is_config else "backslashreplace")
        if phone := vars(options).get("phone"):
            os.environ[PHONE.name] = phone
        command = importlib.import_module(f"nnapi_py.cli.commands.{options.command}")
        with warnings.catch_warnings(), _unwinding_on_termination():
            warnings.showwarning = _show_warning
            status: int = command.main(options)
        sys.stdout.flush()
        return status
    except KeyboardInterrupt:
        return _KILLED_BY + signal.SIGINT
    except BrokenPipeError:
        _discard_output()
        return _KILLED_BY + signal.SIGPIPE
    except ModuleNotFoundError as error:
        package = (error.name or "").partition(".")[0]
        if package not in _MODELS_EXTRA:
            raise
        note(f"this needs {package}, of the models extra: pip install 'nnapi-py[models]'")
    except NnapiError as error:
        note(str(error))
    except MemoryError as error:
        note(f"out of memory. {error}".strip())
    except OSError as error:
        note(f"{error.filename}: {error.strerror}" if error.filename else str(error))
        if not error.filename:
            _discard_output()
    return 1


@contextlib.contextmanager
def _unwinding_on_termination() -> Iterator[None]:
    """Like Ctrl-C, these signals let a command remove a partial file and restore the cursor."""
    # One that is ignored, as under nohup, stays so.
    fatal = [number for number in _TERMINATIONS if signal.getsignal(number) is signal.SIG_DFL]
    for number in fatal:
        signal.signal(number, lambda received, _: sys.exit(_KILLED_BY + received))
    try:
        yield
    finally:
        for number in fatal:
            signal.signal(number, signal.SIG_DFL)


def _show_warning(message: Warning | str, *source: object, **more: object) -> None:
    """Pillow warns of a damaged EXIF tag, for one. Its line of source helps no user."""
    note(f"warning: {message}")


def _discard_output() -> None:
    """Keep Python from trying the failed write again as it exits."""
    if sys.__stdout__ and sys.stdout is sys.__stdout__:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.__stdout__.fileno())
