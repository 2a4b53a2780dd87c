"""On random graphs, every device agrees with the reference, operation by operation.

The reference starts afresh from each tensor that the device gives out, so that drift does not
count. Tensors between operations stay hidden wherever that lets no error grow, so that the device
is free to fuse them and to choose their layouts.
"""

import dataclasses

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from capi_tests.devices.random_graphs import LAYERS, Network
from nnapi_py.api.runner import Runner
from nnapi_py.devices.cpu.target import instruction_sets
from nnapi_py.devices.registry import default_devices, reference_device
from nnapi_py.formats.model_file import ModelFile
from nnapi_py.ir.enums import Op
from nnapi_py.ir.graph import Role
from nnapi_py.operations.evaluation import evaluate
from nnapi_py.operations.resolution import resolve_graph

# These round nothing, and pass an error on no larger than it is.
EXACT = {
    *(Op.RELU, Op.RELU1, Op.RELU6, Op.MAX_POOL_2D, Op.RESIZE_NEAREST_NEIGHBOR, Op.PAD, Op.PAD_V2),
    *(Op.RESHAPE, Op.TRANSPOSE, Op.SPLIT, Op.STRIDED_SLICE),
}


def with_needed_outputs(graph):
    """Keep as outputs only the ends, and the rounded tensors that are rounded again."""
    rounded, needed = set(), set(graph.outputs) - {i for op in graph.operations for i in op.inputs}
    for op, inputs, outputs in graph.operations:
        if op not in EXACT:
            needed |= rounded.intersection(inputs)
        if op not in EXACT or not rounded.isdisjoint(inputs):
            rounded.update(outputs)
    roles = dict.fromkeys(graph.outputs, Role.TEMPORARY) | dict.fromkeys(needed, Role.OUTPUT)
    operands = [o._replace(role=roles.get(index, o.role)) for index, o in enumerate(graph.operands)]
    return dataclasses.replace(graph, operands=tuple(operands), outputs=tuple(sorted(needed)))


def float_tolerance(node):
    """A share of the largest magnitude. 3x3 convolutions may use Winograd's transform."""
    winograd = node.op is Op.CONV_2D and node.args["filter"].shape[1:3] == (3, 3)
    return 1e-4 if winograd else 1e-5


def check(graph, arrays, device):
    runner = Runner(ModelFile.of(graph), [device, reference_device()])
    given_out = dict(zip(graph.outputs, runner.job(arrays).run(), strict=True))
    values, allowed = dict(zip(graph.inputs, arrays, strict=True)), {}
    for node in resolve_graph(graph).nodes:
        for tensor, expected in zip(node.outputs, evaluate(node, values), strict=True):
            if node.op in EXACT:
                limit = allowed.get(node.inputs[0].index, 0)
            else:
                limit = 1 if tensor.quantized else float_tolerance(node) * np.abs(expected).max()
            values[tensor.index], allowed[tensor.index] = expected, limit
            if tensor.index in given_out:
                values[tensor.index] = actual = given_out[tensor.index]
                error = np.abs(actual.astype(float) - expected).max()
                assert error <= limit, f"{node} on {device.name}: {node.params}"


@pytest.fixture(params=[*instruction_sets(), "opencl"])
def candidate(request, monkeypatch):
    if request.param == "opencl":
        return request.getfixturevalue("device")
    monkeypatch.setenv("NNAPI_PY_ISA", request.param)
    return default_devices()[0]


@pytest.mark.parametrize("dtype", ["float32", "uint8", "int8"])
@settings(
    max_examples=60,
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
@given(
    seed=st.integers(0, 2**32),
    nchw=st.booleans(),
    layers=st.lists(st.sampled_from(LAYERS), min_size=1, max_size=10),
)
def test_a_device_agrees_with_the_reference(candidate, dtype, seed, nchw, layers):
    network = Network(seed, dtype, nchw)
    for layer in layers:
        network.grow(layer)
    check(with_needed_outputs(network.builder.finish(network.results)), network.arrays, candidate)
