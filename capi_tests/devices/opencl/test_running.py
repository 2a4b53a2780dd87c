"""Threads, timers, deadlines, changing shapes and models that span devices."""

import ctypes
import itertools
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from capi_tests.devices.opencl.cases import (
    BOOL8,
    FLOAT,
    OPENCL,
    Draw,
    assert_close,
    doubling_model,
    summing_model,
)
from capi_tests.harness import (
    REFERENCE,
    ask,
    call,
    constant,
    devices,
    output,
    refused,
    temporary,
    tensor,
)
from nnapi_py.capi.functions import handles
from nnapi_py.devices import interface
from nnapi_py.devices.cpu.device import CpuDevice
from nnapi_py.ir.enums import DeviceType, Duration, Op, Result
from nnapi_py.runtime.compilation import Compilation

pytestmark = pytest.mark.usefixtures("device")


def placement(compilation):
    stages = handles.find(compilation.handle, Compilation, "it").executable.static.stages
    return [(stage.device.name, [node.op for node in stage.partition.nodes]) for stage in stages]


def test_it_is_listed_as_a_gpu():
    handle = devices()[OPENCL]
    assert ask("Device_getType", ctypes.c_int32, handle) == DeviceType.GPU
    call("Device_wait", handle)


def test_threads_share_a_compilation(client):
    compilation = summing_model(client, (64, 33), additions=6).compile(OPENCL)

    def run(number):
        return np.unique(compilation.run(np.full((64, 33), number))[0]).tolist()

    with ThreadPoolExecutor(6) as pool:
        assert list(pool.map(run, range(120))) == [[7 * number] for number in range(120)]


def test_durations_come_from_the_device(client):
    execution = summing_model(client, (256, 256), additions=4).compile(OPENCL).execution().bind()
    call("Execution_setMeasureTiming", execution.handle, True)
    call("Execution_compute", execution.handle)
    on_hardware, in_driver = (
        ask("Execution_getDuration", ctypes.c_uint64, execution.handle, kind)
        for kind in (Duration.ON_HARDWARE, Duration.IN_DRIVER)
    )
    assert 0 < on_hardware < in_driver < 2**63


def test_a_deadline_stops_a_run_between_steps(client, monkeypatch):
    compilation = summing_model(client, (4, 4), additions=20).compile(OPENCL)
    execution = compilation.execution().bind()
    call("Execution_setTimeout", execution.handle, 10**12)
    checks = itertools.count(1)

    def expire_on_the_tenth(control):
        if next(checks) == 10:
            raise interface.missed_deadline()

    monkeypatch.setattr(interface.Control, "check_deadline", expire_on_the_tenth)
    error = refused(call, "Execution_compute", execution.handle)
    assert error.code == Result.MISSED_DEADLINE_TRANSIENT
    assert np.all(compilation.run()[0] == 21)


def test_a_deadline_stops_a_compilation_before_the_next_build(client, restart, monkeypatch):
    from nnapi_py.devices.opencl.driver.programs import Programs

    restart()
    built = []

    def expire_after_a_build(control):
        if built:
            raise interface.missed_deadline()

    monkeypatch.setattr(Programs, "require", lambda _, variant, directory: built.append(variant))
    monkeypatch.setattr(interface.Control, "check_deadline", expire_after_a_build)
    x, doubled = tensor([1.0]), temporary()
    model = client.model().operation(Op.ADD, [x, x, 0], [doubled])
    model.operation(Op.TANH, [doubled], [output()]).finish()
    assert refused(model.compile, OPENCL).code == Result.MISSED_DEADLINE_TRANSIENT
    assert len(built) == 1


def test_shapes_that_are_known_only_at_compute(client):
    x = tensor([[0.0]], dims=(0, 0))
    model = client.model().operation(Op.ADD, [x, x, 0], [output()]).finish()
    compilation = model.compile(OPENCL)
    for shape in [(1, 3), (5, 16), (1, 3)]:
        given = Draw().tensor(FLOAT, shape).value
        np.testing.assert_array_equal(compilation.run(given)[0], 2 * given)


def test_nnapi_cpu_is_preferred_where_both_are_named(client):
    model = doubling_model(client)
    assert placement(model.compile(OPENCL, "nnapi-cpu")) == [("nnapi-cpu", [Op.ADD])]
    assert placement(model.compile(REFERENCE, OPENCL)) == [(OPENCL, [Op.ADD])]
    assert placement(model.compile()) == [("nnapi-cpu", [Op.ADD])]


def test_a_model_split_across_all_three_devices(client, monkeypatch):
    for op in (Op.LOCAL_RESPONSE_NORMALIZATION, Op.SELECT):
        monkeypatch.delitem(CpuDevice.operations, op)
    draw = Draw()
    image, filter = draw.tensor(FLOAT, (1, 9, 7, 3)), constant(draw.rng.normal(size=(5, 3, 3, 3)))
    features, waves, larger, mask = temporary(), temporary(), temporary(), temporary(BOOL8)
    model = client.model()
    model.operation(Op.CONV_2D, [image, filter, constant(np.ones(5)), 1, 1, 1, 0], [features])
    model.operation(Op.LOCAL_RESPONSE_NORMALIZATION, [features, 2, 1.0, 0.5, 0.75], [waves])
    model.operation(Op.GREATER, [waves, features], [mask])
    model.operation(Op.SELECT, [mask, waves, features], [larger])
    model.operation(Op.ADD, [larger, features, 0], [output()]).finish()
    compilation = model.compile("nnapi-cpu", OPENCL, REFERENCE)
    assert [name for name, _ in placement(compilation)] == [
        "nnapi-cpu",
        REFERENCE,
        "nnapi-cpu",
        OPENCL,
        "nnapi-cpu",
    ]
    assert_close(compilation.run()[0], model.compile(REFERENCE).run()[0], FLOAT)


def test_a_new_shape_uploads_and_packs_no_weights(client, monkeypatch):
    from nnapi_py.devices.opencl.driver.constants import Constants

    made, make = [], Constants._make
    monkeypatch.setattr(Constants, "_make", lambda *args: made.append(args) or make(*args))
    weights, x = Draw().tensor(FLOAT, (7, 5)).value, tensor(np.ones((1, 5)), dims=(0, 5))
    operands = [x, constant(weights), constant(np.ones(7)), 0]
    model = client.model().operation(Op.FULLY_CONNECTED, operands, [output()]).finish()
    compilation, counts = model.compile(OPENCL), []
    for rows in (1, 2, 9):
        given = Draw().tensor(FLOAT, (rows, 5)).value
        np.testing.assert_allclose(compilation.run(given)[0], given @ weights.T + 1, 1e-4, 1e-4)
        counts.append(len(made))
    assert counts == [3, 3, 3]  # The weights as given and as packed, and the bias.
