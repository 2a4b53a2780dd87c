"""The library is a good guest in a Python program that reaches it through ctypes."""

import signal
import textwrap

import pytest

from capi_tests.capi.environments import HOSTS, compile_c, run

# `lib` releases the GIL around calls, as ctypes usually does; `holding` keeps it, as PyTorch does.
PRELUDE = """
import atexit, ctypes, os, signal, sys, threading, time
lib, holding = ctypes.CDLL(sys.argv[1]), ctypes.PyDLL(sys.argv[1])
host = ctypes.CDLL(sys.argv[2])
host.bind_endless_loop.restype = ctypes.c_void_p
SECOND = 10**9

def loop(nanoseconds):
    return ctypes.c_void_p(host.bind_endless_loop(ctypes.c_uint64(nanoseconds)))

def create_and_free(lib, model_type=ctypes.c_void_p, byref=ctypes.byref):
    model = model_type()
    code = lib.ANeuralNetworksModel_create(byref(model))
    lib.ANeuralNetworksModel_free(model)
    return code

def keep_calling(lib):
    while create_and_free(lib) == 0:
        pass

def in_background(function, *arguments):
    threading.Thread(target=function, args=arguments, daemon=True).start()
"""


@pytest.fixture(scope="module")
def helpers(current, tmp_path_factory):
    """hosts/host.c as a shared library, which uses whichever libneuralnetworks.so is loaded."""
    output = tmp_path_factory.mktemp("helpers") / "libhost.so"
    sources = [HOSTS / "host.c", HOSTS / "state.c"]
    include = f"-I{current.package / 'include'}"
    return compile_c(output, "-shared", "-fPIC", include, *sources, current.library)


@pytest.fixture
def python(environment, helpers, tmp_path):
    def execute(script, status=0):
        options = ["-W", "ignore::DeprecationWarning", "-c", PRELUDE + textwrap.dedent(script)]
        result = run(environment.python, *options, environment.library, helpers, cwd=tmp_path)
        assert result.returncode == status, result.stderr
        assert "internal error" not in result.stderr
        assert "Exception ignored" not in result.stderr
        return result.stdout.split()

    return execute


def test_shares_the_hosts_interpreter(python):
    assert python("""
        print("nnapi_py" in sys.modules)
        host.check_new_sum(0)
        print("nnapi_py" in sys.modules)
        print(signal.getsignal(signal.SIGINT) is signal.default_int_handler)
    """) == ["False", "True", "True"]


def test_threads_race_on_the_first_call_with_and_without_the_gil(python):
    assert (
        python("""
        from concurrent.futures import ThreadPoolExecutor
        with ThreadPoolExecutor(16) as pool:
            print(*pool.map(create_and_free, [lib, holding] * 8))
    """)
        == ["0"] * 16
    )


def test_an_exception_in_our_code_becomes_a_code_and_a_message(python):
    assert python("""
        create_and_free(lib)
        from nnapi_py.capi.boundary import entry
        os.environ["NNAPI_PY_LOG"] = "off"
        os.dup2(os.open(os.devnull, os.O_WRONLY), 2)
        lib.nnapi_py_last_error.restype = ctypes.c_char_p
        for error in (KeyError("lost"), MemoryError(), ValueError("é" * 5000)):
            @entry
            def ANeuralNetworksModel_finish(model):
                raise error
            print(lib.ANeuralNetworksModel_finish(None))
            print(lib.nnapi_py_last_error().decode().split(": ")[-1][:16].replace(" ", "_"))
    """) == ["5", "KeyError('lost')", "1", "out_of_memory", "5", "ValueError('éééé"]


def test_ctrl_c_during_a_call_reaches_the_host(python):
    assert python("""
        execution = loop(15 * SECOND)
        threading.Timer(0.1, os.kill, (os.getpid(), signal.SIGINT)).start()
        try:
            lib.ANeuralNetworksExecution_compute(execution)
            time.sleep(0)
        except KeyboardInterrupt:
            print("interrupted")
        lib.ANeuralNetworksExecution_free(execution)
        host.check_new_sum(0)
    """) == ["interrupted"]


def test_ctrl_c_during_the_first_call_leaves_the_library_usable(python):
    assert python("""
        def interrupt_numpy(event, arguments):
            if event == "import" and arguments[0] == "numpy.linalg":
                os.kill(os.getpid(), signal.SIGINT)
        sys.addaudithook(interrupt_numpy)
        try:
            create_and_free(lib)
        except KeyboardInterrupt:
            print("interrupted")
        host.check_new_sum(1)
    """) == ["interrupted"]


def test_a_signal_handler_may_exit_during_a_call(python):
    script = """
        execution = loop(15 * SECOND)
        signal.signal(signal.SIGALRM, lambda *_: sys.exit(7))
        signal.setitimer(signal.ITIMER_REAL, 0.1)
        lib.ANeuralNetworksExecution_compute(execution)
        print("went on")
    """
    assert python(script, status=7) == []


def test_unhandled_ctrl_c_ends_the_host_while_it_waits(python):
    script = """
        host.create_fence.restype = ctypes.c_void_p
        fence = ctypes.c_void_p(host.create_fence(ctypes.byref(ctypes.c_int())))
        threading.Timer(0.1, os.kill, (os.getpid(), signal.SIGINT)).start()
        lib.ANeuralNetworksEvent_wait(fence)
        print("went on")
    """
    assert python(script, status=-signal.SIGINT) == []


def test_a_long_compute_releases_the_gil_of_a_caller_that_holds_it(python):
    assert python("""
        host.bind_product.restype = ctypes.c_void_p
        execution = ctypes.c_void_p(host.bind_product())
        compute = holding.ANeuralNetworksExecution_compute
        compute(execution)
        sys.setswitchinterval(1000)  # So the other thread runs only if the GIL is given up.
        allowed, ran = threading.Event(), []
        in_background(lambda: allowed.wait() and ran.append(True))
        allowed.set()
        print(any(compute(execution) == 0 and ran for _ in range(5000)))
    """) == ["True"]


def test_forks_while_others_work(python):
    assert (
        python("""
        import multiprocessing
        event = ctypes.c_void_p()
        lib.ANeuralNetworksExecution_startCompute(loop(SECOND // 5), ctypes.byref(event))
        in_background(keep_calling, lib)
        in_background(keep_calling, holding)
        for seed in range(4):
            child = multiprocessing.get_context("fork").Process(
                target=host.check_new_sum, args=(seed,)
            )
            child.start()
            child.join()
            print(child.exitcode)
    """)
        == ["0"] * 4
    )


def test_forks_while_another_thread_imports_the_runtime(python):
    assert python("""
        import multiprocessing.popen_fork, warnings
        importing = threading.Event()
        sys.addaudithook(lambda event, arguments: event == "import"
                         and arguments[0] == "nnapi_py.ir.errors" and importing.set())
        in_background(create_and_free, lib)
        importing.wait()
        warnings.simplefilter("ignore")  # Python 3.12 warns of the thread.
        child = multiprocessing.get_context("fork").Process(target=host.check_new_sum, args=(0,))
        child.start()
        child.join(60)
        print(child.exitcode)
        child.kill()
    """) == ["0"]


def test_exits_while_others_work(python):
    assert python("""
        event = ctypes.c_void_p()
        print(lib.ANeuralNetworksExecution_startCompute(loop(SECOND // 5), ctypes.byref(event)))
        in_background(keep_calling, lib)
        in_background(keep_calling, holding)
        time.sleep(0.05)
    """) == ["0"]


def test_exits_during_long_work(python):
    assert python("""
        event = ctypes.c_void_p()
        print(lib.ANeuralNetworksExecution_startCompute(loop(15 * SECOND), ctypes.byref(event)))
        time.sleep(0.05)
        signal.alarm(12)
    """) == ["0"]


@pytest.mark.parametrize("used_before", [False, True])
def test_atexit_handlers_can_compute(python, used_before):
    assert python(f"""
        atexit.register(print, "done")
        atexit.register(host.check_new_sum, 0)
        if {used_before}:
            create_and_free(lib)
    """) == ["done"]


@pytest.mark.parametrize("used_before", [False, True])
def test_calls_while_modules_are_torn_down_are_refused(python, used_before):
    assert python(f"""
        class Late:
            def __del__(self, call=create_and_free, lib=holding, write=os.write):
                write(1, b"%d" % call(lib))
        holding.ANeuralNetworksModel_create, holding.ANeuralNetworksModel_free
        late = Late()
        if {used_before}:
            create_and_free(lib)
    """) == ["14"]
