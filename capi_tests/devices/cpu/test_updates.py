"""Caches that are updated in place."""

import numpy as np
import pytest

import nnapi_py
from benchmarks.tflite_writer import Net

SHAPE = (8, 4)


def variable(part, name):
    return part.op("VAR_HANDLE", [], part.tensor("resource"), VarHandle={"sharedName": name})


def read(net, name, shape=SHAPE):
    return net.op("READ_VARIABLE", [variable(net, name)], net.tensor("f4", shape))


def assign(part, name, value):
    part.op("ASSIGN_VARIABLE", [variable(part, name), value], [])


def with_variables(**shapes):
    net = Net()
    setup = net.subgraph()
    for name, shape in shapes.items():
        assign(setup, name, np.zeros(shape, "f4"))
    net.op("CALL_ONCE", [], [], CallOnce={"initSubgraphIndex": setup.returns()})
    return net


def updated(net, cache):
    operands = [cache, net.input("f4", (1, 4)), net.input("i4", (2,))]
    return net.op("DYNAMIC_UPDATE_SLICE", operands, net.tensor("f4", SHAPE))


def negated(net, x):
    return net.op("NEG", [x], net.tensor("f4", SHAPE))


def step(number):
    return np.full((1, 4), number + 1, "f4"), np.array([number, 0], "i4")


def filled(rows):
    return np.outer(np.arange(1, 9) * (np.arange(8) < rows), np.ones(4)).astype("f4")


@pytest.fixture
def compiled(tmp_path):
    def compiled(content):
        (tmp_path / "model.tflite").write_bytes(content)
        return nnapi_py.load(tmp_path / "model.tflite").compile("nnapi-cpu")

    return compiled


def shortcut_of(model):
    return model._runner.state.keeper


def counting_cache():
    net = with_variables(cache=SHAPE, count=(1,))
    assign(net, "cache", cache := updated(net, read(net, "cache")))
    count = net.op("ADD", [read(net, "count", (1,)), [1.0]], net.tensor("f4", (1,)))
    assign(net, "count", count)
    return net.file(negated(net, cache), count)


def test_a_variable_gets_only_its_new_rows(compiled):
    model = compiled(counting_cache())
    for _ in range(2):
        for number in range(4):
            result, count = model(*step(number))
            np.testing.assert_array_equal(result, -filled(number + 1))
            assert count == number + 1
        model.reset()
    model(*step(0))
    (job,) = model._runner._recent
    read, written = (
        {e.storage.address for e in ends} for ends in (job.bindings.sources, job.bindings.sinks)
    )
    assert len(read & written) == 1


def test_an_interrupt_leaves_all_variables_at_one_step(compiled):
    model = compiled(counting_cache())
    model(*step(0))
    shortcut = shortcut_of(model)
    run = shortcut._run

    def interrupted():
        run()
        raise KeyboardInterrupt

    shortcut._run = interrupted
    with pytest.raises(KeyboardInterrupt):
        model(*step(1))
    shortcut._run = run
    result, count = model(*step(2))
    np.testing.assert_array_equal(result, -filled(3))
    assert count == 3


def test_a_cache_that_is_passed_in_and_out_stays_the_callers(compiled):
    net = Net()
    model = compiled(net.file(updated(net, net.input("f4", SHAPE))))
    caches = [filled(0)]
    for number in range(4):
        caches += model(caches[-1], *step(number))
    np.testing.assert_array_equal(caches, [filled(rows) for rows in range(5)])
    assert model._runner.compilation.executable.static.updates == [(0, 0)]


def test_a_failure_after_the_update_leaves_the_state(compiled):
    net = with_variables(cache=SHAPE)
    assign(net, "cache", cache := updated(net, read(net, "cache")))
    model = compiled(net.file(net.op("GATHER", [cache, net.input("i4")], Gather={})))
    model(*step(0), 0)
    with pytest.raises(nnapi_py.NnapiError):
        model(*step(1), 8)
    assert model(*step(2), 1)[0].tolist() == [0] * 4


def test_the_old_value_can_still_be_read_after_the_update(compiled):
    net = with_variables(cache=SHAPE)
    old = read(net, "cache")
    assign(net, "cache", new := updated(net, old))
    model = compiled(net.file(net.op("SUB", [new, old], net.tensor("f4", SHAPE))))
    for number in range(3):
        np.testing.assert_array_equal(model(*step(number))[0], filled(number + 1) - filled(number))


def test_an_update_that_is_not_assigned_leaves_the_variable(compiled):
    net = with_variables(cache=SHAPE)
    model = compiled(net.file(updated(net, read(net, "cache"))))
    for number in range(3):
        np.testing.assert_array_equal(model(*step(number))[0], filled(number + 1) - filled(number))
