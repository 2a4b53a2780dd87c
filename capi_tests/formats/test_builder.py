import numpy as np
import pytest

from capi_tests.formats.comparing import noise
from capi_tests.formats.running import run
from nnapi_py.builder import Builder, Out, tensor_type
from nnapi_py.ir.enums import Fuse, Op, Padding, Type
from nnapi_py.ir.errors import NnapiError
from nnapi_py.ir.graph import Role
from nnapi_py.ir.operand_type import OperandType

FILTER = noise(4, 3, 3, 2)


@pytest.fixture
def b():
    return Builder()


def image(b, batch=1):
    return b.input(tensor_type("f4", (batch, 6, 6, 2)))


def bytes_in(b, scale=0.5):
    return b.input(tensor_type("u1", (1, 2), scale, 10))


def operands_of_last(graph):
    return [graph.operands[index] for index in graph.operations[-1].inputs]


def test_numbers_lists_and_arrays_take_the_type_of_their_slot(b):
    x = b.input(tensor_type("f2", (2,)))
    y = b.add(Op.MUL, b.add(Op.ADD, x, [1, 2]), other=np.float64(-0.5), activation=Fuse.RELU1)
    (result,) = run(b.finish([y]), np.array([-2, 3], "f2"))
    assert (result.dtype, result.tolist()) == (np.float16, [0.5, -1])


@pytest.mark.parametrize(
    ("settings", "count", "size"),
    [
        ({}, 7, 4),
        ({"padding": Padding.SAME, "nchw": False, "dilation_width": 1}, 7, 6),
        ({"padding_top": 1, "padding_left": 1}, 10, 5),
        ({"dilation_width": 2, "dilation_height": 2}, 10, 2),
        ({"padding_top": 1, "padding_left": 1, "dilation_width": 2, "dilation_height": 2}, 13, 3),
    ],
)
def test_the_shortest_form_that_fits_is_chosen(b, settings, count, size):
    y = b.add(Op.CONV_2D, image(b), filter=FILTER, **settings)
    operands = operands_of_last(b.finish([y]))
    assert (len(operands), y.shape) == (count, (1, size, size, 4))
    assert operands[2].value.tolist() == [0] * 4


def test_ten_positional_operands_are_told_apart_by_their_types(b):
    x = image(b)
    assert b.add(Op.CONV_2D, x, FILTER, None, 1, 1, 1, 1, 2, 2, 0).shape == (1, 3, 3, 4)
    assert b.add(Op.CONV_2D, x, FILTER, None, 2, 1, 1, 0, False, 2, 2).shape == (1, 2, 2, 4)


def test_a_depthwise_bias_has_the_filters_last_size(b):
    y = b.add(Op.DEPTHWISE_CONV_2D, image(b), noise(1, 3, 3, 6), depth_multiplier=3)
    assert operands_of_last(b.finish([y]))[2].type.dims == (6,)


@pytest.mark.parametrize("bias", [[8, -16], [1.0, -2.0], Builder.constant([8, -16])])
def test_a_quantised_bias_gets_its_scale(b, bias):
    weights = b.constant([[4, 0], [0, 8]], tensor_type("u1", scale=0.25))
    y = b.add(Op.FULLY_CONNECTED, bytes_in(b), weights, bias, out=Out(scale=1, zero_point=100))
    assert run(b.finish([y]), np.array([[16, 20]], "u1"))[0].tolist() == [[104, 108]]


def test_a_bias_follows_the_scale_of_each_channel(b):
    type = OperandType(Type.TENSOR_QUANT8_SYMM_PER_CHANNEL, channel_scales=(0.5, 0.125))
    x = b.input(tensor_type("i1", (1, 1, 1, 1), 0.5))
    y = b.add(
        Op.CONV_2D, x, b.constant(np.ones((2, 1, 1, 1), "i1"), type), [1.0, 1.0], out=Out(scale=1)
    )
    assert operands_of_last(b.finish([y]))[2].value.tolist() == [4, 16]


def test_quantisation_is_inferred_where_it_is_fixed(b):
    x = bytes_in(b)
    assert b.add(Op.RELU, x).type == x.type
    assert b.add(Op.CONCATENATION, x, x, axis=1).type == x.type._replace(dims=(1, 4))
    assert b.add(Op.PACK, [x, np.array([[1, 2]])], axis=0).type == x.type._replace(dims=(2, 1, 2))
    assert b.add(Op.TANH, x).type == tensor_type("u1", (1, 2), 1 / 128, 128)
    assert b.add(Op.DEQUANTIZE, x).type == tensor_type("f4", (1, 2))
    assert b.add(Op.LESS, x, x).type == tensor_type("?", (1, 2))


@pytest.mark.parametrize(
    ("op", "operands", "settings", "dims"),
    [
        (Op.CONV_2D, [FILTER], {"stride_width": 3}, (None, 4, 2, 4)),
        (Op.RESHAPE, [[-1, 72]], {}, (None, 72)),
        (Op.MEAN, [[0, 1]], {}, (6, 2)),
        (Op.TRANSPOSE, [], {}, (2, 6, 6, None)),
        (Op.STRIDED_SLICE, [[0] * 4, [5] * 4, [4] * 4], {}, (None, 2, 2, 1)),
        (Op.SQUEEZE, [], {}, None),
    ],
)
def test_an_unknown_batch_leaves_the_rest_known(b, op, operands, settings, dims):
    assert b.add(op, image(b, None), *operands, **settings).type.dims == dims


def test_several_outputs(b):
    x = b.input(tensor_type("f4", (2, 6)))
    assert [part.shape for part in b.add_all(Op.SPLIT, x, axis=1, num_splits=3)] == [(2, 2)] * 3
    values, indices = b.add_all(Op.TOPK_V2, x, k=2)
    assert (values.type, indices.type) == (tensor_type("f4", (2, 2)), tensor_type("i4", (2, 2)))


def test_an_omissible_operand_is_omitted(b):
    y = b.add(Op.SQUEEZE, image(b))
    assert (y.shape, operands_of_last(b.finish([y]))[1].role) == ((6, 6, 2), Role.OMITTED)


def test_a_loop_takes_graphs():
    counter = tensor_type("i4", (1,))
    condition, body, main = Builder(), Builder(), Builder()
    condition = condition.finish([condition.add(Op.LESS, condition.input(counter), 100)])
    body = body.finish([body.add(Op.MUL, body.input(counter), 3)])
    graph = main.finish([main.add(Op.WHILE, condition, body, main.input(counter))])
    assert run(graph, np.array([2], "i4"))[0].tolist() == [162]


def test_folding_computes_on_constants():
    b = Builder(folded_elements=100)
    assert b.add(Op.ADD, [1, 2], [3, 4]).data.tolist() == [4, 6]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda b: b.add(Op.CONV_2D, image(b)), r"operation 0 \(CONV_2D\): it needs filter"),
        (
            lambda b: b.add(Op.CONV_2D, image(b), FILTER, stride=2),
            "no operand 'stride'.*stride_width",
        ),
        (
            lambda b: b.add(Op.CONV_2D, image(b), FILTER, padding=Fuse.RELU),
            "must be Padding.SAME or",
        ),
        (lambda b: b.add(Op.CONV_2D, image(b), noise(4, 3, 3, 5)), r"input 1 \(filter\)"),
        (
            lambda b: b.add(Op.CONV_2D, image(b), FILTER, stride_width=1.5),
            "stride_width: it holds float",
        ),
        (lambda b: b.add(Op.RELU, image(b), 1), "too many operands; it takes input"),
        (
            lambda b: b.add(Op.SIN, bytes_in(b)),
            "input is TENSOR_QUANT8_ASYMM; it must be TENSOR_FLOAT32",
        ),
        (lambda b: b.add(Op.ADD, bytes_in(b), bytes_in(b)), "give its scale and zero point"),
        (
            lambda b: b.add(Op.ADD, bytes_in(b), [1, 2]),
            "other: it is TENSOR_QUANT8_ASYMM, so it needs a scale",
        ),
        (lambda b: b.add(Op.ADD, image(b), [[1], [2, 3]]), "other: it is not an array"),
        (lambda b: b.add(Op.ADD, image(b), []), "other: it is empty"),
        (lambda b: b.add(Op.CAST, image(b)), "give the type of its output"),
        (lambda b: b.add(Op.RESHAPE, image(b), [2**31]), "2147483648, which does not fit in int32"),
        (lambda b: b.add(Op.RELU, image(b), out=Out(dims=(3,))), r"declared as \[3\]"),
        (lambda b: b.add(Op.TOPK_V2, image(b), 1), "2 outputs; use add_all"),
        (lambda b: b.add(Op.RELU, image(Builder())), "a value of another model"),
    ],
)
def test_a_mistake_is_explained_and_changes_nothing(b, call, message):
    with pytest.raises(NnapiError, match=message):
        call(b)
    graph = b.finish([b.add(Op.RELU, image(b))])
    assert len(graph.operands) == len(graph.inputs) + 1
