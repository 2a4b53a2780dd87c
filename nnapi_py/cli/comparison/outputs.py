"""How far the outputs of the whole model are from the reference's, and why."""

import itertools
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from nnapi_py.cli.comparison.examination import Examination
from nnapi_py.cli.differences import (
    RUINED,
    Difference,
    difference,
    relative_error,
    show_share,
    tolerance,
)
from nnapi_py.ir.dtypes import Array
from nnapi_py.ir.enums import Op
from nnapi_py.ir.graph import Graph
from nnapi_py.ir.operand_type import OperandType

# Fusing changes the order of rounding, so the whole model may drift some times further.
_FUSION_MARGIN = 4


class Gap(NamedTuple):
    difference: Difference
    share: float  # As `relative_error` gives it.

    @classmethod
    def of(cls, declared: OperandType, actual: Array | None, expected: Array) -> "Gap | None":
        if actual is None:
            return None
        return cls(
            difference(declared, actual, expected), relative_error(declared, actual, expected)
        )

    def __str__(self) -> str:
        shows_share = self.difference.size and self.share < float("inf")
        return (
            f"{self.difference} ({show_share(self.share)})" if shows_share else str(self.difference)
        )


class Output(NamedTuple):
    name: str
    operand: int
    is_rounding: bool  # Whether a single operation would be allowed as much.
    whole: Gap
    one_by_one: float  # The share by which it is off if no operations are fused.
    in_float16: Gap | None
    in_capture: Gap | None

    @property
    def is_ruined_by_fusion(self) -> bool:
        return not self.is_rounding and self.whole.share > max(
            RUINED, _FUSION_MARGIN * self.one_by_one
        )


def measure_outputs(
    graph: Graph,
    examination: Examination,
    names: Sequence[str],
    whole: Sequence[Array | None],
    captured: Sequence[Array | None],
) -> Iterator[Output]:
    """There are `names` for the first outputs, which leaves out a file's state."""
    study, drift = examination.float16, examination.drift
    simulated = study.drift.tensors if study and study.drift is not drift else {}
    for position, (name, wanted) in enumerate(zip(names, examination.expected or (), strict=False)):
        operand = graph.outputs[position]
        declared = graph.operands[operand].type
        if gap := Gap.of(declared, whole[position], wanted):
            allowed = tolerance(Op.CONV_2D, declared, wanted, graph.relaxed)
            yield Output(
                name,
                operand,
                gap.difference.size <= allowed,
                gap,
                drift.error(operand),
                Gap.of(declared, simulated.get(operand), wanted),
                Gap.of(declared, captured[position] if captured else None, wanted),
            )


def explain(outputs: Sequence[Output], examination: Examination) -> Iterator[str]:
    """Sentences about the output that is furthest off, and about the other columns."""
    worst = max(outputs, key=lambda output: (not output.is_rounding, output.whole.share))
    if worst.whole.difference.size:
        yield _why(worst, examination)
    if any(output.in_float16 for output in outputs):
        yield "The model is relaxed, so a phone may compute it in float16, as is simulated here."
    if any(
        o.in_capture and o.in_capture.difference.size != o.whole.difference.size for o in outputs
    ):
        yield "The capture holds what its client got, perhaps from another device or CPU."


def _why(output: Output, examination: Examination) -> str:
    if output.is_rounding and output.whole.share <= RUINED:
        return "That is rounding: a single operation is allowed as much."
    if output.is_ruined_by_fusion:
        return (
            f"With its operations run one by one, {output.name!r} is only "
            f"{show_share(output.one_by_one)} off. The rest arises when the device has the model "
            "whole, and can fuse them."
        )
    if any(finding.is_fault for finding in examination.findings):
        return "That is to be expected after the fault below."
    text = "No operation is at fault: each rounds a little, and later ones magnify that."
    path = examination.drift.path_to(output.operand)
    if not path:
        return text
    text += f" On the way to {output.name!r} it starts at {path[0].place.operator}"
    growing = [pair for pair in itertools.pairwise(path) if pair[1].error > pair[0].error]
    if growing:
        before, after = max(growing, key=lambda pair: pair[1].error - pair[0].error)
        shares = f"from {show_share(before.error)} to {show_share(after.error)}"
        text += f", and grows most at {after.place.operator}, {shares}"
    return text + "."
