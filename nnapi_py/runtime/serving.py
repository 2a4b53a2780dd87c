"""Lend a bound execution to code that computes it again without Python, as the front library does.

The borrower handles only computes in which nothing is wrong. For any other, the execution recalls
the loan and goes its usual way, so every rule and every message stays in the runtime.
"""

import ctypes
from collections.abc import Callable, Sequence
from typing import NamedTuple, Protocol

from nnapi_py.devices.interface import StepLabel
from nnapi_py.devices.native import NativeForm
from nnapi_py.ir.errors import NnapiError


class Copy(NamedTuple):
    target: int  # An address, like the source.
    source: int
    size: int


class Repetition(NamedTuple):
    """All that one more compute of an execution does."""

    form: NativeForm
    brief: bool
    timeout: int  # In nanoseconds, or 0 for none.
    loop_timeout: int
    measure: bool
    copies: Sequence[Copy]  # To make after the run: see overlap.py.
    # Whether each memory from createFromDesc holds a value. Those that are read must. Those that
    # are written do not during the run, nor after a failure.
    read: Sequence[ctypes.c_bool]
    written: Sequence[ctypes.c_bool]
    buffers: object  # Keeps alive all that these addresses lead to.


class Loan(Protocol):
    """Of an execution or a burst, which only one thread at a time lends or recalls."""

    def lend(self) -> None: ...

    def recall(self) -> bool:
        """False if the borrower is running it."""

    def is_running(self) -> bool: ...

    def take_failure(self) -> NnapiError | None:
        """That of the borrower's run, if this thread has come to Python only to report it."""

    def times(self) -> tuple[int, Sequence[tuple[StepLabel, int]]] | None:
        """The total and the steps of the borrower's last measured run since the last recall."""


# Returns a loan that is not lent yet, or None to decline.
Borrower = Callable[[Repetition], Loan | None]
