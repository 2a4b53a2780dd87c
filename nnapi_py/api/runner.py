"""Run a model file on arrays, through the runtime's own objects. The commands share this."""

import functools
from collections.abc import Sequence

import numpy as np

from nnapi_py.devices.interface import Device
from nnapi_py.formats.model_file import Dims, ModelFile, Port
from nnapi_py.graph.buffer import Buffer
from nnapi_py.graph.dtypes import Array
from nnapi_py.graph.enums import Op
from nnapi_py.graph.errors import bad_data, count_of, show_shape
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
    operands: list[Array | None] = []
    for port, array in zip(file.inputs, arrays, strict=True):
        if array is not None:
            if not array.size:
                shape = show_shape(array.shape)
                raise bad_data(f"input {port.name!r} has shape {shape}; it must have elements")
            native = array.astype(array.dtype.newbyteorder("="), copy=False)
            array = np.asarray(port.to_operand(native), order="C")
        operands.append(array)
    return operands


class Job:
    """An execution that is bound to its inputs, and to outputs that nothing else writes."""

    def __init__(self, file: ModelFile, compilation: Compilation, arrays: Inputs) -> None:
        self._ports = file.outputs
        self.execution = Execution(compilation)
        self.bindings = bindings = self.execution.bindings
        for index, operand in enumerate(to_operands(file, arrays)):
            declared = compilation.input_types[index]
            if operand is None:
                bindings.set_input(index, None, None)
            elif declared.shape is None:
                given = declared._replace(dims=operand.shape or (1,))
                bindings.set_input(index, given, Buffer.of(operand))
            else:
                bindings.set_input(index, None, Buffer.of(operand))
        for index in range(len(self._ports)):
            bindings.allocate_output(index)

    def run(self) -> tuple[Array, ...]:
        self.execution.compute()
        results = []
        for port, sink in zip(self._ports, self.bindings.sinks, strict=True):
            results.append(port.from_operand(sink.as_source().array().copy()))
        return tuple(results)


class Runner:
    """Compiles a file at once, and again for each other size of input that the file allows."""

    def __init__(self, file: ModelFile, devices: Sequence[Device] | None = None) -> None:
        self.file = file
        self.compilation = _compile(file, devices)
        self._loops = any(step.op in (Op.IF, Op.WHILE) for step in file.graph.operations)
        # A plain function, so that the cache holds no cycle and the plans are freed promptly.
        resize = functools.partial(_resize, file, self.compilation, devices)
        self._resized = functools.lru_cache(_CACHED_SIZES)(resize)

    def job(self, arrays: Inputs) -> Job:
        job = Job(*self._resized(sizes_of(self.file, arrays)), arrays)
        if self._loops:
            job.execution.set_loop_timeout(MAXIMUM_LOOP_TIMEOUT)
        return job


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
