"""Generators for the operators that read or write by position."""

import numpy as np

from capi_tests.formats.operators.cases import ANY, FLOAT, INT32, NUMBERS, Elements, generates
from capi_tests.formats.operators.moving import move

_WIDTHS = ("i4", "i4", "i8")
_COMBINING = ("STABLEHLO_ADD", "STABLEHLO_MULTIPLY", "STABLEHLO_MAXIMUM", "STABLEHLO_MINIMUM")


def _indices(case, sizes, shape, *dtypes):
    """Now and then one is out of range, and the run must fail."""
    values = case.rng.integers(0, sizes, shape)
    if np.size(values) and case.chance(0.15):
        values = np.array(values)
        values.flat[-1], case.must_fail = case.pick(-1, np.ravel(sizes)[-1]), True
    return case.parameter(values, *dtypes)


@generates("SLICE")
def _slice(case):
    shape = case.shape(1, 5)
    begin = [case.between(0, size - (size > 0 and case.chance(0.95))) for size in shape]
    sizes = [
        case.pick(-1, case.between(min(1, n - b), n - b)) for n, b in zip(shape, begin, strict=True)
    ]
    dtype = case.pick(*_WIDTHS)
    move(case, shape, case.parameter(begin, dtype), case.parameter(sizes, dtype))


@generates("STRIDED_SLICE")
def _strided_slice(case):
    shape = case.shape(1, 5)
    count = case.pick(len(shape), case.between(1, len(shape)))

    def mask(probability):
        return sum(case.chance(probability) << entry for entry in range(count))

    strides = [case.pick(1, 1, 1, 2, -1, -2, 3) for _ in range(count)]
    begin = [case.pick(0, 0, 1, -7, -1) if s > 0 else case.pick(-1, 7, 1) for s in strides]
    end = [case.pick(9, 9, 2, 3, -1) if s > 0 else case.pick(-9, -9, 0) for s in strides]
    options = {"beginMask": mask(0.3), "endMask": mask(0.3)}
    if all(shape) and case.chance(0.4):
        options["shrinkAxisMask"] = mask(0.4)
    taken = options.get("shrinkAxisMask", 0)
    for entry in range(count):
        if taken >> entry & 1:
            begin[entry], strides[entry] = case.pick(0, -1), 1
            end[entry] = begin[entry] + 1
    if case.chance(0.25):
        options["ellipsisMask"] = 1 << case.between(0, count - 1) & ~taken
    if len(shape) < 4 and case.chance(0.25):
        options["newAxisMask"] = mask(0.4) & ~taken & ~options.get("ellipsisMask", 0)
    if all(shape) and count == len(shape) and case.chance(0.2):
        options, strides = {"offset": True}, list(map(abs, strides))
        begin = [case.between(0, size - 1) for size in shape]
        end = [case.between(1, size - start) for size, start in zip(shape, begin, strict=True)]
    move(case, shape, *map(case.parameter, (begin, end, strides)), StridedSlice=options)


@generates("GATHER")
def _gather(case):
    shape = case.shape(1, 5, empty=0)
    axis = case.between(0, len(shape) - 1)
    batch_axes = case.pick(0, case.between(0, axis))
    positions = shape[:batch_axes] + case.shape(0, 2)
    indices = _indices(case, shape[axis], positions, *_WIDTHS, "i2")
    options = {"axis": axis - case.pick(0, len(shape)), "batchDims": batch_axes}
    move(case, shape, indices, Gather=options)


@generates("GATHER_ND")
def _gather_nd(case):
    shape = case.shape(1, 5, empty=0)
    depth = case.between(1, len(shape))
    move(case, shape, _indices(case, shape[:depth], (*case.shape(0, 2), depth), *_WIDTHS, "i2"))


@generates("SCATTER_ND")
def _scatter_nd(case):
    x, shape = case.elements("f4", "i4", "i8", "i1", "u1", "?"), case.shape(1, 4, empty=0)
    depth, places = case.between(1, len(shape)), case.shape(1, 2)
    indices = _indices(case, shape[:depth], (*places, depth))
    case.op([indices, case.input(x, places + shape[depth:], "finite"), case.parameter(shape)], x)


@generates("SPARSE_TO_DENSE")
def _sparse_to_dense(case):
    x, shape = case.elements("f4", "i4", "i8", "qi1", "qu1"), case.shape(1, 4, empty=0)
    count, dtype = case.between(1, 5), case.pick(*_WIDTHS)
    layout = case.pick((count, 1), (count,), ()) if len(shape) == 1 else (count, len(shape))
    indices = case.parameter(case.rng.integers(0, shape if layout else shape[0], layout), dtype)
    values = case.operand(x, case.pick((), layout[:1]))
    operands = [indices, case.parameter(shape, dtype), values, case.operand(x, ())]
    case.op(operands, x, SparseToDense={})


@generates("EMBEDDING_LOOKUP")
def _embedding_lookup(case):
    shape = case.shape(2, 4, empty=0)
    indices = _indices(case, shape[0], case.shape(1, 1))
    if case.chance():
        x = case.elements("f4", "qi1", "qu1")
        return case.op([indices, case.operand(x, shape)], x)
    table = Elements("i1", case.rng.uniform(0.01, 0.1, case.pick(1, shape[0])))
    case.op([indices, case.constant(table, case.values(Elements("i1", 1), shape))], FLOAT)


@generates("HASHTABLE_LOOKUP")
def _hashtable_lookup(case):
    x, shape = case.elements("f4", "i4", "qu1"), case.shape(1, 3, empty=0)
    keys = case.parameter(np.arange(shape[0]) * 2 - 3)
    operands = [case.input(INT32, case.shape(1, 1), "none"), keys, case.operand(x, shape)]
    case.op(operands, x, Elements("u1"))


@generates("LSH_PROJECTION")
def _lsh_projection(case):
    shape = case.shape(1, 3, empty=0)
    seeds = case.operand(FLOAT, (case.between(1, 4), case.between(1, 6)), "none")
    operands = [seeds, case.input(case.elements("i4", "f4"), shape)]
    operands += [case.operand(FLOAT, shape[:1], "none")] if case.chance() else []
    case.op(operands, INT32, LSHProjection={"type": case.pick(1, 2)})


@generates("ONE_HOT")
def _one_hot(case):
    x, shape = case.elements("f4", "i4", "i8", "i1", "u1", "?"), case.shape(0, 4)
    indices = case.input(case.elements(*_WIDTHS), shape, "none")
    operands = [indices, case.parameter(case.between(0, 7)), *(case.operand(x, ()) for _ in "01")]
    case.op(operands, x, OneHot={"axis": case.between(-1, len(shape))})


@generates("DYNAMIC_UPDATE_SLICE")
def _dynamic_update_slice(case):
    x, shape = case.elements(*ANY), case.shape(1, 5)
    update = case.operand(x, tuple(case.between(min(size, 1), size) for size in shape))
    start = case.parameter([case.between(-1, size) for size in shape], *_WIDTHS)
    case.op([case.input(x, shape), update, start], x)


@generates("REVERSE_SEQUENCE")
def _reverse_sequence(case):
    shape = case.shape(2, 5, empty=0)
    batch, time = case.rng.permutation(len(shape))[:2].tolist()
    lengths = case.parameter(case.rng.integers(0, shape[time] + 1, shape[batch]), *_WIDTHS)
    move(case, shape, lengths, types=NUMBERS, ReverseSequence={"batchDim": batch, "seqDim": time})


@generates("WHERE")
def _where(case):
    case.op([case.input(case.elements("?", "?", *NUMBERS), case.shape(1))], Elements("i8"))
    case.sizes_vary = True


@generates("UNIQUE")
def _unique(case):
    x, index = case.elements("f4", "i4", "i8", "i2", "qi1", "qu1"), case.elements(*_WIDTHS)
    values = case.input(x, case.shape(1, 1), "no NaN")
    case.op([values], x, index, Unique={"idxOutType": 2 if index == INT32 else 4})
    case.sizes_vary = True


@generates("SEGMENT_SUM")
def _sorted_segments(case):
    x, shape = case.elements("f4", "i4"), case.shape(1, 4)
    segments = np.cumsum([0, *case.rng.integers(0, 2, shape[0])])[:-1]
    case.op([case.input(x, shape, "finite"), case.parameter(segments)], x)


@generates(*(f"UNSORTED_SEGMENT_{kind}" for kind in ("SUM", "PROD", "MAX", "MIN")))
def _unsorted_segments(case):
    x, shape, count = case.elements("f4", "i4"), case.shape(1, 4), case.between(1, 4)
    segments = case.rng.integers(-1, count, shape[: case.between(1, len(shape))])
    case.op([case.input(x, shape, "finite"), case.parameter(segments), case.parameter(count)], x)


def _slices(case, shape):
    """What XLA's gather and scatter share: where slices start, and how their axes are laid out."""
    rank, places = len(shape), case.shape(0, 2, empty=0)
    sizes = [case.pick(1, case.between(1, size)) for size in shape]
    dropped = [axis for axis in range(rank) if sizes[axis] == 1 and case.chance()]
    indexed = case.rng.permutation(rank)[: case.between(1, rank)].tolist()
    vector_axis = case.between(0, len(places))
    layout = (*places[:vector_axis], len(indexed), *places[vector_axis:])
    starts = case.parameter(case.rng.integers(-1, 4, layout), *_WIDTHS)
    kept = [size for axis, size in enumerate(sizes) if axis not in dropped]
    window_axes = sorted(case.rng.permutation(len(places) + len(kept))[: len(kept)].tolist())
    whole = list(places)
    for axis, size in zip(window_axes, kept, strict=True):
        whole.insert(axis, size)
    return starts, sizes, tuple(whole), (window_axes, dropped, indexed, vector_axis)


@generates("STABLEHLO_GATHER")
def _gather_slices(case):
    x, shape = case.elements("f4", "i4", "i8", "qi1"), case.shape(1, 4, empty=0)
    starts, sizes, result, numbers = _slices(case, shape)
    names = ("offsetDims", "collapsedSliceDims", "startIndexMap", "indexVectorDim")
    options = dict(zip(names, numbers, strict=True), sliceSizes=sizes)
    case.op([case.input(x, shape), starts], x, StablehloGather=options)
    case.declare([result])


@generates("STABLEHLO_SCATTER")
def _scatter_slices(case):
    x, shape = case.elements("f4", "i4", "i8"), case.shape(1, 4, empty=0)
    starts, _, updates, numbers = _slices(case, shape)
    body = case.net.subgraph()
    old, new = body.input(x.dtype), body.input(x.dtype)
    combined = case.chance(0.7) and body.op(case.pick(*_COMBINING), [old, new], body.tensor(x[0]))
    names = ("updateWindowDims", "insertedWindowDims", "scatterDimsToOperandDims", "indexVectorDim")
    options = dict(zip(names, numbers, strict=True))
    options["updateComputationSubgraphIndex"] = body.returns(combined or new)
    operands = [case.input(x, shape, "finite"), starts, case.input(x, updates, "none")]
    case.op(operands, x, StablehloScatter=options)
