"""Each case runs in a process of its own, since it measures or limits that process."""

import subprocess
import sys
from pathlib import Path

import pytest

PRELUDE = """
import os, resource, time
import numpy as np
from capi_tests.harness import *
from capi_tests.runtime.samples import *

def resident():
    return int(open("/proc/self/statm").read().split()[1]) * os.sysconf("SC_PAGE_SIZE")
"""


def printed_by(program):
    root = Path(__file__).parents[2]
    command = [sys.executable, "-c", PRELUDE + program]
    done = subprocess.run(command, cwd=root, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout.split()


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
