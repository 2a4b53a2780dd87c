"""Graphs of the wider IR, run on nnapi-cpu alone and held against the reference."""

import os

import numpy as np

from nnapi_py.api.devices import find_devices
from nnapi_py.api.runner import Runner
from nnapi_py.builder import Builder, tensor_type
from nnapi_py.formats.model_file import ModelFile
from nnapi_py.ir.enums import Op, Type
from nnapi_py.ir.graph import Dialect
from nnapi_py.ir.operand_type import OperandType
from nnapi_py.operations.rearranging import REALS

EDGES = (0.0, -0.0, 0.5, -0.5, 1.5, 2.5, 1e-40, 3e4, -3e4, 1e30, np.inf, -np.inf, np.nan)
_QUANTIZATIONS = {
    Type.TENSOR_QUANT8_ASYMM: (0.0625, 120),
    Type.TENSOR_QUANT8_ASYMM_SIGNED: (0.0625, -9),
    Type.TENSOR_QUANT8_SYMM: (0.0625, 0),
    Type.TENSOR_QUANT16_SYMM: (2**-10, 0),
}


def elements_of(code):
    return OperandType(code, None, *_QUANTIZATIONS.get(code, (0.0, 0)))


class Case:
    def __init__(self, seed=0, dialect=Dialect.LITERT):
        self.seed, self.random = seed, np.random.default_rng(seed)
        self.builder = Builder(dialect)
        self.add, self.constant = self.builder.add, self.builder.constant
        self.arrays = []
        self._file = None

    def pick(self, *choices):
        return choices[self.random.integers(len(choices))]

    def normal(self, *shape):
        return self.random.normal(0, 1, shape).astype(np.float32)

    def given(self, array, dims=None):
        self.arrays.append(array)
        declared = tensor_type(array.dtype.name, plain=True)
        return self.builder.input(declared._replace(dims=dims or array.shape))

    def shape(self, most_rank=4, least_rank=0):
        rank = self.pick(*range(least_rank, most_rank + 1))
        sizes = [self.pick(1, 2, 3, 5) for _ in range(rank - 1)] + [self.pick(1, 4, 19, 150)]
        return tuple(self.random.permutation(sizes[:rank]).tolist())

    def axis(self, shape):
        return self.pick(*range(len(shape)))

    def broadcasting_shapes(self, count):
        whole = self.shape()
        shapes = [tuple(self.pick(size, size, 1) for size in whole) for _ in range(count)]
        return [shape[self.pick(0, 0, 1) :] for shape in shapes]

    def elements(self, code, shape, edges=()):
        """With `edges`, a third of the floats are those, and of the integers their limits."""
        dtype = elements_of(code).dtype
        if dtype.kind in "fc":
            array = self.normal(*shape) * 3 + (1j * self.normal(*shape) if dtype.kind == "c" else 0)
        elif dtype.kind == "b":
            return self.random.integers(0, 2, shape).astype(dtype)
        else:
            low, high = np.iinfo(dtype).min, np.iinfo(dtype).max
            span = 9000 if code in _QUANTIZATIONS else 20
            array = self.random.integers(max(low, -span), min(high, span), shape, dtype, True)
            edges = edges and (low, low + 1, high, high - 1, 0, 1)
        with np.errstate(over="ignore"):
            array = np.array(array, dtype)
            rare = self.random.choice(np.array(edges or [0], dtype), shape)
        return np.where(self.random.random(shape) < 1 / 3, rare, array) if edges else array

    def holding(self, array, elements=None):
        """A constant, or an input that arrives plain, with its axes reversed, or in blocks."""
        array = np.asarray(array)
        elements = elements or tensor_type(array.dtype.name, plain=True)
        layout = self.pick("constant", "plain", "plain", "reversed", "blocked")
        if layout == "constant" and self.arrays:
            return self.constant(array, elements)
        if layout == "reversed" and array.ndim > 1 and elements.code is not Type.TENSOR_QUANT8_SYMM:
            self.arrays.append(array.T.copy())
            value = self.builder.input(elements._replace(dims=array.T.shape))
            return self.add(Op.TRANSPOSE, value, list(range(array.ndim))[::-1])
        self.arrays.append(array)
        value = self.builder.input(elements._replace(dims=array.shape))
        blocks = layout == "blocked" and array.ndim and elements.code in REALS
        return self._in_blocks(value) if blocks else value

    def tensor(self, code, shape, edges=()):
        return self.holding(self.elements(code, shape, edges), elements_of(code))

    def indices(self, sizes, shape):
        return self.holding(self.random.integers(0, sizes, shape, np.int32))

    def _in_blocks(self, value):
        image = self.add(Op.RESHAPE, value, [1, 1, -1, value.shape[-1]])
        pooled = self.add(Op.MAX_POOL_2D, image, 2, 1, 1, 1, 1, 0)
        return self.add(Op.RESHAPE, pooled, value.shape)

    def arranged(self, array):
        """An input that arrives plain, with its axes reversed, or in blocks."""
        layout = self.pick("plain", "plain", "reversed", "blocked")
        if layout == "reversed":
            axes = list(range(array.ndim))[::-1]
            return self.add(Op.TRANSPOSE, self.given(array.T.copy()), axes)
        value = self.given(array)
        return self._in_blocks(value) if layout == "blocked" else value

    def runner(self, device, *results):
        self._file = self._file or ModelFile.of(self.builder.finish(results))
        return Runner(self._file, find_devices(device))

    def check(self, *results, tolerance=1e-5):
        """Returns the names of the steps."""
        runner = self.runner("nnapi-cpu", *results)
        wanted = self.runner("nnapi-reference").run(self.arrays)
        for actual, expected in zip(runner.run(self.arrays), wanted, strict=True):
            largest = np.abs(expected[np.isfinite(expected)]).max(initial=0)
            message = f"seed {self.seed}"
            np.testing.assert_allclose(actual, expected, 0, tolerance * largest, err_msg=message)
        program = runner.compilation.executable.pipeline(runner.job(self.arrays).bindings.sources)
        (stage,) = program.stages
        return [step.name for step in stage.plan.steps]

    def check_each(self, *results, steps=1, tolerance=1):
        """Element by element. `steps` is for quantised ones, and `tolerance` scales the rest."""
        found = self.runner("nnapi-cpu", *results).run(self.arrays)
        wanted = self.runner("nnapi-reference").run(self.arrays)
        for value, actual, expected in zip(results, found, wanted, strict=True):
            message = f"seed {self.seed}, {value}"
            if expected.dtype.kind in "fc" and steps:
                limits = np.finfo(expected.dtype)
                share = tolerance * max(1e-5, limits.eps)
                np.testing.assert_allclose(actual, expected, share, share / 4, err_msg=message)
            elif value.quantized:
                np.testing.assert_allclose(actual.astype(int), expected, 0, steps, err_msg=message)
            else:
                np.testing.assert_array_equal(actual, expected, message, strict=True)


def cases(count, start=0):
    return map(Case, range(start, start + count * int(os.environ.get("CPU_TEST_ROUNDS", "1"))))
