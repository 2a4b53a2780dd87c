"""Inputs, outputs and constants that share bytes, by whatever route."""

import mmap
import os

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from capi_tests.harness import Operand, call, constant, output, refused, tensor
from nnapi_py.ir.enums import Op, Result, Type

N = 2048  # Elements in a tensor: two pages.
DEVICES = pytest.mark.parametrize("device", [None, "nnapi-reference"])


class SharedFile:
    """The numbers from 0 up, with the client's own mapping of them. Offsets count elements."""

    def __init__(self, client):
        self.client, self.descriptor = client, os.memfd_create("shared")
        client.callback(os.close, self.descriptor)
        os.write(self.descriptor, np.arange(4 * N, dtype=np.float32).tobytes())
        self.values = np.frombuffer(mmap.mmap(self.descriptor, 0), np.float32)

    def memory(self, start, count=N):
        access = mmap.PROT_READ | mmap.PROT_WRITE
        arguments = 4 * count, access, self.descriptor, 4 * start
        return self.client.create("Memory_createFromFd", *arguments)

    def bind(self, execution, side, index, route, start, count=N):
        if route == "memory":
            place = self.memory(start, count), 0
            call(f"Execution_set{side}FromMemory", execution, index, None, *place, 4 * count)
        else:
            address = self.client.address(self.values[start:])
            call(f"Execution_set{side}", execution, index, None, address, 4 * count)


@pytest.fixture
def file(client):
    return SharedFile(client)


def reversal(client, dims=(N,)):
    inputs = [tensor(np.zeros(N)), constant([0])]
    return client.model().operation(Op.REVERSE, inputs, [output(dims=dims)]).finish()


@DEVICES
@pytest.mark.parametrize("routes", ["memory memory", "memory pointer", "pointer memory"])
@pytest.mark.parametrize("shift", [0, 5, -1030])
def test_an_output_over_its_input(client, file, device, routes, shift):
    execution = reversal(client).compile(device).execution().handle
    call("Execution_setReusable", execution, True)
    file.bind(execution, "Input", 0, routes.split()[0], N)
    file.bind(execution, "Output", 0, routes.split()[1], N + shift)
    for _ in range(2):
        expected = file.values.copy()
        expected[N + shift : 2 * N + shift] = file.values[N : 2 * N][::-1]
        call("Execution_compute", execution)
        assert_array_equal(file.values, expected)


@DEVICES
@pytest.mark.parametrize("route", ["memory", "pointer"])
def test_unwanted_outputs_in_one_scratch_buffer_spoil_no_other(client, file, device, route):
    x, (double, square, total) = tensor(np.zeros(N)), (output(dims=[N]) for _ in range(3))
    model = client.model().operation(Op.ADD, [x, x, 0], [double])
    model.operation(Op.MUL, [x, x, 0], [square]).operation(Op.SUB, [square, double, 0], [total])
    execution = model.finish().compile(device).execution().handle
    file.bind(execution, "Input", 0, route, 0)
    for index, start in enumerate([N, N + 8, 3 * N]):
        file.bind(execution, "Output", index, route, start)
    call("Execution_compute", execution)
    x = np.arange(N, dtype=np.float32)
    assert_array_equal(file.values[3 * N :], x * x - 2 * x)
    assert_array_equal(file.values[N : 2 * N + 8], [*(2 * x[:8]), *(x * x)])


@DEVICES
def test_an_output_of_unknown_size_writes_only_its_own_bytes(client, file, device):
    compilation = reversal(client, dims=(0,)).compile(device)
    roomy, short = compilation.execution(), compilation.execution()
    for execution, count in ((roomy, 3 * N), (short, N - 1)):
        file.bind(execution.handle, "Input", 0, "memory", N)
        file.bind(execution.handle, "Output", 0, "memory", 3, count)
    assert refused(call, "Execution_compute", short.handle).code is Result.OUTPUT_INSUFFICIENT_SIZE
    expected = file.values.copy()
    expected[3 : N + 3] = file.values[N : 2 * N][::-1]
    call("Execution_compute", roomy.handle)
    assert_array_equal(file.values, expected)
    assert roomy.shape(0) == (N,)


@DEVICES
@pytest.mark.parametrize("op", [Op.REVERSE, Op.RESHAPE])
def test_an_output_over_a_constant(client, file, device, op):
    model, (weights, moved) = client.model(), (Operand(Type.TENSOR_FLOAT32, (N,)) for _ in range(2))
    index = model.add(weights)
    call("Model_setOperandValueFromMemory", model.handle, index, file.memory(0), 0, 4 * N)
    model.operation(op, [weights, constant([0 if op is Op.REVERSE else N])], [moved])
    model.operation(Op.ADD, [tensor(np.zeros(N)), moved, 0], [output(dims=[N])])
    execution = model.finish().compile(device).execution().handle
    call("Execution_setReusable", execution, True)
    file.bind(execution, "Input", 0, "memory", 2 * N)
    file.bind(execution, "Output", 0, "memory", 7)
    expected = file.values[2 * N : 3 * N] + file.values[:N][:: -1 if op is Op.REVERSE else 1]
    for _ in range(2):
        call("Execution_compute", execution)
        assert_array_equal(file.values[7 : N + 7], expected)


@pytest.mark.parametrize("shift", [-1030, -5, 0, 5, 1030])
def test_a_copy_between_two_mappings(file, shift):
    call("Memory_copy", file.memory(N), file.memory(N + shift))
    assert_array_equal(file.values[N + shift : 2 * N + shift], np.arange(N, 2 * N))
