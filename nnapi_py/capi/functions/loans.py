"""The executions and bursts that the front library computes by itself: see shim/serving.h."""

import contextlib
import ctypes
import functools
from collections.abc import Sequence
from typing import Any

from nnapi_py.capi import boundary
from nnapi_py.capi.boundary import ffi
from nnapi_py.capi.functions import entries, handles
from nnapi_py.devices.interface import StepLabel
from nnapi_py.ir.errors import NnapiError
from nnapi_py.runtime.execution import Burst, Execution
from nnapi_py.runtime.serving import Loan, Repetition

_SERVED_CALLS = {"Execution_compute", "Execution_burstCompute"}


class _Loan:
    def __init__(self, handle: int, executable: object, repetition: Repetition | None) -> None:
        self._bridge = boundary.bridge()
        self._executable = executable  # Kept, so that no other object gets its id.
        self._repetition = repetition
        self._work, self._arrays = _c_work(repetition) if repetition else (ffi.NULL, None)
        loan = self._bridge.open_loan(handle, id(executable), self._work)
        if not loan:
            raise MemoryError
        self._loan, self._handle = loan, handle

    def lend(self) -> None:
        self._bridge.lend(self._loan, self._handle)

    def recall(self) -> bool:
        if not self._bridge.recall(self._loan, self._handle):
            return False
        if self._work:
            self._work.total_ns = 0
        return True

    def is_running(self) -> bool:
        return bool(self._bridge.is_running(self._loan, self._handle))

    def take_failure(self) -> NnapiError | None:
        if self._repetition and (outcome := self._bridge.take_failure(self._handle)):
            return self._repetition.form.explain(outcome, self._repetition.loop_timeout)
        return None

    def times(self) -> tuple[int, Sequence[tuple[StepLabel, int]]] | None:
        if not (self._repetition and self._work.total_ns):
            return None
        steps = self._repetition.form.steps
        return self._work.total_ns, [(step, self._work.step_ns[n]) for n, step in enumerate(steps)]

    def close(self) -> bool:
        return bool(self._bridge.close_loan(self._loan, self._handle))


_loans: dict[int, _Loan] = {}
_freed: set[int] = set()  # The handles of those that are yet to be closed.
# When Python shuts down, it must not free what a long run on another thread is still using.
ctypes.pythonapi.Py_IncRef(ctypes.py_object(_loans))


def offer_execution(handle: int, execution: Execution) -> None:
    """It is lent once it has been computed, if it can be."""
    execution.borrower = functools.partial(_open, handle, execution.compilation.executable)


def offer_burst(handle: int, burst: Burst) -> None:
    if loan := _open(handle, burst.executable, None):
        burst.loan = loan
        loan.lend()


def close(handle: int) -> None:
    """The handle was freed. A loan that is running stays until the call that its run ends with."""
    if handle in _loans:
        _freed.add(handle)
    for freed in tuple(_freed):
        if (loan := _loans.get(freed)) is None or loan.close():
            _loans.pop(freed, None)
            _freed.discard(freed)


def _open(handle: int, executable: object, repetition: Repetition | None) -> Loan | None:
    if entries.intercepted & _SERVED_CALLS:
        return None
    with contextlib.suppress(MemoryError):  # Python can go on computing it.
        loan = _loans[handle] = _Loan(handle, executable, repetition)
        if handles.is_live(handle):
            return loan
        close(handle)  # Another thread freed it while it ran.
    return None


def _c_work(repetition: Repetition) -> tuple[Any, object]:
    """A `struct nn_work`, and the arrays that it points to."""
    form, arrays = repetition.form, []
    work = ffi.new("struct nn_work *")
    work.run, work.context = ffi.cast("void *", form.function), ffi.cast("void *", form.context)
    work.brief = repetition.brief
    work.timeout_ns, work.loop_timeout_ns = repetition.timeout, repetition.loop_timeout

    def array(kind: str, items: Sequence[object]) -> tuple[Any, int]:
        arrays.append(ffi.new(kind, items))
        return arrays[-1], len(items)

    if repetition.copies:
        work.copies, work.copy_count = array("struct nn_copy[]", repetition.copies)
    if repetition.read:
        work.read, work.read_count = array("bool *[]", _pointers(repetition.read))
    if repetition.written:
        work.written, work.written_count = array("bool *[]", _pointers(repetition.written))
    if repetition.measure:
        work.step_ns, _ = array("uint64_t[]", [0] * len(form.steps))
    return work, arrays


def _pointers(flags: Sequence[ctypes.c_bool]) -> list[Any]:
    return [ffi.cast("bool *", ctypes.addressof(flag)) for flag in flags]
