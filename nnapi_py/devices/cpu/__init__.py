"""nnapi-cpu: Python compiles a partition to a list of steps, and C kernels run them."""

from nnapi_py.devices.cpu.device import CpuDevice
from nnapi_py.devices.interface import Device


def discover() -> list[Device]:
    return [CpuDevice()]
