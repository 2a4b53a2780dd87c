"""The benchmark's check of what it times can fail. No timing is asserted."""

import json

import numpy as np
import pytest

from benchmarks import latency
from benchmarks.checking import WrongOutputError, check_outputs
from benchmarks.command import main
from benchmarks.engines import Nnapi
from benchmarks.workloads import Workloads, multiply_adds
from nnapi_py.formats.loading import load


@pytest.mark.parametrize(
    ("expected", "zero_point", "near", "wrong"),
    [
        (np.float32([1, -2]), 0, [1.0001, -2], [1.01, -2]),
        (np.float32([1, -2]), 0, [1, -2], [1, np.nan]),
        (np.uint8([0, 9, 0]), 0, [0, 8, 0], [0, 0, 0]),
        (np.int8([-128, -100]), -128, [-127, -100], [-100, -128]),
        (np.int64([0] * 90 + [15] * 10), 0, [0] * 91 + [15] * 9, [0] * 100),
        (np.float32([1, 1]), 0, [1, 1], [1]),
    ],
)
def test_the_output_check(expected, zero_point, near, wrong):
    check_outputs("net", [np.array(near, expected.dtype)], [expected], [zero_point])
    with pytest.raises(WrongOutputError, match="output 0 of net is"):
        check_outputs("net", [np.array(wrong, expected.dtype)], [expected], [zero_point])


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


def test_an_engine_that_stops_computing_is_caught(work, monkeypatch):
    calls = [Nnapi.run]
    monkeypatch.setattr(Nnapi, "run", lambda self: calls.pop()(self) if calls else None)
    with pytest.raises(WrongOutputError, match="squeezenet_int8 is off by"):
        latency.races(Workloads(work, work, ("*",), 0), ("squeezenet_int8",))


def test_multiply_adds(shared_models):
    graph = load(shared_models / "mobilenet_v2_1.0_224_float.tflite").graph
    # The MobileNetV2 paper gives 300 million.
    assert multiply_adds(graph) == {"float": pytest.approx(300e6, rel=0.005), "int8": 0}
