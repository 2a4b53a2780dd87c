"""The library is a good guest in a C program. The checks are in hosts/*.c."""

import signal
import sys

import pytest

from capi_tests.capi.environments import SANITIZED, Environment, run, succeed


def busy_fork(name):
    """A fork while another thread may be allocating."""
    reason = "AddressSanitizer's allocator can be left locked in a forked child"
    return pytest.param(f"forks {name}", marks=pytest.mark.skipif(SANITIZED, reason=reason))


@pytest.mark.parametrize(
    "scenario",
    [
        "threads race_on_first_call",
        "threads share_a_compilation",
        "threads cancel_callers",
        "threads start_on_a_small_stack",
        "forks before_first_call",
        busy_fork("during_first_call"),
        "forks when_idle",
        busy_fork("while_others_compute"),
        "state starts_no_threads",
        "state signal_handlers",
        "state signals_reach_the_host",
        "state a_storm_of_signals",
        "state floating_point_modes",
        "state floating_point_flags",
        "state closed_streams",
        "state stderr_without_a_reader",
        "state stderr_stays_closed",
        "exits while_another_waits",
        "exits after_finalizing_our_python",
    ],
)
def test_succeeds_in_silence(environment, scenario):
    host, name = scenario.split()
    result = run(environment.host(host), name)
    assert (result.returncode, result.stdout, result.stderr) == (0, "", "")


@pytest.mark.parametrize(
    "scenario",
    [
        "threads keep_errors_apart",
        busy_fork("while_another_waits"),
        busy_fork("during_long_work"),
        "exits during_first_call",
        "exits while_others_call",
        "exits during_short_work",
        "exits during_long_work",
    ],
)
def test_succeeds_with_only_refusals_on_stderr(environment, scenario):
    host, name = scenario.split()
    result = run(environment.host(host), name)
    assert (result.returncode, result.stdout) == (0, ""), result.stderr
    assert all(line.startswith("nnapi-py: ") for line in result.stderr.splitlines()), result.stderr
    assert "internal error" not in result.stderr


@pytest.mark.parametrize(
    "scenario",
    [
        "without_python",
        "many_executions",
        "wrong_handles",
        "calls_during_a_run",
        "free_during_a_run",
        "durations",
        "timeouts_and_memories",
        "forced_failure",
        "floating_point",
        "asynchronous_work",
        "fork_and_exit",
    ],
)
def test_serving_keeps_every_rule(current, scenario):
    variables = {"NNAPI_PY_OPENCL": "off"}
    if scenario == "forced_failure":
        variables["NNAPI_PY_FAIL"] = "Execution_compute@3:OP_FAILED"
    result = run(current.host("serving"), scenario, env=variables)
    assert (result.returncode, result.stdout) == (0, ""), result.stderr
    assert all(line.startswith("nnapi-py: ") for line in result.stderr.splitlines()), result.stderr


@pytest.mark.parametrize(
    "scenario", ["call_from_atexit", "first_call_from_atexit", "call_from_destructor"]
)
def test_works_during_exit(environment, scenario):
    result = run(environment.host("exits"), scenario)
    assert (result.returncode, result.stdout, result.stderr) == (0, "handler ran\n", "")


@pytest.mark.skipif(SANITIZED, reason="AddressSanitizer needs an unlimited address space")
@pytest.mark.parametrize(
    ("scenario", "cause"),
    [
        ("before_the_first_call", "Model_create: out of memory"),
        ("before_the_first_product", "the loop was still running"),
        ("while_building", "Model_addOperand: out of memory"),
    ],
)
def test_the_host_outlives_its_memory(current, scenario, cause):
    result = run(current.host("exhaustion"), scenario, env={"NNAPI_PY_OPENCL": "off"})
    assert result.returncode == 0, result.stderr
    assert {cause in line for line in result.stderr.splitlines()} == {True}, result.stderr


def test_ctrl_c_still_kills_the_host(environment):
    result = run(environment.host("state"), "ctrl_c")
    assert (result.returncode, result.stderr) == (-signal.SIGINT, "")


def test_a_handler_that_is_set_while_python_starts_stays(tmp_path):
    """A .pth file stands in for another thread of the host."""
    environment = Environment.venv(sys.executable, tmp_path).borrow_packages()
    ignore = f"import ctypes; ctypes.CDLL(None).signal({signal.SIGINT:d}, {signal.SIG_IGN:d})"
    (environment.site / "ignore.pth").write_text(ignore)
    result = run(environment.host("state"), "ctrl_c")
    assert (result.returncode, result.stderr) == (0, "")


@pytest.mark.parametrize("variables", [{}, {"LANG": "C.UTF-8"}, {"LC_ALL": "POSIX"}])
def test_leaves_locale_and_environment_alone(environment, variables):
    no_drivers = {"NNAPI_PY_OPENCL": "off"}  # pyopencl and PoCL set variables of their own.
    result = run(environment.host("state"), "locale_and_environment", env=variables | no_drivers)
    assert (result.returncode, result.stderr) == (0, "")


@pytest.mark.parametrize("locale", ["C.utf8", "de_DE.utf8", "tr_TR"])
def test_works_in_the_hosts_locale(current, locale):
    if locale not in succeed("locale", "-a").split():
        pytest.skip(f"the locale {locale} is not installed")
    result = run(current.host("state"), "own_locale", env={"LC_ALL": locale})
    assert (result.returncode, result.stderr) == (0, "")


def test_neither_flushes_stdout_nor_reads_stdin(environment):
    result = run(environment.host("state"), "standard_streams", input="a line\n")
    assert (result.returncode, result.stdout) == (0, "unflushed: before a line\n")
    assert result.stderr.startswith("nnapi-py: Model_finish: ")
    assert result.stderr.count("\n") == 1


def test_ignores_another_pythons_variables_and_files(environment, tmp_path):
    for module in ("numpy", "sitecustomize", "nnapi_py", "os"):
        (tmp_path / f"{module}.py").write_text("raise SystemExit('the wrong module')")
    places = ["PYTHONPATH", "PYTHONHOME", "PYTHONUSERBASE", "PYTHONPLATLIBDIR", "PYTHONEXECUTABLE"]
    variables = dict.fromkeys([*places, "VIRTUAL_ENV", "CONDA_PREFIX", "PATH"], str(tmp_path))
    variables |= {"PYTHONVERBOSE": "1", "PYTHONMALLOC": "none", "PYTHONIOENCODING": "none"}
    result = run(environment.host("state"), "use_both_devices", env=variables, cwd=tmp_path)
    assert (result.returncode, result.stdout, result.stderr) == (0, "", "")
