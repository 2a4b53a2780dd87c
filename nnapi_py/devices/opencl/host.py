"""Keeps pyopencl and the OpenCL driver from changing the process that we are a guest in."""

import contextlib
import ctypes
import functools
import importlib
import os
import signal
import threading
from collections.abc import Iterator
from pathlib import Path

from nnapi_py.ir.enums import Result
from nnapi_py.ir.errors import NnapiError

_libc = ctypes.CDLL(None)
_STRUCT_BYTES = 256  # More than a struct sigaction or a stack_t takes.
_SIGNALS = signal.valid_signals()
_FAULTS = {signal.SIGSEGV, signal.SIGBUS, signal.SIGFPE, signal.SIGILL}
_NO_CACHE = "PYOPENCL_NO_CACHE"
_EXIT_PATIENCE_SECONDS = 30
_lock = threading.RLock()
_closed = False


@functools.cache
def driver_process() -> int:
    """The process that first asked. A driver that began to load there is of no use to a child."""
    return os.getpid()


def import_pyopencl() -> bool:
    """Import it, if possible, without the caches that it keeps in the home directory."""
    unset = _NO_CACHE not in os.environ
    os.environ.setdefault(_NO_CACHE, "1")
    try:
        importlib.import_module("pyopencl")
    except Exception:  # A broken installation must not keep the other devices from being listed.
        return False
    finally:
        if unset:
            del os.environ[_NO_CACHE]
    return True


@contextlib.contextmanager
def driver_at_work() -> Iterator[None]:
    """Undo the signal handlers that a driver installs while it loads or compiles.

    Threads that it starts meanwhile inherit a mask that keeps the host's signals from them.
    """
    with _lock:
        if _closed:
            raise NnapiError(
                Result.DEAD_OBJECT, "OpenCL cannot compile once the process is exiting"
            )
        host_code = _code_before_the_driver()
        actions = {number: _action(number) for number in _SIGNALS}
        stack = ctypes.create_string_buffer(_STRUCT_BYTES)
        _libc.sigaltstack(None, stack)
        mask = signal.pthread_sigmask(signal.SIG_BLOCK, ())
        try:
            signal.pthread_sigmask(signal.SIG_BLOCK, _SIGNALS - _FAULTS)
            yield
        finally:
            for number, action in actions.items():
                handler = _handler(_action(number))
                # Another of the host's threads may have set a handler of its own meanwhile.
                if handler != _handler(action) and not any(handler in r for r in host_code):
                    _libc.sigaction(number, action, None)
            _libc.sigaltstack(stack, None)
            signal.pthread_sigmask(signal.SIG_SETMASK, mask)


def close_driver() -> None:
    """Let a build end, and allow no other: `exit` destroys the state of the driver's compiler."""
    global _closed
    _closed = True
    if driver_process() == os.getpid() and _lock.acquire(timeout=_EXIT_PATIENCE_SECONDS):
        _lock.release()


def obstacle_to_commands() -> str | None:
    """Why a driver could not run a command, such as the linker, and learn how it ended."""
    if _handler(_action(signal.SIGCHLD)) == signal.SIG_IGN:
        return "SIGCHLD is ignored"
    return None if os.environ.get("PATH") else "PATH is not set"


def _action(number: int) -> bytes:
    action = ctypes.create_string_buffer(_STRUCT_BYTES)
    _libc.sigaction(number, None, action)
    return action.raw


def _handler(action: bytes) -> int:
    return ctypes.c_size_t.from_buffer_copy(action).value


@functools.cache
def _code_before_the_driver() -> list[range]:
    """The addresses that a handler of the host's may have, SIG_DFL and SIG_IGN among them."""
    ranges = [range(2)]
    with contextlib.suppress(OSError):
        for line in Path("/proc/self/maps").read_bytes().splitlines():
            addresses, permissions = line.split()[:2]
            if b"x" in permissions and b"LLVM" not in line and b"pocl" not in line:
                ranges.append(range(*(int(address, 16) for address in addresses.split(b"-"))))
    return ranges
