"""What the finders share: who writes and reads each operand, and how to put a composite in."""

from collections.abc import Callable, Iterable, Sequence

import numpy as np

from nnapi_py.ir.dtypes import ELEMENTS, Array, Dims
from nnapi_py.ir.enums import Fuse, Op, Type
from nnapi_py.ir.graph import Dialect
from nnapi_py.ir.operand_type import OperandType
from nnapi_py.operations.node import Node, State, resolve
from nnapi_py.operations.resolution import Resolved
from nnapi_py.operations.tensor import Tensor
from nnapi_py.operations.validation import wire

RESHAPES = (Op.RESHAPE, Op.SQUEEZE, Op.EXPAND_DIMS)
_SCALAR_TYPES = {bool: Type.BOOL, int: Type.INT32, float: Type.FLOAT32}
_MATCHED_STATES = (State.READY, State.PENDING)

# An operand of the graph, a new constant, or the type of one that is omitted.
Argument = Tensor | Array | bool | int | float | Type


class Rewriting:
    """`nodes` are those that a pattern may hold. They give float32, and will not fail."""

    def __init__(self, resolved: Resolved, runs: Callable[[Node], bool]) -> None:
        self._resolved, self._runs = resolved, runs
        self.nodes = list(filter(_can_match, resolved.nodes))
        self.folded = [node for node in resolved.nodes if node.state is State.FOLDED]
        self._writers = {node.outputs[0].index: node for node in self.nodes}
        self._readers: dict[int, list[Node]] = {}
        for node in resolved.nodes:
            for index in {tensor.index for tensor in node.inputs}:
                self._readers.setdefault(index, []).append(node)
        # New constants are no operands of the graph, so they get negative numbers.
        self._lowest_index = min([0, *self._readers])
        self._composites: dict[Node, Node] = {}
        self._absorbed: set[int] = set()

    def writer(self, tensor: Tensor) -> Node | None:
        return self._writers.get(tensor.index)

    def readers(self, tensor: Tensor) -> list[Node]:
        readers = self._readers.get(tensor.index, ())
        return [node for node in readers if node.outputs[0].index in self._writers]

    def is_read_by_others(self, tensor: Tensor, among: Callable[[Node], bool]) -> bool:
        """Whether anything needs it but the nodes that pass `among`."""
        leaves = tensor.index in self._resolved.graph.outputs
        return leaves or not all(map(among, self._readers.get(tensor.index, ())))

    def only_reader(self, tensor: Tensor) -> Node | None:
        reader = next(iter(self.readers(tensor)), None)
        return None if self.is_read_by_others(tensor, lambda node: node is reader) else reader

    def is_absorbed(self, node: Node) -> bool:
        return node.index in self._absorbed

    def replace(
        self, last: Node, op: Op, arguments: Sequence[Argument], parts: Iterable[Node]
    ) -> bool:
        """Have one node give what `last` does, if it can. Parts that nothing else needs will go."""
        result = last.outputs[0]
        inputs, output = list(map(self._tensor, arguments)), result.shaped(result.declared.shape)
        absorbed = {index for part in (*parts, last) for index in part.covers}
        wiring = wire(last.index, op, inputs, [output], Dialect.LITERT)
        node = resolve(wiring._replace(origin=last.wiring.origin, parts=tuple(sorted(absorbed))))
        if node.state is not last.state or not self._runs(node):
            return False
        if node.outputs[0].known_shape != result.known_shape:
            return False
        self._composites[last] = node
        self._absorbed |= absorbed
        return True

    def result(self) -> Resolved:
        if not self._composites:
            return self._resolved
        needed, kept = set(self._resolved.graph.outputs), []
        for node in reversed(self._resolved.nodes):
            if node.index not in self._absorbed or node.outputs[0].index in needed:
                kept.append(self._composites.get(node, node))
                needed.update(tensor.index for tensor in kept[-1].inputs)
        return self._resolved._replace(nodes=kept[::-1])

    def _tensor(self, argument: Argument) -> Tensor:
        if isinstance(argument, Tensor):
            return argument
        self._lowest_index -= 1
        if isinstance(argument, Type):
            return Tensor(self._lowest_index, OperandType(argument), None).holding(None)
        if isinstance(argument, np.ndarray):
            code = Type.TENSOR_FLOAT32 if argument.dtype.kind == "f" else Type.TENSOR_INT32
            declared = OperandType(code, argument.shape)
        else:
            declared = OperandType(_SCALAR_TYPES[type(argument)])
        value = np.array(argument, ELEMENTS[declared.code].dtype)
        return Tensor(self._lowest_index, declared, value.shape, value)


def _can_match(node: Node) -> bool:
    output = node.outputs[0]
    return (
        node.state in _MATCHED_STATES
        and output.type is Type.TENSOR_FLOAT32
        and len(node.outputs) == 1
        and output.dims is not None
        and not node.tolerated
    )


def has_activation(node: Node) -> bool:
    return node.args.get("activation", Fuse.NONE) is not Fuse.NONE


def factors(node: Node) -> list[Tensor]:
    """The one or two tensors that an elementwise operation or a reshape computes on."""
    return list(node.inputs[: 1 if node.op in RESHAPES else 2])


def number(tensor: Tensor) -> float | None:
    """The value of a float32 constant that has one element."""
    is_number = tensor.value is not None and tensor.value.size == 1
    return float(tensor.data.item()) if is_number and tensor.dtype == np.float32 else None


def without_leading_ones(dims: Dims | None) -> Dims:
    dims = dims or ()
    return dims[next((axis for axis, size in enumerate(dims) if size != 1), len(dims)) :]
