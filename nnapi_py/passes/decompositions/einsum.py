"""Einstein summation, as a chain of matrix products."""

import math
from collections.abc import Collection, Sequence
from typing import NamedTuple

from nnapi_py.builder import Value
from nnapi_py.ir.enums import Op
from nnapi_py.operations.wide.einsum import Contraction
from nnapi_py.passes.parts import Inexpressible, Parts, decomposes, known


class _Factor(NamedTuple):
    value: Value
    labels: list[int]  # Of its axes that are longer than 1, so that nothing has to broadcast.


@decomposes(Op.EINSUM)
def _einsum(p: Parts) -> Value:
    shapes = [known(value.type.dims) for value in p["values"]]
    contraction: Contraction | None = p.node.params
    if contraction is None:
        raise Inexpressible("its equation must be constant")
    factors = [
        _Factor(value, [label for label, size in zip(labels, shape, strict=True) if size != 1])
        for value, labels, shape in zip(p["values"], contraction.inputs, shapes, strict=True)
    ]
    if any(len(set(labels)) < len(labels) for _, labels in factors):
        raise Inexpressible("it reads the diagonal of a tensor")
    product = _summed(p, factors[0], contraction.needed_after(0))
    for position, factor in enumerate(factors[1:], start=1):
        needed = contraction.needed_after(position)
        product = _multiplied(p, product, _summed(p, factor, needed | {*product.labels}), needed)
    product = _summed(p, product, contraction.output)
    order = [label for label in contraction.output if label in product.labels]
    return p.reshape(_grouped(p, product, order), p.output_dims)


def _grouped(p: Parts, factor: _Factor, *groups: Sequence[int]) -> Value:
    """The factor with one axis for each group of its labels."""
    sizes, x = p.node.params.sizes, factor.value
    order = [factor.labels.index(label) for group in groups for label in group]
    if order != sorted(order):
        x = p.op(Op.TRANSPOSE, p.reshape(x, [sizes[label] for label in factor.labels]), order)
    return p.reshape(x, [math.prod(sizes[label] for label in group) for group in groups])


def _summed(p: Parts, factor: _Factor, needed: Collection[int]) -> _Factor:
    kept = [label for label in factor.labels if label in needed]
    if kept == factor.labels:
        return factor
    rows = _grouped(p, factor, kept, [label for label in factor.labels if label not in kept])
    return _Factor(p.op(Op.REDUCE_SUM, rows, [1]), kept)


def _multiplied(p: Parts, left: _Factor, right: _Factor, needed: Collection[int]) -> _Factor:
    shared = [label for label in left.labels if label in right.labels]
    batches = [label for label in shared if label in needed]
    terms = [label for label in shared if label not in needed]
    rows, columns = ([n for n in side.labels if n not in shared] for side in (left, right))
    matrices = _grouped(p, left, batches, rows, terms), _grouped(p, right, batches, terms, columns)
    return _Factor(p.op(Op.BATCH_MATMUL, *matrices), [*batches, *rows, *columns])
