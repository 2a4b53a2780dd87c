"""What `inspect` says of a .tflite file and TFLite's NNAPI delegate."""

import sys
from pathlib import Path

import numpy as np
import pytest

from benchmarks.tflite_writer import Net
from capi_tests.formats.delegate.samples import SAMPLES

SHAPE = (2, 4)


@pytest.fixture
def inspect(nnapi):
    def run(content, *options):
        Path("m.tflite").write_bytes(content)
        return nnapi("inspect", "m.tflite", *options)

    return run


def step(net, name, *inputs):
    return net.op(name, list(inputs), net.tensor("f4", SHAPE))


def chain(names, halves=False):
    """The delegate has no SQUARE. Each ADD has weights."""
    net = Net()
    x = net.input("f4", SHAPE)
    for name in names.split():
        more = [np.ones(SHAPE, "f2" if halves else "f4")] * (name == "ADD")
        x = step(net, name, x, *(step(net, "DEQUANTIZE", w) if halves else w for w in more))
    return net.file(x)


def counts(outcome):
    found = outcome.json["delegate"]
    return found["operators"], found["delegated"], found["partitions"]


def test_it_says_why_and_what_to_change(inspect):
    content = SAMPLES["RESIZE_BILINEAR f4 halfPixelCenters 8"]()
    rows = inspect(content, "--android", 10).rows
    assert "0 RESIZE_BILINEAR v1 [1,4,4,4] [2] float32 [1,8,8,4] t1 refused" in rows
    why, advice = rows[rows.index("RESIZE_BILINEAR (operator 0)") + 1 :][:2]
    assert why == (
        "Why: it has half_pixel_centers set; the delegate takes it from feature level 4 "
        "(Android 11)."
    )
    assert advice.startswith("Try: resize with")
    assert "It takes 1 of 1 operator, in 1 partition." in inspect(content, "--android", 11).rows


def test_a_version_is_explained_by_its_feature(inspect):
    net = Net()
    inputs = [net.input("f4", SHAPE), net.constant(np.ones((4, 4), "i1"), 0.5), [0.0] * 4]
    y = net.op("FULLY_CONNECTED", inputs, net.tensor("f4", SHAPE), FullyConnected={})
    net.model.operatorCodes[0].version = 9
    (operator,) = inspect(net.file(y), "--json").json["operators"]
    assert (operator["version"], operator["outputs"][0]["name"]) == (9, "t2")
    (refusal,) = operator["refusals"]
    assert refusal["why"].startswith(
        "it is version 9, and the delegate takes up to 5; it has quant"
    )


def test_only_the_largest_partitions_are_kept_by_default(inspect):
    content = chain("RELU RELU SQUARE RELU SQUARE RELU RELU RELU SQUARE RELU RELU")
    outcome = inspect(content, "--json")
    assert counts(outcome) == (11, 8, 4)
    assert outcome.json["delegate"]["by_default"] == {"delegated": 7, "partitions": 3}
    assert not outcome.json["operators"][3]["within_default_limit"]
    limit = "By default it keeps only the 3 largest partitions: 7 of 11 operators."
    assert limit in inspect(content).rows


def test_independent_operators_share_a_partition(inspect):
    net = Net()
    x = net.input("f4", SHAPE)
    outputs = [step(net, name, x) for name in ("RELU", "SQUARE", "TANH")]
    assert counts(inspect(net.file(*outputs), "--json")) == (3, 2, 1)


def test_float16_weights(inspect):
    assert counts(inspect(chain("ADD RELU ADD", True), "--json")) == (5, 5, 1)
    assert counts(inspect(chain("ADD SQUARE ADD", True), "--json")) == (5, 2, 2)
    outcome = inspect(chain("ADD SQUARE " * 4, True))
    assert "TFLite then fails to prepare operator 10 (ADD)" in outcome.out
    Path("adder.toml").write_text('[[device]]\nname = "adder"\noperations = ["ADD"]')
    assert counts(inspect(chain("ADD RELU ADD"), "--json", "--phone", "adder.toml")) == (3, 2, 2)
    outcome = inspect(chain("ADD RELU ADD", True), "--phone", "adder.toml")
    assert "Why: adder refuses it: it has no RELU." in outcome.rows
    assert "with float16 weights the delegate then gives up the whole subgraph" in outcome.out


def test_a_dynamic_tensor_stops_the_delegate(inspect):
    def reshaped(through):
        net = Net()
        x = step(net, "RELU", net.input("f4", SHAPE))
        sizes = net.op("SHAPE", [x], net.tensor("i4", (2,)), Shape={"outType": 2})
        sizes = net.op(through, [sizes, [1, 1]], net.tensor("i4", (2,)))
        return net.file(step(net, "RESHAPE", x, sizes))

    assert counts(inspect(reshaped("MUL"), "--json")) == (4, 2, 2)  # TFLite computes this early.
    assert counts(inspect(reshaped("MAXIMUM"), "--json")) == (4, 0, 0)
    rows = inspect(reshaped("MAXIMUM")).rows
    assert "Why: its output's shape depends on input 1, which is computed." in rows
    assert rows[-1].startswith("It cannot be applied: operator 3 (RESHAPE) makes a dynamic tensor")


def test_what_nnapi_refuses_stops_the_delegate(inspect):
    rows = inspect(SAMPLES["SQUEEZE i1"](), "--level", 3).rows
    assert "What NNAPI refuses to build" in rows
    assert rows[-1].endswith("NNAPI refuses what the delegate builds for operator 0 (SQUEEZE).")


def test_a_file_that_cannot_be_imported_is_still_explained(inspect):
    net = Net()
    x = step(net, "RELU", net.input("f4", SHAPE))
    content = net.file(net.op('My"\x1bOp', [x], net.tensor("f4", SHAPE), custom=b"?"))
    outcome = inspect(content)
    assert {"nnapi-py cannot run this file", "Why: it is a custom operator."} <= set(outcome.rows)
    assert "\x1b" not in outcome.out
    assert counts(outcome := inspect(content, "--json")) == (2, 1, 1)
    assert "1 operator cannot be run" in outcome.json["refusal"]["message"]
    drawn = inspect(content, "--dot").out
    assert r'"1 My\"\\x1bOp v1\nit is a custom operator"' in drawn
    assert 'label="partition 0: NNAPI"' in drawn
    assert "truncated or damaged" in inspect(content[:200]).error


def test_it_fits_a_terminal(inspect, monkeypatch):
    net = Net()
    x = net.input("f4", SHAPE, name="in/" * 50)
    content = net.file(net.op("SQUARE", [x], net.tensor("f4", SHAPE, name="out/" * 50)))
    monkeypatch.setattr(type(sys.stdout), "isatty", lambda _: True)
    monkeypatch.setenv("COLUMNS", "60")
    monkeypatch.setenv("TTY_COMPATIBLE", "0")
    outcome = inspect(content)
    assert max(map(len, outcome.out.splitlines())) <= 60
    assert any(
        row.startswith("0 SQUARE v1 float32 [2,4] out/") and row.endswith("… refused")
        for row in outcome.rows
    )


def test_a_narrow_terminal_loses_no_digit(inspect, monkeypatch):
    net, shape = Net(), (7, 77, 7, 77)
    x = net.input("f4", shape, name="x")
    content = net.file(net.op("HARD_SWISH", [x], net.tensor("f4", shape, name="y")))
    monkeypatch.setattr(type(sys.stdout), "isatty", lambda _: True)
    monkeypatch.setenv("COLUMNS", "40")
    monkeypatch.setenv("TTY_COMPATIBLE", "0")
    printed = inspect(content, "--level", 4).out
    operators = printed[printed.index("Operators\n") : printed.index("Operators by type")]
    assert operators.count("7") == 6
    assert operators.splitlines()[3].split()[0] == "0"
    assert max(map(len, operators.splitlines())) <= 40


def test_android_s_versions_are_not_levels(inspect):
    assert inspect(chain("RELU"), "--level", 10).err.endswith("; Android 10 has level 3\n")
    for version, level in [("8.1", 1), ("9.0", 2), ("12", 5), ("15", 8)]:
        report = inspect(chain("RELU"), "--android", version, "--json").json
        assert report["delegate"]["feature_level"] == level
