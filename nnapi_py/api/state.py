"""The variables of a compiled model, which last from one call to the next."""

import os
import threading
import weakref
from collections.abc import Sequence

from nnapi_py.api.shortcut import Shortcut
from nnapi_py.formats.model_file import Variable
from nnapi_py.ir.dtypes import Array
from nnapi_py.ir.errors import op_failed, show_dims, show_shape


class StateStore:
    """Callers take turns, by holding `lock` from reading the values until they store the next."""

    def __init__(self) -> None:
        self.lock = threading.Lock()
        self._values: dict[str, Array] = {}
        # What updates some values in place. Its buffers agree with all, until they are next stored.
        self.keeper: Shortcut | None = None
        _states.add(self)

    def read(self, variables: Sequence[Variable]) -> list[Array]:
        return [self._read(variable) for variable in variables]

    def _read(self, variable: Variable) -> Array:
        value = self._values.get(variable.name, variable.initial)
        if value is None:
            raise op_failed(f"variable {variable.name!r} is read, but no call has assigned it yet")
        return value

    def store(self, variables: Sequence[Variable], values: Sequence[Array]) -> None:
        """All of them, or none."""
        for variable, value in zip(variables, values, strict=True):
            if not variable.type.admits(value.shape):
                raise op_failed(
                    f"variable {variable.name!r} is declared as {show_dims(variable.type.dims)}, "
                    f"but is assigned a value of shape {show_shape(value.shape)}"
                )
        names = (variable.name for variable in variables)
        self.keeper = None
        self._values.update(zip(names, values, strict=True))

    def entrust(self, shortcut: Shortcut) -> None:
        """Its run has just read the values, and written those that were stored."""
        shortcut.advance()
        self._values.update(shortcut.values)
        self.keeper = shortcut

    def reset(self) -> None:
        with self.lock:
            self.keeper = None
            self._values.clear()


_states: weakref.WeakSet[StateStore] = weakref.WeakSet()


def _renew_locks() -> None:
    for state in _states:
        state.lock = threading.Lock()  # A thread that held it does not exist in the child.


os.register_at_fork(after_in_child=_renew_locks)
