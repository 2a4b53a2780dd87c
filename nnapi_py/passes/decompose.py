"""Replace a node by simpler ones, for a device that lacks it or on the way to NNAPI."""

import itertools
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import nnapi_py.passes.decompositions  # noqa: F401  Fills DECOMPOSITIONS.
from nnapi_py.builder import Builder, Value
from nnapi_py.builder.conversion import converted_to
from nnapi_py.ir.errors import NnapiError, unnumbered
from nnapi_py.ir.graph import Dialect
from nnapi_py.operations.node import Node, State, arguments
from nnapi_py.operations.resolution import Resolved, resolve_graph
from nnapi_py.operations.signature import Scalar
from nnapi_py.operations.tensor import Tensor
from nnapi_py.passes.decompositions.quantized import computes_on_steps, through_floats
from nnapi_py.passes.parts import DECOMPOSITIONS, Decomposition, Inexpressible, Parts, Rule

_FOLDED_ELEMENTS = 2**28


class Decomposed(NamedTuple):
    resolved: Resolved  # Its outputs are the node's.
    inputs: list[Tensor]  # Those of the node that are its inputs.


def decomposition_of(node: Node) -> Decomposition | None:
    form = node.wiring.form
    if not (node.op.is_nnapi and form.signature.is_nnapi) and node.op in DECOMPOSITIONS:
        return DECOMPOSITIONS[node.op]
    if not form.is_nnapi and computes_on_steps(node):
        return Decomposition(through_floats, efficient=True)
    return None


def decompose(node: Node, rule: Rule, note: Callable[[str], None]) -> Decomposed:
    builder = Builder(Dialect.LITERT, _FOLDED_ELEMENTS)
    inputs = {t.index: t for t in node.inputs if t.value is None and not t.omitted}
    values = {index: builder.input(tensor.known_type) for index, tensor in inputs.items()}

    def operand(scalar: bool, tensor: Tensor) -> Any:
        if tensor.value is None:
            return values.get(tensor.index)
        return tensor.value.item() if scalar else Value(tensor.known_type, tensor.value)

    slots = node.wiring.form.inputs
    operands = map(operand, (isinstance(slot, Scalar) for slot in slots), node.inputs)
    args = node.wiring.by_name([*operands, *node.outputs])
    args = {slot.name: args[slot.name] for slot in slots}
    try:
        returned = rule(Parts(builder, node, args, note))
        results = [
            converted_to(builder, result, tensor.declared.elements)
            for result, tensor in zip(_listed(returned), node.outputs, strict=True)
        ]
        return Decomposed(resolve_graph(builder.finish(results)), list(inputs.values()))
    except NnapiError as error:
        raise Inexpressible(unnumbered(error)) from None


def _listed(returned: Value | list[Value]) -> list[Value]:
    return [returned] if isinstance(returned, Value) else returned


def parts_that_run(
    node: Node, runs: Callable[[Node], bool], indices: Iterator[int] | None = None
) -> list[Node] | None:
    """Nodes that give exactly what this one does and all pass `runs`, if there are such.

    They have the node's number. `indices` yields unused numbers for their new operands.
    """
    decomposition = decomposition_of(node)
    if node.state not in (State.READY, State.PENDING) or not (
        decomposition and decomposition.efficient
    ):
        return None
    indices = indices or itertools.count(-1, -1)
    try:
        decomposed = decompose(node, decomposition.rule, _refuse)
    except Inexpressible:
        return None
    found = []
    for part in _in_place_of(node, decomposed, indices):
        pieces = (
            [part]
            if part.state is State.SHAPE_ARITHMETIC or runs(part)
            else parts_that_run(part, runs, indices)
        )
        if pieces is None:
            return None
        found += pieces
    return found


def _refuse(difference: str) -> None:
    raise Inexpressible(difference)


def _in_place_of(node: Node, decomposed: Decomposed, indices: Iterator[int]) -> Iterator[Node]:
    graph = decomposed.resolved.graph
    ends = zip((*graph.inputs, *graph.outputs), (*decomposed.inputs, *node.outputs), strict=True)
    renumbered = {index: tensor.renumbered(tensor.index) for index, tensor in ends}

    def moved(tensors: Sequence[Tensor]) -> list[Tensor]:
        for tensor in tensors:
            if tensor.index not in renumbered:
                renumbered[tensor.index] = tensor.renumbered(next(indices))
        return [renumbered[tensor.index] for tensor in tensors]

    for part in decomposed.resolved.nodes:
        if part.state is not State.FOLDED:
            part.wiring = part.wiring._replace(
                index=node.index,
                origin=node.wiring.origin,
                whole=node.wiring,
                inputs=moved(part.inputs),
                outputs=moved(part.outputs),
            )
            part.args = arguments(part.wiring)
            yield part
