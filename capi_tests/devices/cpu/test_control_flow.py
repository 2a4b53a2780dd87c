"""IF and WHILE as steps of a plan."""

from dataclasses import replace

import numpy as np
import pytest

from capi_tests.devices.cpu.networks import CPU, Network, each_kind, ints
from capi_tests.devices.cpu.test_convolutions import SAME
from capi_tests.harness import REFERENCE, call, constant, output, refused, temporary, tensor
from capi_tests.runtime.samples import counting_loop, increment
from nnapi_py.devices.cpu import compiler
from nnapi_py.devices.cpu.device import CpuDevice
from nnapi_py.ir.enums import Op, Result, Type

ONE_PLAN = "prepared 1 partition: "


def loop(client, rounds, values, step, carried=None):
    """The operands of a WHILE. `step(body, inputs, outputs)` adds the operations of a round."""
    condition, body, counter = client.model(), client.model(), tensor([0])
    carried = values[:carried]
    inputs = [counter, *(replace(value, role="input") for value in values)]
    outputs = [replace(value, role="output") for value in (counter, *carried)]
    for operand in inputs:
        condition.add(operand), body.add(operand)
    for operand in outputs:
        body.add(operand)
    condition.operation(Op.LESS, [counter, constant([rounds])], [output(Type.TENSOR_BOOL8, [1])])
    body.operation(Op.ADD, [counter, constant([1]), 0], outputs[:1])
    step(body, inputs[1:], outputs[1:])
    return [condition.finish(), body.finish(), constant([0]), *values]


def model_of(client, operands, results):
    outputs = [temporary(Type.TENSOR_INT32), *(replace(each, role="output") for each in results)]
    return client.model().operation(Op.WHILE, operands, outputs).finish()


@pytest.fixture
def agree(monkeypatch, capfd):
    """Checks that a model is one plan, and gives what the reference does, twice over."""

    def check(model, steps=0):
        monkeypatch.setenv("NNAPI_PY_LOG", "info")
        capfd.readouterr()
        compilation = model.compile(CPU)
        runs = [compilation.run(), compilation.run()]
        (line,) = [line for line in capfd.readouterr().err.splitlines() if "prepared" in line]
        assert ONE_PLAN in line
        assert line.endswith("on nnapi-cpu")
        np.testing.assert_equal(*runs)
        for actual, expected in zip(runs[0], model.compile(REFERENCE).run(), strict=True):
            np.testing.assert_allclose(actual.astype(float), expected.astype(float), 1e-3, steps)

    return check


@pytest.mark.parametrize("kind", ["float32", "float16", "uint8", "int8"])
@pytest.mark.parametrize("rounds", [0, 1, 2, 5])
def test_a_loop_swaps_two_values_and_reads_a_third(client, agree, kind, rounds):
    net = Network(kind)
    first = net.input((3, 5))
    second, fixed = (replace(first, value=net.values((3, 5))) for _ in "ab")

    def step(body, inputs, outputs):
        body.operation(Op.MAXIMUM, inputs[1:], outputs[:1])
        body.operation(Op.REVERSE, [inputs[0], ints(1)], outputs[1:])

    values = [first, replace(second, role="constant"), fixed]
    agree(model_of(client, loop(client, rounds, values, step, 2), values[:2]))


@each_kind
@pytest.mark.parametrize("threads", [1, 3])
def test_a_loop_of_convolutions_amid_other_steps(client, agree, monkeypatch, kind, threads):
    monkeypatch.setenv("NNAPI_PY_THREADS", str(threads))
    net = Network(kind)
    x = net.input((1, 40, 40, 24))
    weights, bias, _ = net.weights(x, (24, 3, 3, 24))

    def step(body, inputs, outputs):
        body.operation(Op.CONV_2D, [inputs[0], weights, bias, SAME, 1, 1, 2], outputs)

    pooled, result = (replace(x, role="temporary") for _ in "ab")
    operands = [*loop(client, 1 if net.quantized else 3, [x], step)[:-1], pooled]
    model = client.model().operation(Op.MAX_POOL_2D, [x, SAME, 1, 1, 2, 2, 0], [pooled])
    model.operation(Op.WHILE, operands, [temporary(Type.TENSOR_INT32), result])
    model.operation(Op.MINIMUM, [result, pooled], [replace(x, role="output")])
    agree(model.finish(), steps=1 if net.quantized else 1e-3)


def test_loops_and_branches_nest_and_find_their_shapes(client, agree):
    x = tensor([1.0, 2.0], dims=[0])
    double = client.model().operation(Op.ADD, [x, x, 0], [output(dims=[0])]).finish()

    def inner(body, inputs, outputs):
        small = temporary(Type.TENSOR_BOOL8, [1])
        body.operation(Op.SLICE, [inputs[0], ints(0), ints(1)], [head := temporary()])
        body.operation(Op.LESS, [head, constant([20.0])], [small])
        body.operation(Op.IF, [small, double, increment(client, 2), inputs[0]], outputs)

    def outer(body, inputs, outputs):
        operands = [*loop(client, 3, [x], inner)[:-1], inputs[0]]
        body.operation(Op.WHILE, operands, [temporary(Type.TENSOR_INT32), *outputs])

    model = model_of(client, loop(client, 4, [x], outer), [x])
    agree(model)
    assert model.compile().run()[0].tolist() == [39, 71]


@pytest.mark.parametrize("reads_the_old_value_later", [False, True])
def test_a_round_does_not_copy_the_part_of_a_value_that_stays(
    client, agree, monkeypatch, reads_the_old_value_later
):
    found, real = [], compiler.update_in_place
    monkeypatch.setattr(compiler, "update_in_place", lambda *a: found.append(real(*a)) or found[-1])

    def step(body, inputs, outputs):
        kept, new = temporary(), temporary()
        body.operation(Op.SLICE, [inputs[0], ints(0), ints(3)], [kept])
        body.operation(Op.SLICE, [inputs[1], ints(1), ints(1)], [new])
        body.operation(Op.CONCATENATION, [kept, new, 0], outputs[:1])
        source = inputs[0] if reads_the_old_value_later else outputs[0]
        body.operation(Op.SUB, [source, inputs[1], 0], outputs[1:])

    values = [tensor([1.0, 2.0, 3.0, 4.0]), tensor([5.0, 6.0, 7.0, 8.0])]
    agree(model_of(client, loop(client, 3, values, step), values))
    assert found[-1] == ([] if reads_the_old_value_later else [1])


def test_a_loop_of_no_rounds_gives_booleans_of_0_and_1(client, agree):
    def step(body, inputs, outputs):
        body.operation(Op.LESS, [inputs[1], inputs[1]], outputs)

    values = [tensor([200, 0], Type.TENSOR_BOOL8), tensor([1.0, 2.0])]
    agree(model_of(client, loop(client, 0, values, step, 1), values[:1]))


@pytest.mark.parametrize(
    ("setter", "cause"),
    [
        ("Execution_setLoopTimeout", "the loop was still running after 0.02 s, its timeout; "),
        ("Execution_setTimeout", "the timeout ran out"),
    ],
)
def test_an_endless_loop_is_stopped(client, setter, cause):
    execution = counting_loop(client, np.inf).compile(CPU).execution().bind()
    call(setter, execution.handle, 20_000_000)
    error = refused(call, "Execution_compute", execution.handle)
    assert error.code is Result.MISSED_DEADLINE_TRANSIENT
    assert f"operation 0 (WHILE): {cause}" in error.message


def test_the_runtime_runs_a_loop_that_the_device_fails_to_prepare(client, monkeypatch):
    monkeypatch.setattr(CpuDevice, "prepare", lambda *args: 1 / 0)
    assert counting_loop(client, 9.5).compile().run()[0].tolist() == [10]


def test_a_growing_loop_keeps_its_layer_on_the_cpu_and_is_prepared_a_few_times(
    client, monkeypatch, capfd
):
    net = Network()
    rows, last = replace(net.input((1, 512)), dims=(0, 512)), net.input((1, 512))
    weights, bias, _ = net.weights(last, (512, 512))

    def step(body, inputs, outputs):
        body.operation(Op.FULLY_CONNECTED, [inputs[1], weights, bias, 2], outputs[1:])
        body.operation(Op.CONCATENATION, [inputs[0], outputs[1], 0], outputs[:1])

    monkeypatch.setattr("capi_tests.harness.UNKNOWN_OUTPUT_BYTES", 2**20)
    model = model_of(client, loop(client, 60, [rows, last], step), [rows])
    monkeypatch.setenv("NNAPI_PY_LOG", "info")
    compilation = model.compile()
    assert compilation.run()[0].shape == (61, 512)
    log = capfd.readouterr().err
    assert log.count("prepared") < 10
    assert "2 operations on nnapi-cpu, 1 operation on nnapi-reference" in log
    compilation.run()
    assert "prepared" not in capfd.readouterr().err
