"""How an operation says that one of its operands is wrong."""

import math
from collections.abc import Callable, Sequence
from contextlib import suppress

import numpy as np

from nnapi_py.ir.dtypes import Array, Shape
from nnapi_py.ir.enums import Result
from nnapi_py.ir.errors import show_shape
from nnapi_py.operations.tensor import Tensor
from nnapi_py.operations.unknown_size import UNKNOWN, SizeUnknownError, differ, is_empty


class OperandError(Exception):
    """One operand is wrong. The caller adds the operation and chooses the result code.

    `operand` is a slot's name or a tensor. `problem` continues "input 2 (axis) ...": it says what
    was given, then what is allowed. `code` overrules the caller's choice.
    """

    def __init__(self, operand: str | Tensor, problem: str, code: Result | None = None) -> None:
        super().__init__(operand, problem)
        self.operand = operand
        self.problem = problem
        self.code = code


# Reports a mistake that Android lets through: the operand, the problem, and what comes of it there.
# It raises OperandError, unless Android's rules apply.
Tolerate = Callable[[str | Tensor, str, str], None]


def require(condition: object, operand: str | Tensor, problem: str) -> None:
    """A condition that depends on an unknown size passes, until that is known."""
    if condition is not UNKNOWN and not condition:
        raise OperandError(operand, problem)


def require_positive(**values: float | None) -> None:
    """Each keyword is the name of a slot. None is a value that is not known yet."""
    for name, value in values.items():
        if value is not None and not 0 < value < math.inf:
            raise OperandError(name, f"is {value:g}; it must be finite and greater than 0")


def require_elements(tensor: Tensor) -> None:
    if is_empty(tensor.known_shape or ()):
        raise OperandError(
            tensor, f"is empty, with shape {show_shape(tensor.shape)}; it must have elements"
        )


def require_shape(tensor: Tensor, expected: Sequence[int], why: str = "") -> None:
    """`why` continues "it must be [2,3]", as in ", like input 0"."""
    if tensor.rank != len(expected) or any(map(differ, tensor.shape, expected)):
        raise OperandError(
            tensor, f"has shape {show_shape(tensor.shape)}; it must be {show_shape(expected)}{why}"
        )


def require_indices(indices: Tensor, size: int | Array) -> None:
    """`size` is that of the axis which they index, or one for each place along their last axis."""
    data = indices.data
    if (outside := (data < 0) | (data >= size)).any():
        position = np.unravel_index(np.argmax(outside), data.shape)
        where, last = (
            show_shape(map(int, position)),
            np.broadcast_to(size, data.shape)[position] - 1,
        )
        raise OperandError(indices, f"holds {data[position]} at {where}; it must be 0 to {last}")


def check_if_constant(read: Callable[..., object], tensor: Tensor, *args: object) -> None:
    """Read a constant before its time, so that Model_finish can warn of a mistake in it."""
    if tensor.value is not None:
        with np.errstate(all="ignore"), suppress(SizeUnknownError):
            read(tensor, *args)


def normalize_axis(axis: int, rank: int, operand: str | Tensor = "axis") -> int:
    """Turn an axis that may count from the end into one from 0 to rank - 1."""
    if not -rank <= axis < rank:
        raise OperandError(
            operand, f"names axis {axis}; for rank {rank} it must be {-rank} to {rank - 1}"
        )
    return axis % rank


def broadcast_shapes(first: Shape, second: Shape, blamed: Tensor) -> Shape:
    rank = max(len(first), len(second))
    left, right = ((1,) * (rank - len(shape)) + shape for shape in (first, second))
    if any(differ(a, b) and 1 not in (a, b) for a, b in zip(left, right, strict=True)):
        raise OperandError(
            blamed,
            f"has shape {show_shape(second)}, which does not broadcast with "
            f"{show_shape(first)}; from the last axis on, sizes must be equal or 1",
        )
    return tuple(map(_broadcast_size, left, right))


def _broadcast_size(first: int, second: int) -> int:
    for size in (first, second):
        if differ(size, 1):
            return size
    return first * second  # Each is 1, or unknown.
