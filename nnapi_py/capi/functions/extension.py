"""The functions for vendor extensions, as a runtime that has none answers them."""

from typing import NoReturn

from nnapi_py.capi.boundary import ffi
from nnapi_py.capi.functions.compilation import find_compilation
from nnapi_py.capi.functions.device import find_device
from nnapi_py.capi.functions.entries import entry
from nnapi_py.capi.functions.execution import find_execution
from nnapi_py.capi.functions.model import find_model
from nnapi_py.capi.functions.pointers import Pointer, optional_buffer, require
from nnapi_py.ir.errors import bad_data


def _refuse(name: Pointer) -> NoReturn:
    text = ffi.string(name).decode(errors="replace")
    raise bad_data(f"there is no extension {text!r}; no device has any")


def _refuse_type(model: int, name: Pointer, result: Pointer) -> NoReturn:
    require(name, "extensionName")
    require(result, "type")
    find_model(model)
    _refuse(name)


@entry
def ANeuralNetworksDevice_getExtensionSupport(device: int, name: Pointer, answer: Pointer) -> None:
    require(name, "extensionName")
    require(answer, "isExtensionSupported")
    find_device(device)
    answer[0] = False


@entry
def ANeuralNetworksModel_getExtensionOperandType(
    model: int, name: Pointer, code: int, result: Pointer
) -> None:
    _refuse_type(model, name, result)


@entry
def ANeuralNetworksModel_getExtensionOperationType(
    model: int, name: Pointer, code: int, result: Pointer
) -> None:
    _refuse_type(model, name, result)


@entry
def ANeuralNetworksModel_setOperandExtensionData(
    model: int, index: int, data: int, length: int
) -> None:
    optional_buffer(data, length)
    target = find_model(model)
    target.require_open()
    declared = target.operand(index).type
    raise bad_data(f"operand {index} is {declared}; only an extension's type takes such data")


@entry
def ANeuralNetworksCompilation_addExtensionAttribute(
    compilation: int, name: Pointer, code: int, data: int, length: int
) -> None:
    require(name, "extensionName")
    optional_buffer(data, length)
    target = find_compilation(compilation)
    target.require_open()
    target.require_one_device("an extension attribute")
    _refuse(name)


@entry
def ANeuralNetworksExecution_addExtensionAttribute(
    execution: int, name: Pointer, code: int, data: int, length: int
) -> None:
    require(name, "extensionName")
    optional_buffer(data, length)
    target = find_execution(execution)
    target.require_preparing()
    target.compilation.require_one_device("an extension attribute")
    _refuse(name)
