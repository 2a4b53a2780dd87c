"""The weights of recurrent layers, with their gates stacked, whether constant or not.

Each gate takes whole blocks of rows. It is a list of tensors that lie side by side, and is empty
for zeros. A vector counts as a matrix of one column.
"""

from collections.abc import Hashable, Sequence
from typing import Any, NamedTuple

import numpy as np

from nnapi_py.devices.cpu.lowering import hybrid
from nnapi_py.devices.cpu.lowering.values import Values
from nnapi_py.devices.cpu.steps import any_type, layouts, linear, variable_gemm
from nnapi_py.devices.cpu.steps.any_type import INDEX, Element
from nnapi_py.devices.cpu.steps.copying import copy, fill
from nnapi_py.devices.cpu.steps.filters import padded
from nnapi_py.devices.cpu.steps.matrix import Matrix
from nnapi_py.devices.cpu.steps.numbers import NO_CLAMP
from nnapi_py.devices.cpu.units import Unit
from nnapi_py.devices.cpu.views import BYTE, CACHE_LINE, FLOAT, DType, View, aligned
from nnapi_py.ir.dtypes import Array
from nnapi_py.operations.tensor import Tensor
from nnapi_py_native.cpu import lib

INT8: DType = np.dtype(np.int8)
MOST_INTEGER_TERMS = 2**15  # So that their sums fit 32 bits.


class Stack(NamedTuple):
    gates: Sequence[Sequence[Tensor]]
    dtype: DType  # Floats are the numbers that the elements stand for.
    lanes: int
    word: int = 1  # The depth is filled up to a multiple of this.

    @property
    def tensors(self) -> list[Tensor]:
        return [tensor for gate in self.gates for tensor in gate]

    @property
    def is_constant(self) -> bool:
        return all(tensor.value is not None for tensor in self.tensors)

    @property
    def depth(self) -> int:
        return sum(tensor.size // tensor.shape[0] for tensor in self.gates[0])

    @property
    def shape(self) -> tuple[int, int]:
        units = self.gates[0][0].shape[0]
        return len(self.gates) * (units + -units % self.lanes), self.depth + -self.depth % self.word

    def identity(self) -> tuple[list[Array], Hashable]:
        identities = list(map(hybrid.identity_of, self.tensors))
        key = (*(key for _, key in identities), *map(len, self.gates), self.dtype, self.word)
        return [array for sources, _ in identities for array in sources], key

    def places(self) -> list[tuple[Tensor, int, int]]:
        """Each tensor, with its first row and column."""
        height = self.shape[0] // len(self.gates)
        return [
            (tensor, number * height, sum(each.shape[1] for each in gate[:position]))
            for number, gate in enumerate(self.gates)
            for position, tensor in enumerate(gate)
        ]

    def array(self) -> Array:
        whole = np.zeros(self.shape, self.dtype)
        for tensor, row, column in self.places():
            part = (tensor.real if self.dtype == FLOAT else tensor.data).reshape(
                tensor.shape[0], -1
            )
            part = part - np.int16(128) if part.dtype == BYTE else part
            whole[row : row + len(part), column : column + part.shape[1]] = part
        return whole

    def view(self, values: Values) -> View:
        """Put together on every run."""
        program = values.program
        whole = program.plain(self.shape, self.dtype)
        fill(program, whole, 0)
        for tensor, row, column in self.places():
            part = hybrid.real_view(values, tensor) if self.dtype == FLOAT else values[tensor]
            if part.dtype == np.int16:
                part = any_type.convert(program, values.stored(tensor), Element(INDEX))
            part = layouts.reshaped(
                program, part, (tensor.shape[0], tensor.size // tensor.shape[0])
            )
            copy(
                program, part, whole.sliced(0, row, part.shape[0]).sliced(1, column, part.shape[1])
            )
        return whole

    def row_scales(self) -> Array | None:
        """[row, 1], if the gates are constant int8 with nothing but a scale for each row."""
        if not self.is_constant or self.depth > MOST_INTEGER_TERMS:
            return None
        scales = []
        for matrix in (hybrid.matrix_of(tensor, 0, nibbles=False) for tensor in self.tensors):
            if matrix.scales is None or matrix.groups > 1 or matrix.zero_points is not None:
                return None
            scales.append(padded(matrix.scales.astype(FLOAT), self.lanes))
        return np.concatenate(scales)


def weigh(values: Values, unit: Unit, rows: View, gates: Sequence[Tensor]) -> View:
    """From [row, term] to [row, channel], where the channels are those of the stacked gates."""
    program = values.program
    stack = Stack([[gate] for gate in gates], FLOAT, program.target.lanes)
    if not stack.is_constant:
        rows = hybrid.rounded_input(values, unit, rows, 1)
        left, right = (
            layouts.reshaped(program, v, (1, *v.shape)) for v in (rows, stack.view(values))
        )
        product = variable_gemm.multiply(program, left, right)
        return layouts.reshaped(program, product, product.shape[1:])
    scales, (channels, terms) = stack.row_scales(), stack.shape
    stack = stack if scales is None else stack._replace(dtype=INT8)
    format = lib.WEIGHTS_F32 if scales is None else lib.WEIGHTS_INT8
    matrix = Matrix(*stack.identity(), format, channels, terms, stack.array, scales)
    zeros = program.packed(
        [], ("bias", channels), lambda: program.constant(np.zeros(channels, FLOAT))
    )
    layer = linear.Layer(matrix, zeros, NO_CLAMP)
    if unit.args.get("input_quantization"):
        return linear.multiply_rounded(program, rows, layer, hybrid.is_symmetric(unit))
    return linear.multiply(program, rows, layer)


class Bundle:
    """All that the step of a layer reads as its `weights`."""

    def __init__(self, values: Values) -> None:
        self._values, self._program = values, values.program
        self._stacks: dict[int, Stack] = {}  # By their offsets.
        self._size = CACHE_LINE  # An offset of 0 stands for none.

    def vectors(self, gates: Sequence[Tensor | None], dtype: DType) -> int:
        """Returns their offset."""
        lanes = self._program.target.lanes
        return self._add(Stack([[g] if g else [] for g in gates], dtype, lanes)) if gates[0] else 0

    def floats(self, gates: Sequence[Tensor], rounded: bool) -> dict[str, Any]:
        """A `struct cell_matrix` for rows of floats. If they are `rounded`, int8 can stay so."""
        program = self._program
        stack = Stack([[gate] for gate in gates], FLOAT, program.target.lanes)
        if not rounded or (scales := stack.row_scales()) is None:
            return self._matrix(stack)
        return self.bytes(stack.gates) | {"scales": program.pointer(scales)}

    def bytes(self, gates: Sequence[Sequence[Tensor]]) -> dict[str, Any]:
        """The same for rows of bytes. uint8 weights are shifted to int8."""
        program, target = self._program, self._program.target
        stack = Stack(gates, INT8, target.lanes, target.dot_depth)
        if not stack.is_constant:
            return self._matrix(stack)
        sources, key = stack.identity()
        sums = program.packed(
            sources, ("sums", key), lambda: program.constant(stack.array().sum(1, INDEX))
        )
        return self._matrix(stack) | {"sums": program.pointer(sums)}

    def finish(self) -> View:
        program, stacks = self._program, self._stacks.values()
        if all(stack.is_constant for stack in stacks):
            identities = [stack.identity() for stack in stacks]
            sources = [array for arrays, _ in identities for array in arrays]
            return program.packed(sources, ("cell", *(key for _, key in identities)), self._packed)
        whole = program.plain((self._size,), BYTE)
        for offset, stack in self._stacks.items():
            place = self._place(whole, offset, stack)
            copy(program, layouts.reshaped(program, stack.view(self._values), place.shape), place)
        return whole

    def _packed(self) -> View:
        whole, _ = self._program.blank_constant((self._size,), BYTE)
        for offset, stack in self._stacks.items():
            place = self._place(whole, offset, stack)
            place.array()[...] = stack.array().reshape(place.shape)
        return whole

    def _place(self, whole: View, offset: int, stack: Stack) -> View:
        """As [block, lane, word, element], which lie in the order of `struct cell_matrix`."""
        rows, columns = stack.shape
        shape = (rows // stack.lanes, stack.lanes, columns // stack.word, stack.word)
        place = self._program.plain(shape, stack.dtype, (0, 2, 1, 3))
        return place._replace(storage=whole.storage, offset=offset)

    def _add(self, stack: Stack) -> int:
        offset, (rows, columns) = self._size, stack.shape
        self._stacks[offset] = stack
        self._size += aligned(rows * columns * stack.dtype.itemsize)
        return offset

    def _matrix(self, stack: Stack) -> dict[str, Any]:
        rows, columns = stack.shape
        return {
            "offset": self._add(stack),
            "block_stride": stack.lanes * columns * stack.dtype.itemsize,
            "blocks": rows // stack.lanes,
            "depth": stack.depth,
        }
