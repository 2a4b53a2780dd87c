"""Keeps what was used last, for as long as it fits a budget of memory."""

import contextlib
from collections import OrderedDict
from collections.abc import Hashable
from typing import Generic, TypeVar

Value = TypeVar("Value")
BUDGET_BYTES = 64 * 2**20
_ALWAYS_KEPT = 2  # However large they are. A decoder takes turns between two shapes.


class RecentlyUsed(Generic[Value]):
    """Threads may share it. It takes no lock, which a fork could leave held."""

    def __init__(self) -> None:
        self._entries: OrderedDict[Hashable, tuple[Value, int]] = OrderedDict()
        self._bytes = 0

    def get(self, key: Hashable) -> Value | None:
        try:
            self._entries.move_to_end(key)
            return self._entries[key][0]
        except KeyError:
            return None

    def values(self) -> list[Value]:
        return [value for value, _ in list(self._entries.values())]

    def add(self, key: Hashable, value: Value, size: int) -> None:
        entry = (value, size)
        if self._entries.setdefault(key, entry) is entry:
            self._bytes += size
        with contextlib.suppress(KeyError):  # Other threads have emptied it.
            while self._bytes > BUDGET_BYTES and len(self._entries) > _ALWAYS_KEPT:
                _, (_, freed) = self._entries.popitem(last=False)
                self._bytes -= freed
