"""Which operands an operation accepts, derived from its declared signatures."""

import functools
from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

import nnapi_py.operations.families  # All three fill DEFINITIONS.
import nnapi_py.operations.onert
import nnapi_py.operations.wide  # noqa: F401
from nnapi_py.ir.enums import Op, Result, Type
from nnapi_py.ir.errors import bad_data, count_of, one_of
from nnapi_py.ir.graph import Dialect, Graph, name_operation
from nnapi_py.ir.operand_type import check_size
from nnapi_py.operations.checks import OperandError
from nnapi_py.operations.definition import DEFINITIONS, Definition
from nnapi_py.operations.signature import Many, Signature, Slot, spread
from nnapi_py.operations.tensor import Tensor
from nnapi_py.operations.wiring import (
    Form,
    Wiring,
    check_quantization,
    check_rank,
    name_position,
)


class _Mismatch(NamedTuple):
    position: int  # Among the inputs followed by the outputs.
    name: str
    given: Type
    allowed: Collection[Type]
    reason: str


def all_definitions() -> Collection[Definition]:
    return DEFINITIONS.values()


def definition_of(op: Op) -> Definition:
    return DEFINITIONS[op]


def signatures_of(op: Op, wide: bool) -> list[Signature]:
    return [each for each in DEFINITIONS[op].signatures if wide or each.is_nnapi]


def wire(
    index: int,
    op: Op,
    inputs: Sequence[Tensor],
    outputs: Sequence[Tensor],
    dialect: Dialect = Dialect.ANDROID,
) -> Wiring:
    """Choose the signature that these operands fit, by their number and their types."""
    types = tuple(t.type for t in inputs), tuple(t.type for t in outputs)
    found = _find_form(op, *types, dialect is Dialect.LITERT)
    if isinstance(found, str):
        raise bad_data(f"{name_operation(index, op)}: {found}")
    return Wiring(index, found, inputs, outputs, dialect)


def validate(wiring: Wiring) -> None:
    """Make the remaining checks of `addOperation`. No value is known yet."""
    try:
        for slot, tensor in wiring.operands():
            check_rank(tensor, slot.rank, wiring.dialect)
            if slot.strict:
                check_quantization(wiring, slot, tensor)
        if hook := wiring.form.definition.validate:
            hook(wiring.by_name([*wiring.inputs, *wiring.outputs]) | {"dialect": wiring.dialect})
    except OperandError as error:
        raise wiring.explain(error, Result.BAD_DATA) from None


def validate_graph(graph: Graph, seen: set[Graph] | None = None) -> None:
    """Check every operation of a graph that no builder made, and of those that it refers to."""
    seen = set() if seen is None else seen
    seen.add(graph)
    for operand in graph.operands:
        check_size(operand.type)
        if operand.model and operand.model not in seen:
            validate_graph(operand.model, seen)
    for index, (op, *ends) in enumerate(graph.operations):
        inputs, outputs = ([Tensor.of(i, graph.operands[i]) for i in side] for side in ends)
        validate(wire(index, op, inputs, outputs, graph.dialect))


@functools.lru_cache(maxsize=256)
def _find_form(
    op: Op, inputs: tuple[Type, ...], outputs: tuple[Type, ...], wide: bool
) -> Form | str:
    """The form that fits, or why none does."""
    definition, given = DEFINITIONS[op], (*inputs, *outputs)
    mismatches = []
    for form in _forms_of_size(definition, inputs, outputs, wide):
        mismatch = _first_mismatch(form, given, wide)
        if mismatch is None:
            return form
        mismatches.append(mismatch)
    if not mismatches:
        return _explain_counts(signatures_of(op, wide), len(inputs), len(outputs))
    # The form that got furthest is most likely the one that was meant.
    best = max(mismatches, key=lambda mismatch: mismatch.position)
    allowed = {code for other in mismatches if other[0] == best.position for code in other.allowed}
    choices = one_of(code.name for code in sorted(allowed))
    return f"{best.name} has type {best.given.name}; it must be {choices}{best.reason}"


def _forms_of_size(
    definition: Definition, inputs: Sequence[Type], outputs: Sequence[Type], wide: bool
) -> Iterator[Form]:
    for signature in signatures_of(definition.op, wide):
        output_slots = spread(signature.outputs, len(outputs))
        for slots in signature.input_forms():
            input_slots = spread(slots, len(inputs))
            if input_slots is None or output_slots is None:
                continue
            pairs = zip((*input_slots, *output_slots), (*inputs, *outputs), strict=True)
            t = next((code for slot, code in pairs if slot.types is None), None)
            if t is None or t not in signature.types_in(wide):
                t = min(signature.types)
            yield Form(definition, signature, t, input_slots, output_slots)


def _first_mismatch(form: Form, given: Sequence[Type], wide: bool) -> _Mismatch | None:
    slots = (*form.inputs, *form.outputs)
    first_t = next((position for position, slot in enumerate(slots) if slot.types is None), -1)

    def name(position: int) -> str:
        if position < len(form.inputs):
            return name_position("input", position, slots[position])
        return name_position("output", position - len(form.inputs), slots[position])

    if first_t >= 0 and given[first_t] is not form.t:
        return _Mismatch(first_t, name(first_t), given[first_t], form.signature.types_in(wide), "")
    for position, (slot, code) in enumerate(zip(slots, given, strict=True)):
        allowed = slot.allowed_types(form.t)
        if code not in allowed:
            follows_t = first_t >= 0 and not isinstance(slot.types, Type | frozenset)
            reason = f", since {name(first_t)} is {form.t.name}" if follows_t else ""
            return _Mismatch(position, name(position), code, allowed, reason)
    return None


def _explain_counts(signatures: Sequence[Signature], inputs: int, outputs: int) -> str:
    fitting = [s for s in signatures if any(spread(f, inputs) for f in s.input_forms())]
    if fitting:
        return _wrong_count("output", outputs, [signature.outputs for signature in fitting])
    return _wrong_count("input", inputs, [form for s in signatures for form in s.input_forms()])


def _wrong_count(side: str, given: int, forms: Sequence[Sequence[Slot]]) -> str:
    forms = sorted(forms, key=len)
    counts = dict.fromkeys(map(_describe_count, forms))
    text = f"it has {count_of(given, side)}; it must have {one_of(counts)}"
    if len(counts) == 1:
        text += f" ({', '.join(slot.name for slot in forms[0])})"
    return text


def _describe_count(slots: Sequence[Slot]) -> str:
    for slot in slots:
        if isinstance(slot, Many):
            return f"at least {len(slots) - slot.omissible}"
    return str(len(slots))
