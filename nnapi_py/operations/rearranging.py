"""What the operations that move elements without computing on them have in common."""

from collections.abc import Sequence
from typing import NamedTuple

from nnapi_py.ir.dtypes import Array, Shape
from nnapi_py.ir.errors import show_shape
from nnapi_py.ir.limits import MAX_RANK
from nnapi_py.operations.checks import OperandError, normalize_axis, require, require_shape
from nnapi_py.operations.signature import FLOATS, INTS, QUANT8, Data, up_to
from nnapi_py.operations.tensor import Tensor
from nnapi_py.operations.wiring import check_rank

REALS = FLOATS | QUANT8
NUMBERS = REALS | INTS
INPUT_UP_TO_4D = Data("input", rank=up_to(4))
OUTPUT_LIKE_INPUT = Data("output", quantized_like="input")


class Along(NamedTuple):
    axis: int  # From 0.


def along(axis: int, tensor: Tensor) -> Along:
    return Along(normalize_axis(axis, tensor.rank))


def resized(shape: Shape, axis: int, *sizes: int) -> Shape:
    """The shape with one axis replaced by any number of others."""
    return (*shape[:axis], *sizes, *shape[axis + 1 :])


def without(shape: Shape, axes: Sequence[int]) -> Shape:
    return tuple(size for axis, size in enumerate(shape) if axis not in axes)


def read_sizes(sizes: Tensor, minimum: int) -> Shape:
    """A tensor that holds a shape."""
    if sizes.size > MAX_RANK:
        raise OperandError(sizes, f"has {sizes.size} entries; the limit on a rank is {MAX_RANK}")
    require_at_least(sizes, minimum)
    return tuple(sizes.data.ravel().tolist())


def read_per_axis(vector: Tensor, input: Tensor) -> tuple[int, ...]:
    """A vector with one entry for each axis of the input."""
    require_shape(vector, [input.rank], f", since the input has rank {input.rank}")
    return tuple(vector.data.tolist())


def read_axes(axes: Tensor, input: Tensor) -> tuple[int, ...]:
    """Axes of the input in ascending order, from 0 and without repeats."""
    if not (axes.size and input.rank):  # A scalar is its own sum, whatever the axes.
        return ()
    for extreme in (axes.data.min(), axes.data.max()):
        normalize_axis(int(extreme), input.rank, axes)
    return tuple(sorted(set((axes.data % input.rank).ravel().tolist())))


def require_at_least(entries: Tensor, minimum: int) -> None:
    if entries.data.min(initial=minimum) < minimum:
        given = show_shape(entries.data.ravel().tolist())
        raise OperandError(entries, f"is {given}; every entry must be at least {minimum}")


def require_divisor(operand: str | Tensor, given: object, divisor: int, size: int, of: str) -> None:
    """`of` names the size, as in "channel count"."""
    problem = f"is {given}; {divisor} must divide the input's {of}, {size}"
    require(size % divisor == 0, operand, problem)


def require_same_rank(first: Tensor, *others: Tensor) -> None:
    """Unknown ranks pass."""
    rank = next((tensor.rank for tensor in (first, *others) if tensor.dims is not None), None)
    for other in others:
        check_rank(other, rank)


def same_quantization(first: Tensor, second: Tensor) -> bool:
    same = first.scale == second.scale and first.zero_point == second.zero_point
    return same or not first.quantized


def requantized(tensor: Tensor, output: Tensor) -> Array:
    """The tensor's elements, in the output's scale and zero point."""
    return tensor.data if same_quantization(tensor, output) else output.store(tensor.real)
