"""Build a graph from values rather than indices. The importers and the Python API share this.

Nothing here knows a particular operation's operands: all follows from the declared signatures.
"""

from collections.abc import Mapping, Sequence
from typing import Any

from nnapi_py.formats import binding, inference
from nnapi_py.formats.binding import Argument, Candidate, Misfit, Stage
from nnapi_py.formats.value import Out, Value, constant, normalized, tensor_type
from nnapi_py.ir.enums import FeatureLevel, Op
from nnapi_py.ir.errors import NnapiError, bad_data, count_of
from nnapi_py.ir.graph import Dialect, Graph, Operand, Role
from nnapi_py.ir.operand_type import OperandType
from nnapi_py.operations.folding import fold
from nnapi_py.operations.levels import node_need
from nnapi_py.operations.node import Node, State, resolve
from nnapi_py.operations.tensor import Tensor
from nnapi_py.operations.validation import definition_of, validate, wire
from nnapi_py.runtime.model import Model
from nnapi_py.runtime.settings import require_level
from nnapi_py.settings import FEATURE_LEVEL

__all__ = ["Builder", "Out", "Value", "tensor_type"]

Outs = Out | Sequence[Out] | None


class Builder:
    """A refused call changes nothing. With `folding`, operations on constants give constants."""

    def __init__(self, folding: bool = False, dialect: Dialect = Dialect.ANDROID) -> None:
        self._folding = folding
        self._dialect = dialect
        self._model = Model(dialect)
        self._indices: dict[Value, int] = {}  # A constant is added when it is first used.
        self._inputs: list[Value] = []
        self._results: set[Value] = set()
        self._operation_count = 0

    def input(self, type: OperandType) -> Value:
        value = Value(normalized(type))
        self._indices[value] = self._model.add_operand(value.type)
        self._inputs.append(value)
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

    def finish(self, outputs: Sequence[Value], relaxed: bool = False) -> Graph:
        indices: dict[int, None] = {}
        for position, value in enumerate(outputs):
            if not isinstance(value, Value) or not self._owns(value):
                raise bad_data(f"output {position} is not a value of this model")
            # A model's output must be written by an operation, and be listed once.
            if value not in self._results or self._indices[value] in indices:
                copy = self._plan(Op.CAST, [value], {}, Out.like(value.type))
                (value,) = self._append(*copy)
            indices[self._indices[value]] = None
        self._model.identify([self._indices[value] for value in self._inputs], list(indices))
        self._model.relax(relaxed)
        self._model.finish(warn_of_quirks=False)
        return self._model.graph

    def _owns(self, value: Value) -> bool:
        return value.data is not None or value in self._indices

    def _plan(
        self, op: Op, positional: Sequence[Any], named: Mapping[str, Any], out: Outs
    ) -> tuple[list[Argument], Node]:
        """The first form that suits. If none does, report on the one that came closest."""
        misfits = []
        for form in binding.candidates(definition_of(op)):
            try:
                return self._try_form(op, form, positional, named, Out() if out is None else out)
            except Misfit as misfit:
                misfits.append((misfit.progress, misfit.explain(self._operation_count, op)))
        raise bad_data(max(misfits, key=lambda misfit: misfit[0])[1])

    def _try_form(
        self,
        op: Op,
        form: Candidate,
        positional: Sequence[Any],
        named: Mapping[str, Any],
        out: Out | Sequence[Out],
    ) -> tuple[list[Argument], Node]:
        bound = binding.bind(form, positional, named)
        t = binding.choose_t(form, bound, out if isinstance(out, Out) else next(iter(out), Out()))
        inputs = binding.make_operands(form, bound, t)
        for slot, argument in inputs:
            if isinstance(argument, Value) and not self._owns(argument):
                raise Misfit(Stage.OPERANDS, f"{slot.name} is a value of another model")
        types = inference.output_types(op, form.signature, t, inputs, out)
        arguments = [argument for _, argument in inputs]
        operands = [*map(_as_operand, arguments), *map(Operand, types)]
        tensors = [Tensor.of(index, operand) for index, operand in enumerate(operands)]
        stage = Stage.TYPES
        try:
            count = len(arguments)
            wiring = wire(self._operation_count, op, tensors[:count], tensors[count:])
            stage = Stage.VALUES
            validate(wiring)
            node = resolve(wiring._replace(dialect=self._dialect))
            if node.error:
                raise node.error
        except NnapiError as error:
            raise Misfit(stage, error) from None
        return arguments, node

    def _commit(self, arguments: list[Argument], node: Node) -> list[Value]:
        if self._folding and node.state is State.READY:
            fold(node)
            if node.error:
                raise bad_data(str(node.error))
        if node.state is State.FOLDED:
            return [constant(tensor.data, tensor.declared) for tensor in node.outputs]
        return self._append(arguments, node)

    def _append(self, arguments: list[Argument], node: Node) -> list[Value]:
        if node.state is State.PENDING:
            shapes = inference.probed_dims(node.wiring)
        else:
            shapes = [tensor.known_shape or tensor.declared.dims for tensor in node.outputs]
        pairs = zip(node.outputs, shapes, strict=True)
        results = [Value(tensor.declared._replace(dims=shape)) for tensor, shape in pairs]
        _check_level(node, results)
        inputs = list(map(self._index_of, arguments))
        self._model.add_operation(node.op, inputs, list(map(self._index_of, results)))
        self._results.update(results)
        self._operation_count += 1
        return results

    def _index_of(self, argument: Argument) -> int:
        if isinstance(argument, Value) and argument in self._indices:
            return self._indices[argument]
        index = self._model.add_operand(argument.type)
        if isinstance(argument, Value):
            self._indices[argument] = index
            if argument.data is not None:
                self._model.set_array(index, argument.data)
        elif argument.model:
            self._model.set_submodel(index, Model.from_graph(argument.model))
        else:
            self._model.set_array(index, None)
        return index


def _check_level(node: Node, results: list[Value]) -> None:
    """Refused by the model, the operation would leave behind outputs that nothing writes."""
    if (level := FEATURE_LEVEL.read()) < FeatureLevel.L8:
        # The oldest levels need the ranks that have just been inferred.
        pairs = zip(node.outputs, results, strict=True)
        outputs = [Tensor.of(tensor.index, Operand(value.type)) for tensor, value in pairs]
        node.wiring = node.wiring._replace(outputs=outputs)
        need = node_need(node)
        require_level(need.level, level, f"{node}: {need.cause}")


def _as_operand(argument: Argument) -> Operand:
    if not isinstance(argument, Value):
        return argument
    role = Role.TEMPORARY if argument.data is None else Role.CONSTANT
    return Operand(argument.type, role, argument.data)
