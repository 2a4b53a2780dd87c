"""What a decomposition works with: a node's operands as values, and ways to combine them."""

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeVar

import numpy as np

from nnapi_py.builder import Builder, Value
from nnapi_py.builder.conversion import to_float
from nnapi_py.ir.dtypes import Dims, Shape
from nnapi_py.ir.enums import Op, Type
from nnapi_py.ir.operand_type import OperandType
from nnapi_py.operations.node import Node

INT32 = OperandType(Type.TENSOR_INT32)


class Inexpressible(Exception):
    """Why an operation cannot be put in other terms. It continues "the operation: ..."."""


class Parts:
    """`args` is that of the node, with a Value in place of each input tensor."""

    def __init__(
        self, builder: Builder, node: Node, args: dict[str, Any], note: Callable[[str], None]
    ) -> None:
        self.builder = builder
        self.node = node
        self.args = args
        self.op = builder.add
        self.note = note  # Says how the parts differ from the whole. It may refuse, by raising.
        self.add, self.subtract, self.multiply, self.divide, self.minimum, self.maximum = (
            functools.partial(builder.add, op)
            for op in (Op.ADD, Op.SUB, Op.MUL, Op.DIV, Op.MINIMUM, Op.MAXIMUM)
        )

    def __getitem__(self, name: str) -> Any:
        return self.args[name]

    @property
    def out(self) -> OperandType:
        """The elements of the first output."""
        return self.node.outputs[0].declared.elements

    @property
    def output_dims(self) -> Dims:
        return dims_of(self.node.outputs[0].dims)

    def real(self, name: str = "input") -> Value:
        """Quantised elements become floats, and all others stay."""
        value: Value = self.args[name]
        return to_float(self.builder, value) if value.quantized else value

    def numbers(self, name: str) -> list[Any]:
        if (data := self.args[name].data) is None:
            raise Inexpressible(f"its {name} must be constant")
        return list(data.ravel().tolist())

    def again(self, drop: Sequence[str] = (), **changes: Any) -> list[Value]:
        """The same operation, with some operands left out or replaced."""
        outputs = [tensor.declared for tensor in self.node.outputs]
        args = {name: value for name, value in self.args.items() if name not in drop}
        return self.builder.add_all(self.node.op, **({"out": outputs} | args | changes))

    def clamp(self, x: Value, low: float, high: float) -> Value:
        return self.minimum(self.maximum(x, low), high)

    def floor(self, x: Value) -> Value:
        return self.op(Op.FLOOR, x)

    def select(self, condition: Value, first: Any, second: Any) -> Value:
        return self.op(Op.SELECT_V2, condition, first, second)

    def polynomial(self, x: Value, coefficients: Sequence[float]) -> Value:
        """The highest power comes first."""
        first, *middle, last = coefficients
        result = self.multiply(x, first)
        for coefficient in middle:
            result = self.multiply(self.add(result, coefficient), x)
        return self.add(result, last) if last else result

    def counting(self, count: int, step: int = 1, shape: Sequence[int] = (-1,)) -> Value:
        return self.builder.constant((np.arange(count) * step).reshape(shape), INT32)

    def reshape(self, x: Value, dims: Sequence[int | None]) -> Value:
        if x.type.dims == tuple(dims) and list(dims).count(None) < 2:
            return x
        if list(dims).count(None) > 1:
            raise Inexpressible("it reshapes a tensor that has several unknown sizes")
        sizes = np.array([-1 if size is None else size for size in dims], np.int32)
        return self.op(Op.RESHAPE, x, sizes)

    def cut(self, x: Value, slices: Sequence[slice]) -> Value:
        """`x[slices]`, with one slice for each axis."""
        if all(part == slice(None) for part in slices):
            return x
        bounds = [(part.start or 0, part.stop or 0, part.step or 1) for part in slices]
        from_first = sum(1 << axis for axis, part in enumerate(slices) if part.start is None)
        to_last = sum(1 << axis for axis, part in enumerate(slices) if part.stop is None)
        return self.op(Op.STRIDED_SLICE, x, *np.array(bounds).T, from_first, to_last)

    def cut_axis(self, x: Value, axis: int, start: int, stop: int, step: int = 1) -> Value:
        slices = [slice(None)] * len(dims_of(x.type.dims))
        slices[axis] = slice(start, stop, step)
        return self.cut(x, slices)

    def broadcast(self, x: Value, dims: Dims) -> Value:
        return x if x.type.dims == dims else self.op(Op.BROADCAST_TO, x, known(dims))


def dims_of(dims: Dims | None) -> Dims:
    if dims is None:
        raise Inexpressible("the ranks of its tensors must be known in advance")
    return dims


def known(dims: Dims | None) -> Shape:
    if None in dims_of(dims):
        raise Inexpressible("the sizes of its tensors must be known in advance")
    return tuple(size or 0 for size in dims_of(dims))


def product(sizes: Sequence[int | None]) -> int | None:
    return None if None in sizes else math.prod(known(tuple(sizes)))


Rule = Callable[[Parts], Value | list[Value]]
Function = TypeVar("Function", bound=Rule)


class Decomposition(NamedTuple):
    rule: Rule
    efficient: bool  # Whether the parts are worth giving to a device.


DECOMPOSITIONS: dict[Op, Decomposition] = {}


def decomposes(*ops: Op, efficient: bool = True) -> Callable[[Function], Function]:
    """Say how an operation that NNAPI lacks, or a wide form of one that it has, comes apart.

    The results may have any elements that hold the right numbers.
    """

    def register(rule: Function) -> Function:
        DECOMPOSITIONS.update(dict.fromkeys(ops, Decomposition(rule, efficient)))
        return rule

    return register
