"""Which operators the delegate takes, before it asks NNAPI anything."""

from collections.abc import Iterator
from typing import NamedTuple

from nnapi_py.formats.tflite.delegate import checks
from nnapi_py.formats.tflite.delegate.checks import (
    NO_ACTIVATION,
    NO_ACTIVATION_ON_INT32,
    NO_SCALAR_OUTPUT,
    NOT_DILATED,
    NOT_EMPTY,
    NOT_HYBRID,
    PLAIN_SAMPLING,
    SCALES_DOWN,
    Check,
    DelegateTarget,
    before,
    constant,
    input_count,
    option_off,
    ranks,
    refuse,
    types,
    up_to_rank_4,
    when,
)
from nnapi_py.formats.tflite.delegate.operator import QUANTIZED, Operator, Reason, quantization
from nnapi_py.ir.enums import FeatureLevel

FLOAT = ("float32",)
REAL = (*FLOAT, *QUANTIZED)
NUMBER = (*REAL, "int32")
SPARSE_PROJECTION = 1
_INT32_OUTPUT = 2  # The schema's code for the type.
_ANY_VERSION = 2**31


class Rule(NamedTuple):
    since: int  # The first feature level.
    newest_version: int
    checks: tuple[Check, ...]


RULES: dict[str, Rule] = {}


def _rule(names: str, *conditions: Check, since: int = 1, version: int = 1) -> None:
    RULES.update(dict.fromkeys(names.split(), Rule(since, version, conditions)))


def reasons(operator: Operator, target: DelegateTarget) -> list[Reason]:
    """Empty if the delegate takes the operator."""
    if operator.record.custom:
        advice = "replace it with built-in operators, or keep it at an end of the model"
        return [Reason("it is a custom operator", advice)]
    if (rule := RULES.get(operator.name)) is None:
        return [Reason(f"the delegate has no {operator.name}", _SUBSTITUTES.get(operator.name, ""))]
    if target.level < rule.since:
        advice = _SUBSTITUTES.get(operator.name, "")
        android = FeatureLevel[f"L{rule.since}"].android
        why = f"the delegate has {operator.name} only from feature level {rule.since}"
        return [Reason(f"{why} (Android {android})", advice)]
    found = [reason for check in rule.checks for reason in check(operator, target)]
    newest = _newest_version(operator, rule, target)
    # A version is mostly the sign of a feature that a check has named already.
    if not found and operator.record.version > newest:
        found.append(checks.too_recent(operator, newest))
    return found


def _newest_version(operator: Operator, rule: Rule, target: DelegateTarget) -> int:
    if operator.name == "MUL" and target.has_accelerator:
        return 3
    return _ANY_VERSION if _widens_sparse_weights(operator, target) else rule.newest_version


def _widens_sparse_weights(operator: Operator, target: DelegateTarget) -> bool:
    """The delegate assumes that float16 which is not constant comes from a DENSIFY."""
    is_half = operator.name == "DEQUANTIZE" and operator.input().dtype == "float16"
    return is_half and target.level >= 4 and not operator.is_constant(0)


# Layers.

_OLD_LAYER = before(3, types("float32", "uint8"), NOT_HYBRID, SCALES_DOWN)
_rule(
    "CONV_2D",
    _OLD_LAYER,
    before(
        3,
        NOT_DILATED,
        refuse(
            lambda op: op.input(1).scales.size > 1,
            "its filter has a scale for each channel",
            "quantise with one scale for the tensor",
        ),
        refuse(lambda op: op.is_grouped, "it is grouped", "use one convolution for each group"),
    ),
    refuse(lambda op: len(op.inputs) != 3, "it has no bias", "give the layer a bias"),
    version=5,
)
_rule("DEPTHWISE_CONV_2D", _OLD_LAYER, before(3, NOT_DILATED), version=3)
_rule("TRANSPOSE_CONV", constant(0, "output shape"), constant(1, "filter"), since=3, version=4)
_rule(
    "FULLY_CONNECTED",
    _OLD_LAYER,
    refuse(
        lambda op: op.output().dtype == "int16",
        "its output is int16",
        "quantise the activations to 8 bits",
    ),
    before(4, option_off("keepNumDims", "keep_num_dims", "reshape its input to rank 2")),
    version=5,
)
_rule(
    "BATCH_MATMUL",
    types("float32", "int32", "int8"),
    refuse(
        lambda op: op.input(0).dtype != op.input(1).dtype,
        "its inputs differ in type",
        checks.KEEP_FLOAT_WEIGHTS,
    ),
    ranks(2, 3, 4),
    refuse(
        lambda op: op.input(0).shape[:-2] != op.input(1).shape[:-2] or op.rank(0) != op.rank(1),
        "it broadcasts one input over the other's batch",
        "tile the smaller input, or use a dense layer",
    ),
    since=6,
    version=2,
)
_rule(
    "AVERAGE_POOL_2D",
    types(*REAL),
    when(
        lambda op, target: op.input().dtype in QUANTIZED and not target.has_accelerator,
        refuse(
            lambda op: op.option("filterWidth") * op.option("filterHeight") > 256,
            "it is quantised, and its window has over 256 elements",
            "pool in two stages, or leave disallow_nnapi_cpu on",
        ),
    ),
    version=2,
)
_rule("MAX_POOL_2D", types(*REAL), version=2)
_rule("L2_POOL_2D", types(*FLOAT), before(3, NO_ACTIVATION))
_rule("L2_NORMALIZATION", before(3, types(*FLOAT), ranks(4)), NO_ACTIVATION, version=2)
_rule("LOCAL_RESPONSE_NORMALIZATION")
_rule(
    "SOFTMAX",
    types(*REAL),
    types(*REAL, at=None),
    up_to_rank_4(0),
    before(3, ranks(2, 4)),
    version=2,
)
_rule("LOG_SOFTMAX", types(*FLOAT), since=3)
_rule(
    "RESIZE_BILINEAR",
    types(*FLOAT, uint8=3, int8=3),
    ranks(4),
    constant(1, "size"),
    PLAIN_SAMPLING,
    before(3, refuse(lambda op: len({*op.output().shape[1:3]}) > 1, "its output is not square")),
    version=3,
)
_rule(
    "RESIZE_NEAREST_NEIGHBOR", types(*REAL), constant(1, "size"), PLAIN_SAMPLING, since=3, version=3
)

# Elementwise operators.

_TWO_INPUTS = up_to_rank_4(0, 1)
_rule("ADD MUL", types(*REAL, int32=4), NO_ACTIVATION_ON_INT32, _TWO_INPUTS, version=2)
_rule(
    "SUB",
    types(*FLOAT, uint8=3, int8=3, int32=4),
    NO_ACTIVATION_ON_INT32,
    _TWO_INPUTS,
    since=2,
    version=3,
)
_rule("DIV", types(*FLOAT), _TWO_INPUTS, since=2)
_rule(
    "SQUARED_DIFFERENCE", types(*FLOAT, uint8=3, int8=4, int32=4), _TWO_INPUTS, since=2, version=2
)
_rule(
    "MAXIMUM MINIMUM",
    types(*NUMBER),
    refuse(
        lambda op: any(not op.rank(n) and not op.is_constant(n) for n in (0, 1)),
        "an input is a scalar that is not constant",
        "give it the shape [1]",
    ),
    since=3,
    version=3,
)
_rule("FLOOR")
_rule("RELU RELU6 RELU_N1_TO_1 LOGISTIC", types(*REAL), version=2)
_rule("HARD_SWISH", types(*REAL), version=_ANY_VERSION)
_rule("TANH", types(*FLOAT, uint8=3, int8=3), version=2)
_rule("ABS COS EXP LOG POW SIN SQRT", types(*FLOAT), since=3)
_rule("RSQRT", types(*FLOAT, uint8=7, int8=7), since=3, version=2)
_rule("NEG", types("float32", "int32"), since=3, version=2)
_rule("LEAKY_RELU PRELU", types(*REAL), since=3)
_rule("ELU", types(*FLOAT), since=4)
_rule("LOGICAL_AND LOGICAL_NOT LOGICAL_OR", types("bool"), since=3)
_rule(
    "EQUAL GREATER GREATER_EQUAL LESS LESS_EQUAL NOT_EQUAL",
    types(*NUMBER, "bool"),
    since=3,
    version=2,
)
_rule(
    "SELECT",
    types(*NUMBER, at=1),
    refuse(
        lambda op: op.input(0).shape != op.input(1).shape,
        "its condition has another shape than its values",
        "tile the condition",
    ),
    since=3,
    version=2,
)

# Conversions.

_CASTABLE = ("float32", "int32", "uint8")
_rule("CAST", types(*_CASTABLE, int8=4), types(*_CASTABLE, at=None, int8=4), since=3)
_rule(
    "QUANTIZE",
    types(*REAL),
    types("uint8", at=None, int8=4),
    refuse(
        lambda op: any(t.dtype in QUANTIZED and quantization(t)[0] <= 0 for t in op.operands()),
        "a quantised tensor of it has no single scale",
    ),
    since=3,
    version=2,
)
_rule(
    "DEQUANTIZE",
    when(lambda op, target: not _widens_sparse_weights(op, target), types("uint8", int8=3)),
    when(
        lambda op, target: target.level == 3 and op.input().dtype == "int8",
        refuse(
            lambda op: quantization(op.input())[1],
            "its input is int8 with a zero point other than 0",
            "use a float32 or uint8 model",
        ),
    ),
    version=2,
)
_rule("DENSIFY", constant(0, "input"), since=4, version=_ANY_VERSION)

# Reductions.

_rule("MEAN", types(*FLOAT, uint8=3, int8=3), NO_SCALAR_OUTPUT, up_to_rank_4(0), since=2, version=2)
_rule("SUM REDUCE_PROD", types(*FLOAT), NO_SCALAR_OUTPUT, since=3)
_rule("REDUCE_ANY", NO_SCALAR_OUTPUT, since=3, version=2)
_rule(
    "REDUCE_MAX REDUCE_MIN",
    types(*REAL),
    refuse(lambda op: not op.rank(), "its input is a scalar"),
    since=3,
    version=2,
)
_rule(
    "ARG_MAX ARG_MIN",
    types(*NUMBER, "float16"),
    types("int32", "int64", at=1, role="axis"),
    when(lambda op, _: op.input(1).dtype == "int64", constant(1, "axis")),
    refuse(
        lambda op: op.option("outputType") != _INT32_OUTPUT,
        "its output is int64, and the delegate takes int32",
        "pass output_type=tf.int32",
    ),
    since=3,
    version=2,
)
_rule(
    "TOPK_V2", types(*NUMBER), types("int32", at=1, role="k"), constant(1, "k"), since=3, version=2
)


# Operators that move elements.


def _constant_axis(at: int) -> Check:
    return when(lambda *_: True, types("int32", at=at, role="axis"), constant(at, "axis"))


def _differently_quantized(operator: Operator) -> bool:
    inputs = map(operator.input, range(len(operator.inputs)))
    return operator.input().dtype == "uint8" and len(set(map(quantization, inputs))) > 1


def _beyond_int32(operator: Operator) -> bool:
    constants = (
        n for n in (0, 1) if operator.input(n).dtype == "int64" and operator.is_constant(n)
    )
    return any(not -(2**31) <= value < 2**31 for n in constants for value in operator.integers(n))


_rule(
    "RESHAPE",
    types(*REAL, int32=6),
    up_to_rank_4(0),
    refuse(
        lambda op: len(op.output().shape) > 4,
        lambda op: (
            f"its output has rank {len(op.output().shape)}, and the delegate takes at most 4"
        ),
        "merge or drop axes in the source model",
    ),
    constant(1, "shape"),
    refuse(
        lambda op: len(op.inputs) == 1 and op.list_option("newShape") in ((), (0,)),
        "its output is a scalar",
        "reshape to [1]",
    ),
)
_rule(
    "SQUEEZE",
    before(
        3, refuse(lambda op: not op.list_option("squeezeDims"), "it names no axes", "name them")
    ),
    since=2,
)
_rule("EXPAND_DIMS", types(*NUMBER, "float16"), _constant_axis(1), since=3)
_rule("TRANSPOSE", constant(1, "permutation"), since=2, version=2)
_rule("REVERSE_V2", types(*NUMBER), input_count(2), since=7, version=3)
_rule("TILE", types(*NUMBER), types("int32", at=1, role="list of multiples"), since=3)
_rule(
    "CONCATENATION",
    types(*REAL, "float16"),
    up_to_rank_4(0),
    NO_ACTIVATION,
    before(
        3,
        refuse(
            _differently_quantized,
            "its inputs differ in scale or zero point",
            "quantise them with one range",
        ),
    ),
    version=2,
)
_rule(
    "PACK",
    types("float32", "int8", uint8=6, int32=6),
    before(
        6,
        refuse(
            lambda op: op.option("axis") in (-1, op.rank()),
            "it stacks along a new last axis",
            "reshape the inputs and concatenate them",
        ),
    ),
    since=4,
    version=2,
)
_rule(
    "UNPACK",
    types(*REAL),
    ranks(2, 3, 4),
    refuse(
        lambda op: op.option("axis") in (-1, op.rank() - 1),
        "it unstacks the last axis",
        "split the input and reshape the parts",
    ),
    since=4,
    version=2,
)
_rule(
    "SPLIT", types("float32", "uint8", "int32", at=1, int8=4), _constant_axis(0), since=3, version=3
)
_rule(
    "SPLIT_V",
    types(*NUMBER),
    types("int32", at=1, role="list of sizes"),
    constant(1, "list of sizes"),
    _constant_axis(2),
    refuse(
        lambda op: any(0 in op.tensors[index].shape for index in op.outputs),
        "one of its parts is empty",
    ),
    since=4,
    version=2,
)
_rule(
    "SLICE",
    types(*NUMBER),
    types("int32", at=1, role="begin"),
    types("int32", at=2, role="size"),
    since=3,
    version=2,
)
_rule("STRIDED_SLICE", types(*REAL), since=2, version=2)
_rule(
    "PAD PADV2",
    types(*FLOAT, uint8=3, int8=3),
    NOT_EMPTY,
    before(3, refuse(lambda op: len(op.inputs) == 3, "it has a padding value", "pad with zeros")),
    since=2,
    version=2,
)
_rule("MIRROR_PAD", types(*NUMBER), NOT_EMPTY, input_count(2), since=7, version=2)
_rule("SPACE_TO_DEPTH", types(*REAL), version=2)
_rule("DEPTH_TO_SPACE", types(*REAL), version=_ANY_VERSION)
_rule("SPACE_TO_BATCH_ND", since=2, version=2)
_rule(
    "BATCH_TO_SPACE_ND",
    refuse(
        lambda op: not op.is_constant(2) or op.integers(2) != (0, 0, 0, 0),
        "it crops its output, or has other than two spatial axes",
        "use a dilated convolution, or slice afterwards",
    ),
    since=2,
    version=2,
)
_rule(
    "FILL",
    types("int32", "int64", role="shape"),
    constant(0, "shape"),
    types("float32", "int32", "int64", at=1, role="value"),
    refuse(lambda op: not op.input().size, "its output is a scalar", "fill the shape [1]"),
    refuse(_beyond_int32, "its shape or its value is beyond int32"),
    since=4,
)

# Lookups.

_rule(
    "GATHER",
    types(*NUMBER, "float16"),
    types("int32", at=1, role="list of indices"),
    refuse(lambda op: not op.rank(1), "its index is a scalar", "index with a list of one"),
    since=3,
    version=2,
)
_rule("EMBEDDING_LOOKUP", types(*FLOAT, at=1, role="table"))
_rule("HASHTABLE_LOOKUP", types(*FLOAT, at=None))
_rule(
    "LSH_PROJECTION",
    when(
        lambda op, _: op.option("type") == SPARSE_PROJECTION,
        before(3, refuse(lambda op: True, "its projection is sparse")),
        input_count(2),
    ),
)


# Recurrent layers.


def _basic_lstm(operator: Operator, target: DelegateTarget) -> Iterator[Reason]:
    if {quantization(operator.input()), quantization(operator.output())} != {(1 / 128, 128)}:
        yield Reason("its input and its output must have scale 1/128 and zero point 128")
    scale, zero_point = quantization(operator.output(1))
    if scale != 2**-11 and zero_point:
        yield Reason("its cell state must have scale 1/2048 or zero point 0")


_FLOAT_WEIGHTS = types(*FLOAT, at=1, role="matrix of weights")
_rule("RNN", input_count(5), _FLOAT_WEIGHTS)
_rule("SVDF", input_count(5), _FLOAT_WEIGHTS, since=2)
_rule("UNIDIRECTIONAL_SEQUENCE_RNN BIDIRECTIONAL_SEQUENCE_LSTM", NOT_HYBRID, since=3)
_rule("UNIDIRECTIONAL_SEQUENCE_LSTM", NOT_HYBRID, input_count(20, 24), since=3, version=2)
_rule(
    "LSTM",
    when(
        lambda op, _: op.is_basic_lstm,
        types("uint8", at=2, role="matrix of weights"),
        constant(2, "matrix of weights"),
        constant(3, "bias"),
        _basic_lstm,
    ),
    when(
        lambda op, _: not op.is_basic_lstm,
        types("float32", "uint8", at=4, role="matrix of weights", int8=4),
        before(3, NOT_HYBRID, refuse(lambda op: len(op.inputs) == 24, "it has 24 inputs, not 20")),
    ),
    since=2,
    version=3,
)

# What to use in place of an operator that the delegate lacks, at some levels or at all.
_SUBSTITUTES = {
    "ADD_N": "add the inputs two at a time",
    "BATCH_MATMUL": "use a dense layer where one input is constant",
    "BROADCAST_TO": "tile it, or let the next operator broadcast",
    "CONV_3D": "use 2-D convolutions",
    "DENSIFY": "convert without the sparsity optimisation",
    "ELU": "use ReLU, and train again",
    "FLOOR_DIV": "divide floats, and take the floor",
    "GATHER_ND": "use tf.gather on a flattened tensor",
    "GELU": "write it out with tanh",
    "MIRROR_PAD": "pad with zeros, and train again",
    "PACK": "reshape the inputs and concatenate them",
    "SELECT_V2": "give the condition and both values one shape",
    "SHAPE": checks.FOLD_SHAPES,
    "SPLIT_V": "slice each part",
    "SQUARE": "multiply the input by itself",
    "UNPACK": "split the input and reshape the parts",
    "WHILE": "unroll the loop",
}
