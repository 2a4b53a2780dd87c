"""An operation's operands, matched to the slots of one of its signatures."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from nnapi_py.ir.enums import Result, Type
from nnapi_py.ir.errors import NnapiError, show_dims
from nnapi_py.ir.graph import Dialect, Origin, name_operation
from nnapi_py.ir.limits import MAX_RANK
from nnapi_py.ir.operand_type import show_quantization
from nnapi_py.operations.checks import OperandError
from nnapi_py.operations.definition import Definition
from nnapi_py.operations.signature import Many, Signature, Slot
from nnapi_py.operations.tensor import Tensor


class Form(NamedTuple):
    """A signature spelled out for given operands: one slot for each, and the value of T."""

    definition: Definition
    signature: Signature
    t: Type
    inputs: Sequence[Slot]
    outputs: Sequence[Slot]

    @property
    def is_nnapi(self) -> bool:
        """Whether NNAPI has the operation, with these operands and for this T."""
        signature = self.signature
        return self.definition.op.is_nnapi and signature.is_nnapi and self.t in signature.types


class Wiring(NamedTuple):
    index: int  # type: ignore[assignment]  # Of the operation in its graph.
    form: Form
    inputs: Sequence[Tensor]
    outputs: Sequence[Tensor]
    dialect: Dialect = Dialect.ANDROID
    origin: Origin | None = None
    lenient: bool = False  # Whether the mistakes that Android lets through pass here too.
    whole: "Wiring | None" = None  # The operation that this is a part of, which messages name.
    parts: tuple[int, ...] = ()  # The operations that a recognised composite stands for.

    def operands(self) -> Iterator[tuple[Slot, Tensor]]:
        yield from zip(self.form.inputs, self.inputs, strict=True)
        yield from zip(self.form.outputs, self.outputs, strict=True)

    def by_name(self, values: Sequence[Any]) -> dict[str, Any]:
        """Name one value for each input and output. Those of a Many slot form a list."""
        named: dict[str, Any] = {}
        for slot, value in zip((*self.form.inputs, *self.form.outputs), values, strict=True):
            if isinstance(slot, Many):
                named.setdefault(slot.name, []).append(value)
            else:
                named[slot.name] = value
        return named

    def explain(self, error: OperandError, code: Result) -> NnapiError:
        return NnapiError(error.code or code, self.describe(error.operand, error.problem))

    def describe(self, operand: str | Tensor, problem: str) -> str:
        return f"{self}: {self.name_operand(operand)} {problem}"

    def __str__(self) -> str:
        if self.whole:
            return str(self.whole)
        return name_operation(self.index, self.form.definition.op, self.origin)

    def name_operand(self, wanted: str | Tensor) -> str:
        sides = (
            ("input", self.form.inputs, self.inputs),
            ("output", self.form.outputs, self.outputs),
        )
        for side, slots, tensors in sides:
            for position, (slot, tensor) in enumerate(zip(slots, tensors, strict=True)):
                if slot.name == wanted if isinstance(wanted, str) else tensor.index == wanted.index:
                    if self.whole:
                        return self.whole.name_operand(tensor)
                    return name_position(side, position, slot)
        return f"the default {wanted}" if isinstance(wanted, str) else "an intermediate result"


def name_position(side: str, position: int, slot: Slot) -> str:
    return f"{side} {position}" + ("" if slot.name == side else f" ({slot.name})")


def check_rank(
    tensor: Tensor, allowed: int | range | None, dialect: Dialect = Dialect.ANDROID
) -> None:
    """An unknown rank passes."""
    if allowed is None or tensor.dims is None:
        return
    rank = len(tensor.dims)
    if dialect is Dialect.LITERT and isinstance(allowed, range) and allowed[-1] < MAX_RANK:
        allowed = range(0 if allowed[0] == 1 else allowed[0], MAX_RANK + 1)
    ranks = range(allowed, allowed + 1) if isinstance(allowed, int) else allowed
    if rank in ranks:
        return
    if len(ranks) == 1:
        rule = f"it must have rank {ranks[0]}"
    elif ranks[0] <= 1 and ranks[-1] < MAX_RANK:
        rule = f"at most rank {ranks[-1]} is allowed"
    elif ranks[-1] == MAX_RANK:
        rule = f"it must have rank {ranks[0]} or more"
    else:
        rule = f"it must have rank {ranks[0]} to {ranks[-1]}"
    raise OperandError(tensor, f"has rank {rank} {show_dims(tensor.dims)}; {rule}")


def required_quantization(wiring: Wiring, slot: Slot, tensor: Tensor) -> tuple[float, int]:
    """The scale and zero point that a slot asks for, or the tensor's own if it asks for none."""
    if slot.quantized_like:
        model = next(t for other, t in wiring.operands() if other.name == slot.quantized_like)
        return model.scale, model.zero_point
    return (slot.quantized_as or {}).get(tensor.type, (tensor.scale, tensor.zero_point))


def check_quantization(wiring: Wiring, slot: Slot, tensor: Tensor) -> None:
    """Hold a tensor to its slot's `quantized_like` or `quantized_as`."""
    if not (slot.quantized_like or slot.quantized_as) or not tensor.quantized or tensor.omitted:
        return
    if wiring.dialect is Dialect.LITERT:
        return
    expected = required_quantization(wiring, slot, tensor)
    if (tensor.scale, tensor.zero_point) != expected:
        given = show_quantization(tensor.scale, tensor.zero_point)
        why = f", like {wiring.name_operand(slot.quantized_like)}" if slot.quantized_like else ""
        raise OperandError(tensor, f"has {given}; it must have {show_quantization(*expected)}{why}")
