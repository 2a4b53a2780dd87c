"""A refusal for the sake of a feature level names what needs the level."""

import numpy as np
import pytest

from benchmarks.tflite_writer import Net
from capi_tests.harness import output, refusal, tensor
from nnapi_py import NnapiError, Op, Type
from nnapi_py.api.runner import Runner
from nnapi_py.formats.tflite.importer import import_file

QUANT8 = Type.TENSOR_QUANT8_ASYMM
IMAGE = np.zeros((1, 4, 4, 1), np.float32)


def bytes_of(shape, scale, zero_point=0):
    return tensor(np.zeros(shape, np.uint8), scale=scale, zero_point=zero_point)


@pytest.mark.parametrize(
    ("level", "op", "inputs", "result", "cause"),
    [
        (
            3,
            Op.RESIZE_BILINEAR,
            [tensor(IMAGE), 4, 4, False, False, True],
            output(dims=IMAGE.shape),
            "setting half_pixel_centers to true",
        ),
        (
            3,
            Op.RESIZE_BILINEAR,
            [tensor(IMAGE), 4, 4, False, False],
            output(dims=IMAGE.shape),
            "passing align_corners, even to no effect,",
        ),
        (
            2,
            Op.CONCATENATION,
            [bytes_of(1, 1), bytes_of(1, 0.5, 3), 0],
            output(QUANT8, dims=[2], scale=1),
            "requantising input 1 (scale 0.5, zero point 3) for the output (scale 1, zero point 0)",
        ),
        (
            2,
            Op.FULLY_CONNECTED,
            [bytes_of((1, 1), 1), bytes_of((1, 1), 2), tensor([0], scale=2), 0],
            output(QUANT8, dims=[1, 1], scale=0.5),
            "an output scale (0.5) not above the input's times the weights' (2)",
        ),
        (2, Op.SOFTMAX, [tensor([1.0]), 1.0], output(dims=[1]), "an input of rank 1, not 2 or 4,"),
        (
            3,
            Op.CAST,
            [tensor([True])],
            output(Type.TENSOR_BOOL8, dims=[1]),
            "casting this type to itself",
        ),
    ],
)
def test_the_cause_is_named(monkeypatch, level, op, inputs, result, cause):
    monkeypatch.setenv("NNAPI_PY_FEATURE_LEVEL", str(level))
    message = refusal(op, inputs, result).message
    assert f"({op.name}): {cause} needs feature level {level + 1} " in message


def test_a_c_client_that_wants_dilation_learns_why_it_has_no_bool(monkeypatch):
    monkeypatch.setenv("NNAPI_PY_FEATURE_LEVEL", "2")
    layer = [tensor(IMAGE), tensor(np.ones((1, 2, 2, 1))), tensor([0.0])]
    dilated = [*layer, 1, 1, 1, 0, False, 2, 2]
    message = refusal(Op.CONV_2D, dilated, output(dims=IMAGE.shape)).message
    assert "BOOL, which the forms with a layout or dilation take, needs feature level 3" in message


def test_dilation_is_not_blamed_on_the_layout_that_precedes_it(monkeypatch):
    net = Net()
    inputs = [net.input("f4", IMAGE.shape), np.ones((1, 2, 2, 1), np.float32), [0.0]]
    window = {"strideW": 1, "strideH": 1, "dilationWFactor": 2, "dilationHFactor": 3}
    content = net.file(net.op("CONV_2D", inputs, net.tensor("f4", IMAGE.shape), Conv2D=window))
    monkeypatch.setenv("NNAPI_PY_FEATURE_LEVEL", "2")
    cause = "setting dilation_width to 2 and dilation_height to 3 needs feature level 3"
    with pytest.raises(NnapiError, match=cause):
        Runner(import_file(content, "tflite"))
