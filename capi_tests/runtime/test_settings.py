import ctypes
import os
import subprocess
import sys

import numpy as np
import pytest

from capi_tests.harness import (
    REFERENCE,
    ask,
    devices,
    function,
    output,
    refusal,
    refused,
    run,
    tensor,
)
from capi_tests.runtime.processes import ROOT, printed_by
from nnapi_py import settings
from nnapi_py.ir.enums import Op, Result, Type


@pytest.mark.parametrize(("level", "lines"), [("off", 0), ("error", 1), ("", 2), ("INFO", 3)])
def test_the_log_level(monkeypatch, capfd, level, lines):
    monkeypatch.setenv("NNAPI_PY_LOG", level)
    assert "declared as [2]" in refusal(Op.NEG, [tensor([1.0])], output(dims=[2])).message
    assert len(capfd.readouterr().err.splitlines()) == lines


@pytest.mark.parametrize("setting", [s.name for s in settings.ALL if s is not settings.CAPTURE])
def test_a_bad_value_is_reported(client, monkeypatch, capfd, setting):
    monkeypatch.setenv(setting, "sometimes")
    assert refused(client.model).code is Result.BAD_DATA
    assert f"{setting} is 'sometimes'; it must be" in capfd.readouterr().err


def test_every_setting_is_in_the_docs():
    page = (ROOT / "docs" / "settings.md").read_text()
    assert [s.name for s in settings.ALL if f"| `{s.name}` |" not in page] == []


@pytest.mark.parametrize("level", ["3", "29"])
def test_an_older_level_is_reported_and_enforced(monkeypatch, level):
    monkeypatch.setenv("NNAPI_PY_FEATURE_LEVEL", level)
    assert function("getRuntimeFeatureLevel")() == 29
    assert ask("Device_getFeatureLevel", ctypes.c_int64, devices()[REFERENCE]) == 29
    assert run(Op.NEG, [tensor([1.0])], output()).tolist() == [-1]
    error = refusal(Op.HARD_SWISH, [tensor([1.0])], output())
    assert (error.call, error.code) == ("Model_addOperation", Result.BAD_DATA)
    assert "HARD_SWISH needs feature level 4 (Android 11)" in error.message
    error = refusal(Op.ADD, [tensor([1]), tensor([1]), 0], output(Type.TENSOR_INT32))
    assert "TENSOR_INT32 needs feature level 4" in error.message
    assert refusal(Op.RELU, [tensor(np.int8([1]), scale=1)], output()).call == "Model_addOperand"


def codes_of_three_creates(**environment):
    program = (
        "import ctypes; from nnapi_py.native import lib; model = ctypes.c_void_p();"
        "print([lib.ANeuralNetworksModel_create(model) for _ in range(3)])"
    )
    done = subprocess.run(
        [sys.executable, "-c", program],
        env=os.environ | environment,
        capture_output=True,
        text=True,
    )
    return done.stdout.strip(), done.stderr


@pytest.mark.parametrize(
    ("value", "codes", "words"),
    [
        ("Model_create:OP_FAILED", "[5, 5, 5]", "as NNAPI_PY_FAIL asks"),
        ("Model_finish:4, ANeuralNetworksModel_create@2=14", "[0, 14, 0]", "DEAD_OBJECT"),
        ("Model_craete:OP_FAILED", "[4, 4, 4]", "names 'Model_craete'"),
        ("Model_free:OP_FAILED", "[4, 4, 4]", "returns a result code"),
    ],
)
def test_a_chosen_call_fails(value, codes, words):
    printed, logged = codes_of_three_creates(NNAPI_PY_FAIL=value)
    assert printed == codes
    assert words in logged


def test_a_forced_failure_keeps_the_promises_of_a_real_one():
    program = """
with Client() as client:
    burst, descriptor = ctypes.c_void_p(1), ctypes.c_int(1)
    compilation = chain(client, 100, 100_000).compile(REFERENCE)
    refused(call, "Burst_create", compilation.handle, ctypes.byref(burst))
    execution = compilation.execution().bind()
    event = client.create("Execution_startCompute", execution.handle, kind="Event")
    refused(call, "Event_getSyncFenceFd", event, ctypes.byref(descriptor))
    refused(call, "Event_wait", event)
    print(burst.value, descriptor.value, execution.results()[0][-1])
"""
    failures = "Burst_create:5,Event_getSyncFenceFd:5,Event_wait:5"
    assert printed_by(program, NNAPI_PY_FAIL=failures) == ["None", "-1", "100.0"]
