"""What the driver's failures become. Those that PoCL cannot be made to have are injected."""

import contextlib
import signal

import pytest

from capi_tests.devices.opencl.cases import OPENCL, doubling_model
from capi_tests.harness import call, devices, output, refusal, refused, tensor
from nnapi_py.ir.enums import Op, Result, Type
from nnapi_py.ir.errors import NnapiError
from nnapi_py.ir.operand_type import OperandType


@pytest.fixture(autouse=True)
def fresh(restart):
    return restart()


@pytest.fixture
def fail(fresh):
    """Gives a context in which a function of pyopencl fails with a status."""
    import pyopencl as cl

    @contextlib.contextmanager
    def failing(name, status):
        def broken(*args, **kwargs):
            code = getattr(cl.status_code, status)
            raise cl.RuntimeError(cl._cl._ErrorRecord(msg="so it says", code=code, routine=name))

        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(cl, name, broken)
            yield

    return failing


def test_a_failed_build_gives_the_compilers_log(client, monkeypatch):
    from nnapi_py.devices.opencl.driver import programs

    model = doubling_model(client, (1, 2))
    with monkeypatch.context() as patch:
        patch.setattr(programs, "source_of", lambda name: "kernel void f() { no_such_name; }")
        error = refused(model.compile, OPENCL)
    assert (error.call, error.code) == ("Compilation_finish", Result.OP_FAILED)
    assert "nnapi-opencl could not build binary.cl" in error.message
    assert "no_such_name" in error.message
    assert model.compile(OPENCL).run()[0].tolist() == [[0, 2]]


@pytest.mark.parametrize(
    ("function", "status", "expected"),
    [
        ("Context", "OUT_OF_HOST_MEMORY", Result.OUT_OF_MEMORY),
        ("Buffer", "MEM_OBJECT_ALLOCATION_FAILURE", Result.RESOURCE_EXHAUSTED_TRANSIENT),
        ("enqueue_nd_range_kernel", "OUT_OF_RESOURCES", Result.RESOURCE_EXHAUSTED_TRANSIENT),
    ],
)
def test_exhaustion_while_compiling_passes(client, fail, function, status, expected):
    model = doubling_model(client, (1, 2))
    with fail(function, status):
        error = refused(model.compile, OPENCL)
    assert (error.call, error.code) == ("Compilation_finish", expected)
    assert f"{status} - so it says" in error.message
    assert model.compile(OPENCL).run()[0].tolist() == [[0, 2]]


@pytest.mark.parametrize("function", ["enqueue_copy", "enqueue_nd_range_kernel", "wait_for_events"])
def test_exhaustion_while_running_passes(client, fail, function):
    compilation = doubling_model(client, (1, 2)).compile(OPENCL)
    with fail(function, "MEM_OBJECT_ALLOCATION_FAILURE"):
        error = refused(compilation.run)
    assert (error.call, error.code) == ("Execution_compute", Result.RESOURCE_EXHAUSTED_TRANSIENT)
    assert compilation.run()[0].tolist() == [[0, 2]]


def test_a_buffer_beyond_the_drivers_limit_is_refused(fresh):
    with pytest.raises(NnapiError, match="its driver allows") as caught:
        fresh.allocate(OperandType(Type.TENSOR_FLOAT32, (2**20, 2**20)))
    assert caught.value.code == Result.RESOURCE_EXHAUSTED_PERSISTENT


def test_a_model_beyond_the_devices_memory_is_refused_before_anything_is_allocated(monkeypatch):
    import pyopencl as cl

    monkeypatch.setattr(cl.Device, "global_mem_size", 1000)
    error = refusal(Op.RELU, [tensor([1.0] * 128)], output(), OPENCL)
    assert (error.call, error.code) == ("Compilation_finish", Result.RESOURCE_EXHAUSTED_PERSISTENT)
    assert "nnapi-opencl needs 1024 bytes of memory; it has 1000" in error.message


def test_a_lost_device_stays_lost(client, fail):
    model = doubling_model(client, (1, 2))
    compilation = model.compile(OPENCL)
    with fail("wait_for_events", "DEVICE_NOT_AVAILABLE"):
        errors = [refused(compilation.run)]
    errors += [refused(compilation.run), refused(model.compile, OPENCL)]
    errors.append(refused(call, "Device_wait", devices()[OPENCL]))
    for error in errors:
        assert error.code == Result.DEAD_OBJECT
        assert "DEVICE_NOT_AVAILABLE - so it says" in error.message
    assert model.compile().run()[0].tolist() == [[0, 2]]


def test_pocl_is_not_asked_to_link_where_it_would_abort(client, fresh, monkeypatch):
    if not fresh._runs_linker:
        pytest.skip("the driver is not PoCL")
    model = doubling_model(client)
    before = signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    try:
        errors = {"SIGCHLD is ignored": refused(model.compile, OPENCL)}
    finally:
        signal.signal(signal.SIGCHLD, before)
    monkeypatch.delenv("PATH")
    errors["PATH is not set"] = refused(model.compile, OPENCL)
    for reason, error in errors.items():
        assert error.code == Result.UNAVAILABLE_DEVICE
        assert reason in error.message
