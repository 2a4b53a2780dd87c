import numpy as np
import pytest

from capi_tests.harness import constant, tensor
from capi_tests.operations.common import F16, F32, I8, U8, check_moves, counting, failure, floats
from nnapi_py.ir.enums import Op

NO_PADDING = constant([[0, 0], [0, 0]])
# Two pixels of eight channels, and the 2 x 4 pixels of two channels that they stand for.
DEEP = counting(1, 1, 2, 8)
WIDE = [[[[1, 2], [3, 4], [9, 10], [11, 12]], [[5, 6], [7, 8], [13, 14], [15, 16]]]]
# Two images of 2 x 3, and the batch that blocks of 1 x 3 make of them.
IMAGES = counting(2, 2, 3, 1)
BATCH = np.reshape([[1, 4], [7, 10], [2, 5], [8, 11], [3, 6], [9, 12]], (6, 2, 1, 1))


@pytest.mark.parametrize(
    ("op", "image", "parameters", "expected"),
    [
        (Op.DEPTH_TO_SPACE, DEEP, [2], WIDE),
        (Op.SPACE_TO_DEPTH, WIDE, [2], DEEP),
        (Op.SPACE_TO_BATCH_ND, IMAGES, [constant([1, 3]), NO_PADDING], BATCH),
        (Op.BATCH_TO_SPACE_ND, BATCH, [tensor([1, 3])], IMAGES),
        (Op.BATCH_TO_SPACE_ND, counting(6, 1, 1, 1), [constant([2, 3])], counting(1, 2, 3, 1)),
    ],
)
def test_in_both_layouts(op, image, parameters, expected):
    check_moves(op, image, parameters, expected)
    image, expected = (np.moveaxis(np.array(nhwc), 3, 1) for nhwc in (image, expected))
    check_moves(op, image, [*parameters, True], expected)


@pytest.mark.parametrize(("types", "zero"), [([F32, F16], 0), ([U8, I8], 3)])
def test_space_to_batch_pads_with_the_zero_point(types, zero):
    parameters = [constant([2, 2]), tensor([[1, 0], [0, 1]])]
    expected = np.reshape([zero, zero, 9, zero], (4, 1, 1, 1))
    check_moves(Op.SPACE_TO_BATCH_ND, [[[[9]]]], parameters, expected, types)


@pytest.mark.parametrize(
    ("op", "parameters", "problem"),
    [
        (Op.DEPTH_TO_SPACE, [2], "is 2; 4 must divide the input's number of channels, 6"),
        (Op.DEPTH_TO_SPACE, [0], "input 1 (block_size) is 0; it must be at least 1"),
        (Op.SPACE_TO_DEPTH, [2], "is 2; 2 must divide the input's width, 3"),
        (Op.SPACE_TO_DEPTH, [3], "is 3; 3 must divide the input's height, 2"),
        (Op.BATCH_TO_SPACE_ND, [tensor([2, 2])], "4 must divide the input's batch size, 2"),
        (Op.BATCH_TO_SPACE_ND, [tensor([-1, -1])], "every entry must be at least 1"),
        (Op.BATCH_TO_SPACE_ND, [tensor([2])], "it must be [2]: a height and a width"),
        (Op.SPACE_TO_BATCH_ND, [tensor([2, 2]), NO_PADDING], "padded height and width, [2,3]"),
        (Op.CHANNEL_SHUFFLE, [4, -1], "4 must divide the input's size on axis 3, 6"),
    ],
)
def test_blocks_that_do_not_fit(op, parameters, problem):
    assert problem in failure(op, [floats(2, 2, 3, 6), *parameters])


def test_an_image_of_rank_3_fails_only_at_compute():
    assert "it must have rank 4" in failure(Op.DEPTH_TO_SPACE, [floats(1, 1, 4), 2])


def test_channel_shuffle():
    check_moves(Op.CHANNEL_SHUFFLE, counting(1, 6), [2, -1], [[1, 4, 2, 5, 3, 6]])
    check_moves(Op.CHANNEL_SHUFFLE, counting(6, 1), [3, 0], [[1], [3], [5], [2], [4], [6]])
