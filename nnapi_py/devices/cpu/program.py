"""A plan while it is being built: its steps, its tensors and its constants."""

import math
from collections.abc import Callable, Hashable, Sequence
from typing import Any, NamedTuple, TypeVar

import numpy as np

from nnapi_py.devices.cpu.slabs import Slabs
from nnapi_py.devices.cpu.target import Target
from nnapi_py.devices.cpu.views import Blocking, DType, Storage, View, packed_strides, put
from nnapi_py.ir.buffer import Buffer
from nnapi_py.ir.dtypes import Array, Shape
from nnapi_py_native.cpu import ffi, lib

CACHE_LINE = 64
_PAGE = 4096
Made = TypeVar("Made")


def aligned(size: int) -> int:
    return -(-size // CACHE_LINE) * CACHE_LINE


class Kernel(NamedTuple):
    name: str
    code: int
    parameters: str  # The C type of a pointer to them.
    exact: bool = False  # Whether it keeps within its tensors, and so may use a caller's buffers.
    in_place: bool = False  # Whether its output may be one of its inputs.


class Work(NamedTuple):
    tasks: int
    cycles: float  # A rough guess, from which the number of threads follows.
    scratch: int = 0  # Bytes for each thread.


class Instruction(NamedTuple):
    kernel: Kernel
    parameters: Any
    work: Work
    operands: dict[str, View]  # By their names in a C step.
    covers: tuple[int, ...]


class Program:
    def __init__(self, target: Target, constant_bytes: int = 0) -> None:
        """`constant_bytes` is a guess at what the constants will take."""
        self.target = target
        self.instructions: list[Instruction] = []
        self.covers: tuple[int, ...] = ()  # The operations that are being lowered.
        self.kept: list[object] = []  # What the parameters point to.
        self._made: dict[Hashable, Any] = {}
        self._constants = Slabs(constant_bytes)

    def once(self, key: Hashable, make: Callable[[], Made]) -> Made:
        """For conversions and constants that several steps can share."""
        if key not in self._made:
            self._made[key] = make()
        made: Made = self._made[key]
        return made

    def emit(
        self, kernel: Kernel, parameters: dict[str, Any], work: Work, **operands: View
    ) -> None:
        if not kernel.exact:
            for view in operands.values():
                view.storage.root.exact = False
        filled = ffi.new(kernel.parameters, parameters)
        self.instructions.append(Instruction(kernel, filled, work, operands, self.covers))

    def plain(self, shape: Shape, dtype: DType, order: Sequence[int] | None = None) -> View:
        strides = packed_strides(shape, order or range(len(shape)), dtype.itemsize)
        return View(Storage(math.prod(shape) * dtype.itemsize), dtype, shape, strides)

    def blocked(self, shape: Shape, dtype: DType, order: Sequence[int] | None = None) -> View:
        """The last axis of the order is cut into blocks."""
        *others, axis = order or range(len(shape))
        pixel = self.target.lanes * dtype.itemsize
        stride = math.prod(shape) // shape[axis] * pixel
        if stride % (_PAGE // 4) == 0:
            stride += CACHE_LINE  # Or the blocks of one pixel would fight over a few cache sets.
        strides = put(packed_strides(shape, others, pixel), axis, dtype.itemsize)
        storage = Storage(self.target.blocks(shape[axis]) * stride)
        storage.pitch = stride
        return View(storage, dtype, shape, strides, 0, Blocking(axis, self.target.lanes, stride))

    def like(self, view: View, shape: Shape | None = None, dtype: DType | None = None) -> View:
        """A new tensor with the same kind of layout, and its axes in the same order."""
        shape, order = shape or view.shape, view.order
        dtype = view.dtype if dtype is None else dtype
        if not view.blocking:
            return self.plain(shape, dtype, order)
        order.remove(view.blocking.axis)
        return self.blocked(shape, dtype, [*order, view.blocking.axis])

    def constant(self, array: Array) -> View:
        view, copy = self.blank_constant(array.shape, array.dtype)
        copy[...] = array
        return view

    def blank_constant(self, shape: Shape, dtype: DType) -> tuple[View, Array]:
        """An aligned constant of zeros, and the array through which to fill it."""
        view = self.plain(shape, dtype)
        view = view._replace(storage=self.constant_storage(view.storage.size))
        return view, view.array()

    def constant_storage(self, size: int) -> Storage:
        data = self._constants.take(aligned(size))[:size]
        storage = Storage(size, lib.BASE_ABSOLUTE, data)
        storage.offset = Buffer.of(data).address
        return storage

    def pointer(self, array: Array) -> Any:
        """A C pointer to an array, which from now on belongs to the plan."""
        shared = ffi.from_buffer(np.ascontiguousarray(array))
        self.kept.append(shared)
        return ffi.cast("void *", shared)
