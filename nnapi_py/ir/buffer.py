"""A run of bytes in this process, whoever owns it."""

import numpy as np

from nnapi_py.ir.dtypes import Array


class Buffer:
    """The address may be unaligned. `owner` keeps the bytes alive, unless a C caller does."""

    __slots__ = ("address", "length", "owner")

    def __init__(self, address: int, length: int, owner: object = None) -> None:
        self.address = address
        self.length = length
        self.owner = owner

    @classmethod
    def of(cls, array: Array) -> "Buffer":
        """The bytes of a C-contiguous array."""
        return cls(array.__array_interface__["data"][0], array.nbytes, array)

    @classmethod
    def allocate(cls, length: int) -> "Buffer":
        return cls.of(np.empty(length, np.uint8))

    def part(self, offset: int, length: int) -> "Buffer":
        return Buffer(self.address + offset, length, self.owner)

    @property
    def __array_interface__(self) -> dict[str, object]:
        data = (self.address, False)
        return {"version": 3, "typestr": "|u1", "shape": (self.length,), "data": data}

    def view(self, length: int | None = None) -> Array:
        """The bytes, or the first `length` of them, as a uint8 array that shares them."""
        return np.asarray(self)[:length]


def is_borrowed(array: Array) -> bool:
    """Whether it is a view of a Buffer, whose bytes a caller may change or free."""
    base: object = array
    while base is not None and not isinstance(base, Buffer):
        base = getattr(base, "base", None)
    return base is not None
