"""Run a model file on arrays, through the runtime's own objects. The commands share this."""

import functools
from collections.abc import Sequence

import numpy as np

from nnapi_py.devices.interface import Device
from nnapi_py.formats.model_file import Dims, ModelFile, Port
from nnapi_py.ir.buffer import Buffer
from nnapi_py.ir.dtypes import ELEMENTS, Array
from nnapi_py.ir.enums import Op
from nnapi_py.ir.errors import bad_data, count_of, show_shape
from nnapi_py.runtime.compilation import Compilation
from nnapi_py.runtime.control_flow import MAXIMUM_LOOP_TIMEOUT
from nnapi_py.runtime.execution import Execution
from nnapi_py.runtime.model import Model

Inputs = Sequence[Array | None]  # As the file declares them. None omits an optional one.
_CACHED_SIZES = 8


def describe_inputs(ports: Sequence[Port]) -> str:
    """2 inputs ('a' float32 [1,3], 'b' int32 [1])."""
    listing = ", ".join(f"{port.name!r} {port}" for port in ports)
    return count_of(len(ports), "input") + (f" ({listing})" if ports else "")


def sizes_of(file: ModelFile, arrays: Inputs) -> tuple[Dims, ...]:
    """What `ModelFile.resized` needs to know of the arrays."""
    if len(arrays) != len(file.inputs):
        raise bad_data(f"the model takes {describe_inputs(file.inputs)}, not {len(arrays)}")
    pairs = zip(file.inputs, arrays, strict=True)
    return tuple(port.sizes or () if array is None else array.shape for port, array in pairs)


def to_operands(file: ModelFile, arrays: Inputs) -> list[Array | None]:
    """The arrays as the graph takes them: dense, and in this machine's byte order."""
    pairs = zip(file.inputs, arrays, strict=True)
    return [None if array is None else _to_operand(port, array) for port, array in pairs]


def _to_operand(port: Port, array: Array) -> Array:
    if not array.size:
        shape = show_shape(array.shape)
        raise bad_data(f"input {port.name!r} has shape {shape}; it must have elements")
    native = array.astype(array.dtype.newbyteorder("="), copy=False)
    return np.asarray(port.to_operand(native), order="C")


class Job:
    """A reusable execution, bound to buffers of its own. One thread uses it at a time."""

    def __init__(self, file: ModelFile, compilation: Compilation, arrays: Inputs) -> None:
        self._file = file
        self.execution = Execution(compilation)
        self.execution.set_reusable(True)
        self.bindings = bindings = self.execution.bindings
        self._inputs: list[tuple[int, Array]] = []  # Each buffer, in the shape of its array.
        for index, (array, operand) in enumerate(
            zip(arrays, to_operands(file, arrays), strict=True)
        ):
            if array is None or operand is None:
                bindings.set_input(index, None, None)
                continue
            declared, buffer = compilation.input_types[index], operand.copy()
            if declared.shape is None:
                declared = declared._replace(dims=operand.shape or (1,))
            bindings.set_input(index, declared, Buffer.of(buffer))
            self._inputs.append((index, buffer.reshape(array.shape)))
        for index in range(len(file.outputs)):
            bindings.allocate_output(index)
        # For each output, the storage and the shape that it last had, and a view of it.
        self._outputs: dict[int, tuple[object, Array]] = {}

    def load(self, arrays: Inputs) -> None:
        """Take other inputs, of the dtypes and shapes that the first had."""
        for index, buffer in self._inputs:
            array = arrays[index]
            assert array is not None
            if array.dtype != buffer.dtype:
                array = _to_operand(self._file.inputs[index], array).reshape(buffer.shape)
            buffer[...] = array

    def run(self) -> tuple[Array, ...]:
        self.execution.compute()
        return tuple(map(self._result, range(len(self._file.outputs))))

    def _result(self, index: int) -> Array:
        sink, port = self.bindings.sinks[index], self._file.outputs[index]
        place, seen = (sink.storage, sink.shape), self._outputs.get(index)
        if seen is None or seen[0] != place:
            source = sink.as_source()
            elements = source.host_bytes().view(ELEMENTS[source.type.code].dtype)
            declared_shape = port.from_operand(elements.reshape(source.shape)).shape
            seen = self._outputs[index] = (place, elements.reshape(declared_shape))
        return seen[1].astype(port.dtype)


class Runner:
    """Compiles a file at once, and again for each other size of input that the file allows."""

    def __init__(self, file: ModelFile, devices: Sequence[Device] | None = None) -> None:
        self.file = file
        self.compilation = _compile(file, devices)
        self._loops = any(step.op in (Op.IF, Op.WHILE) for step in file.graph.operations)
        # A plain function, so that the cache holds no cycle and the plans are freed promptly.
        resize = functools.partial(_resize, file, self.compilation, devices)
        self._resized = functools.lru_cache(_CACHED_SIZES)(resize)
        self._idle_jobs = functools.lru_cache(_CACHED_SIZES)(_no_jobs)

    def run(self, arrays: Inputs) -> tuple[Array, ...]:
        """Thread-safe. Jobs are kept, since binding one takes longer than a small model."""
        idle = self._idle_jobs(*[None if a is None else (a.dtype, a.shape) for a in arrays])
        try:
            job = idle.pop()
        except IndexError:
            job = self.job(arrays)
        else:
            job.load(arrays)
        results = job.run()
        idle.append(job)
        return results

    def job(self, arrays: Inputs) -> Job:
        job = Job(*self._resized(sizes_of(self.file, arrays)), arrays)
        if self._loops:
            job.execution.set_loop_timeout(MAXIMUM_LOOP_TIMEOUT)
        return job


def _no_jobs(*kinds_of_input: object) -> list[Job]:
    return []


def _compile(file: ModelFile, devices: Sequence[Device] | None) -> Compilation:
    compilation = Compilation(Model.from_graph(file.graph), devices)
    compilation.finish()
    return compilation


def _resize(
    file: ModelFile,
    compilation: Compilation,
    devices: Sequence[Device] | None,
    sizes: tuple[Dims, ...],
) -> tuple[ModelFile, Compilation]:
    resized = file.resized(sizes)
    return resized, compilation if resized is file else _compile(resized, devices)
