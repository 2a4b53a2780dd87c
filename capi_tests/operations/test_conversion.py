import math

import pytest

from capi_tests.harness import output, run, tensor
from capi_tests.operations.common import BOOL8, F16, F32, I8, I32, U8, floats, rejection
from nnapi_py.ir.enums import Op, Type


@pytest.mark.parametrize("source", [F32, F16])
@pytest.mark.parametrize(
    ("code", "expected"), [(U8, [0, 9, 11, 13, 255, 10]), (I8, [-128, 9, 11, 13, 127, 10])]
)
def test_quantize_rounds_halves_away_from_zero_and_saturates(source, code, expected):
    values = tensor([-math.inf, -0.25, 0.25, 1.25, 60000, math.nan], source)
    assert run(Op.QUANTIZE, [values], output(code, (), 0.5, 10)).tolist() == expected


@pytest.mark.parametrize("target", [F32, F16])
@pytest.mark.parametrize(
    ("values", "expected"),
    [
        (tensor([0, 255], U8, 0.5, 3), [-1.5, 126]),
        (tensor([-128, 127], I8, 0.5, 127), [-127.5, 0]),
        (tensor([-128, 127], Type.TENSOR_QUANT8_SYMM, 0.5), [-64, 63.5]),
    ],
)
def test_dequantize(values, expected, target):
    assert run(Op.DEQUANTIZE, [values], output(target)).tolist() == expected


@pytest.mark.parametrize(("dim", "expected"), [(0, [[1, 2], [30, 40]]), (1, [[1, 20], [3, 40]])])
def test_dequantize_along_any_dimension(dim, expected):
    code = Type.TENSOR_QUANT8_SYMM_PER_CHANNEL
    values = tensor([[1, 2], [3, 4]], code, channel_scales=(1.0, 10.0), channel_dim=dim)
    assert run(Op.DEQUANTIZE, [values], output()).tolist() == expected


@pytest.mark.parametrize(
    ("values", "target", "expected"),
    [
        (
            tensor([-1.9, 1.9, 3e9, -math.inf, math.nan]),
            output(I32),
            [-1, 1, 2**31 - 1, -(2**31), 0],
        ),
        (tensor([-1.9, 1.9, 300], F16), output(U8, (), 0.5, 7), [0, 1, 255]),
        (tensor([-1, 5, 256]), output(U8, (), 0.5, 7), [0, 5, 255]),
        (tensor([2**24 + 1]), output(I32), [2**24 + 1]),
        (tensor([3, 70000]), output(F16), [3, math.inf]),
        (tensor([0.1, 1e6]), output(F16), [1638 / 16384, math.inf]),
        (tensor([0, 255], U8, 0.5, 7), output(F32), [0, 255]),
        (tensor([0, 255], U8, 0.5, 7), output(U8, (), 2.0, 1), [0, 255]),
        (tensor([-128, 127], I8, 0.5, 7), output(I8, (), 0.5, 7), [-128, 127]),
        (tensor([0, 1, 9], BOOL8), output(BOOL8), [0, 1, 1]),
    ],
)
def test_cast_ignores_scales_and_saturates(values, target, expected):
    assert run(Op.CAST, [values], target).tolist() == expected


def test_cast_keeps_the_shape():
    message = rejection(Op.CAST, [floats(2, 3)], output(I32, [6]))
    assert "output 0 has shape [6]; it must be [2,3], like the input" in message


def test_later_types_cast_only_to_themselves():
    message = rejection(Op.CAST, [tensor([1], I8, 1.0)], output(F32))
    assert "output 0 has type TENSOR_FLOAT32; it must be TENSOR_QUANT8_ASYMM_SIGNED" in message
