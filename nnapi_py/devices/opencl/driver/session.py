"""One device's context, and what all its plans and tensors share."""

import pyopencl as cl

from nnapi_py.devices.opencl.driver.faults import Health, never_release_in_child
from nnapi_py.devices.opencl.driver.programs import Programs
from nnapi_py.ir.enums import Result
from nnapi_py.ir.errors import NnapiError


class Session:
    def __init__(self, device: cl.Device, health: Health) -> None:
        self.device = device
        self.health = health
        self.context = cl.Context([device])
        self.programs = Programs(self.context, device)
        self.queue = self.new_queue()  # For transfers outside a run.
        never_release_in_child(self)

    def new_queue(self, timed: bool = False) -> cl.CommandQueue:
        properties = [cl.command_queue_properties.PROFILING_ENABLE] if timed else []
        return cl.CommandQueue(self.context, self.device, *properties)

    def new_buffer(self, byte_size: int) -> cl.Buffer:
        flags: int = cl.mem_flags.READ_WRITE
        if self.device.type & cl.device_type.CPU:
            # PoCL would allocate at the first use, and abort the process if that failed.
            flags |= cl.mem_flags.ALLOC_HOST_PTR
        return cl.Buffer(self.context, flags, byte_size)

    def check_room(self, sizes: list[int]) -> None:
        """Refuse buffers that could never fit. Many drivers notice only at their first use."""
        largest, total = self.device.max_mem_alloc_size, self.device.global_mem_size
        if max(sizes) > largest:
            problem = f"a buffer of {max(sizes)} bytes; its driver allows {largest}"
        elif sum(sizes) > total:
            problem = f"{sum(sizes)} bytes of memory; it has {total}"
        else:
            return
        raise NnapiError(
            Result.RESOURCE_EXHAUSTED_PERSISTENT, f"{self.health.name} needs {problem}"
        )
