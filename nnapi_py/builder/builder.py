"""The builder. It knows no operation's operands: all follows from the declared signatures."""

from collections.abc import Mapping, Sequence
from typing import Any

from nnapi_py.builder import binding, inference
from nnapi_py.builder.binding import Argument, Candidate, Misfit, Progress
from nnapi_py.builder.value import Out, Value, constant
from nnapi_py.ir.dtypes import ELEMENTS, Dims
from nnapi_py.ir.enums import FeatureLevel, Op
from nnapi_py.ir.errors import NnapiError, bad_data, bad_state, count_of
from nnapi_py.ir.graph import Dialect, Graph, Operand, Operation, Origin, Role
from nnapi_py.ir.limits import MAX_NESTING, MAX_OPERANDS, MAX_OPERATIONS
from nnapi_py.ir.operand_type import (
    OperandType,
    check_operand_type,
    check_size,
    dims_agree,
    merge_dims,
)
from nnapi_py.operations.folding import fold
from nnapi_py.operations.levels import node_need, require_level
from nnapi_py.operations.node import Node, State, resolve
from nnapi_py.operations.tensor import Tensor
from nnapi_py.operations.validation import validate, wire

Outs = Out | OperandType | Sequence[Out | OperandType] | None


class Builder:
    """Each operation is validated as it is added, and a refused call changes nothing."""

    def __init__(
        self,
        dialect: Dialect = Dialect.ANDROID,
        folded_elements: int | None = None,
        level: FeatureLevel = FeatureLevel.L8,
    ) -> None:
        """An operation on constants gives a constant, if that has `folded_elements` at most."""
        self.origin: Origin | None = None  # Of the operations that are added next.
        self._dialect = dialect
        self._folded_elements = folded_elements
        self._level = level
        self._indices: dict[Value, int] = {}  # A constant is added when it is first used.
        self._operands: list[Operand] = []
        self._operations: list[Operation] = []
        self._origins: dict[int, Origin] = {}
        self._inputs: list[int] = []
        self._finished = False

    def input(self, type: OperandType, name: str = "") -> Value:
        self._require_open()
        self._check_type(type)
        value = Value(type, name=name)
        self._inputs.append(self._add_operand(value, Operand(type, Role.INPUT)))
        return value

    constant = staticmethod(constant)

    def add(self, op: Op, /, *operands: Any, out: Outs = None, **named: Any) -> Value:
        """Add an operation that has one output."""
        arguments, node = self._plan(op, operands, named, out)
        if len(node.outputs) != 1:
            raise bad_data(f"{node} has {count_of(len(node.outputs), 'output')}; use add_all")
        return self._commit(arguments, node)[0]

    def add_all(self, op: Op, /, *operands: Any, out: Outs = None, **named: Any) -> list[Value]:
        """Add an operation, with operands by position or by slot name, and give its outputs."""
        return self._commit(*self._plan(op, operands, named, out))

    def refine(self, value: Value, dims: Dims) -> None:
        """Declare sizes of a result that could not be inferred, unless they contradict it."""
        index = self._indices[value]
        if self._operands[index].role is Role.TEMPORARY and dims_agree(value.type.dims, dims):
            value.type = value.type._replace(dims=merge_dims(value.type.dims, dims))
            self._operands[index] = Operand(value.type)

    def finish(self, outputs: Sequence[Value], relaxed: bool = False) -> Graph:
        self._require_open()
        for position, value in enumerate(outputs):
            if not isinstance(value, Value) or not self._owns(value):
                raise bad_data(f"output {position} is not a value of this model")
        indices: dict[int, None] = {}
        for value in outputs:
            # A model's output must be written by an operation, and be listed once.
            index = self._indices.get(value)
            if (
                index is None
                or index in indices
                or self._operands[index].role is not Role.TEMPORARY
            ):
                (value,) = self._append(*self._plan(Op.CAST, [value], {}, value.elements))
            indices[self._indices[value]] = None
        operands = list(self._operands)
        for index in indices:
            operands[index] = operands[index]._replace(role=Role.OUTPUT)
        names = {index: value.name for value, index in self._indices.items() if value.name}
        ends = tuple(self._inputs), tuple(indices)
        operations, origins = tuple(self._operations), dict(self._origins)
        graph = Graph(tuple(operands), operations, *ends, relaxed, self._dialect, names, origins)
        if graph.nesting > MAX_NESTING:
            raise bad_data(f"models would nest {graph.nesting} deep; the limit is {MAX_NESTING}")
        self._finished = True
        return graph

    def _require_open(self) -> None:
        if self._finished:
            raise bad_state("the model is finished, and can no longer change")

    def _owns(self, value: Value) -> bool:
        return value.data is not None or value in self._indices

    def _check_type(self, type: OperandType) -> None:
        if self._dialect is Dialect.ANDROID:
            check_operand_type(type)
            if not type.code.is_nnapi:
                raise bad_data(f"NNAPI has no {type.code.name}")
            if ELEMENTS[type.code].is_tensor:  # Of a scalar, its operation tells what it is for.
                require_level(ELEMENTS[type.code].since, self._level, type.code.name)
        else:
            check_size(type)

    def _plan(
        self, op: Op, positional: Sequence[Any], named: Mapping[str, Any], out: Outs
    ) -> tuple[list[Argument], Node]:
        """The first form that suits. If none does, report on the one that came closest."""
        self._require_open()
        asked = Out.of(out) if isinstance(out, Out | OperandType | None) else [*map(Out.of, out)]
        misfits = []
        for form in binding.candidates(op, self._dialect):
            try:
                return self._try_form(op, form, positional, named, asked)
            except Misfit as misfit:
                misfits.append((misfit.progress, misfit.explain(len(self._operations), op)))
        raise bad_data(max(misfits, key=lambda misfit: misfit[0])[1])

    def _try_form(
        self,
        op: Op,
        form: Candidate,
        positional: Sequence[Any],
        named: Mapping[str, Any],
        out: Out | list[Out],
    ) -> tuple[list[Argument], Node]:
        bound = binding.bind(form, positional, named)
        t = binding.choose_t(form, bound, out if isinstance(out, Out) else next(iter(out), Out()))
        inputs = binding.make_operands(form, bound, t)
        for slot, argument in inputs:
            if isinstance(argument, Value) and not self._owns(argument):
                raise Misfit(Progress.OPERANDS, f"{slot.name} is a value of another model")
        types = inference.output_types(op, form.signature, t, inputs, out)
        arguments = [argument for _, argument in inputs]
        operands = [*map(_as_operand, arguments), *map(Operand, types)]
        tensors = [Tensor.of(index, operand) for index, operand in enumerate(operands)]
        count, progress = len(arguments), Progress.TYPES
        try:
            wiring = wire(
                len(self._operations), op, tensors[:count], tensors[count:], self._dialect
            )
            progress = Progress.VALUES
            for operand in operands if self._dialect is Dialect.ANDROID else ():
                self._check_type(operand.type)
            validate(wiring)
            node = resolve(wiring)
            if node.error:
                raise node.error
        except NnapiError as error:
            raise Misfit(progress, error) from None
        return arguments, node

    def _commit(self, arguments: list[Argument], node: Node) -> list[Value]:
        if self._folded_elements is not None and node.state is State.READY:
            fold(node, self._folded_elements)
            if node.error:
                raise bad_data(str(node.error))
        if node.state is State.FOLDED:
            return [constant(tensor.data, tensor.declared) for tensor in node.outputs]
        return self._append(arguments, node)

    def _append(self, arguments: list[Argument], node: Node) -> list[Value]:
        results = [Value(tensor.known_type) for tensor in node.outputs]
        if self._level < FeatureLevel.L8:
            self._check_level(node, results)
        if len(self._operations) >= MAX_OPERATIONS:
            raise bad_data(f"the model has {MAX_OPERATIONS} operations, which is the limit")
        if len(self._operands) + len(arguments) + len(results) > MAX_OPERANDS:
            raise bad_data(f"the model would have over {MAX_OPERANDS} operands, which is the limit")
        if self.origin:
            self._origins[len(self._operations)] = self.origin
        ends = (tuple(map(self._index_of, side)) for side in (arguments, results))
        self._operations.append(Operation(node.op, *ends))
        return results

    def _check_level(self, node: Node, results: list[Value]) -> None:
        if not node.op.is_nnapi:
            raise bad_data(f"{node} is in no feature level of NNAPI")
        # The oldest levels need the ranks that have just been inferred.
        pairs = zip(node.outputs, results, strict=True)
        outputs = [Tensor.of(tensor.index, Operand(value.type)) for tensor, value in pairs]
        node.wiring = node.wiring._replace(outputs=outputs)
        need = node_need(node)
        require_level(need.level, self._level, f"{node}: {need.cause}")

    def _index_of(self, argument: Argument) -> int:
        if isinstance(argument, Value) and argument in self._indices:
            return self._indices[argument]
        return self._add_operand(argument, _as_operand(argument))

    def _add_operand(self, argument: Argument, operand: Operand) -> int:
        if isinstance(argument, Value):
            self._indices[argument] = len(self._operands)
        self._operands.append(operand)
        return len(self._operands) - 1


def _as_operand(argument: Argument) -> Operand:
    if not isinstance(argument, Value):
        return argument
    role = Role.TEMPORARY if argument.data is None else Role.CONSTANT
    return Operand(argument.type, role, argument.data)
