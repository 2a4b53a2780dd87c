"""Makes a Python function the body of the C function of the same name."""

from collections.abc import Callable
from typing import Any, TypeVar

from nnapi_py.graph.enums import Result
from nnapi_py.graph.errors import as_nnapi_error, op_failed
from nnapi_py.runtime import log
from nnapi_py_native.capi import ffi, lib

__all__ = ["connect", "describe", "entry", "ffi", "missing_bodies", "raise_interruption"]

Body = Callable[..., int | None]
SomeBody = TypeVar("SomeBody", bound=Body)

_TWIN_PREFIX = "py_"
_implemented: set[str] = set()
_interruptions: list[BaseException] = []
_bridge: Any = None


def entry(body: SomeBody) -> SomeBody:
    """Register a body. It returns None or the function's value, and fails by raising."""
    _register(body.__name__, body)
    _implemented.add(body.__name__)
    return body


def describe(name: str) -> tuple[str, Any]:
    """Return the name that messages give a C function, and its cffi type."""
    call_name = name.removeprefix("ANeuralNetworks").removeprefix("_")
    return call_name, ffi.typeof(getattr(lib, _TWIN_PREFIX + name))


def connect(bridge: Any) -> None:
    """Report failures through this front library. Every body must be registered by now."""
    global _bridge
    _bridge = bridge
    for name in missing_bodies():
        _register(name, _not_implemented)


def missing_bodies() -> set[str]:
    """Return the names of the C functions that `entry` has not been given."""
    twins = (name for name in dir(lib) if name.startswith(_TWIN_PREFIX))
    return {twin.removeprefix(_TWIN_PREFIX) for twin in twins} - _implemented


def raise_interruption() -> None:
    """Raise in the host the KeyboardInterrupt or SystemExit that cut a call short."""
    if _interruptions:
        raise _interruptions.pop()


def _not_implemented(*arguments: object) -> None:
    raise op_failed("this function is not implemented")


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
    # `compute` has one argument, and Python calls faster without the star.
    if arity == 1:
        return lambda argument: body(argument) or 0
    return lambda *arguments: body(*arguments) or 0


def _report(call_name: str, error: BaseException) -> Result:
    if isinstance(error, Exception):
        failure = as_nnapi_error(error)
    else:
        failure = op_failed(f"interrupted by {type(error).__name__}")
        _interruptions.append(error)
        _bridge.defer_interruption()
    log.refusal(call_name, str(failure))
    _bridge.set_last_error(log.last_error().encode(errors="replace"))
    return failure.code
