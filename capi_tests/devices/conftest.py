"""Each fixture lists one OpenCL device as nnapi-opencl, for the length of a test."""

import pytest

from nnapi_py.devices import opencl, registry
from nnapi_py.devices.opencl import tuning


def _discover():
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("NNAPI_PY_OPENCL", "all")
        found = opencl.discover()
    if not found:
        pytest.skip("no OpenCL platform: install the opencl extra and a driver, such as PoCL")
    return found[0]


def _listed(device, monkeypatch):
    monkeypatch.setitem(registry._found, ("opencl", ""), [device])
    return device


@pytest.fixture(scope="session")
def tuned_devices():
    """The device as it is found, and once more with the vectors, tiles and teams of a GPU."""
    found = {"native": _discover(), "gpu": _discover()}
    found["gpu"].tuning = tuning.GPU
    return found


@pytest.fixture
def device(tuned_devices, monkeypatch):
    return _listed(tuned_devices["gpu"], monkeypatch)


@pytest.fixture(params=["gpu", "native"])
def either_tuning(request, device, tuned_devices, monkeypatch):
    """It asks for `device` so as to come after it, and take its place."""
    return _listed(tuned_devices[request.param], monkeypatch)


@pytest.fixture
def restart(monkeypatch):
    """Gives a function that lists a device with no context and no programs, as in a new process."""
    return lambda: _listed(_discover(), monkeypatch)
