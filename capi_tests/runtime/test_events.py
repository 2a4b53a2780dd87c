import ctypes
import os
import select

import numpy as np
import pytest

from capi_tests.harness import REFERENCE, ask, call, function, handles, refused
from capi_tests.runtime.samples import chain, increment, relu
from nnapi_py.graph.enums import Result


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
