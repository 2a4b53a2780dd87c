"""The type and the first value of each of a file's variables."""

import contextlib
from collections import defaultdict

import numpy as np

from nnapi_py.builder import Value
from nnapi_py.formats.model_file import Variable
from nnapi_py.formats.tflite.records import Unsupported
from nnapi_py.formats.tflite.scope import GraphUnderway, Importing, Scope
from nnapi_py.formats.tflite.variables import random_states, resource_tensors, tensor_state_name
from nnapi_py.ir.enums import Type
from nnapi_py.ir.operand_type import OperandType, common_dims

_LARGEST_INITIAL_VALUE = 2**28  # In elements.


def declare_variables(importing: Importing) -> dict[str, Variable]:
    initial = _run_initializers(importing)
    types: dict[str, list[OperandType]] = defaultdict(list)
    for name, value in initial.items():
        types[name].append(value.type)
    for name, subgraph, index in resource_tensors(importing.file):
        tensor = importing.tensors(subgraph)[index]
        if tensor.has_rank or name not in types:
            with contextlib.suppress(Unsupported):  # Its operator will be refused for that.
                elements = importing.tensors(subgraph).elements(index)
                types[name].append(elements._replace(dims=tensor.dims if tensor.has_rank else None))
    variables = {}
    for name, uses in types.items():
        # Converters leave the scale off the constant with which a variable starts.
        elements = next((use for use in uses[::-1] if use.scale not in (0, 1)), uses[0])
        declared = elements._replace(dims=common_dims([use.dims for use in uses]))
        variables[name] = Variable(name, declared, initial[name].data if name in initial else None)
    return variables | _layer_states(importing)


def _run_initializers(importing: Importing) -> dict[str, Value]:
    """The subgraphs of CALL_ONCE assign constants, so importing them computes all that they do."""

    def unassigned(name: str) -> Value:
        raise Unsupported(f"variable {name!r} is read before it has a value")

    graph = GraphUnderway(unassigned, _LARGEST_INITIAL_VALUE)
    initializers = {
        operator.options.get("initSubgraphIndex", 0): None
        for subgraph in importing.file.subgraphs
        for operator in subgraph.operators
        if operator.name == "CALL_ONCE"
    }
    for number in initializers:
        Scope(importing, graph, (number,)).run([])
    for name, value in graph.assigned.items():
        if value.data is None:
            raise Unsupported(f"the first value of variable {name!r} is not a constant")
    return graph.assigned


def _layer_states(importing: Importing) -> dict[str, Variable]:
    """They start at the element that stands for zero, and so do the positions of random streams."""
    variables = {}
    for number, subgraph in enumerate(importing.file.subgraphs):
        for name in random_states(importing.file, number):
            variables[name] = Variable(name, OperandType(Type.TENSOR_INT64, ()), np.zeros((), "i8"))
        for index, tensor in enumerate(subgraph.tensors):
            if tensor.variable:
                declared = importing.tensors(number).elements(index)._replace(dims=tensor.shape)
                importing.budget.spend(size=tensor.size * declared.dtype.itemsize)
                name = tensor_state_name(importing.file, number, index)
                zeros = np.full(tensor.shape, declared.zero_point, declared.dtype)
                variables[name] = Variable(name, declared, zeros)
    return variables
