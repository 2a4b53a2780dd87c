import pytest

from nnapi_py.devices.cpu.target import instruction_sets


@pytest.fixture(params=instruction_sets())
def isa(request, monkeypatch):
    monkeypatch.setenv("NNAPI_PY_ISA", request.param)
    return request.param
