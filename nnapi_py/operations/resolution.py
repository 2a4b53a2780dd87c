"""The one pass that carries shapes and constants through a graph."""

from collections.abc import Sequence
from typing import NamedTuple

from nnapi_py.ir.dtypes import Shape
from nnapi_py.ir.graph import Dialect, Graph, Role
from nnapi_py.ir.ordering import execution_order
from nnapi_py.operations.android.leniency import resolve_leniently
from nnapi_py.operations.folding import fold
from nnapi_py.operations.node import Node, State, resolve
from nnapi_py.operations.tensor import Tensor
from nnapi_py.operations.validation import wire

InputShapes = Sequence[Shape | None]  # None for an input that is omitted.


class Resolved(NamedTuple):
    graph: Graph
    nodes: list[Node]  # In an order in which they can run.
    tensors: list[Tensor]  # By operand index.

    def tolerated(self) -> list[str]:
        """A warning for each mistake that Android lets through, in the operations that will run."""
        return [warning for node in self.nodes if not node.error for warning in node.tolerated]

    def optional_outputs(self) -> dict[int, Node]:
        """The positions of the model's outputs that an execution may omit, and their writers."""
        writers = {
            tensor.index: node
            for node in self.nodes
            for slot, tensor in zip(node.wiring.form.outputs, node.outputs, strict=True)
            if slot.omissible
        }
        outputs = enumerate(self.graph.outputs)
        return {position: writers[index] for position, index in outputs if index in writers}


def resolve_graph(graph: Graph, input_shapes: InputShapes | None = None) -> Resolved:
    """Without `input_shapes`, the inputs are as declared, and some nodes may be PENDING."""
    tensors = [Tensor.of(index, operand) for index, operand in enumerate(graph.operands)]
    if input_shapes is not None:
        for index, shape in zip(graph.inputs, input_shapes, strict=True):
            tensor = tensors[index]
            tensors[index] = tensor.holding(None) if shape is None else tensor.shaped(shape)
    shaped_by_data: set[int] = set()
    nodes = []
    for index in execution_order(graph):
        op, inputs, outputs = graph.operations[index]
        wiring = wire(index, op, [tensors[i] for i in inputs], [tensors[i] for i in outputs])
        if graph.dialect is Dialect.ANDROID:
            node = resolve_leniently(wiring, graph.operands)
        else:
            node = resolve(wiring._replace(dialect=graph.dialect))
        if node.state is State.PENDING and not shaped_by_data.isdisjoint(inputs):
            node.state = State.DYNAMIC
        if node.state is State.READY and all(
            graph.operands[output].role is Role.TEMPORARY for output in outputs
        ):
            fold(node)
        for tensor in node.outputs:
            tensors[tensor.index] = tensor
            if tensor.known_shape is None and node.state is not State.PENDING:
                shaped_by_data.add(tensor.index)
        nodes.append(node)
    return Resolved(graph, nodes, tensors)
