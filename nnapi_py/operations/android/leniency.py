"""The mistakes that Android lets through, and what it makes of them.

`resolve` refuses them all, and `resolve_leniently` gives Android's answer and a warning instead.
Mistakes in an operand's declaration are mended here. Those that show only while parameters are
decoded go through the hook `tolerate`: see `Node.tolerate`.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from nnapi_py.ir.enums import Op, Padding, Type
from nnapi_py.ir.graph import Operand, Role
from nnapi_py.operations.checks import OperandError
from nnapi_py.operations.node import Node, resolve
from nnapi_py.operations.signature import Slot
from nnapi_py.operations.tensor import Tensor
from nnapi_py.operations.wiring import Wiring, check_quantization, required_quantization

# These copy stored integers to their outputs, and never look at the outputs' scales.
_IGNORE_OUTPUT_SCALES = frozenset(
    {Op.SLICE, Op.STRIDED_SLICE, Op.GATHER, Op.MIRROR_PAD, Op.REVERSE, Op.PACK, Op.QUANTIZED_LSTM}
)
_PADDING_CODES = frozenset(Padding)

_Mistakes = list[tuple[OperandError, str]]  # Each with its outcome.


def resolve_leniently(wiring: Wiring, operands: Sequence[Operand]) -> Node:
    """`operands` are those of the operation's graph."""
    mistakes: _Mistakes = []
    wiring = _admit_any_padding(wiring._replace(lenient=True), mistakes)
    node = resolve(_reconcile_scales(wiring, operands, mistakes))
    for error, outcome in mistakes:
        node.tolerate(error.operand, error.problem, outcome)
    return node


def _admit_any_padding(wiring: Wiring, mistakes: _Mistakes) -> Wiring:
    for slot, tensor in wiring.operands():
        if slot.choices is not Padding or wiring.form.definition.op.is_onert:
            continue
        if tensor.value is not None:
            if (code := tensor.value.item()) in _PADDING_CODES:
                break
            error = OperandError(slot.name, f"is {code}; it must be 1 (SAME) or 2 (VALID)")
            mistakes.append((error, "it counts as VALID"))
        return _with_slot(wiring, slot, replace(slot, choices=None))
    return wiring


def _reconcile_scales(wiring: Wiring, operands: Sequence[Operand], mistakes: _Mistakes) -> Wiring:
    """Most operations overwrite a temporary's scale and zero point, which later ones then see."""
    op, outputs = wiring.form.definition.op, list(wiring.outputs)
    for slot, tensor, error in list(_wrong_scales(wiring)):
        if _is_unchecked(wiring, slot):
            wiring = _with_slot(wiring, slot, replace(slot, quantized_like=None, quantized_as=None))
            rescaled = op is Op.GENERATE_PROPOSALS
            mistakes.append((error, "its own are used" if rescaled else "no integer is rescaled"))
        elif (
            tensor in outputs
            and operands[tensor.index].role is Role.TEMPORARY
            and op is not Op.SOFTMAX
        ):
            scale, zero_point = required_quantization(wiring, slot, tensor)
            declared = tensor.declared._replace(scale=scale, zero_point=zero_point)
            outputs[outputs.index(tensor)] = Tensor(tensor.index, declared, tensor.known_shape)
            mistakes.append((error, "these replace the declared ones"))
    return wiring._replace(outputs=outputs)


def _wrong_scales(wiring: Wiring) -> Iterator[tuple[Slot, Tensor, OperandError]]:
    for slot, tensor in wiring.operands():
        try:
            check_quantization(wiring, slot, tensor)
        except OperandError as error:
            yield slot, tensor, error.with_traceback(None)


def _is_unchecked(wiring: Wiring, slot: Slot) -> bool:
    form = wiring.form
    if form.definition.op is Op.GENERATE_PROPOSALS:
        # Android asks for coordinates in eighths of a pixel only beside uint8 scores.
        return form.t is Type.TENSOR_QUANT8_ASYMM_SIGNED and slot.quantized_as is not None
    return form.definition.op in _IGNORE_OUTPUT_SCALES and slot.quantized_like is not None


def _with_slot(wiring: Wiring, old: Slot, new: Slot) -> Wiring:
    form = wiring.form
    inputs, outputs = (
        [new if slot is old else slot for slot in side] for side in (form.inputs, form.outputs)
    )
    return wiring._replace(form=form._replace(inputs=inputs, outputs=outputs))
