"""The lowest feature level at which an operation exists as it is used."""

from collections.abc import Iterator
from typing import NamedTuple

from nnapi_py.ir.dtypes import ELEMENTS
from nnapi_py.ir.enums import FeatureLevel
from nnapi_py.ir.errors import bad_data
from nnapi_py.operations.node import Node, State
from nnapi_py.operations.wiring import Wiring
from nnapi_py.settings import FEATURE_LEVEL


def too_new(needed: FeatureLevel, allowed: FeatureLevel, subject: str) -> str:
    return (
        f"{subject} needs feature level {needed.number} (Android {needed.android}), but "
        f"{FEATURE_LEVEL.name} is {allowed.number}"
    )


def require_level(needed: FeatureLevel, allowed: FeatureLevel, subject: str) -> None:
    if needed > allowed:
        raise bad_data(too_new(needed, allowed, subject))


class Need(NamedTuple):
    level: FeatureLevel
    cause: str  # Continues "it needs feature level 3 for ...".


def declared_need(wiring: Wiring) -> Need:
    """What `addOperation` can see."""
    return max(_needs(wiring), key=lambda need: need.level)


def node_need(node: Node) -> Need:
    """What the values of the parameters and the shapes add to that."""
    need, hook = declared_need(node.wiring), node.wiring.form.definition.level
    if hook and node.state in (State.READY, State.FOLDED):
        level = hook(node.args, node.params)
        if level and level > need.level:
            return Need(level, "these shapes or parameter values")
    return need


def _needs(wiring: Wiring) -> Iterator[Need]:
    form = wiring.form
    yield Need(form.definition.since, form.definition.op.name)
    yield Need(form.signature.since, "this form of the operation")
    yield Need(form.signature.later.get(form.t, FeatureLevel.L1), f"its use on {form.t.name}")
    for slot, tensor in wiring.operands():
        yield Need(slot.since, f"the operand {slot.name}")
        yield Need(ELEMENTS[tensor.type].since, tensor.type.name)
        if ELEMENTS[tensor.type].is_tensor and tensor.declared.dims is None and not slot.omissible:
            yield Need(FeatureLevel.L3, f"the unknown rank of {slot.name}")
