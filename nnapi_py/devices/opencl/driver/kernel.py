"""One launch, with its arguments set. OpenCL allows a kernel object to one thread at a time."""

from collections.abc import Mapping
from typing import Any, cast

import numpy as np
import pyopencl as cl

from nnapi_py.devices.opencl.driver.session import Session
from nnapi_py.devices.opencl.layout import round_up
from nnapi_py.devices.opencl.schedule import Launch, Slot


class BoundKernel:
    """Whoever supplies the buffers keeps them alive."""

    def __init__(
        self, session: Session, launch: Launch, buffers: Mapping[Slot, cl.Buffer], group_size: int
    ) -> None:
        self.launch = launch
        self._kernel = session.programs.lend_kernel(launch.variant, self)
        self._kernel.set_arg(0, np.int32(launch.items))
        self.use(buffers)
        if launch.job is not None:
            self._kernel.set_arg(1 + len(launch.slots), bytes(launch.job))
        device, query = session.device, cl.kernel_work_group_info.WORK_GROUP_SIZE
        limit = cast(int, self._kernel.get_work_group_info(query, device))
        while group_size > min(limit, device.max_work_item_sizes[0]):
            group_size //= 2
        if self._kernel.num_args > (last := 2 + len(launch.slots)):
            shared: Any = cl.LocalMemory(group_size * np.float32().itemsize)
            self._kernel.set_arg(last, shared)
        # One size of group for all shapes, since some drivers compile again for each.
        self._group = (group_size,)
        teams = launch.items * group_size
        self._range = (teams if launch.teamwork else round_up(launch.items, group_size),)

    def use(self, buffers: Mapping[Slot, cl.Buffer]) -> None:
        """Point the slots that are in the mapping at their buffers."""
        for position, slot in enumerate(self.launch.slots, start=1):
            if slot in buffers:
                self._kernel.set_arg(position, buffers[slot])

    def enqueue(self, queue: cl.CommandQueue) -> cl.Event:
        return cl.enqueue_nd_range_kernel(queue, self._kernel, self._range, self._group)

    def rehearse(self, queue: cl.CommandQueue) -> cl.Event:
        """Launch with no items, so that the driver does the compiling and allocating it put off."""
        self._kernel.set_arg(0, np.int32(0))
        event = self.enqueue(queue)
        self._kernel.set_arg(0, np.int32(self.launch.items))
        return event
