"""How far one tensor is from another, and how far a correct kernel may be."""

import math
from typing import NamedTuple

import numpy as np

from nnapi_py.ir.dtypes import QUANTIZED_TYPES, Array
from nnapi_py.ir.enums import Op
from nnapi_py.ir.operand_type import OperandType

# Shares of the largest expected magnitude, or of 1 if that is less. Rounding grows with the
# terms of a sum, so an element that they cancel to nothing cannot be held to its own size.
_FLOAT32 = 1e-5
_WINOGRAD = 1e-4
_FLOAT16 = 5 * 2.0**-10  # Android's own tolerance for it.
_FLOAT16_ROUNDING = 2.0**-9
RUINED = 0.05  # A relative error beyond which a tensor no longer counts as rounded, but as wrong.


class Difference(NamedTuple):
    size: float  # Infinite if the shapes differ, or if only one side is a finite number.
    position: tuple[int, ...]  # Of the worst element.
    in_steps: bool  # Whether the tensors are quantised.

    def __str__(self) -> str:
        return show_amount(self.size, self.in_steps)


def show_amount(size: float, in_steps: bool) -> str:
    if in_steps and math.isfinite(size):
        return f"{size:.0f} step{'' if size == 1 else 's'}"
    return f"{size:.3g}"


def show_share(share: float) -> str:
    if not math.isfinite(share):
        return "infinitely far"
    if 0 < share < 1e-5:
        return "under 0.001%"
    return f"{share:.0%}" if share >= 0.1 else f"{100 * share:.2g}%"


def difference(declared: OperandType, actual: Array, expected: Array) -> Difference:
    in_steps = declared.code in QUANTIZED_TYPES
    if actual.shape != expected.shape or not actual.size:
        return Difference(0 if actual.shape == expected.shape else math.inf, (), in_steps)
    with np.errstate(invalid="ignore"):
        gaps = np.abs(actual.astype(np.promote_types(actual.dtype, np.float64)) - expected)
    same = (actual == expected) | (np.isnan(actual) & np.isnan(expected))
    gaps = np.where(same, 0, np.where(np.isnan(gaps), math.inf, gaps))
    position = tuple(map(int, np.unravel_index(gaps.argmax(), gaps.shape)))
    return Difference(float(gaps[position]), position, in_steps)


def largest_magnitude(declared: OperandType, array: Array) -> float:
    """Of its finite elements. For a quantised tensor it is in steps, from the zero point."""
    numbers = array if array.dtype.kind in "fc" else array.astype(np.float64) - declared.zero_point
    return float(np.abs(numbers).max(initial=0, where=np.isfinite(numbers)))


def relative_error(declared: OperandType, actual: Array, expected: Array) -> float:
    """The difference as a share of the largest expected magnitude.

    Plain integers and booleans are mostly choices, so for them it is the share of the elements
    that differ by more than a float16 is rounded.
    """
    gap = difference(declared, actual, expected)
    if not gap.size or math.isinf(gap.size):
        return gap.size
    if expected.dtype.kind not in "fc" and not gap.in_steps:
        gaps = np.abs(actual.astype(np.float64) - expected)
        return float((gaps > _FLOAT16_ROUNDING * largest_magnitude(declared, expected)).mean())
    # One step is always rounding, however few steps the tensor uses.
    least = 1 / RUINED if gap.in_steps else 0
    return gap.size / (max(largest_magnitude(declared, expected), least) or 1)


def tolerance(op: Op, declared: OperandType, expected: Array, relaxed: bool) -> float:
    """For one operation. Whole networks drift further."""
    if declared.code in QUANTIZED_TYPES:
        return 1
    if expected.dtype.kind not in "fc":
        return 0
    share = _WINOGRAD if op is Op.CONV_2D else _FLOAT32
    if relaxed or expected.dtype == np.float16:
        share = _FLOAT16
    return share * max(largest_magnitude(declared, expected), 1)
