"""Devices by name."""

from collections.abc import Iterable

from nnapi_py.devices.interface import Device
from nnapi_py.devices.registry import all_devices, default_devices
from nnapi_py.ir.errors import bad_data, one_of


def device_names() -> list[str]:
    """Return the names that `Model.compile` takes, in order of preference."""
    return [device.name for device in all_devices()]


def find_device(name: str) -> Device:
    # The default devices come first, so that naming one of them starts no OpenCL driver.
    for listing in (default_devices, all_devices):
        for device in listing():
            if device.name == name:
                return device
    hint = ""
    if str(name).startswith("nnapi-opencl"):
        hint = ". OpenCL needs nnapi-py[opencl] and a GPU, or NNAPI_PY_OPENCL=all for a CPU driver"
    raise bad_data(f"there is no device {name!r}; it must be {one_of(device_names())}{hint}")


def find_devices(names: str | Iterable[str] | None) -> list[Device] | None:
    """None stays None, which leaves the choice to the runtime."""
    if names is None:
        return None
    return [find_device(name) for name in ([names] if isinstance(names, str) else names)]
