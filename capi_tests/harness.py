"""Build and run models through the C ABI alone.

    total = run(Op.ADD, [tensor([1.0, 2.0]), constant([3.0, 4.0]), 0], output())
    error = refusal(Op.RELU, [tensor(np.ones([1] * 5))], output())

Among operands, a Python bool, int or float is a constant BOOL, INT32 or FLOAT32, and an
np.float16 a constant FLOAT16. `Client` serves tests of several operations, or of single calls.
"""

import ctypes
from contextlib import ExitStack
from dataclasses import dataclass, replace

import numpy as np
import pytest

from nnapi_py.ir.dtypes import ELEMENTS
from nnapi_py.ir.enums import Result, Type
from nnapi_py.native import (
    ANeuralNetworksOperandType,
    ANeuralNetworksSymmPerChannelQuantParams,
    lib,
)

REFERENCE = "nnapi-reference"
UNKNOWN_OUTPUT_BYTES = 1 << 20
_TENSOR_TYPES = {
    "float64": Type.TENSOR_FLOAT32,
    "float32": Type.TENSOR_FLOAT32,
    "float16": Type.TENSOR_FLOAT16,
    "int64": Type.TENSOR_INT32,
    "int32": Type.TENSOR_INT32,
    "uint8": Type.TENSOR_QUANT8_ASYMM,
    "int8": Type.TENSOR_QUANT8_ASYMM_SIGNED,
    "uint16": Type.TENSOR_QUANT16_ASYMM,
    "int16": Type.TENSOR_QUANT16_SYMM,
    "bool": Type.TENSOR_BOOL8,
}
_SCALAR_TYPES = (
    (bool, Type.BOOL),
    (int, Type.INT32),
    (float, Type.FLOAT32),
    (np.float16, Type.FLOAT16),
)


class Refused(Exception):
    def __init__(self, call_name, code, message):
        super().__init__(f"{code.name} from {message}")
        self.call, self.code, self.message = call_name, code, message


@dataclass(frozen=True, eq=False)
class Operand:
    code: Type
    dims: tuple = ()
    scale: float = 0.0
    zero_point: int = 0
    role: str = "temporary"  # Or input, constant, omitted or output.
    value: object = None
    channel_scales: tuple = ()
    channel_dim: int = 0


def tensor(values, code=None, scale=0.0, zero_point=0, dims=None, **per_channel):
    """A model input. Its type follows from the values, unless `code` is given."""
    values = np.asarray(values)
    code = _TENSOR_TYPES[values.dtype.name] if code is None else code
    dtype = ELEMENTS[code].dtype
    # Booleans stay bytes, so that a test can pass others than 0 and 1.
    values = np.asarray(values, np.uint8 if dtype.kind == "b" else dtype, "C")
    dims = values.shape if dims is None else tuple(dims)
    return Operand(code, dims, scale, zero_point, "input", values, **per_channel)


def constant(values, *args, **kwargs):
    return replace(tensor(values, *args, **kwargs), role="constant")


def omitted(code=Type.TENSOR_FLOAT32, scale=0.0, zero_point=0):
    return Operand(code, (), scale, zero_point, "omitted")


def output(code=Type.TENSOR_FLOAT32, dims=(), scale=0.0, zero_point=0):
    """A model output. Without `dims`, its rank is unknown."""
    return Operand(code, tuple(dims), scale, zero_point, "output")


def temporary(*args, **kwargs):
    return replace(output(*args, **kwargs), role="temporary")


def run(op, inputs, outputs, device=REFERENCE):
    """Run one operation. A single output gives an array, and a list of them a list."""
    single = isinstance(outputs, Operand)
    with Client() as client:
        model = client.model()
        model.operation(op, inputs, [outputs] if single else outputs)
        results = model.finish().compile(device).run()
    return results[0] if single else results


def refusal(op, inputs, outputs, device=REFERENCE):
    """The error that `run` must end in, with its `call`, `code` and `message`."""
    return refused(run, op, inputs, outputs, device)


def refused(function, *args, **kwargs):
    with pytest.raises(Refused) as caught:
        function(*args, **kwargs)
    return caught.value


def function(name):
    return getattr(lib, "ANeuralNetworks" + ("" if "_" in name else "_") + name)


def call(name, *args):
    """Call a function, such as "Model_finish", and raise Refused unless it succeeds."""
    if code := function(name)(*args):
        raise Refused(name, Result(code), lib.nnapi_py_last_error().decode())


def ask(name, kind, *args):
    """Call a function whose last parameter receives a value of a ctypes type."""
    answer = kind()
    call(name, *args, ctypes.byref(answer))
    return answer.value


def u32(values):
    return (ctypes.c_uint32 * len(values))(*values)


def handles(values):
    return (ctypes.c_void_p * len(values))(*values)


def c_type(code, dims=(), scale=0.0, zero_point=0):
    return ANeuralNetworksOperandType(
        code, len(dims), u32(dims) if dims else None, scale, zero_point
    )


def devices():
    count = ask("getDeviceCount", ctypes.c_uint32)
    found = [ask("getDevice", ctypes.c_void_p, index) for index in range(count)]
    return {ask("Device_getName", ctypes.c_char_p, device).decode(): device for device in found}


class Client(ExitStack):
    """Frees what it created, and keeps buffers alive until then."""

    def create(self, name, *args, kind=None):
        handle = ask(name, ctypes.c_void_p, *args)
        self.callback(function(f"{kind or name.split('_')[0]}_free"), handle)
        return handle

    def address(self, array):
        self.callback(lambda: array)
        return array.ctypes.data

    def model(self):
        return Model(self)


class Model:
    def __init__(self, client):
        self.client = client
        self.handle = client.create("Model_create")
        self.operands = []
        self.operation_count = 0

    def add(self, operand):
        """Add an operand, unless it is in the model already, and return its index."""
        for index, known in enumerate(self.operands):
            if known is operand:
                return index
        if isinstance(operand, Model):
            operand = Operand(Type.MODEL, role="model", value=operand)
        elif not isinstance(operand, Operand):
            operand = constant(operand, next(c for t, c in _SCALAR_TYPES if isinstance(operand, t)))
        declared = c_type(operand.code, operand.dims, operand.scale, operand.zero_point)
        call("Model_addOperand", self.handle, declared)
        self.operands.append(operand)
        self._set_value(len(self.operands) - 1, operand)
        return len(self.operands) - 1

    def _set_value(self, index, operand):
        if count := len(operand.channel_scales):
            scales = (ctypes.c_float * count)(*operand.channel_scales)
            params = ANeuralNetworksSymmPerChannelQuantParams(operand.channel_dim, count, scales)
            call("Model_setOperandSymmPerChannelQuantParams", self.handle, index, params)
        if operand.role == "constant":
            data = self.client.address(operand.value)
            call("Model_setOperandValue", self.handle, index, data, operand.value.nbytes)
        elif operand.role == "omitted":
            call("Model_setOperandValue", self.handle, index, None, 0)
        elif operand.role == "model":
            call("Model_setOperandValueFromModel", self.handle, index, operand.value.handle)

    def operation(self, op, inputs, outputs):
        ins, outs = [self.add(o) for o in inputs], [self.add(o) for o in outputs]
        name = "Model_addOperationEx" if getattr(op, "is_onert", False) else "Model_addOperation"
        call(name, self.handle, op, len(ins), u32(ins), len(outs), u32(outs))
        self.operation_count += 1
        return self

    def ends(self, role):
        return [operand for operand in self.operands if operand.role == role]

    def identify(self, ins, outs):
        name = "Model_identifyInputsAndOutputs"
        call(name, self.handle, len(ins), u32(ins), len(outs), u32(outs))

    def finish(self):
        """The inputs and outputs are in the order in which they were added."""
        self.identify(*([self.add(o) for o in self.ends(role)] for role in ("input", "output")))
        call("Model_finish", self.handle)
        return self

    def supported(self, *names):
        answers = (ctypes.c_bool * self.operation_count)()
        chosen = handles([devices()[name] for name in names])
        call("Model_getSupportedOperationsForDevices", self.handle, chosen, len(names), answers)
        return list(answers)

    def compile(self, *names):
        """Without names, or with None, for the default devices."""
        if any(names):
            chosen = handles([devices()[name] for name in names])
            handle = self.client.create(
                "Compilation_createForDevices", self.handle, chosen, len(names)
            )
        else:
            handle = self.client.create("Compilation_create", self.handle)
        call("Compilation_finish", handle)
        return Compilation(self, handle)


@dataclass
class Compilation:
    model: Model
    handle: int

    def execution(self):
        return Execution(self.model, self.model.client.create("Execution_create", self.handle))

    def run(self, *inputs):
        execution = self.execution().bind(*inputs)
        call("Execution_compute", execution.handle)
        return execution.results()


class Execution:
    def __init__(self, model, handle):
        self.model, self.client, self.handle = model, model.client, handle
        self.buffers = []

    def bind(self, *inputs):
        """Set every input, to these arrays or to its operand's values, and every output."""
        return self.bind_inputs(*inputs).bind_outputs()

    def bind_inputs(self, *inputs):
        for index, operand in enumerate(self.model.ends("input")):
            value = np.asarray(inputs[index], operand.value.dtype, "C") if inputs else operand.value
            given = c_type(operand.code, value.shape, operand.scale, operand.zero_point)
            data = self.client.address(value)
            call("Execution_setInput", self.handle, index, given, data, value.nbytes)
        return self

    def bind_outputs(self):
        for index, operand in enumerate(self.model.ends("output")):
            element, size = ELEMENTS[operand.code], UNKNOWN_OUTPUT_BYTES
            if all(operand.dims) and (operand.dims or not element.is_tensor):
                size = element.size * int(np.prod(operand.dims))
            self.buffers.append(np.full(size, 0xA5, np.uint8))
            data = self.client.address(self.buffers[-1])
            call("Execution_setOutput", self.handle, index, None, data, size)
        return self

    def shape(self, index):
        rank = ask("Execution_getOutputOperandRank", ctypes.c_uint32, self.handle, index)
        dims = u32([0] * rank)
        if rank:
            call("Execution_getOutputOperandDimensions", self.handle, index, dims)
        return tuple(dims)

    def results(self):
        """Booleans come back as uint8, so that a byte other than 0 or 1 shows."""
        arrays = []
        for index, operand in enumerate(self.model.ends("output")):
            shape, dtype = self.shape(index), ELEMENTS[operand.code].dtype
            dtype = np.uint8 if dtype.kind == "b" else dtype
            data = np.frombuffer(self.buffers[index], dtype, int(np.prod(shape)))
            arrays.append(data.reshape(shape).copy())
        return arrays
