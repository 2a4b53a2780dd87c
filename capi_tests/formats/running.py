"""Run a model record on our runtime, and a .tflite file on LiteRT."""

import numpy as np
import pytest

from nnapi_py.formats.model_file import ModelFile
from nnapi_py.ir.buffer import Buffer
from nnapi_py.runtime.compilation import Compilation
from nnapi_py.runtime.execution import Execution
from nnapi_py.runtime.model import Model


def run(file, *arrays, resize=True):
    """The outputs of a ModelFile or a Graph, as the file declares them."""
    file = file if isinstance(file, ModelFile) else ModelFile.of(file)
    if resize:
        file = file.resized([array.shape for array in arrays])
    compilation = Compilation(Model.from_graph(file.graph))
    compilation.finish()
    execution = Execution(compilation)
    bindings = execution.bindings
    for index, (port, array) in enumerate(zip(file.inputs, arrays, strict=True)):
        operand = np.require(port.to_operand(array), requirements="C")
        given = port.type._replace(dims=operand.shape)
        bindings.set_input(index, given, Buffer.of(operand))
    for index in range(len(file.outputs)):
        bindings.allocate_output(index)
    execution.compute()
    pairs = zip(file.outputs, bindings.sinks, strict=True)
    return [port.from_operand(sink.as_source().array()) for port, sink in pairs]


def run_litert(content, *arrays, xnnpack=False):
    """Its built-in kernels take every operator and type; XNNPACK is what its users get."""
    litert = pytest.importorskip("ai_edge_litert.interpreter", reason="LiteRT is not installed")
    resolver = litert.OpResolverType["AUTO" if xnnpack else "BUILTIN_WITHOUT_DEFAULT_DELEGATES"]
    interpreter = litert.Interpreter(model_content=content, experimental_op_resolver_type=resolver)
    inputs = interpreter.get_input_details()
    for detail, array in zip(inputs, arrays, strict=True):
        if tuple(detail["shape"]) != array.shape:
            interpreter.resize_tensor_input(detail["index"], array.shape)
    interpreter.allocate_tensors()
    for detail, array in zip(inputs, arrays, strict=True):
        interpreter.set_tensor(detail["index"], array)
    interpreter.invoke()
    return [interpreter.get_tensor(detail["index"]) for detail in interpreter.get_output_details()]


def random_array(generator, dtype, shape):
    dtype = np.dtype(dtype)
    if dtype.kind == "f":
        return np.asarray(generator.uniform(-1, 1, shape), dtype)
    if dtype.kind == "b":
        return np.asarray(generator.integers(0, 2, shape), dtype)
    bounds = np.iinfo(dtype)
    return np.asarray(generator.integers(bounds.min, bounds.max, shape, dtype, endpoint=True))
