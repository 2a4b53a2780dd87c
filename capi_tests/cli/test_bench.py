import json
from pathlib import Path

import numpy as np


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


def test_a_loop_is_one_step(nnapi, save, loop):
    report = nnapi("bench", save(loop, [np.float32([3])]), "--runs", 2, "--json").json
    assert report["inputs"] == "the capture's inputs"
    assert [(step["name"], step["device"]) for step in report["steps"]] == [("WHILE", "nnapi-cpu")]
