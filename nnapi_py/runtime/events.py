"""Events: the end of an asynchronous execution, or a descriptor that becomes readable."""

import errno
import fcntl
import os
import select
import threading
import time
import weakref
from abc import ABC, abstractmethod
from collections.abc import Callable

from nnapi_py.devices.interface import missed_deadline
from nnapi_py.ir.enums import Result
from nnapi_py.ir.errors import NnapiError, bad_data, op_failed
from nnapi_py.runtime import workers

_LONGEST_WAIT_SECONDS = 2**31 // 1000  # What poll accepts.


class Event(ABC):
    @abstractmethod
    def wait(self, deadline: int | None = None) -> None:
        """Return once the event is signalled, or raise its error."""

    @abstractmethod
    def has_ended(self) -> bool:
        """Whether `wait` would not block. Once true, it stays so."""

    @abstractmethod
    def has_failed(self) -> bool:
        """Whether it is known already that it will not be signalled normally."""

    @abstractmethod
    def duplicate_descriptor(self) -> int: ...

    @abstractmethod
    def release(self) -> None:
        """The client frees the event."""

    def call_at_end(self, callback: workers.Job) -> bool:
        """False, and no call, if the event has ended already."""
        with _lock:
            if self.has_ended():
                return False
            if self not in _callbacks:
                self._watch()
            _callbacks.setdefault(self, []).append(callback)
        return True

    @abstractmethod
    def _watch(self) -> None:
        """See to it that `_call_back` runs at the end."""

    def _call_back(self) -> None:
        with _lock:
            callbacks = _callbacks.pop(self, ())
        for callback in callbacks:
            callback()


def watch(waiter: workers.Job) -> None:
    """Run a job that blocks on an event. It gets a thread of its own, so as to hold up no other."""
    if not workers.start_thread(waiter):
        raise NnapiError(Result.RESOURCE_EXHAUSTED_TRANSIENT, "no thread can be started to wait")


class DescriptorEvent(Event):
    """Signalled when its descriptor is readable. It fails if that can no longer happen."""

    def __init__(self, descriptor: int) -> None:
        self._descriptor = _duplicate(descriptor)
        self._flags = 0  # The first that poll reports. They stand even if the client then reads.
        weakref.finalize(self, os.close, self._descriptor).atexit = False

    def wait(self, deadline: int | None = None) -> None:
        if not self._poll(None if deadline is None else _seconds_until(deadline) * 1000):
            raise missed_deadline()
        if self.has_failed():
            raise op_failed("the fence reports an error, or was closed without being signalled")

    def has_ended(self) -> bool:
        return self._poll(0)

    def has_failed(self) -> bool:
        return self.has_ended() and self._flags & (select.POLLIN | select.POLLERR) != select.POLLIN

    def duplicate_descriptor(self) -> int:
        return _duplicate(self._descriptor)

    def release(self) -> None:
        """There is no work to wait for, and executions that depend on it keep it open."""

    def _watch(self) -> None:
        def until_the_end() -> None:
            self._poll(None)
            self._call_back()

        watch(until_the_end)

    def _poll(self, milliseconds: float | None) -> bool:
        if not self._flags:
            poller = select.poll()
            poller.register(self._descriptor, select.POLLIN)
            for _, flags in poller.poll(milliseconds):
                self._flags = self._flags or flags
        return bool(self._flags)


class ExecutionEvent(Event):
    """A fenced one gives out a pipe: success makes it readable, and failure hangs it up."""

    def __init__(self, fenced: bool, on_seen: Callable[[Event], None]) -> None:
        """`on_seen` is called before any wait that sees the end returns."""
        self.fenced = fenced
        self._on_seen: Callable[[Event], None] | None = on_seen
        self._ended = False
        # If it is queued, whoever waits may run it, which saves two handovers between threads.
        self.job: workers.Job | None = None
        self._failure: tuple[Result, str] | None = None
        self._pipe: list[int] = []  # Opened on request: most clients never ask, and hold many.
        _running.add(self)

    def signal(self, error: NnapiError | None) -> None:
        with _lock:
            self._failure = None if error is None else (error.code, str(error))
            self._ended, self.job = True, None
            if self._pipe:
                self._signal_pipe()
        _running.discard(self)
        self._call_back()

    def join(self, deadline: int | None = None) -> None:
        """Wait for the end, whatever its outcome."""
        if deadline is None and (job := self.job) and workers.withdraw(job):
            job()
        if not self._ended:
            latch = threading.Lock()
            latch.acquire()
            seconds = -1 if deadline is None else _seconds_until(deadline)
            if self.call_at_end(latch.release) and not latch.acquire(timeout=seconds):
                raise missed_deadline()
        if on_seen := self._on_seen:
            on_seen(self)
            self._on_seen = None

    def wait(self, deadline: int | None = None) -> None:
        self.join(deadline)
        if self._failure:
            raise NnapiError(*self._failure)

    def has_ended(self) -> bool:
        return self._ended

    def has_failed(self) -> bool:
        return self._failure is not None

    def duplicate_descriptor(self) -> int:
        if not self.fenced:
            raise bad_data("an event from startCompute has none; use startComputeWithDependencies")
        with _lock:
            if not self._pipe:
                self._open_pipe()
        return _duplicate(self._pipe[0])

    def release(self) -> None:
        self.join()

    def _watch(self) -> None:
        """`signal` calls back."""

    def _open_pipe(self) -> None:
        self._pipe += _new_pipe()
        weakref.finalize(self, _close_all, self._pipe).atexit = False
        if self.has_ended():
            self._signal_pipe()

    def _signal_pipe(self) -> None:
        if self._failure:
            os.close(self._pipe.pop())
        else:
            os.write(self._pipe[1], b"\1")

    def _abandon(self) -> None:
        if not self.has_ended():
            message = "the execution was running when fork was called"
            self.signal(NnapiError(Result.DEAD_OBJECT, message))


def _seconds_until(deadline: int) -> float:
    return min(max(deadline - time.monotonic_ns(), 0) / 1e9, _LONGEST_WAIT_SECONDS)


def _duplicate(descriptor: int) -> int:
    """Never as a standard stream that the host has closed, where messages would land in it."""
    try:
        if descriptor >= 0:
            return fcntl.fcntl(descriptor, fcntl.F_DUPFD_CLOEXEC, 3)
    except OSError as error:
        if error.errno != errno.EBADF:
            raise _no_descriptor(error) from None
    raise bad_data(f"descriptor {descriptor} is not an open file")


def _new_pipe() -> list[int]:
    try:
        ends = list(os.pipe())
    except OSError as error:
        raise _no_descriptor(error) from None
    moved: list[int] = []
    try:
        moved.extend(map(_duplicate, ends))
    except NnapiError:
        _close_all(moved)
        raise
    finally:
        _close_all(ends)
    return moved


def _no_descriptor(error: OSError) -> NnapiError:
    message = f"no descriptor is left for the fence: {error.strerror}"
    return NnapiError(Result.RESOURCE_EXHAUSTED_TRANSIENT, message)


def _close_all(descriptors: list[int]) -> None:
    for descriptor in descriptors:
        os.close(descriptor)


_lock = threading.RLock()
_running: set[ExecutionEvent] = set()
_callbacks: dict[Event, list[workers.Job]] = {}


def _abandon_running() -> None:
    """A forked child has none of the workers, so it must not wait for them."""
    global _lock
    _lock = threading.RLock()
    _callbacks.clear()
    while _running:
        _running.pop()._abandon()


os.register_at_fork(after_in_child=_abandon_running)
