"""Gives a tensor the layout that a kernel needs, copying it only if it has to, and only once."""

from collections.abc import Callable, Hashable, Sequence

import numpy as np

from nnapi_py.devices.cpu.program import Program
from nnapi_py.devices.cpu.steps.copying import copy
from nnapi_py.devices.cpu.views import BYTE, Blocking, DType, View, is_packed, put
from nnapi_py.ir.dtypes import Shape


def arena_dtype(view: View) -> DType:
    """Kernels compute on unsigned bytes, so signed ones are shifted on their way in."""
    return BYTE if view.dtype == np.int8 else view.dtype


def _converted(program: Program, view: View, layout: Hashable, make: Callable[[], View]) -> View:
    def convert() -> View:
        target = make()
        copy(program, view, target)
        return target

    return program.once((view, layout), convert)


def constant_like(program: Program, constant: View, layout: View) -> View:
    """Rearrange a plain constant now, rather than on every run."""
    if constant.has_layout_of(layout):
        return constant
    key = (constant[1:], layout[1:])
    return program.packed([constant.storage], key, lambda: _rearranged(program, constant, layout))


def _rearranged(program: Program, constant: View, layout: View) -> View:
    target = layout._replace(storage=program.constant_storage(layout.storage.size))
    values = constant.array()
    if target.blocking:
        axis, lanes = target.blocking.axis, target.blocking.lanes
        widths = [(0, -size % lanes * (index == axis)) for index, size in enumerate(values.shape)]
        values = np.pad(values, widths).reshape(put(values.shape, axis, -1, lanes))
        values = np.moveaxis(values, axis + 1, -1)
    target.whole_blocks().array()[...] = values
    return target


def as_plain(program: Program, view: View, order: Sequence[int] | None = None) -> View:
    """With no gaps, and the axes in the given order or else that of a C array."""
    order, plain = tuple(order or range(len(view.shape))), view.unblocked()
    if plain.dtype == arena_dtype(view) and plain.transposed(order).is_dense:
        return plain
    dtype = arena_dtype(view)
    return _converted(program, view, order, lambda: program.plain(view.shape, dtype, order))


def as_dense(program: Program, view: View) -> View:
    """As a C array. Signed bytes stay so if they are one already."""
    return view.unblocked() if view.unblocked().is_dense else as_plain(program, view)


def as_blocked(program: Program, view: View, order: Sequence[int] | None = None) -> View:
    """With the last axis of the order in blocks, no gaps between pixels, and room to over-read."""
    order = tuple(order or range(len(view.shape)))
    dtype = arena_dtype(view)
    if view.dtype == dtype and (already := _seen_as_blocked(view, order, program.target.lanes)):
        return already
    return _converted(
        program, view, ("blocked", order), lambda: program.blocked(view.shape, dtype, order)
    )


def _seen_as_blocked(view: View, order: Sequence[int], lanes: int) -> View | None:
    *others, axis = order
    item = view.dtype.itemsize
    sizes, strides = [view.shape[i] for i in others], [view.strides[i] for i in others]
    if not view.storage.in_arena or not is_packed(sizes, strides, lanes * item):
        return None
    if view.blocking and view.blocking.axis == axis and view.blocking.first_lane == 0:
        return view
    one_block_deep = view.shape[axis] <= lanes or view.size == view.shape[axis]
    if view.unblocked().blocking or view.strides[axis] != item or not one_block_deep:
        return None
    return view._replace(blocking=Blocking(axis, lanes, lanes * item))


def as_unsigned(program: Program, view: View) -> View:
    return view if view.dtype == arena_dtype(view) else copied(program, view)


def copied(program: Program, view: View, dtype: DType | None = None) -> View:
    """In the same kind of layout, but with no gaps, and in the arena."""
    stored = arena_dtype(view) if dtype is None else dtype
    return _converted(program, view, ("copy", stored), lambda: program.like(view, dtype=stored))


def in_arena(program: Program, view: View) -> View:
    """Fit for a kernel that reads a little beyond it."""
    return as_unsigned(program, view) if view.storage.in_arena else copied(program, view)


def reshaped(program: Program, view: View, shape: Shape) -> View:
    result = view.reshaped(shape) or as_plain(program, view).reshaped(shape)
    assert result
    return result
