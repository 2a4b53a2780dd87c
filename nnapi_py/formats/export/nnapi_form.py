"""A model as an NNAPI program has it: legalised, and with its state as inputs and outputs."""

import contextlib
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from nnapi_py.formats.model_file import ModelFile, Port
from nnapi_py.formats.sizes import usual_shapes
from nnapi_py.ir.dtypes import Shape
from nnapi_py.ir.errors import NnapiError
from nnapi_py.ir.graph import Graph
from nnapi_py.passes.legalize import legalize


class NnapiForm(NamedTuple):
    file: ModelFile  # For its ports, which keep their own types and ranks.
    graph: Graph
    shapes: list[Shape | None]  # Of the inputs, as `graph` was made for them.
    any_size_graph: Graph | None = None  # With the unknown sizes left open, if it can be.
    notes: tuple[str, ...] = ()


def nnapi_form(file: ModelFile) -> NnapiForm:
    ported = file.with_state_as_ports()
    if file.graph.is_nnapi:
        return NnapiForm(ported, file.graph, [port.type.shape for port in ported.inputs])
    shapes = usual_shapes(file)
    if file.recorded_inputs is not None:
        shapes[: len(file.inputs)] = [None if a is None else a.shape for a in file.recorded_inputs]
    graph, notes = legalize(file.graph, shapes)
    any_size = None
    if any(port.type.shape is None for port in ported.inputs):
        with contextlib.suppress(NnapiError):
            any_size, more_notes = legalize(file.graph)
            notes = tuple(dict.fromkeys((*notes, *more_notes)))
    return NnapiForm(ported, graph, shapes, any_size, notes)


def graphs_for(file: ModelFile, shapes: Sequence[Shape | None]) -> Iterator[Graph]:
    """Those that an exported program may have run, if NNAPI got inputs of these shapes."""
    if file.graph.is_nnapi:
        yield file.graph
        return
    meant = list(map(_meant_shape, file.with_state_as_ports().inputs, shapes, usual_shapes(file)))
    for input_shapes in (meant, None):
        with contextlib.suppress(NnapiError):
            yield legalize(file.graph, input_shapes).graph


def _meant_shape(port: Port, stored: Shape | None, usual: Shape | None) -> Shape | None:
    """NNAPI stores a scalar, and a tensor above rank 4, in a shape of another rank."""
    return stored if stored is not None and port.type.admits(stored) else usual
