"""Compute an operation on constants once, such as the DEQUANTIZE or CAST of weights."""

import numpy as np

from nnapi_py.ir.errors import NnapiError
from nnapi_py.operations.evaluation import evaluate
from nnapi_py.operations.node import Node, State

# What is folded stays in memory, so a small constant must not turn into a huge one.
_MAX_GROWTH = 2
_ALWAYS_SMALL = 4096


def fold(node: Node, most_elements: int | None = None) -> None:
    """If a READY node reads only constants, give its outputs their values."""
    definition = node.wiring.form.definition
    inputs = [] if definition.reads_only_shapes else [t for t in node.inputs if not t.omitted]
    if not definition.foldable or any(tensor.value is None for tensor in inputs):
        return
    read, written = (sum(tensor.size for tensor in side) for side in (inputs, node.outputs))
    if written > (
        max(_MAX_GROWTH * read, _ALWAYS_SMALL) if most_elements is None else most_elements
    ):
        return
    try:
        with np.errstate(all="ignore"):
            results = evaluate(node, {})
    except NnapiError as error:
        node.state, node.error = State.BROKEN, error.with_traceback(None)
        return
    outputs = [tensor.holding(result) for tensor, result in zip(node.outputs, results, strict=True)]
    for tensor in outputs:
        tensor.folded = True
    node.wiring, node.state = node.wiring._replace(outputs=outputs), State.FOLDED
