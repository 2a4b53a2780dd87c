"""ANeuralNetworksExecution_* and ANeuralNetworksBurst_*"""

from nnapi_py.capi.functions import handles, loans
from nnapi_py.capi.functions.compilation import find_compilation
from nnapi_py.capi.functions.entries import entry
from nnapi_py.capi.functions.event import find_event
from nnapi_py.capi.functions.memory import find_memory
from nnapi_py.capi.functions.pointers import (
    Pointer,
    optional_buffer,
    read_list,
    read_operand_type,
    require,
)
from nnapi_py.devices.transfer import Sink
from nnapi_py.ir.dtypes import Shape
from nnapi_py.ir.errors import bad_data
from nnapi_py.ir.operand_type import OperandType, to_nnapi_dims
from nnapi_py.runtime.execution import Burst, Execution


def find_execution(handle: int) -> Execution:
    return handles.find(handle, Execution, "the execution")


def _optional_type(pointer: Pointer) -> OperandType | None:
    return read_operand_type(pointer) if pointer else None


def _dimensions(sink: Sink) -> Shape:
    return to_nnapi_dims(sink.type.dims) if sink.shape is None else sink.shape


@entry
def ANeuralNetworksExecution_create(compilation: int, result: Pointer) -> None:
    handles.clear(result, "execution")
    result[0] = handles.issue(Execution(find_compilation(compilation)))


@entry
def ANeuralNetworksExecution_free(execution: int) -> None:
    freed = handles.drop(execution, Execution, "the execution")
    loans.close(execution)
    if freed:
        freed.release()


@entry
def ANeuralNetworksExecution_setInput(
    execution: int, index: int, given: Pointer, buffer: int, length: int
) -> None:
    data = optional_buffer(buffer, length)
    find_execution(execution).bindings.set_input(index, _optional_type(given), data)


@entry
def ANeuralNetworksExecution_setOutput(
    execution: int, index: int, given: Pointer, buffer: int, length: int
) -> None:
    data = optional_buffer(buffer, length)
    find_execution(execution).bindings.set_output(index, _optional_type(given), data)


@entry
def ANeuralNetworksExecution_setInputFromMemory(
    execution: int, index: int, given: Pointer, memory: int, offset: int, length: int
) -> None:
    target, holder = find_execution(execution), find_memory(memory)
    target.bindings.set_input_from_memory(index, _optional_type(given), holder, offset, length)


@entry
def ANeuralNetworksExecution_setOutputFromMemory(
    execution: int, index: int, given: Pointer, memory: int, offset: int, length: int
) -> None:
    target, holder = find_execution(execution), find_memory(memory)
    target.bindings.set_output_from_memory(index, _optional_type(given), holder, offset, length)


@entry
def ANeuralNetworksExecution_enableInputAndOutputPadding(execution: int, enable: bool) -> None:
    find_execution(execution).bindings.enable_padding(enable)


@entry
def ANeuralNetworksExecution_setReusable(execution: int, reusable: bool) -> None:
    target = find_execution(execution)
    target.set_reusable(reusable)
    loans.offer_execution(execution, target)


@entry
def ANeuralNetworksExecution_setMeasureTiming(execution: int, measure: bool) -> None:
    find_execution(execution).set_measure_timing(measure)


@entry
def ANeuralNetworksExecution_setTimeout(execution: int, duration: int) -> None:
    find_execution(execution).set_timeout(duration)


@entry
def ANeuralNetworksExecution_setLoopTimeout(execution: int, duration: int) -> None:
    find_execution(execution).set_loop_timeout(duration)


@entry
def ANeuralNetworksExecution_compute(execution: int) -> None:
    find_execution(execution).compute()


@entry
def ANeuralNetworksExecution_startCompute(execution: int, result: Pointer) -> None:
    handles.clear(result, "event")
    result[0] = handles.issue(find_execution(execution).start())


@entry
def ANeuralNetworksExecution_startComputeWithDependencies(
    execution: int, dependencies: Pointer, count: int, duration: int, result: Pointer
) -> None:
    handles.clear(result, "event")
    target = find_execution(execution)
    listed = read_list(dependencies, count, "dependencies") if count else []
    events = [find_event(handle, f"dependency {n}") for n, handle in enumerate(listed)]
    result[0] = handles.issue(target.start_after(events, duration))


@entry
def ANeuralNetworksExecution_getOutputOperandRank(
    execution: int, index: int, rank: Pointer
) -> None:
    require(rank, "rank")
    sink = find_execution(execution).output(index)
    rank[0] = len(_dimensions(sink))
    if not sink.fits():
        raise sink.shortage()


@entry
def ANeuralNetworksExecution_getOutputOperandDimensions(
    execution: int, index: int, dimensions: Pointer
) -> None:
    require(dimensions, "dimensions")
    sink = find_execution(execution).output(index)
    if not (shape := _dimensions(sink)):
        raise bad_data(f"output {index} has rank 0, so it has no dimensions")
    dimensions[0 : len(shape)] = shape
    if not sink.fits():
        raise sink.shortage()


@entry
def ANeuralNetworksExecution_getDuration(execution: int, code: int, duration: Pointer) -> None:
    require(duration, "duration")
    duration[0] = find_execution(execution).duration(code)


@entry
def ANeuralNetworksBurst_create(compilation: int, result: Pointer) -> None:
    handles.clear(result, "burst")
    burst = Burst(find_compilation(compilation))
    result[0] = handle = handles.issue(burst)
    loans.offer_burst(handle, burst)


@entry
def ANeuralNetworksBurst_free(burst: int) -> None:
    handles.drop(burst, Burst, "the burst")
    loans.close(burst)


@entry
def ANeuralNetworksExecution_burstCompute(execution: int, burst: int) -> None:
    target = find_execution(execution)
    handles.find(burst, Burst, "the burst").compute(target)
