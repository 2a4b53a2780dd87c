"""With NNAPI_PY_CAPTURE, save every model that is compiled or refused.

A capture that cannot be written costs a warning, never the client's call.
"""

from __future__ import annotations

import contextlib
import dataclasses
import functools
import itertools
import os
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from nnapi_py import settings
from nnapi_py.captures.contents import SUFFIX, Capture, Refusal
from nnapi_py.devices.transfer import Sink, Source
from nnapi_py.host.files import PRIVATE_MODE, make_directory
from nnapi_py.ir.buffer import Buffer
from nnapi_py.ir.dtypes import ELEMENTS
from nnapi_py.ir.enums import Op, Result
from nnapi_py.ir.errors import NnapiError, as_nnapi_error
from nnapi_py.ir.graph import Graph, Operand, Operation, Role
from nnapi_py.runtime import log

_MOST_ZEROS = 2**26
_OPS_BY_CALL = {
    "Model_addOperation": frozenset(op for op in Op if op.is_nnapi),
    "Model_addOperationEx": frozenset(op for op in Op if op.is_onert),
}
_serial = itertools.count(1)


class Recorder:
    """Keeps the capture of one compilation up to date until its first execution ends."""

    def __init__(self, directory: str, capture: Capture) -> None:
        kind = "refused" if capture.refusal else "model"
        self._prefix = os.path.join(directory, f"{kind}-{time.strftime('%Y%m%d-%H%M%S')}")
        self._path, self._process = "", 0
        self._capture = capture
        self._save(capture)

    def take_inputs(self, sources: Sequence[Source | None]) -> None:
        with _at_worst_a_warning():
            inputs = [source.array().copy() if source else None for source in sources]
            self._capture = self._capture._replace(inputs=inputs)

    def succeeded(self, sinks: Sequence[Sink]) -> None:
        with _at_worst_a_warning():
            outputs = [sink.as_source().array() for sink in sinks]
            self._save(self._capture._replace(outputs=outputs))

    def failed(self, error: NnapiError) -> Recorder | None:
        """Returns itself if the next execution should replace this one."""
        with _at_worst_a_warning():
            self._save(self._capture._replace(refusal=_refusal("Execution_compute", error)))
        # That is how a client learns the size of an output, before it runs the model in earnest.
        return self if error.code is Result.OUTPUT_INSUFFICIENT_SIZE else None

    def _save(self, capture: Capture) -> None:
        # Imported here: zipfile and json would slow down the start of every other process.
        from nnapi_py.captures.archive import write_capture

        if self._process != os.getpid():  # A forked child writes a file of its own.
            self._process = os.getpid()
            # Processes in different containers may share the directory, the time and the number.
            names = (f"{self._prefix}-{self._process}-{number:03}{SUFFIX}" for number in _serial)
            self._path = next(itertools.filterfalse(os.path.lexists, names))
        make_directory(Path(self._path).parent, PRIVATE_MODE)
        write_capture(self._path, capture)
        log.info(f"captured {self._path}")


def directory() -> str | None:
    """Where captures go. A relative name stays what it was at the first call, whatever chdir."""
    if name := settings.CAPTURE.read():
        with _at_worst_a_warning():
            return _absolute(name)
    return None


_absolute: Callable[[str], str] = functools.cache(os.path.abspath)


def compiled(graph: Graph) -> Recorder | None:
    if place := directory():
        with _at_worst_a_warning():
            # The file is written again later, when borrowed constants may be gone.
            return Recorder(place, Capture(graph.with_own_constants(copies={})))
    return None


def refused(
    snapshot: Callable[[], Graph], call: str, arguments: Sequence[Any], error: NnapiError
) -> None:
    if place := directory():
        with _at_worst_a_warning():
            graph = _with_refused_part(snapshot(), call, arguments)
            Recorder(place, Capture(graph, refusal=_refusal(call, error)))


@contextlib.contextmanager
def _at_worst_a_warning() -> Iterator[None]:
    try:
        yield
    except Exception as error:
        cause = str(error if isinstance(error, OSError) else as_nnapi_error(error))
        log.warning(f"{settings.CAPTURE.name}: a capture was not written: {cause}")


def _refusal(call: str, error: NnapiError) -> Refusal:
    return Refusal(call, error.code, str(error))


def _with_refused_part(graph: Graph, call: str, arguments: Sequence[Any]) -> Graph:
    """Add what the call asked for, where a graph can express it, so that a replay fails too."""

    def exist(*lists: Sequence[int]) -> bool:
        return all(0 <= index < len(graph.operands) for indices in lists for index in indices)

    match call, arguments:
        case "Model_addOperand", [declared]:
            return dataclasses.replace(graph, operands=(*graph.operands, Operand(declared)))
        case ("Model_setOperandValue", [index, Buffer(length=length)]) | (
            "Model_setOperandValueFromMemory",
            [index, _, _, length],
        ) if exist([index]):
            operands = list(graph.operands)
            operands[index] = _with_length(operands[index], length)
            return dataclasses.replace(graph, operands=tuple(operands))
        case _, [code, ins, outs] if code in _OPS_BY_CALL.get(call, ()) and exist(ins, outs):
            operation = Operation(Op(code), tuple(ins), tuple(outs))
            return dataclasses.replace(graph, operations=(*graph.operations, operation))
        case "Model_identifyInputsAndOutputs", [ins, outs] if exist(ins, outs):
            return dataclasses.replace(graph, inputs=tuple(ins), outputs=tuple(outs))
    return graph


def _with_length(operand: Operand, length: int) -> Operand:
    """Zeros stand in for a refused value, since reading it to a wrong length could fault."""
    dtype = ELEMENTS[operand.type.code].dtype
    if not dtype.itemsize or length % dtype.itemsize or length > _MOST_ZEROS:
        return operand
    return Operand(operand.type, Role.CONSTANT, np.zeros(length // dtype.itemsize, dtype))
