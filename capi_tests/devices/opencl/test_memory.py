"""Transfers, memory that lives on the device, and the buffers of a run."""

import gc
import linecache

import numpy as np
import pytest

from capi_tests.devices.opencl.cases import (
    BOOL8,
    FLOAT,
    OPENCL,
    UINT8,
    Draw,
    doubling_model,
    summing_model,
)
from capi_tests.harness import REFERENCE, Client, call, constant, output, tensor
from nnapi_py.devices.transfer import Sink, Source
from nnapi_py.ir.buffer import Buffer
from nnapi_py.ir.enums import Op, Type
from nnapi_py.ir.limits import MAX_RANK
from nnapi_py.ir.operand_type import OperandType

GUARD = 0xA5


@pytest.fixture
def copies(device, monkeypatch):
    """A list that gains an entry for every copy that the driver is asked for."""
    import pyopencl as cl

    seen, real = [], cl.enqueue_copy

    def spy(queue, target, source, **options):
        ends = ["device" if isinstance(end, cl.Buffer) else "host" for end in (source, target)]
        seen.append(" to ".join(ends) + (", rectangular" if "region" in options else ""))
        return real(queue, target, source, **options)

    monkeypatch.setattr(cl, "enqueue_copy", spy)
    return seen


def device_memory(client, **roles):
    """Each side names the compilations whose first input or output the memory may be."""
    desc = client.create("MemoryDesc_create")
    for side, compilations in roles.items():
        for compilation in compilations:
            call(f"MemoryDesc_add{side}Role", desc, compilation.handle, 0, 1.0)
    call("MemoryDesc_finish", desc)
    return client.create("Memory_createFromDesc", desc)


def compute(compilation, source=None, sink=None):
    """Without a memory, that side is a host buffer."""
    execution = compilation.execution()
    for side, memory in (("Input", source), ("Output", sink)):
        if memory:
            call(f"Execution_set{side}FromMemory", execution.handle, 0, None, memory, 0, 0)
        else:
            getattr(execution, f"bind_{side.lower()}s")()
    call("Execution_compute", execution.handle)
    return None if sink else execution.results()[0]


@pytest.mark.parametrize("columns", [1, 5, 8])
@pytest.mark.parametrize("code", [FLOAT, UINT8, BOOL8], ids=lambda code: code.name)
def test_transfers_at_every_rank(device, copies, code, columns):
    for rank in range(1, MAX_RANK + 1):
        shape = (*[2, 3, 1, 2, *[1] * MAX_RANK][: rank - 1], columns)
        given, declared = Draw(rank).tensor(code, shape).value, OperandType(code, shape)
        resident = device.allocate(declared)
        # Buffers that are unaligned, and longer than the tensor.
        sent, received = np.full((2, given.nbytes + 9), GUARD, np.uint8)
        sent[1 : 1 + given.nbytes] = given.reshape(-1).view(np.uint8)
        sink = Sink("output 0", declared, Buffer.of(received[1:]))
        sink.reserve(shape)
        copies.clear()
        Source(declared, shape, Buffer.of(sent[1:])).send_to(resident)
        sink.receive_from(resident)
        np.testing.assert_array_equal(received, sent)
        kind = "" if columns == 8 else ", rectangular"
        assert copies == [f"host to device{kind}", f"device to host{kind}"]


def test_two_outputs_in_one_memory_spoil_no_other(client, device):
    x, (double, square, total) = tensor(np.arange(8.0)), (output(dims=[8]) for _ in range(3))
    model = client.model().operation(Op.ADD, [x, x, 0], [double])
    model.operation(Op.MUL, [x, x, 0], [square]).operation(Op.ADD, [square, double, 0], [total])
    compilation = model.finish().compile(OPENCL)
    desc, result = client.create("MemoryDesc_create"), np.zeros(8, np.float32)
    for index in (0, 1):
        call("MemoryDesc_addOutputRole", desc, compilation.handle, index, 1.0)
    call("MemoryDesc_finish", desc)
    memory = client.create("Memory_createFromDesc", desc)
    execution = compilation.execution().bind_inputs().handle
    for index in (0, 1):
        call("Execution_setOutputFromMemory", execution, index, None, memory, 0, 0)
    call("Execution_setOutput", execution, 2, None, client.address(result), result.nbytes)
    call("Execution_compute", execution)
    assert result.tolist() == [n * n + 2 * n for n in range(8)]


def test_a_bool_scalar_is_one_byte(device):
    resident, received = device.allocate(OperandType(Type.BOOL)), np.zeros(1, np.uint8)
    resident.write(np.ones(1, np.uint8))
    resident.read(received)
    assert received.tolist() == [1]


def test_a_run_moves_only_its_inputs_and_outputs(client, copies):
    compilation = summing_model(client, (3, 8), additions=5).compile(OPENCL)
    assert compute(compilation).tolist() == [[6] * 8] * 3
    assert copies == ["host to device", "device to host"]


def test_constants_are_uploaded_once_and_no_longer_borrowed(client, copies):
    weights, bias = constant(np.ones((50, 4))), constant(np.ones(50))
    inputs = [tensor([[1.0, 2.0, 3.0, 4.0]]), weights, bias, 0]
    model = client.model().operation(Op.FULLY_CONNECTED, inputs, [output()]).finish()
    compilation = model.compile(OPENCL)
    weights.value[:] = bias.value[:] = 0
    copies.clear()
    assert compute(compilation).tolist() == [[11] * 50]
    assert copies == ["host to device", "device to host, rectangular"]


@pytest.mark.parametrize("shape", [(2, 5), (2, 8)])
def test_one_execution_feeds_the_next_with_no_copy(client, copies, shape):
    compilation = doubling_model(client, shape).compile(OPENCL)
    first, second = (device_memory(client, Input=[compilation], Output=[compilation]) for _ in "ab")
    compute(compilation, sink=first)
    copies.clear()
    compute(compilation, first, second)
    compute(compilation, second, first)
    assert copies == []
    given = np.arange(np.prod(shape)).reshape(shape)
    np.testing.assert_array_equal(compute(compilation, first), 16 * given)
    # The kernels go back to the plan's own buffers, and leave the memories alone.
    np.testing.assert_array_equal(compute(compilation), 2 * given)
    np.testing.assert_array_equal(compute(compilation, second), 8 * given)


def test_memory_with_a_role_elsewhere_stays_on_the_host(client, copies):
    model = doubling_model(client, (1, 4))
    here, there = model.compile(OPENCL), model.compile(REFERENCE)
    memory = device_memory(client, Output=[here], Input=[there])
    compute(here, sink=memory)
    assert copies == ["host to device", "device to host"]
    assert compute(there, memory).tolist() == [[0, 4, 8, 12]]


def test_one_memory_may_be_both_the_input_and_the_output(client, device):
    x, shape = tensor(np.arange(2000.0).reshape(1, 400, 5, 1)), (1, 400, 5, 1)
    shift = [x, 0, 0, 1, 0, 1, 1, 1, 2, 0]  # Each row becomes the mean of itself and that above.
    model = client.model().operation(Op.AVERAGE_POOL_2D, shift, [output(dims=shape)]).finish()
    compilation = model.compile(OPENCL)
    memory = device_memory(client, Input=[compilation], Output=[compilation])
    compute(compilation, sink=memory)
    compute(compilation, memory, memory)
    expected = x.value
    for _ in range(3):
        [expected] = model.compile(REFERENCE).run(expected)
    np.testing.assert_allclose(compute(compilation, memory), expected, rtol=1e-6)


def test_dead_tensors_give_up_their_buffers(client, device, monkeypatch):
    import pyopencl as cl

    sizes, real = [], cl.Buffer
    monkeypatch.setattr(cl, "Buffer", lambda *args: sizes.append(args[2]) or real(*args))
    summing_model(client, (16, 16), additions=30).compile(OPENCL)
    assert sizes == [1024] * 4  # The input, the output and two that alternate.


def test_a_longer_model_needs_no_more_kernel_objects(client, restart):
    restart()
    summing_model(client, (2, 4), additions=2).compile(OPENCL)
    before = len(linecache.cache)
    assert np.all(summing_model(client, (2, 4), additions=50).compile(OPENCL).run()[0] == 51)
    assert len(linecache.cache) - before <= 1


def test_compiling_again_and_again_keeps_nothing(device):
    def compile_and_count():
        with Client() as client:
            summing_model(client, (2, 4), additions=5).compile(OPENCL).run()
        gc.collect()
        return len(linecache.cache)  # pyopencl leaves an entry here for each kernel that it makes.

    assert compile_and_count() == compile_and_count()
