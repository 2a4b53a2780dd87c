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
from nnapi_py.graph.enums import Op, Result, Type
from nnapi_py.graph.limits import MAX_NESTING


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
