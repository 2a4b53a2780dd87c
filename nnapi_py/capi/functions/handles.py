"""Handles are numbers that are never reused, so a stale or made-up one can always be told."""

import itertools
from typing import Any, TypeVar

from nnapi_py.capi.functions.pointers import Pointer
from nnapi_py.ir.errors import NnapiError, bad_data, unexpected_null

Kind = TypeVar("Kind")

# Far from small integers and from where real addresses lie, and aligned like a pointer.
_FIRST, _STEP = 0x2E4E_0000_0000, 16
_numbers = itertools.count(_FIRST, _STEP)
_objects: dict[int, Any] = {}


def issue(value: object) -> int:
    handle = next(_numbers)
    _objects[handle] = value
    return handle


def clear(result: Pointer, name: str) -> None:
    """Check the place for a new handle, and leave NULL there in case the call fails."""
    if not result:
        raise unexpected_null(f"the pointer that receives the {name}")
    result[0] = 0


def find(handle: int, kind: type[Kind], name: str) -> Kind:
    value = _objects.get(handle)
    if isinstance(value, kind):
        return value
    raise _explain(handle, kind, name)


def is_live(handle: int) -> bool:
    return handle in _objects


def drop(handle: int, kind: type[Kind], name: str) -> Kind | None:
    """Forget a handle; whatever uses the object keeps it alive. Freeing NULL does nothing."""
    if not handle:
        return None
    value = find(handle, kind, name)
    if _objects.pop(handle, None) is None:
        raise _explain(handle, kind, name)  # Another thread freed it first.
    return value


def _explain(handle: int, kind: type, name: str) -> NnapiError:
    if not handle:
        return unexpected_null(name)
    if (value := _objects.get(handle)) is not None:
        given = [base for base in type(value).__mro__ if base.__module__.startswith("nnapi_py")][-1]
        problem = f"is an ANeuralNetworks{given.__name__}, not an ANeuralNetworks{kind.__name__}"
    elif handle in range(_FIRST, next(_numbers), _STEP):
        problem = "was freed"
    else:
        problem = "is not a handle that this library gave out"
    return bad_data(f"{name} ({handle:#x}) {problem}")
