"""Loops in executions that the front library repeats. capi/hosts/serving.c has the other rules."""

import numpy as np
import pytest

from capi_tests.harness import call, refused
from capi_tests.runtime.samples import counting_loop
from nnapi_py.ir.enums import Result
from nnapi_py.runtime.execution import Execution


def test_a_repeated_loop_keeps_its_timeout_and_its_message(client):
    execution = counting_loop(client, 10.0).compile().execution()
    call("Execution_setReusable", execution.handle, True)
    call("Execution_setLoopTimeout", execution.handle, 100_000_000)
    start = np.float32([-np.inf])
    execution.bind(start)
    in_python = refused(call, "Execution_compute", execution.handle)
    start[0] = 0
    call("Execution_compute", execution.handle)

    with pytest.MonkeyPatch.context() as patch:
        patch.delattr(Execution, "_work")
        start[0] = 0.5
        call("Execution_compute", execution.handle)
        assert execution.results()[0].tolist() == [10.5]
        start[0] = -np.inf
        served = refused(call, "Execution_compute", execution.handle)
    assert (served.code, served.message) == (Result.MISSED_DEADLINE_TRANSIENT, in_python.message)
    assert "after 0.1 s" in served.message
