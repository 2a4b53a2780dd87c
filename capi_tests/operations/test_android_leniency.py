"""Mistakes that Android lets through: its answer, one warning, and a refusal from the Builder."""

import numpy as np
import pytest

from capi_tests.harness import (
    REFERENCE,
    c_type,
    call,
    constant,
    output,
    refused,
    run,
    temporary,
    tensor,
)
from capi_tests.operations.common import F16, F32, I8, U8, counting, failure, floats
from nnapi_py import Builder, NnapiError, Out
from nnapi_py.ir.enums import Op, Padding, Type

SAME, VALID = Padding.SAME, Padding.VALID
each_device = pytest.mark.parametrize("device", [REFERENCE, None])


def assert_warned_once(capfd, *phrases):
    (line,) = capfd.readouterr().err.splitlines()
    for phrase in ("warning", "as on Android", *phrases):
        assert phrase in line


def halves(values, code=U8):
    return tensor(values, code, scale=0.5, zero_point=2)


@each_device
@pytest.mark.parametrize(
    ("op", "parameters", "expected"),
    [
        (Op.RELU, [], [0, 0, 1, 4]),
        (Op.RESHAPE, [constant([4])], [-1, 0, 1, 4]),
        (Op.MAX_POOL_2D, [VALID, 1, 1, 2, 2, 0], [4]),
        (Op.RESIZE_BILINEAR, [1, 1], [-1]),
        (Op.TANH, [], [-97 / 128, 0, 97 / 128, 127 / 128]),
    ],
)
def test_a_temporary_takes_the_scale_of_its_operation(
    client, capfd, device, op, parameters, expected
):
    between = temporary(U8, scale=3.0, zero_point=9)
    image = halves(np.reshape([0, 2, 4, 10], (1, 2, 2, 1)))
    model = client.model().operation(op, [image, *parameters], [between])
    model.operation(Op.DEQUANTIZE, [between], [output()])
    assert model.finish().compile(device).run()[0].ravel().tolist() == expected
    assert_warned_once(capfd, op.name, "has scale 3, zero point 9", "replace the declared ones")


def test_a_temporary_of_softmax_does_not(client):
    between = temporary(U8, scale=3.0)
    model = client.model().operation(Op.SOFTMAX, [halves([[1, 2]]), 1.0], [between])
    compilation = model.operation(Op.DEQUANTIZE, [between], [output()]).finish().compile()
    assert "it must have scale 0.00390625" in refused(compilation.run).message


@each_device
@pytest.mark.parametrize(
    ("op", "parameters"),
    [
        (Op.SLICE, [constant([1]), constant([2])]),
        (Op.STRIDED_SLICE, [constant([1]), constant([3]), constant([1]), 0, 0, 0]),
        (Op.GATHER, [0, constant([1, 2])]),
    ],
)
def test_a_slice_copies_integers_and_keeps_its_own_scale(client, capfd, device, op, parameters):
    inputs = [halves([7, 8, 9]), *parameters]
    assert run(op, inputs, output(U8, scale=3.0), device).tolist() == [8, 9]
    assert_warned_once(capfd, op.name, "no integer is rescaled")
    between = temporary(U8, scale=3.0)
    model = client.model().operation(op, inputs, [between])
    model.operation(Op.DEQUANTIZE, [between], [output()])
    assert model.finish().compile(device).run()[0].tolist() == [24, 27]


@each_device
@pytest.mark.parametrize(
    ("op", "inputs", "shape"),
    [
        (Op.CONV_2D, [floats(2, 3, 1, 1), floats(2), VALID, 1, 1, 0], (1, 0, 2, 2)),
        (Op.DEPTHWISE_CONV_2D, [floats(1, 1, 5, 1), floats(1), VALID, 2, 1, 1, 0], (1, 2, 0, 1)),
        (Op.AVERAGE_POOL_2D, [VALID, 1, 1, 3, 1, 0], (1, 2, 0, 1)),
        (Op.MAX_POOL_2D, [VALID, 1, 1, 5, 3, 0], (1, 0, 2**32 - 2, 1)),
    ],
)
def test_a_filter_larger_than_the_input_gives_nothing(capfd, device, op, inputs, shape):
    assert run(op, [floats(1, 2, 2, 1), *inputs], output(), device).shape == shape
    assert "that must be at least the filter's" in capfd.readouterr().err


def test_a_mistake_that_only_a_shape_shows_is_reported_once(client, capfd):
    image = tensor(counting(1, 2, 2, 1), F32, dims=(0, 0, 0, 1))
    model = client.model().operation(Op.MAX_POOL_2D, [image, VALID, 1, 1, 3, 1, 0], [output()])
    compilation = model.finish().compile()
    for batches in (1, 2):
        assert compilation.run(counting(batches, 2, 2, 1))[0].shape == (batches, 2, 0, 1)
    assert_warned_once(capfd, "has width 2", "the result is empty")


@each_device
@pytest.mark.parametrize("code", [0, 3, -1, tensor(7, Type.INT32)])
def test_an_unknown_padding_code_is_valid(capfd, device, code):
    inputs = [floats(1, 2, 3, 1), code, 1, 1, 2, 2, 0]
    assert run(Op.MAX_POOL_2D, inputs, output(), device).tolist() == [[[[5], [6]]]]
    if isinstance(code, int):
        assert_warned_once(capfd, f"(padding) is {code}", "it counts as VALID")


def spread(*parameters):
    """[1, 2] through the filter [1, 10, 100] at a stride of 2 reaches [1, 10, 102, 20, 200]."""
    filter = constant(np.reshape([1.0, 10, 100], (1, 1, 3, 1)))
    return [floats(1, 1, 2, 1), filter, constant([0.5]), *parameters, 2, 1, 0, False]


@each_device
@pytest.mark.parametrize(
    ("parameters", "expected"),
    [
        ([constant([1, 1, 6, 1]), VALID], [1, 10, 102, 20, 200]),
        ([constant([1, 1, 2, 1]), VALID], [1, 10, 102, 20, 200]),
        ([constant([1, 1, 8, 1]), SAME], [1, 10, 102, 20]),
        ([constant([1, 1, 1, 1]), SAME], [10, 102, 20]),
        ([1, -3, 0, 0], [10, 102, 20, 200, 0, 0, 0]),
        ([6, -3, 0, 0], [0, 0]),
    ],
)
def test_transposed_padding(capfd, device, parameters, expected):
    result = run(Op.TRANSPOSE_CONV_2D, spread(*parameters), output(), device)
    assert (result.ravel() - 0.5).tolist() == expected
    assert "as on Android" in capfd.readouterr().err


def test_a_transposed_output_cannot_be_empty():
    assert "(padding_right) is 4" in failure(Op.TRANSPOSE_CONV_2D, spread(1, 4, 0, 0))


@pytest.mark.parametrize(("code", "alpha"), [(F32, 0.0), (F16, np.float16(0))])
def test_elu_without_alpha_is_relu(code, alpha):
    result = run(Op.ELU, [tensor([-3, 90, np.inf], code), alpha], output(code))
    assert result.tolist() == [0, 90, np.inf]


@each_device
def test_int8_bilinear_rounds_as_on_android(device):
    image = halves(np.reshape([-9, -5, 3, 7], (1, 1, 4, 1)), I8)
    result = run(Op.RESIZE_BILINEAR, [image, 8, 1], output(I8, scale=0.5, zero_point=2), device)
    assert result.ravel().tolist() == [-8, -6, -4, 0, 3, 5, 7, 7]


@pytest.mark.parametrize("given", [c_type(U8, (2,), 1.0, 7), c_type(I8, (2,), 0.5, 2)])
@pytest.mark.parametrize("side", ["Input", "Output"])
def test_only_the_dimensions_of_a_given_type_count(client, capfd, side, given):
    model = client.model().operation(Op.RELU, [halves([0, 5])], [output(U8, (2,), 0.5, 2)])
    compilation = model.finish().compile()
    for _ in range(2):
        execution = compilation.execution().handle
        buffers = {"Input": np.uint8([0, 5]), "Output": np.zeros(2, np.uint8)}
        for name, array in buffers.items():
            type = given if name == side else None
            call(f"Execution_set{name}", execution, 0, type, client.address(array), 2)
        call("Execution_compute", execution)
        assert buffers["Output"].tolist() == [2, 5]
    assert_warned_once(capfd, f"{side.lower()} 0 is given as", "only the dimensions count")


@pytest.mark.parametrize(
    ("op", "operands", "out", "problem"),
    [
        (Op.SLICE, [[0] * 4, [1] * 4], Out(scale=3.0), "it must have scale 0.5"),
        (Op.MAX_POOL_2D, [VALID, 1, 1, 3, 1, 0], None, "at least the filter's width"),
        (Op.MAX_POOL_2D, [0, 1, 1, 1, 1, 0], None, "Padding.SAME or Padding.VALID"),
        (Op.PAD_V2, [[[0, 1]] * 4, 256], None, "it must be 0 to 255"),
    ],
)
def test_the_builder_refuses_them(op, operands, out, problem):
    builder = Builder()
    image = builder.input(np.uint8, (1, 2, 2, 1), scale=0.5)
    with pytest.raises(NnapiError, match=problem):
        builder.add(op, image, *operands, out=out)
