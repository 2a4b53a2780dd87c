"""The devices of this process. Each folder's `discover()` lists those that it finds."""

import importlib
import os
import threading

from nnapi_py.devices.interface import Device

# In order of preference, each with whether a compilation that names no device uses it.
# The others are loaded only when a client lists the devices.
_FOLDERS = {"cpu": True, "opencl": False, "reference": True}

_found: dict[str, list[Device]] = {}
_lock = threading.Lock()


def _renew_lock() -> None:
    global _lock
    _lock = threading.Lock()  # The thread that held it does not exist in the child.


os.register_at_fork(after_in_child=_renew_lock)


def _discover(folder: str) -> list[Device]:
    if folder not in _found:
        with _lock:
            if folder not in _found:
                _found[folder] = importlib.import_module(f"nnapi_py.devices.{folder}").discover()
    return _found[folder]


def all_devices() -> list[Device]:
    return [device for folder in _FOLDERS for device in _discover(folder)]


def default_devices() -> list[Device]:
    return [device for folder, used in _FOLDERS.items() if used for device in _discover(folder)]


def reference_device() -> Device:
    return _discover("reference")[0]


def by_preference(devices: list[Device]) -> list[Device]:
    return sorted(devices, key=_loaded().index)


def close_devices() -> None:
    with _lock:  # Another thread may be loading a driver.
        for device in _loaded():
            device.close()


def _loaded() -> list[Device]:
    return [device for folder in _FOLDERS for device in _found.get(folder, ())]
