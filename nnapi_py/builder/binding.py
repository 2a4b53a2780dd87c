"""Match a caller's arguments to the slots of an operation, and make constants of them."""

import functools
from collections.abc import Iterator, Mapping, Sequence
from enum import IntEnum
from typing import Any, NamedTuple

import numpy as np

from nnapi_py.builder.value import Out, Value, as_array, constant
from nnapi_py.ir.dtypes import ELEMENTS, QUANTIZED_TYPES, as_float32
from nnapi_py.ir.enums import Op, Type
from nnapi_py.ir.errors import NnapiError, bad_data, one_of
from nnapi_py.ir.graph import Dialect, Graph, Operand, Role, name_operation
from nnapi_py.ir.operand_type import OperandType
from nnapi_py.operations.signature import Many, Scalar, Signature, Slot, Submodel
from nnapi_py.operations.tensor import round_half_away
from nnapi_py.operations.validation import signatures_of

# A Value, or an operand that serves one operation alone: one that is omitted, or a model.
Argument = Value | Operand
_WEIGHT_SLOTS = ("filter", "weights")


class Progress(IntEnum):
    """How far the arguments got in one form of an operation."""

    NAMES = 0
    MISSING = 1
    OPERANDS = 2
    OUTPUTS = 3
    TYPES = 4
    VALUES = 5


class Misfit(Exception):
    """The arguments do not suit one form. That with the most `progress` is worth reporting."""

    def __init__(self, progress: Progress, problem: str | NnapiError, step: int = 0) -> None:
        super().__init__(problem)
        self.progress = (progress, step)

    def explain(self, index: int, op: Op) -> str:
        problem = self.args[0]
        named = isinstance(problem, NnapiError)
        return str(problem) if named else f"{name_operation(index, op)}: {problem}"


class Candidate(NamedTuple):
    signature: Signature
    slots: Sequence[Slot]
    dialect: Dialect


@functools.cache
def candidates(op: Op, dialect: Dialect) -> list[Candidate]:
    """Every form of an operation: NNAPI's first, then by feature level, then the shortest."""
    signatures = signatures_of(op, wide=dialect is Dialect.LITERT)
    forms = [Candidate(s, slots, dialect) for s in signatures for slots in s.input_forms()]
    return sorted(
        forms,
        key=lambda form: (
            not form.signature.is_nnapi,
            max(form.signature.since, *(s.since for s in form.slots)),
            len(form.slots),
        ),
    )


def bind(form: Candidate, positional: Sequence[Any], named: Mapping[str, Any]) -> dict[str, Any]:
    """The arguments by slot name, with defaults. None stands for an omitted one."""
    names = [slot.name for slot in form.slots]
    defaults = {slot.name: slot.default for group in form.signature.optional for slot in group}
    for name, argument in named.items():
        if name not in names and not (name in defaults and _is_default(argument, defaults[name])):
            problem = f"it has no operand {name!r} beside these: {', '.join(names)}"
            raise Misfit(Progress.NAMES, problem, step=len(named.keys() & names) * 100 + len(names))
    bound, rest = {}, list(positional)
    for slot in form.slots:
        if slot.name in named:
            bound[slot.name] = named[slot.name]
        elif rest:
            bound[slot.name] = _take_many(rest) if isinstance(slot, Many) else rest.pop(0)
        else:
            bound[slot.name] = None
    if rest:
        raise Misfit(
            Progress.NAMES, f"it has too many operands; it takes {', '.join(names)}", len(names)
        )
    missing = []
    for slot in form.slots:
        if bound[slot.name] is None:
            bound[slot.name] = slot.default
            if slot.default is None and not slot.omissible and not _is_bias(slot, bound):
                missing.append(slot.name)
    if missing:
        raise Misfit(Progress.MISSING, f"it needs {', '.join(missing)}", step=-len(missing))
    return bound


def _is_default(argument: Any, default: Any) -> bool:
    return argument is None or (isinstance(argument, int | float) and argument == default)


def _take_many(rest: list[Any]) -> Any:
    """Tensors for one slot come in a list, or one after another."""
    if isinstance(rest[0], list | tuple):
        return rest.pop(0)
    run = [rest.pop(0)]
    while rest and isinstance(rest[0], Value | np.ndarray):
        run.append(rest.pop(0))
    return run


def _is_bias(slot: Slot, bound: Mapping[str, Any]) -> bool:
    return slot.name == "bias" and "input" in bound and any(n in bound for n in _WEIGHT_SLOTS)


def spelled_out(form: Candidate, bound: Mapping[str, Any]) -> Iterator[tuple[Slot, Any]]:
    for slot in form.slots:
        argument = bound[slot.name]
        if not isinstance(slot, Many):
            yield slot, argument
        elif isinstance(argument, list | tuple):
            yield from ((slot, each) for each in argument)
        elif argument is not None:
            yield slot, argument


def choose_t(form: Candidate, bound: Mapping[str, Any], out: Out) -> Type:
    """The signature's T: that of a value, else that asked of the output, else of an array."""
    types = form.signature.types_in(wide=form.dialect is Dialect.LITERT)
    given = [(slot, each) for slot, each in spelled_out(form, bound) if each is not None]
    for slot, argument in given:
        if slot.types is None and isinstance(argument, Value):
            if (code := argument.type.code) not in types:
                allowed = one_of(each.name for each in sorted(types))
                raise Misfit(Progress.OPERANDS, f"{slot.name} is {code.name}; it must be {allowed}")
            return code
    if out.code in types and out.code is not None and form.signature.outputs[0].types is None:
        return out.code
    for slot, argument in given:
        if slot.types is None or isinstance(slot.types, Mapping):
            for t in _in_order_of_preference(types, argument):
                if isinstance(argument, Value):
                    if argument.type.code in slot.allowed_types(t):
                        return t
                elif _dtype(argument).kind in {
                    ELEMENTS[c].dtype.kind for c in slot.allowed_types(t)
                }:
                    return t
    return min(types)


def _dtype(argument: Any) -> np.dtype[Any]:
    try:
        return as_array(argument).dtype
    except NnapiError:
        return np.dtype(object)  # It is refused when it is converted.


def _in_order_of_preference(types: Any, argument: Any) -> list[Type]:
    """Those that need no scale first, and among them the same dtype, then the same kind."""
    if isinstance(argument, Value):
        return sorted(types)
    dtype = _dtype(argument)
    return sorted(
        types,
        key=lambda code: (
            code in QUANTIZED_TYPES,
            not code.is_nnapi,
            ELEMENTS[code].dtype != dtype,
            ELEMENTS[code].dtype.kind != dtype.kind,
            code,
        ),
    )


def make_operands(
    form: Candidate, bound: Mapping[str, Any], t: Type
) -> list[tuple[Slot, Argument]]:
    made: list[tuple[Slot, Argument]] = []
    for slot, argument in spelled_out(form, bound):
        try:
            if _is_bias(slot, bound) and not (slot.omissible and argument is None):
                operand = _bias(slot, t, bound, {s.name: each.type for s, each in made})
            else:
                operand = _operand(slot, argument, t, bound)
            if form.dialect is Dialect.ANDROID and isinstance(operand, Value):
                operand = _as_nnapi_has_it(operand)
        except NnapiError as error:
            raise Misfit(Progress.OPERANDS, f"{slot.name}: {error}", step=len(made)) from None
        made.append((slot, operand))
    return made


def _as_nnapi_has_it(value: Value) -> Value:
    if value.data is not None and not value.data.size:
        raise bad_data("it is empty, and NNAPI has no empty constants")
    if value.data is not None and value.type.dims == ():  # Nor has it tensors of rank 0.
        return constant(value.data.reshape(1), value.elements)
    return value


def _operand(slot: Slot, argument: Any, t: Type, bound: Mapping[str, Any]) -> Argument:
    if isinstance(argument, Value):
        return argument
    if isinstance(slot, Submodel):
        if not isinstance(argument, Graph):
            raise bad_data(f"it is {type(argument).__name__}; it must be a finished model")
        return Operand(OperandType(Type.MODEL), Role.MODEL, model=argument)
    allowed = slot.allowed_types(t)
    if argument is None:
        return Operand(_omitted_type(t if t in allowed else min(allowed)), Role.OMITTED)
    if isinstance(slot, Scalar) and slot.choices:
        _check_choice(argument, slot.choices)
    code = _in_order_of_preference(allowed, argument)[0]
    if code not in QUANTIZED_TYPES:
        return constant(argument, OperandType(code))
    model = bound.get(slot.quantized_like or "")
    if isinstance(model, list | tuple):
        model = next((each for each in model if isinstance(each, Value)), None)
    if not isinstance(model, Value):
        raise bad_data(f"it is {code.name}, so it needs a scale; make it a constant that has one")
    return constant(argument, model.elements)


def _omitted_type(code: Type) -> OperandType:
    """`addOperand` wants a scale even of an operand that has no value."""
    return OperandType(code, scale=1.0 if code in QUANTIZED_TYPES else 0.0)


def _check_choice(argument: Any, choices: type[IntEnum]) -> None:
    foreign = isinstance(argument, IntEnum) and not isinstance(argument, choices)
    if foreign or not isinstance(argument, int | np.integer) or argument not in list(choices):
        names = one_of(f"{choices.__name__}.{choice.name}" for choice in choices)
        raise bad_data(f"it is {argument!r}; it must be {names}")


def _bias(
    slot: Slot, t: Type, bound: Mapping[str, Any], earlier: Mapping[str, OperandType]
) -> Argument:
    """Zeros if it is missing. A quantised one takes the scale of the input times the weights."""
    argument = bound[slot.name]
    weights = next(earlier[name] for name in _WEIGHT_SLOTS if name in earlier)
    if argument is None:
        # Only a depthwise filter, [1,H,W,C], keeps its output channels last.
        channels = (weights.dims or (None,))[-1 if "depth_multiplier" in bound else 0]
        if not channels:
            raise bad_data("it must be given, since the number of output channels is unknown")
        argument = np.zeros(channels, np.int32)
    if t not in QUANTIZED_TYPES:
        return _operand(slot, argument, t, {})
    if isinstance(argument, Value):
        if argument.data is None or argument.type.scale or not weights.scale:
            return argument
        argument = argument.data
    array, input_scale = as_array(argument), earlier["input"].scale
    if array.dtype.kind == "f":
        scales = input_scale * np.array(weights.channel_scales or weights.scale)
        if scales.size not in (1, array.size):
            raise bad_data(f"it has {array.size} elements; the weights have {scales.size} scales")
        array = np.clip(round_half_away(array / scales), -(2**40), 2**40).astype(np.int64)
    scale = as_float32(input_scale * weights.scale)
    return constant(array, OperandType(Type.TENSOR_INT32, scale=scale))
