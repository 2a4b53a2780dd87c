"""A plan while it is being built: its steps, its tensors and its constants."""

import math
from collections.abc import Callable, Hashable, Sequence
from typing import Any, NamedTuple, TypeVar

from nnapi_py.devices.cpu.image import ImageBuilder
from nnapi_py.devices.cpu.slabs import Slabs
from nnapi_py.devices.cpu.target import Target
from nnapi_py.devices.cpu.views import (
    CACHE_LINE,
    Blocking,
    DType,
    Storage,
    View,
    aligned,
    packed_strides,
    put,
)
from nnapi_py.devices.interface import Partition
from nnapi_py.devices.weights import WeightStore
from nnapi_py.ir.dtypes import Array, Shape
from nnapi_py_native.cpu import ffi, lib

_PAGE = 4096
Made = TypeVar("Made")


class Kernel(NamedTuple):
    name: str  # That of its C function.
    parameters: str  # Their C type.
    exact: bool = False  # Whether it keeps within its tensors, and so may use a caller's buffers.
    in_place: bool = False  # Whether its output may be one of its inputs.
    label: str = ""  # What a profile calls it, if not by its name.
    action: int = lib.ACTION_KERNEL  # The runner does IF and WHILE itself.


class Work(NamedTuple):
    tasks: int
    cycles: float  # A rough guess, from which the number of threads follows.
    scratch: int = 0  # Bytes for each thread.


class Routine(NamedTuple):
    """A finished plan, as a step that runs it needs to know it."""

    plan: Any  # The reference to its record.
    tensor_bytes: int
    scratch: int
    threads: int
    cycles: int
    loops: bool  # If so, its cycles are those of one round.
    updated_in_place: Sequence[int] = ()  # Its outputs that must share their input's buffer.


class Step(NamedTuple):
    """What becomes a `struct step`."""

    kernel: Kernel
    parameters: Any
    work: Work
    operands: dict[str, View]  # By their names in a `struct call`.
    covers: tuple[int, ...]
    failure: str = ""  # The message, if it can fail.
    routines: Sequence[Routine] = ()  # Those that an IF or a WHILE runs.


class Program:
    def __init__(
        self,
        target: Target,
        weights: WeightStore,
        image: ImageBuilder,
        compile_model: Callable[[Partition, int], Routine],
        constant_bytes: int,
    ) -> None:
        """`constant_bytes` is a guess at how much there is to pack."""
        self.target = target
        self.image = image
        # Given a referenced model, and how many of its outputs a loop feeds back to its inputs.
        self.compile_model = compile_model
        self.steps: list[Step] = []
        self.covers: tuple[int, ...] = ()  # The operations that are being lowered.
        self._weights = weights
        self._packing = False
        self._made: dict[Hashable, Any] = {}
        self._constants = Slabs(constant_bytes)

    def once(self, key: Hashable, make: Callable[[], Made]) -> Made:
        """For conversions and tables that several steps of this plan can share."""
        if key not in self._made:
            self._made[key] = make()
        made: Made = self._made[key]
        return made

    def packed(self, sources: Sequence[object], layout: Hashable, pack: Callable[[], Made]) -> Made:
        """For whatever is made from weights: `pack` is called once for the whole compilation.

        The sources are the constants' own arrays, `tensor.value`, or views of them. Any conversion
        belongs inside `pack`, which may make constants but not pointers or steps. `layout` holds
        all else that the result depends on, and should not depend on the shapes of the inputs.
        """
        outer, self._packing = self._packing, True
        made = self._weights.get(sources, (self.target.isa, layout), pack)
        self._packing = outer
        return made

    def emit(
        self,
        kernel: Kernel,
        parameters: dict[str, Any],
        work: Work,
        failure: str = "",
        /,
        **operands: View,
    ) -> None:
        """A kernel that calls `report_failure` needs a `failure`, from `Unit.failure`."""
        if not kernel.exact:
            for view in operands.values():
                view.storage.root.exact = False
        filled = ffi.new(f"{kernel.parameters} *", parameters)
        self.steps.append(Step(kernel, filled, work, operands, self.covers, failure))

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
        self.image.unshared_bytes += 0 if self._packing else aligned(size)
        return Storage(size, lib.BASE_CONSTANT, self._constants.take(aligned(size))[:size])

    def pointer(self, constant: Array | View) -> Any:
        """The value of a pointer among a step's parameters. Loading the plan makes it an address.

        An array must not change afterwards.
        """
        if isinstance(constant, View):
            assert constant.storage.data is not None
            return self.image.constant(constant.storage.data, constant.offset)
        self.image.unshared_bytes += constant.nbytes
        own = constant.flags.owndata and constant.flags.c_contiguous
        return self.image.constant(constant if own else constant.copy())
