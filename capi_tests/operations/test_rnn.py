import math

import numpy as np
import pytest
from numpy.testing import assert_allclose

from capi_tests.harness import omitted, output, refused, run, tensor
from capi_tests.operations.common import assert_fails
from nnapi_py.ir.enums import Op, Type

STEPS = [[[1.0], [2.0], [3.0]]]


def outputs(count):
    return [output() for _ in range(count)]


def unit(weight, recurrent_weight, bias, state):
    """A layer of one unit, for one batch."""
    return [tensor(np.float32(v)) for v in ([[weight]], [[recurrent_weight]], [bias], [[state]])]


def step(activation=0, dtype=np.float32, bias=(0.5, -1)):
    values = [[1, 2]], [[1, 2], [-1, 0]], [[0, 1], [1, 0]], bias, [[-1, 2]]
    return [*(tensor(dtype(value)) for value in values), activation]


@pytest.mark.parametrize(
    ("activation", "expected"),
    [
        (0, [7.5, -3]),
        (1, [7.5, 0]),
        (2, [1, -1]),
        (3, [6, 0]),
        (4, [math.tanh(7.5), math.tanh(-3)]),
        (6, [1 / (1 + math.exp(-7.5)), 1 / (1 + math.exp(3))]),
    ],
)
def test_rnn_step(activation, expected):
    assert_allclose(run(Op.RNN, step(activation), outputs(2)), [[expected]] * 2, rtol=1e-6)


def test_rnn_step_in_float16():
    halves = [output(Type.TENSOR_FLOAT16) for _ in range(2)]
    assert run(Op.RNN, step(dtype=np.float16), halves)[1].tolist() == [[7.5, -3]]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"activation": 5}, "(activation) is 5; it must be 0 (NONE)"),
        ({"bias": [1.0]}, "(bias) has shape [1]; it must be [2], as [units]"),
    ],
)
def test_bad_steps_fail(change, message):
    assert_fails(Op.RNN, step(**change), outputs(2), message)


@pytest.mark.parametrize(("time_major", "shape"), [(0, (1, 3, 1)), (1, (3, 1, 1))])
def test_sequence_carries_its_state(time_major, shape):
    operands = [tensor(np.reshape(STEPS, shape)), *unit(1, 2, 1, 1), 0, time_major]
    sequence, state = run(Op.UNIDIRECTIONAL_SEQUENCE_RNN, operands, outputs(2))
    assert (sequence.shape, sequence.ravel().tolist(), state.item()) == (shape, [4, 11, 26], 26)
    assert_allclose(run(Op.UNIDIRECTIONAL_SEQUENCE_RNN, operands, output()), sequence)


def test_time_major_is_0_or_1():
    operands = [tensor(STEPS), *unit(1, 2, 1, 1), 0, 2]
    assert_fails(Op.UNIDIRECTIONAL_SEQUENCE_RNN, operands, output(), "(time_major) is 2")


def both_ways(aux=None, aux_weights=(None, None), merge=False):
    extras = [omitted() if value is None else tensor(value) for value in (aux, *aux_weights)]
    return [tensor(STEPS), *unit(1, 2, 1, 1), *unit(1, 1, 0, 0), *extras, 0, False, merge]


AUX = [[[10.0], [20.0], [30.0]]]


@pytest.mark.parametrize(
    ("linking", "forward", "backward"),
    [
        ({}, [4, 11, 26], [6, 5, 3]),
        ({"aux": AUX}, [4, 11, 26], [60, 50, 30]),
        ({"aux": AUX, "aux_weights": ([[1.0]], [[-1.0]])}, [14, 51, 136], [-54, -45, -27]),
    ],
)
@pytest.mark.parametrize("states", [0, 2])
def test_both_directions(linking, forward, backward, states):
    last = [[forward[-1]], [backward[0]]][:states]
    apart = run(Op.BIDIRECTIONAL_SEQUENCE_RNN, both_ways(**linking), outputs(2 + states))
    assert [result.ravel().tolist() for result in apart] == [forward, backward, *last]
    operands = both_ways(**linking, merge=True)
    merged, *rest = run(Op.BIDIRECTIONAL_SEQUENCE_RNN, operands, outputs(1 + states))
    assert merged[0].T.tolist() == [forward, backward]
    assert [result.ravel().tolist() for result in rest] == last


def test_merging_may_leave_a_backward_output_unused():
    merged, _ = run(Op.BIDIRECTIONAL_SEQUENCE_RNN, both_ways(merge=True), outputs(2))
    assert merged.tolist() == [[[4, 6], [11, 5], [26, 3]]]


@pytest.mark.parametrize(
    ("change", "count", "message"),
    [
        ({}, 1, "(merge_outputs) is false"),
        ({"aux_weights": ([[1.0]], [[1.0]])}, 2, "(aux_input) is omitted"),
        ({"aux": AUX, "aux_weights": ([[1.0]], None)}, 2, "(backward_aux_weights) is omitted"),
        ({"aux": [[[1.0]]]}, 2, "(aux_input) has shape [1,1,1]; it must be [1,3,1]"),
        ({"aux": np.ones((1, 3, 2))}, 2, "(backward_weights) has shape [1,1]; it must be [1,2]"),
    ],
)
def test_bad_links_fail(change, count, message):
    assert_fails(Op.BIDIRECTIONAL_SEQUENCE_RNN, both_ways(**change), outputs(count), message)


def svdf(rank=1, bias=None, state=(1.0, 2, 99, 3, 4, 99), activation=0):
    weights = [tensor([[1.0, 1], [1, -1]]), tensor([[1.0, 10, 100], [1, 1, 20]])]
    bias = omitted() if bias is None else tensor(bias)
    return [tensor([[2.0, 3]]), *weights, bias, tensor([state]), rank, activation]


@pytest.mark.parametrize(
    ("change", "expected"),
    [({}, [521, -13]), ({"activation": 1}, [521, 0]), ({"rank": 2, "bias": [0.5]}, [508.5])],
)
def test_svdf_pushes_a_frame_and_filters_over_time(change, expected):
    state, result = run(Op.SVDF, svdf(**change), outputs(2))
    assert (state.tolist(), result.tolist()) == ([[2, 5, 0, 4, -1, 0]], [expected])


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"rank": 0}, "(rank) is 0"),
        ({"rank": 3}, "(rank) is 3; it must divide the 2 filters"),
        ({"state": [0.0] * 4}, "(state) has shape [1,4]; it must be [1,6]"),
        ({"rank": 2, "bias": [0.0, 0.0]}, "(bias) has shape [2]; it must be [1]"),
    ],
)
def test_bad_svdf_fails(change, message):
    assert_fails(Op.SVDF, svdf(**change), outputs(2), message)


@pytest.mark.parametrize(("change", "count"), [({"aux": AUX}, 2), ({}, 4)])
def test_parallel_linking_and_state_outputs_need_level_4(client, monkeypatch, change, count):
    def finish(operands, count):
        client.model().operation(Op.BIDIRECTIONAL_SEQUENCE_RNN, operands, outputs(count)).finish()

    monkeypatch.setenv("NNAPI_PY_FEATURE_LEVEL", "3")
    finish(both_ways(AUX, ([[1.0]], [[1.0]])), 2)
    assert "level 4" in refused(finish, both_ways(**change), count).message
