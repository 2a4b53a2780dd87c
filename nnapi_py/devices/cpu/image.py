"""A plan as relocatable data, which can be loaded, cached or written as C.

Like an object file, an image is a set of numbered parts, and holds no address. A part is a record
of C structs, the bytes of a constant, or the name of a kernel. In place of each pointer a record
has a reference: the number of a part, and an offset into it.
"""

import functools
from collections.abc import Hashable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from nnapi_py.devices import interface
from nnapi_py.devices.cpu.views import aligned
from nnapi_py.ir.dtypes import Array
from nnapi_py_native.cpu import ffi

_OFFSET_BITS = 40
POINTER_BYTES = 8


class Record(NamedTuple):
    ctype: str  # Such as "struct gemm".
    data: bytes  # One or more of them.

    def references(self) -> Iterator[tuple[int, int, int]]:
        """For each pointer that is not NULL: which word it is, and the part and offset it means."""
        size, pointers = _layout(self.ctype)
        if pointers:
            words = memoryview(self.data).cast("Q")
            for start in range(0, len(words), size):
                for place in pointers:
                    if reference := words[start + place]:
                        yield start + place, *split_reference(reference)


Part = Record | Array | str


def split_reference(reference: int) -> tuple[int, int]:
    """The number of the part, and the offset."""
    return divmod(reference, 1 << _OFFSET_BITS)


class Image(NamedTuple):
    parts: dict[int, Part]  # A record comes after those that it refers to.
    entry: int  # The part that is the `struct plan` to run.
    labels: Sequence[interface.StepLabel]  # Of its steps.
    unshared_bytes: int  # Of the constants that are not in the compilation's store of weights.
    updates: Sequence[tuple[int, int]] = ()  # As in a Plan.

    @property
    def kernels(self) -> list[str]:
        return [part for part in self.parts.values() if isinstance(part, str)]

    @property
    def records(self) -> dict[int, Record]:
        return {number: part for number, part in self.parts.items() if isinstance(part, Record)}

    @property
    def constants(self) -> dict[int, Array]:
        """The packed weights, and the tables that the steps read, as bytes."""
        return {number: part for number, part in self.parts.items() if isinstance(part, np.ndarray)}

    def constant_offsets(self) -> tuple[dict[int, int], int]:
        """Where each constant lies if all follow one another, and the size of the whole."""
        offsets, end = {}, 0
        for number, constant in self.constants.items():
            offsets[number], end = end, end + aligned(constant.nbytes)
        return offsets, end

    def constant_bytes(self) -> Iterator[bytes | memoryview]:
        """That whole, in pieces. It must be aligned to 64 bytes."""
        for constant in self.constants.values():
            yield constant.data
            yield bytes(aligned(constant.nbytes) - constant.nbytes)


class ImageBuilder:
    """Collects the parts of a plan, and of those that it runs. Each method gives a reference."""

    def __init__(self) -> None:
        self.unshared_bytes = 0
        self._parts: dict[int, Part] = {}
        self._numbers: dict[Hashable, int] = {}
        self._kept: list[Array] = []  # So that their ids stay theirs.

    def constant(self, array: Array, offset: int = 0) -> Any:
        """The array is contiguous, and never changes."""
        self._kept.append(array)
        return self._reference(id(array), array.reshape(-1).view(np.uint8), offset)

    def text(self, text: str) -> Any:
        encoded = text.encode(errors="replace").replace(b"\0", b" ") + b"\0"
        return self._reference(encoded, np.frombuffer(encoded, np.uint8))

    def kernel(self, name: str) -> Any:
        return ffi.cast("kernel_pointer", self._reference(name, name))

    def record(self, structs: Any) -> Any:
        """From a cffi pointer to one struct, or a cffi array of them."""
        record = Record(ffi.typeof(structs).item.cname, ffi.buffer(structs)[:])
        return self._reference(record, record) if record.data else ffi.NULL

    def finish(self, entry: Any, labels: Sequence[interface.StepLabel]) -> Image:
        """Parts that the entry does not lead to are left out."""
        first = split_reference(int(ffi.cast("uintptr_t", entry)))[0]
        needed = {first}
        for number, part in reversed(self._parts.items()):
            if number in needed and isinstance(part, Record):
                needed.update(target for _, target, _ in part.references())
        parts = {number: part for number, part in self._parts.items() if number in needed}
        return Image(parts, first, labels, self.unshared_bytes)

    def _reference(self, key: Hashable, part: Part, offset: int = 0) -> Any:
        number = self._numbers.setdefault(key, len(self._parts) + 1)
        self._parts.setdefault(number, part)
        return ffi.cast("void *", (number << _OFFSET_BITS) + offset)


@functools.cache
def _layout(ctype: str) -> tuple[int, tuple[int, ...]]:
    """The size of a struct that holds pointers, and their places, in words."""
    offsets = _pointers_in(ffi.typeof(ctype), 0)
    return ffi.sizeof(ctype) // POINTER_BYTES, tuple(at // POINTER_BYTES for at in offsets)


def _pointers_in(ctype: Any, start: int) -> Iterator[int]:
    if ctype.kind in ("pointer", "function"):
        yield start
    elif ctype.kind == "struct":
        for _, field in ctype.fields:
            yield from _pointers_in(field.type, start + field.offset)
    elif ctype.kind == "array":
        for index in range(ctype.length):
            yield from _pointers_in(ctype.item, start + index * ffi.sizeof(ctype.item))
