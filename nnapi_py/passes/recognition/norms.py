"""Find layer and RMS normalisation by algebra.

No two converters spell them alike. So from a tensor x whose rows are averaged, each later result is
worked out as a polynomial in x, the mean of its row, the mean of the row's squares, and r, which is
1 / sqrt(variance + epsilon). A result of the form gain * (x - mean) * r + offset is a LAYER_NORM.
"""

import heapq
import math
from typing import Any, NamedTuple

import numpy as np

from nnapi_py.ir.enums import Fuse, Op
from nnapi_py.operations.node import Node
from nnapi_py.operations.tensor import Tensor
from nnapi_py.passes.recognition.rewriting import (
    RESHAPES,
    Argument,
    Rewriting,
    factors,
    has_activation,
    number,
    without_leading_ones,
)

# From the powers of x, the mean, the mean square and r to a number, or to one for each column.
Polynomial = dict[tuple[int, ...], Any]
_ONE, _X, _MEAN, _MEAN_SQUARE = (0, 0, 0, 0), (1, 0, 0, 0), (0, 1, 0, 0), (0, 0, 1, 0)
_SQUARED_MEAN, _X_R, _MEAN_R = (0, 2, 0, 0), (1, 0, 0, 1), (0, 1, 0, 1)
_ROOTS = {Op.SQRT: 0.5, Op.RSQRT: -0.5}
_ARITHMETIC = (Op.ADD, Op.SUB, Op.MUL, Op.DIV, Op.SQUARED_DIFFERENCE, Op.POW, Op.MAXIMUM)
_MOST_TERMS = 4
_MOST_NODES = 64
_ROUNDING = 5e-7  # Of constants such as 1 / length, which a file holds as float32.


class _Known(NamedTuple):
    polynomial: Polynomial
    whole: bool  # Whether it has whole rows, rather than one number for each.
    parts: frozenset[Node] = frozenset()


def find_norms(graph: Rewriting) -> None:
    positions = {node: position for position, node in enumerate(graph.nodes)}
    for node in graph.nodes:
        if _reduces_rows(node) and not graph.is_absorbed(node):
            x = node.inputs[0]
            square = graph.writer(x)
            if not (
                square and _is_square(square) and _Algebra(graph, square.inputs[0]).run(positions)
            ):
                _Algebra(graph, x).run(positions)


def _reduces_rows(node: Node) -> bool:
    if node.op not in (Op.MEAN, Op.REDUCE_SUM) or node.inputs[1].value is None:
        return False
    dims = node.inputs[0].dims
    if not dims or dims[-1] in (None, 1):
        return False
    *others, last = sorted({axis % len(dims) for axis in node.inputs[1].data.ravel().tolist()}) or [
        -1
    ]
    return last == len(dims) - 1 and all(dims[axis] == 1 for axis in others)


def _is_square(node: Node) -> bool:
    if node.op is Op.POW:
        return number(node.inputs[1]) == 2
    return node.op is Op.MUL and node.inputs[0].index == node.inputs[1].index


def _sum(first: Polynomial, second: Polynomial, sign: float = 1) -> Polynomial:
    total = dict(first)
    for powers, factor in second.items():
        total[powers] = both = total.get(powers, 0) + sign * factor
        if _is_number(both) and abs(both) <= _ROUNDING * abs(factor) < math.inf:
            del total[powers]
    return total


def _product(first: Polynomial, second: Polynomial) -> Polynomial:
    total: Polynomial = {}
    for own, factor in first.items():
        terms = {tuple(map(int.__add__, own, its)): factor * other for its, other in second.items()}
        total = _sum(total, terms)
    return total


def _is_number(factor: Any) -> bool:
    return not isinstance(factor, np.ndarray)


def _are_opposite(first: Any, second: Any) -> bool:
    return bool(np.all(abs(first + second) <= _ROUNDING * abs(first)))


class _Algebra:
    def __init__(self, graph: Rewriting, x: Tensor) -> None:
        self._graph, self._x = graph, x
        self._length = (x.dims or (0,))[-1] or 0
        self._known = {x.index: _Known({_X: 1.0}, whole=True)}
        self._root: tuple[bool, float] | None = None  # Whether r is centred, and its epsilon.

    def run(self, positions: dict[Node, int]) -> bool:
        """Whether it found any."""
        graph, found = self._graph, {}
        waiting = sorted(positions[node] for node in graph.readers(self._x))
        while waiting and len(self._known) < _MOST_NODES:
            node = graph.nodes[heapq.heappop(waiting)]
            output = node.outputs[0]
            if output.index in self._known or not (known := self._evaluate(node)):
                continue
            self._known[output.index] = known
            for reader in graph.readers(output):
                heapq.heappush(waiting, positions[reader])
            if output.dims == self._x.dims and (norm := self._as_norm(known.polynomial)):
                found[node] = norm
        within = {part for node in found for part in self._known[node.outputs[0].index].parts}
        replaced = [
            graph.replace(node, *norm, self._known[node.outputs[0].index].parts)
            for node, norm in found.items()
            if graph.is_read_by_others(node.outputs[0], within.__contains__)
        ]
        return any(replaced)

    def _as_norm(self, polynomial: Polynomial) -> tuple[Op, list[Argument]] | None:
        if not self._root or _X_R not in polynomial:
            return None
        centered, epsilon = self._root
        gain, offset = (np.full(self._length, polynomial.get(key, 0.0)) for key in (_X_R, _ONE))
        fits_float32 = not epsilon or 0 < np.float32(epsilon) < math.inf
        if not (fits_float32 and np.isfinite(gain.astype(np.float32)).all()):
            return None
        if not centered:
            return (Op.RMS_NORM, [self._x, gain, epsilon]) if len(polynomial) == 1 else None
        if polynomial.keys() - {_ONE} == {_X_R, _MEAN_R} and _are_opposite(
            gain, polynomial[_MEAN_R]
        ):
            return Op.LAYER_NORM, [self._x, gain, offset, epsilon]
        return None

    def _evaluate(self, node: Node) -> _Known | None:
        reduces = _reduces_rows(node)
        if not (reduces or node.op in (*RESHAPES, *_ARITHMETIC, *_ROOTS, Op.NEG, Op.RELU)):
            return None
        tensors = node.inputs[:1] if reduces else factors(node)
        operands = [known for known in map(self._operand, tensors) if known]
        if len(operands) < len(tensors):
            return None
        first, whole = operands[0].polynomial, any(each.whole for each in operands)
        if reduces:
            result, whole = self._mean(first, node.op) if whole else None, False
        elif node.op in RESHAPES:
            result = first if self._keeps_rows(node, whole) else None
        elif self._rows_line_up(tensors, operands, whole):
            result = self._arithmetic(node.op, first, operands[-1].polynomial)
        else:
            return None
        if result is None or len(result) > _MOST_TERMS:
            return None
        rectifies = node.args.get("activation") is Fuse.RELU
        if has_activation(node) and not (rectifies and _as_variance(result)):
            return None
        return _Known(result, whole, frozenset([node]).union(*(each.parts for each in operands)))

    def _operand(self, tensor: Tensor) -> _Known | None:
        if tensor.value is None:
            return self._known.get(tensor.index)
        if (value := number(tensor)) is not None:
            return _Known({_ONE: value} if value else {}, whole=False)
        if without_leading_ones(tensor.dims) == (self._length,):
            return _Known({_ONE: tensor.value.astype(float).ravel()}, whole=True)
        return None

    def _keeps_rows(self, node: Node, whole: bool) -> bool:
        before, after = (tensor.dims or () for tensor in (node.inputs[0], node.outputs[0]))
        if whole and after[-1:] != (self._length,):
            return False
        # Of several unknown sizes, nothing says which is which.
        return before.count(None) == after.count(None) < 2 or node.op is not Op.RESHAPE

    def _rows_line_up(self, tensors: Any, operands: list[_Known], whole: bool) -> bool:
        """Whether broadcasting pairs each row with itself."""
        layouts = set()
        for tensor, operand in zip(tensors, operands, strict=True):
            if tensor.value is None:
                if whole and not operand.whole and tensor.dims[-1:] not in ((), (1,)):
                    return False
                layouts.add(without_leading_ones(tensor.dims[:-1] if whole else tensor.dims))
        return len(layouts) == 1

    def _mean(self, polynomial: Polynomial, op: Op) -> Polynomial | None:
        total: Polynomial = {}
        for (power, *others), factor in polynomial.items():
            if not (0 <= power <= 2 and _is_number(factor)):
                return None
            count = 1 if op is Op.MEAN else self._length
            mean: Polynomial = {(_ONE, _MEAN, _MEAN_SQUARE)[power]: count}
            total = _sum(total, _product({(0, *others): factor}, mean))
        return total

    def _arithmetic(self, op: Op, a: Polynomial, b: Polynomial) -> Polynomial | None:
        if op in (Op.ADD, Op.SUB):
            return _sum(a, b, 1 if op is Op.ADD else -1)
        if op is Op.NEG:
            return _sum({}, a, -1)
        if op is Op.MUL:
            return _product(a, b)
        if op is Op.SQUARED_DIFFERENCE:
            return _product(*[_sum(a, b, -1)] * 2)
        if op is Op.DIV:
            if len(b) != 1 or any(next(iter(b))[:3]):
                return None
            return _product(a, {(0, 0, 0, -key[3]): 1 / factor for key, factor in b.items()})
        if op is Op.RELU or op is Op.MAXIMUM:  # They guard against rounding.
            return a if (op is Op.RELU or not b) and _as_variance(a) else None
        exponent = _ROOTS.get(op) or (b.keys() == {_ONE} and _is_number(b[_ONE]) and b[_ONE])
        if exponent == 2:
            return _product(a, a)
        variance = _as_variance(a) if exponent in (0.5, -0.5) else None
        if not variance or self._root not in (None, variance[1:]):
            return None
        self._root = variance[1:]
        return {(0, 0, 0, round(-2 * exponent)): variance[0] ** exponent}


def _as_variance(polynomial: Polynomial) -> tuple[float, bool, float] | None:
    """As factor * (variance + epsilon): the factor, whether it is centred, and epsilon."""
    if polynomial.keys() - {_ONE, _SQUARED_MEAN} != {_MEAN_SQUARE}:
        return None
    factor, constant = polynomial[_MEAN_SQUARE], polynomial.get(_ONE, 0.0)
    if not (all(map(_is_number, polynomial.values())) and factor > 0 and constant >= 0):
        return None
    centered = _SQUARED_MEAN in polynomial
    if centered and not _are_opposite(factor, polynomial[_SQUARED_MEAN]):
        return None
    return factor, centered, constant / factor
