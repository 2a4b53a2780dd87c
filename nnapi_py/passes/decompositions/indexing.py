"""Reading and writing by position, from GATHER and SELECT."""

import functools
import math

from nnapi_py.builder import Value
from nnapi_py.ir.dtypes import Dims
from nnapi_py.ir.enums import Op
from nnapi_py.operations.combining import Combiner
from nnapi_py.operations.wide.indexing import band_mask
from nnapi_py.passes.parts import Inexpressible, Parts, decomposes, dims_of, known, product

_MOST_COMPARED_ELEMENTS = 2**26
_REDUCTIONS = {combiner: Op[f"REDUCE_{combiner.name}"] for combiner in Combiner}
_UNCHECKED = "an index that is out of range may go unnoticed"


def _flat_places(p: Parts, dims: Dims) -> Value:
    """Turn each vector of indices into one, for `dims` with the axes that it addresses merged."""
    indices = p["indices"]
    *outer, last = dims_of(indices.type.dims)
    (depth,) = known((last,))
    if depth > 1:
        p.note(_UNCHECKED)
    places = p.cut_axis(indices, -1, 0, 1)
    for axis, size in enumerate(known(dims[1:depth]), start=1):
        places = p.add(p.multiply(places, size), p.cut_axis(indices, -1, axis, axis + 1))
    return p.op(Op.SQUEEZE, places, [len(outer)])


@decomposes(Op.GATHER_ND)
def _gather_nd(p: Parts) -> Value:
    dims, (depth,) = dims_of(p["input"].type.dims), known(dims_of(p["indices"].type.dims)[-1:])
    rows = p.reshape(p["input"], (product(dims[:depth]), *dims[depth:]))
    return p.op(Op.GATHER, rows, 0, _flat_places(p, dims))


@decomposes(Op.BATCH_GATHER, efficient=False)
def _batch_gather(p: Parts) -> Value:
    """With every leading axis merged into one, each batch and row adds an offset to its indices."""
    p.note(_UNCHECKED)
    shape, shape_out = known(p["input"].type.dims), known(p.output_dims)
    axis, shared = p.node.params
    batches, rows = math.prod(shape[:shared]), math.prod(shape[shared:axis])
    offsets = p.counting(batches * rows, shape[axis], (batches, rows, 1))
    places = p.add(offsets, p.reshape(p["indices"], (batches, 1, None)))
    table = p.reshape(p["input"], (math.prod(shape[: axis + 1]), None))
    return p.reshape(p.op(Op.GATHER, table, 0, places), shape_out)


@decomposes(Op.EMBEDDING_LOOKUP, efficient=False)
def _lookup_of_narrow_rows(p: Parts) -> Value:
    return p.op(Op.EMBEDDING_LOOKUP, p["indices"], p.op(Op.DEQUANTIZE, p["values"]))


@decomposes(Op.REVERSE_SEQUENCE, efficient=False)
def _reverse_sequence(p: Parts) -> Value:
    shape = known(p["input"].type.dims)
    leading = list(p.node.params)
    order = [*leading, *(axis for axis in range(len(shape)) if axis not in leading)]
    batches, length, *rest = (shape[axis] for axis in order)
    lengths, steps = p.reshape(p["lengths"], (batches, 1)), p.counting(length)
    mirrored = p.subtract(p.subtract(lengths, 1), steps)
    sources = p.select(p.op(Op.LESS, steps, lengths), mirrored, steps)
    places = p.add(p.counting(batches, length, (batches, 1)), sources)
    rows = p.reshape(p.op(Op.TRANSPOSE, p["input"], order), (batches * length, *rest))
    back = [order.index(axis) for axis in range(len(shape))]
    return p.op(Op.TRANSPOSE, p.op(Op.GATHER, rows, 0, places), back)


@decomposes(Op.ONE_HOT)
def _one_hot(p: Parts) -> Value:
    if isinstance(p["depth"], Value):
        raise Inexpressible("its depth must be constant")
    rank = len(p.output_dims)
    axis = p["axis"] % rank
    row = p.counting(p["depth"], shape=[-1 if each == axis else 1 for each in range(rank)])
    hot = p.op(Op.EQUAL, p.op(Op.EXPAND_DIMS, p["indices"], axis), row)
    return p.select(hot, p.reshape(p["on"], ()), p.reshape(p["off"], ()))


@decomposes(Op.DYNAMIC_UPDATE_SLICE, efficient=False)
def _dynamic_update_slice(p: Parts) -> Value:
    """Stretch the update over the whole tensor, and choose it where it belongs."""
    x, update, inside = p["input"], p["update"], []
    shape = known(x.type.dims)
    for axis, (size, part) in enumerate(zip(shape, known(update.type.dims), strict=True)):
        if part != size:
            start = p.clamp(p.cut_axis(p["start"], 0, axis, axis + 1), 0, size - part)
            offsets = p.subtract(p.counting(size), start)
            nearest = p.clamp(offsets, 0, part - 1)
            update = p.op(Op.GATHER, update, axis, nearest)
            layout = [size if each == axis else 1 for each in range(len(shape))]
            inside.append(p.reshape(p.op(Op.EQUAL, offsets, nearest), layout))
    if not inside:
        return p.reshape(update, shape)
    return p.select(functools.reduce(functools.partial(p.op, Op.LOGICAL_AND), inside), update, x)


def _scatter(p: Parts, combiner: Combiner, rows: Value, places: Value, count: int) -> Value:
    """NNAPI cannot write by index, so each of the `count` places looks at every row."""
    p.note(_UNCHECKED)
    shape = known(rows.type.dims)
    if count * math.prod(shape) > _MOST_COMPARED_ELEMENTS:
        raise Inexpressible(f"it would need more than {_MOST_COMPARED_ELEMENTS} comparisons")
    belongs = p.op(Op.EQUAL, p.counting(count, 1, (-1, 1, 1)), p.reshape(places, (1, None, 1)))
    flat = p.reshape(rows, (1, None, math.prod(shape[len(dims_of(places.type.dims)) :])))
    chosen = p.select(belongs, flat, combiner.start(flat.dtype))
    return p.reshape(p.op(_REDUCTIONS[combiner], chosen, [1]), p.output_dims)


@decomposes(Op.SEGMENT_REDUCE, efficient=False)
def _segments(p: Parts) -> Value:
    (count,) = known(p.output_dims[:1])
    return _scatter(p, Combiner(p["combiner"]), p.real(), p["segments"], count)


@decomposes(Op.SCATTER_ND, efficient=False)
def _scatter_nd(p: Parts) -> Value:
    shape, depth = known(p.output_dims), known(p["indices"].type.dims)[-1]
    places = _flat_places(p, shape)
    return _scatter(p, Combiner.SUM, p.real("updates"), places, math.prod(shape[:depth]))


@decomposes(Op.MATRIX_BAND_PART)
def _band_part(p: Parts) -> Value:
    if isinstance(p["below"], Value) or isinstance(p["above"], Value):
        raise Inexpressible("its counts of diagonals must be constant")
    rows, columns = known(p.output_dims[-2:])
    return p.select(
        p.builder.constant(band_mask(rows, columns, p["below"], p["above"])), p["input"], 0
    )
