"""Infer the outputs of an operation: how many there are, their elements and their shapes."""

from collections.abc import Sequence

from nnapi_py.formats.binding import Argument, Misfit, Stage
from nnapi_py.formats.value import Out, Value, normalized
from nnapi_py.ir.dtypes import QUANTIZED_TYPES, Shape
from nnapi_py.ir.enums import Op, Type
from nnapi_py.ir.errors import NnapiError, count_of, one_of
from nnapi_py.ir.graph import Graph
from nnapi_py.ir.limits import MAX_OPERANDS
from nnapi_py.ir.operand_type import OperandType, merge_dims
from nnapi_py.operations.node import State, resolve
from nnapi_py.operations.signature import Many, Signature, Slot, spread
from nnapi_py.operations.tensor import Tensor
from nnapi_py.operations.wiring import Wiring

Inputs = Sequence[tuple[Slot, Argument]]

# Their results are among their inputs, so a scale that all inputs share suits the output too.
_CHOOSING = frozenset({Op.CONCATENATION, Op.MAXIMUM, Op.MINIMUM, Op.SELECT})
# Sizes to try in place of unknown ones: far apart, so that no stride makes two look alike.
_PROBES = (1, 2, 12, 60, 840)


def output_types(
    op: Op, signature: Signature, t: Type, inputs: Inputs, asked: Out | Sequence[Out]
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
        raise Misfit(Stage.OUTPUTS, f"it has {outputs}, but `out` describes {len(asked)}")
    return [_output_type(op, slot, t, inputs, out) for slot, out in zip(slots, asked, strict=True)]


def _count(signature: Signature, inputs: Inputs) -> int:
    if not any(isinstance(slot, Many) for slot in signature.outputs):
        return len(signature.outputs)
    for slot, argument in inputs:
        if slot.name == "num_splits" and isinstance(argument, Value) and argument.data is not None:
            count = int(argument.data.item())
            return count if 1 <= count <= MAX_OPERANDS else 1
    raise Misfit(Stage.OUTPUTS, "the number of outputs is unknown; describe each in `out`")


def _results_of_models(
    op: Op, graphs: list[Graph], asked: Out | Sequence[Out]
) -> list[OperandType]:
    # A loop that never runs gives back its inputs.
    first, second = graphs[-1].output_types, graphs[0].output_types
    if op is Op.WHILE:
        second = graphs[-1].input_types
    types = [
        type._replace(dims=_common_dims([type.dims, other.dims]))
        for type, other in zip(first, second, strict=False)
    ]
    if isinstance(asked, Out):
        return types
    pairs = zip(types, asked, strict=False)
    return [type._replace(dims=out.dims or type.dims) for type, out in pairs]


def _output_type(op: Op, slot: Slot, t: Type, inputs: Inputs, out: Out) -> OperandType:
    code = _output_code(op, slot, t, out)
    scale, zero_point = out.scale, out.zero_point
    if code in QUANTIZED_TYPES and scale is None:
        scale, implied = _implied_quantization(op, slot, code, inputs)
        zero_point = implied if zero_point is None else zero_point
    try:
        return normalized(OperandType(code, out.dims, scale or 0.0, zero_point or 0))
    except NnapiError as error:
        raise Misfit(Stage.OUTPUTS, f"{slot.name}: {error}") from None


def _output_code(op: Op, slot: Slot, t: Type, out: Out) -> Type:
    allowed = slot.allowed_types(t)
    if out.code is not None:
        return out.code
    if len(allowed) > 1 and op is Op.CAST:
        choices = one_of(code.name for code in sorted(allowed))
        raise Misfit(Stage.OUTPUTS, f"give the type of its output: {choices}")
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
        Stage.OUTPUTS,
        f"its {slot.name} is {code.name}, whose range cannot be inferred; give its scale and "
        "zero point",
    )


def probed_dims(wiring: Wiring) -> list[Shape]:
    """What is known of the outputs' shapes, though some sizes of the inputs are not.

    An operation states its shapes for known sizes only, so try several and see what stays put.
    """
    declared = [tensor.declared.dims for tensor in wiring.outputs]
    if any(t.known_shape is None and not t.declared.dims and not t.omitted for t in wiring.inputs):
        return declared
    found = [shapes for probe in _PROBES if (shapes := _try_sizes(wiring, probe, {}))]
    if len(found) < 2:
        # Where sizes must match another operand's, try those. That shows no more than the ranks.
        lent = {
            (tensor.rank, axis): size
            for tensor in wiring.inputs
            for axis, size in enumerate(tensor.declared.dims)
            if size
        }
        shapes = found[0] if found else _try_sizes(wiring, 1, lent)
        if shapes is None:
            return declared
        found = [[(0,) * len(shape) for shape in shapes]]
    common = map(_common_dims, zip(*found, strict=True))
    return [merge_dims(a, b) or a for a, b in zip(declared, common, strict=True)]


def _try_sizes(wiring: Wiring, probe: int, lent: dict[tuple[int, int], int]) -> list[Shape] | None:
    """An unknown size is that which is `lent` for its rank and axis, or else `probe`."""

    def guessed(tensor: Tensor) -> Tensor:
        if tensor.known_shape is not None or tensor.omitted:
            return tensor
        dims = enumerate(tensor.declared.dims)
        return tensor.shaped(tuple(size or lent.get((tensor.rank, at), probe) for at, size in dims))

    node = resolve(wiring._replace(inputs=list(map(guessed, wiring.inputs))))
    return [tensor.shape for tensor in node.outputs] if node.state is State.READY else None


def _common_dims(shapes: Sequence[Shape]) -> Shape:
    if len(set(map(len, shapes))) > 1:
        return ()
    return tuple(sizes[0] if len(set(sizes)) == 1 else 0 for sizes in zip(*shapes, strict=True))
