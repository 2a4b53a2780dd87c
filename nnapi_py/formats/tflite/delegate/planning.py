"""Follow the delegate's stages, for a file and a phone."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

import nnapi_py.formats.tflite.delegate.recurrent  # noqa: F401  Fills the table of translators.
from nnapi_py.devices.interface import Device
from nnapi_py.formats.tflite.budget import Budget
from nnapi_py.formats.tflite.delegate import rules
from nnapi_py.formats.tflite.delegate.checks import DelegateTarget
from nnapi_py.formats.tflite.delegate.dynamic import dynamic_operators
from nnapi_py.formats.tflite.delegate.nnapi_model import NnapiModel
from nnapi_py.formats.tflite.delegate.operator import Operator, Reason
from nnapi_py.formats.tflite.delegate.partitions import partitions
from nnapi_py.formats.tflite.delegate.translation import translate
from nnapi_py.formats.tflite.records import File
from nnapi_py.formats.tflite.tensors import Tensors
from nnapi_py.ir.dtypes import Array
from nnapi_py.ir.enums import FeatureLevel
from nnapi_py.ir.errors import NnapiError
from nnapi_py.operations.levels import node_need
from nnapi_py.operations.node import Node
from nnapi_py.operations.resolution import resolve_graph
from nnapi_py.runtime.partitioning import Support

DEFAULT_LIMIT = 3  # Of the partitions in a subgraph: the option max_number_delegated_partitions.
# Without named devices, the delegate goes by Android's version, which tells no level above this.
_HIGHEST_UNNAMED = 5
_OPERATION = re.compile(r"^operation \d+ \((\w+)\)")


class Phone(NamedTuple):
    level: FeatureLevel
    accelerators: Sequence[Device] = ()  # Without any, NNAPI is left to choose, its CPU included.

    @property
    def named(self) -> Sequence[Device]:
        """The devices that the delegate asks. It cannot list them before level 3."""
        return self.accelerators if self.level >= FeatureLevel.L3 else ()

    @property
    def build_level(self) -> int:
        highest = max((device.feature_level for device in self.named), default=self.level)
        return min(highest, self.level).number

    @property
    def target(self) -> DelegateTarget:
        level = self.build_level
        return DelegateTarget(
            level if self.named else min(level, _HIGHEST_UNNAMED), bool(self.named)
        )


@dataclass
class Verdict:
    operator: Operator
    reasons: list[Reason] = field(default_factory=list)  # Why the delegate leaves it out.
    later_level: FeatureLevel | None = None  # The first at which its rules would take it.
    partition: int | None = None
    kept: bool = False  # Whether its partition is within the default limit.
    dynamic: Reason | None = None  # How it makes a dynamic tensor.
    failure: str = ""  # How NNAPI refuses what the delegate builds for it.
    mistake: str = ""  # How it fails only when it runs.
    stranded: bool = False  # Whether the default limit leaves it with weights that it cannot read.


class Tally(NamedTuple):
    delegated: int = 0
    partitions: int = 0


class Delegation(NamedTuple):
    phone: Phone
    verdicts: list[Verdict]  # For the operators of all subgraphs.
    unlimited: Tally
    by_default: Tally


def delegate(file: File, phone: Phone) -> Delegation:
    """Raises Damaged or TooLarge for a file that contradicts itself."""
    budget = Budget(file.size)
    arrays: dict[object, Array] = {}
    planners = []
    for number, subgraph in enumerate(file.subgraphs):
        tensors = Tensors(subgraph, budget, arrays)
        operators = [Operator(number, *each, tensors) for each in enumerate(subgraph.operators)]
        planners.append(planner := _Planner(operators, phone))
        planner.apply_rules()
        for operator, reason in dynamic_operators(operators, file.subgraphs):
            planner.verdicts[operator.number].dynamic = reason
    verdicts = [verdict for planner in planners for verdict in planner.verdicts]
    if any(verdict.dynamic for verdict in verdicts):
        return Delegation(phone, verdicts, Tally(), Tally())
    counts = np.zeros((2, 2), int)  # The two tallies.
    with np.errstate(all="ignore"):
        for planner in planners:
            counts += planner.plan(first_partition=int(counts[0, 1]))
    unlimited, by_default = (Tally(*row) for row in counts.tolist())
    # After one failure, in any subgraph, TFLite undoes it all. To ask a driver, it builds all.
    failing = [verdict for verdict in verdicts if verdict.failure]
    if any(v.stranded for v in verdicts) or any(v.kept or phone.named for v in failing):
        by_default = Tally()
    return Delegation(phone, verdicts, Tally() if failing else unlimited, by_default)


class _Planner:
    """For one subgraph."""

    def __init__(self, operators: list[Operator], phone: Phone) -> None:
        self.verdicts = list(map(Verdict, operators))
        self._phone = phone
        self._operators = operators
        self._widening = [operator for operator in operators if operator.widens_constant]
        # The delegate judges and builds an operator with the float16 weights themselves.
        halves = {index: each.inputs[0] for each in self._widening for index in each.outputs}
        self._rewired = [operator.reading(halves) for operator in operators]

    def plan(self, first_partition: int) -> tuple[Tally, Tally]:
        taken = self._unopposed()
        for group in self._partitions(taken):
            self._build(group)
        if self._phone.named:
            taken = self._after_refusals(taken)
        groups = self._partitions(taken)
        for number, group in enumerate(groups, first_partition):
            for operator in group:
                self.verdicts[operator.number].partition = number
        largest = sorted(groups, key=len, reverse=True)[:DEFAULT_LIMIT]
        kept = {operator.number for group in largest for operator in group}
        for number in taken:
            verdict = self.verdicts[number]
            verdict.kept = number in kept
            # TFLite forgets to give the float32 weights back to an operator that it drops.
            is_rewired = self._rewired[number].inputs != verdict.operator.inputs
            verdict.stranded = is_rewired and not verdict.kept
        return Tally(len(taken), len(groups)), Tally(len(kept), len(self._partitions(kept)))

    def _partitions(self, taken: set[int]) -> list[list[Operator]]:
        versions = zip(self._operators, self._rewired, strict=True)
        return partitions([new if old.number in taken else old for old, new in versions], taken)

    def apply_rules(self) -> None:
        target = self._phone.target
        for verdict, operator in zip(self.verdicts, self._rewired, strict=True):
            if not operator.widens_constant:
                verdict.reasons = rules.reasons(operator, target)
            if verdict.reasons:
                verdict.later_level = _later_level(operator, target)
        if any(verdict.reasons for verdict in self.verdicts):
            why = "it widens float16 weights, and stays behind unless all else is delegated"
            for operator in self._widening:
                self.verdicts[operator.number].reasons = [Reason(why)]

    def _unopposed(self) -> set[int]:
        return {verdict.operator.number for verdict in self.verdicts if not verdict.reasons}

    def _build(self, group: list[Operator]) -> None:
        """Note what NNAPI refuses to build or to run, and what no accelerator supports."""
        phone = self._phone
        model = NnapiModel(phone.build_level, phone.level)
        for operator in group:
            try:
                translate(operator, model)
            except NnapiError as error:
                self.verdicts[operator.number].failure = _unnumbered(error)
        if not model.owners and not self.verdicts[group[0].number].failure:
            self.verdicts[group[0].number].failure = "its partition would have no operations"
        support = Support(phone.named)
        try:
            nodes = resolve_graph(model.graph()).nodes
        except NnapiError as error:  # Such as a tensor that is written twice.
            self.verdicts[group[0].number].failure = f"in its partition, {_unnumbered(error)}"
            return
        for node in nodes:
            verdict = self.verdicts[model.owners[node.index].number]
            if (need := node_need(node)).level > phone.level:
                verdict.failure = (
                    f"{node.op.name}: {need.cause} needs feature level {need.level.number}"
                )
            elif phone.named and support.obstacle(node):
                verdict.reasons = verdict.reasons or _refusals(verdict.operator, node, phone.named)
            elif node.error:
                verdict.mistake = _unnumbered(node.error)

    def _after_refusals(self, offered: set[int]) -> set[int]:
        """The delegate cannot part an operator from float16 or sparse weights that it expanded."""
        for group in self._partitions(offered):
            if any(operator.name == "DENSIFY" for operator in group):
                self._all_or_none({operator.number for operator in group}, "sparse", "partition")
        if self._widening:
            self._all_or_none(offered, "float16", "subgraph")
        return self._unopposed()

    def _all_or_none(self, numbers: set[int], weights: str, whole: str) -> None:
        verdicts = [self.verdicts[number] for number in sorted(numbers)]
        if refused := next((verdict.operator for verdict in verdicts if verdict.reasons), None):
            reason = Reason(
                f"no accelerator takes {refused}, and with {weights} weights the delegate then "
                f"gives up the whole {whole}",
                "convert with plain float32 weights",
            )
            for verdict in verdicts:
                verdict.reasons = verdict.reasons or [reason]


def _later_level(operator: Operator, target: DelegateTarget) -> FeatureLevel | None:
    later = (level for level in FeatureLevel if level.number > target.level)
    return next(
        (n for n in later if not rules.reasons(operator, target._replace(level=n.number))), None
    )


def _refusals(operator: Operator, node: Node, devices: Sequence[Device]) -> list[Reason]:
    if node.error:
        return [Reason(f"no driver takes it, since {_unnumbered(node.error)}")]
    part = "it" if node.op.name == operator.name else f"its {node.op.name}"
    return [Reason(f"{device.name} refuses {part}: {device.refusal(node)}") for device in devices]


def _unnumbered(error: NnapiError) -> str:
    """The number of an operation in the delegate's own model would mean nothing to anyone."""
    return _OPERATION.sub(r"\1", str(error))
