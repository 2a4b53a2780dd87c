"""ANeuralNetworksMemory_* and ANeuralNetworksMemoryDesc_*"""

from nnapi_py.capi.functions import handles
from nnapi_py.capi.functions.compilation import find_compilation
from nnapi_py.capi.functions.entries import entry
from nnapi_py.capi.functions.hardware_buffer import map_hardware_buffer
from nnapi_py.capi.functions.pointers import Pointer, read_dims, require
from nnapi_py.runtime.memory import MappedMemory, Memory, copy
from nnapi_py.runtime.memory_desc import MemoryDesc


def find_memory(handle: int, name: str = "the memory") -> Memory:
    return handles.find(handle, Memory, name)


def _find_desc(handle: int) -> MemoryDesc:
    return handles.find(handle, MemoryDesc, "the description")


@entry
def ANeuralNetworksMemory_createFromFd(
    size: int, protection: int, descriptor: int, offset: int, result: Pointer
) -> None:
    handles.clear(result, "memory")
    result[0] = handles.issue(MappedMemory(size, protection, descriptor, offset))


@entry
def ANeuralNetworksMemory_createFromDesc(desc: int, result: Pointer) -> None:
    handles.clear(result, "memory")
    result[0] = handles.issue(_find_desc(desc).allocate())


@entry
def ANeuralNetworksMemory_createFromAHardwareBuffer(buffer: int, result: Pointer) -> None:
    handles.clear(result, "memory")
    require(buffer, "the AHardwareBuffer")
    result[0] = handles.issue(map_hardware_buffer(buffer))


@entry
def ANeuralNetworksMemory_copy(source: int, destination: int) -> None:
    copy(find_memory(source, "the source"), find_memory(destination, "the destination"))


@entry
def ANeuralNetworksMemory_free(memory: int) -> None:
    handles.drop(memory, Memory, "the memory")


@entry
def ANeuralNetworksMemoryDesc_create(result: Pointer) -> None:
    handles.clear(result, "description")
    result[0] = handles.issue(MemoryDesc())


@entry
def ANeuralNetworksMemoryDesc_free(desc: int) -> None:
    handles.drop(desc, MemoryDesc, "the description")


@entry
def ANeuralNetworksMemoryDesc_addInputRole(
    desc: int, compilation: int, index: int, frequency: float
) -> None:
    _find_desc(desc).add_role(find_compilation(compilation), "input", index, frequency)


@entry
def ANeuralNetworksMemoryDesc_addOutputRole(
    desc: int, compilation: int, index: int, frequency: float
) -> None:
    _find_desc(desc).add_role(find_compilation(compilation), "output", index, frequency)


@entry
def ANeuralNetworksMemoryDesc_setDimensions(desc: int, rank: int, dimensions: Pointer) -> None:
    _find_desc(desc).set_dimensions(read_dims(dimensions, rank))


@entry
def ANeuralNetworksMemoryDesc_finish(desc: int) -> None:
    _find_desc(desc).finish()
