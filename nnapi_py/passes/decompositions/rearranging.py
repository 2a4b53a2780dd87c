"""Operations on shapes, and those that only move elements."""

import itertools

import numpy as np

from nnapi_py.builder import Value
from nnapi_py.builder.conversion import FLOAT32, relabelled
from nnapi_py.ir.enums import Op
from nnapi_py.operations.families.slicing import SliceMasks, subscripts
from nnapi_py.passes.parts import INT32, Inexpressible, Parts, decomposes, dims_of, known


@decomposes(Op.SHAPE, efficient=False)
def _shape(p: Parts) -> Value:
    x = p["input"]
    dims = dims_of(x.type.dims)

    def size(axis: int) -> Value:
        """NNAPI has no operation that tells a size, so count along one line of the tensor."""
        if dims[axis] is not None:
            return p.builder.constant([dims[axis]], INT32)
        line = p.cut(x, [slice(None) if each == axis else slice(0, 1) for each in range(len(dims))])
        whole = p.op(Op.CONVERT, p.reshape(line, [None]), out=INT32)  # Floats may be infinite.
        ones = p.op(Op.CAST, p.add(p.multiply(whole, 0), 1), out=FLOAT32)
        return p.op(Op.CAST, p.op(Op.REDUCE_SUM, ones, [0], True), out=INT32)

    return p.op(Op.CONCATENATION, list(map(size, range(len(dims)))), 0)


@decomposes(Op.BROADCAST_TO)
def _broadcast_to(p: Parts) -> Value:
    x = p["input"]
    if p["shape"].data is None and x.data is not None and x.data.size == 1:
        real = p.real().data
        assert real is not None
        is_float = real.dtype.kind == "f"
        out = (FLOAT32 if is_float else INT32)._replace(dims=p.node.outputs[0].dims)
        return p.op(Op.FILL, p["shape"], (float if is_float else int)(real.item()), out=out)
    sizes, given = p.numbers("shape"), dims_of(x.type.dims)
    given = (1,) * (len(sizes) - len(given)) + given
    multiples = [size if own == 1 else 1 for own, size in zip(given, sizes, strict=True)]
    x = p.reshape(x, given)
    return x if set(multiples) <= {1} else p.op(Op.TILE, x, multiples)


@decomposes(Op.UNPACK)
def _unpack(p: Parts) -> list[Value]:
    rows = p.builder.add_all(Op.SPLIT, p["input"], p["axis"], len(p.node.outputs))
    return [p.op(Op.SQUEEZE, row, [p["axis"]]) for row in rows]


@decomposes(Op.SPLIT_V)
def _split_by_sizes(p: Parts) -> list[Value]:
    if isinstance(axis := p["axis"], Value):
        raise Inexpressible("its axis must be constant")
    sizes = known(tuple(dims_of(tensor.dims)[axis] for tensor in p.node.outputs))
    ends = itertools.pairwise([0, *itertools.accumulate(sizes)])
    return [p.cut_axis(p["input"], axis, start, stop) for start, stop in ends]


@decomposes(Op.STRIDED_SLICE)
def _subscript(p: Parts) -> Value:
    x, masks = p["input"], SliceMasks(*(p[f"{name}_mask"] for name in SliceMasks._fields))
    dims = dims_of(x.type.dims)
    if any(p[name].data is None for name in ("begin", "end", "strides")):
        return _slice_at_run_time(p, masks, len(dims))
    if selection := p.node.params:
        ends = [start + size * step for start, step, size in zip(*selection, strict=True)]
        slices = map(slice, selection.begin, [None if e < 0 else e for e in ends], selection.step)
        return p.reshape(p.cut(x, list(slices)), p.output_dims)
    if p["end_is_offset"]:
        raise Inexpressible("with offsets, the sizes of its input must be known in advance")
    entries = subscripts(len(dims), map(p.numbers, ("begin", "end", "strides")), masks)
    by_axis = [entry for entry in entries if entry is not None]
    x = p.cut(x, [e if isinstance(e, slice) else slice(e, e + 1 or None) for e in by_axis])
    if dropped := [axis for axis, entry in enumerate(by_axis) if isinstance(entry, int)]:
        x = p.op(Op.SQUEEZE, x, dropped)
    for axis, entry in enumerate(entry for entry in entries if not isinstance(entry, int)):
        x = p.op(Op.EXPAND_DIMS, x, axis) if entry is None else x
    return x


def _slice_at_run_time(p: Parts, masks: SliceMasks, rank: int) -> Value:
    if masks.new_axis or masks.ellipsis:
        raise Inexpressible("with an ellipsis or a new axis, its bounds must be constant")
    begin, end, strides = p["begin"], p["end"], p["strides"]
    (count,) = known(begin.type.dims)
    if p["end_is_offset"]:
        end = p.add(begin, end)
    if masks.shrink_axis:  # NNAPI reads the end of a dropped axis too.
        dropped = np.array([masks.shrink_axis >> axis & 1 for axis in range(count)])
        end = p.add(p.multiply(end, 1 - dropped), p.multiply(p.add(begin, 1), dropped))
    vectors = [begin, end, strides]
    if count < rank:  # NNAPI wants an entry for every axis.
        vectors = [p.op(Op.CONCATENATION, [v, np.ones(rank - count, "i4")], 0) for v in vectors]
    whole = (1 << rank) - (1 << count)
    bits = masks.begin | whole, masks.end & ~masks.shrink_axis | whole, masks.shrink_axis
    return p.op(Op.STRIDED_SLICE, p["input"], *vectors, *bits, out=p.node.outputs[0].known_type)


@decomposes(Op.PAD_V2, efficient=False)
def _pad_with_a_tensor(p: Parts) -> Value:
    x, value = p["input"], relabelled(p.builder, p["value"], p["input"].elements)
    inside = p.op(Op.PAD, p.op(Op.BROADCAST_TO, 1.0, p.op(Op.SHAPE, x)), p["paddings"])
    padded = p.op(Op.PAD, x, p["paddings"])
    return p.select(p.op(Op.GREATER, inside, 0.0), padded, p.reshape(value, ()))
