"""The threads of asynchronous executions. Each ends when it has had no job for a moment."""

from __future__ import annotations

import _thread
import collections
import contextlib
import os
import signal
import threading
from collections.abc import Callable
from contextlib import AbstractContextManager

Gate = AbstractContextManager[object]
Job = Callable[[], None]  # It must not raise.

# More than the CPUs, so that a short execution need not queue behind a few long ones.
MAX_WORKERS = max(16, os.cpu_count() or 1)
# Starting a thread costs several times as much as waking one. This spans the frames of a video.
_IDLE_SECONDS = 0.2

# Faults must still reach the thread that causes them.
_FAULTS = {signal.SIGSEGV, signal.SIGBUS, signal.SIGFPE, signal.SIGILL, signal.SIGABRT}
_HOST_SIGNALS = [int(number) for number in signal.valid_signals() - _FAULTS]
_gate: Gate = contextlib.nullcontext()


def set_gate(gate: Gate) -> None:
    """Give the workers something to hold while they compute, which fork and exit wait for."""
    global _gate
    _gate = gate


def gate() -> Gate:
    return _gate


def submit(job: Job) -> None:
    """Queue a job that waits for nothing."""
    _pool.submit(job)


def withdraw(job: Job) -> bool:
    """Take back a job that was submitted. False if a worker has begun it."""
    return _pool.withdraw(job)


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
        self._jobs: collections.OrderedDict[Job, bool] = collections.OrderedDict()
        self._workers = 0
        self._summoned = 0  # The workers that were started or woken, and are yet to look for a job.
        self._alarms: list[threading.Lock] = []  # Releasing one wakes an idle worker.

    def submit(self, job: Job) -> None:
        with self._lock:
            self._jobs[job] = True
            if len(self._jobs) <= self._summoned:
                return
            if self._alarms:
                self._summoned += 1
                self._alarms.pop().release()
                return
            if self._workers >= MAX_WORKERS:
                return
            self._summoned += 1
            self._workers += 1
        if not start_thread(self._work):
            self._work(idle_seconds=0)

    def withdraw(self, job: Job) -> bool:
        with self._lock:
            return self._jobs.pop(job, False)

    def _work(self, idle_seconds: float = _IDLE_SECONDS) -> None:
        alarm = threading.Lock()
        alarm.acquire()
        while True:
            job = self._next_job(alarm, summoned=True)
            while job:
                job()
                job = self._next_job(alarm, summoned=False)
            if not alarm.acquire(timeout=idle_seconds) and self._retire(alarm):
                return

    def _next_job(self, alarm: threading.Lock, summoned: bool) -> Job | None:
        """Without one, the worker counts as idle."""
        with self._lock:
            self._summoned -= summoned
            if self._jobs:
                return self._jobs.popitem(last=False)[0]
            self._alarms.append(alarm)
            return None

    def _retire(self, alarm: threading.Lock) -> bool:
        """False if the worker was woken just as its time ran out."""
        with self._lock:
            if alarm.acquire(blocking=False):
                return False
            self._alarms.remove(alarm)
            self._workers -= 1
            return True


_pool = _Pool()


def _renew_pool() -> None:
    global _pool
    _pool = _Pool()  # A forked child has none of the workers.


os.register_at_fork(after_in_child=_renew_pool)
