"""Random operands, and the comparison with nnapi-reference."""

from dataclasses import replace

import numpy as np
import pytest

from capi_tests.harness import REFERENCE, Client, output, temporary, tensor
from nnapi_py.ir.dtypes import ELEMENTS
from nnapi_py.ir.enums import Op, Type

OPENCL = "nnapi-opencl"
FLOAT, INT32, BOOL8 = Type.TENSOR_FLOAT32, Type.TENSOR_INT32, Type.TENSOR_BOOL8
UINT8, INT8 = Type.TENSOR_QUANT8_ASYMM, Type.TENSOR_QUANT8_ASYMM_SIGNED
# Around the widths of vectors and tiles.
AWKWARD = (1, 2, 3, 4, 5, 7, 8, 9, 15, 16, 17, 32, 33, 48, 50)


def for_types(*codes):
    return pytest.mark.parametrize("code", codes, ids=lambda code: code.name)


class Draw:
    def __init__(self, seed=0):
        self.rng = np.random.default_rng(seed)

    def among(self, *choices):
        return choices[self.rng.integers(len(choices))]

    def number(self, low, high):
        return int(self.rng.integers(low, high, endpoint=True))

    def shape(self, rank=None):
        rank = rank or self.number(1, 4)
        return (*(self.number(1, 5) for _ in range(rank - 1)), self.among(*AWKWARD))

    def coding(self, code, spread=1.0):
        """A scale and a zero point under which the elements span about 5 times `spread`."""
        if code not in (UINT8, INT8):
            return 0.0, 0
        scale = float(np.float32(spread * self.rng.uniform(0.015, 0.025)))
        return scale, self.number(100, 156) - (128 if code is INT8 else 0)

    def tensor(self, code, shape, coding=None):
        if code is FLOAT:
            return tensor(self.rng.normal(size=shape))
        if code is BOOL8:
            return tensor(self.rng.choice([0, 0, 1, 2, 128, 255], shape), code)
        dtype = ELEMENTS[code].dtype
        values = self.rng.integers(np.iinfo(dtype).min, np.iinfo(dtype).max, shape, endpoint=True)
        return tensor(values, code, *(coding or self.coding(code)))

    def output(self, code, spread=1.0):
        return output(code, (), *self.coding(code, spread))

    def maybe_constant(self, operand):
        return replace(operand, role=self.among("input", "constant"))


def like(operand):
    return output(operand.code, (), operand.scale, operand.zero_point)


def assert_close(actual, expected, code, steps=1):
    assert actual.shape == expected.shape
    if code is FLOAT:
        largest = np.abs(expected[np.isfinite(expected)]).max(initial=0)
        np.testing.assert_allclose(actual, expected, rtol=0, atol=1e-5 * largest)
    else:
        allowed = steps if code in (UINT8, INT8) else 0
        np.testing.assert_allclose(actual.astype(int), expected.astype(int), rtol=0, atol=allowed)


def check_model(model, steps=1):
    assert all(model.supported(OPENCL))
    results = [model.compile(name).run() for name in (OPENCL, REFERENCE)]
    for actual, expected, operand in zip(*results, model.ends("output"), strict=True):
        assert_close(actual, expected, operand.code, steps)


def check(op, inputs, result, steps=1):
    with Client() as client:
        check_model(client.model().operation(op, inputs, [result]).finish(), steps)


def doubling_model(client, shape=(2, 5)):
    """x + x, the smallest model that has a tensor on either side."""
    x = tensor(np.arange(np.prod(shape), dtype=np.float32).reshape(shape))
    return client.model().operation(Op.ADD, [x, x, 0], [output(dims=shape)]).finish()


def summing_model(client, shape, additions):
    """x + x + ... + x, with a step for each addition."""
    model, x = client.model(), tensor(np.ones(shape))
    total = x
    for remaining in reversed(range(additions)):
        result = temporary(dims=shape) if remaining else output(dims=shape)
        model.operation(Op.ADD, [total, x, 0], [result])
        total = result
    return model.finish()
