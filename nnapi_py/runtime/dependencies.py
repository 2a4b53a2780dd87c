"""Hold a fenced execution back until its dependencies end, with no thread where that can be."""

import functools
import re
from collections.abc import Callable, Sequence

from nnapi_py.ir.enums import Result
from nnapi_py.ir.errors import NnapiError, as_nnapi_error
from nnapi_py.runtime import workers
from nnapi_py.runtime.events import Event, watch

# It gets the reason why the execution cannot run, if there is one. It must not raise.
Continuation = Callable[[NnapiError | None], None]
_WAITING = "while waiting for dependency"


def submit_after(dependencies: Sequence[Event], deadline: int | None, job: Continuation) -> None:
    """Give the job to the workers once all are signalled, one fails or the deadline passes."""
    _Wait(dependencies, deadline, job).advance()


class _Wait:
    def __init__(self, events: Sequence[Event], deadline: int | None, job: Continuation) -> None:
        self._events = events
        self._deadline = deadline
        self._job = job
        self._position = 0

    def advance(self, blocking: bool = False) -> None:
        failure = None
        try:
            while self._position < len(self._events):
                event = self._events[self._position]
                if not blocking and self._defer(event):
                    return
                event.wait(self._deadline)
                self._position += 1
        except Exception as error:
            failure = self._explain(as_nnapi_error(error))
        workers.submit(functools.partial(self._job, failure))

    def _defer(self, event: Event) -> bool:
        """Arrange to go on later, unless the event has ended."""
        if event.has_ended():
            return False
        if self._deadline is None:
            return event.call_at_end(self.advance)
        watch(functools.partial(self.advance, blocking=True))
        return True

    def _explain(self, error: NnapiError) -> NnapiError:
        code = Result.OP_FAILED if self._events[self._position].has_failed() else error.code
        # Each link of a long chain would otherwise repeat the messages of all before it.
        cause = re.sub(rf"^{_WAITING} \d+: ", "", str(error))
        return NnapiError(code, f"{_WAITING} {self._position}: {cause}")
