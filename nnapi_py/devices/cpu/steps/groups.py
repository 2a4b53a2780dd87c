"""Lets several groups of a convolution share one GEMM, which fills the lanes of its vectors."""

from typing import Any

import numpy as np

from nnapi_py.devices.cpu.program import Program
from nnapi_py.devices.cpu.steps.filters import Filters
from nnapi_py.devices.cpu.views import FLOAT
from nnapi_py.ir.dtypes import Array


def as_one_group(filters: Filters, groups: int) -> Filters:
    """With weights of zero for the inputs of other groups."""
    outputs, height, width, inputs = filters.weights.shape
    weights = filters.zeros((groups, outputs // groups, height, width, groups, inputs))
    diagonal = np.arange(groups)
    own = filters.weights.reshape(groups, -1, height, width, inputs)
    weights[diagonal, :, :, :, diagonal] = own
    return filters._replace(weights=weights.reshape(outputs, height, width, -1))


def group_fields(program: Program, filters: Filters, groups: int, offsets: Array) -> dict[str, Any]:
    """A `struct groups`, given the depth offsets of the whole float GEMM."""
    outputs, _, _, inputs = filters.weights.shape
    plain = filters.packed(program, "groups", lambda: program.constant(filters.centered(FLOAT)))
    return {
        "offsets": program.pointer(offsets.reshape(-1, groups, inputs).swapaxes(0, 1)),
        "weights": program.pointer(plain),
        "bias": program.pointer(filters.bias.astype(FLOAT)),
        "terms": len(offsets) // groups,
        "outputs": outputs // groups,
        "channels": outputs,
    }
