"""Compute an output piece by piece.

A few bytes of parameters, or two vectors that broadcast, can ask for a large output. Working copies
of all of it in 64 bits would take many times its memory.
"""

import itertools
from collections.abc import Callable, Iterator

import numpy as np

from nnapi_py.ir.dtypes import Array, Shape
from nnapi_py.operations.tensor import Tensor

Piece = tuple[slice, ...]  # With a start and a stop for each axis.

PIECE_ELEMENTS = 2**17
_ROWS_FACTOR = 32  # Matrix products are faster on pieces this many times as large.


def pieces(shape: Shape, whole_rows: bool = False) -> Iterator[Piece]:
    """Cover a shape that is not empty, in order. `whole_rows` keeps the last axis whole."""
    room = max(PIECE_ELEMENTS * _ROWS_FACTOR, shape[-1]) if whole_rows else PIECE_ELEMENTS
    cuts = []
    for size in reversed(shape):
        step = min(size, room)
        room //= step
        cuts.append([slice(start, min(start + step, size)) for start in range(0, size, step)])
    return itertools.product(*reversed(cuts))


def piecewise(output: Tensor, compute: Callable[[Piece], Array], whole_rows: bool = False) -> Array:
    """The output's elements. `compute` gives a piece of them, as a kernel gives the whole."""
    result = np.empty(output.shape, output.dtype)
    for piece in pieces(output.shape, whole_rows):
        result[piece] = output.store(compute(piece))
    return result


def broadcast_part(tensor: Tensor, piece: Piece) -> Tensor:
    """The part of an input that broadcasts to this piece of the output."""
    spans = zip(tensor.shape, piece[len(piece) - tensor.rank :], strict=True)
    cuts = tuple(cut if size > 1 else slice(1) for size, cut in spans)
    part = tensor.holding(np.asarray(tensor.data[cuts]))
    if scales := tensor.declared.channel_scales:
        channels = cuts[tensor.declared.channel_dim]
        part.declared = tensor.declared._replace(channel_scales=scales[channels])
    return part
