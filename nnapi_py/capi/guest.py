"""Ties the front library's gate to Python's shutdown, and to the runtime's workers."""

import atexit
from typing import Any

from nnapi_py.devices import registry
from nnapi_py.runtime import workers


class _AfterAtexit:
    """Closes the gate once every atexit handler has run, so that they can all use the API.

    Handlers run newest first, and ours is usually newer than the host's. But Python lets go of
    them only after the last has run, just before it stops the other threads.
    """

    def __init__(self, bridge: Any) -> None:
        self._close = bridge.close
        self._exiting = False

    def __call__(self) -> None:
        self._exiting = True

    def __del__(self) -> None:
        # multiprocessing drops the handlers in a new child, without running them.
        if self._exiting:
            registry.close_devices()
            self._close()


class _Gate:
    def __init__(self, bridge: Any) -> None:
        self._enter, self._leave = bridge.enter_as_worker, bridge.leave

    def __enter__(self) -> None:
        self._enter()

    def __exit__(self, *error: object) -> None:
        self._leave()


def install(bridge: Any) -> None:
    workers.set_gate(_Gate(bridge))
    atexit.register(_AfterAtexit(bridge))
