"""Find GELU by what it computes.

Converters spell it with tanh, with the logistic function or with one of several polynomials for
erf, and in any order. So each run of operations on one tensor is tried on many numbers.
"""

import functools
from collections.abc import Callable

import numpy as np

from nnapi_py.ir.dtypes import Array
from nnapi_py.ir.enums import Fuse, Op, Type
from nnapi_py.ir.operand_type import OperandType
from nnapi_py.operations.activation import real_bounds
from nnapi_py.operations.node import Node
from nnapi_py.operations.tensor import Tensor
from nnapi_py.operations.wide.unary import Gelu
from nnapi_py.passes.recognition.rewriting import Rewriting, factors, number

_FUNCTIONS: dict[Op, Callable[..., Array]] = {
    Op.ADD: np.add,
    Op.SUB: np.subtract,
    Op.MUL: np.multiply,
    Op.DIV: np.divide,
    Op.POW: np.power,
    Op.MINIMUM: np.minimum,
    Op.MAXIMUM: np.maximum,
    Op.NEG: np.negative,
    Op.ABS: np.abs,
    Op.EXP: np.exp,
    Op.TANH: np.tanh,
    Op.LOGISTIC: lambda x: 1 / (1 + np.exp(-x)),
    Op.RELU: lambda x: np.maximum(x, 0),
}
_LENGTHS = range(5, 65)
_LEADING_OPERATIONS = 2  # Such as a scale and a shift, which come before the GELU.
_TOLERANCE = 1e-6  # As a share of the input.


def find_gelus(graph: Rewriting) -> None:
    sources: dict[int, Tensor] = {}
    runs: dict[int, list[Node]] = {}
    for node in graph.nodes:
        if node.op not in _FUNCTIONS or graph.is_absorbed(node):
            continue
        variables = [sources.get(t.index, t) for t in factors(node) if number(t) is None]
        if len({tensor.index for tensor in variables}) == 1:
            sources[node.outputs[0].index] = variables[0]
            runs.setdefault(variables[0].index, []).append(node)
    for run in runs.values():
        if len(run) in _LENGTHS:
            first = sources[run[0].outputs[0].index]
            starts = [first, *(node.outputs[0] for node in run[:_LEADING_OPERATIONS])]
            any(_replace_gelu(graph, x, run) for x in starts)


@functools.cache
def _probes() -> tuple[Array, list[Array]]:
    sizes = np.concatenate([np.linspace(0.01, 8, 200), np.geomspace(1e-6, 3e38, 80)])
    inputs = np.concatenate([sizes, -sizes])
    x = Tensor(0, OperandType(Type.TENSOR_FLOAT64), inputs.shape, inputs)
    return inputs, [Gelu.run(x, approximate) for approximate in (False, True)]


def _replace_gelu(graph: Rewriting, x: Tensor, run: list[Node]) -> bool:
    inputs, expected = _probes()
    values, parts = {x.index: inputs}, []
    for node in run:
        operands = [values.get(tensor.index, number(tensor)) for tensor in factors(node)]
        if any(operand is None for operand in operands):
            continue
        bounds = real_bounds(node.args.get("activation") or Fuse.NONE)
        result = values[node.outputs[0].index] = _FUNCTIONS[node.op](*operands).clip(*bounds)
        parts.append(node)
        for approximate, wanted in enumerate(expected):
            if (
                node.outputs[0].dims == x.dims
                and (abs(result - wanted) <= _TOLERANCE * abs(inputs)).all()
            ):
                return graph.replace(node, Op.GELU, [x, bool(approximate)], parts)
    return False
