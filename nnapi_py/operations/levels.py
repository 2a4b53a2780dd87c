"""The lowest feature level at which an operation exists as it is used."""

from collections.abc import Iterator

from nnapi_py.ir.dtypes import ELEMENTS
from nnapi_py.ir.enums import FeatureLevel
from nnapi_py.ir.errors import bad_data
from nnapi_py.operations.node import Node, State
from nnapi_py.operations.signature import Need, Scalar, Slot
from nnapi_py.operations.tensor import Tensor
from nnapi_py.operations.wiring import Wiring
from nnapi_py.settings import FEATURE_LEVEL


def too_new(needed: FeatureLevel, allowed: FeatureLevel, subject: str) -> str:
    return (
        f"{subject} needs feature level {needed.number} (Android {needed.android}), but "
        f"{FEATURE_LEVEL.explain(allowed)}"
    )


def require_level(needed: FeatureLevel, allowed: FeatureLevel, subject: str) -> None:
    if needed > allowed:
        raise bad_data(too_new(needed, allowed, subject))


def declared_need(wiring: Wiring) -> Need:
    """What `addOperation` can see. Of several causes for one level, the most telling."""
    return max(_needs(wiring), key=lambda need: need.level)


def node_need(node: Node) -> Need:
    """What the values of the parameters and the shapes add to that."""
    need, hook = declared_need(node.wiring), node.wiring.form.definition.level
    if hook and node.state in (State.READY, State.FOLDED):
        further: Need | None = hook(node.args, node.params)
        if further and further.level > need.level:
            return further
    return need


def _needs(wiring: Wiring) -> Iterator[Need]:
    form = wiring.form
    yield Need(form.definition.since, form.definition.op.name)
    yield Need(form.signature.since, form.signature.novelty)
    yield Need(form.signature.later.get(form.t, FeatureLevel.L1), f"its use on {form.t.name}")
    added: dict[FeatureLevel, list[tuple[Slot, Tensor]]] = {}
    for slot, tensor in wiring.operands():
        element = ELEMENTS[tensor.type]
        if slot.since > FeatureLevel.L1:
            added.setdefault(slot.since, []).append((slot, tensor))
        if element.since > slot.since:
            yield Need(element.since, f"{tensor.type.name} as the type of {slot.name}")
        if element.is_tensor and tensor.declared.dims is None and not slot.omissible:
            yield Need(FeatureLevel.L3, f"the unknown rank of {slot.name}")
    for level, operands in added.items():
        yield Need(level, _use_of(operands))


def _use_of(operands: list[tuple[Slot, Tensor]]) -> str:
    """Optional operands come in order, so one may be there only for the sake of a later one."""
    used = [(slot, tensor) for slot, tensor in operands if not _is_default(slot, tensor)]
    if not used:
        return f"passing {_joined([slot.name for slot, _ in operands])}, even to no effect,"
    if all(isinstance(slot, Scalar) and tensor.value is not None for slot, tensor in used):
        return "setting " + _joined([f"{s.name} to {str(t.data.flat[0]).lower()}" for s, t in used])
    return f"passing {_joined([slot.name for slot, _ in used])}"


def _is_default(slot: Slot, tensor: Tensor) -> bool:
    if isinstance(slot, Scalar) and tensor.value is not None:
        return bool(tensor.value.flat[0] == slot.default)
    return tensor.omitted


def _joined(words: list[str]) -> str:
    return " and ".join(filter(None, [", ".join(words[:-1]), words[-1]]))
