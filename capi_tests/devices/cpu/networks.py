"""Small random networks, run on nnapi-cpu and held against the reference."""

import math
import os
from dataclasses import replace

import numpy as np
import pytest

from capi_tests.harness import REFERENCE, Client, constant, temporary, tensor
from nnapi_py.ir.enums import Op, Type

CPU = "nnapi-cpu"
KINDS = ("float32", "uint8", "int8")
CHANNELS = (1, 2, 3, 4, 5, 8, 12, 16, 17, 24, 32, 33, 48, 50, 67)
each_kind = pytest.mark.parametrize("kind", KINDS)


def ints(*values):
    return constant(np.array(values, np.int32))


class Network:
    """Operations are recorded with unknown output shapes, which the library works out."""

    def __init__(self, kind="float32", seed=0):
        self.kind, self.seed = kind, seed
        self.quantized = kind.endswith("int8")
        self.random = np.random.default_rng([seed, *kind.encode()])
        self.operations = []

    def pick(self, *choices):
        return choices[self.random.integers(len(choices))]

    def between(self, low, high):
        return int(self.random.integers(low, high + 1))

    def quantization(self, scale=0.05):
        """Values then lie within about 128 times the scale of zero."""
        if not self.quantized:
            return {}
        middle = 128 if self.kind == "uint8" else 0
        scale = float(np.float32(scale * self.random.uniform(0.7, 1.4)))
        return {"scale": scale, "zero_point": middle + self.between(-40, 40)}

    def values(self, shape):
        if not self.quantized:
            return self.random.normal(0, 3, shape).astype(self.kind)
        bounds = np.iinfo(self.kind)
        return self.random.integers(bounds.min, bounds.max + 1, shape).astype(self.kind)

    def input(self, shape, **quantization):
        return tensor(self.values(shape), **(quantization or self.quantization()))

    def constant(self, shape):
        return replace(self.input(shape), role="constant")

    def add(self, op, *inputs, like=None, code=None, **quantization):
        """The result has the type of `like`, or else of the first input, but for what is given."""
        like = like or inputs[0]
        own = {} if code else {"scale": like.scale, "zero_point": like.zero_point}
        result = temporary(code or like.code, **(own | quantization))
        self.operations.append((op, inputs, [result]))
        return result

    def weights(self, image, shape, channel_axis=0, variable=False, per_channel=None):
        """A filter, a bias, and a quantisation for the output that leaves most of it unclamped."""
        channels = shape[channel_axis]
        spread = math.sqrt(math.prod(shape) / channels)
        role = "input" if variable else "constant"
        if not self.quantized:
            made = tensor(self.values(shape) / (3 * spread)), tensor(self.values([channels]))
            return *(replace(each, role=role) for each in made), {}
        bias = self.random.integers(-5000, 5000, channels).astype(np.int32)
        if self.pick(False, not variable) if per_channel is None else per_channel:
            scales = tuple(self.random.uniform(0.005, 0.02, channels))
            values = self.random.integers(-127, 128, shape).astype(np.int8)
            code = Type.TENSOR_QUANT8_SYMM_PER_CHANNEL
            made = (
                tensor(values, code, channel_scales=scales, channel_dim=channel_axis),
                tensor(bias),
            )
        else:
            weights = self.input(shape, **self.quantization(0.01))
            made = weights, tensor(bias, scale=image.scale * weights.scale)
        return *(replace(each, role=role) for each in made), self.quantization(0.08 * spread)

    def arranged(self, shape, **quantization):
        """An input that reaches its reader in one of the layouts that a tensor can have."""
        if len(shape) > 4:
            return self.input(shape, **quantization)
        cuts = [self.pick((0, 0), (0, 0), (0, 0), (3, 0), (0, 2), (16, 1)) for _ in shape]
        cuts = cuts if self.pick(True, False, False) else [(0, 0)] * len(shape)
        whole = [size + sum(cut) for size, cut in zip(shape, cuts, strict=True)]
        if math.prod(whole) > 200_000:
            cuts, whole = [(0, 0)] * len(shape), list(shape)
        axes = list(range(len(shape)))
        if self.pick(True, False, False):
            self.random.shuffle(axes)
        stored = [whole[axis] for axis in axes]
        value = self.input(stored, **quantization)
        if self.pick(True, True, False):
            value = self.add(Op.RESHAPE, value, ints(*[1] * (4 - len(shape)), *stored))
            value = self.add(Op.RESHAPE, self.in_blocks(value), ints(*stored))
        value = self.add(Op.TRANSPOSE, value, ints(*np.argsort(axes)))
        return self.add(Op.SLICE, value, ints(*(cut[0] for cut in cuts)), ints(*shape))

    def image(self, shape, nchw):
        return self.arranged([shape[0], shape[3], *shape[1:3]] if nchw else shape)

    def in_blocks(self, image):
        """The same values, from a kernel that writes the blocked layout."""
        return self.add(Op.MAX_POOL_2D, image, 2, 1, 1, 1, 1, 0)

    def model(self, client, results):
        ends = {id(result): replace(result, role="output") for result in results}
        model = client.model()
        for op, inputs, outputs in self.operations:
            model.operation(op, *([ends.get(id(o), o) for o in side] for side in (inputs, outputs)))
        return model.finish()

    def run(self, device, *results):
        with Client() as client:
            return self.model(client, results).compile(device).run()

    def check(self, *results, tolerance=1e-5, steps=1):
        """The tolerance is a share of the largest expected magnitude."""
        with Client() as client:
            model = self.model(client, results)
            pairs = zip(model.compile(CPU).run(), model.compile(REFERENCE).run(), strict=True)
        for actual, expected in pairs:
            allowed = steps if expected.itemsize == 1 else 0
            if expected.dtype.kind == "f":
                share = max(tolerance, np.finfo(expected.dtype).eps) if tolerance else 0
                allowed = share * np.abs(expected[np.isfinite(expected)]).max(initial=0)
            assert actual.shape == expected.shape
            np.testing.assert_allclose(
                actual.astype(float),
                expected.astype(float),
                0,
                allowed,
                err_msg=f"seed {self.seed}",
            )

    def check_exactly(self, *results):
        self.check(*results, tolerance=0, steps=0)


def networks(kind, count):
    """CPU_TEST_ROUNDS multiplies the number, for a longer search."""
    rounds = int(os.environ.get("CPU_TEST_ROUNDS", "1"))
    return (Network(kind, seed) for seed in range(count * rounds))
