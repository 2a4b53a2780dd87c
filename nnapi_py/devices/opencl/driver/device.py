"""Finds the OpenCL devices, and presents each as a Device."""

import contextlib
import re

import pyopencl as cl

from nnapi_py.devices.interface import Device, Options, Partition, Plan
from nnapi_py.devices.opencl import lowering, tuning
from nnapi_py.devices.opencl.driver.faults import Health
from nnapi_py.devices.opencl.driver.plan import OpenCLPlan
from nnapi_py.devices.opencl.driver.session import Session
from nnapi_py.devices.opencl.driver.tensor import OpenCLTensor
from nnapi_py.devices.opencl.host import close_driver, driver_at_work, obstacle_to_commands
from nnapi_py.devices.opencl.layout import Layout
from nnapi_py.devices.transfer import DeviceTensor
from nnapi_py.ir.dtypes import ELEMENTS
from nnapi_py.ir.enums import DeviceType, Result
from nnapi_py.ir.errors import NnapiError
from nnapi_py.ir.operand_type import OperandType
from nnapi_py.operations.node import Node
from nnapi_py.version import VERSION


class OpenCLDevice(Device):
    operations = lowering.OPERATIONS

    def __init__(self, name: str, device: cl.Device) -> None:
        self.name = name
        self.type = DeviceType.GPU
        self.version = f"{VERSION} on {device.name.strip()}, driver {device.driver_version}"
        self.tuning = _tuning_for(device)
        self._device = device
        self._runs_linker = device.platform.name == "Portable Computing Language"
        self._health = Health(name)
        self._session: Session | None = None

    def limitation(self, node: Node) -> str | None:
        return lowering.limitation(node, self.tuning)

    def prepare(self, partition: Partition, options: Options) -> Plan:
        session = self._open()
        # PoCL aborts the process if it cannot link a kernel.
        if self._runs_linker and (obstacle := obstacle_to_commands()):
            problem = f"{self.name} cannot compile while {obstacle}, since PoCL runs the linker"
            raise NnapiError(Result.UNAVAILABLE_DEVICE, problem)
        return OpenCLPlan(session, lowering.lower(partition, self.tuning), options)

    def allocate(self, declared: OperandType) -> DeviceTensor | None:
        session = self._open()
        layout = Layout(declared.shape or (), ELEMENTS[declared.code].size, self.tuning.lanes)
        session.check_room([layout.byte_size])
        with self._health.guard(f"allocate {layout.byte_size} bytes"):
            buffer = session.new_buffer(layout.byte_size)
        return OpenCLTensor(self._health, session.queue, buffer, layout)

    def wait(self) -> None:
        with self._health.guard("be reached"):
            if self._session:
                self._session.queue.finish()

    def close(self) -> None:
        close_driver()

    def _open(self) -> Session:
        """A context can take a second and much memory, so listing the devices makes none."""
        with self._health.guard("open a context"):
            if self._session is None:
                with driver_at_work():
                    self._session = self._session or Session(self._device, self._health)
            return self._session


def _tuning_for(device: cl.Device) -> tuning.Tuning:
    if device.type & cl.device_type.GPU:
        return tuning.GPU
    return tuning.CPUS.get(device.native_vector_width_float, tuning.CPUS[4])


def _is_usable(device: cl.Device) -> bool:
    language = re.match(r"OpenCL C (\d+)\.(\d+)", device.opencl_c_version)
    recent = language is not None and (int(language[1]), int(language[2])) >= (1, 2)
    return recent and all((device.available, device.compiler_available, device.endian_little))


def find_devices(gpus_only: bool) -> list[Device]:
    """GPUs come first, so that their names are fixed. A broken driver hides only its own."""
    platforms: list[cl.Platform] = []
    with contextlib.suppress(cl.Error):
        platforms = cl.get_platforms()
    kind = cl.device_type.GPU if gpus_only else cl.device_type.ALL
    found: list[tuple[bool, cl.Device]] = []
    for platform in platforms:
        with contextlib.suppress(cl.Error):
            usable = filter(_is_usable, platform.get_devices(kind))
            found += [(not device.type & cl.device_type.GPU, device) for device in usable]
    devices: list[Device] = []
    for _, device in sorted(found, key=lambda pair: pair[0]):
        name = f"nnapi-opencl-{len(devices)}" if devices else "nnapi-opencl"
        with contextlib.suppress(cl.Error):
            devices.append(OpenCLDevice(name, device))
    return devices
