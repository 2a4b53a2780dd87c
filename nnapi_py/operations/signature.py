"""Declared signatures. Validation, messages, the builder and the docs all derive from them."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from enum import IntEnum
from typing import Any, NamedTuple, TypeAlias

from nnapi_py.ir.dtypes import QUANTIZED_TYPES
from nnapi_py.ir.enums import FeatureLevel, Fuse, Type
from nnapi_py.ir.limits import MAX_RANK

# The types of a slot: one, a choice, or either of those for each value of the signature's T.
# None is T itself, which the first such slot fixes.
Types: TypeAlias = Type | frozenset[Type]
TypeRule: TypeAlias = Types | Mapping[Type, Types] | None

FLOATS = frozenset({Type.TENSOR_FLOAT16, Type.TENSOR_FLOAT32})
QUANT8 = frozenset({Type.TENSOR_QUANT8_ASYMM, Type.TENSOR_QUANT8_ASYMM_SIGNED})
INTS = frozenset({Type.TENSOR_INT32})
BOOLS = frozenset({Type.TENSOR_BOOL8})
# With the types that NNAPI lacks:
ALL_FLOATS = FLOATS | {Type.TENSOR_FLOAT64}
ALL_INTS = frozenset(Type[f"TENSOR_{sign}INT{bits}"] for sign in ("", "U") for bits in (16, 32, 64))
QUANT16 = frozenset({Type.TENSOR_QUANT16_SYMM})
ALL_REALS = ALL_FLOATS | QUANT8 | QUANT16
ALL_NUMBERS = ALL_REALS | ALL_INTS
COMPLEX = frozenset({Type.TENSOR_COMPLEX64, Type.TENSOR_COMPLEX128})
ALL_TENSORS = ALL_NUMBERS | BOOLS | COMPLEX
ALL_QUANTIZED = QUANTIZED_TYPES - {Type.TENSOR_QUANT16_ASYMM}
WEIGHTS = ALL_QUANTIZED | {Type.TENSOR_FLOAT16}  # What a float layer's weights may be stored as.
# A float scalar beside tensors of type T: FLOAT16 for float16 ones, else FLOAT32.
FLOAT_FOR_T: Mapping[Type, Types] = {
    code: Type.FLOAT16 if code is Type.TENSOR_FLOAT16 else Type.FLOAT32 for code in Type
}


class Need(NamedTuple):
    level: FeatureLevel
    cause: str  # The subject of "... needs feature level 3".


def up_to(rank: int) -> range:
    return range(1, rank + 1)


def at_least(rank: int) -> range:
    return range(rank, MAX_RANK + 1)


@dataclass(frozen=True, eq=False, repr=False)
class Slot:
    """One position among the inputs or outputs. The subclass says what the kernel receives."""

    name: str
    types: TypeRule = None
    _: KW_ONLY
    since: FeatureLevel = FeatureLevel.L1
    # An input may have no value, and then arrives as None or its default. An execution may omit
    # the buffer of an output, which is computed all the same.
    omissible: bool = False
    # Under LiteRT's rules, a range of ranks has no upper limit, and one from 1 takes scalars too.
    rank: int | range | None = None  # Android refuses another at addOperation.
    run_rank: int | range | None = None  # Android lets another through, to fail at compute.
    # Of a Scalar, checked at compute:
    default: Any = None
    choices: type[IntEnum] | None = None
    minimum: float | None = None
    # Of a quantised tensor under Android's rules, checked at compute:
    quantized_like: str | None = None  # The slot whose scale and zero point it must share.
    quantized_as: Mapping[Type, tuple[float, int]] | None = None
    strict: bool = False  # Android checks those two at addOperation already.

    def allowed_types(self, t: Type) -> Collection[Type]:
        rule = self.types[t] if isinstance(self.types, Mapping) else self.types
        if rule is None:
            return (t,)
        return rule if isinstance(rule, frozenset) else (rule,)


class Data(Slot):
    """A tensor to compute on. It arrives as a Tensor."""


class ImageData(Data):
    """A 4-D tensor in the layout that the slot `nchw` names. Kernels always see it as NHWC."""


class Many(Data):
    """One or more tensors in a row, as a list. Each side of a signature has at most one."""


class Param(Slot):
    """A small tensor that sets shapes, such as axes. It arrives as a Tensor with its data."""


class Scalar(Slot):
    """Arrives as a Python number or bool, or as a member of `choices`."""


class Submodel(Slot):
    """Arrives as a Graph."""


ACTIVATION = Scalar("activation", Type.INT32, choices=Fuse, default=Fuse.NONE)
NCHW = Scalar("nchw", Type.BOOL, default=False, since=FeatureLevel.L3)


@dataclass(frozen=True, eq=False, repr=False)
class Signature:
    """One form of an operation."""

    types: frozenset[Type]  # What T may be.
    inputs: Sequence[Slot]
    outputs: Sequence[Slot]
    _: KW_ONLY
    # Groups of inputs that may follow, each only after those before it. Slots that are absent or
    # omitted arrive as their defaults.
    optional: Sequence[Sequence[Slot]] = ()
    since: FeatureLevel = FeatureLevel.L1
    novelty: str = ""  # With `since`, what this form can do that the older ones cannot.
    later: Mapping[Type, FeatureLevel] = field(default_factory=dict)  # Values of T added later.
    # No C caller can use these: further values of T, or the whole form.
    wide_types: frozenset[Type] = frozenset()
    is_nnapi: bool = True

    def types_in(self, wide: bool) -> frozenset[Type]:
        return self.types | self.wide_types if wide else self.types

    def input_forms(self) -> list[list[Slot]]:
        """The inputs with none of the optional groups, with the first, and so on."""
        forms = [list(self.inputs)]
        for group in self.optional:
            forms.append([*forms[-1], *group])
        return forms


def spread(slots: Sequence[Slot], count: int) -> Sequence[Slot] | None:
    """The slot of each of `count` operands, or None if that many do not fit."""
    if count == len(slots):
        return slots
    for position, slot in enumerate(slots):
        if isinstance(slot, Many):
            repeats = count - len(slots) + 1
            if repeats >= (0 if slot.omissible else 1):
                return [*slots[:position], *[slot] * repeats, *slots[position + 1 :]]
    return None
