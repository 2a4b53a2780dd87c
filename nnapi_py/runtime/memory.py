"""Memory objects: a mapped file, or a tensor that the runtime allocates for stated roles."""

import ctypes
import mmap
import os
import stat
import sys
from abc import ABC, abstractmethod
from typing import NamedTuple

from nnapi_py.devices.transfer import DeviceTensor, Source, Storage
from nnapi_py.ir.buffer import Buffer
from nnapi_py.ir.dtypes import Array, Shape
from nnapi_py.ir.errors import bad_data
from nnapi_py.ir.operand_type import OperandType, byte_size
from nnapi_py.runtime.mapping import Mapping, overlap

UNINITIALIZED = (
    "is memory from createFromDesc that holds no value: no copy or execution has written it, or "
    "the last one failed"
)


class Memory(ABC):
    size: int

    @abstractmethod
    def region(self, offset: int, length: int, writing: bool) -> Buffer: ...

    @abstractmethod
    def read(self) -> Array:
        """All of its bytes."""

    @abstractmethod
    def write(self, data: Array) -> None: ...


class MappedMemory(Memory):
    """The mapping lasts for as long as anything uses it, whenever the client frees the object."""

    def __init__(self, size: int, protection: int, descriptor: int, offset: int) -> None:
        if size == 0:
            raise bad_data("the size is 0; it must be at least 1")
        if protection & ~(mmap.PROT_READ | mmap.PROT_WRITE):
            raise bad_data(f"protect is {protection}; only PROT_READ and PROT_WRITE are allowed")
        _check_file(descriptor, offset + size)
        self.size = size
        self._protection = protection
        lead = offset % mmap.PAGESIZE
        mapping = Mapping(lead + size, protection, descriptor, offset - lead)
        self._buffer = Buffer(mapping.address + lead, size, mapping)

    def region(self, offset: int, length: int, writing: bool) -> Buffer:
        if offset + length > self.size:
            raise bad_data(
                f"offset {offset} and length {length} reach past the memory's {self.size} bytes"
            )
        if not self._protection & (mmap.PROT_WRITE if writing else ~0):
            needed = "PROT_WRITE" if writing else "PROT_READ"
            raise bad_data(f"the memory was created without {needed}, which this use needs")
        return self._buffer.part(offset, length)

    def read(self) -> Array:
        return self.region(0, self.size, writing=False).view()

    def write(self, data: Array) -> None:
        self.region(0, self.size, writing=True).view()[:] = data


def _check_file(descriptor: int, end: int) -> None:
    try:
        status = os.fstat(descriptor)
    except OSError as error:
        raise bad_data(f"descriptor {descriptor} is not an open file: {error.strerror}") from None
    if end > sys.maxsize:
        raise bad_data(f"offset and size reach byte {end}, which no file has")
    # Touching a mapping past the end of its file would kill the process.
    if stat.S_ISREG(status.st_mode) and end > status.st_size:
        raise bad_data(f"offset and size reach byte {end}, but the file has {status.st_size} bytes")


class MemoryRole(NamedTuple):
    compilation: object  # Its identity, so that the memory does not keep its plans alive.
    side: str  # "input" or "output"
    position: int


class TensorMemory(Memory):
    """It holds a value only after a copy or an execution has written it successfully."""

    def __init__(
        self, declared: OperandType, shape: Shape, roles: frozenset[MemoryRole], storage: Storage
    ) -> None:
        self.type = declared
        self.shape = shape
        self.size = byte_size(declared.code, shape)
        self.roles = roles
        self.storage = storage
        self.holds_value = ctypes.c_bool()  # In C's form, for the executions that are lent.

    @property
    def initialized(self) -> bool:
        return self.holds_value.value

    @initialized.setter
    def initialized(self, value: bool) -> None:
        self.holds_value.value = value

    def region(self, offset: int, length: int, writing: bool) -> Buffer:
        raise bad_data(
            "memory from createFromDesc holds inputs and outputs only; a constant needs memory "
            "from createFromFd"
        )

    def read(self) -> Array:
        if not self.initialized:
            raise bad_data(f"the source {UNINITIALIZED}")
        return Source(self.type, self.shape, self.storage).host_bytes()

    def write(self, data: Array) -> None:
        if isinstance(self.storage, DeviceTensor):
            self.storage.write(data)
        else:
            self.storage.view()[:] = data
        self.initialized = True


def copy(source: Memory, destination: Memory) -> None:
    if source is destination:
        return
    if isinstance(destination, TensorMemory):
        destination.initialized = False
        if isinstance(source, TensorMemory) and source.type != destination.type:
            raise bad_data(f"the source is {source.type}, but the destination {destination.type}")
    if source.size != destination.size:
        raise bad_data(
            f"the source has {source.size} bytes and the destination {destination.size}; they "
            "must be equal"
        )
    data = source.read()
    if isinstance(source, MappedMemory) and isinstance(destination, MappedMemory):
        read = source.region(0, source.size, writing=False)
        if overlap(read, destination.region(0, destination.size, writing=True)):
            data = data.copy()  # NumPy sees two addresses, and would overwrite what it has to read.
    destination.write(data)
