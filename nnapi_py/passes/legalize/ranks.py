"""Rearrange and combine terms of any rank, with operations that stop at rank 4."""

import itertools
from collections.abc import Callable, Sequence
from typing import Any

from nnapi_py.ir.dtypes import Dims
from nnapi_py.ir.enums import Op
from nnapi_py.ir.operand_type import OperandType
from nnapi_py.passes.legalize.elements import moved
from nnapi_py.passes.legalize.term import NNAPI_RANK, Term, apply, stored_dims
from nnapi_py.passes.parts import Inexpressible, known, product


def reshape(x: Term, dims: Sequence[int | None]) -> Term:
    dims = tuple(dims)
    stored = stored_dims(dims)
    if stored == stored_dims(x.dims) and stored.count(None) < 2:
        return x._replace(dims=dims)
    if stored.count(None) > 1:
        raise Inexpressible("it reshapes a tensor that has several unknown sizes")
    sizes = [-1 if size is None else size for size in stored]
    return moved(Op.RESHAPE, lambda term: apply(Op.RESHAPE, term, sizes, dims=dims), [x])


def around(x: Term, axis: int) -> Term:
    """As [before, axis, after]."""
    return reshape(x, (product(x.dims[:axis]), x.dims[axis], product(x.dims[axis + 1 :])))


def along(x: Term, axis: int, op: Op, *operands: Any) -> Term:
    """Change one axis, by an operation that sees it as the middle one of three."""
    changed = moved(op, lambda term: apply(op, term, *operands), [around(x, axis)])
    return reshape(changed, (*x.dims[:axis], changed.dims[1], *x.dims[axis + 1 :]))


def transpose(x: Term, order: Sequence[int]) -> Term:
    dims = tuple(x.dims[axis] for axis in order)
    moving = [axis for axis in order if x.dims[axis] != 1]
    if moving == sorted(moving):
        return reshape(x, dims)
    if x.rank <= NNAPI_RANK:
        return moved(Op.TRANSPOSE, lambda term: apply(Op.TRANSPOSE, term, list(order)), [x])
    # Axes that stay neighbours move as one.
    place = {axis: index for index, axis in enumerate(sorted(moving))}
    grouped = itertools.groupby(enumerate(moving), lambda pair: place[pair[1]] - pair[0])
    runs = [[axis for _, axis in run] for _, run in grouped]
    current = sorted(runs)

    def size(some: list[list[int]]) -> int | None:
        return product([x.dims[axis] for run in some for axis in run])

    if len(runs) <= NNAPI_RANK:
        merged = reshape(x, [size([run]) for run in current])
        return reshape(transpose(merged, [current.index(run) for run in runs]), dims)
    result = x
    for target, run in enumerate(runs):
        source = current.index(run)
        parts = (current[:target], current[target:source], [run], current[source + 1 :])
        result = transpose(reshape(result, list(map(size, parts))), (0, 2, 1, 3))
        current.insert(target, current.pop(source))
    return reshape(result, dims)


def binary(op: Op, a: Term, b: Term, dims: Dims, out: OperandType | None, **named: Any) -> Term:
    """With broadcasting to `dims`."""
    if len(dims) <= NNAPI_RANK or a.dims == b.dims or 1 in (product(a.dims), product(b.dims)):
        return apply(op, a, b, out=out, dims=dims, **named)
    # Neighbouring axes that broadcast alike count as one.
    padded = [(1,) * (len(dims) - term.rank) + term.dims for term in (a, b)]
    pairs = [pair for pair in zip(*padded, strict=True) if pair != (1, 1)]
    runs = [list(run) for _, run in itertools.groupby(pairs, lambda p: (p[0] == 1, p[1] == 1))]
    if len(runs) > NNAPI_RANK:
        a, b = (
            tile(reshape(term, own), [n // m for n, m in zip(known(dims), known(own), strict=True)])
            for term, own in zip((a, b), padded, strict=True)
        )
        return apply(op, a, b, out=out, dims=dims, **named)
    a, b = (
        reshape(term, [product([pair[side] for pair in run]) for run in runs])
        for side, term in enumerate((a, b))
    )
    return reshape(apply(op, a, b, out=out, **named), dims)


def tile(x: Term, multiples: Sequence[int]) -> Term:
    for axis, count in enumerate(multiples):
        x = x if count == 1 else along(x, axis, Op.TILE, [1, count, 1])
    return x


def reduce(x: Term, axes: Sequence[int], reduce_middle: Callable[[Term], Term]) -> Term:
    """Keep the axes, as 1. `reduce_middle` does so for the middle one of three."""
    for reduced, run in itertools.groupby(range(x.rank), axes.__contains__):
        if reduced:
            first, *_ = members = list(run)
            end = first + len(members)
            parts = (x.dims[:first], x.dims[first:end], x.dims[end:])
            narrowed = reduce_middle(reshape(x, list(map(product, parts))))
            x = reshape(narrowed, parts[0] + (1,) * len(members) + parts[2])
    return x
