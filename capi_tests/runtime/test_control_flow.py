from unittest.mock import Mock

import numpy as np
import pytest

from capi_tests.harness import (
    REFERENCE,
    Operand,
    call,
    constant,
    output,
    refused,
    temporary,
    tensor,
)
from capi_tests.runtime.samples import counting_loop, increment
from nnapi_py.devices.reference.interpreter import Interpreter
from nnapi_py.ir.enums import Op, Result, Type
from nnapi_py.ir.limits import MAX_NESTING


def choice(client, then_model, else_model, condition=None, values=(1.0, 2.0)):
    inputs = [condition or tensor([True]), then_model, else_model, tensor(values)]
    return client.model().operation(Op.IF, inputs, [output(dims=np.shape(values))])


@pytest.mark.parametrize(("byte", "expected"), [(0, [-1, -2]), (1, [2, 3]), (200, [2, 3])])
def test_if_runs_one_branch(client, byte, expected):
    negate = client.model().operation(Op.NEG, [tensor([0.0, 0.0])], [output()]).finish()
    model = choice(client, increment(client, 2), negate, tensor([byte], Type.TENSOR_BOOL8))
    assert model.finish().compile().run()[0].tolist() == expected
    assert model.supported("nnapi-cpu", REFERENCE) == [True]


def test_a_branch_must_agree_with_the_operation(client):
    error = refused(choice, client, increment(client, 2), increment(client, 3))
    assert error.code is Result.BAD_DATA
    assert "input 3 (values) is TENSOR_FLOAT32[2]; input 0 of the else model is" in error.message


@pytest.mark.parametrize(("start", "end"), [(0.5, 10.5), (12, 12)])
def test_while_runs_until_its_condition_is_false(client, start, end):
    assert counting_loop(client, 10.0).compile().run([start])[0].tolist() == [end]


def test_while_carries_a_growing_result_a_state_and_a_fixed_input(client):
    def variables(model):
        operands = [tensor([0.0], dims=[0]), tensor([0.0]), tensor([0.0])]
        for operand in operands:
            model.add(operand)
        return operands

    condition, body = client.model(), client.model()
    _, counter, limit = variables(condition)
    condition.operation(Op.LESS, [counter, limit], [output(Type.TENSOR_BOOL8, [1])])
    items, counter, _ = variables(body)
    body.operation(Op.CONCATENATION, [items, counter, 0], [output(dims=[0])])
    body.operation(Op.ADD, [counter, constant([1.0]), 0], [output(dims=[1])])
    inputs = [condition.finish(), body.finish(), tensor([9.0]), constant([0.0]), tensor([3.0])]
    model, collected = client.model(), temporary(dims=[0])
    model.operation(Op.WHILE, inputs, [collected]).operation(Op.NEG, [collected], [output()])
    assert model.finish().compile().run()[0].tolist() == [-9, 0, -1, -2]


@pytest.mark.parametrize("setter", ["Execution_setLoopTimeout", "Execution_setTimeout"])
def test_an_endless_loop_is_stopped(client, setter):
    execution = counting_loop(client, np.inf).compile(REFERENCE).execution().bind()
    call(setter, execution.handle, 20_000_000)
    error = refused(call, "Execution_compute", execution.handle)
    assert error.code is Result.MISSED_DEADLINE_TRANSIENT
    assert "timeout" in error.message


def test_models_nest_up_to_the_limit_without_blowing_up(client):
    """Both branches are the same model, so work for each reference would be exponential."""
    model = increment(client, 2)
    for _ in range(MAX_NESTING):
        model = choice(client, model, model, constant([True])).finish()
    assert model.compile().run()[0].tolist() == [2, 3]
    assert f"the limit is {MAX_NESTING}" in refused(choice, client, model, model).message


def test_a_model_cannot_refer_to_itself(client):
    model = client.model()
    index = model.add(Operand(Type.MODEL))
    error = refused(call, "Model_setOperandValueFromModel", model.handle, index, model.handle)
    assert "cannot refer to itself" in error.message


def counted_loop(client, count, make_step, start, dims=None):
    """Apply a step to a value `count` times. `make_step` adds its operations to the body."""
    dims = np.shape(start) if dims is None else dims
    condition, body = client.model(), client.model()
    value, counter = tensor(start, dims=dims), tensor([0])
    for model in (condition, body):
        model.add(value), model.add(counter)
    condition.operation(Op.LESS, [counter, constant([count])], [output(Type.TENSOR_BOOL8, [1])])
    make_step(body, value, output(dims=dims))
    body.operation(Op.ADD, [counter, constant([1]), 0], [output(Type.TENSOR_INT32, [1])])
    inputs = [condition.finish(), body.finish(), tensor(start), constant([0])]
    return client.model().operation(Op.WHILE, inputs, [output(dims=dims)]).finish()


@pytest.fixture
def bindings(monkeypatch):
    """Counts how often the reference binds a plan."""
    counter = Mock(wraps=Interpreter.bind)
    monkeypatch.setattr(Interpreter, "bind", lambda *args: counter(*args))
    return counter


@pytest.mark.parametrize("count", [0, 1, 2, 3, 4, 5, 200])
def test_a_loop_stays_bound_across_devices_and_branches(client, bindings, count):
    """Collatz's step: it needs the old value after part of the new one is written."""
    halve = client.model().operation(Op.MUL, [tensor([0.0]), constant([0.5]), 0], [output()])
    x, tripled = tensor([0.0]), temporary()
    triple = client.model().operation(Op.MUL, [x, constant([3.0]), 0], [tripled])
    triple.operation(Op.ADD, [tripled, constant([1.0]), 0], [output()])

    def step(body, value, result):
        half, whole, even = temporary(), temporary(), temporary(Type.TENSOR_BOOL8, [1])
        body.operation(Op.MUL, [value, constant([0.5]), 0], [half])
        body.operation(Op.FLOOR, [half], [whole]).operation(Op.EQUAL, [half, whole], [even])
        body.operation(Op.IF, [even, halve.finish(), triple.finish(), value], [result])

    expected = 27
    for _ in range(count):
        expected = 3 * expected + 1 if expected % 2 else expected // 2
    model = counted_loop(client, count, step, [27.0])
    for device in (None, REFERENCE):
        bindings.reset_mock()
        execution = model.compile(device).execution()
        call("Execution_setReusable", execution.handle, True)
        execution.bind()
        for _ in range(2):
            call("Execution_compute", execution.handle)
            assert execution.results()[0].tolist() == [expected]
        assert bindings.call_count < 100


@pytest.mark.parametrize("through_if", [False, True])
def test_a_loop_whose_shapes_keep_changing_is_not_prepared_each_time(
    client, monkeypatch, capfd, through_if
):
    def append(model, items, result):
        return model.operation(Op.CONCATENATION, [items, constant([1.0]), 0], [result])

    def append_in_branch(body, items, result):
        branch = append(client.model(), tensor([0.0], dims=[0]), output(dims=[0])).finish()
        body.operation(Op.IF, [constant([True]), branch, branch, items], [result])

    model = counted_loop(client, 100, append_in_branch if through_if else append, [7.0], [0])
    monkeypatch.setenv("NNAPI_PY_LOG", "info")
    assert model.compile().run()[0].tolist() == [7] + [1] * 100
    assert capfd.readouterr().err.count("prepared") < 15


def test_a_loop_whose_shapes_settle_goes_on_correctly(client):
    def step(body, items, result):
        longer = temporary()
        body.operation(Op.CONCATENATION, [constant([1.0]), items, 0], [longer])
        sums = temporary()
        body.operation(Op.ADD, [longer, constant([1.0]), 0], [sums])
        first_six = [constant([0]), constant([6]), constant([1]), 0, 0, 0]
        body.operation(Op.STRIDED_SLICE, [sums, *first_six], [result])

    compilation = counted_loop(client, 20, step, [0.0], [0]).compile()
    assert compilation.run()[0].tolist() == [2, 3, 4, 5, 6, 7]


def test_a_branch_that_is_replaced_after_add_operation_is_checked_again(client):
    model = choice(client, increment(client, 2), increment(client, 2))
    call("Model_setOperandValueFromModel", model.handle, 1, increment(client, 3).handle)
    error = refused(model.finish)
    assert (error.call, error.code) == ("Model_finish", Result.BAD_DATA)
    assert "input 0 of the then model is TENSOR_FLOAT32[3]" in error.message


def test_a_model_as_the_value_of_a_tensor_is_refused_only_at_finish(client):
    model = client.model().operation(Op.NEG, [temporary(dims=[1])], [output()])
    call("Model_setOperandValueFromModel", model.handle, 0, increment(client).handle)
    error = refused(model.finish)
    assert (error.call, error.code) == ("Model_finish", Result.BAD_DATA)
    assert "only a MODEL operand takes a model" in error.message
