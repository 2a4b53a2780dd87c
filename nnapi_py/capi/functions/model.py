"""ANeuralNetworksModel_*"""

from nnapi_py.capi.functions import handles
from nnapi_py.capi.functions.entries import entry
from nnapi_py.capi.functions.pointers import (
    LazyArray,
    Pointer,
    optional_buffer,
    read_list,
    read_operand_type,
    require,
)
from nnapi_py.ir.errors import NamingOperand, bad_data
from nnapi_py.runtime.memory import Memory
from nnapi_py.runtime.model import Model


def find_model(handle: int) -> Model:
    return handles.find(handle, Model, "the model")


@entry
def ANeuralNetworksModel_create(result: Pointer) -> None:
    handles.clear(result, "model")
    result[0] = handles.issue(Model())


@entry
def ANeuralNetworksModel_free(model: int) -> None:
    handles.drop(model, Model, "the model")


@entry
def ANeuralNetworksModel_finish(model: int) -> None:
    find_model(model).finish()


@entry
def ANeuralNetworksModel_addOperand(model: int, declared: Pointer) -> None:
    target = find_model(model)
    require(declared, "the type")
    target.require_open()
    with NamingOperand(target.operand_count):
        operand_type = read_operand_type(declared)
    target.add_operand(operand_type)


@entry
def ANeuralNetworksModel_setOperandValue(model: int, index: int, buffer: int, length: int) -> None:
    find_model(model).set_value(index, optional_buffer(buffer, length))


@entry
def ANeuralNetworksModel_setOperandValueFromMemory(
    model: int, index: int, memory: int, offset: int, length: int
) -> None:
    target, holder = find_model(model), handles.find(memory, Memory, "the memory")
    target.set_value_from_memory(index, holder, offset, length)


@entry
def ANeuralNetworksModel_setOperandValueFromModel(model: int, index: int, value: int) -> None:
    find_model(model).set_submodel(index, handles.find(value, Model, "the value"))


@entry
def ANeuralNetworksModel_setOperandSymmPerChannelQuantParams(
    model: int, index: int, params: Pointer
) -> None:
    target = find_model(model)
    require(params, "channelQuant")
    target.require_open()
    if not params.scales:
        raise bad_data(f"operand {index}: scales is NULL; it needs one scale for each channel")
    target.set_channel_scales(index, params.channelDim, LazyArray(params.scales, params.scaleCount))


@entry
def ANeuralNetworksModel_addOperation(
    model: int, code: int, input_count: int, inputs: Pointer, output_count: int, outputs: Pointer
) -> None:
    find_model(model).add_operation(
        code, read_list(inputs, input_count, "inputs"), read_list(outputs, output_count, "outputs")
    )


@entry
def ANeuralNetworksModel_addOperationEx(
    model: int, code: int, input_count: int, inputs: Pointer, output_count: int, outputs: Pointer
) -> None:
    find_model(model).add_onert_operation(
        code, read_list(inputs, input_count, "inputs"), read_list(outputs, output_count, "outputs")
    )


@entry
def ANeuralNetworksModel_identifyInputsAndOutputs(
    model: int, input_count: int, inputs: Pointer, output_count: int, outputs: Pointer
) -> None:
    find_model(model).identify(
        read_list(inputs, input_count, "inputs"), read_list(outputs, output_count, "outputs")
    )


@entry
def ANeuralNetworksModel_relaxComputationFloat32toFloat16(model: int, allow: bool) -> None:
    find_model(model).relax(allow)
