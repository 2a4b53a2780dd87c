"""What a model file holds: a graph, its named inputs and outputs, and its state."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

from nnapi_py.ir.dtypes import ELEMENTS, Array, Dims, Shape
from nnapi_py.ir.errors import NnapiError, show_dims
from nnapi_py.ir.graph import Graph
from nnapi_py.ir.operand_type import OperandType


class Port(NamedTuple):
    """An input or an output."""

    name: str
    type: OperandType
    default_shape: Shape | None = None  # A file has one even where its sizes may change.
    signature_name: str | None = None

    @property
    def dtype(self) -> np.dtype[Any]:
        return self.type.dtype

    @property
    def dims(self) -> Dims | None:
        """() for a scalar, and None for an unknown rank."""
        return self.type.dims if ELEMENTS[self.type.code].is_tensor else ()

    def __str__(self) -> str:
        return f"{self.dtype.name} {'of any shape' if self.dims is None else show_dims(self.dims)}"


class Variable(NamedTuple):
    """A tensor that keeps its value from one run to the next."""

    name: str
    type: OperandType
    initial: Array | None  # None if a run must assign it before any reads it.

    @property
    def port(self) -> Port:
        return Port(self.name, self.type, None if self.initial is None else self.initial.shape)


class Normalization(NamedTuple):
    """A pixel from 0 to 255 becomes (pixel - mean) / std. Each has one value, or one a channel."""

    mean: tuple[float, ...]
    std: tuple[float, ...]


@dataclass(frozen=True)
class Metadata:
    """What a file says of the meaning of its inputs and outputs, by their names."""

    # None if they could not be read.
    normalizations: Mapping[str, Normalization] | None = field(default_factory=dict)
    labels: Mapping[str, Sequence[str]] = field(default_factory=dict)
    problem: str = ""  # Why there are no labels, and perhaps no normalisations either.


@dataclass(frozen=True, eq=False)
class ModelFile:
    """One signature of it. The graph's inputs and outputs go on with those for the state."""

    format: str  # "tflite", "circle", "capture" or "built".
    graph: Graph
    inputs: tuple[Port, ...]
    outputs: tuple[Port, ...]
    notes: tuple[str, ...] = ()  # Where the graph departs from the file.
    state_inputs: tuple[Variable, ...] = ()
    state_outputs: tuple[Variable, ...] = ()
    signature: str | None = None
    signatures: Mapping[str, Callable[[], "ModelFile"]] = field(default_factory=dict)
    metadata: Metadata = field(default_factory=Metadata)
    # Of a capture:
    recorded_inputs: tuple[Array | None, ...] | None = None
    recorded_outputs: tuple[Array | None, ...] | None = None
    refusal: NnapiError | None = None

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

    def with_state_as_ports(self) -> "ModelFile":
        """The same graph, for a caller who carries the state from run to run."""
        inputs = (*self.inputs, *(variable.port for variable in self.state_inputs))
        outputs = (*self.outputs, *(variable.port for variable in self.state_outputs))
        return replace(self, inputs=inputs, outputs=outputs, state_inputs=(), state_outputs=())


def _ports(side: str, names: Sequence[str] | None, types: list[OperandType]) -> tuple[Port, ...]:
    names = names or [f"{side}_{position}" for position in range(len(types))]
    return tuple(map(Port, names, types))
