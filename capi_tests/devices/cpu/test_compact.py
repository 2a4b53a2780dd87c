"""A compact target, which a freestanding export uses, gives the same results from fewer bytes."""

import pytest

from capi_tests.devices.cpu import test_convolutions
from nnapi_py.devices.cpu import device


@pytest.mark.parametrize("kind", ["uint8", "int8"])
def test_depthwise(kind, monkeypatch):
    kernels, compile_image = set(), device.compile_image

    def compile_compactly(partition, usual, *others):
        image = compile_image(partition, usual._replace(compact=True), *others)
        kernels.update(image.kernels)
        return image

    monkeypatch.setattr(device, "compile_image", compile_compactly)
    test_convolutions.test_depthwise(kind)
    assert "compact_depthwise" in kernels
    assert "depthwise" not in kernels
