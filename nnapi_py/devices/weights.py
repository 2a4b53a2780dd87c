"""The store in which a compilation keeps its packed weights, for all its plans to borrow."""

import functools
import weakref
from collections.abc import Callable, Hashable, Sequence
from typing import Any, TypeVar

import numpy as np

Packed = TypeVar("Packed")


class WeightStore:
    """What devices have made from constants, by the constants' identity and the layout.

    Plans for other shapes, partitions and referenced models find their weights here, and so may
    other compilations of the same constants. The store keeps no source alive: an entry goes when
    one of its sources does, and its contents then last as long as the plans that use them.
    """

    def __init__(self) -> None:
        self._entries: dict[Hashable, tuple[Any, list[weakref.ref[object]]]] = {}

    def get(
        self, sources: Sequence[object], layout: Hashable, pack: Callable[[], Packed]
    ) -> Packed:
        """The result of `pack`, which is called only if the store lacks it.

        Two arrays are the same source if they are the same view of the same array, so a constant
        may be sliced or transposed anew each time. A converted copy is a new source. `layout` must
        hold all else that the result depends on, and the result must not refer to a source.
        """
        owners = [_owner(source) for source in sources]
        key = (layout, *map(id, owners), *map(_extent, sources))
        entry = self._entries.get(key)
        if entry is None:
            forget = functools.partial(_forget, weakref.ref(self), key)
            watchers = [weakref.ref(owner, forget) for owner in owners]
            # If two threads pack at once, both go on with the first result.
            entry = self._entries.setdefault(key, (pack(), watchers))
        packed: Packed = entry[0]
        return packed

    def is_new(self, source: object, asker: str) -> bool:
        """Whether this is the first time that the asker has shown it this source."""
        mark = object()
        return self.get([source], ("seen by", asker), lambda: mark) is mark


def _owner(source: object) -> object:
    while isinstance(source, np.ndarray) and isinstance(source.base, np.ndarray):
        source = source.base
    return source


def _extent(source: object) -> Hashable:
    if not isinstance(source, np.ndarray):
        return None
    return source.__array_interface__["data"][0], source.shape, source.strides, source.dtype


def _forget(reference: "weakref.ref[WeightStore]", key: Hashable, _: object) -> None:
    if store := reference():
        store._entries.pop(key, None)
