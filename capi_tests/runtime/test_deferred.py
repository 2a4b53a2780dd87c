"""Operations after one whose shape depends on data."""

import numpy as np
import pytest

from capi_tests.devices.cpu.graphs import Case
from nnapi_py.ir.enums import Op
from nnapi_py.ir.errors import NnapiError
from nnapi_py.runtime import deferred


@pytest.fixture
def layer(monkeypatch):
    """Runs a dense layer on a slice of the given size, and lists the pipelines that it compiles."""
    case, pipelines, make = Case(), [], deferred.Deferred._pipeline
    x, weights, bias = case.normal(400, 64), case.normal(40, 64), case.normal(40)
    rows = case.add(Op.SLICE, case.given(x), [0, 0], case.given(np.zeros(2, np.int32)))
    result = case.add(Op.FULLY_CONNECTED, rows, case.constant(weights), case.constant(bias), 0)
    runner = case.runner(None, result)
    monkeypatch.setattr(
        deferred.Deferred, "_pipeline", lambda *args: pipelines.append(make(*args)) or pipelines[-1]
    )

    def run(count, width=64):
        (found,) = runner.run([x, np.array([count, width], np.int32)])
        np.testing.assert_allclose(found, x[:count] @ weights.T + bias, atol=1e-4)
        return pipelines[-1] and [stage.device.name for stage in pipelines[-1].stages]

    return run


def test_they_run_on_the_device_once_a_shape_recurs_or_is_large(layer):
    assert [layer(3), layer(3), layer(300), layer(3)] == [None, *[["nnapi-cpu"]] * 3]


def test_a_shape_that_does_not_fit_fails_the_run(layer):
    for _ in range(2):
        with pytest.raises(NnapiError, match=r"operation 1 \(FULLY_CONNECTED\)"):
            layer(3, 63)
    assert layer(2) is None
