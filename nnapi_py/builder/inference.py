"""Infer how many outputs an operation has, and their elements. Their shapes are the node's."""

from collections.abc import Sequence

from nnapi_py.builder.binding import Argument, Misfit, Progress
from nnapi_py.builder.value import Out, Value
from nnapi_py.ir.dtypes import QUANTIZED_TYPES, as_float32
from nnapi_py.ir.enums import Op, Type
from nnapi_py.ir.errors import count_of, one_of
from nnapi_py.ir.graph import Graph
from nnapi_py.ir.limits import MAX_OPERANDS
from nnapi_py.ir.operand_type import OperandType, common_dims
from nnapi_py.operations.signature import Many, Signature, Slot, spread

Inputs = Sequence[tuple[Slot, Argument]]

# Their results are among their inputs, so a scale that all inputs share suits the output too.
_CHOOSING = frozenset({Op.CONCATENATION, Op.MAXIMUM, Op.MINIMUM, Op.SELECT, Op.SELECT_V2})


def output_types(
    op: Op, signature: Signature, t: Type, inputs: Inputs, asked: Out | list[Out]
) -> list[OperandType]:
    """Without dimensions, except for those that were asked for or that a model declares."""
    graphs = [each.model for _, each in inputs if not isinstance(each, Value) and each.model]
    if graphs:
        return _results_of_models(op, graphs, asked)
    if isinstance(asked, Out):
        asked = [asked] * _count(signature, inputs)
    slots = spread(signature.outputs, len(asked))
    if slots is None:
        outputs = count_of(len(signature.outputs), "output")
        raise Misfit(Progress.OUTPUTS, f"it has {outputs}, but `out` describes {len(asked)}")
    return [_output_type(op, slot, t, inputs, out) for slot, out in zip(slots, asked, strict=True)]


def _count(signature: Signature, inputs: Inputs) -> int:
    if not any(isinstance(slot, Many) for slot in signature.outputs):
        return len(signature.outputs)
    for slot, argument in inputs:
        if slot.name == "num_splits" and isinstance(argument, Value) and argument.data is not None:
            count = int(argument.data.item())
            return count if 1 <= count <= MAX_OPERANDS else 1
    raise Misfit(Progress.OUTPUTS, "the number of outputs is unknown; describe each in `out`")


def _results_of_models(op: Op, graphs: list[Graph], asked: Out | list[Out]) -> list[OperandType]:
    # A loop that never runs gives back its inputs.
    first, second = graphs[-1].output_types, graphs[0].output_types
    if op is Op.WHILE:
        second = graphs[-1].input_types
    types = [
        type._replace(dims=common_dims([type.dims, other.dims]))
        for type, other in zip(first, second, strict=False)
    ]
    if isinstance(asked, Out):
        return types
    pairs = zip(types, asked, strict=False)
    return [type._replace(dims=type.dims if out.dims is None else out.dims) for type, out in pairs]


def _output_type(op: Op, slot: Slot, t: Type, inputs: Inputs, out: Out) -> OperandType:
    if out.elements:
        return out.elements._replace(dims=out.dims)
    code = _output_code(op, slot, t, out)
    scale, zero_point = out.scale, out.zero_point
    if code in QUANTIZED_TYPES and scale is None:
        scale, implied = _implied_quantization(op, slot, code, inputs)
        zero_point = implied if zero_point is None else zero_point
    return OperandType(code, out.dims, as_float32(scale or 0.0), zero_point or 0)


def _output_code(op: Op, slot: Slot, t: Type, out: Out) -> Type:
    allowed = slot.allowed_types(t)
    if out.code is not None:
        return out.code
    if len(allowed) > 1 and op in (Op.CAST, Op.CONVERT, Op.BITCAST):
        choices = one_of(code.name for code in sorted(allowed))
        raise Misfit(Progress.OUTPUTS, f"give the type of its output: {choices}")
    if op is Op.QUANTIZE and (out.zero_point or 0) < 0:
        return Type.TENSOR_QUANT8_ASYMM_SIGNED
    return t if t in allowed else min(allowed)


def _implied_quantization(op: Op, slot: Slot, code: Type, inputs: Inputs) -> tuple[float, int]:
    if slot.quantized_as and code in slot.quantized_as:
        return slot.quantized_as[code]
    for other, argument in inputs:
        if other.name == slot.quantized_like:
            return argument.type.scale, argument.type.zero_point
    shared = {
        (each.type.scale, each.type.zero_point) for _, each in inputs if each.type.code is code
    }
    if len(shared) == 1 and (op in _CHOOSING or op is Op.CAST):
        return shared.pop()
    if op is Op.CAST:
        return 1.0, 0
    raise Misfit(
        Progress.OUTPUTS,
        f"its {slot.name} is {code.name}, whose range cannot be inferred; give its scale and "
        "zero point",
    )
