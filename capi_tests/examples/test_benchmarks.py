"""The benchmark's check of what it times can fail. No timing is asserted."""

import json

import numpy as np
import pytest

from benchmarks import latency, processes
from benchmarks.checking import WrongOutputError, check_outputs
from benchmarks.command import main
from benchmarks.engines import Nnapi
from benchmarks.workloads import Workloads, multiply_adds
from nnapi_py.formats.loading import load


@pytest.mark.parametrize(
    ("back_ends", "zero_point", "near", "wrong"),
    [
        (np.float32([[1, -2]]), 0, [1.0001, -2], [1.01, -2]),
        (np.float32([[1, -2]]), 0, [1, -2], [1, np.nan]),
        (np.float32([[1, 1]]), 0, [1, 1], [1]),
        (np.int8([[-128, -100]]), -128, [-127, -100], [-100, -128]),
        (np.uint8([[0, 200, 0]] * 2), 0, [0, 199, 0], [0, 198, 0]),
        (np.uint8([[0, 200, 0], [0, 196, 0]]), 0, [0, 205, 0], [0, 208, 0]),
        (np.int64([[0] * 90 + [15] * 10, [0] * 91 + [15] * 9]), 0, [0] * 92 + [15] * 8, [0] * 100),
    ],
)
def test_the_limit_follows_the_gap_between_back_ends(back_ends, zero_point, near, wrong):
    expected = back_ends[:, None]
    check_outputs("net", [np.array(near, back_ends.dtype)], expected, [zero_point])
    with pytest.raises(WrongOutputError, match=r"net (is off by|gives)"):
        check_outputs("net", [np.array(wrong, back_ends.dtype)], expected, [zero_point])


@pytest.fixture(scope="module")
def work(tmp_path_factory):
    pytest.importorskip("ai_edge_litert", reason="LiteRT is not installed")
    return tmp_path_factory.mktemp("benchmarks")


def test_a_row_runs_on_a_generated_network(work, capsys):
    arguments = ["--models", work, "--work", work, "--json", work / "results.json"]
    selection = ["--rows", "others", "one-thread", "--only", "squeezenet_int8", "--seconds", 0]
    assert main([*map(str, arguments + selection)]) == 0
    rows = json.loads((work / "results.json").read_text())["rows"]
    assert [race["model"] for race in rows["others"]["races"]] == ["squeezenet_int8"]
    assert "Not measured: --only matches none of" in capsys.readouterr().out


@pytest.mark.parametrize("name", ["vision_transformer_w8", "lstm_float", "gru_w8"])
def test_generated_sequence_models_give_litert_s_answers(work, name):
    assert latency.race_file(Workloads(work, work, ("*",), 0), name).difference < 0.1


def test_an_engine_that_stops_computing_is_caught(work, monkeypatch):
    calls = [Nnapi.run]
    monkeypatch.setattr(Nnapi, "run", lambda self: calls.pop()(self) if calls else None)
    with pytest.raises(WrongOutputError, match="squeezenet_int8 is off by"):
        latency.races(Workloads(work, work, ("*",), 0), ("squeezenet_int8",))


def test_the_c_host_builds_and_gives_the_right_output(work):
    figures = processes.Host(Workloads(work, work, ("*",), 0), "one_add").ours("first")
    assert set(figures) == {"compile", "first_result", "megabytes"}


def test_multiply_adds(shared_models):
    graph = load(shared_models / "mobilenet_v2_1.0_224_float.tflite").graph
    # The MobileNetV2 paper gives 300 million.
    assert multiply_adds(graph) == {"float": pytest.approx(300e6, rel=0.005), "int8": 0}
