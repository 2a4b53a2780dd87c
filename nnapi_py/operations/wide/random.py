"""Random numbers that a seed fixes, as TensorFlow draws them."""

from collections.abc import Sequence

import numpy as np

from nnapi_py.ir.dtypes import Array, Shape
from nnapi_py.ir.enums import Op, Type
from nnapi_py.operations.checks import require_shape
from nnapi_py.operations.definition import operation
from nnapi_py.operations.rearranging import read_sizes
from nnapi_py.operations.signature import INTS, Data, Param, Signature
from nnapi_py.operations.tensor import Tensor

# Philox4x32-10, from Salmon and others, "Parallel random numbers: as easy as 1, 2, 3" (2011).
_MULTIPLIERS = np.uint64(0xD2511F53), np.uint64(0xCD9E8D57)
_KEY_STEPS = np.array([0x9E3779B9, 0xBB67AE85], np.uint32)
_ROUNDS = 10
_SEEDING_KEY = np.array([0x3EC8F720, 0x02461E29], np.uint32)  # TensorFlow's.
_FRACTION_BITS = 23
_BLOCKS_AT_ONCE = 2**16


def _philox(counter: Sequence[Array], key: Array) -> Array:
    """Four uint32 words, along a last axis, for each counter of four such words."""
    a, b, c, d = np.broadcast_arrays(*counter)
    for _ in range(_ROUNDS):
        first, second = a.astype(np.uint64) * _MULTIPLIERS[0], c.astype(np.uint64) * _MULTIPLIERS[1]
        a, c = (second >> 32) ^ b ^ key[0], (first >> 32) ^ d ^ key[1]
        b, d = second.astype(np.uint32), first.astype(np.uint32)
        key = key + _KEY_STEPS
    return np.stack([a, b, c, d], -1).astype(np.uint32)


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
        words, zero = seeds.data.astype(np.uint32), np.zeros(1, np.uint32)
        (mixed,) = _philox([words[:1], zero, words[1:], zero], _SEEDING_KEY)
        blocks = np.empty((-(-output.size // 4), 4), np.float32)
        for start in range(0, len(blocks), _BLOCKS_AT_ONCE):
            counts = np.arange(start, min(start + _BLOCKS_AT_ONCE, len(blocks)), dtype=np.uint32)
            bits = _philox([counts, zero, mixed[2:3], mixed[3:]], mixed[:2])
            blocks[start : start + len(counts)] = bits % 2**_FRACTION_BITS / 2**_FRACTION_BITS
        return blocks.ravel()[: output.size].reshape(output.shape)
