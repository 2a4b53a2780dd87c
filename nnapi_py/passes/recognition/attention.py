"""Find attention: a SOFTMAX between two BATCH_MATMULs, with scales, a mask and reshapes."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from nnapi_py.ir.dtypes import Shape
from nnapi_py.ir.enums import Op, Type
from nnapi_py.operations.node import Node
from nnapi_py.operations.tensor import Tensor
from nnapi_py.passes.recognition.rewriting import (
    RESHAPES,
    Argument,
    Rewriting,
    has_activation,
    number,
    without_leading_ones,
)

_MOST_PARTS = 16


class _Factor(NamedTuple):
    tensor: Tensor
    transposed: bool
    scale: float = 1.0
    repeats: int = 0
    parts: tuple[Node, ...] = ()


@dataclass
class _Scores:
    """What has been passed on the way back from the softmax."""

    scale: float
    parts: list[Node] = field(default_factory=list)
    mask: Tensor | None = None
    mask_shape: Shape | None = None
    mask_hides: bool = False
    fill: float = -math.inf
    transposed: bool = False


def find_attention(graph: Rewriting) -> None:
    for node in graph.nodes:
        if node.op is Op.SOFTMAX and node.args["axis"] in (-1, node.inputs[0].rank - 1):
            _replace(graph, node)


def _replace(graph: Rewriting, softmax: Node) -> None:
    weights, parts = softmax.outputs[0], [softmax]
    while (last := graph.only_reader(weights)) and _keeps_rows(last):
        weights = last.outputs[0]
        parts.append(last)
    if not (last and _is_exact_product(last)) or last.args["transpose_input"]:
        return
    if last.args["other"].index == weights.index:
        return
    scores = _Scores(softmax.args["beta"])
    first = _product_behind(graph, softmax.inputs[0], scores)
    if first is None:
        return
    dims = first.outputs[0].dims or ()
    dims = (*dims[:-2], dims[-1], dims[-2]) if scores.transposed else dims
    if without_leading_ones(weights.dims) != without_leading_ones(dims):
        return
    query = _Factor(first.args["input"], first.args["transpose_input"])
    key = _Factor(first.args["other"], not first.args["transpose_other"])
    query, key = (key, query) if scores.transposed else (query, key)
    value = _Factor(last.args["other"], last.args["transpose_other"])
    shape = scores.mask_shape
    for end, factors in _choices(graph, last, query, key, value):
        scale = scores.scale * math.prod(factor.scale for factor in factors)
        arguments: list[Argument] = [
            *(factor.tensor for factor in factors),
            *(scores.mask or Type.TENSOR_FLOAT32, scale),
            *(bool(factor.transposed) for factor in factors),
            *(factors[1].repeats, scores.mask_hides, scores.fill),
            Type.TENSOR_INT32 if shape is None else np.array(shape),
        ]
        absorbed = [first, last, *parts, *scores.parts, *(n for f in factors for n in f.parts)]
        if 1e-20 < abs(scale) < 1e20 and graph.replace(end, Op.ATTENTION, arguments, absorbed):
            return


def _choices(
    graph: Rewriting, last: Node, query: _Factor, key: _Factor, value: _Factor
) -> Iterator[tuple[Node, tuple[_Factor, ...]]]:
    """The node to replace and its operands, with those that absorb the most first.

    Converters merge the batches and the heads into one axis, and that reshape may need a copy.
    """
    queries, keys = (list(_origins(graph, factor, scales=True)) for factor in (query, key))
    values = list(_origins(graph, value, scales=False))
    following = graph.only_reader(last.outputs[0])
    ends = [following, last] if following and _keeps_rows(following, axes=2) else [last]
    for end in ends:
        batches = (end.outputs[0].dims or ())[:-2]
        fitting = [q for q in queries if q.repeats == 1 and (q.tensor.dims or ())[:-2] == batches]
        if fitting and end.outputs[0].known_shape:
            pairs = [(k, v) for k in keys for v in values if k.repeats == v.repeats]
            yield end, (fitting[-1], *pairs[-1])
    # The batches broadcast, or their sizes are not known yet.
    alike = (
        [f for f in found if f.tensor.dims == found[0].tensor.dims] for found in (queries, keys)
    )
    yield last, (*(found[-1]._replace(repeats=0) for found in alike), value)


def _is_exact_product(node: Node) -> bool:
    if node.op is not Op.BATCH_MATMUL or node.args.get("input_quantization"):
        return False
    return node.args["other"].type is Type.TENSOR_FLOAT32


def _keeps_rows(node: Node, axes: int = 1) -> bool:
    """Whether it is a reshape that leaves the last axes alone."""
    if node.op not in RESHAPES:
        return False
    before, after = node.inputs[0].known_shape, node.outputs[0].known_shape
    if before is None or after is None:
        return False
    return min(len(before), len(after)) >= 2 and before[-axes:] == after[-axes:]


def _swaps_last_axes(node: Node) -> bool:
    if node.op is not Op.TRANSPOSE or len(node.inputs) < 2 or node.inputs[1].value is None:
        return False
    rank = node.inputs[0].rank
    return bool(node.inputs[1].data.tolist() == [*range(rank - 2), rank - 1, rank - 2])


def _scaling(node: Node) -> tuple[Tensor, float] | None:
    """What the node multiplies by a number, and the number."""
    if node.op not in (Op.MUL, Op.DIV) or has_activation(node):
        return None
    a, b = node.inputs[:2]
    if factor := number(b):
        return a, factor if node.op is Op.MUL else 1 / factor
    return (b, factor) if node.op is Op.MUL and (factor := number(a)) else None


def _product_behind(graph: Rewriting, tensor: Tensor, scores: _Scores) -> Node | None:
    while len(scores.parts) < _MOST_PARTS:
        node = graph.writer(tensor)
        if node is None or not graph.only_reader(tensor) or has_activation(node):
            return None
        if _is_exact_product(node):
            return node
        if scaling := _scaling(node):
            tensor, scores.scale = scaling[0], scores.scale * scaling[1]
        elif _swaps_last_axes(node):
            tensor, scores.transposed = node.inputs[0], not scores.transposed
        elif _keeps_rows(node, axes=1 + scores.transposed):
            tensor = node.inputs[0]
        elif scores.mask or scores.transposed or scores.scale != 1:
            return None
        elif unmasked := _pass_mask(graph, node, scores):
            tensor = unmasked
        else:
            return None
        scores.parts.append(node)
    return None


def _pass_mask(graph: Rewriting, node: Node, scores: _Scores) -> Tensor | None:
    """The scores before the node masks them."""
    if node.op is Op.ADD:
        unmasked, scores.mask = node.inputs[:2]
        if not _comes_from_product(graph, unmasked):
            unmasked, scores.mask = scores.mask, unmasked
    elif node.op in (Op.SELECT, Op.SELECT_V2):
        scores.mask, unmasked, other = node.inputs
        if unmasked.value is not None:
            unmasked, other, scores.mask_hides = other, unmasked, True
        if other.value is None or not other.size or (other.value != other.value.flat[0]).any():
            return None
        if node.op is Op.SELECT and scores.mask.dims != unmasked.dims:
            return None
        scores.fill = float(other.value.flat[0])
    else:
        return None
    result = node.outputs[0]
    scores.mask_shape = result.known_shape
    same = without_leading_ones(result.dims) == without_leading_ones(unmasked.dims)
    return unmasked if same and scores.mask.index != unmasked.index else None


def _comes_from_product(graph: Rewriting, tensor: Tensor) -> bool:
    for _ in range(_MOST_PARTS):
        if not (node := graph.writer(tensor)) or _is_exact_product(node):
            return bool(node)
        scaling = _scaling(node)
        if not (scaling or node.op in (*RESHAPES, Op.TRANSPOSE)):
            break
        tensor = scaling[0] if scaling else node.inputs[0]
    return False


def _origins(graph: Rewriting, factor: _Factor, scales: bool) -> Iterator[_Factor]:
    """The factor, and then each earlier tensor that has the same matrices in the same order."""
    factor = factor._replace(repeats=1)
    while True:
        yield factor
        node = graph.writer(factor.tensor)
        if node is None or len(factor.parts) == _MOST_PARTS:
            return
        source, scaling = node.inputs[0], _scaling(node)
        if scales and scaling and scaling[0].dims == factor.tensor.dims:
            source, factor = scaling[0], factor._replace(scale=factor.scale * scaling[1])
        elif _swaps_last_axes(node):
            factor = factor._replace(transposed=not factor.transposed)
        elif repeats := _repeats(node):
            factor = factor._replace(repeats=factor.repeats * repeats)
        elif not _keeps_rows(node, axes=2):
            return
        factor = factor._replace(tensor=source, parts=(*factor.parts, node))


def _repeats(node: Node) -> int:
    """How many times in a row it gives each matrix, as for each head of a group. Otherwise 0."""
    before, after = node.inputs[0].known_shape, node.outputs[0].known_shape
    if node.op not in (Op.BROADCAST_TO, Op.TILE) or not after or len(after) < 3:
        return 0
    return after[-3] if before == (*after[:-3], 1, *after[-2:]) else 0
