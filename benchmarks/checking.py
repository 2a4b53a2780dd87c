"""Whether the outputs that were timed are right."""

from collections.abc import Sequence

import numpy as np

from nnapi_py.ir.dtypes import Array

# Whole quantised networks drift: LiteRT's own kernels differ from one another by as much.
FLOAT_LIMIT, QUANTISED_LIMIT, LABEL_LIMIT = 1e-3, 0.2, 0.02


class WrongOutputError(Exception):
    pass


def check_outputs(
    name: str, actual: Sequence[Array], expected: Sequence[Array], zero_points: Sequence[int]
) -> float:
    """The largest difference of any output, as a share of that output."""
    worst = 0.0
    for index, (ours, theirs, zero) in enumerate(zip(actual, expected, zero_points, strict=True)):
        where = f"output {index} of {name}"
        if (ours.dtype, ours.shape) != (theirs.dtype, theirs.shape):
            raise WrongOutputError(
                f"{where} is {ours.dtype} {ours.shape}, not {theirs.dtype} {theirs.shape}"
            )
        difference, limit = _difference(ours, theirs, zero)
        if not difference <= limit:  # A NaN fails too.
            raise WrongOutputError(f"{where} is off by {difference:.2g}; {limit:g} is allowed")
        worst = max(worst, difference)
    return worst


def _difference(ours: Array, theirs: Array, zero_point: int) -> tuple[float, float]:
    if ours.dtype.kind == "i" and ours.itemsize >= 4:
        return float(np.mean(ours != theirs)), LABEL_LIMIT
    gap, values = ours.astype("f8") - theirs, theirs.astype("f8") - zero_point
    if ours.dtype.kind == "f":
        return float(np.abs(gap).max() / (np.abs(values).max() or 1)), FLOAT_LIMIT
    return float(np.linalg.norm(gap) / (np.linalg.norm(values) or 1)), QUANTISED_LIMIT
