"""Large outputs are computed in pieces: with the same values, and in little more memory."""

import tracemalloc

import numpy as np
import pytest

from capi_tests.harness import REFERENCE, call, constant, output, run, tensor
from capi_tests.operations.common import F16, F32, I8, I32, U8
from nnapi_py.ir.enums import Op, Type
from nnapi_py.operations import evaluation, piecewise


def noise(*shape, code=U8):
    values = np.random.default_rng(shape).integers(0, 256, shape)
    return tensor(values, U8, 0.25, 128) if code is U8 else tensor(values / 64, code)


def steps(*dims):
    return output(U8, dims, 0.25, 128)


def sums(*dims):
    return output(U8, dims, 16.0, 128)


def cases(side):
    """Small inputs that give an output of side * side * 2 elements."""
    column, row, image = noise(side, 1, 2), noise(side, 1), noise(1, 3, 4, 2)
    table, picture = (side, side, 2), (1, side, side, 2)
    halves = [noise(side, 1, 2, code=F16), noise(side, 1, code=F16)]
    box = [tensor([[1, 3, 30, 20]], Type.TENSOR_QUANT16_ASYMM, 0.125), constant([0])]
    # The paddings, the strides, the filter and the activation.
    window = [side - 4, side - 4, side - 3, side - 3, 1, 1, side - 3, side - 2, 0]
    bias = constant([-7, 9], I32, 0.0625)
    # The paddings, the strides, then after the activation the layout and the dilations.
    spaced = [side - 4, side - 4, side - 3, side - 3, 1, 1], [0, False, side - 4, side - 3]
    # The paddings, the strides, the activation and the layout.
    spread = [1, 0, 0, 1, side - 1, side - 1, 0, False]
    signed = [tensor(noise(2, side, 1).value >> 1, I8, 0.25) for _ in range(2)]
    return {
        Op.CONV_2D: ([image, noise(2, 2, 2, 2), bias, *spaced[0], *spaced[1]], sums(*picture)),
        Op.DEPTHWISE_CONV_2D: (
            [image, noise(1, 2, 2, 2), bias, *spaced[0], 1, *spaced[1]],
            sums(*picture),
        ),
        Op.TRANSPOSE_CONV_2D: (
            [noise(1, 2, 2, 1), noise(2, 2, 2, 1), bias, *spread],
            sums(*picture),
        ),
        Op.FULLY_CONNECTED: (
            [noise(2 * side, 1), row, constant([3] * side, I32, 0.0625), 0],
            sums(2 * side, side),
        ),
        Op.BATCH_MATMUL: ([*signed, False, True], output(I8, (2, side, side), 8.0)),
        Op.ADD: ([column, row, 1], steps(*table)),
        Op.MUL: ([column, row, 0], steps(*table)),
        Op.PRELU: ([column, row], steps(*table)),
        Op.MAXIMUM: ([column, row], steps(*table)),
        Op.POW: (halves, output(F16, table)),
        Op.AVERAGE_POOL_2D: ([image, *window], steps(*picture)),
        Op.MAX_POOL_2D: ([image, *window], steps(*picture)),
        Op.L2_POOL_2D: ([noise(1, 3, 4, 2, code=F16), *window], output(F16, picture)),
        Op.RESIZE_BILINEAR: ([image, side, side], steps(*picture)),
        Op.RESIZE_NEAREST_NEIGHBOR: ([image, side, side, False], steps(*picture)),
        Op.ROI_ALIGN: ([image, *box, side, side, 1.0, 1.0, 2, 2, False], steps(*picture)),
        Op.ROI_POOLING: ([image, *box, side, side, 1.0, 1.0, False], steps(*picture)),
        Op.RANDOM_MULTINOMIAL: (
            [noise(2, 5, code=F32), side * side, constant([1, 2])],
            output(I32, (2, side * side)),
        ),
    }


def use_pieces_of(monkeypatch, elements):
    monkeypatch.setattr(piecewise, "_ROWS_FACTOR", 1)
    for module in (piecewise, evaluation):
        monkeypatch.setattr(module, "PIECE_ELEMENTS", elements)


OPS = pytest.mark.parametrize("op", cases(7), ids=lambda op: op.name)


@OPS
@pytest.mark.parametrize("elements", [1, 5, 30])
def test_the_size_of_a_piece_changes_no_value(monkeypatch, op, elements):
    whole = run(op, *cases(7)[op])
    use_pieces_of(monkeypatch, elements)
    np.testing.assert_array_equal(run(op, *cases(7)[op]), whole)


@pytest.mark.parametrize("axis", [0, 1])
def test_each_piece_has_the_scales_of_its_own_channels(axis):
    side = 512
    assert side * side > piecewise.PIECE_ELEMENTS
    scales = np.arange(1, side + 1)
    per_channel = {"channel_scales": tuple(scales), "channel_dim": axis}
    ones = tensor(np.ones((side, side)), Type.TENSOR_QUANT8_SYMM_PER_CHANNEL, **per_channel)
    result = run(Op.DEQUANTIZE, [ones], output(F32, (side, side)))
    assert (result.swapaxes(axis, 1) == scales).all()


@OPS
def test_working_copies_are_small_beside_a_large_output(client, monkeypatch, op):
    use_pieces_of(monkeypatch, 2**13)  # So that a smaller output will do.
    inputs, result = cases(1000)[op]
    model = client.model().operation(op, inputs, [result]).finish()
    execution = model.compile(REFERENCE).execution().bind()
    tracemalloc.start()
    try:
        call("Execution_compute", execution.handle)
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert peak < 2 * execution.buffers[0].nbytes
