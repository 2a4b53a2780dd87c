"""Operators that look along an axis: reductions, searches and normalisations."""

import numpy as np

from nnapi_py.builder import Value
from nnapi_py.formats.tflite.call import Call, converts
from nnapi_py.formats.tflite.records import Unsupported
from nnapi_py.ir.enums import Op
from nnapi_py.operations.combining import Combiner

_REDUCTIONS = {
    "SUM": Op.REDUCE_SUM,
    **{f"REDUCE_{kind}": Op[f"REDUCE_{kind}"] for kind in ("ALL", "ANY", "MAX", "MIN", "PROD")},
}
# The one operator in the body of a REDUCE_WINDOW.
_COMBINERS = {
    **dict.fromkeys(("ADD", "STABLEHLO_ADD"), Combiner.SUM),
    **dict.fromkeys(("MUL", "STABLEHLO_MULTIPLY"), Combiner.PROD),
    **dict.fromkeys(("MAXIMUM", "STABLEHLO_MAXIMUM", "LOGICAL_OR", "STABLEHLO_OR"), Combiner.MAX),
    **dict.fromkeys(("MINIMUM", "STABLEHLO_MINIMUM", "LOGICAL_AND", "STABLEHLO_AND"), Combiner.MIN),
}


def _axes(call: Call) -> Value:
    axes = call.indices(1)
    return axes if axes.rank == 1 else call.builder.add(Op.RESHAPE, axes, [-1])


@converts(*_REDUCTIONS)
def _reduction(call: Call) -> Value:
    keep = call.option("keepDims", False)
    return call.move(_REDUCTIONS[call.name], call.input(), _axes(call), keep)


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


@converts("STABLEHLO_REDUCE_WINDOW")
def _reduce_window(call: Call) -> Value:
    body = call.scope.importing.file.subgraphs[call.option("bodySubgraphIndex")].operators
    if len(body) != 1 or body[0].name not in _COMBINERS or body[0].changed_options:
        raise Unsupported("its body must be one sum, product, maximum, minimum, AND or OR")
    rank = call.rank()

    def numbers(option: str, default: int, count: int = rank) -> np.ndarray:
        given = np.asarray(call.option(option, ()), np.int64)
        return given if given.size else np.full(count, default)

    windows = ("windowDimensions", "windowStrides", "windowDilations", "baseDilations")
    vectors = [numbers(option, 1) for option in windows]
    paddings = numbers("padding", 0, 2 * rank).reshape(-1, 2)
    operands = call.input(1), *vectors, paddings, _COMBINERS[body[0].name]
    return call.move(Op.REDUCE_WINDOW, call.input(), *operands)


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


@converts("MULTINOMIAL")
def _multinomial(call: Call) -> Value:
    seeds = [call.option(name) % 2**31 for name in ("seed", "seed2")]
    call.note("MULTINOMIAL draws from the same distribution as in TFLite, but not the same samples")
    return call.builder.add(Op.RANDOM_MULTINOMIAL, call.real(), call.scalar(call.indices(1)), seeds)
