"""Generators for the operators that look along axes, and those that draw random numbers."""

from flatbuffers import flexbuffers

from capi_tests.formats.operators.cases import (
    BOOL,
    FLOAT,
    FLOATS,
    INT32,
    NUMBERS,
    QUANTIZED,
    SCALED_NUMBERS,
    Elements,
    generates,
)
from capi_tests.formats.operators.elementwise import activation

_PROBABILITIES = {"i1": (2**-8, -128), "u1": (2**-8, 0), "i2": (2**-15, 0)}
_LOG_PROBABILITIES = {"i1": (2**-4, 127), "u1": (2**-4, 255)}


def _axes(case, shape):
    axes = [case.axis(len(shape)) for _ in range(case.pick(0, 1, 1, 1, 2, 2, 3) if shape else 0)]
    return case.parameter(axes[0] if len(axes) == 1 and case.chance() else axes)


@generates("SUM", "MEAN", *(f"REDUCE_{kind}" for kind in ("PROD", "MAX", "MIN", "ANY", "ALL")))
def _reduction(case):
    x = BOOL if case.name in ("REDUCE_ANY", "REDUCE_ALL") else case.elements(*SCALED_NUMBERS)
    chooses, shape = case.name in ("REDUCE_MAX", "REDUCE_MIN"), case.shape()
    edges = "no NaN" if chooses else "none" if case.name == "REDUCE_PROD" else "finite"
    case.steps = 0 if chooses else 1
    operands = [case.input(x, shape, edges), _axes(case, shape)]
    case.op(operands, case.rescaled(x, 0.5), Reducer={"keepDims": case.chance()})


@generates("CUMSUM")
def _cumulative_sum(case):
    x, shape = case.elements("f4", "i4", "i8"), case.shape(1)
    operands = [case.input(x, shape, "finite"), case.parameter(case.axis(len(shape)))]
    case.op(operands, x, Cumsum={"exclusive": case.chance(), "reverse": case.chance()})


@generates("ARG_MAX", "ARG_MIN")
def _arg_extreme(case):
    x, shape, out = case.elements(*NUMBERS, "?"), case.shape(1), case.elements("i4", "i8")
    axis = case.axis(len(shape))
    operands = [case.input(x, shape, "no NaN"), case.parameter(case.pick(axis, [axis]), "i4", "i8")]
    options = {case.name.title().replace("_", ""): {"outputType": 2 if out == INT32 else 4}}
    case.op(operands, out, **options)


@generates("TOPK_V2")
def _top_k(case):
    x, shape = case.elements(*NUMBERS), case.shape(1, empty=0)
    k = case.parameter(case.between(0, shape[-1]), "i4", "i4", "i2")
    case.op([case.input(x, shape, "no NaN"), k], x, case.elements("i4", "i4", "i2"))


@generates("STABLEHLO_REDUCE_WINDOW")
def _reduce_window(case):
    x, shape = case.elements("f4", "f4", "i4", "i8"), case.shape(1, 4, empty=0)
    body, combiner = case.net.subgraph(), case.pick("ADD", "MAXIMUM", "MINIMUM", "MULTIPLY")
    pair = [body.input(x.dtype), body.input(x.dtype)]
    result = body.op(f"STABLEHLO_{combiner}", pair, body.tensor(x.dtype))
    options = {
        "windowDimensions": [case.between(1, min(size, 2)) for size in shape],
        "windowStrides": [case.between(1, 2) for _ in shape],
        "baseDilations": [case.pick(1, 1, 1, 2) for _ in shape],
        "windowDilations": [case.between(1, 1 + (size > 3)) for size in shape],
        "padding": [case.between(-(size > 4), 1) for size in shape for _ in range(2)],
        "bodySubgraphIndex": body.returns(result),
    }
    operands = [case.input(x, shape, "none"), case.operand(x, (), "none")]
    case.op(operands, x, StablehloReduceWindow=options)


@generates("SOFTMAX")
def _softmax(case):
    x = out = case.elements(*FLOATS, "qi1", "qu1")
    if x.scale:
        out = Elements(x.dtype, *_PROBABILITIES[x.dtype])
    case.steps, options = 1, {"beta": case.pick(1.0, 1.0, 0.3, 2.0)}
    case.op([case.input(x, case.shape(1), "finite")], out, Softmax=options)


@generates("LOG_SOFTMAX")
def _log_softmax(case):
    x = out = case.elements(*FLOATS, "qi1", "qu1")
    if x.scale:
        out = Elements(x.dtype, *_LOG_PROBABILITIES[x.dtype])
    case.steps = 1
    case.op([case.input(x, case.shape(1), "finite")], out)


@generates("L2_NORMALIZATION")
def _l2_normalization(case):
    x = out = case.elements("f4", *QUANTIZED[:2])
    if x.scale:
        out = Elements(x.dtype, 2**-7, 128 * (x.dtype == "u1"))
    case.steps = 1
    case.op([case.input(x, case.shape(1, 4), "finite")], out, L2Norm=activation(case))


@generates("LOCAL_RESPONSE_NORMALIZATION")
def _local_response_normalization(case):
    options = {"radius": case.between(0, 5), "bias": case.pick(1.0, 2.0)}
    options |= {"alpha": case.pick(0.1, 1.0), "beta": case.pick(0.5, 0.75, 1.0)}
    x = case.input(FLOAT, case.shape(4, 4), "none")
    case.op([x], FLOAT, LocalResponseNormalization=options)


def _seeds(case):
    return {"seed": case.pick(1, 87654321, 2**40 + 3, -5), "seed2": case.pick(0, 7, 2**35)}


@generates("RANDOM_UNIFORM", "RANDOM_STANDARD_NORMAL")
def _random_numbers(case):
    *shape, last = case.shape(1, 4)
    # LiteRT writes normal numbers in pairs, and the last of an odd count past the tensor's end.
    last += last % 2 if case.name == "RANDOM_STANDARD_NORMAL" else 0
    case.op([case.parameter([*shape, last])], FLOAT, Random=_seeds(case))


@generates("MULTINOMIAL")
def _multinomial(case):
    logits = case.input(FLOAT, case.shape(2, 2, empty=0), "finite")
    operands = [logits, case.parameter(case.between(1, 9))]
    case.op(operands, case.elements("i4", "i8"), Random=_seeds(case))


@generates("STABLEHLO_RNG_BIT_GENERATOR")
def _random_bits(case):
    algorithm = case.pick(0, 1, 2)
    words = 2 if algorithm == 2 else case.pick(2, 3)
    state = case.input(Elements("u8"), (words,), fixed=[-1])
    out = case.elements("u4", "i4", "u8", "i8")
    case.op([state], Elements("u8"), out, StablehloRngBitGenerator={"algorithm": algorithm})
    case.declare([(words,), case.shape(0, 3, empty=0)])


@generates("RFFT2D")
def _fourier_transform(case):
    lengths = case.parameter([2 ** case.between(0, 3), 2 ** case.between(1, 5)])
    case.op([case.input(FLOAT, case.shape(2, 4, empty=0), "none"), lengths], Elements("c8"))


@generates("AudioSpectrogram")
def _spectrogram(case):
    options = {"window_size": case.between(2, 40), "stride": case.between(1, 50)}
    options["magnitude_squared"] = case.chance()
    x = case.input(FLOAT, (case.between(20, 150), case.between(1, 2)), "none")
    case.op([x], FLOAT, custom=bytes(flexbuffers.Dumps(options)))


@generates("Mfcc")
def _mfcc(case):
    options = {
        "lower_frequency_limit": case.pick(0, 20, 300),
        "upper_frequency_limit": case.pick(4000, 7600),
        "filterbank_channel_count": case.pick(13, 40),
        "dct_coefficient_count": case.between(1, 13),
    }
    shape = (case.between(1, 2), case.between(1, 3), case.pick(129, 257, 513))
    operands = [case.input(FLOAT, shape, "none", abs), case.parameter([case.pick(16000, 22050)])]
    case.op(operands, FLOAT, custom=bytes(flexbuffers.Dumps(options)))
