"""The devices of this process. Each folder's `discover()` lists those that it finds."""

import importlib
import os
import threading
from collections.abc import Iterable

from nnapi_py import settings
from nnapi_py.devices.interface import Device
from nnapi_py.ir.enums import Preference

# In order of preference, each with whether a compilation that names no device uses it.
# The others are loaded only when a client lists the devices.
_FOLDERS = {"cpu": True, "opencl": False, "reference": True}
# A phone has its drivers and the reference, and nothing that would take what they refuse.
_PHONE_FOLDERS = {"simulated": True, "reference": True}

_found: dict[tuple[str, str], list[Device]] = {}
_lock = threading.Lock()


def _renew_lock() -> None:
    global _lock
    _lock = threading.Lock()  # The thread that held it does not exist in the child.


os.register_at_fork(after_in_child=_renew_lock)


def _discover(folder: str) -> list[Device]:
    key = (folder, settings.PHONE.read() if folder == "simulated" else "")
    if key not in _found:
        with _lock:
            if key not in _found:
                _found[key] = importlib.import_module(f"nnapi_py.devices.{folder}").discover()
    return _found[key]


def _folders() -> dict[str, bool]:
    return _PHONE_FOLDERS if settings.PHONE.read() else _FOLDERS


def all_devices() -> list[Device]:
    return [device for folder in _folders() for device in _discover(folder)]


def default_devices() -> list[Device]:
    used = [folder for folder, by_default in _folders().items() if by_default]
    return by_preference([device for folder in used for device in _discover(folder)])


def reference_device() -> Device:
    return _discover("reference")[0]


def by_preference(
    devices: Iterable[Device], preference: Preference = Preference.FAST_SINGLE_ANSWER
) -> list[Device]:
    """The cheapest first. As on Android, a driver that only equals the CPU comes after it."""
    own = _loaded()

    def rank(device: Device) -> tuple[float, int]:
        return device.cost(preference), own.index(device) if device in own else len(own)

    return sorted(devices, key=rank)


def close_devices() -> None:
    with _lock:  # Another thread may be loading a driver.
        for device in _loaded():
            device.close()


def _loaded() -> list[Device]:
    return [device for folder in _FOLDERS for device in _found.get((folder, ""), ())]
