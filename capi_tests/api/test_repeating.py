"""Calls with the same dtypes and shapes take a shortcut, which nothing but their speed shows."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import nnapi_py
from capi_tests.api.test_calling import A, difference_model
from capi_tests.formats.test_state import two_signatures
from nnapi_py.runtime.execution import Execution


def test_a_repeated_call_skips_the_executions_checks(monkeypatch):
    subtract = difference_model().compile()
    subtract(b=A, a=A)
    monkeypatch.delattr(Execution, "compute")
    assert_array_equal(subtract(3 * A, A)[0], 2 * A)
    assert_array_equal(subtract(b=A, a=4 * A)[0], 3 * A)
    assert_array_equal(subtract(a=A.tolist(), b=2 * A)[0], -A)


@pytest.mark.parametrize("wrong", [A.astype(np.int32), A[0], A[:1]])
def test_other_arrays_are_still_refused(wrong):
    subtract = difference_model().compile()
    subtract(A, A)
    with pytest.raises(nnapi_py.NnapiError, match="input 'b'"):
        subtract(A, wrong)
    assert_array_equal(subtract(2 * A, A)[0], A)


def test_state_follows_any_order_of_signatures_and_resets(tmp_path):
    (tmp_path / "model.tflite").write_bytes(two_signatures())
    add = nnapi_py.load(tmp_path / "model.tflite", "add").compile()
    difference, random = add.signature("difference"), np.random.default_rng(0)
    total, kept = np.float32([1, 2]), []
    for action in random.choice(["add", "difference", "reset"], 200, p=[0.6, 0.3, 0.1]):
        x = random.integers(9, size=2).astype(np.float32)
        if action == "add":
            total = total + x
            kept.append((add(x)[0], total))
        elif action == "difference":
            kept.append((difference(a=2 * x, b=x)[0], total + x))
        else:
            add.reset()
            total = np.float32([1, 2])
    assert_array_equal(*zip(*kept, strict=True))
