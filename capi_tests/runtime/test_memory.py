import ctypes
import mmap
import os
from pathlib import Path

import numpy as np
import pytest

from capi_tests.harness import Client, Operand, ask, call, function, output, refused, tensor, u32
from capi_tests.runtime.samples import increment, relu, shared_memory
from nnapi_py.ir.enums import Op, Result, Type


def described(client, compilation, *sides, dims=None):
    desc = client.create("MemoryDesc_create")
    for side in sides:
        call(f"MemoryDesc_add{side}Role", desc, compilation.handle, 0, 1.0)
    if dims:
        call("MemoryDesc_setDimensions", desc, len(dims), u32(dims))
    call("MemoryDesc_finish", desc)
    return client.create("Memory_createFromDesc", desc)


def compute_between(compilation, source, sink):
    execution = compilation.execution().handle
    call("Execution_setInputFromMemory", execution, 0, None, source, 0, 0)
    call("Execution_setOutputFromMemory", execution, 0, None, sink, 0, 0)
    call("Execution_compute", execution)


def test_a_file_is_mapped_not_copied_and_outlives_its_handle(client, tmp_path):
    path = tmp_path / "tensors"
    path.write_bytes(bytes(5000))
    with open(path, "r+b") as file:
        access = mmap.PROT_READ | mmap.PROT_WRITE
        memory = ask("Memory_createFromFd", ctypes.c_void_p, 32, access, file.fileno(), 4100)
    execution = increment(client).compile().execution().handle
    call("Execution_setInputFromMemory", execution, 0, None, memory, 0, 16)
    call("Execution_setOutputFromMemory", execution, 0, None, memory, 16, 16)
    function("Memory_free")(memory)
    contents = np.memmap(path, np.float32, "r+", offset=4100, shape=8)
    contents[:4] = [1, 2, 3, 4]
    call("Execution_compute", execution)
    assert contents[4:].tolist() == [2, 3, 4, 5]


def test_a_constant_comes_from_memory(client):
    memory, _ = shared_memory(client, [9, 10, 20], mmap.PROT_READ)
    model, weights = client.model(), Operand(Type.TENSOR_FLOAT32, (2,))
    call("Model_setOperandValueFromMemory", model.handle, model.add(weights), memory, 4, 8)
    model.operation(Op.ADD, [tensor([1.0, 2.0]), weights, 0], [output()])
    assert model.finish().compile().run()[0].tolist() == [11, 22]


@pytest.mark.parametrize(
    ("protection", "side", "offset", "words"),
    [
        (mmap.PROT_READ, "Output", 0, "without PROT_WRITE"),
        (0, "Input", 0, "without PROT_READ"),
        (mmap.PROT_READ, "Input", 4, "reach past the memory's 16 bytes"),
        (mmap.PROT_READ, "Input", 2**64 - 8, "reach past"),
    ],
)
def test_a_region_that_would_fault_is_refused(client, protection, side, offset, words):
    memory, _ = shared_memory(client, np.zeros(4), protection)
    execution = increment(client).compile().execution().handle
    error = refused(call, f"Execution_set{side}FromMemory", execution, 0, None, memory, offset, 16)
    assert error.code is Result.BAD_DATA
    assert words in error.message


def test_what_cannot_be_mapped_is_refused(client, tmp_path):
    def create(size, descriptor):
        return refused(client.create, "Memory_createFromFd", size, mmap.PROT_READ, descriptor, 0)

    with open(tmp_path / "short", "w+b") as file:
        assert "the file has 0 bytes" in create(8, file.fileno()).message
    assert create(8, -1).code is Result.BAD_DATA
    reader, writer = os.pipe()
    assert create(8, reader).code is Result.UNMAPPABLE
    os.close(reader)
    os.close(writer)
    error = refused(client.create, "Memory_createFromAHardwareBuffer", 64)
    assert "is not from nnapi-py's AHardwareBuffer_allocate" in error.message


def test_a_mapping_ends_with_its_last_user(tmp_path):
    def is_mapped():
        return str(tmp_path) in Path("/proc/self/maps").read_text()

    (tmp_path / "input").write_bytes(np.arange(4, dtype=np.float32).tobytes())
    with Client() as client:
        with open(tmp_path / "input") as file, Client() as brief:
            memory = brief.create("Memory_createFromFd", 16, mmap.PROT_READ, file.fileno(), 0)
            execution = increment(client).compile().execution().bind_outputs()
            call("Execution_setInputFromMemory", execution.handle, 0, None, memory, 0, 16)
        call("Execution_compute", execution.handle)
        assert is_mapped() and execution.results()[0].tolist() == [1, 2, 3, 4]
    assert not is_mapped()


def test_described_memory_carries_a_result_to_the_next_execution(client):
    compilation = increment(client).compile()
    first, second = (described(client, compilation, "Input", "Output") for _ in range(2))
    staging, read = shared_memory(client, [1, 2, 3, 4])
    call("Memory_copy", staging, first)
    compute_between(compilation, first, second)
    compute_between(compilation, second, first)
    call("Memory_copy", first, staging)
    assert read() == [3, 4, 5, 6]


def test_a_failure_leaves_described_memory_without_a_value(client):
    compilation = increment(client).compile()
    empty, filled = (described(client, compilation, "Input", "Output") for _ in range(2))
    staging, _ = shared_memory(client, [1, 2, 3, 4])
    call("Memory_copy", staging, filled)
    assert refused(compute_between, compilation, empty, filled).code is Result.OP_FAILED
    assert refused(call, "Memory_copy", filled, staging).code is Result.BAD_DATA


def test_described_memory_serves_its_roles_and_needs_a_shape(client):
    compilation = relu(client, (0, 3)).finish().compile()
    assert refused(described, client, compilation, "Input").code is Result.OP_FAILED
    assert "conflict" in refused(described, client, compilation, "Input", dims=[2, 4]).message
    memory = described(client, compilation, "Input", dims=[2, 0])
    assert (
        "not described for output 0"
        in refused(compute_between, compilation, memory, memory).message
    )
