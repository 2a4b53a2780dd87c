"""What a model file holds: a graph, and its inputs and outputs as the file declares them."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from nnapi_py.formats.value import converted
from nnapi_py.ir.dtypes import ELEMENTS, Array, Shape
from nnapi_py.ir.errors import NnapiError, bad_data, count_of, show_shape
from nnapi_py.ir.graph import Graph
from nnapi_py.ir.operand_type import OperandType

Dims = tuple[int | None, ...]  # None is an unknown size.


def show_declared(dims: Dims | None) -> str:
    if dims is None:
        return "of any shape"
    return f"[{','.join('?' if size is None else str(size) for size in dims)}]"


class Port(NamedTuple):
    """An input or an output. Its operand may have a narrower dtype, and another rank."""

    name: str
    dtype: np.dtype[Any]
    dims: Dims | None  # As the file declares them; () for a scalar, None for an unknown rank.
    sizes: Dims | None  # The same, as far as this graph fixes them.
    type: OperandType

    @classmethod
    def of(cls, name: str, type: OperandType) -> "Port":
        """A port that is exactly its operand."""
        element = ELEMENTS[type.code]
        known_rank = type.dims or not element.is_tensor
        dims = tuple(size or None for size in type.dims) if known_rank else None
        return cls(name, element.dtype, dims, dims, type)

    @property
    def shape(self) -> Shape | None:
        """The shape in this graph, if it is fully known."""
        if self.sizes is None or None in self.sizes:
            return None
        return tuple(size or 0 for size in self.sizes)

    def __str__(self) -> str:
        return f"{self.dtype.name} {show_declared(self.dims)}"

    def to_operand(self, array: Array) -> Array:
        """The array to give to `setInput`."""
        if array.dtype != self.dtype or not _admits(self.sizes, array.shape):
            raise bad_data(
                f"input {self.name!r} is {array.dtype.name} {show_shape(array.shape)}; "
                f"it must be {self.dtype.name} {show_declared(self.sizes)}"
            )
        try:
            narrowed = converted(array, ELEMENTS[self.type.code].dtype)
        except NnapiError as error:
            raise bad_data(f"input {self.name!r}: {error}, as which NNAPI computes it") from None
        return _reshaped(narrowed, tuple(size or None for size in self.type.dims), self.sizes)

    def from_operand(self, array: Array) -> Array:
        """A result in the dtype and the shape that the file declares."""
        dims = tuple(size or None for size in self.type.dims)
        return _reshaped(array.astype(self.dtype, copy=False), self.sizes, dims)


def _admits(dims: Dims | None, shape: Sequence[int | None]) -> bool:
    return dims is None or (
        len(dims) == len(shape)
        and all(wanted in (None, size) for wanted, size in zip(dims, shape, strict=True))
    )


def _reshaped(array: Array, wanted: Dims | None, given: Dims | None) -> Array:
    """Scalars and tensors of a high rank have another rank in the graph than in the file."""
    if wanted is None or given is None or len(wanted) == len(given):
        return array
    known = math.prod(size for size in wanted if size is not None)
    return array.reshape([array.size // known if size is None else size for size in wanted])


@dataclass(frozen=True, eq=False)
class ModelFile:
    format: str  # "tflite", "circle", "capture" or "built".
    graph: Graph
    inputs: tuple[Port, ...]
    outputs: tuple[Port, ...]
    notes: tuple[str, ...] = ()  # Where the graph departs from the file.
    # Of a capture:
    recorded_inputs: tuple[Array | None, ...] | None = None
    recorded_outputs: tuple[Array | None, ...] | None = None
    refusal: NnapiError | None = None
    # Imports the file again, for inputs of other sizes.
    reimport: Callable[[Sequence[Dims]], "ModelFile"] | None = None

    @classmethod
    def of(
        cls,
        graph: Graph,
        input_names: Sequence[str] | None = None,
        output_names: Sequence[str] | None = None,
    ) -> "ModelFile":
        """The record of a graph that no file describes."""
        inputs = _ports("input", input_names, graph.input_types)
        return cls("built", graph, inputs, _ports("output", output_names, graph.output_types))

    def resized(self, shapes: Sequence[Dims]) -> "ModelFile":
        """This model for inputs of these shapes. A size of None stays open until compute."""
        if len(shapes) != len(self.inputs):
            raise bad_data(
                f"the model has {count_of(len(self.inputs), 'input')}, not {len(shapes)}"
            )
        for port, shape in zip(self.inputs, shapes, strict=True):
            if not _admits(port.dims, shape) or (self.reimport and 0 in shape):
                raise bad_data(
                    f"input {port.name!r} has shape {show_declared(shape)}; it must be {port}"
                )
        if self.reimport is None or [port.sizes for port in self.inputs] == [*map(tuple, shapes)]:
            return self
        return self.reimport(shapes)


def _ports(side: str, names: Sequence[str] | None, types: list[OperandType]) -> tuple[Port, ...]:
    names = names or [f"{side}_{position}" for position in range(len(types))]
    return tuple(Port.of(name, type) for name, type in zip(names, types, strict=True))
