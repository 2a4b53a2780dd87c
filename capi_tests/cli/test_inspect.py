import dataclasses
import zipfile

import numpy as np
import pytest

from nnapi_py import Builder, NnapiError, Op, Type
from nnapi_py.cli import inspection
from nnapi_py.cli.commands import run
from nnapi_py.formats.model_file import ModelFile
from nnapi_py.ir.graph import Operand
from nnapi_py.ir.operand_type import OperandType
from nnapi_py.runtime.model import Model

AWKWARD = 'a"]; x [label="\\N &amp;\x1b[31m\n[bold]'


def test_it_says_which_device_takes_each_operation_and_why(nnapi, save, mixed):
    rows = nnapi("inspect", save(mixed)).rows
    assert "0 SUB [1,4] [1,4] float32 [1,4] nnapi-cpu" in rows
    assert "1 TOPK_V2 [1,4] float32 [1,2] [1,2] nnapi-reference" in rows
    assert "nnapi-cpu TOPK_V2 1 it has no TOPK_V2" in rows
    assert "Needs feature level 3 (Android 10), for operation 1 (TOPK_V2)." in rows
    assert (
        "Runs in 3 partitions: 2 operations on nnapi-cpu, 1 operation on nnapi-reference." in rows
    )


def test_json(nnapi, save, mixed):
    report = nnapi("inspect", save(mixed), "--json").json
    assert (report["feature_level"], report["android"], report["refusal"]) == (3, "10", None)
    assert [port["shape"] for port in report["outputs"]] == [[1, 2], [1, 2]]
    top = report["operations"][1]
    assert (top["device"], top["partition"], top["parameters"]) == ("nnapi-reference", 1, {"k": 2})
    assert top["refusals"]["nnapi-cpu"] == "it has no TOPK_V2"
    assert report["operands"][top["outputs"][1]]["type"] == "TENSOR_INT32"


def test_it_plans_for_the_named_devices(nnapi, save, mixed):
    rows = nnapi("inspect", save(mixed), "--device", "nnapi-reference").rows
    assert "Runs in 1 partition: 3 operations on nnapi-reference." in rows


@pytest.mark.parametrize(("relaxed", "level"), [(False, 1), (True, 2)])
def test_relaxing_raises_the_level(nnapi, save, relaxed, level):
    b = Builder()
    model = b.finish(b.add(Op.RELU, b.input(np.float32, (2,))), relaxed=relaxed)
    assert nnapi("inspect", save(model), "--json").json["feature_level"] == level


def test_referenced_models_are_listed(nnapi, save, loop):
    rows = nnapi("inspect", save(loop)).rows
    assert "0 WHILE model 1 model 2 [1] float32 [1] nnapi-cpu" in rows
    assert "2:0 MUL [1] [1] float32 [1] nnapi-cpu" in rows
    assert r'"0 WHILE\nmodel 1\nmodel 2"' in nnapi("inspect", save(loop), "--dot").out


def test_an_operation_that_will_fail_is_a_warning(nnapi, save, mixed):
    graph = mixed._file.graph
    activation = graph.operations[0].inputs[2]
    operands = list(graph.operands)
    operands[activation] = Operand(*operands[activation][:2], np.array(9, np.int32))
    mixed._file = ModelFile.of(dataclasses.replace(graph, operands=tuple(operands)))
    (warning,) = nnapi("inspect", save(mixed), "--json").json["warnings"]
    assert "operation 0 (SUB): input 2 (activation) is 9" in warning


@pytest.fixture
def refused(tmp_path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setenv("NNAPI_PY_CAPTURE", str(tmp_path / "captures"))
        model = Model()
        for code in (Type.TENSOR_FLOAT32, Type.TENSOR_INT32):
            model.add_operand(OperandType(code, (2,)))
        with pytest.raises(NnapiError):
            model.add_operation(Op.RELU, [0], [1])
    return next((tmp_path / "captures").iterdir())


def test_a_refused_capture_shows_its_refusal_and_what_was_built(nnapi, refused):
    outcome = nnapi("inspect", refused)
    assert {"1 TENSOR_INT32[2] a temporary", "0 RELU 0 1"} <= set(outcome.rows)
    assert outcome.rows[-1].startswith("Refused with BAD_DATA by Model_addOperation: operation 0")
    assert nnapi("inspect", refused, "--json").json["refusal"]["code"] == "BAD_DATA"
    assert "Refused: Model_addOperation" in nnapi("inspect", refused, "--dot").out
    for command in ("run", "compare", "bench"):
        assert "was refused, so it cannot run: Model_addOperation" in nnapi(command, refused).error


def test_the_drawing_has_the_partitions_and_the_edges(nnapi, save, mixed):
    rows = nnapi("inspect", save(mixed), "--dot").rows
    titles = [row.split('"')[1] for row in rows if row.startswith('label="partition')]
    assert titles == [
        "partition 0: nnapi-cpu",
        "partition 1: nnapi-reference",
        "partition 2: nnapi-cpu",
    ]
    edges = {row.partition(" [")[0].replace("m0_", "") for row in rows if "->" in row}
    assert edges == {
        "in0 -> op0",
        "in1 -> op0",
        "op0 -> op1",
        "op1 -> op2",
        "op2 -> out0",
        "op1 -> out1",
    }


def test_names_from_a_file_stay_text(nnapi, mixed, monkeypatch):
    file = ModelFile.of(mixed._file.graph, [AWKWARD, "b"], ["../up", "../up"])
    monkeypatch.setattr(inspection, "recognize", lambda path, signature: file)
    assert r'a"]; x [label="\N &amp;\x1b[31m\n[bold]' in nnapi("inspect", "m").out
    drawn = r'[label="a\"]; x [label=\"\\N &amp;amp;\\x1b[31m\\n[bold]\nfloat32 [1,4]",'
    assert drawn in nnapi("inspect", "m", "--dot").out
    assert nnapi("inspect", "m", "--json").json["inputs"][0]["name"] == AWKWARD

    monkeypatch.setattr(run, "open_runnable", lambda options: file)
    np.save("x.npy", np.zeros((1, 4), np.float32))
    assert nnapi("run", "m", "x.npy", "x.npy", "-o", "out.npz").status == 0
    assert zipfile.ZipFile("out.npz").namelist() == ["arr_0.npy", "arr_1.npy"]


def test_several_files_go_on_past_one_that_is_missing(nnapi, save, mixed, loop):
    files = [save(mixed, name="a.nnapi").name, "gone", "--json", save(loop, name="b.nnapi").name]
    outcome = nnapi("inspect", *files)
    assert (outcome.status, outcome.err) == (1, "nnapi-py: gone: No such file or directory\n")
    assert [report["file"] for report in outcome.json] == ["a.nnapi", "b.nnapi"]
    assert nnapi("inspect", "a.nnapi", "b.nnapi", "--dot").status == 2


def test_it_counts_by_type_and_says_if_a_level_is_too_old(nnapi, save, mixed):
    rows = nnapi("inspect", save(mixed), "--android", 9).rows
    assert {"SUB 1", "TOPK_V2 1", "ADD 1"} <= set(rows)
    assert rows[-1] == "Android 9 (feature level 2) refuses it."
    assert not any("refuses" in row for row in nnapi("inspect", "model.nnapi", "--level", 3).rows)


def test_the_drawing_has_shapes_and_parameters(nnapi, save):
    b = Builder()
    x = b.add(Op.MUL, b.input(np.float32, (1, 4)), np.ones(4, np.float32), activation="RELU6")
    drawn = nnapi("inspect", save(b.finish(b.add(Op.RESHAPE, x, [2, 2]))), "--dot").out
    assert r" [4]\nactivation=RELU6" in drawn
    assert r'"1 RESHAPE\nshape=[2, 2]"' in drawn
    assert 'm0_op0 -> m0_op1 [label=" float32 [1,4]"]' in drawn
