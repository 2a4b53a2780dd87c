"""Events: the end of an asynchronous execution, or a descriptor that becomes readable."""

import os
import select
import threading
import time
import weakref
from abc import ABC, abstractmethod
from collections.abc import Callable

from nnapi_py.devices.interface import missed_deadline
from nnapi_py.graph.enums import Result
from nnapi_py.graph.errors import NnapiError, bad_data, op_failed

_LONGEST_WAIT_SECONDS = 2**31 // 1000  # What poll accepts.


class Event(ABC):
    @abstractmethod
    def wait(self, deadline: int | None = None) -> None:
        """Return once the event is signalled, or raise its error."""

    @abstractmethod
    def has_failed(self) -> bool:
        """Whether it is known already that it will not be signalled normally."""

    @abstractmethod
    def duplicate_descriptor(self) -> int: ...

    @abstractmethod
    def release(self) -> None:
        """The client frees the event."""


def _seconds_until(deadline: int) -> float:
    return min(max(deadline - time.monotonic_ns(), 0) / 1e9, _LONGEST_WAIT_SECONDS)


def _duplicate(descriptor: int) -> int:
    try:
        return os.dup(descriptor)
    except OSError as error:
        raise bad_data(f"descriptor {descriptor} cannot be duplicated: {error.strerror}") from None


class DescriptorEvent(Event):
    """Signalled when its descriptor is readable. It fails if that can no longer happen."""

    def __init__(self, descriptor: int) -> None:
        self._descriptor = _duplicate(descriptor)
        weakref.finalize(self, os.close, self._descriptor).atexit = False

    def wait(self, deadline: int | None = None) -> None:
        flags = self._poll(None if deadline is None else _seconds_until(deadline) * 1000)
        if not flags:
            raise missed_deadline()
        if _means_failure(flags):
            raise op_failed("the fence reports an error, or was closed without being signalled")

    def has_failed(self) -> bool:
        flags = self._poll(0)
        return bool(flags) and _means_failure(flags)

    def duplicate_descriptor(self) -> int:
        return _duplicate(self._descriptor)

    def release(self) -> None:
        """There is no work to wait for, and executions that depend on it keep it open."""

    def _poll(self, milliseconds: float | None) -> int:
        poller = select.poll()
        poller.register(self._descriptor, select.POLLIN)
        return sum(flags for _, flags in poller.poll(milliseconds))


def _means_failure(flags: int) -> bool:
    return bool(flags & select.POLLERR) or not flags & select.POLLIN


class ExecutionEvent(Event):
    """A fenced one gives out a pipe: success makes it readable, and failure hangs it up."""

    def __init__(self, fenced: bool, on_seen: Callable[[], None]) -> None:
        """`on_seen` is called once, by the first wait that sees the end."""
        self._on_seen = [on_seen]
        self._ended = threading.Event()
        self._failure: tuple[Result, str] | None = None
        self._pipe: list[int] = []
        if fenced:
            try:
                self._pipe += os.pipe()
            except OSError as error:
                message = f"no descriptor is left for the fence: {error.strerror}"
                raise NnapiError(Result.RESOURCE_EXHAUSTED_TRANSIENT, message) from None
            weakref.finalize(self, _close_all, self._pipe).atexit = False
        _running.add(self)

    def signal(self, error: NnapiError | None) -> None:
        self._failure = None if error is None else (error.code, str(error))
        if self._pipe and error is None:
            os.write(self._pipe[1], b"\1")
        elif self._pipe:
            os.close(self._pipe.pop())
        self._ended.set()
        _running.discard(self)

    def join(self, deadline: int | None = None) -> None:
        """Wait for the end, whatever its outcome."""
        if not self._ended.wait(None if deadline is None else _seconds_until(deadline)):
            raise missed_deadline()
        if self._on_seen:
            self._on_seen.pop()()

    def wait(self, deadline: int | None = None) -> None:
        self.join(deadline)
        if self._failure:
            raise NnapiError(*self._failure)

    def has_failed(self) -> bool:
        return self._failure is not None

    def duplicate_descriptor(self) -> int:
        if not self._pipe:
            raise bad_data("an event from startCompute has none; use startComputeWithDependencies")
        return _duplicate(self._pipe[0])

    def release(self) -> None:
        self.join()

    def _abandon(self) -> None:
        self._ended = threading.Event()  # The worker may have held the old one's lock.
        self.signal(
            NnapiError(Result.DEAD_OBJECT, "the execution was running when fork was called")
        )


def _close_all(descriptors: list[int]) -> None:
    for descriptor in descriptors:
        os.close(descriptor)


_running: set[ExecutionEvent] = set()


def _abandon_running() -> None:
    """A forked child has none of the workers, so it must not wait for them."""
    for event in list(_running):
        event._abandon()


os.register_at_fork(after_in_child=_abandon_running)
