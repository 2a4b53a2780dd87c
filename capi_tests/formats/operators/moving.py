"""Generators for the operators that move elements, or read shapes."""

import math

import numpy as np

from capi_tests.formats.operators.cases import ANY, INT32, NUMBERS, generates

_WIDTHS = ("i4", "i4", "i8")


def move(case, shape, *operands, types=ANY, outputs=1, **options):
    """The result may have another scale, which LiteRT mostly ignores."""
    x = case.elements(*types)
    results = [case.rescaled(x, 0.25) for _ in range(outputs)]
    case.op([case.input(x, shape), *operands], *results, **options)


@generates("SHAPE", "RANK")
def _measure(case):
    out = case.elements(*_WIDTHS) if case.name == "SHAPE" else INT32
    options = {"Shape": {"outType": 2 if out == INT32 else 4}} if case.name == "SHAPE" else {}
    case.op([case.input(case.elements(*ANY), case.shape())], out, **options)


@generates("BROADCAST_ARGS")
def _broadcast_shapes(case):
    shape, out = case.shape(), case.elements(*_WIDTHS)
    case.op([case.parameter(case.broadcasting_to(shape), out.dtype) for _ in range(2)], out)


@generates("RANGE")
def _range(case):
    out = case.elements("f4", *_WIDTHS)
    step = case.pick(1, 3, -2, *([0.1, -0.7] if out.dtype == "f4" else []))
    start = case.between(-5, 5)
    numbers = start, start + np.sign(step) * case.between(0, 9), step
    case.op([case.parameter(number, out.dtype) for number in numbers], out)


@generates("FILL")
def _fill(case):
    x = case.elements(*ANY)
    case.op([case.parameter(case.shape(), *_WIDTHS), case.operand(x, ())], x)


@generates("RESHAPE")
def _reshape(case):
    shape = case.shape()
    sizes = [*case.rng.permutation(shape).tolist(), *[1] * case.between(0, 1)]
    if len(sizes) > 1 and case.chance():
        sizes[:2] = [sizes[0] * sizes[1]]
    if sizes and case.chance():
        sizes[case.axis(len(sizes))] = -1
    if case.chance(0.2):
        return move(case, shape, Reshape={"newShape": sizes})
    move(case, shape, case.parameter(sizes))


@generates("SQUEEZE")
def _squeeze(case):
    shape = case.shape()
    axes = [a - case.pick(0, len(shape)) for a, n in enumerate(shape) if n == 1 and case.chance()]
    move(case, shape, Squeeze={"squeezeDims": axes})


@generates("EXPAND_DIMS")
def _expand_dims(case):
    shape = case.shape(0, 5)
    axis = case.axis(len(shape) + 1)
    move(case, shape, case.parameter(case.pick(axis, [axis]), *_WIDTHS))


@generates("BROADCAST_TO")
def _broadcast_to(case):
    shape = case.shape()
    move(case, case.broadcasting_to(shape), case.parameter(shape, *_WIDTHS))


@generates("TILE")
def _tile(case):
    shape = case.shape(0, 5)
    move(case, shape, case.parameter([case.pick(*[1, 2] * 9, 0, 3) for _ in shape], *_WIDTHS))


@generates("TRANSPOSE")
def _transpose(case):
    shape = case.shape(1)
    order = [axis - case.pick(0, 0, len(shape)) for axis in case.rng.permutation(len(shape))]
    move(case, shape, case.parameter(order))


@generates("REVERSE_V2")
def _reverse(case):
    shape = case.shape(1)
    first = case.between(0, len(shape) - 1)
    axes = range(first, case.between(first + 1, len(shape)))
    move(case, shape, case.parameter([axis - case.pick(0, len(shape)) for axis in axes]))


@generates("PAD", "PADV2")
def _pad(case):
    x, shape = case.elements(*ANY), case.shape(0, 5)
    widths = case.parameter(case.rng.integers(0, 3, (len(shape), 2)), *_WIDTHS)
    value = [case.operand(x, case.pick((), (1,)))] if case.name == "PADV2" else []
    case.op([case.input(x, shape), widths, *value], case.rescaled(x, 0.25))


@generates("MIRROR_PAD")
def _mirror_pad(case):
    shape, mode = case.shape(1, 5, empty=0), case.pick(0, 1)
    widths = [[case.between(0, min(size - 1 + mode, 3)) for _ in range(2)] for size in shape]
    move(case, shape, case.parameter(widths, *_WIDTHS), MirrorPad={"mode": mode})


@generates("DILATE")
def _dilate(case):
    x, shape = case.elements(*ANY), case.shape(1, 4, empty=0)
    dilations = case.parameter([case.between(1, 3) for _ in shape])
    case.op([case.input(x, shape), dilations, case.operand(x, ())], x)


@generates("STABLEHLO_PAD")
def _pad_between(case):
    x, shape = case.elements(*ANY), case.shape(1, 4, empty=0)
    options = {
        "edgePaddingLow": [case.between(-(size > 2), 2) for size in shape],
        "edgePaddingHigh": [case.between(-(size > 2), 2) for size in shape],
        "interiorPadding": [case.between(0, 2) for _ in shape],
    }
    case.op([case.input(x, shape), case.operand(x, ())], x, StablehloPad=options)


@generates("CONCATENATION")
def _concatenate(case):
    x, shape = case.elements(*ANY), list(case.shape(1))
    axis, operands = case.axis(len(shape)), []
    for _ in range(case.between(1, 4)):
        shape[axis] = case.pick(0, 1, 1, 2, 2, 3, 3, 4)
        operands.append(case.operand(case.rescaled(x, 0.2), tuple(shape)))
    case.steps = 1
    case.op(operands, case.rescaled(x, 0.2), Concatenation={"axis": axis})


@generates("PACK")
def _pack(case):
    x, shape = case.elements(*ANY), case.shape(0, 5)
    operands = [case.operand(case.rescaled(x, 0.1), shape) for _ in range(case.between(1, 4))]
    case.op(operands, x, Pack={"axis": case.axis(len(shape) + 1), "valuesCount": len(operands)})


@generates("UNPACK")
def _unpack(case):
    shape = list(case.shape(1))
    axis = case.axis(len(shape))
    shape[axis] = count = case.between(1, 4)
    move(case, tuple(shape), outputs=count, Unpack={"axis": axis, "num": count})


@generates("SPLIT")
def _split(case):
    x, shape, count = case.elements(*ANY), list(case.shape(1)), case.between(1, 3)
    axis = case.axis(len(shape))
    shape[axis] *= count
    results = [case.rescaled(x, 0.25) for _ in range(count)]
    operands = [case.parameter(axis), case.input(x, tuple(shape))]
    case.op(operands, *results, Split={"numSplits": count})


@generates("SPLIT_V")
def _split_by_sizes(case):
    shape = list(case.shape(1))
    axis = case.axis(len(shape))
    sizes = [case.pick(0, 1, 1, 2, 2, 3) for _ in range(case.between(1, 3))]
    shape[axis] = sum(sizes)
    if case.chance():
        sizes[case.axis(len(sizes))] = -1
    operands = case.parameter(sizes, *_WIDTHS), case.parameter(axis)
    move(case, tuple(shape), *operands, outputs=len(sizes), SplitV={"numSplits": len(sizes)})


@generates("DEPTH_TO_SPACE", "SPACE_TO_DEPTH")
def _blocks(case):
    block = case.between(1, 3)
    spreads = case.name == "DEPTH_TO_SPACE"
    factors = (1, 1, 1, block * block) if spreads else (1, block, block, 1)
    shape = tuple(np.multiply(case.shape(4, 4), factors).tolist())
    options = {"DepthToSpace" if spreads else "SpaceToDepth": {"blockSize": block}}
    move(case, shape, types=NUMBERS, **options)


@generates("SPACE_TO_BATCH_ND")
def _space_to_batch(case):
    shape = case.shape(3, 4)
    block = [case.between(1, 3) for _ in shape[1:-1]]
    before = [case.between(0, 2) for _ in block]
    widths = [(b, -(size + b) % n) for b, size, n in zip(before, shape[1:-1], block, strict=True)]
    move(case, shape, case.parameter(block), case.parameter(widths), types=NUMBERS)


@generates("BATCH_TO_SPACE_ND")
def _batch_to_space(case):
    batches, *rest = case.shape(3, 4, empty=0)
    block = [case.between(1, 3) for _ in rest[:-1]]
    crops = [(case.between(0, n - 1), case.pick(0, 0, 1)) for n in block]
    shape = (batches * math.prod(block), *rest)
    move(case, shape, case.parameter(block), case.parameter(crops), types=NUMBERS)


@generates("MATRIX_DIAG")
def _matrix_of_diagonal(case):
    move(case, case.shape(1, 4), types=("f4", "i4", "i8", "i2", "qi1", "qu1"))


@generates("MATRIX_SET_DIAG")
def _set_diagonal(case):
    x, shape = case.elements("f4", "i4", "i8", "i2", "qi1", "qu1"), case.shape(2, 5, empty=0)
    case.op([case.input(x, shape), case.operand(x, (*shape[:-2], min(shape[-2:])))], x)
