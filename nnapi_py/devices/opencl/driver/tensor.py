"""A tensor in an OpenCL buffer, and its transfers to and from the host."""

from typing import Any

import pyopencl as cl

from nnapi_py.devices.opencl.driver.faults import Health, never_release_in_child
from nnapi_py.devices.opencl.layout import Layout
from nnapi_py.devices.transfer import DeviceTensor
from nnapi_py.ir.dtypes import Array


class OpenCLTensor(DeviceTensor):
    """Every transfer has ended when its method returns, so any queue may use the buffer next."""

    def __init__(
        self, health: Health, queue: cl.CommandQueue, buffer: cl.Buffer, layout: Layout
    ) -> None:
        self.buffer = buffer
        self.layout = layout
        self.last_transfer: cl.Event
        self._health = health
        self._queue = queue
        never_release_in_child(self)

    @property
    def has_padding(self) -> bool:
        return self.layout.has_padding

    def write_plain(self, host: Array) -> None:
        self._transfer("receive a tensor", self.buffer, host)

    def write_strided(self, host: Array) -> None:
        self._transfer("receive a tensor", self.buffer, host, **self._rectangle())

    def read_plain(self, host: Array) -> None:
        self._transfer("send a tensor", host, self.buffer)

    def read_strided(self, host: Array) -> None:
        self._transfer("send a tensor", host, self.buffer, **self._rectangle())

    def _rectangle(self) -> dict[str, tuple[int, ...]]:
        layout = self.layout
        row_bytes = layout.columns * layout.element_size
        return {
            "buffer_origin": (0, 0),
            "host_origin": (0, 0),
            "region": (row_bytes, layout.rows),
            "buffer_pitches": (layout.pitch * layout.element_size,),
            "host_pitches": (row_bytes,),
        }

    def _transfer(self, action: str, target: Any, source: Any, **rectangle: Any) -> None:
        with self._health.guard(action):
            # A blocking write may return as soon as the driver has its own copy of the bytes.
            event = cl.enqueue_copy(self._queue, target, source, is_blocking=True, **rectangle)
            event.wait()
            self.last_transfer = event
