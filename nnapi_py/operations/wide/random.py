"""Random numbers as TensorFlow and XLA draw them, so that a seed gives the same ones.

Philox and Threefry (Salmon et al., "Parallel random numbers: as easy as 1, 2, 3") turn a key and a
counter into a block of 32-bit words. A stream's `position` is the counter of its next block.
"""

import math
import secrets

import numpy as np

from nnapi_py.ir.dtypes import Array, Shape
from nnapi_py.ir.enums import Op, Type
from nnapi_py.operations.checks import require, require_shape
from nnapi_py.operations.definition import operation
from nnapi_py.operations.families.sampling import cumulative_weights
from nnapi_py.operations.rearranging import read_sizes
from nnapi_py.operations.signature import FLOATS, INTS, Data, Param, Scalar, Signature
from nnapi_py.operations.tensor import Tensor

_WORD = 2**32
_PHILOX_FACTORS = np.array([[0xD2511F53], [0xCD9E8D57]], np.uint64)
_PHILOX_KEY_STEPS = np.array([[0x9E3779B9], [0xBB67AE85]], np.uint32)
_THREEFRY_ROTATIONS = ((13, 15, 26, 6), (17, 29, 16, 24))
_THREEFRY_PARITY = 0x1BD11BDA
_SEEDING_KEY = 0x02461E29_3EC8F720  # TensorFlow's.
_SMALLEST_UNIFORM = np.float32(1e-7)  # So that it has a logarithm.
_STREAM = [Data(name, Type.TENSOR_INT64) for name in ("seeds", "position")]
_NEXT_POSITION = Data("next_position", Type.TENSOR_INT64)


def _halves(first: int, count: int = 1) -> Array:
    """[2, count]: the low and the high words of 64-bit numbers that count up."""
    numbers = np.arange(count, dtype=np.uint64) + np.uint64(first % _WORD**2)
    return numbers.view(np.uint32).reshape(-1, 2).T


def _philox(key: int, position: int, stream: int, blocks: int) -> Array:
    """Four words for each block."""
    words = np.vstack([_halves(position, blocks), _halves(stream).repeat(blocks, 1)])
    keys = _halves(key)
    for _ in range(10):
        products = (words[::2] * _PHILOX_FACTORS)[::-1]
        words[::2], words[1::2] = (products >> 32) ^ words[1::2] ^ keys, products % _WORD
        keys = keys + _PHILOX_KEY_STEPS
    return words.T.ravel()


def _threefry(key: int, position: int, blocks: int) -> Array:
    """Two words for each block."""
    low, high = _halves(key)
    keys = (low, high, low ^ high ^ _THREEFRY_PARITY)
    first, second = _halves(position, blocks) + _halves(key)
    for group in range(1, 6):
        for distance in _THREEFRY_ROTATIONS[(group - 1) % 2]:
            first = first + second
            second = (second << distance | second >> 32 - distance) ^ first
        first, second = first + keys[group % 3], second + keys[(group + 1) % 3] + group
    return np.stack([first, second], 1).ravel()


def _check_stream(seeds: Tensor, position: Tensor) -> None:
    require_shape(seeds, [2])
    require_shape(position, [])


def _draw(seeds: Tensor, position: Tensor, blocks: int) -> Array:
    key, stream = seeds.data.tolist() if seeds.data.any() else map(secrets.randbits, (64, 64))
    return _philox(key, position.data.item(), stream, blocks)


def _fractions(words: Array) -> Array:
    """From 0 to just below 1, in the 23 bits of a float's fraction."""
    return (words % 2**23).astype(np.float32) / 2**23


@operation(Op.STATELESS_RANDOM_UNIFORM)
class StatelessRandomUniform:
    """Draw numbers from 0 to just below 1. The same two seeds always give the same numbers."""

    signatures = (
        Signature(
            frozenset({Type.TENSOR_FLOAT32}),
            [Param("shape", INTS, run_rank=1), Data("seeds", INTS)],
            [Data("output")],
        ),
    )

    @staticmethod
    def shape(shape: Tensor, seeds: Tensor) -> Shape:
        require_shape(seeds, [2])
        return read_sizes(shape, minimum=0)

    @staticmethod
    def run(seeds: Tensor, output: Tensor) -> Array:
        first, second = seeds.data.astype(np.uint32).tolist()
        key, stream = _philox(_SEEDING_KEY, first, second, 1).view(np.uint64).tolist()
        words = _philox(key, 0, stream, -(-output.size // 4))
        return _fractions(words[: output.size]).reshape(output.shape)


@operation(Op.RANDOM_NUMBERS, foldable=False)
class RandomNumbers:
    """Draw from 0 to 1, or from the standard normal distribution. Seeds of 0 are fresh ones."""

    signatures = (
        Signature(
            frozenset({Type.TENSOR_FLOAT32}),
            [Param("shape", INTS), Scalar("normal", Type.BOOL), *_STREAM],
            [Data("output"), _NEXT_POSITION],
        ),
    )

    @staticmethod
    def shape(shape: Tensor, seeds: Tensor, position: Tensor) -> list[Shape]:
        _check_stream(seeds, position)
        return [read_sizes(shape, minimum=0), ()]

    @staticmethod
    def run(normal: bool, seeds: Tensor, position: Tensor, output: Tensor) -> list[Array]:
        blocks = -(-output.size // 4)
        numbers = _fractions(_draw(seeds, position, blocks))
        if normal:  # Box and Muller's method, which turns each pair into another.
            radii = np.sqrt(-2 * np.log(np.maximum(numbers[::2], _SMALLEST_UNIFORM)))
            angles = 2 * math.pi * numbers[1::2]
            numbers = np.stack([np.sin(angles) * radii, np.cos(angles) * radii], 1).ravel()
        return [numbers[: output.size].reshape(output.shape), position.data + blocks]


@operation(Op.RANDOM_CLASSES, foldable=False)
class RandomClasses:
    """RANDOM_MULTINOMIAL, from a stream that goes on from one run to the next."""

    signatures = (
        Signature(
            FLOATS,
            [Data("logits", run_rank=2), Scalar("samples", Type.INT32, minimum=0), *_STREAM],
            [Data("output", INTS), _NEXT_POSITION],
        ),
    )

    @staticmethod
    def shape(logits: Tensor, samples: int, seeds: Tensor, position: Tensor) -> list[Shape]:
        _check_stream(seeds, position)
        require(logits.shape[1] > 0, logits, "has no classes")
        return [(logits.shape[0], samples), ()]

    @staticmethod
    def run(logits: Tensor, seeds: Tensor, position: Tensor, output: Tensor) -> list[Array]:
        words = _draw(seeds, position, -(-output.size // 2))[: 2 * output.size].astype(np.float64)
        fractions = (words[::2] % 2**20 * _WORD + words[1::2]) / 2**52
        classes = np.empty(output.shape, np.int32)
        rows = zip(
            classes, cumulative_weights(logits), fractions.reshape(output.shape), strict=True
        )
        for drawn, totals, shares in rows:
            drawn[:] = np.searchsorted(totals, shares * totals[-1], "right")
        batches, samples = output.shape
        # TensorFlow reserves 512 blocks for each sample, and counts samples in fours.
        return [classes, position.data + batches * -(-samples // 4) * 4 * 512]


@operation(Op.RANDOM_BITS)
class RandomBits:
    """Draw integers. The state is the key, the position and, for Philox, perhaps a stream."""

    signatures = (
        Signature(
            frozenset({Type.TENSOR_UINT64}),
            [Data("state", run_rank=1), Param("shape", INTS), Scalar("threefry", Type.BOOL)],
            [
                Data("next_state"),
                Data("output", INTS | {Type[f"TENSOR_{t}"] for t in ("UINT32", "INT64", "UINT64")}),
            ],
        ),
    )

    @staticmethod
    def shape(state: Tensor, shape: Tensor, threefry: bool) -> list[Shape]:
        problem = f"has {state.size} elements; it must have 2, or for Philox 3"
        require(state.size in ((2,) if threefry else (2, 3)), state, problem)
        return [state.shape, read_sizes(shape, minimum=0)]

    @staticmethod
    def run(state: Tensor, threefry: bool, output: Tensor) -> list[Array]:
        key, position, *rest = state.data.tolist()
        count = output.size * output.dtype.itemsize // 4
        blocks = -(-count // (2 if threefry else 4))
        if threefry:
            words = _threefry(key, position, blocks)
        else:
            words = _philox(key, position, rest[0] if rest else key, blocks)
        following = np.array([key, (position + blocks) % _WORD**2, *rest], np.uint64)
        return [following, words[:count].view(output.dtype).reshape(output.shape)]
