"""Find composites where a graph spells them out, for a device that has them.

A composite takes the place and the number of the last operation that it stands for, and the graph
itself does not change. What unknown sizes hide is found once they are known.
"""

from collections.abc import Callable

import numpy as np

from nnapi_py.ir.enums import Op
from nnapi_py.operations.node import Node
from nnapi_py.operations.resolution import Resolved
from nnapi_py.passes.recognition.attention import find_attention
from nnapi_py.passes.recognition.gelu import find_gelus
from nnapi_py.passes.recognition.norms import find_norms
from nnapi_py.passes.recognition.rewriting import Rewriting
from nnapi_py.passes.recognition.weights import find_narrow_weights

# Each is tried only on a graph that has one of these operations.
_FINDERS = (
    (find_narrow_weights, {Op.DEQUANTIZE, Op.CAST}),
    (find_attention, {Op.SOFTMAX}),
    (find_norms, {Op.RSQRT, Op.SQRT, Op.POW}),
    (find_gelus, {Op.TANH, Op.LOGISTIC, Op.EXP, Op.DIV}),
)


def recognize(resolved: Resolved, runs: Callable[[Node], bool]) -> Resolved:
    """With the composites that pass `runs`."""
    present = {node.op for node in resolved.nodes}
    finders = [find for find, clues in _FINDERS if clues & present]
    if not finders:
        return resolved
    rewriting = Rewriting(resolved, runs)
    with np.errstate(all="ignore"):  # The finders compute with the graph's constants.
        for find in finders:
            find(rewriting)
    return rewriting.result()
