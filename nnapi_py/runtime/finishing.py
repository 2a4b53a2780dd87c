"""The checks of `Model_finish`, and its warnings of mistakes and of what a phone does otherwise."""

from nnapi_py.ir.enums import FeatureLevel, Type
from nnapi_py.ir.errors import NamingOperand, bad_data
from nnapi_py.ir.graph import Dialect, Graph, Role
from nnapi_py.ir.operand_type import check_scale_and_zero_point
from nnapi_py.operations.android import quirks
from nnapi_py.operations.levels import node_need, require_level
from nnapi_py.operations.resolution import Resolved, resolve_graph
from nnapi_py.operations.tensor import Tensor
from nnapi_py.operations.validation import validate, wire
from nnapi_py.runtime import log


def finish(graph: Graph, level: FeatureLevel, warn_of_quirks: bool) -> Resolved:
    if not graph.operations:
        raise bad_data("the model has no operations; it needs at least one")
    _check_operands(graph)
    _check_operations_again(graph)
    return resolve_and_warn(graph, level, warn_of_quirks)


def resolve_and_warn(graph: Graph, level: FeatureLevel, warn_of_quirks: bool) -> Resolved:
    resolved = resolve_graph(graph)
    _check_all_are_written(graph)
    if level < FeatureLevel.L8 and graph.dialect is Dialect.ANDROID:
        for node in (node for node in resolved.nodes if node.op.is_nnapi):
            need = node_need(node)
            require_level(need.level, level, f"{node}: {need.cause}")
    log.warnings("Model_finish", warnings(resolved), "operations will fail or hold a mistake")
    if warn_of_quirks:
        found = [warning for node in resolved.nodes for warning in quirks.warnings(node)]
        log.warnings("Model_finish", found, "differences from a phone's CPU")
    return resolved


def warnings(resolved: Resolved) -> list[str]:
    """The mistakes that Android accepts now: those that fail at compute, then those that pass."""
    errors = [node.error for node in resolved.nodes if node.error]
    failing = [f"{error}; compute will give {error.code.name}" for error in errors]
    return [*failing, *resolved.tolerated()]


def _check_operands(graph: Graph) -> None:
    listed = dict.fromkeys(graph.inputs, Role.INPUT) | dict.fromkeys(graph.outputs, Role.OUTPUT)
    for index, (declared, role, _, _) in enumerate(graph.operands):
        if index in listed and role is not listed[index]:
            raise bad_data(
                f"operand {index} is {listed[index].value}, but was then made {role.value}; "
                "it must be only one of the two"
            )
        if index not in listed and role in (Role.INPUT, Role.OUTPUT):
            raise bad_data(
                f"operand {index} was made {role.value}, but a later call of "
                "identifyInputsAndOutputs left it out; call that once"
            )
        if declared.code is Type.TENSOR_INT32:
            with NamingOperand(index):
                check_scale_and_zero_point(declared)
        if declared.code is Type.MODEL and role is not Role.MODEL:
            raise bad_data(f"operand {index} has type MODEL; call setOperandValueFromModel for it")
        if role is Role.MODEL and declared.code is not Type.MODEL:
            raise bad_data(f"operand {index} is {declared}; only a MODEL operand takes a model")
        if declared.code is Type.TENSOR_QUANT8_SYMM_PER_CHANNEL and not declared.channel_scales:
            raise bad_data(
                f"operand {index} is {declared} without scales; call "
                "setOperandSymmPerChannelQuantParams for it"
            )


def _check_operations_again(graph: Graph) -> None:
    """A referenced model or a channel axis may have been replaced since `addOperation`."""
    replaceable = {
        index
        for index, operand in enumerate(graph.operands)
        if operand.model is not None or operand.type.channel_scales
    }
    for index, (op, inputs, outputs) in enumerate(graph.operations):
        if not replaceable.isdisjoint(inputs):
            reads, writes = (
                [Tensor.of(i, graph.operands[i]) for i in side] for side in (inputs, outputs)
            )
            validate(wire(index, op, reads, writes))


def _check_all_are_written(graph: Graph) -> None:
    written = {index for operation in graph.operations for index in operation.outputs}
    for index, operand in enumerate(graph.operands):
        if operand.role is Role.TEMPORARY and index not in written:
            raise bad_data(
                f"operand {index} ({operand.type}) is a temporary that nothing writes; even an "
                "unused operand must have a value or be a model input"
            )
