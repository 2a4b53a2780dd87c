"""A phone's vendor drivers, as the profile that NNAPI_PY_PHONE names describes them."""

from nnapi_py import settings
from nnapi_py.devices.interface import Device
from nnapi_py.devices.simulated.device import SimulatedDevice
from nnapi_py.devices.simulated.profile import read_profile


def discover() -> list[Device]:
    return [SimulatedDevice(driver) for driver in read_profile(settings.PHONE.read())]
