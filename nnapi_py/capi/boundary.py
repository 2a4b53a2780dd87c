"""Makes a Python function the body of the C function of the same name."""

import contextlib
from collections.abc import Callable
from typing import Any, TypeVar

from nnapi_py.ir.enums import Result
from nnapi_py.ir.errors import as_nnapi_error, op_failed
from nnapi_py.runtime import log
from nnapi_py_native.capi import ffi, lib

__all__ = ["bridge", "connect", "describe", "entry", "ffi", "raise_interruption"]

Body = Callable[..., int | None]
SomeBody = TypeVar("SomeBody", bound=Body)

_TWIN_PREFIX = "py_"
_implemented: set[str] = set()
_interruptions: list[BaseException] = []
_bridge: Any = None
# Given up when memory runs out, so that there is enough to say so.
_reserve: list[bytes] = []


def entry(body: SomeBody) -> SomeBody:
    """Register a body. It returns None or the function's value, and fails by raising."""
    _register(body.__name__, body)
    _implemented.add(body.__name__)
    return body


def describe(name: str) -> tuple[str, Any]:
    """Return the name that messages give a C function, and its cffi type."""
    call_name = name.removeprefix("ANeuralNetworks").removeprefix("_")
    return call_name, ffi.typeof(getattr(lib, _TWIN_PREFIX + name))


def connect(front: Any) -> None:
    """Report failures through this front library. Every body must be registered by now."""
    global _bridge
    _bridge = front
    _fill_reserve()
    twins = (name for name in dir(lib) if name.startswith(_TWIN_PREFIX))
    # cffi would answer for such a function with 0, which means success.
    if missing := {twin.removeprefix(_TWIN_PREFIX) for twin in twins} - _implemented:
        raise ImportError(f"{min(missing)} is declared, but has no body")


def bridge() -> Any:
    """The front library's `struct nn_bridge`."""
    return _bridge


def raise_interruption() -> None:
    """Raise in the host the KeyboardInterrupt or SystemExit that cut a call short."""
    if _interruptions:
        raise _interruptions.pop()


def _register(name: str, body: Body) -> None:
    call_name, signature = describe(name)
    twin = _TWIN_PREFIX + name
    returns_code = signature.result is ffi.typeof("int")

    def refuse(kind: object, error: BaseException, traceback: object) -> Result | None:
        code = _report(call_name, error)
        return code if returns_code else None

    if returns_code:
        # `error` is the result should `refuse` itself fail; cffi's default, 0, would mean success.
        register = ffi.def_extern(twin, onerror=refuse, error=Result.OP_FAILED)
        register(_returning_no_error(body, len(signature.args)))
    else:
        ffi.def_extern(twin, onerror=refuse)(body)


def _returning_no_error(body: Body, arity: int) -> Body:
    def call(*arguments: object) -> int:
        try:
            return body(*arguments) or 0
        except MemoryError:
            _reserve.clear()
            raise

    # `compute` has one argument, and Python calls faster without the star.
    def call_with_one(argument: object) -> int:
        try:
            return body(argument) or 0
        except MemoryError:
            _reserve.clear()
            raise

    return call_with_one if arity == 1 else call


def _report(call_name: str, error: BaseException) -> Result:
    if isinstance(error, Exception):
        failure = as_nnapi_error(error)
    else:
        failure = op_failed(f"interrupted by {type(error).__name__}")
        _interruptions.append(error)
        _bridge.defer_interruption()
    _bridge.set_last_error(log.refusal(call_name, str(failure)).encode(errors="replace"))
    _fill_reserve()
    return failure.code


def _fill_reserve() -> None:
    """Set memory aside again, in small blocks, since no large one may be free after a report."""
    with contextlib.suppress(MemoryError):
        while len(_reserve) < 64:
            _reserve.append(bytes(4096))
