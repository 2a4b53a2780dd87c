"""Compute as a float16 driver does: inputs, partial sums and results are all rounded."""

from collections.abc import Mapping

import numpy as np

from nnapi_py.ir.dtypes import Array
from nnapi_py.operations.evaluation import Announce, evaluate
from nnapi_py.operations.node import Node
from nnapi_py.operations.precision import accumulating_in_half, rounded_to_half
from nnapi_py.operations.signature import FLOATS


def evaluate_in_half(
    node: Node, values: Mapping[int, Array | None], announce: Announce = lambda outputs: None
) -> list[Array]:
    """As `evaluate`. float32 tensors stay float32 arrays, of numbers that float16 can hold."""
    given: dict[int, Array | None] = {}
    for tensor in node.inputs:
        value = values.get(tensor.index, tensor.value)
        if value is not None and tensor.type in FLOATS:
            # NumPy orders a sum by the layout, and in float16 the order shows in the result.
            given[tensor.index] = rounded_to_half(np.asarray(value, order="C"))
        elif tensor.index in values:
            given[tensor.index] = value
    with accumulating_in_half(node.wiring.form.t in FLOATS):
        results = evaluate(node, given, announce)
    return [rounded_to_half(each) if each.dtype == np.float32 else each for each in results]
