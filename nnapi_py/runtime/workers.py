"""The threads of asynchronous executions. Each does one job and ends, so none is left idle."""

import _thread
import contextlib
import signal
from collections.abc import Callable
from contextlib import AbstractContextManager

Gate = Callable[[], AbstractContextManager[object]]

# Faults must still reach the thread that causes them.
_FAULTS = {signal.SIGSEGV, signal.SIGBUS, signal.SIGFPE, signal.SIGILL, signal.SIGABRT}
_HOST_SIGNALS = [int(number) for number in signal.valid_signals() - _FAULTS]
_gate: Gate = contextlib.nullcontext


def set_gate(gate: Gate) -> None:
    """Give the workers something to hold while they compute, which fork and exit wait for."""
    global _gate
    _gate = gate


def gate() -> AbstractContextManager[object]:
    return _gate()


def start(job: Callable[[], None]) -> None:
    """`job` must not raise."""
    try:
        _thread.start_new_thread(_work, (job,))
    except RuntimeError:
        job()  # No thread can start: the process is out of them, or Python is shutting down.


def _work(job: Callable[[], None]) -> None:
    signal.pthread_sigmask(signal.SIG_BLOCK, _HOST_SIGNALS)
    job()
