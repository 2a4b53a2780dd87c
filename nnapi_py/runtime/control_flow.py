"""IF and WHILE as plans of the runtime's own, over referenced models compiled like any other."""

import functools
import time
from abc import abstractmethod
from collections.abc import Callable, Sequence

from nnapi_py.devices.interface import Control, Partition, Plan, Run, Step
from nnapi_py.devices.transfer import Sink, Source, reserve_all
from nnapi_py.graph.enums import Op, Result
from nnapi_py.graph.errors import NnapiError, op_failed
from nnapi_py.graph.graph import Graph

DEFAULT_LOOP_TIMEOUT = 2_000_000_000
MAXIMUM_LOOP_TIMEOUT = 15_000_000_000

Values = list[Source | None]
# Runs a referenced model, and returns its outputs in memory of their own.
Subroutine = Callable[[Sequence[Source | None], Control], Values]


class LoopControl(Control):
    """Adds what only the runtime heeds."""

    __slots__ = ("loop_timeout",)

    def __init__(self, deadline: int | None, measure: bool, loop_timeout: int) -> None:
        super().__init__(deadline, measure)
        self.loop_timeout = loop_timeout


def prepare(partition: Partition, subroutine: Callable[[Graph], Subroutine]) -> Plan:
    return (_If if partition.nodes[0].op is Op.IF else _While)(partition, subroutine)


class _ControlFlow(Plan):
    def __init__(self, partition: Partition, subroutine: Callable[[Graph], Subroutine]) -> None:
        self._partition = partition
        self._node = node = partition.nodes[0]
        self.steps = [Step(node.op.name, (node.index,))]
        self._models = [subroutine(t.model) for t in node.inputs if t.model is not None]
        self._constants = {
            tensor.index: Source.of(tensor.declared, tensor.value.copy())
            for tensor in node.inputs
            if tensor.value is not None
        }

    def bind(self, sources: Sequence[Source | None], sinks: Sequence[Sink]) -> Run:
        indices = (tensor.index for tensor in self._partition.inputs)
        known = {**self._constants, **dict(zip(indices, sources, strict=True))}
        values = [known.get(tensor.index) for tensor in self._node.inputs if tensor.model is None]
        return functools.partial(self._run, values, sinks)

    @abstractmethod
    def _compute(self, values: Values, control: LoopControl) -> Values: ...

    def _run(self, values: Values, sinks: Sequence[Sink], control: Control | None) -> None:
        start = time.perf_counter_ns()
        timeout = control.loop_timeout if isinstance(control, LoopControl) else DEFAULT_LOOP_TIMEOUT
        # The steps of the referenced models are not timed: they count as this one.
        inner = LoopControl(control.deadline if control else None, False, timeout)
        try:
            computed = self._compute(values, inner)
        except NnapiError as error:
            raise NnapiError(error.code, f"{self._node}: {error}") from None
        results = dict(zip((t.index for t in self._node.outputs), computed, strict=False))
        arrays = [_present(results[t.index], "a result").array() for t in self._partition.outputs]
        reserve_all(sinks, [array.shape for array in arrays])
        for sink, array in zip(sinks, arrays, strict=True):
            sink.write(array)
        if control and control.measure:
            control.step_times.append((self.steps[0], time.perf_counter_ns() - start))


class _If(_ControlFlow):
    def _compute(self, values: Values, control: LoopControl) -> Values:
        then_model, else_model = self._models
        return (then_model if _is_true(values[0]) else else_model)(values[1:], control)


class _While(_ControlFlow):
    def _compute(self, values: Values, control: LoopControl) -> Values:
        condition, body = self._models
        limit = time.monotonic_ns() + control.loop_timeout
        while _is_true(condition(values, control)[0]):
            control.check_deadline()
            if time.monotonic_ns() >= limit:
                raise NnapiError(
                    Result.MISSED_DEADLINE_TRANSIENT,
                    f"the loop was still running after {control.loop_timeout / 1e9:g} s, its "
                    "timeout; Execution_setLoopTimeout allows up to 15 s",
                )
            updated = body(values, control)
            values = updated + values[len(updated) :]
        return values


def _present(value: Source | None, meaning: str) -> Source:
    if value is None:
        raise op_failed(f"{meaning} is omitted; it needs a value")
    return value


def _is_true(condition: Source | None) -> bool:
    return bool(_present(condition, "the condition").host_bytes()[0])
