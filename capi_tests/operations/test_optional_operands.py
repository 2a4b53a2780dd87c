"""An optional scalar that is listed, but has no value, takes its default."""

import pytest

from capi_tests.harness import constant, omitted, output, run, tensor
from capi_tests.operations.common import failure, floats
from nnapi_py.ir.enums import Op, Type

BOOL, INT32 = Type.BOOL, Type.INT32
IMAGE, ROW = floats(1, 4, 4, 4), tensor([[-1.0]])
WINDOW = [1, 1, 1]  # SAME padding, and the strides.
BIAS = floats(4)
# The inputs that are needed, and then the type and the default of each optional one.
CASES = {
    Op.CONV_2D: (
        [IMAGE, floats(4, 2, 2, 4), BIAS, *WINDOW, 0],
        [(BOOL, False), (INT32, 1), (INT32, 1)],
    ),
    Op.DEPTHWISE_CONV_2D: (
        [IMAGE, floats(1, 2, 2, 4), BIAS, *WINDOW, 1, 0],
        [(BOOL, False), (INT32, 1), (INT32, 1)],
    ),
    Op.MAX_POOL_2D: ([IMAGE, *WINDOW, 2, 2, 0], [(BOOL, False)]),
    Op.DEPTH_TO_SPACE: ([IMAGE, 2], [(BOOL, False)]),
    Op.SOFTMAX: ([IMAGE, 1.0], [(INT32, -1)]),
    Op.L2_NORMALIZATION: ([IMAGE], [(INT32, -1)]),
    Op.RESIZE_BILINEAR: ([IMAGE, 3, 5], [(BOOL, False)] * 3),
    Op.RESIZE_NEAREST_NEIGHBOR: ([IMAGE, 3, 5, False], [(BOOL, False)] * 2),
}


@pytest.mark.parametrize("device", ["nnapi-reference", None])
@pytest.mark.parametrize("op", CASES, ids=lambda op: op.name)
def test_omitting_is_like_giving_the_default(op, device):
    needed, optional = CASES[op]
    given = run(op, [*needed, *(value for _, value in optional)], output(), device)
    left_out = run(op, [*needed, *(omitted(code) for code, _ in optional)], output(), device)
    assert left_out.tolist() == given.tolist()


@pytest.mark.parametrize(("op", "rank"), [(Op.RNN, []), (Op.SVDF, [1])])
def test_a_cell_without_an_activation_is_linear(op, rank):
    inputs = [ROW, constant([[2.0]]), constant([[1.0]]), constant([0.5]), constant([[0.0]])]
    _, result = run(op, [*inputs, *rank, omitted(INT32)], [output(), output()])
    assert result.tolist() == [[-1.5]]


def test_the_layout_is_needed_where_it_is_not_optional():
    message = failure(Op.RESIZE_NEAREST_NEIGHBOR, [IMAGE, 3, 5, omitted(BOOL)])
    assert "input 3 (nchw) is omitted; it needs a value" in message
