"""Sources and sinks: the typed ends through which a caller's bytes reach a device and return.

They move the tensor's size, never the buffer's length, which may be larger.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence

import numpy as np

from nnapi_py.ir.buffer import Buffer
from nnapi_py.ir.dtypes import ELEMENTS, Array, Shape, read_array
from nnapi_py.ir.enums import Result
from nnapi_py.ir.errors import NnapiError, op_failed, show_dims, show_shape
from nnapi_py.ir.operand_type import OperandType, byte_size


class DeviceTensor(ABC):
    """A tensor in memory that the host cannot address. The host's side is always dense."""

    @property
    @abstractmethod
    def has_padding(self) -> bool: ...

    @abstractmethod
    def write_plain(self, host: Array) -> None:
        """Fill a tensor without padding from a uint8 array, in one copy."""

    @abstractmethod
    def write_strided(self, host: Array) -> None:
        """Fill a tensor with padding from a uint8 array, row by row."""

    @abstractmethod
    def read_plain(self, host: Array) -> None: ...

    @abstractmethod
    def read_strided(self, host: Array) -> None: ...

    def write(self, host: Array) -> None:
        (self.write_strided if self.has_padding else self.write_plain)(host)

    def read(self, host: Array) -> None:
        (self.read_strided if self.has_padding else self.read_plain)(host)


Storage = Buffer | DeviceTensor


class Source:
    """A tensor that a plan reads.

    The storage is a DeviceTensor only for the device that allocated it, and for the reference.
    """

    __slots__ = ("_view", "shape", "storage", "type")

    def __init__(self, declared: OperandType, shape: Shape, storage: Storage) -> None:
        self.type = declared
        self.shape = shape
        self.storage = storage
        self._view: Array | None = None

    @classmethod
    def of(cls, declared: OperandType, array: Array) -> Source:
        dense = np.asarray(array, ELEMENTS[declared.code].dtype, order="C")
        return cls(declared, dense.shape, Buffer.of(dense))

    def host_bytes(self) -> Array:
        size = byte_size(self.type.code, self.shape)
        if isinstance(self.storage, Buffer):
            return self.storage.view(size)
        fetched = np.empty(size, np.uint8)
        self.storage.read(fetched)
        return fetched

    def array(self) -> Array:
        """The elements, read-only and aligned, with booleans as 0 or 1."""
        if self._view is not None:
            return self._view
        array = read_array(self.type.code, self.shape, self.host_bytes())
        if not array.flags.aligned:
            return array.copy()
        if isinstance(self.storage, Buffer) and array.dtype.kind != "b":
            self._view = array  # It is no copy, so it serves the next run too.
        return array

    def send_to(self, tensor: DeviceTensor) -> None:
        tensor.write(self.host_bytes())


class Sink:
    """A tensor that a plan writes. Without storage, it allocates what the shape needs.

    Storage for a fully known type is large enough. The runtime has reserved the shape wherever
    the plan knows it beforehand.
    """

    __slots__ = ("_view", "allocates", "name", "shape", "storage", "type")

    def __init__(self, name: str, declared: OperandType, storage: Storage | None = None) -> None:
        self.name = name
        self.type = declared
        self.storage = storage
        self.shape: Shape | None = None
        self.allocates = storage is None
        self._view: Array | None = None  # Of the storage, as it was last written.

    def reserve(self, shape: Shape) -> None:
        """Make sure that a result of this shape fits. The shape is kept even if it does not."""
        reserve_all((self,), (shape,))

    def allocate(self, shape: Shape) -> None:
        self.storage, self._view = Buffer.allocate(byte_size(self.type.code, shape)), None

    def fits(self) -> bool:
        """False if the buffer is too small for the shape."""
        if self.shape is None or not isinstance(self.storage, Buffer):
            return True
        return byte_size(self.type.code, self.shape) <= self.storage.length

    def shortage(self) -> NnapiError:
        assert self.shape is not None
        assert isinstance(self.storage, Buffer)
        return NnapiError(
            Result.OUTPUT_INSUFFICIENT_SIZE,
            f"{self.name} has shape {show_shape(self.shape)} and needs "
            f"{byte_size(self.type.code, self.shape)} bytes; its buffer has {self.storage.length}",
        )

    def write(self, array: Array) -> None:
        if self._view is None or not self._view.shape == self.shape == array.shape:
            self.reserve(array.shape)
            if isinstance(self.storage, DeviceTensor):
                self.storage.write(np.ascontiguousarray(array).reshape(-1).view(np.uint8))
                return
            self._view = self._host_bytes().view(array.dtype).reshape(array.shape)
        self._view[...] = array

    def receive_from(self, tensor: DeviceTensor) -> None:
        """Fill host storage. A device writes its own DeviceTensor directly."""
        tensor.read(self._host_bytes())

    def as_source(self) -> Source:
        assert self.shape is not None
        assert self.storage is not None
        return Source(self.type, self.shape, self.storage)

    def _host_bytes(self) -> Array:
        assert isinstance(self.storage, Buffer)
        return self.as_source().host_bytes()


def reserve_all(sinks: Sequence[Sink], shapes: Sequence[Shape | None]) -> None:
    """Reserve the shapes that are known. Each sink learns its own even if another is too small."""
    short = None
    for sink, shape in zip(sinks, shapes, strict=True):
        if shape is None:
            continue
        if shape and shape == sink.type.dims and not sink.allocates and all(shape):
            sink.shape = shape  # Whoever gave the storage has checked it against the type.
            continue
        if not sink.type.admits(shape):
            raise op_failed(
                f"{sink.name} is declared as {show_dims(sink.type.dims)}, but its value has shape "
                f"{show_shape(shape)}"
            )
        if sink.allocates and (sink.shape != shape or sink.storage is None):
            sink.allocate(shape)
        sink.shape = shape
        if not (short or sink.allocates or sink.fits()):
            short = sink
    if short:
        raise short.shortage()
