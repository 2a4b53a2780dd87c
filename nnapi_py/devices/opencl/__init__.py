"""nnapi-opencl: GPUs, through OpenCL 1.2.

`lowering/` turns nodes into a `schedule` of launches of the kernels in `kernels/`, as plain data.
The modules of `driver/` run schedules. Only they import pyopencl, and only `discover` imports them.
"""

import os

from nnapi_py import settings
from nnapi_py.devices.interface import Device
from nnapi_py.devices.opencl.host import driver_at_work, driver_process, import_pyopencl
from nnapi_py.devices.opencl.lowering import OPERATIONS

__all__ = ["OPERATIONS", "discover"]


def discover() -> list[Device]:
    wanted = settings.OPENCL.read()
    if wanted == "off" or driver_process() != os.getpid():
        return []
    with driver_at_work():
        if not import_pyopencl():
            return []
        from nnapi_py.devices.opencl.driver.device import find_devices

        return find_devices(gpus_only=wanted == "gpu")
