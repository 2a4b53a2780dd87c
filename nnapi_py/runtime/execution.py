"""One application of a compiled model to a set of inputs, and its state rules."""

import contextlib
import functools
import time
from collections.abc import Callable, Sequence
from typing import NamedTuple

from nnapi_py.devices.interface import Run, StepLabel
from nnapi_py.devices.native import NativeRun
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
from nnapi_py.runtime.overlap import bind_apart, native_parts
from nnapi_py.runtime.serving import Borrower, Loan, Repetition

UNMEASURED = 2**64 - 1
_PREPARING, _RUNNING, _COMPLETED = "being prepared", "running", "completed"
_SUCCEEDED, _FAILED = Result.NO_ERROR, Result.OP_FAILED  # An enum is slow to look members up in.


class Timing(NamedTuple):
    total: int  # In nanoseconds.
    steps: Sequence[tuple[StepLabel, int]]


class Execution:
    # Most defaults live on the class, since a client may create an execution for every inference.
    _measure = False
    _timeout = 0
    _loop_timeout = DEFAULT_LOOP_TIMEOUT
    _event: ExecutionEvent | None = None  # Until a wait has seen it end.
    _timing: Timing | None = None
    borrower: Borrower | None = None  # Asked once, when a reusable execution has been computed.
    # Lent and recalled only in the running state, which keeps other threads away meanwhile.
    _loan: Loan | None = None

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

    @property
    def timing(self) -> Timing | None:
        """Of the last computation, if it was measured."""
        times = self._loan.times() if self._loan else None
        return Timing(*times) if times else self._timing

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
            if self._loan and (failure := self._loan.take_failure()):
                self._outcome = failure.code
                raise failure
            self._work(self._control() if self._controlled else None)
            if self.borrower:
                self._open_loan(self.borrower)
            if self._loan:
                self._loan.lend()
        finally:
            self._state = _COMPLETED

    def bare_run(self) -> Callable[[], None] | None:
        """For the sole user of an execution that has succeeded: `compute`, without its state rules.

        None unless the run is native, and so leaves the sinks with their storage and their shapes.
        """
        run = self._run
        if not isinstance(run, NativeRun) or self._bindings.needs_checks:
            return None
        if self._timeout or self._measure:
            return None
        return functools.partial(run.__call__, self._control() if self._controlled else None)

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
        if (timing := self.timing) is None:
            return UNMEASURED
        if kind in (Duration.IN_DRIVER, Duration.FENCED_IN_DRIVER):
            return timing.total
        return min(sum(nanoseconds for _, nanoseconds in timing.steps), timing.total)

    def _begin(self) -> None:
        if self._state is _RUNNING:
            raise _still_running()
        if self._state is _COMPLETED and not self._reusable:
            raise bad_state(
                "the execution has run once already; create another, or call setReusable first"
            )
        self._state = _RUNNING
        if self._loan and not self._loan.recall():
            self._state = _COMPLETED
            raise _still_running()
        self._outcome = _FAILED  # Until the work says otherwise.
        if self._bindings.unset:
            self._state = _COMPLETED
            raise self._bindings.explain_unset()

    def _control(self) -> LoopControl:
        deadline = time.monotonic_ns() + self._timeout if self._timeout else None
        return LoopControl(deadline, self._measure, self._loop_timeout)

    def _bind(self, control: LoopControl | None) -> Run:
        sources, sinks = self._bindings.sources, self._bindings.sinks
        self._run = bind_apart(self._executable.pipeline(sources, control), sources, sinks)
        return self._run

    def _work(self, control: LoopControl | None) -> None:
        bindings, recorder = self._bindings, self.compilation.recorder
        if recorder:
            self.compilation.recorder = None
        try:
            if bindings.needs_checks:
                bindings.before_run()
            if recorder:
                recorder.take_inputs(bindings.sources)
            run = self._run or self._bind(control)
            if control is None:
                run(None)
            else:
                start = time.perf_counter_ns()
                control.check_deadline()
                run(control)
                if control.measure:
                    self._timing = Timing(time.perf_counter_ns() - start, control.step_times)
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

    def _open_loan(self, borrower: Borrower) -> None:
        self.borrower = None
        if not (self._reusable and self._run and (parts := native_parts(self._run))):
            return
        native, copies = parts
        read, written = self._bindings.tensor_memories()
        repetition = Repetition(
            native.native_form(),
            native.brief,
            self._timeout,
            self._loop_timeout,
            self._measure,
            copies,
            read=[memory.holds_value for memory in read],
            written=[memory.holds_value for memory in written],
            buffers=(self._bindings, self._run),
        )
        self._loan = borrower(repetition)

    def _start(self, fenced: bool, dependencies: Sequence[Event], timeout: int) -> ExecutionEvent:
        self._begin()
        native = None if dependencies else self._native_run()
        self._event = event = ExecutionEvent(fenced, self._complete)
        control = self._control() if self._controlled or timeout else None
        job = functools.partial(self._job, event, timeout, control)
        if dependencies:
            submit_after(dependencies, control.deadline if control else None, job)
        elif native and native.brief:
            self._work_and_signal(event, timeout, control)
        else:
            # A waiter runs only native work itself: Ctrl-C would cut short any other.
            event.job = job if native else None
            workers.submit(job)
        return event

    def _native_run(self) -> NativeRun | None:
        """Bind now if that compiles nothing. Should it fail, it will again in the job."""
        if self.compilation.recorder:
            return None
        if not self._run and self._executable.static and None not in self._bindings.sources:
            with contextlib.suppress(Exception):
                self._bind(None)
        parts = native_parts(self._run) if self._run else None
        return parts[0] if parts else None

    def _job(
        self,
        event: ExecutionEvent,
        timeout: int,
        control: LoopControl | None,
        obstacle: NnapiError | None = None,
    ) -> None:
        # The event is signalled inside the gate, so that a fork sees finished work as such.
        with workers.gate():
            if obstacle:
                self._bindings.mark_outputs(written=False)
                event.signal(obstacle)
            else:
                self._work_and_signal(event, timeout, control)

    def _work_and_signal(
        self, event: ExecutionEvent, timeout: int, control: LoopControl | None
    ) -> None:
        if control and timeout:
            limit = time.monotonic_ns() + timeout
            control.deadline = min(limit, control.deadline or limit)
        try:
            self._work(control)
        except BaseException as error:
            event.signal(as_nnapi_error(error))
            if not isinstance(error, Exception):
                raise  # Ctrl-C, so this is the host's own thread.
        else:
            event.signal(None)

    def _complete(self, event: Event) -> None:
        if self._event is event:  # A late waiter must not end a later computation.
            self._state, self._event = _COMPLETED, None

    def require_preparing(self) -> None:
        if self._state is not _PREPARING:
            state = self._true_state()
            raise bad_state(f"the execution is {state}; it can change only before it starts")

    def _true_state(self) -> str:
        return _RUNNING if self._loan and self._loan.is_running() else self._state

    def _require_outcome(self, *allowed: Result) -> None:
        if (state := self._true_state()) is not _COMPLETED:
            raise bad_state(
                f"the execution is {state}; ask after compute or Event_wait has returned"
            )
        if self._outcome not in allowed:
            raise bad_state(f"the execution failed, with {self._outcome.name}")


def _still_running() -> NnapiError:
    return bad_state("the execution is still running; wait for its event first")


class Burst:
    """A sequence of executions. Plans keep their arenas anyway, so it only enforces its rules."""

    def __init__(self, compilation: Compilation) -> None:
        self.executable = compilation.executable
        self.loan: Loan | None = None
        self._busy = False

    def compute(self, execution: Execution) -> None:
        if execution.compilation.executable is not self.executable:
            raise bad_data("the burst and the execution come from different compilations")
        if self._busy:
            raise _burst_is_busy()
        self._busy = True
        try:
            if self.loan and not self.loan.recall():
                raise _burst_is_busy()
            execution.compute()
        finally:
            try:
                if self.loan:
                    self.loan.lend()
            finally:
                self._busy = False


def _burst_is_busy() -> NnapiError:
    return bad_state("the burst is running another execution; it takes one at a time")
