import json
import mmap
import os
import random
import zipfile
from pathlib import Path
from unittest.mock import Mock

import numpy as np
import pytest

from capi_tests.harness import REFERENCE, call, constant, output, refusal, refused, tensor
from capi_tests.runtime.samples import counting_loop, increment, relu
from nnapi_py.captures.archive import read_capture
from nnapi_py.devices.reference.interpreter import Interpreter
from nnapi_py.ir.enums import Op, Result, Type
from nnapi_py.ir.errors import NnapiError
from nnapi_py.ir.graph import Graph
from nnapi_py.ir.operand_type import OperandType
from nnapi_py.runtime.memory import MappedMemory
from nnapi_py.runtime.model import Model

# Written by the first release, from `counting_loop`. Every later release must open it.
VERSION_1 = Path(__file__).with_name("loop-v1.nnapi")


@pytest.fixture
def directory(monkeypatch, tmp_path):
    monkeypatch.setenv("NNAPI_PY_CAPTURE", str(tmp_path / "new" / "captures"))
    return tmp_path / "new" / "captures"


def only_capture(directory):
    (path,) = directory.iterdir()
    return read_capture(path)


def test_a_compilation_is_saved_with_its_first_execution(client, directory):
    weights = constant(np.arange(40.0))
    model = client.model().operation(
        Op.ADD, [tensor(np.ones(40), dims=[0]), weights, 0], [output()]
    )
    compilation = model.finish().compile()
    assert only_capture(directory).inputs is None
    weights.value[:] = 0
    compilation.run()
    compilation.run(np.zeros(40))
    capture = only_capture(directory)
    assert capture.inputs[0].tolist() == [1] * 40
    assert capture.outputs[0].tolist() == list(range(1, 41))
    assert capture.graph.operands[1].value.tolist() == list(range(40))
    assert capture.graph.input_types[0].dims == (None,)


def test_quantisation_survives(client, directory):
    image = tensor(np.uint8([[[[130]]]]), scale=0.1, zero_point=128)
    code = Type.TENSOR_QUANT8_SYMM_PER_CHANNEL
    kernel = constant(np.ones((2, 1, 1, 1)), code, channel_scales=(0.3, 0.7))
    result = output(Type.TENSOR_QUANT8_ASYMM, scale=0.01)
    inputs = [image, kernel, constant([0, 0]), 2, 1, 1, 0]
    client.model().operation(Op.CONV_2D, inputs, [result]).finish().compile()
    first, second, *_ = (operand.type for operand in only_capture(directory).graph.operands)
    assert (first.scale, first.zero_point) == (float(np.float32(0.1)), 128)
    assert second.channel_scales == tuple(np.float32([0.3, 0.7]).tolist())


@pytest.mark.parametrize(
    "bad",
    [
        tensor(np.ones([1] * 5)),
        tensor(np.uint8([1]), scale=1, zero_point=-1),
        constant([1.0, 2.0], dims=[3]),
        constant([1.0, 2.0], dims=[0]),
    ],
)
def test_a_refused_model_is_saved_so_that_a_replay_is_refused_alike(directory, bad):
    error = refusal(Op.LOGISTIC, [bad], output())
    capture = only_capture(directory)
    assert f"{capture.refusal.call}: {capture.refusal.message}" == error.message
    with pytest.raises(NnapiError) as replayed:
        Model.from_graph(capture.graph)
    assert str(replayed.value) == capture.refusal.message


def test_a_refused_value_from_memory_is_saved_at_its_length(directory, tmp_path):
    (tmp_path / "weights").write_bytes(bytes(8))
    with open(tmp_path / "weights") as file:
        memory = MappedMemory(8, mmap.PROT_READ, file.fileno(), 0)
    model = Model()
    model.add_operand(OperandType(Type.TENSOR_FLOAT32, (3,)))
    with pytest.raises(NnapiError) as first:
        model.set_value_from_memory(0, memory, 0, 8)
    with pytest.raises(NnapiError) as replayed:
        Model.from_graph(only_capture(directory).graph)
    assert str(replayed.value) == str(first.value)


def test_a_failed_execution_is_saved_with_its_inputs(directory):
    refusal(Op.GATHER, [tensor([1.0]), 0, tensor([5])], output())
    capture = only_capture(directory)
    assert (capture.refusal.code, capture.outputs) == (Result.OP_FAILED, None)
    assert capture.inputs[1].tolist() == [5]


def test_a_directory_that_cannot_be_made_costs_only_a_warning(client, directory, capfd):
    directory.parent.write_text("a file")
    assert increment(client).compile().run()[0].tolist() == [1] * 4
    assert "warning: NNAPI_PY_CAPTURE" in capfd.readouterr().err


def test_version_1_opens_whole(client, directory):
    counting_loop(client, 10.0).compile().run([0.5])
    for capture in (read_capture(VERSION_1), only_capture(directory)):
        assert (capture.inputs[0].tolist(), capture.outputs[0].tolist()) == ([0.5], [10.5])
        condition, body = (o.model for o in Model.from_graph(capture.graph).graph.operands[:2])
        assert [graph.operations[0].op for graph in (condition, body)] == [Op.LESS, Op.ADD]
        assert condition.operands[1].value.tolist() == [10]


def rewritten(path, change):
    with zipfile.ZipFile(VERSION_1) as old, zipfile.ZipFile(path, "w") as new:
        manifest = json.loads(old.read("capture.json"))
        change(manifest)
        new.writestr("capture.json", json.dumps(manifest))
        new.writestr("data.bin", old.read("data.bin"))
    return path


def test_a_newer_version_asks_for_an_upgrade(tmp_path):
    with pytest.raises(NnapiError, match=r"format version 3.*upgrade"):
        read_capture(rewritten(tmp_path / "new.nnapi", lambda manifest: manifest.update(version=3)))


def test_a_truncated_file_is_refused(tmp_path):
    data, path = VERSION_1.read_bytes(), tmp_path / "cut.nnapi"
    for size in range(0, len(data), 37):
        path.write_bytes(data[:size])
        with pytest.raises(NnapiError, match="damaged"):
            read_capture(path)


def test_a_damaged_manifest_raises_nothing_but_our_error(tmp_path):
    chance, refusals = random.Random(0), 0

    def damage(node):
        key = chance.choice(list(node) if isinstance(node, dict) else range(len(node)))
        if isinstance(node[key], dict | list) and node[key] and chance.random() < 0.9:
            damage(node[key])
        else:
            node[key] = chance.choice([None, -1, 1, 2**40, "x", [], [2**31] * 3, {}, 1e300])

    for _ in range(500):
        try:
            Model.from_graph(read_capture(rewritten(tmp_path / "bad.nnapi", damage)).graph)
        except NnapiError:
            refusals += 1
    assert refusals > 400


def test_the_execution_that_follows_a_buffer_too_small_replaces_it(client, directory):
    compilation = relu(client, (0, 3)).finish().compile()
    execution = compilation.execution().bind_inputs().handle
    call("Execution_setOutput", execution, 0, None, client.address(np.zeros(1)), 4)
    refused(call, "Execution_compute", execution)
    assert only_capture(directory).refusal.code is Result.OUTPUT_INSUFFICIENT_SIZE
    execution = compilation.execution().bind().handle
    call("Event_wait", client.create("Execution_startCompute", execution, kind="Event"))
    capture = only_capture(directory)
    assert (capture.refusal, capture.outputs[0].shape) == (None, (2, 3))


def test_an_internal_error_is_saved_with_its_inputs(client, directory, monkeypatch):
    monkeypatch.setattr(Interpreter, "bind", lambda *args: 1 / 0)
    refused(increment(client).compile(REFERENCE).run)
    capture = only_capture(directory)
    assert "internal error" in capture.refusal.message
    assert capture.inputs[0].tolist() == [0] * 4


def test_a_failed_finish_is_saved_even_after_an_earlier_refusal(client, directory):
    model = client.model()
    for _ in range(3):
        refused(model.add, tensor([1.0], scale=2))
    refused(model.finish)
    calls = [read_capture(path).refusal.call for path in sorted(directory.iterdir())]
    assert sorted(calls) == ["Model_addOperand", "Model_finish"]


def test_a_relative_directory_does_not_follow_chdir(client, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("NNAPI_PY_CAPTURE", f"relative-{tmp_path.name}")
    model = increment(client)
    (tmp_path / "elsewhere").mkdir()
    monkeypatch.chdir(tmp_path / "elsewhere")
    model.compile().run()
    assert only_capture(tmp_path / f"relative-{tmp_path.name}").outputs


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_forked_child_leaves_its_parents_file_alone(client, directory):
    compilation = increment(client).compile()
    if not (child := os.fork()):
        try:
            compilation.run()
        finally:
            os._exit(0)
    os.waitpid(child, 0)
    (ours,), (theirs,) = (directory.glob(f"*-{pid}-*") for pid in (os.getpid(), child))
    assert read_capture(ours).outputs is None
    assert read_capture(theirs).outputs[0].tolist() == [1] * 4


@pytest.mark.parametrize("scale", [np.nan, np.inf, -np.inf])
def test_a_scale_that_is_not_finite_leaves_the_json_standard(client, directory, scale):
    refused(client.model().add, tensor([1.0], scale=scale))
    (path,) = directory.iterdir()
    with zipfile.ZipFile(path) as archive:
        json.loads(archive.read("capture.json"), parse_constant=pytest.fail)
    np.testing.assert_equal(read_capture(path).graph.operands[0].type.scale, scale)


def test_oem_operands_survive(client, directory):
    blob = constant(np.uint8([1, 2, 3]), Type.OEM_SCALAR, dims=())
    model = client.model().operation(Op.OEM_OPERATION, [blob], [output(Type.TENSOR_OEM_BYTE)])
    refused(model.finish().compile)
    capture = only_capture(directory)
    assert capture.refusal.call == "Compilation_finish"
    assert Model.from_graph(capture.graph).graph.operands[0].value.tolist() == [1, 2, 3]


def test_running_out_of_memory_for_a_capture_costs_only_a_warning(
    client, directory, monkeypatch, capfd
):
    monkeypatch.setattr(Graph, "with_own_constants", Mock(side_effect=MemoryError))
    assert increment(client).compile().run()[0].tolist() == [1] * 4
    assert "a capture was not written: out of memory" in capfd.readouterr().err
