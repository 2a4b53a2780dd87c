"""Turns a convolution's weights into the words that a matrix product reads."""

import numpy as np

from nnapi_py.devices.cpu.program import Program
from nnapi_py.devices.cpu.steps import pairs
from nnapi_py.devices.cpu.steps.filters import Filters, int8_parts, padded
from nnapi_py.devices.cpu.steps.panels import pack_panels
from nnapi_py.devices.cpu.views import FLOAT, DType, View
from nnapi_py.ir.dtypes import Array


def pack_weights(
    program: Program, filters: Filters, dtype: DType, offsets: Array, runs: int
) -> tuple[View, Array, int]:
    """The weights, the offsets of their words in the input, and the halves if words are paired."""
    target, channels = program.target, len(filters.weights)
    per_word = 4 // dtype.itemsize
    if dtype == FLOAT:
        elements = _in_words(filters.centered(dtype), runs, per_word, 0)
    else:
        stored = _in_words(filters.weights, runs, per_word, filters.zero)
        elements, offsets = _as_int8(stored, filters.zero, offsets)
        if target.dot_depth > per_word:
            elements, offsets = _in_steps(elements, offsets, target.dot_depth)
    words = elements.view(f"u{elements.shape[2] * elements.itemsize}")[..., 0]
    few = target.has_paired_tile(target.blocks(2 * channels))
    found = pairs.find_pairs(offsets.tolist(), dtype == FLOAT) if few else None
    if found and (halves := pairs.halves_worth_using(target, channels, len(offsets), len(found))):
        table = np.array(found, np.int32)
        packed = pairs.pack_pairs(target, words, table[:, 1:], dtype == FLOAT)
        return program.constant(packed), table[:, 0], halves
    return pack_panels(program, words), offsets, 0


def _in_words(weights: Array, runs: int, per_word: int, zero: int) -> Array:
    """As [channel, word, element], with each run filled up to whole words."""
    filled = padded(weights.reshape(len(weights), runs, -1), per_word, 2, zero)
    return np.ascontiguousarray(filled).reshape(len(weights), -1, per_word)


def _in_steps(weights: Array, offsets: Array, depth: int) -> tuple[Array, Array]:
    """For a dot product that is deeper than a word. Any extra words get weights of zero."""
    words = depth // weights.shape[2]
    steps = padded(weights, words, axis=1).reshape(len(weights), -1, depth)
    return steps, padded(offsets, words, value=offsets[-1])


def _as_int8(weights: Array, zero: int, offsets: Array) -> tuple[Array, Array]:
    """The few words with a weight that overflows int8 are taken again, for what is left of it."""
    if weights.dtype == np.int8 and not zero:
        return weights, offsets
    bounds, element = np.iinfo(weights.dtype), weights.dtype.type
    low, high = element(max(zero - 128, bounds.min)), element(min(zero + 127, bounds.max))
    repeated = np.flatnonzero(((weights.min(0) < low) | (weights.max(0) > high)).any(1))
    others = int8_parts(weights[:, repeated].astype(np.int16) - zero)[1:]
    depth = len(offsets) + len(others) * len(repeated)
    words = np.empty((len(weights), depth, weights.shape[2]), weights.dtype)
    first = weights.clip(low, high, out=words[:, : len(offsets)])
    first -= element(zero)  # As uint8 it wraps around, to the bits of the int8.
    if others:
        words.view(np.int8)[:, len(offsets) :] = np.hstack(others)
    return words, np.hstack([offsets, *[offsets[repeated]] * len(others)])
