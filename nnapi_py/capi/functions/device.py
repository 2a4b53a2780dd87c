"""The runtime's own properties, its devices, and ANeuralNetworksDevice_*"""

from typing import Any

from nnapi_py.capi.boundary import ffi
from nnapi_py.capi.functions import handles
from nnapi_py.capi.functions.entries import entry
from nnapi_py.capi.functions.model import find_model
from nnapi_py.capi.functions.pointers import Pointer, read_list, require
from nnapi_py.devices.interface import DEFAULT_LOOP_TIMEOUT, MAXIMUM_LOOP_TIMEOUT, Device
from nnapi_py.devices.registry import all_devices
from nnapi_py.ir.errors import bad_data
from nnapi_py.runtime import settings
from nnapi_py.runtime.compilation import supported_operations
from nnapi_py.settings import FEATURE_LEVEL

# A device keeps its handle, and a text its address, for the life of the process.
_handles: dict[Device, int] = {}
_texts: dict[str, Any] = {}


def find_device(handle: int, name: str = "the device") -> Device:
    return handles.find(handle, Device, name)


def read_devices(pointer: Pointer, count: int) -> list[Device]:
    listed = read_list(pointer, count, "devices")
    return [find_device(handle, f"device {n}") for n, handle in enumerate(listed)]


def _lasting_text(text: str) -> Any:
    return _texts.setdefault(text, ffi.new("char[]", text.encode()))


@entry
def ANeuralNetworks_getRuntimeFeatureLevel() -> int:
    return FEATURE_LEVEL.read()


@entry
def ANeuralNetworks_getDefaultLoopTimeout() -> int:
    return DEFAULT_LOOP_TIMEOUT


@entry
def ANeuralNetworks_getMaximumLoopTimeout() -> int:
    return MAXIMUM_LOOP_TIMEOUT


@entry
def ANeuralNetworks_getDeviceCount(count: Pointer) -> None:
    require(count, "numDevices")
    settings.check()
    count[0] = len(all_devices())


@entry
def ANeuralNetworks_getDevice(index: int, result: Pointer) -> None:
    require(result, "the pointer that receives the device")
    devices = all_devices()
    if index >= len(devices):
        raise bad_data(f"there is no device {index}; the devices are 0 to {len(devices) - 1}")
    device = devices[index]
    result[0] = _handles.get(device) or _handles.setdefault(device, handles.issue(device))


@entry
def ANeuralNetworksDevice_getName(device: int, name: Pointer) -> None:
    require(name, "name")
    name[0] = _lasting_text(find_device(device).name)


@entry
def ANeuralNetworksDevice_getVersion(device: int, version: Pointer) -> None:
    require(version, "version")
    version[0] = _lasting_text(find_device(device).version)


@entry
def ANeuralNetworksDevice_getType(device: int, kind: Pointer) -> None:
    require(kind, "type")
    kind[0] = find_device(device).type


@entry
def ANeuralNetworksDevice_getFeatureLevel(device: int, level: Pointer) -> None:
    require(level, "featureLevel")
    level[0] = min(find_device(device).feature_level, FEATURE_LEVEL.read())


@entry
def ANeuralNetworksDevice_wait(device: int) -> None:
    find_device(device).wait()


@entry
def ANeuralNetworksModel_getSupportedOperationsForDevices(
    model: int, devices: Pointer, count: int, supported: Pointer
) -> None:
    require(supported, "supportedOps")
    answers = supported_operations(find_model(model), read_devices(devices, count))
    ffi.memmove(supported, bytes(answers), len(answers))
