"""Hold one operation's results to the reference's, for the same inputs."""

import functools
import math
from collections.abc import Iterable, Sequence

import numpy as np

from nnapi_py.cli.comparison.findings import Finding, Names, Verdict
from nnapi_py.cli.comparison.visits import Visit
from nnapi_py.cli.differences import (
    RUINED,
    difference,
    largest_magnitude,
    relative_error,
    show_amount,
    tolerance,
)
from nnapi_py.devices.interface import CONTROL_FLOW
from nnapi_py.ir.dtypes import Array
from nnapi_py.ir.enums import Op, Type
from nnapi_py.ir.errors import show_shape
from nnapi_py.ir.operand_type import OperandType
from nnapi_py.operations.precision import rounded_to_half

# A driver adds in another order than our float16 does, so it may be this many times further off.
_FLOAT16_MARGIN = 4
_FLOAT16_ROUNDOFF = 2.0**-11
_REDUCTIONS = (Op.MEAN, Op.REDUCE_SUM, Op.AVERAGE_POOL_2D, Op.L2_POOL_2D)


def judge(
    visit: Visit,
    actual: list[Array],
    expected: list[Array],
    *,
    device: str,
    relaxed: bool,
    names: Names,
) -> Finding:
    """That of the worst result. What float16 itself explains is no fault of the device's."""
    node, findings = visit.node, []
    may_round = relaxed or node.wiring.form.t is Type.TENSOR_FLOAT16
    in_float16 = functools.cache(visit.in_float16)
    for position, tensor in enumerate(node.outputs):
        if node.wiring.form.outputs[position].name == "scratch":
            continue  # An LSTM's, which holds whatever the driver likes.
        declared, got, wanted = tensor.declared, actual[position], expected[position]
        gap = difference(declared, got, wanted)
        allowed = tolerance(node.op, declared, wanted, relaxed)
        if node.op in CONTROL_FLOW:  # It stands for many operations, whose drift adds up.
            allowed = allowed and max(allowed, RUINED * largest_magnitude(declared, wanted))
        elif gap.size > allowed and may_round:
            allowed += _float16_allowance(visit, declared, got, wanted, in_float16()[position])
        place = names.place(visit.model, node, position)
        finding = Finding(place, Verdict.AGREES, "", gap, allowed)
        findings.append(finding if gap.size <= allowed else _fault(finding, got, wanted, device))
    worst = max(findings, key=lambda f: (f.is_fault, f.difference and f.difference.size))
    if worst.verdict is Verdict.DIVERGES:
        return worst._replace(detail=worst.detail + _hint(visit, actual[0], expected[0], may_round))
    return worst


def _float16_allowance(
    visit: Visit, declared: OperandType, got: Array, wanted: Array, simulated: Array
) -> float:
    if all(relative_error(declared, each, wanted) > RUINED for each in (got, simulated)):
        return math.inf  # The study of float16 reports it.
    allowance = _FLOAT16_MARGIN * difference(declared, simulated, wanted).size
    if wanted.dtype.kind == "f":
        share = min(RUINED, _terms(visit, wanted) * _FLOAT16_ROUNDOFF)
        allowance += share * largest_magnitude(declared, wanted)
    return allowance


def _terms(visit: Visit, result: Array) -> int:
    """How many numbers a reduction adds for each result. Their order then matters most."""
    if visit.node.op not in _REDUCTIONS or not visit.inputs or visit.inputs[0] is None:
        return 0
    return visit.inputs[0].size // max(result.size, 1)


def _fault(finding: Finding, got: Array, wanted: Array, device: str) -> Finding:
    gap = finding.difference
    assert gap
    if got.shape != wanted.shape:
        shapes = f"{show_shape(got.shape)} and the reference {show_shape(wanted.shape)}"
        return finding._replace(
            verdict=Verdict.DIVERGES, detail=f"{device} gives the shape {shapes}"
        )
    if (count := count_nan([got])) and not count_nan([wanted]):
        detail = f"{count} on {device}, and none on the reference"
        return finding._replace(verdict=Verdict.NAN, detail=detail)
    detail = (
        f"at {show_shape(gap.position)}, {device} gives {got[gap.position]!s} and the reference "
        f"{wanted[gap.position]!s}; {show_amount(finding.allowed or 0, gap.in_steps)} is allowed"
    )
    return finding._replace(verdict=Verdict.DIVERGES, detail=detail)


def _hint(visit: Visit, got: Array, wanted: Array, may_round: bool) -> str:
    error, terms = (
        relative_error(visit.node.outputs[0].declared, got, wanted),
        _terms(visit, wanted),
    )
    if may_round and got.dtype.kind == "f" and error <= terms * _FLOAT16_ROUNDOFF:
        return f". A driver that adds its {terms} terms one by one in float16 can be that far off"
    with np.errstate(over="ignore"):
        is_float16 = got.dtype == np.float32 and (got == rounded_to_half(got)).all()
    if is_float16 and not may_round and error < RUINED / 10:
        return ". It seems to compute in float16, though the model is not relaxed"
    return ""


def count_nan(arrays: Sequence[Array]) -> str:
    """Empty if there is none."""
    count = sum(int(np.isnan(array).sum()) for array in arrays)
    return f"{count} of {sum(array.size for array in arrays)} elements" if count else ""


def all_finite(arrays: Iterable[Array | None]) -> bool:
    return all(array is None or np.isfinite(array).all() for array in arrays)


def nan_on_reference(visit: Visit, expected: list[Array], names: Names) -> Finding | None:
    """The model's own NaN, which any device would give."""
    if not (count := count_nan(expected)):
        return None
    constants = [tensor.value for tensor in visit.node.inputs if tensor.value is not None]
    if inherited := bool(count_nan([array for array in visit.inputs if array is not None])):
        cause = "and its inputs held NaN already"
    elif count_nan(constants):
        cause = "and a constant that it reads holds NaN"
    elif not all_finite([*visit.inputs, *constants]):
        cause = "from inputs that hold an infinity"
    else:
        cause = "from inputs that hold no NaN"
    place = names.place(visit.model, visit.node)
    return Finding(place, Verdict.NAN, f"{count} on the reference, {cause}", inherited=inherited)
