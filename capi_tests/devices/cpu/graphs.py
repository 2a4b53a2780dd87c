"""Graphs of the wider IR, run on nnapi-cpu alone and held against the reference."""

import os

import numpy as np

from nnapi_py.api.devices import find_devices
from nnapi_py.api.runner import Runner
from nnapi_py.builder import Builder, tensor_type
from nnapi_py.formats.model_file import ModelFile
from nnapi_py.ir.enums import Op
from nnapi_py.ir.graph import Dialect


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

    def arranged(self, array):
        """An input that arrives plain, with its axes reversed, or in blocks."""
        layout = self.pick("plain", "plain", "reversed", "blocked")
        if layout == "reversed":
            axes = list(range(array.ndim))[::-1]
            return self.add(Op.TRANSPOSE, self.given(array.T.copy()), axes)
        value = self.given(array)
        if layout == "blocked":
            image = self.add(Op.RESHAPE, value, [1, 1, -1, array.shape[-1]])
            pooled = self.add(Op.MAX_POOL_2D, image, 2, 1, 1, 1, 1, 0)
            value = self.add(Op.RESHAPE, pooled, array.shape)
        return value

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
        program = runner.compilation.executable.program(runner.job(self.arrays).bindings.sources)
        (stage,) = program.stages
        return [step.name for step in stage.plan.steps]


def cases(count):
    return map(Case, range(count * int(os.environ.get("CPU_TEST_ROUNDS", "1"))))
