"""The conditions that the table of `rules` is made of, each with its explanation."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from nnapi_py.formats.tflite.delegate.operator import QUANTIZED, Operator, Reason, quantization
from nnapi_py.ir.errors import one_of

KEEP_FLOAT_WEIGHTS = "convert with float32 or float16 weights, or quantise the activations too"
FOLD_SHAPES = "convert with fixed input shapes, the batch included, so that it becomes a constant"
_LOWER_RANK = "merge or drop axes in the source model"
_FOR_TYPE = {
    "int64": "use int32 in the source model",
    "int16": "quantise the activations to 8 bits",
    "int8": "use a float32 or uint8 model",
    "uint8": "use a float32 model",
    "float16": "convert with float32 weights",
}


class DelegateTarget(NamedTuple):
    level: int  # The feature level that the delegate aims for, from 1 to 8.
    has_accelerator: bool  # Whether it compiles for named devices, without NNAPI's own CPU path.


Check = Callable[[Operator, DelegateTarget], Iterator[Reason]]


def refuse(
    condition: Callable[[Operator], object], why: str | Callable[[Operator], str], advice: str = ""
) -> Check:
    def check(operator: Operator, target: DelegateTarget) -> Iterator[Reason]:
        if condition(operator):
            yield Reason(why if isinstance(why, str) else why(operator), advice)

    return check


def when(applies: Callable[[Operator, DelegateTarget], bool], *checks: Check) -> Check:
    def check(operator: Operator, target: DelegateTarget) -> Iterator[Reason]:
        if applies(operator, target):
            for each in checks:
                yield from each(operator, target)

    return check


def before(level: int, *checks: Check) -> Check:
    return when(lambda _, target: target.level < level, *checks)


def types(*always: str, at: int | None = 0, role: str = "", **since: int) -> Check:
    """The types of input `at`, or of the output if that is None. Some come at a later level."""

    def check(operator: Operator, target: DelegateTarget) -> Iterator[Reason]:
        dtype = (operator.output() if at is None else operator.input(at)).dtype
        allowed = [*always, *(name for name, level in since.items() if target.level >= level)]
        if dtype not in allowed:
            subject = role or ("output" if at is None else "input")
            why = f"its {subject} is {dtype}, and the delegate takes {one_of(allowed)}"
            yield Reason(why, _FOR_TYPE.get(dtype, ""))

    return check


def constant(at: int, role: str) -> Check:
    return refuse(
        lambda op: op.has_input(at) and not op.is_constant(at),
        f"its {role} is computed, and the delegate needs a constant",
        FOLD_SHAPES,
    )


def up_to_rank_4(*positions: int) -> Check:
    def highest(operator: Operator) -> int:
        return max(map(operator.rank, positions))

    return refuse(
        lambda op: highest(op) > 4,
        lambda op: f"an input has rank {highest(op)}, and the delegate takes at most 4",
        _LOWER_RANK,
    )


def ranks(*allowed: int) -> Check:
    return refuse(
        lambda op: op.rank() not in allowed,
        lambda op: f"its input has rank {op.rank()}, and the delegate takes {one_of(allowed)}",
        "reshape the input before it",
    )


def input_count(*allowed: int) -> Check:
    return refuse(
        lambda op: len(op.inputs) not in allowed,
        lambda op: f"it has {len(op.inputs)} inputs, and the delegate takes {one_of(allowed)}",
    )


def option_off(name: str, spelled: str, advice: str) -> Check:
    return refuse(lambda op: op.option(name), f"it has {spelled} set", advice)


def _scales_up(operator: Operator) -> bool:
    if operator.input().dtype != "uint8":
        return False
    tensors = (operator.input(0), operator.input(1), operator.output())
    input, weights, output = (np.float32(quantization(tensor)[0]) for tensor in tensors)
    return not input * weights < output


NO_ACTIVATION = refuse(
    lambda op: op.activation, "it has a fused activation", "keep the activation a separate operator"
)
NO_ACTIVATION_ON_INT32 = when(lambda op, _: op.input().dtype == "int32", NO_ACTIVATION)
NOT_HYBRID = refuse(
    lambda op: op.is_hybrid,
    "it has quantised weights under float activations (dynamic-range quantisation)",
    KEEP_FLOAT_WEIGHTS,
)
NOT_DILATED = refuse(
    lambda op: op.dilation != (1, 1),
    lambda op: "it is dilated, by {1} x {0}".format(*op.dilation),
    "write it as SPACE_TO_BATCH_ND, a plain convolution and BATCH_TO_SPACE_ND",
)
SCALES_DOWN = refuse(
    _scales_up,
    "its output's scale is not above the product of its input's and its weights'",
    "widen the range of its output",
)
NOT_EMPTY = refuse(lambda op: 0 in op.input().shape, "its input has no elements")
NO_SCALAR_OUTPUT = refuse(
    lambda op: not op.output().shape, "its output is a scalar", "set keepdims=True"
)
PLAIN_SAMPLING = before(
    4,
    option_off("alignCorners", "align_corners", "resize with align_corners=False"),
    option_off(
        "halfPixelCenters",
        "half_pixel_centers",
        "resize with tf.compat.v1.image.resize, which leaves that off, and train again",
    ),
)


def too_recent(operator: Operator, newest: int) -> Reason:
    """A converter raises an operator's version for a feature that it uses, so name that too."""
    why = f"it is version {operator.record.version}, and the delegate takes up to {newest}"
    feature = next(_recent_features(operator), None)
    return Reason(f"{why}; {feature.why}", feature.advice) if feature else Reason(why)


def _recent_features(operator: Operator) -> Iterator[Reason]:
    operands = operator.operands()
    dtypes: Sequence[str] = [tensor.dtype for tensor in operands]
    weighted = operator.name.endswith(("CONV_2D", "CONV", "CONNECTED", "MATMUL", "LSTM", "RNN"))
    if "int4" in dtypes:
        yield Reason("it has int4 weights", "quantise the weights to 8 bits")
    if weighted and operator.output().dtype == "float32" and set(dtypes) & set(QUANTIZED):
        why = "it has quantised weights under float activations (dynamic-range quantisation)"
        yield Reason(why, KEEP_FLOAT_WEIGHTS)
    for dtype in ("int16", "int64", "string", "uint32"):
        if dtype in dtypes:
            yield Reason(f"it works on {dtype}", _FOR_TYPE.get(dtype, ""))
    if (rank := max((len(tensor.shape) for tensor in operands), default=0)) > 4:
        yield Reason(f"it has a tensor of rank {rank}", _LOWER_RANK)
    if any(tensor.sparsity for tensor in operands):
        yield Reason("it has sparse weights", "convert without the sparsity optimisation")
    if operator.is_grouped:
        yield Reason("it is grouped", "split it into one convolution for each group")
    if operator.name == "FULLY_CONNECTED" and len(operator.inputs) == 2:
        yield Reason("it has no bias", "give the layer a bias")
    if operator.option("ellipsisMask") or operator.option("newAxisMask"):
        yield Reason("it slices with ... or a new axis", "spell out each axis, and reshape apart")
    if operator.option("batchDims"):
        yield Reason("it has batch_dims", "gather from the flattened batch")
    if operator.name == "MUL" and dtypes[0] in QUANTIZED:
        why = "its output's scale is not above the product of its inputs'"
        yield Reason(why, "name an accelerator, or leave disallow_nnapi_cpu on")
    if operator.name.endswith("QUANTIZE") and any(tensor.scales.size > 1 for tensor in operands):
        yield Reason("it has a scale for each channel", "quantise with one scale for the tensor")
