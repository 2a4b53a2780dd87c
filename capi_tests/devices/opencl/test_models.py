"""Model files on the device."""

import numpy as np
import pytest
from PIL import Image

import nnapi_py
from benchmarks.tflite_writer import Net
from capi_tests.devices.opencl.cases import OPENCL
from capi_tests.harness import REFERENCE

PHOTOS = {"grace_hopper.bmp": "military uniform", "parrot.jpg": "macaw"}


@pytest.mark.parametrize("either_tuning", ["native"], indirect=True)
@pytest.mark.parametrize(
    "name",
    ["mobilenet_v2_1.0_224_float", "mobilenet_v2_1.0_224_quant", "tf2_mobilenet_v2_1.0_224_ptq"],
)
def test_mobilenet_v2_names_both_photos(either_tuning, shared_models, name):
    model = nnapi_py.load(shared_models / f"{name}.tflite")
    classify = model.compile(OPENCL)  # It refuses a model that needs a second device.
    labels = (shared_models / "imagenet_labels.txt").read_text().splitlines()
    for photo, label in PHOTOS.items():
        with Image.open(shared_models / photo) as image:
            pixels = np.asarray(image.convert("RGB").resize((224, 224)))[None]
        if model.inputs[0].dtype == np.float32:
            pixels = pixels.astype(np.float32) / 128 - 1
        [scores] = classify(pixels)
        assert label in labels[scores.argmax()]


def test_a_file_with_state_and_an_unknown_batch_shares_its_work(device, tmp_path):
    net, rng = Net(), np.random.default_rng(0)
    total = net.tensor("f4", (1, 8), isVariable=True)
    operands = [net.input("f4", (None, 5)), rng.normal(size=(8, 5)).astype("f4"), None]
    x = net.op("FULLY_CONNECTED", operands, net.tensor("f4", (None, 8)), FullyConnected={})
    x = net.op("GELU", [x], net.tensor("f4", (None, 8)), Gelu={})
    mean = net.op("MEAN", [x, [0]], net.tensor("f4", (1, 8)), Reducer={"keepDims": True})
    net.op("ADD", [total, mean], total, Add={})
    (tmp_path / "model.tflite").write_bytes(net.file(x, total))
    model = nnapi_py.load(tmp_path / "model.tflite")
    ours, reference = model.compile([OPENCL, REFERENCE]), model.compile(REFERENCE)
    for batch in (1, 3, 3):
        rows = rng.normal(size=(batch, 5)).astype("f4")
        for got, wanted in zip(ours(rows), reference(rows), strict=True):
            assert wanted.any()
            np.testing.assert_allclose(got, wanted, atol=1e-5)
    pipeline = ours._runner.compilation.executable.pipeline(
        ours._runner.job([rows]).bindings.sources
    )
    assert {stage.device.name for stage in pipeline.stages} == {OPENCL, REFERENCE}
