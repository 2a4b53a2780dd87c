"""Hybrid layers: float inputs and results, with weights that stay as narrow as they are stored.

A file with integer weights asks that each row of the input be rounded to int8 at run time, so that
a device can multiply integers.
"""

from collections.abc import Sequence
from dataclasses import replace
from enum import IntEnum

import numpy as np

from nnapi_py.ir.dtypes import Array
from nnapi_py.ir.enums import Type
from nnapi_py.operations.signature import FLOATS, WEIGHTS, Scalar, Signature, Slot
from nnapi_py.operations.tensor import round_half_away

WEIGHTS_FOR_T = {code: WEIGHTS | {code} for code in FLOATS}
_NEGLIGIBLE = 2.0**-118  # A smaller row becomes zeros, since the inverse of its step may overflow.


class InputQuantization(IntEnum):
    NONE = 0  # Exact float arithmetic on the numbers that the weights stand for.
    SYMMETRIC = 1  # The largest magnitude of a row becomes 127.
    ASYMMETRIC = 2  # The range of a row, widened to hold 0, becomes -128 to 127.


INPUT_QUANTIZATION = Scalar(
    "input_quantization", Type.INT32, choices=InputQuantization, default=InputQuantization.NONE
)


def with_hybrid_forms(signatures: Sequence[Signature]) -> list[Signature]:
    """A layer's signatures, and for each a wide one with narrow weights and one more operand."""

    def narrow(slot: Slot) -> Slot:
        is_weights = slot.name.endswith(("weights", "filter"))
        return replace(slot, types=WEIGHTS_FOR_T) if is_weights else slot

    hybrids = [
        Signature(
            FLOATS,
            [*map(narrow, each.input_forms()[-1]), INPUT_QUANTIZATION],
            each.outputs,
            is_nnapi=False,
        )
        for each in signatures
    ]
    return [*signatures, *hybrids]


def quantize_rows(values: Array, mode: InputQuantization | None, row_axes: int = 1) -> Array:
    """The numbers that float32 values become in int8. A row is the last `row_axes` axes."""
    if not mode:
        return values
    axes = tuple(range(-row_axes, 0))
    low, high = (find(values, axes, keepdims=True, initial=0) for find in (np.min, np.max))
    largest = np.maximum(high, -low)
    if mode is InputQuantization.SYMMETRIC:
        largest = np.where(largest < _NEGLIGIBLE, np.float32(127), largest)
        return np.asarray(round_half_away(values * (127 / largest)) * (largest / 127))
    step = np.where(largest < _NEGLIGIBLE, 1, (high.astype(np.float64) - low) / 255)
    zero_point = round_half_away(-128 - low / step).astype(np.float32)
    step = step.astype(np.float32)
    steps = round_half_away(zero_point + values * (1 / step)).clip(-128, 127)
    return np.asarray((steps - zero_point) * step)
