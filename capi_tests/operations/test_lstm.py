import itertools
import math

import numpy as np
import pytest
from numpy.testing import assert_allclose

from capi_tests.harness import omitted, output, run, tensor
from capi_tests.operations.cells import (
    AUX_WEIGHTS,
    BATCHES,
    INPUTS,
    NORMS,
    STATES,
    UNITS,
    WEIGHTS,
    logistic,
    random_cell,
    sequence_by_hand,
)
from capi_tests.operations.common import assert_fails
from nnapi_py.ir.enums import Op, Type

TANH = 4
STEPS, AUX_STEPS = np.random.default_rng(1).uniform(-1, 1, (2, 3, BATCHES, INPUTS))
FEATURES = ("cifg", "peephole", "projection", "norm")
VARIANTS = [dict(zip(FEATURES, on, strict=True)) for on in itertools.product((0, 1), repeat=4)]


def pick(cell, names):
    return [tensor(cell[name]) if name in cell else omitted() for name in names]


def outputs(count):
    return [output() for _ in range(count)]


def one_step(cell, activation=TANH, clips=(0.0, 0.0)):
    return [tensor(STEPS[0]), *pick(cell, WEIGHTS + STATES), activation, *clips, *pick(cell, NORMS)]


def assert_all_close(results, expected):
    for result, values in zip(results, expected, strict=True):
        assert_allclose(result, values, atol=1e-5)


def test_one_unit_in_float16_without_the_operands_of_level_3():
    # The gates are 3/4 (input), 1/4 (forget) and 1/2 (output), and the candidate is 2.
    biases = {"Bi": [math.log(3)], "Bf": [-math.log(3)], "Bc": [0], "Bo": [0]}
    cell = {name: [[0]] for name in WEIGHTS[:8]} | biases | {"Wc": [[1]], "h": [[0]], "c": [[4]]}
    half = Type.TENSOR_FLOAT16
    operands = [tensor(cell[n], half) if n in cell else omitted(half) for n in WEIGHTS + STATES]
    operands = [tensor([[2]], half), *operands, 0, np.float16(0), np.float16(0)]
    _, *results = run(Op.LSTM, operands, [output(half) for _ in range(4)])
    assert_allclose(np.ravel(results), [1.25, 2.5, 1.25], rtol=1e-3)


@pytest.mark.parametrize("clips", [(0.0, 0.0), (0.5, 0.25)])
@pytest.mark.parametrize("variant", VARIANTS)
def test_every_kind_of_cell(variant, clips):
    cell = random_cell(**variant)
    scratch, *results = run(Op.LSTM, one_step(cell, clips=clips), outputs(4))
    _, h, c = sequence_by_hand(cell, STEPS[:1], clips=clips)
    assert_all_close(results, [h, c, h])
    assert scratch.shape == (BATCHES, UNITS * (4 - variant["cifg"]))


@pytest.mark.parametrize(
    ("code", "activate"),
    [(0, np.copy), (1, lambda x: x.clip(0)), (3, lambda x: x.clip(0, 6)), (6, logistic)],
)
def test_activations(code, activate):
    cell = random_cell() | {"Bc": np.array([9.0, -9, 0, 1])}
    _, h, c = sequence_by_hand(cell, STEPS[:1], activate=activate)
    assert_all_close(run(Op.LSTM, one_step(cell, code), outputs(4))[1:3], [h, c])


def test_normalising_equal_sums_leaves_the_bias():
    cell = random_cell(norm=True)
    cell |= {name: cell[name] * 0 for name in WEIGHTS[:8]}
    _, h, c = sequence_by_hand({n: v for n, v in cell.items() if n not in NORMS}, STEPS[:1])
    assert_all_close(run(Op.LSTM, one_step(cell), outputs(4))[1:3], [h, c])


@pytest.mark.parametrize(
    ("dropped", "message"),
    [
        (["Wf"], "(input_to_forget_weights) is omitted; it needs a value"),
        (["Ri"], "(recurrent_to_input_weights) is omitted, but input_to_input_weights is not"),
        (["Wi", "Ri"], "(input_to_input_weights) is omitted, but input_gate_bias is not"),
        (["Wi", "Ri", "Bi"], "(input_norm_weights) has a value; it must be omitted"),
        (["Pi"], "(cell_to_input_weights) is omitted"),
        (["Nc"], "(cell_norm_weights) is omitted"),
        (["Wp"], "(projection_bias) has a value; it must be omitted"),
        (["Wp", "Bp"], "has shape [4,2]; it must be [4,4], as [units,outputs]"),
    ],
)
def test_optional_operands_come_in_groups(dropped, message):
    cell = random_cell(peephole=True, projection=True, norm=True)
    cell = {name: value for name, value in cell.items() if name not in dropped}
    assert_fails(Op.LSTM, one_step(cell), outputs(4), message)


@pytest.mark.parametrize("name", WEIGHTS + STATES + NORMS)
def test_every_shape_is_checked(name):
    cell = random_cell(peephole=True, projection=True, norm=True)
    cell[name] = cell[name][..., :1]
    position = 1 + [*WEIGHTS, *STATES, 0, 0, 0, *NORMS].index(name)
    assert_fails(Op.LSTM, one_step(cell), outputs(4), f"input {position} (", "has shape")


@pytest.mark.parametrize("clip", [-1.0, math.nan])
def test_a_clip_is_not_negative(clip):
    assert_fails(Op.LSTM, one_step(random_cell(), clips=(clip, 0.0)), outputs(4), "(cell_clip)")


def laid_out(steps, time_major):
    return steps if time_major else steps.swapaxes(0, 1)


@pytest.mark.parametrize("count", [1, 3])
@pytest.mark.parametrize("time_major", [False, True])
def test_sequence(time_major, count):
    cell = random_cell(peephole=True, projection=True, norm=True)
    operands = [tensor(laid_out(STEPS, time_major)), *pick(cell, WEIGHTS + STATES)]
    operands += [TANH, 0.0, 0.0, time_major, *pick(cell, NORMS)]
    steps, *states = sequence_by_hand(cell, STEPS)
    results = run(Op.UNIDIRECTIONAL_SEQUENCE_LSTM, operands, outputs(count))
    assert_all_close(results, [laid_out(steps, time_major), *states][:count])


def both_ways(cells, aux, merge=False, time_major=True):
    def both(names):
        return [operand for cell in cells for operand in pick(cell, names)]

    aux = tensor(laid_out(AUX_STEPS, time_major)) if aux else omitted()
    operands = [tensor(laid_out(STEPS, time_major)), *both(WEIGHTS), *both(STATES), aux]
    return [*operands, *both(AUX_WEIGHTS), TANH, 0.0, 0.0, merge, time_major, *both(NORMS)]


@pytest.mark.parametrize("states", [0, 4])
@pytest.mark.parametrize("merge", [False, True])
@pytest.mark.parametrize("time_major", [False, True])
@pytest.mark.parametrize("linking", ["none", "cross", "parallel"])
def test_both_directions(linking, time_major, merge, states):
    forward = random_cell(1, peephole=True, norm=True, aux=linking == "cross")
    backward = random_cell(2, cifg=True, projection=True, aux=linking == "cross")
    ahead, *forward_states = sequence_by_hand(forward, STEPS, AUX_STEPS)
    source = AUX_STEPS if linking == "parallel" else STEPS
    behind, *backward_states = sequence_by_hand(backward, source[::-1], AUX_STEPS[::-1])
    expected = [laid_out(steps, time_major) for steps in (ahead, behind[::-1])]
    expected = [np.concatenate(expected, 2)] if merge else expected
    expected += (forward_states + backward_states)[:states]
    operands = both_ways([forward, backward], linking != "none", merge, time_major)
    results = run(Op.BIDIRECTIONAL_SEQUENCE_LSTM, operands, outputs(len(expected)))
    assert_all_close(results, expected)


def test_cross_linking_needs_weights_in_both_directions():
    operands = both_ways([random_cell(aux=True), random_cell()], aux=True)
    message = "input 44 (backward_aux_input_to_input_weights) is omitted"
    assert_fails(Op.BIDIRECTIONAL_SEQUENCE_LSTM, operands, outputs(2), message)


def test_a_coupled_input_gate_leaves_its_auxiliary_weights_unused():
    cell = random_cell(cifg=True, aux=True)
    operands = both_ways([cell | {"Ai": cell["Af"]}] * 2, aux=True)
    forward, _ = run(Op.BIDIRECTIONAL_SEQUENCE_LSTM, operands, outputs(2))
    assert_all_close([forward], sequence_by_hand(cell, STEPS, AUX_STEPS)[:1])
