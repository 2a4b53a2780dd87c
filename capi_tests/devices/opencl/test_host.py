"""What a process sees of OpenCL. Each test runs a script in a process of its own."""

import os
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[3]
PRELUDE = """
import ctypes, os, signal, sys, threading, warnings
from capi_tests.harness import *
from nnapi_py.ir.enums import Op
from capi_tests.devices.opencl.cases import OPENCL, doubling_model
warnings.filterwarnings("ignore", ".*multi-threaded")  # At a fork, from Python 3.12 on.
client = Client()
model = doubling_model(client, (1, 2))
def opencl_devices():
    return [name for name in devices() if name.startswith(OPENCL)]
"""


def run_script(script, **variables):
    """The script must succeed and print nothing."""
    environment = {**os.environ, "NNAPI_PY_OPENCL": "all", "NNAPI_PY_LOG": "off", **variables}
    command = [sys.executable, "-c", PRELUDE + textwrap.dedent(script)]
    done = subprocess.run(
        command, env=environment, cwd=ROOT, capture_output=True, text=True, timeout=120
    )
    assert (done.returncode, done.stdout, done.stderr) == (0, "", "")


def test_only_listing_the_devices_loads_opencl():
    run_script("""
        from nnapi_py.devices.opencl import OPERATIONS
        model.compile().run()
        assert "pyopencl" not in sys.modules
    """)


def test_off_loads_nothing():
    script = "assert not opencl_devices() and 'pyopencl' not in sys.modules"
    run_script(script, NNAPI_PY_OPENCL="off")


def test_without_the_extra_nothing_changes():
    run_script("sys.modules['pyopencl'] = None; assert not opencl_devices()")


@pytest.mark.parametrize("driver", [None, "libabsent.so", "libm.so.6"])
def test_without_a_working_driver_nothing_changes(tmp_path, driver):
    if driver:
        (tmp_path / "broken.icd").write_text(driver)
    run_script("assert not opencl_devices(); model.compile().run()", OCL_ICD_VENDORS=str(tmp_path))


@pytest.mark.usefixtures("tuned_devices")
class TestWithAPlatform:
    def test_by_default_only_gpus_are_listed(self):
        script = """
            listed = opencl_devices()
            import pyopencl as cl
            gpus = [d for p in cl.get_platforms() for d in p.get_devices(cl.device_type.GPU)]
            assert len(listed) == len(gpus)
        """
        run_script(script, NNAPI_PY_OPENCL="")

    def test_further_devices_are_numbered(self):
        script = """
            import pyopencl as cl
            cl.get_platforms = lambda platforms=cl.get_platforms(): platforms * 3
            assert opencl_devices()[:3] == [OPENCL, OPENCL + "-1", OPENCL + "-2"]
            assert model.compile(OPENCL + "-2").run()[0].tolist() == [[0, 2]]
        """
        run_script(script, PYOPENCL_NO_CACHE="1")

    def test_the_process_is_left_as_it_was(self, tmp_path):
        script = """
            def state():
                actions = {n: ctypes.create_string_buffer(256) for n in signal.valid_signals()}
                for number, action in actions.items():
                    ctypes.CDLL(None).sigaction(number, None, action)
                stack = ctypes.create_string_buffer(24)
                ctypes.CDLL(None).sigaltstack(None, stack)
                handlers = {number: action.raw[:8] for number, action in actions.items()}
                return handlers, stack.raw, signal.pthread_sigmask(signal.SIG_BLOCK, ())

            signal.signal(signal.SIGUSR1, print)
            signal.signal(signal.SIGHUP, signal.SIG_IGN)
            before, threads = state(), set(os.listdir("/proc/self/task"))
            assert opencl_devices() and state() == before
            assert model.compile(OPENCL).run()[0].tolist() == [[0, 2]]
            assert state() == before
            for thread in set(os.listdir("/proc/self/task")) - threads:
                status = open(f"/proc/self/task/{thread}/status").read()
                assert int(status.split("SigBlk:")[1].split()[0], 16) >> signal.SIGTERM - 1 & 1
            assert "PYOPENCL_NO_CACHE" not in os.environ
        """
        home, drivers = tmp_path / "home", tmp_path / "drivers"
        home.mkdir()
        run_script(script, HOME=str(home), XDG_CACHE_HOME=str(home), POCL_CACHE_DIR=str(drivers))
        assert list(home.iterdir()) == []

    def test_a_handler_that_the_host_sets_during_a_build_stays(self):
        run_script("""
            from nnapi_py.devices.opencl.host import driver_at_work
            opencl_devices()
            heard = []
            with driver_at_work():
                signal.signal(signal.SIGUSR2, lambda *_: heard.append(True))
            signal.raise_signal(signal.SIGUSR2)
            assert heard
        """)

    def test_use_after_a_fork_is_an_error(self):
        run_script("""
            from capi_tests.devices.opencl.test_memory import device_memory
            compilation = model.compile(OPENCL)
            first, second = (device_memory(client, Output=[compilation]) for _ in "ab")
            execution = compilation.execution().bind_inputs()
            call("Execution_setOutputFromMemory", execution.handle, 0, None, first, 0, 0)
            call("Execution_compute", execution.handle)
            if child := os.fork():
                assert os.waitpid(child, 0)[1] == 0
                assert compilation.run()[0].tolist() == [[0, 2]]
            else:
                for error in [
                    refused(compilation.run),
                    refused(model.compile, OPENCL),
                    refused(call, "Memory_copy", first, second),
                    refused(call, "Device_wait", devices()[OPENCL]),
                ]:
                    assert error.code == Result.UNAVAILABLE_DEVICE and "fork" in error.message
                assert model.compile().run()[0].tolist() == [[0, 2]]
            client.close()
        """)

    def test_a_fork_while_another_thread_loads_the_driver_does_not_hang(self):
        run_script("""
            from nnapi_py.devices import opencl
            loading, forked, real = threading.Event(), threading.Event(), opencl.import_pyopencl
            opencl.import_pyopencl = lambda: (loading.set(), forked.wait(), real())[-1]
            threading.Thread(target=opencl.discover).start()
            loading.wait()
            child = os.fork()
            forked.set()
            assert os.waitpid(child, 0)[1] == 0 if child else not opencl_devices()
        """)

    def test_running_out_of_memory_is_an_error(self):
        run_script("""
            import resource
            from capi_tests.devices.opencl.test_memory import device_memory
            model.compile(OPENCL)
            import pyopencl as cl
            if cl.get_platforms()[0].get_devices()[0].type & cl.device_type.GPU:
                sys.exit()  # The limit below binds only a device that uses the host's memory.
            x = tensor([1.0], dims=(2**14, 2**13))
            large = client.model().operation(Op.ADD, [x, x, 0], [output(dims=x.dims)]).finish()
            used = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
            resource.setrlimit(resource.RLIMIT_AS, (used + 2**28, -1))
            error = refused(large.compile, OPENCL)
            assert error.code in (Result.OUT_OF_MEMORY, Result.RESOURCE_EXHAUSTED_TRANSIENT), error
            assert model.compile(OPENCL).run()[0].tolist() == [[0, 2]]
        """)
