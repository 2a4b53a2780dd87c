"""Turns a convolution's weights into the words that a GEMM reads."""

import numpy as np

from nnapi_py.devices.cpu.program import Program
from nnapi_py.devices.cpu.steps import pairs
from nnapi_py.devices.cpu.steps.filters import Filters, int8_parts, padded
from nnapi_py.devices.cpu.steps.groups import as_one_group
from nnapi_py.devices.cpu.steps.panels import pack_panels
from nnapi_py.devices.cpu.views import FLOAT, DType, View
from nnapi_py.ir.dtypes import Array


def pack_weights(
    program: Program, filters: Filters, groups: int, dtype: DType, offsets: Array, runs: int
) -> tuple[View, Array, int]:
    """The weights, the offsets of their words in the input, and the halves if words are paired.

    The offsets change with the input's shape, so what is packed depends only on which words pair.
    """
    target, channels = program.target, len(filters.weights)
    words = _Words(program, filters, groups, dtype, runs)
    offsets = offsets[words.order()]
    few = target.has_paired_tile(target.blocks(2 * channels))
    found = pairs.find_pairs(offsets.tolist(), dtype == FLOAT) if few else None
    if found and (halves := pairs.halves_worth_using(target, channels, len(offsets), len(found))):
        table = np.array(found, np.int32)
        return words.in_pairs(table[:, 1:]), table[:, 0], halves
    return words.in_panels(), offsets, 0


def pack_floats(program: Program, filters: Filters) -> View:
    """In panels of single words."""
    return _Words(program, filters, 1, FLOAT, 1).in_panels()


class _Words:
    """The weights as [channel, word]. They are read only if the store lacks a form of them."""

    def __init__(
        self, program: Program, filters: Filters, groups: int, dtype: DType, runs: int
    ) -> None:
        self._program, self._filters, self._groups, self._dtype = program, filters, groups, dtype
        self._per_word = 4 // dtype.itemsize
        whole_words = filters.weights[0].size * groups // runs % self._per_word == 0
        self._runs = 1 if whole_words else runs
        self._layout = (groups, dtype, self._runs)
        self._result: tuple[Array, Array] | None = None

    def order(self) -> Array:
        """For each word, which word of the input's window it multiplies."""
        return self._filters.packed(self._program, ("order", self._layout), lambda: self._made()[1])

    def in_panels(self) -> View:
        program, layout = self._program, ("panels", self._layout)
        return self._filters.packed(program, layout, lambda: pack_panels(program, self._made()[0]))

    def in_pairs(self, indices: Array) -> View:
        program, is_float = self._program, self._dtype == FLOAT

        def pack() -> View:
            paired = pairs.pack_pairs(program.target, self._made()[0], indices, is_float)
            return program.constant(paired)

        return self._filters.packed(program, ("pairs", self._layout, indices.tobytes()), pack)

    def _made(self) -> tuple[Array, Array]:
        self._result = self._result or self._make()
        return self._result

    def _make(self) -> tuple[Array, Array]:
        filters, per_word = self._filters, self._per_word
        if self._groups > 1:
            filters = as_one_group(filters, self._groups)
        if self._dtype == FLOAT:
            elements = in_words(filters.centered(FLOAT), self._runs, per_word, 0)
            order = np.arange(elements.shape[1], dtype=np.int32)
        else:
            stored = in_words(filters.weights, self._runs, per_word, filters.zero)
            elements, order = _as_int8(stored, filters.zero)
            if (depth := self._program.target.dot_depth) > per_word:
                elements, order = _in_steps(elements, order, depth)
        return elements.view(f"u{elements.shape[2] * elements.itemsize}")[..., 0], order


def in_words(weights: Array, runs: int, per_word: int, zero: int) -> Array:
    """As [channel, word, element], with each run filled up to whole words."""
    filled = padded(weights.reshape(len(weights), runs, -1), per_word, 2, zero)
    return np.ascontiguousarray(filled).reshape(len(weights), -1, per_word)


def _in_steps(weights: Array, order: Array, depth: int) -> tuple[Array, Array]:
    """For a dot product that is deeper than a word. Any extra words get weights of zero."""
    words = depth // weights.shape[2]
    steps = padded(weights, words, axis=1).reshape(len(weights), -1, depth)
    return steps, padded(order, words, value=order[-1])


def _as_int8(weights: Array, zero: int) -> tuple[Array, Array]:
    """The few words with a weight that overflows int8 are taken again, for what is left of it."""
    order = np.arange(weights.shape[1], dtype=np.int32)
    if weights.dtype == np.int8 and not zero:
        return weights, order
    bounds, element = np.iinfo(weights.dtype), weights.dtype.type
    low, high = element(max(zero - 128, bounds.min)), element(min(zero + 127, bounds.max))
    repeated = np.flatnonzero(((weights.min(0) < low) | (weights.max(0) > high)).any(1))
    others = int8_parts(weights[:, repeated].astype(np.int16) - zero)[1:]
    depth = len(order) + len(others) * len(repeated)
    words = np.empty((len(weights), depth, weights.shape[2]), weights.dtype)
    first = weights.clip(low, high, out=words[:, : len(order)])
    first -= element(zero)  # As uint8 it wraps around, to the bits of the int8.
    if others:
        words.view(np.int8)[:, len(order) :] = np.hstack(others)
    return words, np.hstack([order, *[order[repeated]] * len(others)])
