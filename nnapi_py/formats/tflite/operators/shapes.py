"""Operators that read shapes, or move elements without computing on them."""

from collections.abc import Sequence

import numpy as np

from nnapi_py.formats.tflite import views
from nnapi_py.formats.tflite.algebra import add, zeros_like
from nnapi_py.formats.tflite.call import Call, converts
from nnapi_py.formats.tflite.elements import INT32, converted_to, moved, stored_scalar, to_float
from nnapi_py.formats.tflite.records import UNKNOWN, Unsupported
from nnapi_py.formats.tflite.term import NNAPI_RANK, Term
from nnapi_py.ir.enums import Op


def is_computed(call: Call, *positions: int) -> bool:
    """Whether a parameter is known only at run time. Then NNAPI must do with the true ranks."""
    if all(call.data(position) is not None for position in positions):
        return False
    if max(call.input().rank, len(call.declared_shape)) > NNAPI_RANK:
        raise Unsupported(f"above rank {NNAPI_RANK}, its parameters must be constant")
    return True


def at_run_time(call: Call, op: Op, *parameters: object) -> Term:
    shape = call.declared_shape
    return moved(op, lambda x: call.scope.apply(op, x, *parameters, result=shape), [call.input()])


@converts("SHAPE")
def _shape(call: Call) -> Term:
    x = call.input()
    if UNKNOWN not in x.shape:
        return call.scope.constant(np.array(x.shape, np.int32))
    return views.concatenate([_size(x, axis) for axis in range(x.rank)], 0)


def _size(x: Term, axis: int) -> Term:
    """NNAPI has no operation that tells a size, so count along one line of the tensor."""
    if x.shape[axis] != UNKNOWN:
        return x.scope.constant([x.shape[axis]])
    line = views.cut(x, [views.WHOLE if each == axis else slice(0, 1) for each in range(x.rank)])
    ones = add(zeros_like(to_float(views.reshape(line, [UNKNOWN]))), 1.0)
    return converted_to(x.scope.apply(Op.REDUCE_SUM, ones, [0], True), INT32)


@converts("RANK")
def _rank(call: Call) -> Term:
    return call.scope.constant(call.input().rank)


@converts("BROADCAST_ARGS")
def _broadcast_shapes(call: Call) -> Term:
    shapes = [tuple(call.integers(position, "shapes")) for position in (0, 1)]
    return call.scope.constant(np.array(views.broadcast_shape(*shapes), np.int32))


@converts("RANGE")
def _range(call: Call) -> Term:
    start, limit, step = (stored_scalar(term, "bounds and step") for term in call.inputs())
    count = max(int(-((start - limit) // step)), 0)
    call.scope.budget.spend(size=16 * count)
    return call.scope.constant(start + step * np.arange(count), call.out)


@converts("FILL")
def _fill(call: Call) -> Term:
    value = call.input(1)
    if call.data(0) is None:
        number = stored_scalar(value, "value, where its shape is computed,")
        shape = call.declared_shape
        return call.scope.apply(Op.FILL, call.input(0), number, out=value.elements, result=shape)
    shape = tuple(call.integers(0, "shape"))
    if value.data is None:
        return views.broadcast_to(views.reshape(value, ()), shape)
    return call.scope.filled(shape, stored_scalar(value, "value"), value.elements)


@converts("RESHAPE")
def _reshape(call: Call) -> Term:
    if not call.has(1) or len(call.source(1).shape) != 1:
        shape = np.asarray(call.option("newShape", ())).tolist()
        return views.reshape(call.input(), () if shape == [0] else shape)  # An old way to say ().
    if is_computed(call, 1):
        return at_run_time(call, Op.RESHAPE, call.input(1))
    return views.reshape(call.input(), call.integers(1, "shape"))


@converts("SQUEEZE")
def _squeeze(call: Call) -> Term:
    x = call.input()
    axes = {views.axis_of(int(axis), x.rank) for axis in call.option("squeezeDims", ())}
    axes = axes or {axis for axis in range(x.rank) if x.size_of(axis) == 1}
    return views.reshape(x, [size for axis, size in enumerate(x.shape) if axis not in axes])


@converts("EXPAND_DIMS")
def _expand_dims(call: Call) -> Term:
    x = call.input()
    axis = views.axis_of(call.integer(1, "axis"), x.rank + 1)
    return views.reshape(x, (*x.shape[:axis], 1, *x.shape[axis:]))


@converts("TRANSPOSE")
def _transpose(call: Call) -> Term:
    if is_computed(call, 1):
        return at_run_time(call, Op.TRANSPOSE, call.input(1))
    x = call.input()
    return views.transpose(x, [views.axis_of(axis, x.rank) for axis in call.integers(1, "order")])


@converts("TILE")
def _tile(call: Call) -> Term:
    if is_computed(call, 1):
        return at_run_time(call, Op.TILE, call.input(1))
    return views.tile(call.input(), call.integers(1, "multiples"))


@converts("BROADCAST_TO")
def _broadcast_to(call: Call) -> Term:
    return views.broadcast_to(call.input(), tuple(call.integers(1, "shape")))


@converts("REVERSE_V2")
def _reverse(call: Call) -> Term:
    def flip(term: Term, axis: int) -> Term:
        return moved(Op.REVERSE, lambda t: call.scope.apply(Op.REVERSE, t, [axis]), [term])

    x = call.input()
    for axis in call.integers(1, "axes"):
        x = views.along(x, views.axis_of(axis, x.rank), flip)
    return x


def _widths(call: Call) -> list[tuple[int, int]]:
    numbers = call.integers(1, "paddings")
    return list(zip(numbers[::2], numbers[1::2], strict=True))


@converts("PAD", "PADV2")
def _pad(call: Call) -> Term:
    filler = call.input(2) if call.has(2) else None
    if is_computed(call, 1):
        return views.pad_small(call.input(), call.input(1), filler, call.declared_shape)
    return views.pad(call.input(), _widths(call), filler)


@converts("MIRROR_PAD")
def _mirror_pad(call: Call) -> Term:
    op, mode = Op.MIRROR_PAD, call.option("mode")
    if is_computed(call, 1):
        return at_run_time(call, op, call.input(1), mode)

    def mirror(term: Term, widths: Sequence[tuple[int, int]]) -> Term:
        return moved(op, lambda t: call.scope.apply(op, t, list(widths), mode), [term])

    return views.per_axis(call.input(), _widths(call), (0, 0), mirror)


@converts("CONCATENATION")
def _concatenate(call: Call) -> Term:
    terms = call.inputs()
    if not terms[0].rank:
        terms = [views.reshape(term, (1,)) for term in terms]
    axis = views.axis_of(call.option("axis"), terms[0].rank)
    return call.activate(views.concatenate(terms, axis, call.out))


@converts("PACK")
def _pack(call: Call) -> Term:
    terms = [converted_to(term, call.out) for term in call.inputs()]
    return views.stack(terms, views.axis_of(call.option("axis"), terms[0].rank + 1))


@converts("SPLIT")
def _split_evenly(call: Call) -> list[Term]:
    x, count = call.input(1), len(call.operator.outputs)
    axis = views.axis_of(call.integer(0, "axis"), x.rank)
    return views.split(x, axis, [x.size_of(axis) // count] * count)


@converts("SPLIT_V")
def _split_by_sizes(call: Call) -> list[Term]:
    x, sizes = call.input(), call.integers(1, "sizes")
    axis = views.axis_of(call.integer(2, "axis"), x.rank)
    rest = x.size_of(axis) - sum(size for size in sizes if size != UNKNOWN)
    return views.split(x, axis, [rest if size == UNKNOWN else size for size in sizes])


@converts("UNPACK")
def _unpack(call: Call) -> list[Term]:
    x = call.input()
    axis = views.axis_of(call.option("axis"), x.rank)
    if x.size_of(axis) != len(call.operator.outputs):
        raise Unsupported(f"it has {len(call.operator.outputs)} outputs for {x.shape[axis]} rows")
    return views.unstack(x, axis)
