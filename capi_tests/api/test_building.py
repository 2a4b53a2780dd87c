import re
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from nnapi_py import Builder, Fuse, NnapiError, Op, Out, Padding, Port, Result, Type


def floats(*values):
    return np.array(values, np.float32)


def test_the_examples_in_the_manual_run():
    page = (Path(__file__).parents[2] / "docs" / "python.md").read_text()
    examples = re.findall(r"```python\n(.*?)```", page, re.DOTALL)
    runnable = [example for example in examples if "assert" in example]
    assert len(runnable) >= 4
    exec("\n".join(runnable), {})


def test_a_convolution_takes_keywords_and_infers_its_output():
    b = Builder()
    x = b.input(np.float32, (1, 4, 4, 1), name="image")
    window = {"padding": Padding.SAME, "stride_width": 2, "stride_height": 2}
    y = b.add(Op.CONV_2D, x, np.ones((1, 3, 3, 1)), [-5], **window, activation=Fuse.RELU)
    assert (y.dtype, y.shape) == (np.float32, (1, 2, 2, 1))
    model = b.finish(y, names=["sums"])
    assert model.inputs == (Port("image", np.dtype("f4"), (1, 4, 4, 1), 0, 0),)
    assert model.outputs == (Port("sums", np.dtype("f4"), (1, 2, 2, 1), 0, 0),)
    (result,) = model.compile()(np.ones((1, 4, 4, 1), np.float32))
    assert_allclose(result.ravel(), [4, 1, 1, 0], atol=1e-5)


def test_weights_with_a_scale_for_each_channel():
    b = Builder()
    x = b.input(np.int8, (1, 1, 1, 2), scale=0.5, zero_point=-1)
    weights = b.constant(np.int8([2, 2, 1, -1]).reshape(2, 1, 1, 2), scale=[0.5, 2])
    y = b.add(Op.CONV_2D, x, weights, [1.0, 0.0], out=Out(scale=0.25, zero_point=3))
    assert (y.dtype, y.scale, y.zero_point) == (np.int8, 0.25, 3)
    (result,) = b.finish(b.add(Op.DEQUANTIZE, y)).compile()(np.int8([[[[5, 1]]]]))
    assert_array_equal(result.ravel(), [3 + 1 + 1, 6 - 2])


def test_unknown_sizes_pass_through_and_are_given_at_each_call():
    b = Builder()
    y = b.add(Op.FULLY_CONNECTED, b.input(np.float32, (None, 2)), [[1, 10]])
    assert y.shape == (None, 1)
    compiled = b.finish(y).compile()
    for rows in (1, 3, 1):
        assert_array_equal(compiled(np.ones((rows, 2), np.float32))[0], [[11]] * rows)


def test_an_unknown_rank_and_a_scalar_input():
    b = Builder()
    x, axis = b.input(np.float32, None), b.input(np.int32, ())
    assert (x.shape, axis.shape) == (None, ())
    compiled = b.finish(b.add(Op.ARGMAX, x, axis)).compile()
    assert_array_equal(compiled([[1, 9], [5, 2], [7, 0]], 0)[0], [2, 0])
    assert_array_equal(compiled([[1, 9], [5, 2], [7, 0]], 1)[0], [1, 0, 0])


def test_several_outputs_keep_their_order_and_may_repeat_an_input():
    b = Builder()
    x = b.input(np.float32, (4,))
    values, indices = b.add_all(Op.TOPK_V2, x, k=2)
    results = b.finish(indices, x, values).compile()(floats(1, 8, 3, 5))
    assert [result.tolist() for result in results] == [[1, 3], [1, 8, 3, 5], [8, 5]]


def test_if_takes_finished_models():
    def branch(op):
        b = Builder()
        return b.finish(b.add(op, b.input(np.float32, (2,))))

    b = Builder()
    which, x = b.input(bool, (1,)), b.input(np.float32, (2,))
    compiled = b.finish(b.add(Op.IF, which, branch(Op.NEG), branch(Op.ABS), x)).compile()
    assert_array_equal(compiled([True], [1, -2])[0], [-1, 2])
    assert_array_equal(compiled([False], [1, -2])[0], [1, 2])


def test_a_choice_may_be_named():
    b = Builder()
    y = b.add(Op.MIRROR_PAD, b.input(np.int32, (3,)), [[1, 1]], mode="reflect")
    assert_array_equal(b.finish(y).compile()([1, 2, 3])[0], [2, 1, 2, 3, 2])


def test_arrays_are_copied():
    weights = np.ones(100, np.float32)
    b = Builder()
    y = b.add(Op.ADD, b.add(Op.ADD, b.input(np.float32, (100,)), weights), b.constant(weights))
    weights[:] = 7
    assert_array_equal(b.finish(y).compile()(np.zeros(100, np.float32))[0], np.full(100, 2))


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda b, x: b.input(np.float64, (1,)), "NNAPI has no float64 tensors"),
        (lambda b, x: b.input(np.float32, (-1, 3)), "or None if it is unknown"),
        (lambda b, x: b.input(np.float32, 3), "must be a sequence of sizes"),
        (lambda b, x: b.input(np.uint8, (1,)), "scale 0; it must be greater than 0"),
        (lambda b, x: b.input(np.uint8, (), scale=1), r"use the shape \(1,\)"),
        (lambda b, x: b.input(Type.INT32, (2,)), "INT32 is a scalar type"),
        (lambda b, x: b.input(np.float32, (1,), name="input_0"), "named 'input_0' already"),
        (lambda b, x: b.constant([300], np.uint8, scale=1), "300, which does not fit in uint8"),
        (lambda b, x: b.constant(np.int8([1, 2]), scale=[1, 2, 3]), "one for each index"),
        (lambda b, x: b.add("ADD", x, x), "must be a member of Op"),
        (lambda b, x: b.add(Op.ADD, x), "it needs other"),
        (lambda b, x: b.add(Op.ADD, x, [[1], [2, 3]]), "is not an array"),
        (lambda b, x: b.add(Op.ADD, x, x, fuse=1), "no operand 'fuse'.*activation"),
        (lambda b, x: b.add(Op.ADD, x, x, activation="gelu"), "'relu', 'relu1' or 'relu6'"),
        (lambda b, x: b.add(Op.ADD, x, floats(1, 2, 3)), r"ADD.*\[3\]"),
        (lambda b, x: b.add(Op.ADD, x, Builder().input("f4", [2])), "value of another model"),
        (lambda b, x: b.add(Op.CAST, x, out=np.int32), "it must be an Out"),
        (lambda b, x: b.add(Op.QUANTIZE, x), "give its scale"),
        (lambda b, x: b.add(Op.TOPK_V2, x, k=1), "use add_all"),
        (lambda b, x: b.finish(), "at least one output"),
        (lambda b, x: b.finish([x]), "one by one"),
        (lambda b, x: b.finish(x, names=["a", "b"]), "must list 1 name"),
    ],
)
def test_a_mistake_is_explained_and_changes_nothing(mistake, message):
    b = Builder()
    x = b.input(np.float32, (2,))
    with pytest.raises(NnapiError, match=message) as raised:
        mistake(b, x)
    assert raised.value.code is Result.BAD_DATA
    assert_array_equal(b.finish(b.add(Op.NEG, x)).compile()([1, 2])[0], [-1, -2])


def test_a_finished_builder_takes_no_more():
    b = Builder()
    x = b.input(np.float32, (2,))
    b.finish(b.add(Op.NEG, x))
    with pytest.raises(NnapiError, match="is finished") as raised:
        b.add(Op.ABS, x)
    assert raised.value.code is Result.BAD_STATE
