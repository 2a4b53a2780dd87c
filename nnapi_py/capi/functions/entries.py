"""Registers a body with the boundary, as NNAPI_PY_FAIL and NNAPI_PY_FEATURE_LEVEL would have it."""

import functools
from collections.abc import Callable
from typing import Any

from nnapi_py.capi import boundary
from nnapi_py.capi.boundary import Body, SomeBody, ffi
from nnapi_py.capi.functions import handles
from nnapi_py.ir.enums import Result
from nnapi_py.ir.errors import NnapiError
from nnapi_py.runtime import settings
from nnapi_py.runtime.events import Event
from nnapi_py.settings import FAIL

intercepted: set[str] = set()  # The functions of which a setting must see every call.


def entry(body: SomeBody) -> SomeBody:
    """Without those settings, nothing stands between the boundary and the body."""
    call_name, signature = boundary.describe(body.__name__)
    wrapped: Body = body
    if warn := settings.level_warning(body.__name__, call_name):
        wrapped = _warning(wrapped, warn)
    if signature.result is ffi.typeof("int") and (failure := settings.forced_failure(call_name)):
        wrapped = _failing(wrapped, failure)
    if wrapped is not body:
        intercepted.add(call_name)
    boundary.entry(wrapped)
    return body


def _warning(body: Body, warn: Callable[[], None]) -> Body:
    @functools.wraps(body)
    def call(*arguments: Any) -> int | None:
        warn()
        return body(*arguments)

    return call


def _failing(body: Body, next_failure: Callable[[], Result | None]) -> Body:
    @functools.wraps(body)
    def call(*arguments: Any) -> int | None:
        if code := next_failure():
            _keep_promises(body.__name__, arguments[-1])
            raise NnapiError(code, f"{code.name}, as {FAIL.name} asks")
        return body(*arguments)

    return call


def _keep_promises(name: str, last: Any) -> None:
    """Do what a function does even when it fails, to or with its last argument."""
    if not last:
        return
    call_name, signature = boundary.describe(name)
    if signature.args[-1] is ffi.typeof("uintptr_t *"):  # It receives a handle.
        last[0] = 0
    elif call_name == "Event_getSyncFenceFd":
        last[0] = -1
    elif call_name == "Event_wait":
        handles.find(last, Event, "the event").release()  # The client may free its buffers next.
