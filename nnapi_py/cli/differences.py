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


def difference(declared: OperandType, actual: Array, expected: Array) -> Difference:
    in_steps = declared.code in QUANTIZED_TYPES
    if actual.shape != expected.shape or not actual.size:
        return Difference(0 if actual.shape == expected.shape else math.inf, (), in_steps)
    with np.errstate(invalid="ignore"):
        gaps = np.abs(actual.astype(np.float64) - expected.astype(np.float64))
    same = (actual == expected) | (np.isnan(actual) & np.isnan(expected))
    gaps = np.where(same, 0, np.where(np.isnan(gaps), math.inf, gaps))
    position = tuple(map(int, np.unravel_index(gaps.argmax(), gaps.shape)))
    return Difference(float(gaps[position]), position, in_steps)


def tolerance(op: Op, declared: OperandType, expected: Array, relaxed: bool) -> float:
    """For one operation. Whole networks drift further."""
    if declared.code in QUANTIZED_TYPES:
        return 1
    if expected.dtype.kind != "f":
        return 0
    share = _WINOGRAD if op is Op.CONV_2D else _FLOAT32
    if relaxed or expected.dtype == np.float16:
        share = _FLOAT16
    return share * float(np.abs(expected).max(initial=1, where=np.isfinite(expected)))
