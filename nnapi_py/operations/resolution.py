"""The one pass that carries shapes and constants through a graph."""

from collections.abc import Sequence
from typing import NamedTuple

from nnapi_py.ir.dtypes import Shape
from nnapi_py.ir.enums import Op
from nnapi_py.ir.graph import Dialect, Graph, Role
from nnapi_py.ir.ordering import execution_order
from nnapi_py.operations.android.leniency import resolve_leniently
from nnapi_py.operations.folding import fold
from nnapi_py.operations.node import Node, State, resolve
from nnapi_py.operations.signature import Param, Scalar
from nnapi_py.operations.tensor import Tensor
from nnapi_py.operations.validation import wire

InputShapes = Sequence[Shape | None]  # None for an input that is omitted.
_BRANCHES = ("then_model", "else_model")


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

    def with_shapes(self, input_shapes: InputShapes) -> "Resolved":
        """The same graph for these inputs. What does not depend on them is not done again."""
        return _Resolver(self.graph, input_shapes, {}).resolve(self.nodes)


def resolve_graph(graph: Graph, input_shapes: InputShapes | None = None) -> Resolved:
    """Without `input_shapes`, the inputs are as declared, and some nodes may be PENDING."""
    return _Resolver(graph, input_shapes, {}).resolve()


class _Resolver:
    def __init__(
        self,
        graph: Graph,
        input_shapes: InputShapes | None,
        found: dict[object, list[Shape | None]],
    ) -> None:
        """`found` keeps the output shapes of referenced models, which may be shared."""
        self._graph = graph
        self._found = found
        self._tensors = [Tensor.of(index, operand) for index, operand in enumerate(graph.operands)]
        for index, shape in zip(graph.inputs, input_shapes or (), strict=input_shapes is not None):
            tensor = self._tensors[index]
            self._tensors[index] = tensor.holding(None) if shape is None else tensor.shaped(shape)
        self._shaped_by_data: set[int] = set()
        self._from_shapes: set[int] = set()  # Constants, once the inputs' shapes are known.

    def resolve(self, earlier: Sequence[Node] | None = None) -> Resolved:
        if earlier is None:
            nodes = [self._record(self._node(index)) for index in execution_order(self._graph)]
        else:
            nodes = [self._record(n if self._still_holds(n) else self._again(n)) for n in earlier]
        return Resolved(self._graph, nodes, self._tensors)

    def _still_holds(self, node: Node) -> bool:
        return node.state in (State.READY, State.FOLDED) and all(
            now.value is then.value and now.omitted == then.omitted
            for now, then in zip(self._current(node.inputs), node.inputs, strict=True)
        )

    def _current(self, tensors: Sequence[Tensor]) -> list[Tensor]:
        """A constant that only a composite has is no operand, and has a negative index."""
        return [tensor if tensor.index < 0 else self._tensors[tensor.index] for tensor in tensors]

    def _again(self, node: Node) -> Node:
        if not node.wiring.parts:
            return self._node(node.index)
        inputs, outputs = self._current(node.inputs), self._current(node.outputs)
        return resolve(node.wiring._replace(inputs=inputs, outputs=outputs))

    def _record(self, node: Node) -> Node:
        for tensor in node.outputs:
            self._tensors[tensor.index] = tensor
            if node.state is State.SHAPE_ARITHMETIC:
                self._from_shapes.add(tensor.index)
            elif tensor.known_shape is None and node.state is not State.PENDING:
                self._shaped_by_data.add(tensor.index)
        return node

    def _node(self, index: int) -> Node:
        graph = self._graph
        op, *ends = graph.operations[index]
        inputs, outputs = ([self._tensors[each] for each in side] for side in ends)
        wiring = wire(index, op, inputs, outputs, graph.dialect)
        if origin := graph.origins.get(index):
            wiring = wiring._replace(origin=origin)
        if graph.dialect is Dialect.ANDROID:
            node = resolve_leniently(wiring, graph.operands)
        else:
            node = resolve(wiring)
        if op in (Op.IF, Op.WHILE) and not node.error:
            self._look_inside(node)
        temporary = all(graph.operands[t.index].role is Role.TEMPORARY for t in outputs)
        if not self._shaped_by_data.isdisjoint(ends[0]):
            node.state = State.DYNAMIC if node.state is State.PENDING else node.state
        elif node.state is not State.BROKEN:
            self._wait_for_shapes(node, temporary)
        if node.state is State.READY and temporary:
            fold(node)
        return node

    def _wait_for_shapes(self, node: Node, temporary: bool) -> None:
        """Mark a node that looks data-dependent, but whose data will be constant."""
        form = node.wiring.form
        if form.definition.reads_only_shapes:
            waits = node.state is State.PENDING
        elif self._from_shapes.isdisjoint(tensor.index for tensor in node.inputs):
            return
        else:
            unknown = [
                slot
                for slot, t in zip(form.inputs, node.inputs, strict=True)
                if t.value is None and not t.omitted and t.index not in self._from_shapes
            ]
            waits = not unknown and form.definition.foldable
            parameters_follow = not any(isinstance(slot, Scalar | Param) for slot in unknown)
            if node.state is State.DYNAMIC and form.definition.shape and parameters_follow:
                node.state = State.PENDING
        if waits and temporary:
            node.state = State.SHAPE_ARITHMETIC

    def _look_inside(self, node: Node) -> None:
        """The results of IF or WHILE have known shapes if every way through gives the same."""
        shapes = [tensor.known_shape for tensor in node.args.get("values") or ()]
        if all(tensor.known_shape is not None for tensor in node.outputs):
            return
        if None in shapes:
            node.state = State.PENDING
            return
        if node.op is Op.IF:
            first, second = (self._shapes_from(node.args[name], shapes) for name in _BRANCHES)
        else:
            first = self._shapes_from(node.args["body_model"], shapes)
            second = shapes[: len(first)]
        if first == second:
            pairs = zip(node.outputs, first, strict=False)
            outputs = [
                t.shaped(s) if s is not None and t.declared.admits(s) else t for t, s in pairs
            ]
            node.wiring = node.wiring._replace(outputs=outputs)

    def _shapes_from(self, graph: Graph, input_shapes: InputShapes) -> list[Shape | None]:
        key = (graph, *input_shapes)
        if key not in self._found:
            tensors = _Resolver(graph, input_shapes, self._found).resolve().tensors
            self._found[key] = [tensors[index].known_shape for index in graph.outputs]
        return self._found[key]
