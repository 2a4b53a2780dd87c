"""ANeuralNetworksCompilation_*"""

import os

from nnapi_py.capi.boundary import ffi
from nnapi_py.capi.functions import handles
from nnapi_py.capi.functions.device import read_devices
from nnapi_py.capi.functions.entries import entry
from nnapi_py.capi.functions.model import find_model
from nnapi_py.capi.functions.pointers import Pointer, require
from nnapi_py.runtime.compilation import Compilation

_TOKEN_BYTES = 32


def find_compilation(handle: int) -> Compilation:
    return handles.find(handle, Compilation, "the compilation")


@entry
def ANeuralNetworksCompilation_create(model: int, result: Pointer) -> None:
    handles.clear(result, "compilation")
    result[0] = handles.issue(Compilation(find_model(model)))


@entry
def ANeuralNetworksCompilation_createForDevices(
    model: int, devices: Pointer, count: int, result: Pointer
) -> None:
    handles.clear(result, "compilation")
    result[0] = handles.issue(Compilation(find_model(model), read_devices(devices, count)))


@entry
def ANeuralNetworksCompilation_free(compilation: int) -> None:
    handles.drop(compilation, Compilation, "the compilation")


@entry
def ANeuralNetworksCompilation_setPreference(compilation: int, preference: int) -> None:
    find_compilation(compilation).set_preference(preference)


@entry
def ANeuralNetworksCompilation_setPriority(compilation: int, priority: int) -> None:
    find_compilation(compilation).set_priority(priority)


@entry
def ANeuralNetworksCompilation_setTimeout(compilation: int, duration: int) -> None:
    find_compilation(compilation).set_timeout(duration)


@entry
def ANeuralNetworksCompilation_setCaching(
    compilation: int, directory: Pointer, token: Pointer
) -> None:
    require(directory, "cacheDir")
    require(token, "the token")
    path = os.fsdecode(ffi.string(directory))
    find_compilation(compilation).set_caching(path, bytes(ffi.buffer(token, _TOKEN_BYTES)))


@entry
def ANeuralNetworksCompilation_finish(compilation: int) -> None:
    find_compilation(compilation).finish()


def _answer_preference(compilation: int, side: str, index: int, result: Pointer) -> None:
    require(result, "the pointer that receives the answer")
    result[0] = find_compilation(compilation).preferred_bytes(side, index)


@entry
def ANeuralNetworksCompilation_getPreferredMemoryAlignmentForInput(
    compilation: int, index: int, alignment: Pointer
) -> None:
    _answer_preference(compilation, "input", index, alignment)


@entry
def ANeuralNetworksCompilation_getPreferredMemoryAlignmentForOutput(
    compilation: int, index: int, alignment: Pointer
) -> None:
    _answer_preference(compilation, "output", index, alignment)


@entry
def ANeuralNetworksCompilation_getPreferredMemoryPaddingForInput(
    compilation: int, index: int, padding: Pointer
) -> None:
    _answer_preference(compilation, "input", index, padding)


@entry
def ANeuralNetworksCompilation_getPreferredMemoryPaddingForOutput(
    compilation: int, index: int, padding: Pointer
) -> None:
    _answer_preference(compilation, "output", index, padding)
