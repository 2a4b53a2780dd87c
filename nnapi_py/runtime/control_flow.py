"""IF and WHILE that no one device can take whole, as plans of the runtime's own.

The models that they refer to are compiled like any other.
"""

import ctypes
import functools
import time
from abc import abstractmethod
from collections.abc import Callable, Sequence

from nnapi_py.devices.interface import (
    DEFAULT_LOOP_TIMEOUT,
    MAXIMUM_LOOP_TIMEOUT,
    Control,
    Partition,
    Plan,
    Run,
    StepLabel,
    endless_loop,
)
from nnapi_py.devices.transfer import Sink, Source, reserve_all
from nnapi_py.ir.buffer import Buffer
from nnapi_py.ir.enums import Op
from nnapi_py.ir.errors import NnapiError, op_failed
from nnapi_py.ir.graph import Graph

__all__ = ["DEFAULT_LOOP_TIMEOUT", "MAXIMUM_LOOP_TIMEOUT", "LoopControl", "Values", "prepare"]

LoopControl = Control
Values = list[Source | None]
# Runs a referenced model, for one thread. What it returns lasts until the call after the next.
Subroutine = Callable[[Values, Control], Values]


_Computation = Callable[[Control], Values]


def prepare(partition: Partition, subroutine: Callable[[Graph], Subroutine]) -> Plan:
    """`subroutine` is asked anew for every run that may overlap with another."""
    return (_If if partition.nodes[0].op is Op.IF else _While)(partition, subroutine)


class _ControlFlow(Plan):
    def __init__(self, partition: Partition, subroutine: Callable[[Graph], Subroutine]) -> None:
        self._partition = partition
        self._node = node = partition.nodes[0]
        self.steps = [StepLabel(node.op.name, (node.index,))]
        self._subroutine = subroutine
        self._models = [tensor.model for tensor in node.inputs if tensor.model is not None]
        self._constants = {
            tensor.index: Source.of(tensor.declared, tensor.data)
            for tensor in partition.own_constants()
        }
        place = {tensor.index: position for position, tensor in enumerate(node.outputs)}
        self._wanted = [place[tensor.index] for tensor in partition.outputs]

    def bind(self, sources: Sequence[Source | None], sinks: Sequence[Sink]) -> Run:
        indices = (tensor.index for tensor in self._partition.inputs)
        known = {**self._constants, **dict(zip(indices, sources, strict=True))}
        values = [known.get(tensor.index) for tensor in self._node.inputs if tensor.model is None]
        return functools.partial(self._run, self._bind_values(values), sinks)

    @abstractmethod
    def _bind_values(self, values: Values) -> _Computation: ...

    def _run(self, compute: _Computation, sinks: Sequence[Sink], control: Control | None) -> None:
        start = time.perf_counter_ns()
        timeout = control.loop_timeout if control else DEFAULT_LOOP_TIMEOUT
        # The steps of the referenced models are not timed: they count as this one.
        inner = Control(control.deadline if control else None, False, timeout)
        try:
            computed = compute(inner)
        except NnapiError as error:
            raise NnapiError(error.code, f"{self._node}: {error}") from None
        arrays = [_present(computed[position], "a result").array() for position in self._wanted]
        reserve_all(sinks, [array.shape for array in arrays])
        for sink, array in zip(sinks, arrays, strict=True):
            sink.write(array)
        if control and control.measure:
            control.step_times.append((self.steps[0], time.perf_counter_ns() - start))


class _If(_ControlFlow):
    def _bind_values(self, values: Values) -> _Computation:
        condition, *arguments = values
        branches: dict[Graph, Subroutine] = {}

        def compute(control: Control) -> Values:
            model = self._models[0 if _is_true(condition) else 1]
            if model not in branches:
                branches[model] = self._subroutine(model)
            return branches[model](arguments, control)

        return compute


class _While(_ControlFlow):
    def _bind_values(self, values: Values) -> _Computation:
        return functools.partial(self._loop, values)

    def _loop(self, values: Values, control: Control) -> Values:
        condition, body = map(self._subroutine, self._models)
        unchanging = values[len(self._models[1].outputs) :]
        limit = time.monotonic_ns() + control.loop_timeout
        if control.deadline is not None:
            limit = min(limit, control.deadline)
        while _is_true(condition(values, control)[0]):
            if time.monotonic_ns() >= limit:
                control.check_deadline()
                raise endless_loop(control.loop_timeout)
            values = body(values, control) + unchanging
        return values


def _present(value: Source | None, meaning: str) -> Source:
    if value is None:
        raise op_failed(f"{meaning} is omitted; it needs a value")
    return value


def _is_true(condition: Source | None) -> bool:
    storage = _present(condition, "the condition").storage
    assert isinstance(storage, Buffer)  # What IF or WHILE uses is never in a device's memory.
    return ctypes.c_uint8.from_address(storage.address).value != 0
