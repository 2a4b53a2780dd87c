import math
from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose

from capi_tests.harness import omitted, output, run, tensor
from capi_tests.operations.cells import (
    BATCHES,
    INPUTS,
    NORMS,
    STATES,
    WEIGHTS,
    logistic,
    random_cell,
    sequence_by_hand,
)
from capi_tests.operations.common import assert_fails
from nnapi_py.ir.dtypes import ELEMENTS
from nnapi_py.ir.enums import Op, Type
from nnapi_py.operations.helpers import fixed_functions

UINT8, INT8 = Type.TENSOR_QUANT8_ASYMM, Type.TENSOR_QUANT8_ASYMM_SIGNED
INT16, INT32 = Type.TENSOR_QUANT16_SYMM, Type.TENSOR_INT32
X = np.random.RandomState(9).uniform(-1, 1, (BATCHES, INPUTS))
EVERY_INT16 = np.arange(-(2**15), 2**15)


def quantize(values, code, scale, zero_point=0):
    if values is None:
        return omitted(code, scale)
    bounds = np.iinfo(ELEMENTS[code].dtype)
    steps = np.clip(np.round(values / scale) + zero_point, bounds.min, bounds.max)
    return tensor(steps, code, scale, zero_point)


def like(*operands):
    return [output(o.code, scale=o.scale, zero_point=o.zero_point) for o in operands]


def plain_cell():
    cell, unit = random_cell(), (UINT8, 1 / 128, 128)
    return [
        quantize(X, *unit),
        *(quantize(cell[name], UINT8, 1 / 100, 110) for name in WEIGHTS[:8]),
        *(quantize(cell[name], INT32, 1 / 12800) for name in WEIGHTS[11:15]),
        quantize(cell["c"], INT16, 2**-11),
        quantize(cell["h"], *unit),
    ]


def test_16_bit_lstm_pairs_weights_and_vectors_in_crossed_order():
    operands, cell = plain_cell(), random_cell()
    for gate in "ifco":
        joined = np.hstack([cell["R" + gate], cell["W" + gate]])
        cell["W" + gate], cell["R" + gate] = joined[:, :INPUTS], joined[:, INPUTS:]
    _, h, c = sequence_by_hand(cell, [X])
    new_cell, result = run(Op.QUANTIZED_16BIT_LSTM, operands, like(*operands[13:]))
    assert_allclose(new_cell / 2**11, c, atol=0.01)
    assert_allclose(result / 128 - 1, h, atol=0.01)


@pytest.mark.parametrize(
    ("position", "change", "message"),
    [
        (0, {"zero_point": 0}, "it must have scale 0.0078125, zero point 128"),
        (6, {"zero_point": 0}, "like input 1 (input_to_input_weights)"),
        (10, {"scale": 1.0}, "(forget_gate_bias) has scale 1; it must have 7.8"),
        (13, {"scale": 1.0}, "(cell_state) has scale 1"),
    ],
)
def test_16_bit_lstm_has_fixed_scales(position, change, message):
    operands = plain_cell()
    results = like(*operands[13:])
    operands[position] = replace(operands[position], **change)
    assert_fails(Op.QUANTIZED_16BIT_LSTM, operands, results, message)


def integer_cell(clips=(0.0, 0.0), hidden=(0, 1 / 128), cell_scale=2**-12, **variant):
    cell = random_cell(**variant) | {"x": X}
    formats = {
        "x": (INT8, 1 / 100, -5),
        "h": (INT8, 1 / 128, 0),
        "c": (INT16, cell_scale),
        "W": (Type.TENSOR_QUANT8_SYMM, 1 / 127),
        "R": (Type.TENSOR_QUANT8_SYMM, 1 / 120),
        "P": (INT16, 2**-15),
        "N": (INT16, 2**-15),
        "B": (INT32, 2**-25 if variant.get("norm") else 1 / 12700),
        "Bp": (INT32, 1 / 127 / 128),
    }
    names = ["x", *WEIGHTS, *STATES, *NORMS]
    operands = [quantize(cell.get(name), *formats.get(name, formats[name[0]])) for name in names]
    return [*operands, *clips, *[2.0**-12] * 4, *hidden]


def integer_outputs(operands):
    return like(operands[18], operands[19], operands[18])


@pytest.mark.parametrize(
    "variant",
    [{}, {"cifg": True, "peephole": True}, {"projection": True}, {"norm": True, "peephole": True}],
)
def test_integer_lstm_follows_the_real_equations(variant):
    operands = integer_cell(**variant)
    state, cell, result = run(Op.QUANTIZED_LSTM, operands, integer_outputs(operands))
    _, h, c = sequence_by_hand(random_cell(**variant), [X])
    assert_allclose(cell / 2**12, c, atol=0.015)
    assert_allclose(result / 128, h.clip(-1, 1), atol=0.015)
    assert state.tolist() == result.tolist()


# The results are those of LiteRT 2.4.1's integer LSTM.
EXACT = [
    (
        {"norm": True, "projection": True},
        [-89, -62, -112, -32],
        [1138, 2417, -350, 748, 2660, 523, 1677, -920],
    ),
    (
        {"cifg": True, "peephole": True, "hidden": (9, 0.005), "cell_scale": 2**-9},
        [48, 26, 9, 49, -1, 21, -78, 38],
        [189, 73, 1, 225, -79, 59, -401, 100],
    ),
    (
        {"peephole": True, "projection": True, "norm": True, "hidden": (40, 0.003)},
        [29, 9, 29, 20],
        [465, -1030, 375, -1834, 1991, -2076, 1181, -2154],
    ),
    (
        {"projection": True, "clips": (0.5, 0.3), "cell_scale": 2**-15},
        [38, -1, 38, 30],
        [4344, 7527, -6652, 16120, 16384, 14817, 8379, 3061],
    ),
]


@pytest.mark.parametrize(("variant", "expected", "expected_cell"), EXACT)
def test_integer_lstm_is_exact(variant, expected, expected_cell):
    operands = integer_cell(**variant)
    _, cell, result = run(Op.QUANTIZED_LSTM, operands, integer_outputs(operands))
    assert (result.ravel().tolist(), cell.ravel().tolist()) == (expected, expected_cell)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"cell_scale": 0.001}, "(cell_state) has scale 0.001"),
        ({"cell_scale": 2**-8}, "a power of two, from 2^-15 to 2^-9"),
        ({"hidden": (128, 1.0)}, "(hidden_zero_point) is 128"),
        ({"hidden": (0, 0.0)}, "(hidden_scale) is 0"),
        ({"clips": (0.0, math.nan)}, "(projection_clip) is nan"),
    ],
)
def test_bad_integer_cells_fail(change, message):
    operands = integer_cell(**change)
    assert_fails(Op.QUANTIZED_LSTM, operands, integer_outputs(operands), message)


@pytest.mark.parametrize("bits", range(7))
def test_fixed_point_tanh_is_near_for_every_input(bits):
    expected = np.tanh(EVERY_INT16 / 2 ** (15 - bits))
    assert_allclose(fixed_functions.tanh(EVERY_INT16, bits) / 2**15, expected, atol=5e-4)


def test_fixed_point_logistic_is_near_for_every_input():
    result = fixed_functions.logistic(EVERY_INT16, 3)
    assert_allclose(result / 2**15, logistic(EVERY_INT16 / 2**12), atol=3e-4)


def test_fixed_point_inverse_square_root():
    values = np.geomspace(1, 2**31 - 1, 500).astype(np.int64)
    mantissa, shift = fixed_functions.inverse_sqrt(values)
    assert_allclose(mantissa * 2.0 ** (shift - 31), values**-0.5, rtol=1e-5)
