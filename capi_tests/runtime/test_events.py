import ctypes
import os
import select
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from capi_tests.harness import REFERENCE, ask, call, function, handles, refused
from capi_tests.runtime.samples import chain, increment, relu
from nnapi_py.ir.enums import Result
from nnapi_py.runtime import workers


def start_after(client, execution, *events, timeout=0):
    name = "Execution_startComputeWithDependencies"
    return client.create(
        name, execution.handle, handles(events), len(events), timeout, kind="Event"
    )


def descriptor_of(client, event):
    descriptor = ask("Event_getSyncFenceFd", ctypes.c_int, event)
    client.callback(os.close, descriptor)
    return descriptor


def is_ready(descriptor, seconds):
    return bool(select.select([descriptor], [], [], seconds)[0])


@pytest.fixture
def fence(client):
    """An event, and the pipe that signals it. The client's own descriptor may be closed."""
    reader, writer = os.pipe()
    event = client.create("Event_createFromSyncFenceFd", reader)
    os.close(reader)
    with open(writer, "wb", buffering=0) as pipe:
        yield event, pipe


def test_an_asynchronous_execution_completes_at_its_wait(client):
    execution = increment(client).compile().execution().bind()
    event = client.create("Execution_startCompute", execution.handle, kind="Event")
    assert refused(execution.shape, 0).code is Result.BAD_STATE
    call("Event_wait", event)
    call("Event_wait", event)
    assert execution.results()[0].tolist() == [1] * 4
    assert refused(descriptor_of, client, event).code is Result.BAD_DATA


def test_its_error_arrives_at_the_wait(client):
    execution = relu(client, (0, 3)).finish().compile().execution().bind_inputs()
    call("Execution_setOutput", execution.handle, 0, None, client.address(np.zeros(1)), 4)
    event = client.create("Execution_startCompute", execution.handle, kind="Event")
    error = refused(call, "Event_wait", event)
    assert error.code is Result.OUTPUT_INSUFFICIENT_SIZE
    assert error.message.startswith("Event_wait: output 0 has shape [2,3]")


def test_fenced_executions_wait_for_a_descriptor_and_for_each_other(client, fence):
    compilation, values = increment(client).compile(), np.zeros(4, np.float32)
    first = compilation.execution().bind(values)
    second = compilation.execution().bind(first.buffers[0].view(np.float32))
    last = start_after(client, second, start_after(client, first, fence[0]))
    descriptor = descriptor_of(client, last)
    assert not is_ready(descriptor, 0.05)
    values[:] = 5
    fence[1].write(b"x")
    assert is_ready(descriptor, 60)
    call("Event_wait", client.create("Event_createFromSyncFenceFd", descriptor))
    assert second.buffers[0].view(np.float32).tolist() == [7] * 4


def test_a_failure_travels_through_events_and_descriptors(client, fence):
    compilation = increment(client).compile()
    event = start_after(client, compilation.execution().bind(), fence[0])
    copy = client.create("Event_createFromSyncFenceFd", descriptor_of(client, event))
    fence[1].close()
    assert "dependency 0" in refused(call, "Event_wait", event).message
    assert refused(call, "Event_wait", copy).code is Result.OP_FAILED
    error = refused(start_after, client, compilation.execution().bind(), event)
    assert "dependency 0 has failed already" in error.message


def test_a_timeout_ends_the_wait_for_a_dependency(client, fence):
    execution = increment(client).compile(REFERENCE).execution().bind()
    call("Execution_setTimeout", execution.handle, 1_000_000)
    error = refused(call, "Event_wait", start_after(client, execution, fence[0]))
    assert error.code is Result.MISSED_DEADLINE_TRANSIENT


def test_a_fenced_execution_needs_known_output_shapes(client):
    execution = relu(client, (0, 3)).finish().compile().execution().bind()
    assert "needs its full shape" in refused(start_after, client, execution).message


@pytest.mark.parametrize("fenced", [False, True])
def test_an_execution_may_be_freed_while_it_runs(client, fence, fenced):
    compilation = chain(client, 50, 10_000).compile(REFERENCE)
    execution = compilation.execution()
    execution.handle = ask("Execution_create", ctypes.c_void_p, compilation.handle)
    execution.bind()
    if fenced:
        event = start_after(client, execution, fence[0])
    else:
        event = client.create("Execution_startCompute", execution.handle, kind="Event")
    function("Execution_free")(execution.handle)
    fence[1].write(b"x")
    call("Event_wait", event)
    assert (execution.buffers[0].view(np.float32) == 50).all()


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_forked_child_does_not_wait_for_its_parents_work(client, fence):
    event = start_after(client, increment(client).compile().execution().bind(), fence[0])
    if not (child := os.fork()):
        os._exit(function("Event_wait")(event))
    assert os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == Result.DEAD_OBJECT
    fence[1].write(b"x")
    call("Event_wait", event)


def thread_count():
    return len(os.listdir("/proc/self/task"))


@pytest.mark.parametrize("chained", [False, True])
@pytest.mark.parametrize("signalled", [False, True])
def test_executions_that_wait_take_no_thread_or_descriptor(client, fence, chained, signalled):
    compilation, values = increment(client).compile(), np.zeros(4, np.float32)
    before = thread_count(), len(os.listdir("/proc/self/fd"))
    events = [fence[0]]
    for _ in range(1500):  # More than Python's recursion limit.
        execution = compilation.execution().bind(values)
        events.append(start_after(client, execution, events[-1 if chained else 0]))
        values = execution.buffers[0].view(np.float32) if chained else values
    after = thread_count(), len(os.listdir("/proc/self/fd"))
    fence[1].write(b"x") if signalled else fence[1].close()
    assert after[0] <= before[0] + 1
    assert after[1] <= before[1]
    if signalled:
        call("Event_wait", events[-1])
        assert execution.results()[0].tolist() == [1500 if chained else 1] * 4
    else:
        assert refused(call, "Event_wait", events[-1]).message == (
            "Event_wait: while waiting for dependency 0: the fence reports an error, or was closed "
            "without being signalled"
        )


def test_a_fence_that_was_seen_signalled_stays_so(client):
    descriptor = os.eventfd(1)
    event = client.create("Event_createFromSyncFenceFd", descriptor)
    call("Event_wait", event)
    os.eventfd_read(descriptor)
    os.close(descriptor)
    call("Event_wait", start_after(client, increment(client).compile().execution().bind(), event))


def test_a_descriptor_may_be_asked_for_after_the_end(client):
    event = start_after(client, increment(client).compile().execution().bind())
    call("Event_wait", event)
    assert is_ready(descriptor_of(client, event), 0)


def test_without_threads_the_work_is_done_at_once_and_a_wait_is_refused(client, fence, monkeypatch):
    monkeypatch.setattr(workers, "start_thread", lambda job: False)
    compilation = increment(client).compile()
    call("Event_wait", start_after(client, compilation.execution().bind()))
    event = start_after(client, compilation.execution().bind(), fence[0])
    assert refused(call, "Event_wait", event).code is Result.RESOURCE_EXHAUSTED_TRANSIENT


def test_every_thread_that_waits_finds_the_execution_complete(client, fence):
    execution = increment(client).compile().execution().bind()
    event = start_after(client, execution, fence[0])

    def wait(_):
        call("Event_wait", event)
        return execution.shape(0)

    with ThreadPoolExecutor(8) as threads:
        shapes = threads.map(wait, range(8))
        fence[1].write(b"x")
    assert list(shapes) == [(4,)] * 8


def test_waiting_on_an_old_event_does_not_complete_a_later_computation(client, fence):
    execution = increment(client).compile().execution()
    call("Execution_setReusable", execution.handle, True)
    old = start_after(client, execution.bind())
    call("Event_wait", old)
    start_after(client, execution, fence[0])
    call("Event_wait", old)
    code = function("Execution_compute")(execution.handle)
    fence[1].write(b"x")
    assert code == Result.BAD_STATE
