"""Group the delegated operators of a subgraph as TFLite does."""

from collections.abc import Collection, Sequence

from nnapi_py.formats.tflite.delegate.operator import Operator


def partitions(operators: Sequence[Operator], taken: Collection[int]) -> list[list[Operator]]:
    """The delegate and TFLite's own kernels take turns, each running all that is ready for it.

    The side that has the first operator begins, and operators with side effects keep their order.
    """
    turn_of_tensor: dict[int, int] = {}
    turn_of_last_effect = 0
    groups: dict[int, list[Operator]] = {}
    for operator in operators:
        is_taken = operator.number in taken
        turn = max((turn_of_tensor.get(index, 0) for index in operator.inputs), default=0)
        if has_effect := _has_side_effect(operator):
            turn = max(turn, turn_of_last_effect)
        if turn % 2 != (is_taken != (0 in taken)):
            turn += 1
        if has_effect:
            turn_of_last_effect = turn
        turn_of_tensor.update(dict.fromkeys(operator.outputs, turn))
        if is_taken:
            groups.setdefault(turn, []).append(operator)
    return [groups[turn] for turn in sorted(groups)]


def _has_side_effect(operator: Operator) -> bool:
    uses_resource = any(tensor.dtype == "resource" for tensor in operator.operands())
    return uses_resource or operator.builtin in ("CALL_ONCE", "IF", "WHILE")
