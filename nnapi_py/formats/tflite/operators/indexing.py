"""Operators that pick elements by position."""

import functools
import math

from nnapi_py.formats.tflite import views
from nnapi_py.formats.tflite.algebra import add, binary, clamp, multiply, select, subtract
from nnapi_py.formats.tflite.call import Call, converts
from nnapi_py.formats.tflite.elements import converted_to
from nnapi_py.formats.tflite.operators.layers import real_weights
from nnapi_py.formats.tflite.operators.shapes import at_run_time, is_computed
from nnapi_py.formats.tflite.records import UNKNOWN, Unsupported
from nnapi_py.formats.tflite.term import Term, product
from nnapi_py.ir.dtypes import Shape
from nnapi_py.ir.enums import Op


@converts("SLICE")
def _slice(call: Call) -> Term:
    if is_computed(call, 1, 2):
        return at_run_time(call, Op.SLICE, call.input(1), call.input(2))
    x, slices = call.input(), []
    starts, sizes = call.integers(1, "begin"), call.integers(2, "size")
    for whole, start, size in zip(x.shape, starts, sizes, strict=True):
        if start < 0 or size < UNKNOWN or start + max(size, 0) > whole != UNKNOWN:
            raise Unsupported(f"it takes {size} elements from {start} on, of {whole}")
        slices.append(slice(start or None, None if size == UNKNOWN else start + size))
    return views.cut(x, slices)


@converts("STRIDED_SLICE")
def _strided_slice(call: Call) -> Term:
    names = ("beginMask", "endMask", "shrinkAxisMask", "newAxisMask", "ellipsisMask")
    masks = [call.option(name) for name in names]
    if is_computed(call, 1, 2, 3):
        return _strided_slice_at_run_time(call, *masks)
    x = call.input()
    vectors = (call.integers(position, "bounds and strides") for position in (1, 2, 3))
    entries = list(zip(*vectors, strict=True))
    slices: list[slice] = []
    layout: list[int | None] = []  # For each axis of the result, that of the input or a new one.
    for position, (start, stop, step) in enumerate(entries):
        from_first, to_last, shrink, new, ellipsis = (mask >> position & 1 for mask in masks)
        if ellipsis:
            later = sum(not masks[3] >> each & 1 for each in range(position + 1, len(entries)))
            layout += range(len(slices), x.rank - later)
            slices += [views.WHOLE] * (x.rank - later - len(slices))
        elif new:
            layout.append(None)
        elif shrink:
            start = 0 if from_first else start
            slices.append(slice(start, start + 1 or None))
        else:
            layout.append(len(slices))
            stop += start if call.option("offset") else 0
            first, last = None if from_first else start, None if to_last else stop
            slices.append(slice(first, last, None if step == 1 else step))
    layout += range(len(slices), x.rank)
    part = views.cut(x, slices + [views.WHOLE] * (x.rank - len(slices)))
    return views.reshape(part, [1 if axis is None else part.shape[axis] for axis in layout])


def _strided_slice_at_run_time(call: Call, begin: int, end: int, shrink: int, *others: int) -> Term:
    if any(others):
        raise Unsupported("with an ellipsis or a new axis, its bounds must be constant")
    starts, stops, steps = (call.input(position) for position in (1, 2, 3))
    if call.option("offset"):
        stops = add(starts, stops)
    # NNAPI wants an entry for every axis.
    given, rank = starts.size_of(0), call.input().rank
    filler = call.scope.constant([1] * (rank - given), starts.elements)
    vectors = [views.concatenate([vector, filler], 0) for vector in (starts, stops, steps)]
    whole = (1 << rank) - (1 << given)
    return at_run_time(call, Op.STRIDED_SLICE, *vectors, begin | whole, end | whole, shrink)


def _table(call: Call, position: int) -> Term:
    """Rows that each have a scale of their own cannot be moved as they are."""
    table = call.input(position)
    return call.real(position) if table.elements.channel_scales else table


@converts("GATHER")
def _gather(call: Call) -> Term:
    x, indices = _table(call, 0), call.input(1)
    axis, shared = views.axis_of(call.option("axis"), x.rank), call.option("batchDims")
    shared += indices.rank if shared < 0 else 0
    if not shared:
        return views.gather(x, indices, axis)
    # With every leading axis merged into one, each batch and row adds an offset to its indices.
    leading = x.known_shape()[: axis + 1]
    batches, rows = math.prod(leading[:shared]), math.prod(leading[shared:axis])
    offsets = views.reshape(call.scope.counting(batches * rows, leading[axis]), (batches, rows, 1))
    places = add(offsets, views.reshape(indices, (batches, 1, UNKNOWN)))
    picked = views.gather(views.reshape(x, (math.prod(leading), UNKNOWN)), places, 0)
    return views.reshape(picked, views.with_sizes(x.shape, axis, *indices.shape[shared:]))


def flat_places(indices: Term, shape: Shape) -> Term:
    """Turn each vector of indices into one, for `shape` with the axes that it indexes merged."""
    depth, last = indices.size_of(-1), indices.rank - 1
    if UNKNOWN in shape[1:depth]:
        raise Unsupported("the sizes of the axes that it indexes must be known in advance")
    places = views.cut_axis(indices, last, 0, 1)
    for axis in range(1, depth):
        places = add(multiply(places, shape[axis]), views.cut_axis(indices, last, axis, axis + 1))
    return views.reshape(places, indices.shape[:-1])


@converts("GATHER_ND")
def _gather_nd(call: Call) -> Term:
    x, indices = _table(call, 0), call.input(1)
    depth = indices.size_of(-1)
    rows = views.reshape(x, (product(x.shape[:depth]), *x.shape[depth:]))
    return views.gather(rows, flat_places(indices, x.shape), 0)


@converts("REVERSE_SEQUENCE")
def _reverse_sequence(call: Call) -> Term:
    x, lengths = call.input(), views.reshape(call.input(1), (UNKNOWN, 1))
    leading = [views.axis_of(call.option(name), x.rank) for name in ("batchDim", "seqDim")]
    order = [*leading, *(axis for axis in range(x.rank) if axis not in leading)]
    x = views.transpose(x, order)
    batches, length = x.size_of(0), x.size_of(1)
    steps = call.scope.counting(length)
    sources = select(binary(Op.LESS, steps, lengths), subtract(subtract(lengths, 1), steps), steps)
    places = add(views.reshape(call.scope.counting(batches, length), (batches, 1)), sources)
    x = views.gather(views.reshape(x, (batches * length, *x.shape[2:])), places, 0)
    return views.transpose(x, [order.index(axis) for axis in range(x.rank)])


@converts("EMBEDDING_LOOKUP")
def _embedding_lookup(call: Call) -> Term:
    indices, table = call.inputs()
    if table.code is not call.out.code:
        table = real_weights(call, 1, call.out)
    if indices.rank == 1 and 2 <= table.rank <= 4:
        return call.scope.apply(Op.EMBEDDING_LOOKUP, indices, table)
    return views.gather(table, indices, 0)


@converts("HASHTABLE_LOOKUP")
def _hashtable_lookup(call: Call) -> list[Term]:
    return call.scope.apply_all(Op.HASHTABLE_LOOKUP, *call.inputs())


@converts("ONE_HOT")
def _one_hot(call: Call) -> Term:
    indices, depth = call.input(), call.integer(1, "depth")
    axis = views.axis_of(call.option("axis"), indices.rank + 1)
    column = views.reshape(indices, (*indices.shape[:axis], 1, *indices.shape[axis:]))
    row = views.reshape(
        call.scope.counting(depth), views.with_sizes((1,) * column.rank, axis, depth)
    )
    return select(binary(Op.EQUAL, column, row), call.input(2), call.input(3))


@converts("DYNAMIC_UPDATE_SLICE")
def _dynamic_update_slice(call: Call) -> Term:
    """Stretch the update over the whole tensor, and choose it where it belongs."""
    x, update, starts = call.inputs()
    inside = []
    for axis, (size, part) in enumerate(zip(x.known_shape(), update.known_shape(), strict=True)):
        if part != size:
            start = clamp(views.cut_axis(starts, 0, axis, axis + 1), 0, size - part)
            offsets = subtract(call.scope.counting(size), start)
            nearest = clamp(offsets, 0, part - 1)
            update = views.gather(update, nearest, axis)
            layout = views.with_sizes((1,) * x.rank, axis, size)
            inside.append(views.reshape(binary(Op.EQUAL, offsets, nearest), layout))
    if not inside:
        return update
    mask = functools.reduce(functools.partial(binary, Op.LOGICAL_AND), inside)
    return select(mask, converted_to(update, x.elements), x)
