"""Model_finish warns of a mistake in the sizes that it knows, and of nothing else."""

from dataclasses import replace

import numpy as np
import pytest

from capi_tests.harness import REFERENCE, constant, omitted, output, refused, run, tensor
from capi_tests.operations.common import BOOL8, I32, floats
from nnapi_py.ir.enums import Op, Result


def unknown(*dims):
    """An input whose sizes that are 0 here turn out to be 2."""
    return replace(floats(*(size or 2 for size in dims)), dims=dims)


def ones(*shape):
    return constant(np.ones(shape))


VALID = [2, 1, 1, 0]  # With the strides and the activation.
MISTAKES = [
    (Op.RELU, [unknown(0, 3)], (0, 4), "is declared as [?,4], but the operation gives [?,3]"),
    (Op.RELU, [unknown(0, 0)], (0,), "is declared as [?], but the operation gives [?,?]"),
    (Op.ADD, [unknown(0, 3), unknown(0, 4), 0], (), "[?,4], which does not broadcast with [?,3]"),
    (Op.ADD, [unknown(0, 1), floats(2, 5), 0], (3, 5), "the operation gives [2,5]"),
    (Op.SOFTMAX, [unknown(0, 3), 1.0], (0, 1), "the operation gives [?,3]"),
    (Op.CONCATENATION, [unknown(0, 3), unknown(0, 4), 0], (), "it must be [?,3], like input 0"),
    (Op.CONCATENATION, [unknown(0, 3), unknown(0, 4), 1], (0, 6), "the operation gives [?,7]"),
    (Op.FULLY_CONNECTED, [unknown(0, 3), ones(4, 3), ones(4), 0], (0, 3), "gives [?,4]"),
    (Op.TRANSPOSE, [unknown(0, 3), constant([1, 0])], (0, 3, 1), "the operation gives [3,?]"),
    (
        Op.SPACE_TO_BATCH_ND,
        [unknown(1, 0, 4, 0), constant([2, 2]), constant([[0, 0], [0, 0]]), False],
        (0, 0, 3, 0),
        "the operation gives [4,?,2,?]",
    ),
    (
        Op.ROI_POOLING,
        [unknown(0, 0, 0, 3), ones(1, 4), constant([1]), 2, 2, 1.0, 1.0, False],
        (0, 0, 0, 4),
        "the operation gives [1,2,2,3]",
    ),
    (
        Op.CONV_2D,
        [unknown(0, 0, 0, 3), ones(1, 1, 1, 2), ones(1), *VALID],
        (),
        "(filter) has shape [1,1,1,2]; it must be [1,1,1,3]",
    ),
    (
        Op.CONV_2D,
        [unknown(0, 1, 4, 5), ones(6, 3, 3, 1), ones(6), *VALID, True],
        (0, 6, 4, 5),
        "the operation gives [?,6,2,3]",
    ),
    (
        Op.RNN,
        [unknown(0, 3), ones(4, 2), ones(4, 4), ones(4), unknown(0, 4), 0],
        None,
        "(weights) has shape [4,2]; it must be [4,3]",
    ),
]


@pytest.mark.parametrize(("op", "inputs", "dims", "problem"), MISTAKES)
def test_a_mistake_that_no_size_can_mend_is_a_warning(client, capfd, op, inputs, dims, problem):
    outputs = [output(), output()] if dims is None else [output(dims=dims)]
    model = client.model().operation(op, inputs, outputs).finish()
    assert problem in capfd.readouterr().err
    assert refused(model.compile(REFERENCE).run).code is Result.OP_FAILED


@pytest.mark.parametrize(
    ("op", "inputs", "result"),
    [
        (Op.ADD, [unknown(0, 1), floats(1, 3), 0], output(dims=(2, 3))),
        (Op.LESS, [unknown(0), floats(2)], output(BOOL8, (2,))),
        (Op.RESHAPE, [unknown(0, 0, 77), constant([28, 11])], output(dims=(28, 11))),
        (Op.SQUEEZE, [replace(floats(1, 3), dims=(0, 3)), constant([0])], output(dims=(3,))),
        (Op.GATHER, [unknown(0, 3), 0, constant([1])], output(dims=(1, 3))),
        (Op.ARGMAX, [unknown(0, 3), 1], output(I32, (2,))),
        (Op.RESIZE_BILINEAR, [unknown(1, 0, 0, 1), 1.5, 2.0], output(dims=(1, 4, 3, 1))),
        (
            Op.ROI_ALIGN,
            [unknown(0, 0, 0, 1), ones(1, 4), constant([1]), 1, 1, 1.0, 1.0, 0, 0, False],
            output(dims=(1, 1, 1, 1)),
        ),
        (Op.LSH_PROJECTION, [unknown(0, 3), floats(2), omitted(), 3], output(I32, (2,))),
        (Op.SLICE, [unknown(0), constant([1]), tensor([1])], output(dims=(1,))),
    ],
)
def test_what_some_size_makes_right_is_no_warning(capfd, op, inputs, result):
    assert run(op, inputs, result).shape == result.dims
    assert capfd.readouterr().err == ""
