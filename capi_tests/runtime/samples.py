"""Small models that the runtime's tests share."""

import mmap
import os

import numpy as np

from capi_tests.harness import constant, output, temporary, tensor
from nnapi_py.ir.enums import Op, Type


def relu(client, dims=(2, 3)):
    values = np.arange(-2, 4).reshape(2, 3).astype(np.float32)
    return client.model().operation(Op.RELU, [tensor(values, dims=dims)], [output(dims=dims)])


def increment(client, size=4):
    """x + 1."""
    inputs = [tensor(np.zeros(size)), constant(np.ones(size)), 0]
    return client.model().operation(Op.ADD, inputs, [output(dims=[size])]).finish()


def chain(client, length, size=4):
    """x + length, one at a time."""
    model, value, one = client.model(), tensor(np.zeros(size)), constant(np.ones(size))
    for step in range(length):
        result = (output if step == length - 1 else temporary)(dims=[size])
        model.operation(Op.ADD, [value, one, 0], [result])
        value = result
    return model.finish()


def counting_loop(client, limit):
    """while x < limit: x += 1"""
    verdict = output(Type.TENSOR_BOOL8, [1])
    condition = client.model().operation(Op.LESS, [tensor([0.0]), constant([limit])], [verdict])
    inputs = [condition.finish(), increment(client, 1), tensor([0.0])]
    return client.model().operation(Op.WHILE, inputs, [output(dims=[1])]).finish()


def shared_memory(client, data, protection=mmap.PROT_READ | mmap.PROT_WRITE):
    """A memory handle, and a function that reads the file behind it as float32."""
    descriptor = os.memfd_create("test")
    client.callback(os.close, descriptor)
    size = os.write(descriptor, np.asarray(data, np.float32).tobytes())
    handle = client.create("Memory_createFromFd", size, protection, descriptor, 0)
    return handle, lambda: np.frombuffer(os.pread(descriptor, size, 0), np.float32).tolist()
