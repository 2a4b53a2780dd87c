"""What the passes rewrite: operations, with whatever has been fused into them."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from typing import Any

import numpy as np

from nnapi_py.devices.cpu.steps.numbers import Range
from nnapi_py.ir.dtypes import Array
from nnapi_py.ir.enums import Fuse, Op, Type
from nnapi_py.operations.activation import quantized_bounds, real_bounds
from nnapi_py.operations.node import Node
from nnapi_py.operations.signature import QUANT8
from nnapi_py.operations.tensor import Tensor
from nnapi_py_native.cpu import lib


class Fused(Enum):
    """Operations that NNAPI lacks. Each has the slots `input` and `output`."""

    LOOKUP = auto()  # The `params` is the table, for unsigned bytes.
    SWISH = auto()


@dataclass(frozen=True, eq=False, slots=True)
class Unit:
    node: Node  # The operation from which it began.
    op: Op | Fused
    args: dict[str, Any]
    params: Any
    reads: tuple[int, ...]  # The operands that are not constant.
    outputs: Sequence[Tensor]
    covers: tuple[int, ...]
    clamp: Range  # Of the result, as it is stored.
    addend: Tensor | None = None  # Added before the clamp applies. It may have fewer channels.

    @classmethod
    def of(cls, node: Node) -> "Unit":
        reads = tuple(t.index for t in node.inputs if t.value is None and not t.omitted)
        clamp = stored_clamp(fused_activation(node.args) or Fuse.NONE, node.outputs[0])
        return cls(node, node.op, node.args, node.params, reads, node.outputs, node.covers, clamp)

    @property
    def output(self) -> Tensor:
        return self.outputs[0]

    def failure(self, operand: str | Tensor, problem: str) -> str:
        """The message of a step that fails on its data. `{}` stands for the value at fault."""
        return self.node.wiring.describe(operand, problem.replace("{}", chr(lib.VALUE_MARK)))


def fused_activation(args: dict[str, Any]) -> Fuse | None:
    """None if the operation has no such slot. A recurrent cell's activation is another thing."""
    activation = args.get("activation")
    return activation if isinstance(activation, Fuse) else None


def unsigned_shift(tensor: Tensor) -> int:
    """What turns a quantised tensor's elements into the unsigned bytes that kernels use."""
    return 128 if tensor.dtype == np.int8 else 0


def has_byte_steps(tensor: Tensor) -> bool:
    """Whether it is quantised as the vector kernels take it: to bytes, with one scale."""
    return tensor.type in QUANT8 or tensor.type is Type.TENSOR_QUANT8_SYMM


def zero_point(tensor: Tensor) -> int:
    return tensor.zero_point + unsigned_shift(tensor)


def all_values(tensor: Tensor) -> Array:
    """In the order of the unsigned bytes that stand for them."""
    return (np.arange(256) - unsigned_shift(tensor)).astype(tensor.dtype)


def as_table(values: Array, tensor: Tensor) -> Array:
    table: Array = values.view(np.uint8) ^ np.uint8(unsigned_shift(tensor))
    return table


def stored_clamp(activation: Fuse, output: Tensor) -> Range:
    if not output.quantized:
        return Range(*real_bounds(activation))
    if activation is Fuse.NONE and output.dtype.itemsize == 1:
        return Range(0, 255)
    return Range(
        *(bound + unsigned_shift(output) for bound in quantized_bounds(activation, output))
    )


class Uses:
    """Who writes each operand, and how many read it. Leaving the partition counts as a read."""

    def __init__(self, units: Sequence[Unit], outputs: Collection[int]) -> None:
        self.writers = {tensor.index: unit for unit in units for tensor in unit.outputs}
        self._reads = Counter([*outputs, *(index for unit in units for index in unit.reads)])

    def private_writer(self, tensor: Tensor) -> Unit | None:
        """The writer of an operand that has just one reader."""
        return self.writers.get(tensor.index) if self._reads[tensor.index] == 1 else None
