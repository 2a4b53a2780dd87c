"""Functions of one element that are not activations."""

from collections.abc import Callable

import numpy as np

from nnapi_py.ir.dtypes import Array
from nnapi_py.ir.enums import FeatureLevel, Op, Type
from nnapi_py.operations.definition import Elementwise, operation
from nnapi_py.operations.rearranging import INPUT_UP_TO_4D
from nnapi_py.operations.signature import BOOLS, FLOATS, INTS, QUANT8, Data, Signature
from nnapi_py.operations.tensor import Tensor

_FUNCTIONS: dict[Op, Callable[[Array], Array]] = {
    Op.ABS: np.abs,
    Op.EXP: np.exp,
    Op.FLOOR: np.floor,
    Op.LOG: np.log,
    Op.LOGICAL_NOT: np.logical_not,
    Op.NEG: np.negative,
    Op.RSQRT: lambda values: 1 / np.sqrt(values),
    Op.SIN: np.sin,
    Op.SQRT: np.sqrt,
}


def _on(types: frozenset[Type], later: dict[Type, FeatureLevel] | None = None) -> tuple[Signature]:
    return (Signature(types, [Data("input")], [Data("output")], later=later or {}),)


class _Function(Elementwise):
    @staticmethod
    def run(op: Op, input: Tensor) -> Array:
        return _FUNCTIONS[op](input.real)


@operation(Op.ABS, since=FeatureLevel.L3)
class Abs(_Function):
    """The absolute value of each element."""

    signatures = _on(FLOATS | INTS, later={Type.TENSOR_INT32: FeatureLevel.L4})


@operation(Op.EXP, since=FeatureLevel.L3)
class Exp(_Function):
    """e to the power of each element."""

    signatures = _on(FLOATS)


@operation(Op.FLOOR)
class Floor(_Function):
    """Round each element down to a whole number."""

    signatures = (Signature(FLOATS, [INPUT_UP_TO_4D], [Data("output")]),)


@operation(Op.LOG, since=FeatureLevel.L3)
class Log(_Function):
    """The natural logarithm of each element."""

    signatures = _on(FLOATS)


@operation(Op.LOGICAL_NOT, since=FeatureLevel.L3)
class LogicalNot(_Function):
    """Turn true into false, and false into true."""

    signatures = _on(BOOLS)


@operation(Op.NEG, since=FeatureLevel.L3)
class Neg(_Function):
    """Change the sign of each element."""

    signatures = _on(FLOATS | INTS)


@operation(Op.RSQRT, since=FeatureLevel.L3)
class Rsqrt(_Function):
    """1 over the square root of each element."""

    signatures = _on(FLOATS | QUANT8, later=dict.fromkeys(QUANT8, FeatureLevel.L7))


@operation(Op.SIN, since=FeatureLevel.L3)
class Sin(_Function):
    """The sine of each element, taken as radians."""

    signatures = _on(FLOATS)


@operation(Op.SQRT, since=FeatureLevel.L3)
class Sqrt(_Function):
    """The square root of each element."""

    signatures = _on(FLOATS)
