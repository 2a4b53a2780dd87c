"""State that lasts between calls, and signatures that share it."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import nnapi_py
from benchmarks.tflite_writer import Net, table
from capi_tests.formats.comparing import noise
from capi_tests.formats.running import litert_caller
from capi_tests.formats.test_recurrent import BATCH, DEPTH, TANH, UNITS, Cells


@pytest.fixture
def load(tmp_path):
    def load(content, **options):
        (tmp_path / "model.tflite").write_bytes(content)
        return nnapi_py.load(tmp_path / "model.tflite", **options)

    return load


def handle(part):
    return part.op("VAR_HANDLE", [], part.tensor("resource"), VarHandle={"sharedName": "total"})


def read(part):
    return part.op("READ_VARIABLE", [handle(part)], part.tensor("f4", (2,)))


def add_to_total(part, x):
    total = part.op("ADD", [read(part), x], part.tensor("f4", (2,)))
    part.op("ASSIGN_VARIABLE", [handle(part), total], [])


def with_total():
    net = Net()
    setup = net.subgraph()
    setup.op("ASSIGN_VARIABLE", [handle(setup), [1.0, 2.0]], [])
    net.op("CALL_ONCE", [], [], CallOnce={"initSubgraphIndex": setup.returns()})
    return net


def running_total():
    net = with_total()
    add_to_total(net, net.input("f4", (2,)))
    return net.file(read(net))


def test_a_variable_lasts_until_reset_and_belongs_to_one_compilation(load):
    model = load(running_total())
    first, second = model.compile(), model.compile()
    assert [first([1, 1])[0].tolist() for _ in range(2)] == [[2, 3], [3, 4]]
    assert second([0, 0])[0].tolist() == [1, 2]
    first.reset()
    assert first([5, 5])[0].tolist() == [6, 7]
    assert (len(model.inputs), len(model.outputs)) == (1, 1)


def test_calls_that_share_state_take_turns(load):
    run = load(running_total()).compile()
    with ThreadPoolExecutor(4) as pool:
        totals = list(pool.map(lambda _: run([1, 0])[0][0], range(200)))
    assert sorted(totals) == list(range(2, 202))


def test_a_call_that_fails_leaves_the_state(load):
    net = with_total()
    add_to_total(net, net.constant([1.0, 1.0]))
    run = load(net.file(net.op("GATHER", [read(net), net.input("i4")], Gather={}))).compile()
    with pytest.raises(nnapi_py.NnapiError, match="the file's operator 8"):
        run(2)
    assert run(0)[0] == 2


def test_a_loop_and_a_branch_assign_variables(load):
    net = with_total()
    condition, body, then, otherwise = (net.subgraph() for _ in range(4))
    condition.returns(condition.op("GREATER", [condition.input("i4"), 0], condition.tensor("?")))
    add_to_total(body, body.constant([1.0, 10.0]))
    body.returns(body.op("SUB", [body.input("i4"), 1], body.tensor("i4")))
    add_to_total(then, then.constant([100.0, 0.0]))
    loop = {"condSubgraphIndex": condition.number, "bodySubgraphIndex": body.number}
    net.op("WHILE", [net.input("i4")], net.tensor("i4"), While=loop)
    choice = {"thenSubgraphIndex": then.returns(), "elseSubgraphIndex": otherwise.returns()}
    net.op("IF", [net.input("?")], [], If=choice)
    run = load(net.file(read(net))).compile()
    assert run(3, False)[0].tolist() == [4, 32]
    assert run(1, True)[0].tolist() == [105, 42]


@pytest.mark.parametrize("name", ["RNN", "LSTM"])
def test_a_recurrent_layer_follows_litert_call_after_call(load, name):
    cells = Cells()
    states = [cells.state(UNITS), cells.state(UNITS)] if name == "LSTM" else []
    operands = [*cells.lstm(), *states] if name == "LSTM" else cells.rnn()
    net = cells.net
    content = net.file(net.op(name, [net.input("f4", (BATCH, DEPTH)), *operands], **{name: TANH}))
    ours, theirs = load(content).compile(), litert_caller(content)
    for step in range(3):
        x = noise(3, BATCH, DEPTH)[step]
        np.testing.assert_allclose(ours(x)[0], theirs(x)[0], atol=1e-5)


def two_signatures():
    """`add` changes the total, and `difference` reads it. Its inputs are listed as b, then a."""
    net = with_total()
    add_to_total(net, x := net.input("f4", (2,)))
    other = net.subgraph()
    b, a = other.input("f4", (2,)), other.input("f4", (2,))
    result = other.op("ADD", [other.op("SUB", [a, b]), read(other)], other.tensor("f4", (2,)))
    other.returns(result)

    def signature(key, part, inputs, outputs):
        def named(tensors):
            return [table("TensorMap", name=name, tensorIndex=at) for name, at in tensors.items()]

        ends = {"inputs": named(inputs), "outputs": named(outputs)}
        return table("SignatureDef", signatureKey=key, subgraphIndex=part.number, **ends)

    total = read(net)
    net.model.signatureDefs = [
        signature("add", net, {"x": x}, {"total": total}),
        signature("difference", other, {"a": a, "b": b}, {"result": result}),
    ]
    return net.file(total)


def test_signatures_share_state(load):
    model = load(two_signatures())
    assert model.signatures == ("add", "difference")
    add = model.compile()
    difference = add.signature("difference")
    add(x=[10, 10])
    assert difference(a=[10, 10], b=[1, 1])[0].tolist() == [20, 21]
    difference.reset()
    assert add([0, 0])[0].tolist() == [1, 2]


def test_inputs_answer_to_both_their_names(load):
    model = load(two_signatures(), signature="difference")
    assert [(port.name, port.signature_name) for port in model.inputs] == [("t0", "b"), ("t1", "a")]
    assert model.compile()(t1=[5, 5], b=[1, 1])[0].tolist() == [5, 6]
    with pytest.raises(nnapi_py.NnapiError, match="no signature 'x'; it must be 'add' or 'diff"):
        load(two_signatures(), signature="x")
