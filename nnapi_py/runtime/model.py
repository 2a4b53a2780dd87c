"""A model while it is built. Every method either succeeds or leaves the model as it was."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Concatenate, ParamSpec, TypeVar

import numpy as np

from nnapi_py.ir.buffer import Buffer
from nnapi_py.ir.dtypes import ELEMENTS, Array, as_float32
from nnapi_py.ir.enums import FeatureLevel, Op, Type
from nnapi_py.ir.errors import NamingOperand, as_nnapi_error, bad_data, bad_state
from nnapi_py.ir.graph import Graph, Operand, Operation, Role, name_operation
from nnapi_py.ir.limits import MAX_NESTING, MAX_OPERANDS, MAX_OPERATIONS
from nnapi_py.ir.operand_type import OperandType, check_operand_type
from nnapi_py.operations.levels import declared_need, require_level
from nnapi_py.operations.onert import holds_one_element
from nnapi_py.operations.resolution import Resolved
from nnapi_py.operations.tensor import Tensor
from nnapi_py.operations.validation import validate, wire
from nnapi_py.runtime import capture, constants, finishing, settings
from nnapi_py.runtime.codes import check_index, decode, decode_onert
from nnapi_py.runtime.memory import Memory
from nnapi_py.settings import FEATURE_LEVEL

Arguments = ParamSpec("Arguments")
Returned = TypeVar("Returned")


def _modifies(
    call: str,
) -> Callable[
    [Callable[Concatenate[Model, Arguments], Returned]],
    Callable[Concatenate[Model, Arguments], Returned],
]:
    """Allow a method only before `finish`. Capture the first refusal, and a failed `finish`."""

    def decorate(
        method: Callable[Concatenate[Model, Arguments], Returned],
    ) -> Callable[Concatenate[Model, Arguments], Returned]:
        @functools.wraps(method)
        def modify(model: Model, /, *args: Arguments.args, **kwargs: Arguments.kwargs) -> Returned:
            model.require_open()
            try:
                return method(model, *args, **kwargs)
            except Exception as error:
                if not model._captured or model._closed:
                    model._captured = True
                    capture.refused(model._snapshot, call, args, as_nnapi_error(error))
                raise

        return modify

    return decorate


class Model:
    def __init__(self) -> None:
        settings.check()
        self._level = FEATURE_LEVEL.read()
        self._operands: list[Operand] = []
        self._operations: list[Operation] = []
        self._single_elements: set[int] = set()  # Operands of which onert reads one element.
        self._inputs: tuple[int, ...] = ()
        self._outputs: tuple[int, ...] = ()
        self._relaxed = False
        self._nesting = 0
        self._closed = False
        self._captured = False
        self._resolved: Resolved | None = None

    @classmethod
    def from_graph(cls, graph: Graph, _built: dict[Graph, Model] | None = None) -> Model:
        """A finished model, built by the calls that a client would make."""
        built, model = {} if _built is None else _built, cls()
        for operand in graph.operands:
            index = model.add_operand(operand.type)
            if operand.model is not None:
                if operand.model not in built:
                    built[operand.model] = cls.from_graph(operand.model, built)
                model.set_submodel(index, built[operand.model])
            elif operand.role in (Role.CONSTANT, Role.OMITTED):
                model.set_array(index, operand.value)
        for operation in graph.operations:
            model.add_operation(*operation)
        model.identify(graph.inputs, graph.outputs)
        model.relax(graph.relaxed)
        model.finish(warn_of_quirks=False)
        return model

    @classmethod
    def from_validated(cls, graph: Graph) -> Model:
        """A finished model, from a graph whose operations the builder has checked already."""
        model = cls()
        model._closed = True
        model._resolved = finishing.resolve_and_warn(graph, model._level, warn_of_quirks=False)
        return model

    @property
    def resolved(self) -> Resolved:
        """The graph, with all that its declared shapes and its constants tell."""
        if self._resolved is None:
            problem = "failed to finish" if self._closed else "is not finished; call Model_finish"
            raise bad_state(f"the model {problem}")
        return self._resolved

    @property
    def graph(self) -> Graph:
        return self.resolved.graph

    def require_open(self) -> None:
        if self._closed:
            outcome = "is finished" if self._resolved else "failed to finish"
            raise bad_state(f"the model {outcome}, and can no longer change")

    def operand(self, index: int) -> Operand:
        check_index(index, len(self._operands), "operand")
        return self._operands[index]

    @property
    def operand_count(self) -> int:
        return len(self._operands)

    @_modifies("Model_addOperand")
    def add_operand(self, declared: OperandType) -> int:
        index = len(self._operands)
        if index >= MAX_OPERANDS:
            raise bad_data(f"the model has {index} operands, which is the limit")
        # Scales compare as C floats, whichever language they came from.
        declared = declared._replace(scale=as_float32(declared.scale))
        with NamingOperand(index):
            check_operand_type(declared)
            subject = declared.code.name
            if declared.code is Type.BOOL:  # A client that only wants dilation fails here first.
                subject += ", which the forms with a layout or dilation take,"
            require_level(ELEMENTS[declared.code].since, self._level, subject)
            if declared.channel_scales:
                declared = constants.per_channel(
                    declared, declared.channel_dim, declared.channel_scales
                )
        self._operands.append(Operand(declared))
        return index

    @_modifies("Model_setOperandSymmPerChannelQuantParams")
    def set_channel_scales(self, index: int, channel_dim: int, scales: Sequence[float]) -> None:
        operand = self.operand(index)
        with NamingOperand(index):
            declared = constants.per_channel(operand.type, channel_dim, scales)
        self._operands[index] = operand._replace(type=declared)

    @_modifies("Model_setOperandValue")
    def set_value(self, index: int, data: Buffer | None) -> None:
        """None omits the operand. A small value is copied, and a larger one borrowed."""
        declared = self.operand(index).type
        if data is None:
            self._operands[index] = Operand(declared, Role.OMITTED)
            return
        with NamingOperand(index):
            value = constants.read_constant(declared, data)
        self._operands[index] = Operand(declared, Role.CONSTANT, value)

    @_modifies("Model_setOperandValueFromMemory")
    def set_value_from_memory(self, index: int, memory: Memory, offset: int, length: int) -> None:
        declared = self.operand(index).type
        with NamingOperand(index):
            data = memory.region(offset, length, writing=False)
            value = constants.read_constant(declared, data, borrow=True)
        self._operands[index] = Operand(declared, Role.CONSTANT, value)

    def set_array(self, index: int, array: Array | None) -> None:
        dtype = ELEMENTS[self.operand(index).type.code].dtype
        self.set_value(index, None if array is None else Buffer.of(np.asarray(array, dtype, "C")))

    @_modifies("Model_setOperandValueFromModel")
    def set_submodel(self, index: int, value: Model) -> None:
        """As on Android, only `finish` refuses an operand whose type is not MODEL."""
        declared = self.operand(index).type
        if value is self:
            raise bad_state("a model cannot refer to itself: the value must be a finished model")
        if value._resolved is None:
            raise bad_state(f"the model given as the value of operand {index} is not finished")
        if value._nesting >= MAX_NESTING:
            raise bad_data(
                f"models would nest {value._nesting + 1} deep; the limit is {MAX_NESTING}"
            )
        self._nesting = max(self._nesting, value._nesting + 1)
        self._operands[index] = Operand(declared, Role.MODEL, model=value.graph)

    @_modifies("Model_addOperation")
    def add_operation(self, code: int, inputs: Sequence[int], outputs: Sequence[int]) -> None:
        op = decode(Op, code, f"operation {len(self._operations)}: the operation code")
        self._add(op, inputs, outputs)

    @_modifies("Model_addOperationEx")
    def add_onert_operation(self, code: int, inputs: Sequence[int], outputs: Sequence[int]) -> None:
        op = decode_onert(code, f"operation {len(self._operations)}: the operation code")
        self._add(op, inputs, outputs)

    def _add(self, op: Op, inputs: Sequence[int], outputs: Sequence[int]) -> None:
        index = len(self._operations)
        if index >= MAX_OPERATIONS:
            raise bad_data(f"the model has {index} operations, which is the limit")
        name = name_operation(index, op)
        wiring = wire(
            index,
            op,
            self._tensors(inputs, f"{name}: input"),
            self._tensors(outputs, f"{name}: output"),
        )
        validate(wiring)
        if self._level < FeatureLevel.L8:
            need = declared_need(wiring)
            require_level(need.level, self._level, f"{name}: {need.cause}")
        self._operations.append(Operation(op, tuple(inputs), tuple(outputs)))
        if op.is_onert:
            self._single_elements.update(
                t.index for s, t in wiring.operands() if holds_one_element(s)
            )

    @_modifies("Model_identifyInputsAndOutputs")
    def identify(self, inputs: Sequence[int], outputs: Sequence[int]) -> None:
        roles: dict[int, Role] = {}
        for side, role, indices in (
            ("input", Role.INPUT, inputs),
            ("output", Role.OUTPUT, outputs),
        ):
            for position, tensor in enumerate(self._tensors(indices, side)):
                taken = roles.get(tensor.index, self._operands[tensor.index].role)
                if taken is not Role.TEMPORARY:
                    raise bad_data(
                        f"{side} {position} is operand {tensor.index}, which is already "
                        f"{taken.value}; an operand is only one of input, output and constant"
                    )
                roles[tensor.index] = role
        for index, role in roles.items():
            self._operands[index] = self._operands[index]._replace(role=role)
        self._inputs, self._outputs = tuple(inputs), tuple(outputs)

    @_modifies("Model_relaxComputationFloat32toFloat16")
    def relax(self, allow: bool) -> None:
        self._relaxed = allow

    @_modifies("Model_finish")
    def finish(self, *, warn_of_quirks: bool = True) -> None:
        """As on Android, a model that fails to finish cannot be mended.

        The quirks of a phone's CPU concern only those who call NNAPI itself.
        """
        self._closed = True
        # To onert, a tensor without dimensions is a scalar, so its callers give no shape for one.
        for index in self._single_elements.intersection(self._inputs):
            operand = self._operands[index]
            if operand.type.dims is None and ELEMENTS[operand.type.code].is_tensor:
                self._operands[index] = operand._replace(type=operand.type._replace(dims=(1,)))
        self._resolved = finishing.finish(self._snapshot(), self._level, warn_of_quirks)

    def _snapshot(self) -> Graph:
        operands, operations = tuple(self._operands), tuple(self._operations)
        return Graph(operands, operations, self._inputs, self._outputs, self._relaxed)

    def _tensors(self, indices: Sequence[int], side: str) -> list[Tensor]:
        count = len(self._operands)
        for position, index in enumerate(indices):
            if not 0 <= index < count:
                known = f"its operands are 0 to {count - 1}" if count else "it has none yet"
                raise bad_data(f"{side} {position} is operand {index}, but in the model {known}")
        return [Tensor.of(index, self._operands[index]) for index in indices]
