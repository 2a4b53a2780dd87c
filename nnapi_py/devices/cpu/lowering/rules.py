"""The table of what this device can lower, and the decorator that fills it."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple, TypeVar

from nnapi_py.devices.cpu.lowering.values import Values
from nnapi_py.devices.cpu.units import Fused, Unit
from nnapi_py.devices.cpu.views import View
from nnapi_py.ir.enums import Op, Type
from nnapi_py.operations.node import Node
from nnapi_py.operations.signature import FLOATS, INTS, QUANT8

REALS = FLOATS | QUANT8
NUMBERS = REALS | INTS

# It gives the view of the output, or a list with that of each. Images are NHWC.
Lowering = Callable[[Values, Unit], View | list[View]]
Function = TypeVar("Function", bound=Lowering)


class Rule(NamedTuple):
    lower: Lowering
    limitation: Callable[[Node], str | None] | None
    computes: bool  # Or it only moves elements, and a float16 result needs no rounding.


RULES: dict[Op | Fused, dict[Type, Rule]] = {}  # By the signature's T.


def lowers(
    ops: Op | Fused | Sequence[Op],
    types: frozenset[Type] = REALS,
    unless: Callable[[Node], str | None] | None = None,
    computes: bool = True,
    fallback: bool = False,
) -> Callable[[Function], Function]:
    """A `fallback` takes only those of its types for which there is no other rule."""

    def register(function: Function) -> Function:
        for op in ops if isinstance(ops, Sequence) else [ops]:
            rules, others = (
                dict.fromkeys(types, Rule(function, unless, computes)),
                RULES.get(op, {}),
            )
            RULES[op] = rules | others if fallback else others | rules
        return function

    return register


lowers_movement = partial(lowers, computes=False)
lowers_other_types = partial(lowers, fallback=True)
