"""Weights are packed once for a whole compilation, whatever the shapes."""

import weakref
from dataclasses import replace

import numpy as np
import pytest

import nnapi_py
from benchmarks.tflite_writer import Net, table
from capi_tests.devices.cpu.networks import CPU, KINDS, Network
from capi_tests.devices.cpu.test_convolutions import SAME, convolve
from capi_tests.runtime.processes import printed_by
from capi_tests.runtime.samples import relu
from nnapi_py.devices.cpu.slabs import Slabs
from nnapi_py.devices.weights import WeightStore
from nnapi_py.ir.enums import Op
from nnapi_py.runtime import recent


def test_a_view_is_the_same_source_each_time_and_a_copy_is_not():
    store, weights = WeightStore(), np.ones((4, 6))
    first = store.get([weights.T[1:]], "layout", object)
    assert store.get([weights.T[1:]], "layout", object) is first
    for source, layout in [(weights.T[:5], "layout"), (weights.T[1:], "other")]:
        assert store.get([source], layout, object) is not first
    assert store.get([weights.copy().T[1:]], "layout", object) is not first


def test_an_entry_goes_with_any_of_its_sources():
    store, sources = WeightStore(), [np.ones(3), np.ones(4)]
    packed = weakref.ref(store.get(sources, "layout", lambda: np.ones(7)))
    source = weakref.ref(sources[1])
    assert packed() is not None
    del sources[1]
    assert source() is None
    assert packed() is None


@pytest.fixture
def allocated(monkeypatch):
    """The size of each constant that the compiler has made."""
    sizes, take = [], Slabs.take
    monkeypatch.setattr(Slabs, "take", lambda self, size: sizes.append(size) or take(self, size))
    return sizes


def layers(net, x):
    """One of each kind that has weights, none of them under 4 kB."""
    depthwise = {"op": Op.DEPTHWISE_CONV_2D, "channel_axis": 3}
    x = convolve(net, x, (96, 5, 5, 3), SAME, 1, 1, 1)
    x = convolve(net, x, (1, 7, 7, 96), SAME, 1, 1, 1, 0, **depthwise)
    x = convolve(net, x, (96, 3, 3, 24), SAME, 1, 1, 4, 0, False, op=Op.GROUPED_CONV_2D)
    x = convolve(net, x, (8, 5, 5, 96), SAME, 1, 1, 0)
    x = convolve(net, x, (64, 4, 4, 8), 1, 1, 1, 1, 2, 2, 0, False, op=Op.TRANSPOSE_CONV_2D)
    return convolve(net, x, (80, 64), 0, op=Op.FULLY_CONNECTED, per_channel=False)


@pytest.mark.parametrize("kind", [*KINDS, "float16"])
def test_a_new_shape_packs_nothing(isa, kind, client, allocated):
    net = Network(kind)
    model = net.model(client, [layers(net, replace(net.input((1, 4, 4, 3)), dims=(0, 0, 0, 3)))])
    compilation = model.compile(CPU)
    compilation.run()
    assert sum(allocated) > 50_000
    for shape in [(2, 3, 5, 3), (1, 2, 2, 3), (1, 6, 4, 3)]:
        allocated.clear()
        values = net.values(shape)
        results = compilation.run(values)
        assert max(allocated) <= 512  # A bias.
        np.testing.assert_equal(results, model.compile(CPU).run(values))


def test_the_signatures_of_a_file_share_their_weights(allocated, tmp_path):
    weights, first = np.eye(256, dtype="f4"), Net()
    first.model.signatureDefs = []
    for rows, net in ((1, first), (3, first.subgraph())):
        matrix = net.tensor("f4", weights.shape, buffer=1) if rows > 1 else net.constant(weights)
        x, y = net.input("f4", (rows, 256)), net.tensor("f4", (rows, 256))
        net.returns(net.op("FULLY_CONNECTED", [x, matrix, None], y, FullyConnected={}))
        inputs, outputs = ([table("TensorMap", name="x", tensorIndex=end)] for end in (x, y))
        fields = {"signatureKey": str(rows), "subgraphIndex": net.number}
        first.model.signatureDefs += [
            table("SignatureDef", **fields, inputs=inputs, outputs=outputs)
        ]
    (tmp_path / "model.tflite").write_bytes(first.file(*first.graph.outputs))
    compiled = nnapi_py.load(tmp_path / "model.tflite").compile()
    assert sum(allocated) >= weights.nbytes
    allocated.clear()
    assert compiled.signature("3")(np.ones((3, 256), "f4"))[0].sum() == 3 * 256
    assert sum(allocated) < weights.nbytes / 10


def test_plans_are_kept_by_a_budget_of_memory(client, monkeypatch, capfd):
    compilation = relu(client, (0, 3)).finish().compile(CPU)
    monkeypatch.setenv("NNAPI_PY_LOG", "info")

    def prepared(sizes):
        for rows in sizes:
            assert compilation.run(np.ones((rows, 3)))[0].shape == (rows, 3)
        return capfd.readouterr().err.count("prepared")

    assert [prepared(range(1, 41)), prepared(range(1, 41))] == [40, 0]
    monkeypatch.setattr(recent, "BUDGET_BYTES", 50_000)
    assert [prepared([1, 41]), prepared([1, 40, 41]), prepared([2])] == [1, 0, 1]


def test_partitions_share_their_scratch_memory():
    (growth,) = printed_by("""
with Client() as client:
    model, value = client.model(), tensor(np.ones((1, 256, 256, 16)))
    weights = constant(np.eye(16).reshape(16, 1, 1, 16)), constant(np.zeros(16))
    for step in range(20):
        sums = temporary()
        model.operation(Op.CONV_2D, [value, *weights, 1, 1, 1, 0], [sums])
        value = (output if step == 19 else temporary)(dims=(1, 256, 256, 16))
        model.operation(Op.LOCAL_RESPONSE_NORMALIZATION, [sums, 0, 1.0, 0.0, 1.0], [value])
    before = resident()
    model.finish().compile().run()
    print(resident() - before)
""")
    assert int(growth) < 15 * 4 * 2**20
