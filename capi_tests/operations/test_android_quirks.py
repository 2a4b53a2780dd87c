"""Model_finish warns where a phone's CPU departs from the specification, and only there."""

import numpy as np
import pytest

from capi_tests.harness import constant, omitted, output, run, tensor
from capi_tests.operations.cells import random_cell
from capi_tests.operations.common import I8, I32, U8, floats
from capi_tests.operations.test_detection import outputs, postprocessing
from capi_tests.operations.test_lstm import both_ways
from capi_tests.operations.test_quantized_lstm import integer_cell, integer_outputs
from capi_tests.runtime.test_omitted_outputs import omitting
from nnapi_py import Builder
from nnapi_py.ir.enums import Op


def add(scale):
    return Op.ADD, [tensor([0], U8, 1.0), tensor([0], U8, 0.5), 0], [output(U8, scale=scale)]


def hard_swish(scale):
    return Op.HARD_SWISH, [tensor([0], U8, 1.0)], [output(U8, scale=scale)]


def logistic(scale):
    return Op.LOGISTIC, [tensor([0], I8, scale)], [output(I8, scale=1 / 256, zero_point=-128)]


def transpose(*shape):
    return Op.TRANSPOSE, [floats(*shape), omitted(I32)], [output()]


def lsh(weights, projection):
    return Op.LSH_PROJECTION, [floats(1, 2), floats(1, 2), weights, projection], [output(I32)]


def rnn(activation):
    operands = [floats(1, 1), floats(1, 1), floats(1, 1), floats(1), floats(1, 1), activation]
    return Op.RNN, operands, [output(), output()]


def merged_rnn(count):
    cells = [floats(*shape) for shape in [(1, 1), (1, 1), (1,), (1, 1)] * 2]
    operands = [floats(1, 1, 1), *cells, omitted(), omitted(), omitted(), 0, False, True]
    return Op.BIDIRECTIONAL_SEQUENCE_RNN, operands, outputs(count, 0)


def lstms(backward_bias=True, **variant):
    forward, backward = random_cell(1, **variant), random_cell(2, **variant)
    if not backward_bias:
        del backward["Bp"]
    operands = both_ways([forward, backward], aux=variant.get("aux"))
    return Op.BIDIRECTIONAL_SEQUENCE_LSTM, operands, outputs(2, 0)


def integer_lstm(norm=True, **variant):
    operands = integer_cell(norm=norm, **variant)
    return Op.QUANTIZED_LSTM, operands, integer_outputs(operands)


def detections(rows):
    declared = [output(dims=(1, rows)), *outputs(1, 2)]
    return Op.DETECTION_POSTPROCESSING, postprocessing(limits=(3, 2, 0)), declared


@pytest.mark.parametrize(
    ("odd", "plain", "words"),
    [
        (add(2**-19), add(2**-18), "2^19 times"),
        (hard_swish(1 / 128), hard_swish(1 / 127), "128 times"),
        (logistic(8.0), logistic(7.9), "gives -128"),
        (transpose(2, 2, 2), transpose(2, 2), "without a permutation"),
        (lsh(constant([1.0]), 3), lsh(omitted(), 3), "sparse projection with weights"),
        (lsh(omitted(), 2), lsh(constant([1.0]), 2), "dense projection without weights"),
        (rnn(2), rnn(3), "aborts"),
        (merged_rnn(2), merged_rnn(1), "backward one is listed"),
        (lstms(False, projection=True), lstms(projection=True), "forward projection bias"),
        (lstms(cifg=True, aux=True), lstms(aux=True), "coupled input gate"),
        (integer_lstm(norm=False), integer_lstm(), "ignores the gates' biases"),
        (integer_lstm(hidden=(5, 1 / 128)), integer_lstm(), "subtracts the hidden zero point"),
        (
            integer_lstm(projection=True, clips=(0.0, 0.5)),
            integer_lstm(projection=True),
            "projection's clip",
        ),
        (detections(3), detections(6), "rows"),
    ],
)
def test_only_the_odd_case_warns(capfd, odd, plain, words):
    run(*plain)
    assert not capfd.readouterr().err
    run(*odd)
    (line,) = capfd.readouterr().err.splitlines()
    assert "warning: Model_finish: operation 0" in line
    assert "a phone's CPU" in line
    assert words in line


def test_the_answer_is_the_specifications():
    assert run(*logistic(8.0))[0].tolist() == [0]


def test_an_omitted_state_warns(client, capfd):
    omitting(client, 1, (1, 1))
    assert "a phone's CPU fails without it" in capfd.readouterr().err


def test_the_builder_does_not_warn(capfd):
    builder = Builder()
    model = builder.finish(builder.add(Op.LOGISTIC, builder.input(np.int8, (1,), scale=8.0)))
    assert np.ravel(model.compile()(np.int8([0]))).tolist() == [0]
    assert not capfd.readouterr().err
