"""One application of a compiled model to a set of inputs, and its state rules."""

import functools
import time
from collections.abc import Sequence
from typing import NamedTuple

from nnapi_py.devices.interface import Run, Step
from nnapi_py.devices.transfer import Sink
from nnapi_py.ir.enums import Duration, Result
from nnapi_py.ir.errors import NnapiError, as_nnapi_error, bad_data, bad_state, op_failed
from nnapi_py.runtime import workers
from nnapi_py.runtime.bindings import Bindings
from nnapi_py.runtime.codes import check_index, decode
from nnapi_py.runtime.compilation import Compilation
from nnapi_py.runtime.control_flow import DEFAULT_LOOP_TIMEOUT, MAXIMUM_LOOP_TIMEOUT, LoopControl
from nnapi_py.runtime.dependencies import submit_after
from nnapi_py.runtime.events import Event, ExecutionEvent
from nnapi_py.runtime.overlap import bind_apart

UNMEASURED = 2**64 - 1
_PREPARING, _RUNNING, _COMPLETED = "being prepared", "running", "completed"
_SUCCEEDED, _FAILED = Result.NO_ERROR, Result.OP_FAILED  # An enum is slow to look members up in.


class Timing(NamedTuple):
    total: int  # In nanoseconds.
    steps: Sequence[tuple[Step, int]]


class Execution:
    # Most defaults live on the class, since a client may create an execution for every inference.
    _measure = False
    _timeout = 0
    _loop_timeout = DEFAULT_LOOP_TIMEOUT
    _event: ExecutionEvent | None = None  # Until a wait has seen it end.
    timing: Timing | None = None  # Of the last computation, if it was measured.

    def __init__(self, compilation: Compilation) -> None:
        self.compilation = compilation
        self._executable = compilation.executable
        self._bindings = Bindings(compilation)
        # Every compute uses these, and finds them faster here.
        self._state, self._outcome = _PREPARING, _SUCCEEDED
        self._reusable = False
        self._controlled = False  # Whether it is measured, or has a timeout of either kind.
        self._run: Run | None = None

    @property
    def bindings(self) -> Bindings:
        """The inputs and outputs, for as long as they may be set."""
        self.require_preparing()
        return self._bindings

    def set_reusable(self, reusable: bool) -> None:
        self.require_preparing()
        self._reusable = reusable

    def set_measure_timing(self, measure: bool) -> None:
        self.compilation.require_one_device("timing")
        self.profile(measure)

    def profile(self, measure: bool = True) -> None:
        """Time each step, on however many devices."""
        self.require_preparing()
        self._measure, self._controlled = measure, True

    def set_timeout(self, nanoseconds: int) -> None:
        self.compilation.require_one_device("a timeout")
        self.require_preparing()
        self._timeout, self._controlled = nanoseconds, True

    def set_loop_timeout(self, nanoseconds: int) -> None:
        self.require_preparing()
        self._loop_timeout, self._controlled = min(nanoseconds, MAXIMUM_LOOP_TIMEOUT), True

    def compute(self) -> None:
        self._begin()
        try:
            self._work(self._control() if self._controlled else None)
        finally:
            self._state = _COMPLETED

    def start(self) -> Event:
        return self._start(False, (), 0)

    def start_after(self, dependencies: Sequence[Event], timeout: int) -> Event:
        """`timeout` counts from when the last dependency is signalled."""
        if timeout:
            self.compilation.require_one_device("a timeout")
        if self._state is _PREPARING or self._reusable:
            self._bindings.require_known_outputs()
        for position, dependency in enumerate(dependencies):
            if dependency.has_failed():
                raise op_failed(f"dependency {position} has failed already")
        return self._start(True, dependencies, timeout)

    def release(self) -> None:
        """The client frees the execution, and perhaps its buffers next.

        A fenced computation is left to end by itself: its dependencies may never be signalled.
        """
        if (event := self._event) and not event.fenced:
            event.join()

    def output(self, index: int) -> Sink:
        """Its shape is None if the work ended early, because another buffer was too small."""
        self._require_outcome(Result.NO_ERROR, Result.OUTPUT_INSUFFICIENT_SIZE)
        check_index(index, len(self._bindings.sinks), "output")
        return self._bindings.sinks[index]

    def duration(self, code: int) -> int:
        self._require_outcome(Result.NO_ERROR)
        kind = decode(Duration, code, "the duration code")
        if self.timing is None:
            return UNMEASURED
        if kind in (Duration.IN_DRIVER, Duration.FENCED_IN_DRIVER):
            return self.timing.total
        return min(sum(nanoseconds for _, nanoseconds in self.timing.steps), self.timing.total)

    def _begin(self) -> None:
        if self._state is _RUNNING:
            raise bad_state("the execution is still running; wait for its event first")
        if self._state is _COMPLETED and not self._reusable:
            raise bad_state(
                "the execution has run once already; create another, or call setReusable first"
            )
        self._state = _RUNNING
        self._outcome = _FAILED  # Until the work says otherwise.
        if self._bindings.unset:
            self._state = _COMPLETED
            raise self._bindings.explain_unset()

    def _control(self) -> LoopControl:
        deadline = time.monotonic_ns() + self._timeout if self._timeout else None
        return LoopControl(deadline, self._measure, self._loop_timeout)

    def _work(self, control: LoopControl | None) -> None:
        bindings, recorder = self._bindings, self.compilation.recorder
        if recorder:
            self.compilation.recorder = None
        try:
            if bindings.needs_checks:
                bindings.before_run()
            if recorder:
                recorder.take_inputs(bindings.sources)
            if self._run is None:
                program = self._executable.program(bindings.sources, control)
                self._run = bind_apart(program, bindings.sources, bindings.sinks)
            if control is None:
                self._run(None)
            else:
                start = time.perf_counter_ns()
                control.check_deadline()
                self._run(control)
                if control.measure:
                    self.timing = Timing(time.perf_counter_ns() - start, control.step_times)
        except Exception as error:
            self._outcome = as_nnapi_error(error).code
            if recorder:
                self.compilation.recorder = recorder.failed(as_nnapi_error(error))
            raise
        self._outcome = _SUCCEEDED
        if bindings.needs_checks:
            bindings.mark_outputs(written=True)
        if recorder:
            recorder.succeeded(bindings.sinks)

    def _start(self, fenced: bool, dependencies: Sequence[Event], timeout: int) -> ExecutionEvent:
        self._begin()
        self._event = event = ExecutionEvent(fenced, self._complete)
        control = self._control()
        job = functools.partial(self._job, event, timeout, control)
        submit_after(dependencies, control.deadline, job)
        return event

    def _job(
        self, event: ExecutionEvent, timeout: int, control: LoopControl, obstacle: NnapiError | None
    ) -> None:
        if timeout:
            limit = time.monotonic_ns() + timeout
            control.deadline = min(limit, control.deadline or limit)
        # The event is signalled inside the gate, so that a fork sees finished work as such.
        with workers.gate():
            if obstacle:
                self._bindings.mark_outputs(written=False)
                event.signal(obstacle)
                return
            try:
                self._work(control)
            except BaseException as error:
                event.signal(as_nnapi_error(error))
            else:
                event.signal(None)

    def _complete(self, event: Event) -> None:
        if self._event is event:  # A late waiter must not end a later computation.
            self._state, self._event = _COMPLETED, None

    def require_preparing(self) -> None:
        if self._state is not _PREPARING:
            raise bad_state(f"the execution is {self._state}; it can change only before it starts")

    def _require_outcome(self, *allowed: Result) -> None:
        if self._state is not _COMPLETED:
            raise bad_state(
                f"the execution is {self._state}; ask after compute or Event_wait has returned"
            )
        if self._outcome not in allowed:
            raise bad_state(f"the execution failed, with {self._outcome.name}")


class Burst:
    """A sequence of executions. Plans keep their arenas anyway, so it only enforces its rules."""

    def __init__(self, compilation: Compilation) -> None:
        self._executable = compilation.executable
        self._busy = False

    def compute(self, execution: Execution) -> None:
        if execution.compilation.executable is not self._executable:
            raise bad_data("the burst and the execution come from different compilations")
        if self._busy:
            raise bad_state("the burst is running another execution; it takes one at a time")
        self._busy = True
        try:
            execution.compute()
        finally:
            self._busy = False
