"""Sums and windows along axes."""

import functools

from nnapi_py.builder import Value
from nnapi_py.ir.enums import Op
from nnapi_py.operations.combining import Combiner
from nnapi_py.passes.parts import Inexpressible, Parts, decomposes, dims_of, known

_JOINS = {
    Combiner.SUM: Op.ADD,
    Combiner.PROD: Op.MUL,
    Combiner.MAX: Op.MAXIMUM,
    Combiner.MIN: Op.MINIMUM,
}
_BOOLEAN_JOINS = {Combiner.MAX: Op.LOGICAL_OR, Combiner.MIN: Op.LOGICAL_AND}
_MOST_TAPS = 256


@decomposes(Op.CUMSUM)
def _cumulative_sum(p: Parts) -> Value:
    """Adding copies that are shifted by 1, 2, 4 and so on covers every distance once."""
    x = p.real()
    if isinstance(p["axis"], Value):
        raise Inexpressible("its axis must be constant")
    rank = len(dims_of(x.type.dims))
    axis = p["axis"] % rank
    (size,) = known(dims_of(x.type.dims)[axis : axis + 1])

    def shifted(value: Value, distance: int) -> Value:
        width, start = ((0, distance), distance) if p["reverse"] else ((distance, 0), 0)
        padded = p.op(Op.PAD, value, [width if each == axis else (0, 0) for each in range(rank)])
        return p.cut_axis(padded, axis, start, start + size)

    x = shifted(x, 1) if p["exclusive"] else x
    for power in range((size - 1).bit_length()):
        x = p.add(x, shifted(x, 2**power))
    return x


@decomposes(Op.REDUCE_WINDOW)
def _reduce_window(p: Parts) -> Value:
    x, initial, windows = p["input"], p.reshape(p["initial"], ()), p.node.params
    shape = known(x.type.dims)
    if any(each.input_dilation > 1 or min(each.before, each.after) < 0 for each in windows):
        raise Inexpressible("it dilates or cuts its input")
    if sum(window.size for window in windows) > _MOST_TAPS:
        raise Inexpressible(f"the sizes of its window must total {_MOST_TAPS} at most")
    joins = _BOOLEAN_JOINS if x.dtype.kind == "b" else _JOINS
    join = functools.partial(p.op, joins[Combiner(p["combiner"])], out=x.elements)
    widths = [(window.before, window.after) for window in windows]
    if any(map(any, widths)):
        x = p.op(Op.PAD_V2, x, widths, initial if initial.data is None else initial.data.item())
    for axis, window in enumerate(windows):
        length = (window.positions(shape[axis]) - 1) * window.stride + 1
        starts = range(0, window.size * window.dilation, window.dilation)
        taps = [p.cut_axis(x, axis, start, start + length, window.stride) for start in starts]
        x = functools.reduce(join, taps)
    return join(x, initial)
