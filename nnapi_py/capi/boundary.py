"""Makes a Python function the body of the C function of the same name."""

from collections.abc import Callable
from typing import Any, TypeVar

from nnapi_py_native.capi import ffi, lib

from nnapi_py.graph.enums import Result
from nnapi_py.graph.errors import NnapiError
from nnapi_py.runtime import log, settings

__all__ = ["connect", "entry", "ffi"]

Body = TypeVar("Body", bound=Callable[..., int | None])

_TWIN_PREFIX = "py_"
_missing = {name.removeprefix(_TWIN_PREFIX) for name in dir(lib) if name.startswith(_TWIN_PREFIX)}
_bridge: Any = None


def entry(body: Body) -> Body:
    """Register a body. It returns None or the function's value, and fails by raising."""
    _register(body.__name__, body)
    return body


def connect(bridge: Any) -> int:
    """Report failures to this front library, and return the address of the table of functions."""
    global _bridge
    _bridge = bridge
    for name in list(_missing):
        _register(name, _not_implemented)
    return int(ffi.cast("uintptr_t", lib.nn_table()))


def _not_implemented(*arguments: object) -> None:
    raise NnapiError(Result.OP_FAILED, "this function is not implemented")


def _register(name: str, body: Callable[..., int | None]) -> None:
    call_name = name.removeprefix("ANeuralNetworks").removeprefix("_")
    twin = _TWIN_PREFIX + name
    returns = ffi.typeof(getattr(lib, twin)).result.cname
    forced_failure = settings.forced_failure(call_name)

    def call(*arguments: object) -> int | None:
        if forced_failure is not None:
            forced_failure()
        return body(*arguments) or success

    def refuse(kind: object, error: BaseException, traceback: object) -> int | None:
        code = _report(call_name, error)
        return code if returns == "int" else success

    success = None if returns == "void" else 0
    # `error` is the result should `refuse` itself fail; cffi's default, 0, would mean success.
    last_resort = {"error": Result.OP_FAILED} if returns == "int" else {}
    ffi.def_extern(twin, onerror=refuse, **last_resort)(call)
    _missing.discard(name)


def _report(call_name: str, error: BaseException) -> Result:
    if isinstance(error, NnapiError):
        code, message = error.code, str(error)
    elif isinstance(error, MemoryError):
        code, message = Result.OUT_OF_MEMORY, str(error) or "out of memory"
    else:
        code, message = Result.OP_FAILED, f"internal error: {error!r}"
    log.refusal(call_name, message)
    _bridge.set_last_error(log.last_error().encode(errors="replace"))
    return code
