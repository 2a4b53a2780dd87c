"""Rearrange terms of any type and rank, with operations that stop at rank 4."""

import itertools
from collections.abc import Callable, Sequence

import numpy as np

from nnapi_py.formats.tflite.elements import converted_to, moved, stored_scalar
from nnapi_py.formats.tflite.records import UNKNOWN, Unsupported
from nnapi_py.formats.tflite.term import NNAPI_RANK, Term, product, stored_shape, takes
from nnapi_py.ir.dtypes import Shape
from nnapi_py.ir.enums import Op
from nnapi_py.ir.errors import show_shape
from nnapi_py.ir.operand_type import OperandType

WHOLE = slice(None)


def axis_of(axis: int, rank: int) -> int:
    if not -rank <= axis < rank:
        raise Unsupported(f"it names axis {axis} of a tensor of rank {rank}")
    return axis % rank


def with_sizes(shape: Shape, axis: int, *sizes: int) -> Shape:
    """`shape` with one axis replaced by any number of others."""
    return (*shape[:axis], *sizes, *shape[axis + 1 :])


def reshape(x: Term, sizes: Sequence[int]) -> Term:
    shape, count = tuple(sizes), product(x.shape)
    if count != UNKNOWN:
        rest = product(size for size in shape if size != UNKNOWN)
        if shape.count(UNKNOWN) == 1 and rest:
            shape = tuple(count // rest if size == UNKNOWN else size for size in shape)
        if product(shape) != count or min(shape, default=0) < 0:
            raise Unsupported(f"it reshapes {show_shape(x.shape)} to {show_shape(sizes)}")
    stored = stored_shape(shape)
    if stored == stored_shape(x.shape):
        return x._replace(shape=shape)
    if x.data is not None and not x.elements.channel_scales:
        return x.scope.constant(x.data.reshape(shape), x.elements)
    if stored.count(UNKNOWN) > 1:
        return moved(Op.SQUEEZE, lambda t: _with_other_unit_axes(t, shape), [x])
    return moved(Op.RESHAPE, lambda t: t.scope.apply(Op.RESHAPE, t, stored, result=shape), [x])


def _with_other_unit_axes(x: Term, shape: Shape) -> Term:
    """RESHAPE can work out one unknown size only, but axes of size 1 can still come and go."""
    core = tuple(size for size in x.shape if size != 1)
    if core != tuple(size for size in shape if size != 1) or max(x.rank, len(shape)) > NNAPI_RANK:
        raise Unsupported("it reshapes a tensor that has several unknown sizes")
    if units := [axis for axis, size in enumerate(x.shape) if size == 1]:
        x = x.scope.apply(Op.SQUEEZE, x, units, result=core)
    for axis in (axis for axis, size in enumerate(shape) if size == 1):
        x = x.scope.apply(Op.EXPAND_DIMS, x, axis, result=(*x.shape[:axis], 1, *x.shape[axis:]))
    return x


def around(x: Term, axis: int) -> Term:
    """As [before, axis, after]."""
    return reshape(x, (product(x.shape[:axis]), x.shape[axis], product(x.shape[axis + 1 :])))


def along(x: Term, axis: int, change: Callable[[Term, int], Term]) -> Term:
    """Change the length or the contents of one axis, at any rank."""
    if x.rank <= NNAPI_RANK:
        return change(x, axis)
    changed = change(around(x, axis), 1)
    return reshape(changed, with_sizes(x.shape, axis, changed.shape[1]))


def per_axis(
    x: Term, settings: Sequence[object], neutral: object, change: Callable[..., Term]
) -> Term:
    """Call `change(term, settings)`, which has one setting for each axis, at any rank."""
    if len(settings) != x.rank:
        raise Unsupported(f"it has {len(settings)} entries for a tensor of rank {x.rank}")
    if all(setting == neutral for setting in settings):
        return x
    if x.rank <= NNAPI_RANK:
        return change(x, settings)
    for axis, setting in enumerate(settings):
        if setting != neutral:
            changed = change(around(x, axis), [neutral, setting, neutral])
            x = reshape(changed, with_sizes(x.shape, axis, changed.shape[1]))
    return x


def transpose(x: Term, order: Sequence[int]) -> Term:
    if sorted(order) != list(range(x.rank)):
        raise Unsupported(f"{show_shape(order)} is not an order of {x.rank} axes")
    shape = tuple(x.shape[axis] for axis in order)
    moving = [axis for axis in order if x.shape[axis] != 1]
    if moving == sorted(moving) and shape.count(UNKNOWN) < 2:
        return reshape(x, shape)
    if x.rank <= NNAPI_RANK:
        return moved(Op.TRANSPOSE, lambda t: t.scope.apply(Op.TRANSPOSE, t, list(order)), [x])
    # Axes that stay neighbours move as one.
    place = {axis: index for index, axis in enumerate(sorted(moving))}
    grouped = itertools.groupby(enumerate(moving), lambda pair: place[pair[1]] - pair[0])
    runs = [[axis for _, axis in run] for _, run in grouped]
    current = sorted(runs)

    def size(some: list[list[int]]) -> int:
        return product(x.shape[axis] for run in some for axis in run)

    if len(runs) <= NNAPI_RANK:
        merged = reshape(x, [size([run]) for run in current])
        return reshape(transpose(merged, [current.index(run) for run in runs]), shape)
    result = x
    for target, run in enumerate(runs):
        source = current.index(run)
        parts = (current[:target], current[target:source], [run], current[source + 1 :])
        result = transpose(reshape(result, list(map(size, parts))), (0, 2, 1, 3))
        current.insert(target, current.pop(source))
    return reshape(result, shape)


def cut(x: Term, slices: Sequence[slice]) -> Term:
    """`x[slices]`, with one slice for each axis."""
    if x.data is not None and not x.elements.channel_scales:
        x.scope.budget.spend(size=x.data[tuple(slices)].nbytes)
        return x.scope.constant(x.data[tuple(slices)], x.elements)
    pairs = list(zip(x.shape, slices, strict=True))
    slices = [WHOLE if n > 0 and range(n)[part] == range(n) else part for n, part in pairs]
    if any(n != UNKNOWN and not range(n)[part] for n, part in pairs):
        return x.scope.filled(tuple(len(range(n)[part]) for n, part in pairs), 0, x.elements)
    return per_axis(x, slices, WHOLE, _cut_small)


def cut_axis(x: Term, axis: int, start: int, stop: int, step: int = 1) -> Term:
    return cut(x, [slice(start, stop, step) if each == axis else WHOLE for each in range(x.rank)])


def _cut_small(x: Term, slices: Sequence[slice]) -> Term:
    pairs = list(zip(x.shape, slices, strict=True))
    if all(part == WHOLE or (n != UNKNOWN and part.step in (None, 1)) for n, part in pairs):
        begin = [range(n)[part].start if n != UNKNOWN else 0 for n, part in pairs]
        size = [len(range(n)[part]) if n != UNKNOWN else UNKNOWN for n, part in pairs]
        return moved(Op.SLICE, lambda t: t.scope.apply(Op.SLICE, t, begin, size), [x])
    vectors = zip(
        *((part.start or 0, part.stop or 0, part.step or 1) for part in slices), strict=True
    )
    operands = [
        *vectors,
        sum(1 << axis for axis, part in enumerate(slices) if part.start is None),
        sum(1 << axis for axis, part in enumerate(slices) if part.stop is None),
    ]
    return moved(Op.STRIDED_SLICE, lambda t: t.scope.apply(Op.STRIDED_SLICE, t, *operands), [x])


def split(x: Term, axis: int, sizes: Sequence[int]) -> list[Term]:
    if sum(sizes) != x.size_of(axis):
        raise Unsupported(f"its parts do not add up to {x.shape[axis]}")
    if len(set(sizes)) == 1 < len(sizes) and x.rank <= NNAPI_RANK and takes(Op.SPLIT, x.code):
        return x.scope.apply_all(Op.SPLIT, x, axis, len(sizes))
    ends = [0, *itertools.accumulate(sizes)]
    return [cut_axis(x, axis, start, stop) for start, stop in itertools.pairwise(ends)]


def unstack(x: Term, axis: int) -> list[Term]:
    parts = split(x, axis, [1] * x.size_of(axis))
    return [reshape(part, with_sizes(x.shape, axis)) for part in parts]


def concatenate(terms: Sequence[Term], axis: int, out: OperandType | None = None) -> Term:
    """`out` gives the result another scale."""
    terms = [term for term in terms if 0 not in term.shape] or terms[:1]
    first = terms[0]
    if len(terms) == 1:
        return first
    if first.rank > NNAPI_RANK:
        joined = concatenate([around(term, axis) for term in terms], 1, out)
        return reshape(joined, with_sizes(first.shape, axis, joined.shape[1]))
    out = out if takes(Op.CONCATENATION, first.code) else None

    def join(*parts: Term) -> Term:
        return first.scope.apply(Op.CONCATENATION, list(parts), axis=axis, out=out)

    return moved(Op.CONCATENATION, join, terms)


def stack(terms: Sequence[Term], axis: int) -> Term:
    first = terms[0]
    shape = (*first.shape[:axis], len(terms), *first.shape[axis:])
    terms = [converted_to(term, first.elements) for term in terms]
    if not 0 < first.rank < NNAPI_RANK:
        flat = (product(first.shape[:axis]), product(first.shape[axis:]))
        terms, axis = [reshape(term, flat) for term in terms], 1

    def pack(*parts: Term) -> Term:
        return first.scope.apply(Op.PACK, axis=axis, values=list(parts))

    return reshape(moved(Op.PACK, pack, terms), shape)


def tile(x: Term, multiples: Sequence[int]) -> Term:
    def repeat(term: Term, counts: Sequence[int]) -> Term:
        return moved(Op.TILE, lambda t: t.scope.apply(Op.TILE, t, list(counts)), [term])

    if 0 in multiples:
        return x.scope.filled(
            tuple(np.multiply(x.known_shape(), multiples).tolist()), 0, x.elements
        )
    return per_axis(x, multiples, 1, repeat)


def with_rank(x: Term, rank: int) -> Term:
    return reshape(x, (1,) * (rank - x.rank) + x.shape)


def broadcast_shape(*shapes: Shape) -> Shape:
    result = []
    for sizes in itertools.zip_longest(*map(reversed, shapes), fillvalue=1):
        if len(set(sizes) - {1, UNKNOWN}) > 1:
            raise Unsupported(f"its shapes {', '.join(map(show_shape, shapes))} do not broadcast")
        result.append(max(set(sizes) - {1}, default=1))
    return tuple(reversed(result))


def broadcast_to(x: Term, shape: Shape) -> Term:
    if broadcast_shape(x.shape, shape) != shape:
        raise Unsupported(f"it broadcasts {show_shape(x.shape)} to {show_shape(shape)}")
    x = with_rank(x, len(shape))
    multiples = [size if given == 1 else 1 for given, size in zip(x.shape, shape, strict=True)]
    if UNKNOWN in multiples:
        raise Unsupported("it broadcasts to a size that is not known in advance")
    return tile(x, multiples)


def gather(x: Term, indices: Term, axis: int) -> Term:
    def take(term: Term, at: int, chosen: Term) -> Term:
        return moved(Op.GATHER, lambda t: t.scope.apply(Op.GATHER, t, at, chosen), [term])

    shape = with_sizes(x.shape, axis, *indices.shape)
    if indices.rank and len(shape) <= NNAPI_RANK:
        return take(x, axis, indices)
    flat = reshape(indices, [product(indices.shape)])
    return reshape(along(x, axis, lambda term, at: take(term, at, flat)), shape)


def pad(x: Term, widths: Sequence[tuple[int, int]], filler: Term | None = None) -> Term:
    """Without a filler, with the element that stands for zero."""

    def change(term: Term, paddings: Sequence[tuple[int, int]]) -> Term:
        return pad_small(term, list(paddings), filler)

    return per_axis(x, widths, (0, 0), change)


def pad_small(x: Term, paddings: object, filler: Term | None, result: Shape | None = None) -> Term:
    if filler is None:
        return moved(Op.PAD, lambda t: t.scope.apply(Op.PAD, t, paddings, result=result), [x])

    def fill(term: Term, number: Term) -> Term:
        value = stored_scalar(number, "padding value")
        return term.scope.apply(Op.PAD_V2, term, paddings, value, result=result)

    return moved(Op.PAD_V2, fill, [x, converted_to(filler, x.elements)])
