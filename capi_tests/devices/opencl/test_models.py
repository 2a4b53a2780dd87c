"""Whole networks on the device alone."""

import numpy as np
import pytest
from PIL import Image

import nnapi_py
from capi_tests.devices.opencl.cases import OPENCL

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
