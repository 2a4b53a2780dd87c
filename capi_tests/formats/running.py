"""Run a model record on our runtime, and a .tflite file on LiteRT."""

from dataclasses import replace

import numpy as np
import pytest

from nnapi_py.api.runner import Runner
from nnapi_py.formats.model_file import ModelFile
from nnapi_py.passes.legalize import legalize


def run(file, *arrays):
    """The outputs of a ModelFile or a Graph."""
    return list(Runner(file if isinstance(file, ModelFile) else ModelFile.of(file)).run(arrays))


def run_legalized(file, *arrays, any_size=False):
    """The same by way of NNAPI's own operations, from the first state."""
    arrays = [*arrays, *(variable.initial for variable in file.state_inputs)]
    graph = legalize(file.graph, None if any_size else [array.shape for array in arrays]).graph
    return run_in_nnapi(file, graph, arrays)


def run_in_nnapi(file, graph, arrays):
    """`graph` is the file's, legalised."""
    assert graph.is_nnapi
    operands = [
        array.astype(declared.dtype).reshape(
            array.shape if array.ndim == len(declared.dims) else [n or -1 for n in declared.dims]
        )
        for array, declared in zip(arrays, graph.input_types, strict=True)
    ]
    # As a capture, it is built again by a client's calls, under all of Android's rules.
    results = run(replace(ModelFile.of(graph), format="capture"), *operands)
    return [result.astype(port.dtype) for port, result in zip(file.outputs, results, strict=False)]


def litert_caller(content, xnnpack=False):
    """Its built-in kernels take every operator and type; XNNPACK is what its users get."""
    litert = pytest.importorskip("ai_edge_litert.interpreter", reason="LiteRT is not installed")
    resolver = litert.OpResolverType["AUTO" if xnnpack else "BUILTIN_WITHOUT_DEFAULT_DELEGATES"]
    interpreter = litert.Interpreter(model_content=content, experimental_op_resolver_type=resolver)

    def call(*arrays):
        inputs = interpreter.get_input_details()
        for detail, array in zip(inputs, arrays, strict=True):
            if tuple(detail["shape"]) != array.shape:
                interpreter.resize_tensor_input(detail["index"], array.shape)
        interpreter.allocate_tensors()
        for detail, array in zip(inputs, arrays, strict=True):
            interpreter.set_tensor(detail["index"], array)
        interpreter.invoke()
        return [interpreter.get_tensor(each["index"]) for each in interpreter.get_output_details()]

    return call


def run_litert(content, *arrays, xnnpack=False):
    return litert_caller(content, xnnpack)(*arrays)


def random_array(generator, dtype, shape):
    dtype = np.dtype(dtype)
    if dtype.kind == "f":
        return np.asarray(generator.uniform(-1, 1, shape), dtype)
    if dtype.kind == "b":
        return np.asarray(generator.integers(0, 2, shape), dtype)
    bounds = np.iinfo(dtype)
    return np.asarray(generator.integers(bounds.min, bounds.max, shape, dtype, endpoint=True))
