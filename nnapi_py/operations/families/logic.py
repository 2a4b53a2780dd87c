"""Comparisons, and operations on their results."""

import numpy as np

from nnapi_py.ir.dtypes import Array, Shape
from nnapi_py.ir.enums import FeatureLevel, Op
from nnapi_py.operations.checks import require_shape
from nnapi_py.operations.definition import Elementwise, operation
from nnapi_py.operations.rearranging import NUMBERS, requantized
from nnapi_py.operations.signature import BOOLS, Data, Signature
from nnapi_py.operations.tensor import Tensor

_PREDICATES: dict[Op, np.ufunc] = {
    Op.EQUAL: np.equal,
    Op.NOT_EQUAL: np.not_equal,
    Op.LESS: np.less,
    Op.LESS_EQUAL: np.less_equal,
    Op.GREATER: np.greater,
    Op.GREATER_EQUAL: np.greater_equal,
    Op.LOGICAL_AND: np.logical_and,
    Op.LOGICAL_OR: np.logical_or,
}
_PAIR = (Data("input"), Data("other"))


class _Predicate(Elementwise):
    @staticmethod
    def run(op: Op, input: Tensor, other: Tensor) -> Array:
        result: Array = _PREDICATES[op](input.real, other.real)
        return result


class _Comparison(_Predicate):
    signatures = (Signature(NUMBERS | BOOLS, _PAIR, [Data("output", BOOLS)]),)


class _Connective(_Predicate):
    signatures = (Signature(BOOLS, _PAIR, [Data("output")]),)


@operation(Op.EQUAL, since=FeatureLevel.L3)
class Equal(_Comparison):
    """`input == other`, with broadcasting."""


@operation(Op.NOT_EQUAL, since=FeatureLevel.L3)
class NotEqual(_Comparison):
    """`input != other`, with broadcasting."""


@operation(Op.LESS, since=FeatureLevel.L3)
class Less(_Comparison):
    """`input < other`, with broadcasting."""


@operation(Op.LESS_EQUAL, since=FeatureLevel.L3)
class LessEqual(_Comparison):
    """`input <= other`, with broadcasting."""


@operation(Op.GREATER, since=FeatureLevel.L3)
class Greater(_Comparison):
    """`input > other`, with broadcasting."""


@operation(Op.GREATER_EQUAL, since=FeatureLevel.L3)
class GreaterEqual(_Comparison):
    """`input >= other`, with broadcasting."""


@operation(Op.LOGICAL_AND, since=FeatureLevel.L3)
class LogicalAnd(_Connective):
    """`input and other`, with broadcasting."""


@operation(Op.LOGICAL_OR, since=FeatureLevel.L3)
class LogicalOr(_Connective):
    """`input or other`, with broadcasting."""


@operation(Op.SELECT, since=FeatureLevel.L3)
class Select:
    """Take `input` where the condition is true and `other` elsewhere, without broadcasting."""

    signatures = (Signature(NUMBERS, [Data("condition", BOOLS), *_PAIR], [Data("output")]),)

    @staticmethod
    def shape(condition: Tensor, input: Tensor, other: Tensor) -> Shape:
        for choice in (input, other):
            require_shape(choice, condition.shape, ", like the condition")
        return condition.shape

    @staticmethod
    def run(condition: Tensor, input: Tensor, other: Tensor, output: Tensor) -> Array:
        return np.where(condition.data, requantized(input, output), requantized(other, output))
