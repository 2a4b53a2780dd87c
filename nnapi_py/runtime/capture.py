"""With NNAPI_PY_CAPTURE, save every model that is compiled or refused.

A capture that cannot be written costs a warning, never the client's call.
"""

import dataclasses
import itertools
import os
import time
from collections.abc import Callable, Sequence
from typing import Any

from nnapi_py.devices.transfer import Sink, Source
from nnapi_py.graph import settings
from nnapi_py.graph.capture import SUFFIX, Capture, Refusal
from nnapi_py.graph.enums import Op
from nnapi_py.graph.errors import NnapiError
from nnapi_py.graph.graph import Graph, Operand, Operation
from nnapi_py.runtime import log

_serial = itertools.count(1)


class Recorder:
    """Keeps the capture of one compilation up to date until its first execution ends."""

    def __init__(self, directory: str, capture: Capture) -> None:
        kind = "refused" if capture.refusal else "model"
        name = f"{kind}-{time.strftime('%Y%m%d-%H%M%S')}-{os.getpid()}-{next(_serial):03}{SUFFIX}"
        self._path = os.path.abspath(os.path.join(directory, name))
        self._capture = capture

    def take_inputs(self, sources: Sequence[Source | None]) -> None:
        inputs = [source.array().copy() if source else None for source in sources]
        self._capture = self._capture._replace(inputs=inputs)

    def succeeded(self, sinks: Sequence[Sink]) -> None:
        self.save(self._capture._replace(outputs=[sink.as_source().array() for sink in sinks]))

    def failed(self, error: NnapiError) -> None:
        self.save(self._capture._replace(refusal=_refusal("Execution_compute", error)))

    def save(self, capture: Capture) -> None:
        # Imported here: zipfile and json would slow down the start of every other process.
        from nnapi_py.graph.capture_file import write_capture

        try:
            os.makedirs(os.path.dirname(self._path), exist_ok=True)
            write_capture(self._path, capture)
        except OSError as error:
            log.warning(f"{settings.CAPTURE.name}: {self._path} was not written: {error}")
        else:
            log.info(f"captured {self._path}")


def compiled(graph: Graph) -> Recorder | None:
    if directory := settings.CAPTURE.read():
        # The file is written again later, when borrowed constants may be gone.
        return _record(directory, Capture(graph.with_own_constants(copies={})))
    return None


def refused(
    snapshot: Callable[[], Graph], call: str, arguments: Sequence[Any], error: NnapiError
) -> None:
    if directory := settings.CAPTURE.read():
        graph = _with_refused_part(snapshot(), call, arguments)
        _record(directory, Capture(graph, refusal=_refusal(call, error)))


def _record(directory: str, capture: Capture) -> Recorder:
    recorder = Recorder(directory, capture)
    recorder.save(capture)
    return recorder


def _refusal(call: str, error: NnapiError) -> Refusal:
    return Refusal(call, error.code, str(error))


def _with_refused_part(graph: Graph, call: str, arguments: Sequence[Any]) -> Graph:
    """Add what the call asked for, where a graph can express it, so that a replay fails too."""

    def exist(*lists: Sequence[int]) -> bool:
        return all(0 <= index < len(graph.operands) for indices in lists for index in indices)

    match call, arguments:
        case "Model_addOperand", [declared]:
            return dataclasses.replace(graph, operands=(*graph.operands, Operand(declared)))
        case "Model_addOperation", [code, ins, outs] if code in list(Op) and exist(ins, outs):
            operation = Operation(Op(code), tuple(ins), tuple(outs))
            return dataclasses.replace(graph, operations=(*graph.operations, operation))
        case "Model_identifyInputsAndOutputs", [ins, outs] if exist(ins, outs):
            return dataclasses.replace(graph, inputs=tuple(ins), outputs=tuple(outs))
    return graph
