"""Operators that look along an axis: reductions, searches and normalisations."""

import itertools

from nnapi_py.formats.tflite import views
from nnapi_py.formats.tflite.algebra import add, multiply, subtract
from nnapi_py.formats.tflite.call import Call, converts
from nnapi_py.formats.tflite.elements import INT32, pointwise, to_float
from nnapi_py.formats.tflite.operators.shapes import is_computed
from nnapi_py.formats.tflite.term import NNAPI_RANK, Term, product
from nnapi_py.formats.tflite.wide_integers import checked_for_overflow, whole_by_way_of_floats
from nnapi_py.ir.enums import Op

_REDUCTIONS = {
    "MEAN": Op.MEAN,
    "SUM": Op.REDUCE_SUM,
    **{f"REDUCE_{kind}": Op[f"REDUCE_{kind}"] for kind in ("ALL", "ANY", "MAX", "MIN", "PROD")},
}


def _keep_flag(op: Op, keep: bool) -> int | bool:
    return int(keep) if op is Op.MEAN else keep


def reduce(op: Op, x: Term, axes: set[int], keep: bool) -> Term:
    if not axes:
        return x
    kept = tuple(1 if axis in axes else size for axis, size in enumerate(x.shape))
    shape = kept if keep else tuple(size for axis, size in enumerate(kept) if axis not in axes)
    if x.rank <= NNAPI_RANK:
        return x.scope.apply(op, x, sorted(axes), _keep_flag(op, keep), result=shape)
    # One run of neighbouring axes at a time.
    for reduced, run in itertools.groupby(range(x.rank), axes.__contains__):
        if reduced:
            first, *_ = members = list(run)
            end = first + len(members)
            parts = (x.shape[:first], x.shape[first:end], x.shape[end:])
            narrowed = reduce(op, views.reshape(x, list(map(product, parts))), {1}, True)
            x = views.reshape(narrowed, parts[0] + (1,) * len(members) + parts[2])
    return views.reshape(x, shape)


@converts(*_REDUCTIONS)
def _reduction(call: Call) -> Term:
    op, keep = _REDUCTIONS[call.name], call.option("keepDims", False)
    x = call.operand_for(op)
    if op is Op.MEAN and x.elements != call.out:
        x = to_float(x)  # Rounding to the steps of the input first would lose the finer ones.
    if is_computed(call, 1):
        shape = call.declared_shape
        result = call.scope.apply(op, x, call.input(1), _keep_flag(op, keep), result=shape)
    else:
        axes = {views.axis_of(axis, x.rank) for axis in call.integers(1, "axes") if x.rank}
        result = reduce(op, x, axes, keep)
    return whole_by_way_of_floats(call, result) if call.out == INT32 else result


@converts("CUMSUM")
def _cumulative_sum(call: Call) -> Term:
    """Adding copies that are shifted by 1, 2, 4 and so on covers every distance once."""
    x = call.operand_for(Op.NEG)
    axis = views.axis_of(call.integer(1, "axis"), x.rank)
    size = x.size_of(axis)

    def shifted(term: Term, distance: int) -> Term:
        width, start = ((0, distance), distance) if call.option("reverse") else ((distance, 0), 0)
        padded = views.pad(term, [width if each == axis else (0, 0) for each in range(x.rank)])
        return views.cut_axis(padded, axis, start, start + size)

    def sums(term: Term) -> Term:
        term = shifted(term, 1) if call.option("exclusive") else term
        for power in range((size - 1).bit_length()):
            term = add(term, shifted(term, 2**power))
        return term

    return checked_for_overflow(call, sums(x), lambda: sums(to_float(x)))


@converts("ARG_MAX", "ARG_MIN")
def _arg_extreme(call: Call) -> Term:
    op = Op[call.name.replace("_", "")]
    x = call.operand_for(op)
    axis = views.axis_of(call.integer(1, "axis"), x.rank)
    shape = views.with_sizes(x.shape, axis)
    if x.rank <= NNAPI_RANK:
        return call.scope.apply(op, x, axis, result=shape)
    return views.reshape(call.scope.apply(op, views.around(x, axis), 1), shape)


@converts("TOPK_V2")
def _top_k(call: Call) -> list[Term]:
    x, k = call.operand_for(Op.TOPK_V2), call.integer(1, "k")
    return call.scope.apply_all(Op.TOPK_V2, x, k, results=[(*x.shape[:-1], k)] * 2)


@converts("SOFTMAX")
def _softmax(call: Call) -> Term:
    x = call.input() if call.is_native(Op.SOFTMAX, 0) else call.real()
    return pointwise(Op.SOFTMAX, x, beta=call.option("beta", 1.0))


@converts("LOG_SOFTMAX")
def _log_softmax(call: Call) -> Term:
    return pointwise(Op.LOG_SOFTMAX, call.real())


@converts("L2_NORMALIZATION")
def _l2_normalization(call: Call) -> Term:
    return call.activate(pointwise(Op.L2_NORMALIZATION, call.operand_for(Op.L2_NORMALIZATION)))


@converts("LOCAL_RESPONSE_NORMALIZATION")
def _local_response_normalization(call: Call) -> Term:
    settings = {name: call.option(name) for name in ("radius", "bias", "alpha", "beta")}
    return pointwise(Op.LOCAL_RESPONSE_NORMALIZATION, call.real(), **settings)


def _divided_by_root_mean_square(call: Call, x: Term, axes: set[int]) -> Term:
    mean_square = reduce(Op.MEAN, multiply(x, x), axes, True)
    return multiply(x, pointwise(Op.RSQRT, add(mean_square, call.option("epsilon", 0.0))))


@converts("RMS_NORM")
def _rms_norm(call: Call) -> Term:
    x = call.real()
    return multiply(_divided_by_root_mean_square(call, x, {x.rank - 1}), call.real(1))


@converts("INSTANCE_NORM")
def _instance_norm(call: Call) -> Term:
    """Circle's has a gain for each channel, where NNAPI's has one for all."""
    x = call.real()
    if x.rank == NNAPI_RANK:
        x = pointwise(Op.INSTANCE_NORMALIZATION, x, epsilon=call.option("epsilon", 0.0))
        layout = [-1]
    else:  # [batch, channel, position]
        x = _divided_by_root_mean_square(call, subtract(x, reduce(Op.MEAN, x, {2}, True)), {2})
        layout = [-1, 1]
    gain, offset = (views.reshape(call.real(position), layout) for position in (1, 2))
    return call.activate(add(multiply(x, gain), offset))


@converts("MULTINOMIAL")
def _multinomial(call: Call) -> Term:
    seeds = [call.option(name) % 2**31 for name in ("seed", "seed2")]
    call.note("MULTINOMIAL draws from the same distribution as in TFLite, but not the same samples")
    return call.scope.apply(Op.RANDOM_MULTINOMIAL, call.real(), call.integer(1, "count"), seeds)
