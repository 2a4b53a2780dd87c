"""A run that C can call, so that computing it again needs neither Python nor the GIL.

A device offers this by returning a `NativeRun` from `Plan.bind`. It may do so only if the C
function is the whole run: the shapes and the storage of the sinks are the same after every call.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import NamedTuple

from nnapi_py.devices.interface import Control, StepLabel
from nnapi_py.ir.errors import NnapiError


class NativeForm(NamedTuple):
    """`function` is the address of

        int run(void* context, uint64_t deadline_ns, uint64_t loop_timeout_ns, uint64_t* step_ns);

    The deadline is on CLOCK_MONOTONIC, or 0 for none. `step_ns` is NULL, or receives the time of
    each of `steps`. The result is 0, or an outcome for `explain`. Any thread may call it, one at a
    time, in the default floating-point environment. It must not use Python.
    """

    function: int
    context: int
    owner: object  # Keeps the function and the context valid.
    steps: Sequence[StepLabel]
    explain: Callable[[int, int], NnapiError]  # Given an outcome, and the run's loop timeout.


class NativeRun(ABC):
    __slots__ = ()

    @property
    @abstractmethod
    def brief(self) -> bool:
        """Whether it always ends sooner than another thread could take it over. No loop does."""

    @abstractmethod
    def __call__(self, control: Control | None) -> None:
        """Run from Python, like any other run."""

    @abstractmethod
    def native_form(self) -> NativeForm:
        """Asked only of a run that may be repeated, so `bind` need not prepare it."""
