"""Operators that read or write elements by position."""

import numpy as np

from nnapi_py.builder import Value
from nnapi_py.formats.tflite.call import Call, converts
from nnapi_py.ir.enums import Op
from nnapi_py.operations.combining import Combiner

_MASKS = {
    "begin_mask": "beginMask",
    "end_mask": "endMask",
    "shrink_axis_mask": "shrinkAxisMask",
    "new_axis_mask": "newAxisMask",
    "ellipsis_mask": "ellipsisMask",
}


@converts("SLICE")
def _slice(call: Call) -> Value:
    return call.move(Op.SLICE, call.input(), call.indices(1), call.indices(2))


@converts("STRIDED_SLICE")
def _strided_slice(call: Call) -> Value:
    masks = {ours: call.option(theirs) for ours, theirs in _MASKS.items()}
    vectors = map(call.indices, (1, 2, 3))
    offset = call.option("offset", False)
    return call.move(Op.STRIDED_SLICE, call.input(), *vectors, **masks, end_is_offset=offset)


@converts("GATHER")
def _gather(call: Call) -> Value:
    operands = call.input(), call.option("axis"), call.indices(1)
    if batch_axes := call.option("batchDims"):
        return call.move(Op.BATCH_GATHER, *operands, batch_axes)
    return call.move(Op.GATHER, *operands)


@converts("GATHER_ND")
def _gather_nd(call: Call) -> Value:
    return call.move(Op.GATHER_ND, call.input(), call.indices(1))


@converts("REVERSE_SEQUENCE")
def _reverse_sequence(call: Call) -> Value:
    axes = call.option("batchDim"), call.option("seqDim")
    return call.move(Op.REVERSE_SEQUENCE, call.input(), call.indices(1), *axes)


@converts("EMBEDDING_LOOKUP")
def _embedding_lookup(call: Call) -> Value:
    if call.source(1).dtype != call.target().dtype and call.out().dtype.kind == "f":
        return call.add(Op.EMBEDDING_LOOKUP, call.indices(0), call.weights(1))
    table = call.input(1)
    return call.builder.add(Op.EMBEDDING_LOOKUP, call.indices(0), table, out=call.out_like(table))


@converts("HASHTABLE_LOOKUP")
def _hashtable_lookup(call: Call) -> list[Value]:
    return call.builder.add_all(Op.HASHTABLE_LOOKUP, *call.inputs())


@converts("LSH_PROJECTION")
def _lsh_projection(call: Call) -> Value:
    # TFLite's sparse kind adds an offset to each signature, as NNAPI's newer one does.
    projection = {1: 3}.get(call.option("type"), call.option("type"))
    weights = call.input(2) if call.has(2) else None
    return call.add(Op.LSH_PROJECTION, call.input(0), call.input(1), weights, projection)


@converts("ONE_HOT")
def _one_hot(call: Call) -> Value:
    depth, on, off = call.scalar(call.indices(1)), call.input(2), call.input(3)
    operands = call.indices(0), depth, on, off, call.option("axis")
    return call.builder.add(Op.ONE_HOT, *operands, out=call.out_like(on))


@converts("DYNAMIC_UPDATE_SLICE")
def _dynamic_update_slice(call: Call) -> Value:
    update = call.as_output(call.input(1))
    return call.move(Op.DYNAMIC_UPDATE_SLICE, call.input(), update, call.indices(2))


@converts("WHERE")
def _where(call: Call) -> Value:
    rows = call.builder.add(Op.WHERE, call.input())
    if (rank := call.input().rank) is not None and rows.data is None:
        call.builder.refine(rows, (None, rank))
    return rows


@converts("UNIQUE")
def _unique(call: Call) -> list[Value]:
    x = call.as_output(call.input())
    values, indices = call.builder.add_all(Op.UNIQUE, x)
    if indices.data is None:
        call.builder.refine(values, (None,))
        call.builder.refine(indices, x.type.dims or (None,))
    return [values, indices]


@converts("SPARSE_TO_DENSE")
def _sparse_to_dense(call: Call) -> Value:
    call.option("validateIndices")  # LiteRT checks their range, and never their order.
    indices, values = call.indices(0), call.as_output(call.input(2))
    if call.rank(0) < 2:
        indices = call.builder.add(Op.RESHAPE, indices, [-1, 1])
    operands = indices, values, call.as_output(call.input(3)), call.indices(1)
    return call.builder.add(Op.SPARSE_TO_DENSE, *operands, out=values.elements)


def _positions(call: Call, axis: int) -> Value:
    """0, 1, 2 and so on, as many as input 0 has along an axis that is counted from the end."""
    add = call.builder.add
    size = add(Op.GATHER, add(Op.SHAPE, call.input()), 0, np.int32(call.rank() + axis))
    return add(Op.RANGE, 0, size, 1)


@converts("MATRIX_DIAG", "MATRIX_SET_DIAG")
def _diagonal(call: Call) -> Value:
    add, x = call.builder.add, call.as_output(call.input())
    columns = rows = _positions(call, -1)
    if call.name == "MATRIX_DIAG":
        diagonal, x = x, call.builder.constant(np.zeros((), x.dtype), x.elements)
    else:
        rows = _positions(call, -2)
        # One for each column. Past the last row they are never chosen.
        nearest = add(Op.MINIMUM, columns, add(Op.REDUCE_MAX, rows, [0]))
        diagonal = add(Op.GATHER, call.as_output(call.input(1)), -1, nearest)
    on_it = add(Op.EQUAL, add(Op.EXPAND_DIMS, rows, 1), columns)
    return add(Op.SELECT_V2, on_it, add(Op.EXPAND_DIMS, diagonal, -2), x)


@converts("SCATTER_ND")
def _scatter_nd(call: Call) -> Value:
    updates = call.input(1)
    operands = call.indices(0), updates, call.indices(2)
    return call.builder.add(Op.SCATTER_ND, *operands, out=call.out_like(updates))


@converts(*(f"UNSORTED_SEGMENT_{combiner.name}" for combiner in Combiner))
def _unsorted_segments(call: Call) -> Value:
    combiner = Combiner[call.name.removeprefix("UNSORTED_SEGMENT_")]
    count = call.scalar(call.indices(2))
    return call.move(Op.SEGMENT_REDUCE, call.input(), call.indices(1), count, combiner)


@converts("SEGMENT_SUM")
def _sorted_segments(call: Call) -> Value:
    segments = call.indices(1)
    add = call.builder.add
    count = add(Op.ADD, add(Op.MAXIMUM, add(Op.REDUCE_MAX, segments, [0]), -1), 1)
    return call.move(Op.SEGMENT_REDUCE, call.input(), segments, call.scalar(count))
