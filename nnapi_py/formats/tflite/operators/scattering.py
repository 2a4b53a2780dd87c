"""Operators that send rows to numbered places, and combine those that meet."""

import math

import numpy as np

from nnapi_py.formats.tflite import views
from nnapi_py.formats.tflite.algebra import binary, select
from nnapi_py.formats.tflite.call import Call, converts
from nnapi_py.formats.tflite.elements import INT32
from nnapi_py.formats.tflite.operators.indexing import flat_places
from nnapi_py.formats.tflite.operators.reductions import reduce
from nnapi_py.formats.tflite.records import Unsupported
from nnapi_py.formats.tflite.term import Term
from nnapi_py.formats.tflite.wide_integers import whole_by_way_of_floats
from nnapi_py.ir.enums import Op

_LARGEST = float(np.finfo(np.float32).max)
# What a place holds if no row is sent to it.
_EMPTY = {
    Op.REDUCE_SUM: 0.0,
    Op.REDUCE_PROD: 1.0,
    Op.REDUCE_MAX: -_LARGEST,
    Op.REDUCE_MIN: _LARGEST,
}
_MOST_ELEMENTS = 2**26


def _scatter(call: Call, op: Op, rows: Term, places: Term, count: int) -> Term:
    """NNAPI cannot write by index, so each of the `count` places looks at every row."""
    rest = rows.known_shape()[places.rank :]
    if count * math.prod(rows.shape) > _MOST_ELEMENTS:
        raise Unsupported(f"it would need a tensor of more than {_MOST_ELEMENTS} elements")
    numbers = views.reshape(call.scope.counting(count), (count, 1, 1))
    belongs = binary(Op.EQUAL, numbers, views.reshape(places, (1, -1, 1)))
    flat = views.reshape(rows, (1, -1, math.prod(rest)))
    combined = reduce(op, select(belongs, flat, call.scope.constant(_EMPTY[op])), {1}, False)
    result = views.reshape(combined, (count, *rest))
    return whole_by_way_of_floats(call, result) if call.out == INT32 else result


@converts(*(f"UNSORTED_SEGMENT_{kind}" for kind in ("SUM", "PROD", "MAX", "MIN")))
def _unsorted_segments(call: Call) -> Term:
    op = Op[call.name.replace("UNSORTED_SEGMENT", "REDUCE")]
    return _scatter(call, op, call.real(), call.input(1), call.integer(2, "count"))


@converts("SEGMENT_SUM")
def _sorted_segments(call: Call) -> Term:
    count = call.integers(1, "segments")[-1] + 1
    return _scatter(call, Op.REDUCE_SUM, call.real(), call.input(1), count)


@converts("SCATTER_ND")
def _scatter_nd(call: Call) -> Term:
    indices, shape = call.input(), tuple(call.integers(2, "shape"))
    count = math.prod(shape[: indices.size_of(-1)])
    rows = _scatter(call, Op.REDUCE_SUM, call.real(1), flat_places(indices, shape), count)
    return views.reshape(rows, shape)
