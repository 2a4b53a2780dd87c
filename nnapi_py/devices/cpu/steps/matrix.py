"""A layer's constant weights as they are stored, and their packing for `struct linear`."""

import functools
from collections.abc import Callable, Hashable
from typing import Any, NamedTuple

import numpy as np

from nnapi_py.devices.cpu.program import Program
from nnapi_py.devices.cpu.steps.filters import padded
from nnapi_py.devices.cpu.steps.panels import Panels
from nnapi_py.devices.cpu.target import Target
from nnapi_py.devices.cpu.views import FLOAT, View
from nnapi_py.ir.dtypes import Array
from nnapi_py_native.cpu import lib

_SLICE_BYTES = 256 * 1024  # Packing takes this much at a time, so its temporaries stay in cache.
_MOST_INTEGER_TERMS = 2**31 // (256 * 128)
_INT4_ZEROS = 0x88  # The integer kernel takes int4 as 0..15.


class Matrix(NamedTuple):
    """[channel, term]. The scales and zero points are [channel, group], and may be broadcast."""

    sources: list[Array]  # With the `key`, they identify it in the store of weights.
    key: Hashable
    format: int
    channels: int
    terms: int
    read: Callable[[], Array]  # int4 is two to a byte, and uint8 has zero points as int8 would.
    scales: Array | None = None
    zero_points: Array | None = None

    @property
    def groups(self) -> int:
        return 1 if self.scales is None else self.scales.shape[1]

    def suits_integers(self, target: Target) -> bool:
        size = self.terms // self.groups
        whole_steps = self.groups == 1 or size % integer_depth(target, self.format) == 0
        symmetric = self.scales is not None and self.zero_points is None
        return symmetric and whole_steps and size < _MOST_INTEGER_TERMS


class Packed(NamedTuple):
    weights: View
    sums: View | None
    fields: dict[str, Any]  # Those of `struct linear` that follow from the weights alone.


def integer_depth(target: Target, format: int) -> int:
    return target.int4_depth if format == lib.WEIGHTS_INT4 else target.dot_depth


def pack(program: Program, matrix: Matrix, integers: bool, runs: int = 1) -> Packed:
    """For the integer kernel or the float one. Only a matrix of one group may have `runs`."""
    layout = ("linear", matrix.key, matrix.format, integers, runs)
    return program.packed(
        matrix.sources, layout, lambda: _pack(program, matrix, integers, runs * matrix.groups)
    )


def _pack(program: Program, matrix: Matrix, integers: bool, runs: int) -> Packed:
    target, groups, stored = program.target, matrix.groups, matrix.read()
    int4, lanes = matrix.format == lib.WEIGHTS_INT4, target.lanes
    half_scales = groups > 1 and matrix.scales is not None and matrix.scales.dtype == np.float16
    tables = [
        (table, np.dtype(dtype))
        for table, dtype in (
            (matrix.scales, np.float16 if half_scales else FLOAT),
            (matrix.zero_points, np.int32),
        )
        if table is not None
    ]
    per_word = integer_depth(target, matrix.format) // (1 + int4) if integers else 1
    word = np.dtype(f"u{per_word * stored.itemsize}")
    run_steps = -(-stored.shape[1] // runs // per_word)
    steps = run_steps * runs // groups
    group_bytes = sum(dtype.itemsize for _, dtype in tables) + steps * word.itemsize
    padded_channels = target.blocks(matrix.channels) * lanes
    view, packed = program.blank_constant((padded_channels, groups * group_bytes), np.dtype("u1"))
    sums_view, sums = None, None
    if integers and (int4 or target.dot_dtype != np.int16):
        sum_type = FLOAT if groups > 1 else np.dtype(np.int32)
        sums_view, sums = program.blank_constant((padded_channels,), sum_type)

    panels = Panels.of(target, matrix.channels)
    for start, count, width, used in panels.filled(lanes, matrix.channels):
        at_once = max(1, _SLICE_BYTES // (width * groups * group_bytes))
        for done in range(0, count, at_once):
            some, first = min(at_once, count - done), start + done * width
            channels = slice(first, first + some * used)
            words = _words(stored[channels], runs, per_word, integers and int4).view(word)
            words = words.reshape(some * used, groups, steps)
            if sums is not None and matrix.scales is not None:
                sums[channels] = _channel_sums(words, int4, matrix.scales[channels])
            if integers and int4:
                words = _halves_side_by_side(words)
            parts = [table[channels, :, None].astype(dtype) for table, dtype in tables]
            destination = packed[first : first + some * width].reshape(some, groups, -1)
            _interleave([*parts, words], destination, width)
    fields = {
        "format": matrix.format,
        "grouped": groups > 1,
        "half_scales": half_scales,
        "has_zero_points": matrix.zero_points is not None,
        "runs": runs,
        "run_steps": run_steps,
        "block_bytes": lanes * groups * group_bytes,
        **panels._asdict(),
    }
    return Packed(view, sums_view, fields)


def _words(stored: Array, runs: int, per_word: int, unsigned_int4: bool) -> Array:
    """With each run filled up to whole words."""
    filled = np.ascontiguousarray(padded(stored.reshape(len(stored), runs, -1), per_word, 2))
    return filled ^ np.uint8(_INT4_ZEROS) if unsigned_int4 else filled


def _interleave(parts: list[Array], panels: Array, width: int) -> None:
    """From [channel, group, item] to bytes that are [panel, group][part][item][channel]."""
    count, groups, _ = panels.shape
    offset = 0
    for part in parts:
        items, size = part.shape[2], part.itemsize
        source = part.reshape(count, -1, groups, items).transpose(0, 2, 3, 1)
        strides = (*panels.strides[:2], width * size, size)
        np.ndarray(source.shape, part.dtype, panels, offset, strides)[...] = source
        offset += items * width * size


def _channel_sums(words: Array, int4: bool, scales: Array) -> Array:
    if int4:
        quads = words.view(np.uint32)
        pairs = (quads & 0x0F0F0F0F) + (quads >> 4 & 0x0F0F0F0F)
        eights = (pairs * np.uint32(0x01010101) >> 24).view(np.int32)
        sums = np.einsum("cgw->cg", eights) - 64 * quads.shape[2]
    else:
        sums = words.view(np.int8).sum(2, np.int32)
    return np.asarray(sums[:, 0] if sums.shape[1] == 1 else (sums * scales.astype(float)).sum(1))


def _halves_side_by_side(words: Array) -> Array:
    """From nibbles in order to those of dot.h: a word's first half low, and its second high."""
    spread = _nibbles_as_bytes().take(words.view(np.uint16))
    halves = spread.view(words.dtype).reshape(*words.shape, 2)
    return np.asarray(halves[..., 0] | halves[..., 1] << 4)


@functools.cache
def _nibbles_as_bytes() -> Array:
    table: Array = np.arange(2**16, dtype=np.uint32)
    table = (table | table << 8) & 0x00FF00FF
    return np.asarray((table | table << 4) & 0x0F0F0F0F, np.uint32)
