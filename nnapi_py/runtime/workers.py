"""The threads of asynchronous executions. Each ends when no job is left, so none stays idle."""

import _thread
import collections
import contextlib
import os
import signal
import threading
from collections.abc import Callable
from contextlib import AbstractContextManager

Gate = Callable[[], AbstractContextManager[object]]
Job = Callable[[], None]  # It must not raise.

# More than the CPUs, so that a short execution need not queue behind a few long ones.
MAX_WORKERS = max(16, os.cpu_count() or 1)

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


def submit(job: Job) -> None:
    """Queue a job that waits for nothing."""
    _pool.submit(job)


def start_thread(job: Job) -> bool:
    """False if none can start: the process is out of them, or Python is shutting down."""
    try:
        _thread.start_new_thread(_without_signals, (job,))
    except RuntimeError:
        return False
    return True


def _without_signals(job: Job) -> None:
    signal.pthread_sigmask(signal.SIG_BLOCK, _HOST_SIGNALS)
    job()


class _Pool:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._jobs: collections.deque[Job] = collections.deque()
        self._workers = 0

    def submit(self, job: Job) -> None:
        with self._lock:
            self._jobs.append(job)
            if self._workers >= MAX_WORKERS:
                return
            self._workers += 1
        if not start_thread(self._work):
            self._work()

    def _work(self) -> None:
        while job := self._next_job():
            job()

    def _next_job(self) -> Job | None:
        with self._lock:
            if self._jobs:
                return self._jobs.popleft()
            self._workers -= 1
            return None


_pool = _Pool()


def _renew_pool() -> None:
    global _pool
    _pool = _Pool()  # A forked child has none of the workers.


os.register_at_fork(after_in_child=_renew_pool)
