"""A compact target, which a freestanding export uses, gives the same results from fewer bytes."""

import pytest

from capi_tests.devices.cpu import test_convolutions as layers
from capi_tests.devices.cpu.networks import CPU, Network
from nnapi_py.devices.cpu import device
from nnapi_py.ir.enums import Op

quantized = pytest.mark.parametrize("kind", ["uint8", "int8"])


@pytest.fixture
def images(monkeypatch):
    made, compile_image = [], device.compile_image

    def compile_compactly(partition, target, *others):
        made.append(compile_image(partition, target._replace(compact=True), *others))
        return made[-1]

    monkeypatch.setattr(device, "compile_image", compile_compactly)
    return made


@quantized
@pytest.mark.parametrize("layer", ["dense", "depthwise", "grouped", "transposed"])
def test_layers(images, layer, kind):
    getattr(layers, f"test_{layer}")(kind, *[False] * (layer == "dense"))
    kernels = {kernel for image in images for kernel in image.kernels}
    assert kernels & {"compact_gemm", "compact_depthwise"}
    assert not kernels & {"gemm", "depthwise"}


@pytest.mark.parametrize("zero_point", [0, 255])
def test_a_zero_point_at_the_end_of_its_range(images, zero_point):
    layers.test_uint8_weights_at_the_ends_of_their_range(Op.CONV_2D, zero_point)


@pytest.mark.parametrize("kind", ["uint8", "int8", "float32"])
def test_weights_keep_their_width(images, kind):
    net = Network(kind)
    image, shape = net.input((1, 32, 32, 128)), (128, 3, 3, 128)
    net.run(CPU, layers.convolve(net, image, shape, layers.SAME, 1, 1, 0, per_channel=False))
    _, size = images[0].constant_offsets()
    assert size < 1.06 * 128 * 9 * 128 * image.value.itemsize
