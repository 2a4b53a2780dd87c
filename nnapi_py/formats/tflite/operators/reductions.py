"""Operators that look along an axis: reductions, searches and normalisations."""

from nnapi_py.builder import Value
from nnapi_py.formats.tflite.call import Call, converts
from nnapi_py.ir.enums import Op

_REDUCTIONS = {
    "SUM": Op.REDUCE_SUM,
    **{f"REDUCE_{kind}": Op[f"REDUCE_{kind}"] for kind in ("ALL", "ANY", "MAX", "MIN", "PROD")},
}


def _axes(call: Call) -> Value:
    axes = call.indices(1)
    return axes if axes.rank == 1 else call.builder.add(Op.RESHAPE, axes, [-1])


@converts(*_REDUCTIONS)
def _reduction(call: Call) -> Value:
    op, x, keep = _REDUCTIONS[call.name], call.input(), call.option("keepDims", False)
    if op in (Op.REDUCE_SUM, Op.REDUCE_PROD):
        return call.builder.add(op, x, _axes(call), keep, out=call.out_like(x))
    return call.move(op, x, _axes(call), keep)


@converts("MEAN")
def _mean(call: Call) -> Value:
    x, keep = call.input(), call.option("keepDims", False)
    if x.elements == call.out_like(x):
        return call.move(Op.MEAN, x, _axes(call), int(keep))
    return call.add(Op.MEAN, x, _axes(call), int(keep), rescale=True)


@converts("CUMSUM")
def _cumulative_sum(call: Call) -> Value:
    flags = call.option("exclusive", False), call.option("reverse", False)
    return call.add(Op.CUMSUM, call.input(), call.scalar(call.indices(1)), *flags)


@converts("ARG_MAX", "ARG_MIN")
def _arg_extreme(call: Call) -> Value:
    op = Op[call.name.replace("_", "")]
    return call.builder.add(op, call.input(), call.scalar(call.indices(1)))


@converts("TOPK_V2")
def _top_k(call: Call) -> list[Value]:
    return call.builder.add_all(Op.TOPK_V2, call.input(), call.scalar(call.indices(1)))


@converts("SOFTMAX")
def _softmax(call: Call) -> Value:
    beta = call.option("beta", 1.0)
    if call.input().dtype == call.out().dtype:
        return call.add(Op.SOFTMAX, call.input(), beta)
    return call.builder.add(Op.SOFTMAX, call.real(), beta)


@converts("LOG_SOFTMAX")
def _log_softmax(call: Call) -> Value:
    return call.add(Op.LOG_SOFTMAX, call.input())


@converts("L2_NORMALIZATION")
def _l2_normalization(call: Call) -> Value:
    return call.activate(call.add(Op.L2_NORMALIZATION, call.input()))


@converts("LOCAL_RESPONSE_NORMALIZATION")
def _local_response_normalization(call: Call) -> Value:
    settings = {name: call.option(name) for name in ("radius", "bias", "alpha", "beta")}
    return call.add(Op.LOCAL_RESPONSE_NORMALIZATION, call.input(), **settings)


@converts("RMS_NORM")
def _rms_norm(call: Call) -> Value:
    return call.builder.add(Op.RMS_NORM, call.real(), call.real(1), call.option("epsilon", 0.0))


@converts("INSTANCE_NORM")
def _instance_norm(call: Call) -> Value:
    """Circle's has a gain for each channel, where NNAPI's has one for all."""
    add, x, epsilon = call.builder.add, call.real(), call.option("epsilon", 0.0)
    if call.rank() == 4:
        x, layout = add(Op.INSTANCE_NORMALIZATION, x, epsilon=epsilon), [-1]
    else:  # [batch, channel, position]
        centered = add(Op.SUB, x, add(Op.MEAN, x, [2], 1))
        x, layout = add(Op.RMS_NORM, centered, [1.0], epsilon), [-1, 1]
    gain, offset = (add(Op.RESHAPE, call.real(position), layout) for position in (1, 2))
    return call.finish(add(Op.ADD, add(Op.MUL, x, gain), offset, call.fuse))
