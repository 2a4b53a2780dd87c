"""Run a referenced model again and again, so that a loop binds and allocates only at its start."""

from collections.abc import Callable, Sequence

from nnapi_py.devices.interface import Control, Run
from nnapi_py.devices.transfer import Sink, Source
from nnapi_py.ir.dtypes import Shape
from nnapi_py.ir.errors import op_failed, show_dims, show_shape
from nnapi_py.ir.graph import Graph
from nnapi_py.runtime.control_flow import Values
from nnapi_py.runtime.pipeline import Pipeline

# Gives the pipeline for these inputs. The flag says that their shapes keep changing.
PipelineFinder = Callable[[Values, bool], Pipeline]
_CHANGES_OF_A_TREND = 3


class _Frame:
    """Outputs, and a run that is bound to them and to certain inputs."""

    run: Run
    values: Values | None = None
    results: Values | None = None  # Unless their shapes depend on data.

    def __init__(self, graph: Graph) -> None:
        self.sinks = [
            Sink(f"output {position} of a referenced model", declared)
            for position, declared in enumerate(graph.output_types)
        ]


class Caller:
    """A Subroutine. Two frames take turns, so that the results of one call can feed the next."""

    def __init__(self, graph: Graph, find_pipeline: PipelineFinder) -> None:
        self._input_types = graph.input_types
        self._find_pipeline = find_pipeline
        self._frame, self._other = _Frame(graph), _Frame(graph)
        self._shapes: list[Shape | None] = []
        self._changes = 0  # The calls in a row that have brought other shapes.

    def __call__(self, values: Values, control: Control) -> Values:
        frame = self._other
        self._frame, self._other = frame, self._frame
        if frame.values != values:  # Sources compare by identity.
            self._bind(frame, values)
        frame.run(control)
        return frame.results or [sink.as_source() for sink in frame.sinks]

    def _bind(self, frame: _Frame, values: Values) -> None:
        frame.values = None
        shapes = [value.shape if value else None for value in values]
        if shapes == self._shapes:
            self._changes = 0
        else:
            self._check(shapes)
            self._shapes, self._changes = shapes, self._changes + 1
        changing = self._changes >= _CHANGES_OF_A_TREND
        pipeline = self._find_pipeline(values, changing)
        frame.run = pipeline.bind(values, frame.sinks)
        if None in pipeline.output_shapes:
            frame.results = None
        elif not (frame.results and all(map(_still_holds, frame.sinks, frame.results))):
            frame.results = [sink.as_source() for sink in frame.sinks]
        if not changing:
            frame.values = values

    def _check(self, shapes: Sequence[Shape | None]) -> None:
        for position, (shape, declared) in enumerate(zip(shapes, self._input_types, strict=True)):
            if shape is not None and not declared.admits(shape):
                raise op_failed(
                    f"input {position} of a referenced model is declared as "
                    f"{show_dims(declared.dims)}, but its value has shape {show_shape(shape)}"
                )


def _still_holds(sink: Sink, result: Source | None) -> bool:
    return result is not None and result.storage is sink.storage and result.shape == sink.shape
