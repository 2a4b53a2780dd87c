"""Enqueues launches, for one thread at a time: OpenCL allows a kernel object to no more."""

from collections.abc import Mapping
from typing import Any, cast

import numpy as np
import pyopencl as cl

from nnapi_py.devices.opencl.driver.session import Session
from nnapi_py.devices.opencl.layout import round_up
from nnapi_py.devices.opencl.schedule import Allocation, Launch, Variant


class Launcher:
    """Launches of one variant share a kernel object, since each costs pyopencl more than the last.

    Whoever supplies the buffers keeps them alive.
    """

    def __init__(self, session: Session, group_size: int) -> None:
        self._session = session
        self._group_size = group_size
        self._kernels: dict[Variant, tuple[cl.Kernel, int]] = {}

    def enqueue(
        self,
        queue: cl.CommandQueue,
        launch: Launch,
        buffers: Mapping[Allocation, cl.Buffer],
        idle: bool = False,
    ) -> cl.Event:
        """An idle launch computes nothing, but has the driver compile and allocate for it."""
        kernel, group = self._kernels.get(launch.variant) or self._borrow(launch)
        set_bytes = cast(Any, kernel)._set_arg_buf  # set_arg gets there by way of a C++ exception.
        set_bytes(0, np.int32(0 if idle else launch.items))
        for position, allocation in enumerate(launch.allocations, start=1):
            kernel.set_arg(position, buffers[allocation])
        if launch.job is not None:
            set_bytes(1 + len(launch.allocations), bytes(launch.job))
        size = launch.items * group if launch.teamwork else round_up(launch.items, group)
        return cl.enqueue_nd_range_kernel(queue, kernel, (size,), (group,))

    def _borrow(self, launch: Launch) -> tuple[cl.Kernel, int]:
        kernel = self._session.programs.lend_kernel(launch.variant, self)
        device, query = self._session.device, cl.kernel_work_group_info.WORK_GROUP_SIZE
        limit = cast(int, kernel.get_work_group_info(query, device))
        # One size of group for all shapes, since some drivers compile again for each.
        group = self._group_size
        while group > min(limit, device.max_work_item_sizes[0]):
            group //= 2
        if kernel.num_args > (last := 2 + len(launch.allocations)):
            shared: Any = cl.LocalMemory(group * np.float32().itemsize)
            kernel.set_arg(last, shared)
        self._kernels[launch.variant] = kernel, group
        return kernel, group
