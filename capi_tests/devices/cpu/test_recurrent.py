from dataclasses import replace

import numpy as np
import pytest

from capi_tests.devices.cpu.networks import CHANNELS, CPU, Network, networks
from capi_tests.harness import call, constant, omitted, refused, temporary
from nnapi_py.ir.enums import Op, Type

pytestmark = pytest.mark.usefixtures("isa")
TANH = 4
PLACES = {"peepholes": (9, 10, 11), "projection": (16,), "norms": (24, 25, 26, 27)}


def operands(net, units):
    batches, steps, inputs = net.between(1, 3), net.pick(1, 2, 9), net.pick(*CHANNELS)
    time_major = net.pick(False, True)
    sequence = net.arranged((steps, batches, inputs) if time_major else (batches, steps, inputs))

    def gates(*shape):
        return [constant(net.values(shape) / (3 * shape[-1] ** 0.5)) for _ in range(4)]

    weights = [*gates(units, inputs), *gates(units, units), *[omitted()] * 3, *gates(units)]
    states = [net.pick(net.arranged, net.constant)((batches, units)) for _ in range(2)]
    settings = [TANH, net.pick(0.0, 0.5), 0.0, time_major]
    return [sequence, *weights, omitted(), omitted(), *states, *settings, *[omitted()] * 4]


def add_lstm(net, inputs, count=1):
    results = [temporary(Type.TENSOR_FLOAT32) for _ in range(count)]
    net.operations.append((Op.UNIDIRECTIONAL_SEQUENCE_LSTM, inputs, results))
    return results


def test_sequence_lstm():
    for net in networks("float32", 30):
        output, *states = add_lstm(net, operands(net, net.pick(*CHANNELS)), net.pick(1, 3))
        net.check(net.add(Op.RELU, output) if net.seed % 2 else output, *states)


@pytest.mark.parametrize("extra", [*PLACES, "coupled gates", "relu", "variable weights"])
def test_other_cells_are_left_to_the_reference(extra):
    net = Network()
    inputs = operands(net, 4)
    for place in PLACES.get(extra, ()):
        inputs[place] = net.constant((4, 4) if extra == "projection" else (4,))
    if extra == "coupled gates":
        inputs[1] = inputs[5] = inputs[12] = omitted()
    elif extra == "relu":
        inputs[20] = 1
    elif extra == "variable weights":
        inputs[6] = replace(inputs[6], role="input")
    assert "it needs" in refused(net.run, CPU, *add_lstm(net, inputs)).message


def test_an_execution_may_omit_the_last_states(client):
    net = Network()
    compilation = net.model(client, add_lstm(net, operands(net, 5), 3)).compile(CPU)
    expected, execution = compilation.run()[0], compilation.execution().bind_inputs().handle
    actual = np.zeros_like(expected)
    call("Execution_setOutput", execution, 0, None, client.address(actual), actual.nbytes)
    for index in (1, 2):
        call("Execution_setOutput", execution, index, None, None, 0)
    call("Execution_compute", execution)
    np.testing.assert_equal(actual, expected)
