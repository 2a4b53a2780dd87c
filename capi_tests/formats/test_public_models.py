"""Real files, as their converters wrote them."""

import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view
from PIL import Image

from capi_tests.formats.running import random_array, run, run_litert
from nnapi_py.formats.loading import load
from nnapi_py.formats.tflite.reader import read
from nnapi_py.ir.errors import NnapiError

PLAIN = [
    "ad01_fp32",
    "ad01_int8",
    "face_detection_short_range",
    "kws_ref_model",
    "kws_ref_model_float32",
    "mobilenet_v1_0.25_128_quant",
    "mobilenet_v2_1.0_224_float",
    "mobilenet_v2_1.0_224_quant",
    "pretrainedResnet",
    "pretrainedResnet_large_float",
    "pretrainedResnet_large_int8",
    "pretrainedResnet_quant",
    "tf2_mobilenet_v2_1.0_224_ptq",
    "trained_lstm",
    "vww_96_float",
    "vww_96_int8",
]


def sample(folder, port, photo="grace_hopper.bmp"):
    """A photo for a model of images, else seeded noise."""
    if len(port.default_shape) != 4 or port.default_shape[3] != 3:
        return random_array(np.random.default_rng(1), port.dtype, port.default_shape)
    pixels = np.asarray(Image.open(folder / photo).resize(port.default_shape[2:0:-1]))[None]
    if port.dtype.kind == "f":
        return (pixels / 127.5 - 1).astype(port.dtype)
    return (pixels.astype(int) + np.iinfo(port.dtype).min).astype(port.dtype)


def both(folder, name, batch=1):
    path = folder / f"{name}.tflite"
    file = load(path)
    array = sample(folder, file.inputs[0])
    array = np.concatenate([np.roll(array, 5 * shift) for shift in range(batch)])
    # XNNPACK rounds the float input of int8 weights in its own way, whatever the file asks.
    xnnpack = array.dtype.kind != "f"
    ours, theirs = run(file, array), run_litert(path.read_bytes(), array, xnnpack=xnnpack)
    assert [(a.dtype, a.shape) for a in ours] == [(a.dtype, a.shape) for a in theirs]
    return ours, theirs


def assert_agree(ours, theirs):
    for got, expected in zip(ours, theirs, strict=True):
        allowed = 5e-3 * max(1, np.abs(expected).max()) if got.dtype.kind == "f" else 16
        assert np.abs(got.astype(float) - expected).max() <= allowed


@pytest.mark.parametrize("name", PLAIN)
def test_agrees_with_litert(shared_models, name):
    assert_agree(*both(shared_models, name))


@pytest.mark.parametrize("name", ["ad01_int8", "kws_ref_model_float32", "pretrainedResnet"])
def test_an_unknown_batch_takes_any_size(shared_models, name):
    assert_agree(*both(shared_models, name, batch=3))


def test_deeplab_gives_the_same_labels_as_int64(shared_models):
    (ours,), (theirs,) = both(shared_models, "deeplabv3_mnv2_dm05_pascal_quant")
    assert len(np.unique(theirs)) > 1
    assert (ours == theirs).mean() >= 0.98


def test_movenet_finds_the_same_confident_keypoints(shared_models):
    (ours,), (theirs,) = both(shared_models, "movenet_single_pose_lightning_ptq")
    confident = theirs[..., 2] > 0.5
    assert confident.sum() >= 3
    assert np.abs(ours - theirs)[confident][:, :2].max() < 1 / 48  # One cell of its heat map.


def test_a_circle_file_agrees_with_plain_numpy(shared_models):
    path = shared_models / "test_onnx.circle"
    (subgraph,) = read(path.read_bytes(), "circle").subgraphs
    x = given = random_array(np.random.default_rng(2), "f4", (1, 3, 224, 224))
    for operator in subgraph.operators:
        constants = [subgraph.tensors[index] for index in operator.inputs[1:]]
        values = [each.content.view(each.dtype).reshape(each.shape) for each in constants]
        if operator.name == "TRANSPOSE":
            x = x.transpose(values[0])
            continue
        options = operator.options
        size = values[0].shape[1:3] if values else (options["filterHeight"], options["filterWidth"])
        windows = sliding_window_view(x, size, (1, 2))  # All of its windows are VALID.
        windows = windows[:, :: options["strideH"], :: options["strideW"]]
        if operator.name == "CONV_2D":  # Both fuse a ReLU.
            x = np.maximum(np.einsum("nhwcij,oijc->nhwo", windows, values[0]) + values[1], 0)
        else:
            x = windows.max((4, 5))
    assert x.any()
    np.testing.assert_allclose(run(load(path), given)[0], x, atol=1e-5)


def test_a_custom_operator_in_a_loop_is_named(shared_models):
    with pytest.raises(NnapiError, match=r"'BatchMatMulV2' \(operator 1 of subgraph 2\): .*custom"):
        load(shared_models / "while_000.circle")
