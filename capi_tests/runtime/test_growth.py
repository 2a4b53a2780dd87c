"""Each case runs in a process of its own, since it measures or limits that process."""

import pytest

from capi_tests.runtime.processes import printed_by


def test_ten_thousand_models_leave_nothing_behind():
    growth, descriptors, threads = printed_by("""
def cycle(number):
    with Client() as client:
        memory, _ = shared_memory(client, np.zeros(4))
        execution = increment(client).compile().execution().bind_outputs()
        call("Execution_setInputFromMemory", execution.handle, 0, None, memory, 0, 16)
        if number % 2:
            call("Execution_compute", execution.handle)
        else:
            start = "Execution_startComputeWithDependencies"
            call("Event_wait", client.create(start, execution.handle, None, 0, 0, kind="Event"))

def census(count):
    for number in range(count):
        cycle(number)
    time.sleep(0.5)  # The last worker ends just after it signals.
    return np.array([resident(), *(len(os.listdir(f"/proc/self/{d}")) for d in ("fd", "task"))])

before = census(500)
print(*census(10_000) - before)
""")
    assert int(growth) < 2_000_000
    assert (descriptors, threads) == ("0", "0")


@pytest.mark.parametrize("ops", ["Op.RELU,", "Op.RELU, Op.FLOOR"])
def test_a_long_chain_meets_no_recursion_limit(ops):
    """The second has a partition for every operation."""
    assert printed_by(f"""
from nnapi_py.devices.cpu.device import CpuDevice
del CpuDevice.operations[Op.FLOOR]
count, ops = 10_000, ({ops})
with Client() as client:
    model = client.model()
    model.add(tensor([3.0, -1.0])), model.add(output(dims=[2]))
    for _ in range(count - 1):
        call("Model_addOperand", model.handle, c_type(Type.TENSOR_FLOAT32))
    path = [0, *range(2, count + 1), 1]
    for n in reversed(range(count)):
        op = ops[n % len(ops)]
        call("Model_addOperation", model.handle, op, 1, u32([path[n]]), 1, u32([path[n + 1]]))
    print(*model.finish().compile().run()[0])
""") == ["3.0", "0.0"]


@pytest.mark.parametrize("device", ["nnapi-reference", "nnapi-cpu"])
def test_the_caller_goes_on_when_memory_runs_out(device):
    assert printed_by(f"""
with Client() as client:
    small = increment(client).compile()
    small.run()
    size = int(open("/proc/self/statm").read().split()[0]) * os.sysconf("SC_PAGE_SIZE")
    resource.setrlimit(resource.RLIMIT_AS, (size + 2**27,) * 2)
    square, model = temporary(), client.model()
    model.operation(Op.ADD, [tensor(np.ones((8000, 1))), tensor(np.ones(8000)), 0], [square])
    model.operation(Op.MEAN, [square, constant([0, 1]), 0], [output()]).finish()
    print(refused(lambda: model.compile("{device}").run()).code.name, small.run()[0][0])
""") == ["OUT_OF_MEMORY", "1.0"]


def test_partitions_share_one_copy_of_a_constant():
    (growth,) = printed_by("""
with Client() as client:
    model, value, table = client.model(), tensor([1.0]), constant(np.zeros(2**20))
    for step in range(100):
        index, picked = temporary(Type.TENSOR_INT32), temporary()
        model.operation(Op.ARGMAX, [value, 0], [index])
        model.operation(Op.GATHER, [table, 0, index], [picked])
        value = (output if step == 99 else temporary)()
        model.operation(Op.RELU, [picked], [value])
    before = resident()
    model.finish().compile()
    print(resident() - before)
""")
    assert int(growth) < 10 * 4 * 2**20


def test_descriptors_running_out_is_an_error_that_passes():
    assert printed_by("""
with Client() as client:
    execution = increment(client).compile().execution().bind().handle
    limits = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (3, limits[1]))
    start = "Execution_startComputeWithDependencies"
    event = client.create(start, execution, None, 0, 0, kind="Event")
    call("Event_wait", event)
    print(refused(ask, "Event_getSyncFenceFd", ctypes.c_int, event).code.name)
    print(refused(client.create, "Event_createFromSyncFenceFd", 1).code.name)
    resource.setrlimit(resource.RLIMIT_NOFILE, limits)
    print(ask("Event_getSyncFenceFd", ctypes.c_int, event) > 2)
""") == ["RESOURCE_EXHAUSTED_TRANSIENT"] * 2 + ["True"]


def test_plans_are_freed_without_the_garbage_collector():
    """After failures too, whose tracebacks can tie an execution into a cycle."""
    assert printed_by("""
import gc
from nnapi_py.devices.interface import Plan
gc.disable()
with Client() as client:
    counting_loop(client, 9.0).compile().run()
    execution = relu(client, (0, 3)).finish().compile().execution().bind_inputs()
    call("Execution_setOutput", execution.handle, 0, None, client.address(np.zeros(1)), 4)
    function("Execution_compute")(execution.handle)
    function("Execution_getOutputOperandRank")(execution.handle, 0, u32([0]))
    for inputs in ([tensor([1.0]), 7, tensor([0])], [tensor([1.0]), 0, tensor([7])]):
        compilation = client.model().operation(Op.GATHER, inputs, [output()]).finish().compile()
        function("Execution_compute")(compilation.execution().bind().handle)
        client.create("Execution_startCompute", compilation.execution().bind().handle, kind="Event")
time.sleep(0.5)  # The last worker ends just after it signals.
print(sum(isinstance(value, Plan) for value in gc.get_objects()))
""") == ["0"]
