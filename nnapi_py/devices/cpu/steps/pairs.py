"""GEMMs that take their words in pairs, which suits layers with few output channels."""

import numpy as np

from nnapi_py.devices.cpu.steps.filters import padded
from nnapi_py.devices.cpu.target import Target
from nnapi_py.ir.dtypes import Array

_WORD = 4
_LONE_VECTOR_COST = 1.5  # Loads, not multiplications, limit a tile that is one vector wide.
_FOLDING_COST = 2.5  # For each block, in multiplications.


def halves_worth_using(target: Target, channels: int, words: int, pairs: int) -> int:
    """The number of half blocks, or 0 if single words are as fast."""
    halves, blocks = target.blocks(2 * channels), target.blocks(channels)
    if not target.has_paired_tile(halves):
        return 0
    paired = max(halves, _LONE_VECTOR_COST) * pairs + _FOLDING_COST * blocks
    return halves if paired < max(blocks, _LONE_VECTOR_COST) * words else 0


def find_pairs(offsets: list[int], is_float: bool) -> list[tuple[int, int, int]] | None:
    """The offset of each pair, and the indices of its words, with -1 for a word that is unwanted.

    An unwanted word gets weights of zero. A float might be infinite, and zero times that is NaN,
    so an odd one is paired with the word before it, which is then taken twice.
    """
    pairs, index = [], 0
    while index < len(offsets):
        offset = offsets[index]
        if offsets[index + 1 : index + 2] == [offset + _WORD]:
            pairs.append((offset, index, index + 1))
            index += 1
        elif not is_float:
            pairs.append((offset, index, -1))
        elif index and offsets[index - 1] == offset - _WORD:
            pairs.append((offset - _WORD, index - 1, index))
        else:
            return None
        index += 1
    return pairs


def pack_pairs(target: Target, words: Array, indices: Array, is_float: bool) -> Array:
    """From [channel, word] to [pair, channel, 2]."""
    if is_float:  # A word that is taken twice gets half of its weight each time.
        words = words.view(np.float32) / np.bincount(indices.ravel()).astype(np.float32)
    with_zeros = np.hstack([words, np.zeros_like(words[:, :1])])
    return padded(with_zeros, target.lanes // 2)[:, indices].swapaxes(0, 1)


def pair_bias(target: Target, bias: Array) -> Array:
    """It goes into the first lane of each two."""
    return padded(padded(bias, target.lanes // 2)[:, None], 2, axis=1)
