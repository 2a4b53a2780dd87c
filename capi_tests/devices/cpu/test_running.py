"""Threads, forks, deadlines, and the edges of a caller's buffers."""

import contextlib
import ctypes
import mmap
import os
import signal
import subprocess
import sys
import time
import warnings
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

from capi_tests.devices.cpu.networks import CPU, Network, each_kind, ints, networks
from capi_tests.devices.cpu.test_convolutions import SAME, convolve
from capi_tests.devices.cpu.test_passes import Graph
from capi_tests.harness import call, refused, tensor
from nnapi_py.devices.cpu import assembly, target
from nnapi_py.devices.cpu.device import CpuDevice
from nnapi_py.devices.interface import Control, Options
from nnapi_py.devices.transfer import Sink, Source
from nnapi_py.ir.enums import Op, Result, Type
from nnapi_py.ir.errors import NnapiError


def every_kernel(net):
    x = net.input((net.pick(1, 2), net.between(30, 50), net.between(30, 50), 3))
    x = convolve(net, x, (40, 3, 3, 3), SAME, 1, 1, 1)
    y = convolve(
        net, convolve(net, x, (100, 3, 3, 40), SAME, 1, 1, 0), (200, 1, 1, 100), SAME, 1, 1, 3
    )
    y = convolve(net, y, (1, 3, 3, 200), SAME, 1, 1, 1, 0, op=Op.DEPTHWISE_CONV_2D, channel_axis=3)
    y = net.add(Op.ADD, x, convolve(net, y, (40, 1, 1, 200), SAME, 1, 1, 0), 0)
    y = net.add(Op.HARD_SWISH, net.add(Op.SUB, y, net.add(Op.MEAN, y, ints(1, 2), 1), 0))
    y = net.add(Op.RESIZE_BILINEAR, net.add(Op.MAX_POOL_2D, y, SAME, 2, 2, 3, 3, 0), 37, 41)
    scaling = {"scale": 1 / 256, "zero_point": -128 * (net.kind == "int8")} if net.quantized else {}
    return (
        net.add(Op.TRANSPOSE, net.add(Op.SOFTMAX, y, 1.0, **scaling), ints(0, 3, 1, 2)),
        net.add(Op.ARGMAX, y, 3, code=Type.TENSOR_INT32),
    )


def workers():
    """The status of each."""
    found = []
    for task in Path("/proc/self/task").iterdir():
        with contextlib.suppress(OSError):  # It has just ended.
            lines = (task / "status").read_text().splitlines()
            found.append(dict(line.split(":\t", 1) for line in lines if ":\t" in line))
    return [each for each in found if each["Name"] == "nnapi-cpu"]


@pytest.fixture
def threaded(client, monkeypatch):
    """A compilation that has used three threads, and its results."""
    monkeypatch.setenv("NNAPI_PY_THREADS", "3")
    net = Network()
    compilation = net.model(client, every_kernel(net)).compile(CPU)
    return compilation, compilation.run()


@each_kind
def test_results_do_not_depend_on_the_thread_count(isa, kind, monkeypatch):
    monkeypatch.setattr(assembly, "_LEAST_MEAN_STEP_CYCLES", 0)
    for net in networks(kind, 1):
        results, runs = every_kernel(net), []
        for threads in (1, 2, 3, 7):
            monkeypatch.setenv("NNAPI_PY_THREADS", str(threads))
            runs.append(net.run(CPU, *results))
        for run in runs[1:]:
            np.testing.assert_equal(run, runs[0])


def test_many_executions_of_one_compilation_at_once(threaded):
    compilation, expected = threaded
    executions = [compilation.execution().bind() for _ in range(24)]
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda each: call("Execution_compute", each.handle), executions))
    for execution in executions:
        np.testing.assert_equal(execution.results(), expected)


def wait_until(condition):
    give_up = time.monotonic() + 20
    while not (result := condition()):
        assert time.monotonic() < give_up
        time.sleep(0.01)
    return result


def test_idle_workers_sleep_with_signals_blocked_then_end_and_come_back(threaded):
    compilation, expected = threaded

    def two_asleep():
        np.testing.assert_equal(compilation.run(), expected)
        time.sleep(0.05)
        asleep = [each for each in workers() if each["State"].startswith("S")]
        return asleep if len(asleep) >= 2 else None

    for each in wait_until(two_asleep):
        assert int(each["SigBlk"], 16) >> (signal.SIGINT - 1) & 1
    wait_until(lambda: not workers())
    wait_until(two_asleep)


def threads_after_a_run_in_a_child(threaded, prepare=lambda: None):
    compilation, expected = threaded
    with warnings.catch_warnings(action="ignore", category=DeprecationWarning):  # Of the workers.
        child = os.fork()
    if not child:
        signal.alarm(60)
        try:
            prepare()
            np.testing.assert_equal(compilation.run(), expected)
            os._exit(len(os.listdir("/proc/self/task")))
        finally:
            os._exit(100)
    return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])


def test_a_forked_child_starts_workers_of_its_own(threaded):
    assert threads_after_a_run_in_a_child(threaded) == 3


def test_a_run_makes_do_when_the_system_refuses_threads(threaded):
    def ask_for_impossible_stacks():
        libc, attributes = ctypes.CDLL(None), ctypes.create_string_buffer(256)
        libc.pthread_attr_init(attributes)
        libc.pthread_attr_setstacksize(attributes, ctypes.c_size_t(1 << 60))
        libc.pthread_setattr_default_np(attributes)

    assert threads_after_a_run_in_a_child(threaded, ask_for_impossible_stacks) == 1


def test_a_small_model_starts_no_thread():
    script = (
        "from capi_tests.devices.cpu.test_running import *\n"
        "net = Network()\n"
        "net.run(CPU, convolve(net, net.input((1, 8, 8, 8)), (8, 3, 3, 8), SAME, 1, 1, 0))\n"
        "time.sleep(0.1)\n"
        "print(len(workers()))"
    )
    environment, root = os.environ | {"NNAPI_PY_THREADS": "4"}, Path(__file__).parents[3]
    assert (
        subprocess.check_output([sys.executable, "-c", script], env=environment, cwd=root) == b"0\n"
    )


def test_an_instruction_set_that_the_cpu_lacks_is_an_error(monkeypatch):
    monkeypatch.setattr(target, "instruction_sets", lambda: ["portable"])
    monkeypatch.setenv("NNAPI_PY_ISA", "avx2")
    net = Network()
    error = refused(net.run, CPU, net.add(Op.RELU, net.input([2])))
    assert "NNAPI_PY_ISA is 'avx2', which this CPU lacks; it has portable" in error.message


def test_a_run_times_its_steps_and_heeds_its_deadline():
    g = Graph()
    x = g.image()
    result = g.add(Op.RELU, g.conv(x))
    sink = Sink("output", result.type)
    sink.reserve(result.shape)
    source = Source.of(x.type, np.ones(x.shape))
    run = g.plan(result).bind([source], [sink])
    run(control := Control(time.monotonic_ns() + 10**11, measure=True))
    assert [step for step, _ in control.step_times] == [("gemm", (0, 1)), ("copy", ())]
    assert all(0 < taken < 10**10 for _, taken in control.step_times)
    with pytest.raises(NnapiError) as caught:
        run(Control(time.monotonic_ns()))
    assert caught.value.code is Result.MISSED_DEADLINE_TRANSIENT


@each_kind
@pytest.mark.parametrize("threads", [1, 3])
def test_steps_that_look_at_a_deadline_give_the_same_results(kind, threads, client, monkeypatch):
    monkeypatch.setenv("NNAPI_PY_THREADS", str(threads))
    monkeypatch.setattr(assembly, "_SLICE_CYCLES", 1)
    net = Network(kind)
    compilation = net.model(client, every_kernel(net)).compile(CPU)
    execution = compilation.execution().bind()
    call("Execution_setTimeout", execution.handle, 10**12)
    call("Execution_compute", execution.handle)
    np.testing.assert_equal(execution.results(), compilation.run())


def test_a_deadline_stops_a_single_long_step():
    g = Graph()
    x = g.image((1, 4096, 4096, 2))
    result = g.add(Op.TANH, x)
    sink = Sink("output", result.type)
    sink.reserve(result.shape)
    compiled = g.plan(result)
    assert len(compiled.steps) == 1
    source = Source.of(x.type, np.zeros(x.shape, np.float32))
    run = compiled.bind([source], [sink])
    with pytest.raises(NnapiError) as caught:
        run(Control(time.monotonic_ns() + 10**6))
    assert caught.value.code is Result.MISSED_DEADLINE_TRANSIENT


def test_compiling_heeds_its_deadline():
    g = Graph()
    partition = g.partition([g.conv(g.image())])
    with pytest.raises(NnapiError) as caught:
        CpuDevice().prepare(partition, Options(control=Control(time.monotonic_ns())))
    assert caught.value.code is Result.MISSED_DEADLINE_TRANSIENT


def fenced(size, at_end):
    """Bytes that lie against a page which cannot be touched."""
    pages = -(-size // mmap.PAGESIZE) * mmap.PAGESIZE
    memory = np.frombuffer(mmap.mmap(-1, pages + 2 * mmap.PAGESIZE), np.uint8)
    for fence in (0, mmap.PAGESIZE + pages):
        address = ctypes.c_void_p(memory.ctypes.data + fence)
        assert ctypes.CDLL(None).mprotect(address, ctypes.c_size_t(mmap.PAGESIZE), 0) == 0
    start = mmap.PAGESIZE + (pages - size if at_end else 0)
    return memory[start : start + size]


def first_and_last_steps(net):
    """Results whose steps read the input's buffer or write the output's."""
    channels = net.pick(1, 3, 4, 8, 16, 19)
    x = net.input((1, net.pick(1, 5), net.pick(1, 7), channels))
    options = {"op": Op.DEPTHWISE_CONV_2D, "channel_axis": 3}
    return [
        net.add(Op.ADD, x, net.input([channels]), 0),
        net.add(Op.SUB, net.in_blocks(x), x, 0),
        net.add(Op.HARD_SWISH, x),
        net.add(Op.TRANSPOSE, x, ints(0, 3, 1, 2)),
        net.add(Op.CONCATENATION, net.add(Op.RELU, x), x, 0),
        net.add(Op.MEAN, x, ints(3), 0),
        net.add(Op.ARGMAX, x, 3, code=Type.TENSOR_INT32),
        net.add(Op.CAST, tensor(np.ones(channels, np.float16)), code=Type.TENSOR_INT32),
        convolve(net, x, (5, 1, 1, channels), SAME, 1, 1, 0),
        convolve(net, x, (5, 3, 3, channels), SAME, 1, 1, 0),
        convolve(net, x, (1, 3, 3, channels), SAME, 1, 1, 1, 0, **options),
    ]


@each_kind
@pytest.mark.parametrize("placement", ["at the start", "at the end", "unaligned"])
def test_no_byte_outside_a_callers_buffer_is_touched(isa, kind, placement, client):
    def place(size):
        extra = int(placement == "unaligned")
        return fenced(size + extra, placement == "at the end")[extra:]

    for net in networks(kind, 5):
        model = net.model(client, first_and_last_steps(net))
        compilation = model.compile(CPU)
        expected, execution = compilation.run(), compilation.execution().handle
        for index, operand in enumerate(model.ends("input")):
            data = place(operand.value.nbytes)
            data[:] = operand.value.ravel().view(np.uint8)
            call("Execution_setInput", execution, index, None, client.address(data), data.size)
        outputs = [place(result.nbytes) for result in expected]
        for index, data in enumerate(outputs):
            call("Execution_setOutput", execution, index, None, client.address(data), data.size)
        call("Execution_compute", execution)
        assert [data.tobytes() for data in outputs] == [result.tobytes() for result in expected]
