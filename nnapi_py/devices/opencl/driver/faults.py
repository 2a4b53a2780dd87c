"""Turns the driver's errors into result codes, and keeps a forked child away from the driver."""

import contextlib
import ctypes
import os
import weakref
from collections.abc import Iterator

import pyopencl as cl

from nnapi_py.ir.enums import Result
from nnapi_py.ir.errors import NnapiError

_Status = cl.status_code
_NVIDIA_FAULT = -9999
_RESULTS: dict[int, Result] = {
    _Status.OUT_OF_HOST_MEMORY: Result.OUT_OF_MEMORY,
    _Status.MEM_OBJECT_ALLOCATION_FAILURE: Result.RESOURCE_EXHAUSTED_TRANSIENT,
    _Status.OUT_OF_RESOURCES: Result.RESOURCE_EXHAUSTED_TRANSIENT,
    _Status.INVALID_BUFFER_SIZE: Result.RESOURCE_EXHAUSTED_PERSISTENT,
    _Status.COMPILER_NOT_AVAILABLE: Result.UNAVAILABLE_DEVICE,
    # OpenCL has no code for a lost device. Drivers disown handles that were valid.
    _Status.DEVICE_NOT_AVAILABLE: Result.DEAD_OBJECT,
    _Status.INVALID_DEVICE: Result.DEAD_OBJECT,
    _Status.INVALID_CONTEXT: Result.DEAD_OBJECT,
    _Status.INVALID_COMMAND_QUEUE: Result.DEAD_OBJECT,
    _NVIDIA_FAULT: Result.DEAD_OBJECT,
}


class Health:
    """Whether a device can still be used. Once lost, it stays lost."""

    def __init__(self, name: str) -> None:
        self.name = name
        self._process = os.getpid()
        self._lost_by: str | None = None

    def check(self) -> None:
        if os.getpid() != self._process:
            raise NnapiError(
                Result.UNAVAILABLE_DEVICE,
                f"{self.name} cannot be used after a fork, since its driver stayed in process "
                f"{self._process}; fork before listing the devices",
            )
        if self._lost_by:
            raise NnapiError(Result.DEAD_OBJECT, f"{self.name} was lost: {self._lost_by}")

    @contextlib.contextmanager
    def guard(self, action: str) -> Iterator[None]:
        """Surrounds every use of the driver. `action` follows "could not"."""
        self.check()
        try:
            yield
        except cl.Error as error:
            result = _RESULTS.get(error.code, Result.OP_FAILED)
            message = "\n".join([str(error), *getattr(error, "__notes__", ())]).strip()
            if result is Result.DEAD_OBJECT:
                self._lost_by = message
            raise NnapiError(result, f"{self.name} could not {action}: {message}") from None


_holders: weakref.WeakSet[object] = weakref.WeakSet()


def never_release_in_child(holder: object) -> None:
    """Releasing an OpenCL object after a fork can wait for a thread that no longer exists."""
    _holders.add(holder)


def _leak_holders() -> None:
    for holder in _holders:
        ctypes.pythonapi.Py_IncRef(ctypes.py_object(holder))


os.register_at_fork(after_in_child=_leak_holders)
