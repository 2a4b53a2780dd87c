import json
from pathlib import Path

import numpy as np
import pytest

from nnapi_py import Builder, Op


def test_the_profile_covers_each_operation_on_its_device(nnapi, save, mixed):
    report = nnapi("bench", save(mixed), "--runs", 30, "--json").json
    latency = report["latency_ms"]
    assert (report["runs"], list(latency)) == (30, ["min", "p50", "p90", "p99", "max"])
    assert list(latency.values()) == sorted(latency.values())
    covered = [
        (op["type"], step["device"]) for step in report["steps"] for op in step["operations"]
    ]
    assert covered == [("SUB", "nnapi-cpu"), ("TOPK_V2", "nnapi-reference"), ("ADD", "nnapi-cpu")]


def test_the_steps_of_a_trace_nest_in_their_runs(nnapi, save, mixed):
    outcome = nnapi("bench", save(mixed), "--runs", 3, "--trace", "trace.json")
    assert "Latency of 3 runs" in outcome.rows
    assert outcome.err == ""
    events = json.loads(Path("trace.json").read_text())["traceEvents"]
    slices = [event for event in events if event["ph"] == "X"]
    assert sum(event["name"] == "compute" for event in slices) == 3
    assert sum(event["args"].get("operations") == "1 TOPK_V2" for event in slices) == 3
    run_end = step_end = 0
    for event in slices:
        start, end = round(event["ts"] * 1000), round((event["ts"] + event["dur"]) * 1000)
        if event["name"] == "compute":
            assert start >= run_end
            run_end, step_end = end, start
        else:
            assert step_end <= start <= end <= run_end
            step_end = end


def test_it_looks_inside_a_loop(nnapi, save, loop):
    report = nnapi("bench", save(loop, [np.float32([3])]), "--runs", 2, "--json").json
    assert report["inputs"] == "the capture's inputs"
    assert [(step["name"], step["device"]) for step in report["steps"]] == [("WHILE", "nnapi-cpu")]
    (step,) = report["steps"]
    inside = [
        (each["role"], each["model"], {op["type"] for s in each["steps"] for op in s["operations"]})
        for each in step["inside"]
    ]
    assert inside == [("condition", 1, {"LESS"}), ("body", 2, {"MUL"})]
    assert {"LESS", "MUL"} <= report["types_ms"].keys()
    assert sum(report["types_ms"].values()) == pytest.approx(step["median_ms"])
    rows = nnapi("bench", "model.nnapi", "--runs", 2).rows
    assert "Inside 0 WHILE: one run of its body model" in rows
    assert any(row.endswith("% 2:0 MUL") for row in rows)


def test_a_loop_whose_body_is_not_timed_is_not_put_down_to_its_condition(nnapi, save):
    b = Builder()
    condition = b.finish(b.add(Op.LESS, b.input(np.int32, (1,)), 3))
    b = Builder()
    place = b.add(Op.SUB, b.input(np.int32, (1,)), 1)  # From a zero, this is out of range.
    body = b.finish(b.add(Op.GATHER, np.int32([2, 3]), 0, place))
    b = Builder()
    model = b.finish(b.add(Op.WHILE, condition, body, b.input(np.int32, (1,))))
    report = nnapi("bench", save(model, [np.int32([1])]), "--runs", 1, "--json").json
    assert "fails on zeros" in report["steps"][0]["inside"][1]["problem"]
    assert list(report["types_ms"]) == ["WHILE"]


def test_it_leads_with_the_latency_and_what_it_depends_on(nnapi, save, mixed, monkeypatch):
    monkeypatch.setenv("NNAPI_PY_THREADS", "1")
    monkeypatch.setenv("NNAPI_PY_ISA", "portable")
    options = [save(mixed), "--runs", 2, "--threads", 3, "--warmup", 7]
    _, latency, memory, *_ = nnapi("bench", *options).rows
    assert latency.startswith("Median latency: ")
    assert latency.endswith(" on nnapi-cpu (portable, 3 threads) and nnapi-reference")
    assert memory.startswith("Peak memory: ")
    report = nnapi("bench", *options, "--json").json
    assert (report["instruction_set"], report["threads"], report["warmup_runs"]) == (
        "portable",
        3,
        7,
    )
    assert report["peak_memory_bytes"] > report["model_memory_bytes"] >= 0
    alone = nnapi("bench", *options, "--device", "nnapi-reference", "--json").json
    assert (alone["instruction_set"], alone["threads"]) == (None, None)


def test_a_fused_step_counts_for_its_layer(nnapi, save):
    b = Builder()
    x = b.input(np.float32, (1, 8))
    for _ in range(2):
        x = b.add(Op.FULLY_CONNECTED, x, np.eye(8, dtype=np.float32), np.zeros(8, np.float32))
        x = b.add(Op.RELU, x)
    report = nnapi("bench", save(b.finish(x)), "--runs", 2, "--warmup", 0, "--json").json
    layers = sum(step["median_ms"] for step in report["steps"] if step["operations"])
    named = {name: spent for name, spent in report["types_ms"].items() if name[0] != "("}
    assert named == {"FULLY_CONNECTED": pytest.approx(layers)}
