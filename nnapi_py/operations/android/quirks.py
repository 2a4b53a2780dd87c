"""Valid operations on which Android's CPU code fails, or contradicts its specification.

A vendor's driver may be right, so we give the specification's answer and only warn.
"""

from collections.abc import Callable, Iterator

from nnapi_py.ir.enums import Op, Type
from nnapi_py.operations.families.sampling import Projection
from nnapi_py.operations.helpers.lstm_cell import AUX_WEIGHTS, BIAS, NORM_WEIGHTS, gates_in_use
from nnapi_py.operations.helpers.recurrence import DIRECTIONS, Args, CellActivation
from nnapi_py.operations.node import Node
from nnapi_py.operations.tensor import Tensor

# Each text continues "a phone's CPU ...". A scalar that is not constant is None, and never warns.
Quirks = Callable[[Args], Iterator[str]]

# A phone's CPU fails if an execution omits the state that these put out.
NEED_STATE_OUTPUTS = frozenset({Op.UNIDIRECTIONAL_SEQUENCE_LSTM, Op.UNIDIRECTIONAL_SEQUENCE_RNN})


def warnings(node: Node) -> list[str]:
    if node.error or node.op not in _QUIRKS:
        return []
    return [describe(node, quirk) for quirk in _QUIRKS[node.op](node.args)]


def describe(node: Node, quirk: str) -> str:
    return f"{node}: a phone's CPU {quirk}; here it follows the specification"


def _is_given(tensor: Tensor | None) -> bool:
    """An optional input that is declared without a shape may yet be omitted by the execution."""
    return tensor is not None and tensor.known_shape is not None


def _may_be_nonzero(tensor: Tensor | None) -> bool:
    return tensor is not None and (tensor.value is None or bool(tensor.value.any()))


def _sum(args: Args) -> Iterator[str]:
    input, other, output = args["input"], args["other"], args["output"]
    if output.quantized and max(input.scale, other.scale) >= 2**19 * output.scale:
        yield "fails, since an input's scale is 2^19 times the output's or more"


def _hard_swish(args: Args) -> Iterator[str]:
    if args["output"].quantized and args["input"].scale >= 128 * args["output"].scale:
        yield "fails, since the input's scale is 128 times the output's or more"


def _logistic(args: Args) -> Iterator[str]:
    if args["input"].type is Type.TENSOR_QUANT8_ASYMM_SIGNED and args["input"].scale >= 8:
        yield "gives -128 for an input of 0, since the input's scale is 8 or more"


def _transpose(args: Args) -> Iterator[str]:
    if args["permutation"] is None and args["input"].rank not in (0, 2):
        yield "fails without a permutation, at any rank but 2"


def _lsh_projection(args: Args) -> Iterator[str]:
    if args["projection"] is Projection.DENSE:
        if not args["weights"]:
            yield "fails on a dense projection without weights"
    elif args["projection"] and _is_given(args["weights"]):
        unless = ", unless the execution omits them" if args["weights"].value is None else ""
        yield f"fails on a sparse projection with weights{unless}"


def _rnn(args: Args) -> Iterator[str]:
    if args["activation"] is CellActivation.RELU1:
        yield "aborts on the activation RELU1"
    if args.get("merge_outputs") and "backward_output" in args:
        yield "fails if the outputs are merged and the backward one is listed too"


def _bidirectional_lstm(args: Args) -> Iterator[str]:
    forward, backward = (args[f"{prefix}projection_bias"] for prefix in DIRECTIONS)
    if _is_given(forward) and _may_be_nonzero(forward) and not backward:
        yield "ignores the forward projection bias, since there is no backward one"
    if _is_given(backward) and args["forward_projection_weights"] and not forward:
        yield "crashes on a backward projection bias without a forward one"
    if _is_given(args["forward_" + AUX_WEIGHTS.format("forget")]):
        input, aux_input = args["input"], args["aux_input"]
        if not args["forward_" + AUX_WEIGHTS.format("input")]:
            yield "fails on a coupled input gate with auxiliary weights"
        elif _is_given(input) and _is_given(aux_input) and input.shape != aux_input.shape:
            yield "fails if the auxiliary input has another size than the input"


def _quantized_lstm(args: Args) -> Iterator[str]:
    biases = (args[BIAS.format(gate)] for gate in gates_in_use(args))
    if not args[NORM_WEIGHTS.format("forget")] and any(map(_may_be_nonzero, biases)):
        yield "ignores the gates' biases without layer normalisation"
    weights, clip = args["projection_weights"], args["projection_clip"]
    if not weights:
        if args["hidden_zero_point"]:
            yield "subtracts the hidden zero point instead of adding it, without a projection"
        return
    if not args["projection_bias"]:
        yield "crashes on projection weights without a projection bias"
    if clip and _clip_steps(clip, weights) != _clip_steps(clip, args["output_state"]):
        yield "measures the projection's clip in the scale of its weights, not of the output"


def _clip_steps(clip: float, like: Tensor) -> int:
    """A limit of less than one step clips nothing."""
    return int(min(clip / like.scale, 127)) or 127


def _detection_postprocessing(args: Args) -> Iterator[str]:
    several = args["regular_nms"] is False and (args["max_classes_per_detection"] or 0) > 1
    if several and (args["output_scores"].declared.dims or ())[1:] == (args["max_detections"],):
        yield "fails unless the outputs have max_detections * max_classes_per_detection rows"


_QUIRKS: dict[Op, Quirks] = {
    Op.ADD: _sum,
    Op.SUB: _sum,
    Op.HARD_SWISH: _hard_swish,
    Op.LOGISTIC: _logistic,
    Op.TRANSPOSE: _transpose,
    Op.LSH_PROJECTION: _lsh_projection,
    Op.RNN: _rnn,
    Op.UNIDIRECTIONAL_SEQUENCE_RNN: _rnn,
    Op.BIDIRECTIONAL_SEQUENCE_RNN: _rnn,
    Op.BIDIRECTIONAL_SEQUENCE_LSTM: _bidirectional_lstm,
    Op.QUANTIZED_LSTM: _quantized_lstm,
    Op.DETECTION_POSTPROCESSING: _detection_postprocessing,
}
