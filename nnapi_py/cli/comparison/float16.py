"""Which tensors float16 ruins, why, and what to change."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from nnapi_py.cli.comparison.drift import Drift, Link
from nnapi_py.cli.comparison.findings import Finding, Names, Verdict
from nnapi_py.cli.comparison.visits import Visit
from nnapi_py.cli.differences import (
    RUINED,
    difference,
    largest_magnitude,
    relative_error,
    show_share,
)
from nnapi_py.cli.models import number_models
from nnapi_py.devices.interface import CONTROL_FLOW
from nnapi_py.ir.dtypes import Array
from nnapi_py.ir.enums import Op
from nnapi_py.ir.errors import NnapiError, show_shape, unnumbered
from nnapi_py.ir.graph import Graph
from nnapi_py.operations.evaluation import evaluate
from nnapi_py.operations.node import Node
from nnapi_py.operations.precision import rounded_to_half

_LARGEST = float(np.finfo(np.float16).max)
_SMALLEST_NORMAL = float(np.finfo(np.float16).smallest_normal)
_RANGE = f"float16 ends at {_LARGEST:.0f}"
_DIVIDING = (Op.DIV, Op.RSQRT, Op.LOG, Op.POW)
_MEANS = (Op.MEAN, Op.AVERAGE_POOL_2D)
_EPSILON = "keep that input from 0 with an epsilon of 1e-4 or more"
_IN_STAGES = "average in stages, such as one axis at a time"
_IN_FLOAT32 = "keep the model in float32, by not allowing fp16"


class _Read(NamedTuple):
    """A float32 input of an operation, or a constant."""

    index: int  # type: ignore[assignment]
    name: str
    array: Array
    peak: float
    is_constant: bool


class _Cause(NamedTuple):
    verdict: Verdict
    problem: str
    remedy: str


class Float16Study:
    """`drift` is that of a run in float16. It shows which losses reach the outputs."""

    def __init__(self, main: Graph, drift: Drift, names: Names) -> None:
        self.drift = drift
        self._main = main
        self._names = names
        self._findings: dict[tuple[int, int], Finding] = {}
        self._too_large: set[tuple[int, int]] = set()  # Tensors whose overflow has been explained.

    def examine(self, visit: Visit, expected: list[Array]) -> None:
        """Try an operation alone in float16, on the reference's inputs."""
        node, model = visit.node, visit.model
        if node.op in CONTROL_FLOW or (model, node.index) in self._findings:
            return
        if model == 0 and all(self.drift.error(t.index) <= RUINED for t in node.outputs):
            return
        reads = list(self._reads(visit))
        inherits = any((model, read.index) in self._too_large for read in reads)
        for tensor, array in zip(node.outputs, expected, strict=True):
            if largest_magnitude(tensor.declared, array) > _LARGEST and array.dtype.kind == "f":
                self._too_large.add((model, tensor.index))
        if not inherits and (finding := self._try(visit, reads, expected)):
            self._findings[model, node.index] = finding

    def findings(self, blames_drift: bool) -> list[Finding]:
        """With `blames_drift`, outputs that no one operation ruins get a finding too."""
        ruined = self.drift.ruined_on_the_way_to(self._main.outputs)
        operations = {link.place.operation for link in ruined}
        numbers = number_models(self._main)
        models = {
            numbers[inner]
            for index in operations
            for operand in self._main.operations[index].inputs
            if (model := self._main.operands[operand].model)
            for inner in number_models(model)
        }
        findings = [
            finding._replace(harmless=model not in models if model else index not in operations)
            for (model, index), finding in self._findings.items()
        ]
        if ruined and blames_drift and all(finding.harmless for finding in findings):
            findings.append(self._by_drift(ruined[0]))
        return findings

    def _by_drift(self, link: Link) -> Finding:
        before = show_share(max(map(self.drift.error, link.inputs), default=0))
        after = "not finite" if math.isinf(link.error) else f"{show_share(link.error)} off"
        detail = f"earlier rounding leaves its inputs {before} off, and its result is {after}"
        remedy = f"{_EPSILON}; or " if link.place.op in _DIVIDING else ""
        return Finding(link.place, Verdict.LOSES_PRECISION, detail, advice=remedy + _IN_FLOAT32)

    def _reads(self, visit: Visit) -> Iterator[_Read]:
        values = visit.values
        for tensor in visit.node.inputs:
            array = values.get(tensor.index, tensor.value)
            if array is not None and array.dtype == np.float32 and array.size:
                name = self._names.input(visit.model, tensor)
                peak = largest_magnitude(tensor.declared, array)
                yield _Read(tensor.index, name, array, peak, tensor.value is not None)

    def _try(self, visit: Visit, reads: list[_Read], expected: list[Array]) -> Finding | None:
        node = visit.node
        try:
            half = visit.in_float16()
        except NnapiError as error:
            place = self._names.place(visit.model, node)
            return Finding(
                place, Verdict.FAILS, f"in float16, {unnumbered(error)}", advice=_IN_FLOAT32
            )
        for position, tensor in enumerate(node.outputs):
            got, wanted = half[position], expected[position]
            if relative_error(tensor.declared, got, wanted) <= RUINED:
                continue
            verdict, problem, remedy = _cause(visit, reads, position, got, wanted)
            gap = difference(tensor.declared, got, wanted)
            if got.shape == wanted.shape:
                at = gap.position
                problem += f". At {show_shape(at)} it gives {got[at]:.6g}, not {wanted[at]:.6g}"
            place = self._names.place(visit.model, node, position)
            return Finding(place, verdict, problem, gap, advice=f"{remedy}; or {_IN_FLOAT32}")
        return None


def _cause(visit: Visit, reads: list[_Read], position: int, got: Array, wanted: Array) -> _Cause:
    node = visit.node
    declared = node.outputs[position].declared
    peak = largest_magnitude(declared, wanted) if wanted.dtype.kind == "f" else 1
    for read in reads:
        if read.peak > _LARGEST:
            return _large_input(read)
    if node.op in _DIVIDING and not np.isfinite(got).all():
        for read in reads[-1:] if node.op is Op.DIV else reads[:1]:
            if 0 < (least := _least_magnitude(read.array)) < _SMALLEST_NORMAL:
                return _Cause(Verdict.LOSES_PRECISION, _underflow(read.name, least), _EPSILON)
    if peak > _LARGEST:
        problem = f"its result reaches {peak:.6g}, and {_RANGE}"
        return _Cause(Verdict.OVERFLOWS, problem, _shrinking(node, peak))
    if np.isfinite(got).sum() < np.isfinite(wanted).sum():
        problem = f"its result would fit, but a sum on the way to it does not: {_RANGE}"
        return _Cause(
            Verdict.OVERFLOWS, problem, _IN_STAGES if node.op in _MEANS else "scale its input down"
        )
    tiny = [(read.name, read.peak) for read in reads] + [("its result", peak)]
    for name, size in tiny:
        if 0 < size < _SMALLEST_NORMAL:
            remedy = f"scale it up by {_power_of_two(1 / size) // 2}, and a later tensor down"
            return _Cause(Verdict.LOSES_PRECISION, _underflow(name, size), remedy)
    with np.errstate(all="ignore"):
        rounded = visit.values | {read.index: rounded_to_half(read.array) for read in reads}
        exact = evaluate(node, rounded)[position]
    if relative_error(declared, exact, wanted) > RUINED / 2:
        problem = "float16 keeps 3 digits of its inputs, and its result depends on later ones"
        remedy = "subtract any common offset before the model, or move this step out of it"
        return _Cause(Verdict.LOSES_PRECISION, problem, remedy)
    problem = "its sum grows so large that float16 rounds further terms away"
    return _Cause(Verdict.LOSES_PRECISION, problem, "sum in stages, of a few hundred terms each")


def _large_input(read: _Read) -> _Cause:
    problem = f"{read.name} reaches a magnitude of {read.peak:.6g}, and {_RANGE}"
    remedy = f"scale it down by {_power_of_two(read.peak / _LARGEST)} or more"
    if read.is_constant:
        remedy = "use a smaller constant, such as -1e4 for a mask"
    return _Cause(Verdict.OVERFLOWS, problem, remedy)


def _shrinking(node: Node, peak: float) -> str:
    if node.op is Op.EXP:
        return "subtract the largest input first, or clamp the input to 11"
    if node.op in (Op.DIV, Op.RSQRT):
        return _EPSILON
    operands = {tensor.index for tensor in node.inputs}
    squares = node.op is Op.MUL and len(operands) < len(node.inputs)
    factor = _power_of_two((peak / _LARGEST) ** (0.5 if squares else 1))
    stages = ", sum in stages of a few hundred terms" if node.op is Op.REDUCE_SUM else ""
    return f"divide its input by {factor} or more{stages}, and multiply back outside the model"


def _underflow(name: str, size: float) -> str:
    kept = "0" if np.float16(size) == 0 else "short of digits"
    return f"{name} holds numbers as small as {size:.3g}, which are {kept} in float16"


def _least_magnitude(array: Array) -> float:
    return float(np.abs(array).min(initial=np.inf, where=np.abs(array) > 0))


def _power_of_two(least: float) -> int:
    return 1 << max(1, math.ceil(math.log2(least)))
