"""Fused attention. It reads its operands as they lie, so the transposes around heads are free."""

import math
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from nnapi_py.devices.cpu.program import Kernel, Program, Work
from nnapi_py.devices.cpu.steps import layouts
from nnapi_py.devices.cpu.steps.gemm import grid
from nnapi_py.devices.cpu.steps.linear import as_rows
from nnapi_py.devices.cpu.views import FLOAT, View
from nnapi_py.ir.dtypes import Array, Shape

ATTENTION = Kernel("attention", "struct attention", exact=True)
BY_ROW = Kernel("attention_by_row", "struct attention", exact=True, label="attention")

_BLOCK_KEYS = 144  # Whole tiles on every instruction set, and within one run of a long sum.
_CHUNK_QUERIES = 384  # They share each block of keys and values while it is in cache.


class Mask(NamedTuple):
    view: View  # It broadcasts to the shape.
    shape: Shape  # Of the scores, in any shape whose last axis is the keys.
    kind: int
    fill: float


def attend(
    program: Program, query: View, key: View, value: View, mask: Mask | None, scale: float
) -> View:
    """[*batches, query, depth], [..., key, depth] and [..., key, depth of a value].

    The batches of the keys and of the values are as many as those of the queries, in any shape.
    """
    target, query = program.target, as_rows(program, query)
    key, value = _in_lines(program, key), _in_lines(program, value)
    (*batches, rows, depth), (keys, value_depth) = query.shape, value.shape[-2:]
    # Laid out like the queries, the heads can be joined again without a copy.
    last = len(batches) + 1
    order = [*(axis for axis in query.order if axis != last), last]
    output = program.plain((*batches, rows, value_depth), FLOAT, order)
    queries = math.gcd(rows, mask.shape[-2]) if mask else rows  # Of what the kernel calls a batch.
    by_row = 4 * queries <= target.lanes
    operands = {"input": query, "second": key, "third": value, "output": output}
    table = np.zeros((math.prod(batches) * rows // queries, 5), np.int32)
    for column, view in ((0, query), (4, output)):
        table[:, column] = _starts(view, queries)
    for column, view in ((1, key), (2, value)):
        table[:, column] = _starts(view, keys).repeat(rows // queries)
    chunk = 1 if by_row else _chunk(program, len(table), queries)
    fields: dict[str, Any] = {
        "queries": queries,
        "keys": keys,
        "depth": depth,
        "value_depth": value_depth,
        "chunk": chunk,
        "chunks": -(-queries // chunk),
        "block_keys": _BLOCK_KEYS,
        "query_stride": query.strides[-2],
        "output_stride": output.strides[-2],
        "key_stride": key.strides[-2],
        "key_depth_stride": key.strides[-1],
        "value_stride": value.strides[-2],
        "value_depth_stride": value.strides[-1],
        "scale": scale,
    }
    if mask:
        operands["bias"] = view = _arranged(program, mask, by_row)
        table[:, 3] = _starts(view, queries)
        fields |= {
            "mask": mask.kind,
            "fill": mask.fill,
            "mask_query_stride": view.strides[-2],
            "mask_key_stride": view.strides[-1],
        }
    fields["batches"] = program.pointer(table)
    if by_row:
        vectors, cycles = target.blocks(keys), queries * target.blocks(depth + value_depth) * 4
    else:
        per_block = depth + 2 * value_depth + 4
        vectors = (_BLOCK_KEYS + 1) * target.tile_blocks + target.blocks(chunk) * per_block
        cycles = target.blocks(queries) * ((depth + value_depth) // 2 + 10)
    scratch = vectors * FLOAT.itemsize * target.lanes
    work = Work(len(table) * fields["chunks"], len(table) * keys * cycles, scratch)
    program.emit(BY_ROW if by_row else ATTENTION, fields, work, **operands)
    return output


def _in_lines(program: Program, matrices: View) -> View:
    """Plain, with neighbouring elements along either axis of a matrix."""
    view = matrices.unblocked()
    usable = not view.blocking and FLOAT.itemsize in view.strides[-2:]
    return view if usable else layouts.as_plain(program, view)


def _starts(view: View, rows: int) -> Array:
    """The offsets of the matrices, each cut into pieces of so many rows."""
    *batches, height, _ = view.shape
    return grid((*batches, height // rows), (*view.strides[:-2], view.strides[-2] * rows))


def _chunk(program: Program, batches: int, queries: int) -> int:
    target = program.target
    chunks = -(-queries // _CHUNK_QUERIES)
    chunks += -chunks % (target.threads // math.gcd(target.threads, batches))
    panel = target.tile_blocks * target.lanes
    return -(-queries // (chunks * panel)) * panel


def _arranged(program: Program, mask: Mask, by_row: bool) -> View:
    """Broadcast, with neighbours along the axis that takes the lanes, and room to over-read."""
    rank = len(mask.shape)
    own = (1,) * (rank - len(mask.view.shape)) + mask.view.shape
    order = [*range(rank - 2), *((rank - 2, rank - 1) if by_row else (rank - 1, rank - 2))]
    view = layouts.reshaped(program, mask.view, own)
    if view.storage.data is None:
        view = layouts.in_arena(program, layouts.as_plain(program, view, order))
        view.storage.root.exact = False
    else:
        layout = program.plain(own, view.dtype, order)
        layout.storage.size += FLOAT.itemsize * program.target.lanes
        key = ("mask", view[1:], layout[1:])
        view = program.packed([view.storage], key, partial(_written_out, program, view, layout))
    strides = tuple(stride * (size > 1) for size, stride in zip(own, view.strides, strict=True))
    return view._replace(shape=mask.shape, strides=strides)


def _written_out(program: Program, constant: View, layout: View) -> View:
    view = layout._replace(storage=program.constant_storage(layout.storage.size))
    view.array()[...] = constant.array()
    return view
