"""A call with the dtypes and shapes of the last one: copy in, run, copy out, and nothing else.

For a model of a few microseconds, Python's checks and look-ups would be most of a call.
"""

import itertools
import operator
from collections.abc import Callable, Sequence

import numpy as np

from nnapi_py.ir.dtypes import Array

_assign: Callable[..., None] = operator.setitem
_ALL = itertools.repeat(slice(None))
_ndarray, _copy = np.ndarray, np.ndarray.copy  # NumPy's module is slow to look names up in.


class Shortcut:
    """One thread uses it at a time."""

    def __init__(
        self,
        run: Callable[[], None],
        inputs: Sequence[Array],
        outputs: Sequence[Array],
        variables: dict[str, tuple[Array, Array]],
    ) -> None:
        """The arrays are the buffers of `run`. A variable has its value, and its next value."""
        self._run = run
        self._inputs = [(n, buffer, buffer.dtype, buffer.shape) for n, buffer in enumerate(inputs)]
        self._outputs = outputs
        self.values = {name: value for name, (value, _) in variables.items()}
        pairs = [pair for pair in variables.values() if pair[0].size]
        self._in_place = any(np.may_share_memory(*pair) for pair in pairs)
        pairs = [pair for pair in pairs if not np.may_share_memory(*pair)]
        self._values = [_bytes(value) for value, _ in pairs]
        self._next_values = [_bytes(following) for _, following in pairs]

    def call(self, arrays: Sequence[object]) -> tuple[Array, ...] | None:
        """None if these are not arrays like the last ones."""
        inputs, outputs = self._inputs, self._outputs
        if len(arrays) != len(inputs):
            return None
        for position, buffer, dtype, shape in inputs:
            array = arrays[position]
            if type(array) is not _ndarray or array.shape != shape or array.dtype != dtype:
                return None
            buffer[...] = array
        if self._in_place:
            return self._run_in_place()
        self._run()
        results = (outputs[0].copy(),) if len(outputs) == 1 else (*map(_copy, outputs),)
        if self._values:
            self.advance()
        return results

    def _run_in_place(self) -> tuple[Array, ...]:
        """The run itself changes some variables, so once it has ended the others must follow."""
        results = (*map(np.empty_like, self._outputs),)
        try:
            self._run()
            self.advance()
        except KeyboardInterrupt:  # Before the run or after advancing, this changes nothing.
            self.advance()
            raise
        for result, output in zip(results, self._outputs, strict=True):
            result[...] = output
        return results

    def advance(self) -> None:
        """Give the variables their next values. One call does all, so Ctrl-C cannot split it."""
        any(map(_assign, self._values, _ALL, self._next_values))


def _bytes(array: Array) -> memoryview:
    return array.reshape(-1).view(np.uint8).data
