"""A model that is ready to run again and again, on nnapi-py or on a rival."""

import ctypes
import functools
import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from ctypes import byref, c_char_p, c_uint32, c_void_p
from importlib.util import find_spec
from pathlib import Path
from typing import Any
from unittest import mock

import numpy as np

import nnapi_py
from nnapi_py import native
from nnapi_py.formats.export.nnapi_form import nnapi_form
from nnapi_py.formats.model_file import ModelFile
from nnapi_py.ir.dtypes import ELEMENTS, Array
from nnapi_py.ir.graph import Graph, Operand, Role
from nnapi_py.native import lib


def call(name: str, *arguments: object) -> None:
    if getattr(lib, f"ANeuralNetworks{name}")(*arguments):
        raise RuntimeError(lib.nnapi_py_last_error().decode())


def create(name: str, *arguments: object) -> c_void_p:
    handle = c_void_p()
    call(name, *arguments, byref(handle))
    return handle


def devices() -> dict[str, c_void_p]:
    count, name, found = c_uint32(), c_char_p(), {}
    call("_getDeviceCount", byref(count))
    for index in range(count.value):
        device = create("_getDevice", index)
        call("Device_getName", device, byref(name))
        found[bytes(name.value or b"").decode()] = device
    return found


@contextmanager
def settings(**values: object) -> Iterator[None]:
    """Sets NNAPI_PY_THREADS for `threads`, and so on."""
    named = {f"NNAPI_PY_{name.upper()}": str(value) for name, value in values.items()}
    with mock.patch.dict(os.environ, named):
        yield


def _counted(values: Sequence[int]) -> tuple[int, object]:
    return len(values), (c_uint32 * len(values))(*values)


def _add_operand(model: c_void_p, index: int, operand: Operand) -> None:
    type = operand.type
    declared = native.ANeuralNetworksOperandType(
        type.code, *(_counted(type.dims) if type.dims else (0, None)), type.scale, type.zero_point
    )
    call("Model_addOperand", model, declared)
    if type.channel_scales:
        scales = (ctypes.c_float * len(type.channel_scales))(*type.channel_scales)
        params = native.ANeuralNetworksSymmPerChannelQuantParams(
            type.channel_dim, len(scales), scales
        )
        call("Model_setOperandSymmPerChannelQuantParams", model, index, params)
    if operand.value is not None:
        assert operand.value.flags.c_contiguous
        call("Model_setOperandValue", model, index, operand.value.ctypes.data, operand.value.nbytes)
    elif operand.role is Role.OMITTED:
        call("Model_setOperandValue", model, index, None, 0)


def _build(graph: Graph) -> c_void_p:
    model = create("Model_create")
    for index, operand in enumerate(graph.operands):
        _add_operand(model, index, operand)
    for op, inputs, outputs in graph.operations:
        call("Model_addOperation", model, op, *_counted(inputs), *_counted(outputs))
    call("Model_identifyInputsAndOutputs", model, *_counted(graph.inputs), *_counted(graph.outputs))
    call("Model_finish", model)
    return model


class Nnapi:
    """A reusable execution, on the default devices or on the one that is named."""

    def __init__(self, file: ModelFile, inputs: Sequence[Array], device: str | None = None) -> None:
        self._graph, self._ports = nnapi_form(file).graph, file.outputs
        self._model = _build(self._graph)
        if device is None:
            self._compilation = create("Compilation_create", self._model)
        else:
            chosen = (c_void_p * 1)(devices()[device])
            self._compilation = create("Compilation_createForDevices", self._model, chosen, 1)
        call("Compilation_finish", self._compilation)

        self._inputs = [np.ascontiguousarray(x) for x in inputs]
        self._outputs = [np.empty(t.dims, ELEMENTS[t.code].dtype) for t in self._graph.output_types]
        self._execution = create("Execution_create", self._compilation)
        call("Execution_setReusable", self._execution, True)
        for name, arrays in (("setInput", self._inputs), ("setOutput", self._outputs)):
            for index, x in enumerate(arrays):
                call(f"Execution_{name}", self._execution, index, None, x.ctypes.data, x.nbytes)

    def run(self) -> None:
        if lib.ANeuralNetworksExecution_compute(self._execution):
            raise RuntimeError(lib.nnapi_py_last_error().decode())

    def fresh_outputs(self) -> Sequence[Array]:
        for array in self._outputs:
            array.view(np.uint8).fill(0xFF)  # So that an earlier result cannot pass the check.
        self.run()
        # NNAPI has no int64, so such an output of the file comes as int32.
        return [x.astype(port.dtype) for x, port in zip(self._outputs, self._ports, strict=True)]

    def close(self) -> None:
        lib.ANeuralNetworksExecution_free(self._execution)
        lib.ANeuralNetworksCompilation_free(self._compilation)
        lib.ANeuralNetworksModel_free(self._model)


class PythonApi:
    """For files that NNAPI's own operations cannot express, such as those with state."""

    def __init__(self, path: Path, inputs: Sequence[Array]) -> None:
        self._model, self._inputs = nnapi_py.load(path).compile(), inputs

    def run(self) -> Sequence[Array]:
        return self._model(*self._inputs)

    def fresh_outputs(self) -> Sequence[Array]:
        self._model.reset()
        return self.run()


def litert_interpreter(**options: object) -> Any:
    # Imported late: the AVX2 row hides CPU features before LiteRT first looks at them.
    from ai_edge_litert.interpreter import Interpreter

    with _without_stderr():  # It announces XNNPACK there.
        interpreter = Interpreter(**options)
        interpreter.allocate_tensors()
    return interpreter


@contextmanager
def _without_stderr() -> Iterator[None]:
    with open(os.devnull, "wb") as nowhere, open(os.dup(2), "wb") as saved:
        os.dup2(nowhere.fileno(), 2)
        try:
            yield
        finally:
            os.dup2(saved.fileno(), 2)


class LiteRt:
    """`kernels` names a member of its OpResolverType. AUTO puts XNNPACK first."""

    def __init__(
        self, path: Path, inputs: Sequence[Array], threads: int = 1, kernels: str = "AUTO"
    ) -> None:
        from ai_edge_litert.interpreter import OpResolverType

        self._interpreter = interpreter = litert_interpreter(
            model_path=str(path),
            num_threads=threads,
            experimental_op_resolver_type=OpResolverType[kernels],
        )
        places = [detail["index"] for detail in interpreter.get_input_details()]
        self._inputs = list(zip(places, inputs, strict=True))
        self._outputs = [detail["index"] for detail in interpreter.get_output_details()]
        self.run_in_place = interpreter.invoke  # The data stays in LiteRT's own tensors.
        self.run()

    def run(self) -> Sequence[Array]:
        for index, array in self._inputs:
            self._interpreter.set_tensor(index, array)
        self._interpreter.invoke()
        return [self._interpreter.get_tensor(index) for index in self._outputs]

    def fresh_outputs(self) -> Sequence[Array]:
        self._interpreter.reset_all_variables()
        return self.run()


def has_openvino() -> bool:
    """Its telemetry is a package of its own, and a benchmark must not report to anyone."""
    return bool(find_spec("openvino")) and not find_spec("openvino_telemetry")


def openvino_call(path: Path, inputs: Sequence[Array], threads: int) -> Callable[[], object] | None:
    """None if OpenVINO refuses the file."""
    import openvino

    options = {
        "INFERENCE_NUM_THREADS": threads,
        "INFERENCE_PRECISION_HINT": "f32",  # It would choose bfloat16 where the CPU has it.
        "ENABLE_CPU_PINNING": False,  # Pinning would bind the rivals too.
    }
    try:
        request = openvino.Core().compile_model(path, "CPU", options).create_infer_request()
        request.infer(list(inputs))
    except (RuntimeError, openvino.frontend.OpConversionFailure, openvino.frontend.GeneralFailure):
        return None
    return functools.partial(request.infer, share_outputs=True)
