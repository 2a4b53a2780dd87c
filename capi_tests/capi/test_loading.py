"""Finding and starting Python, wherever the library is and however it was opened."""

import shutil
import sys

import pytest

from capi_tests.capi.environments import PYTHON_NAME, Environment, run


@pytest.fixture
def load(current):
    """Runs hosts/loader.c, and returns the lines of its stdout and of its stderr."""

    def perform(*steps, **options):
        result = run(current.host("loader"), *steps, **options)
        assert result.returncode == 0, result.stderr
        return result.stdout.splitlines(), result.stderr.splitlines()

    return perform


@pytest.fixture
def spare(tmp_path):
    """An environment that a test may damage."""
    return Environment.venv(sys.executable, tmp_path / "venv").borrow_packages()


@pytest.fixture
def failure(load):
    """Checks that the library fails cleanly, every time, and returns what it says."""

    def explain(library):
        out, err = load(f"open={library}", "create", "error", "free", "create")
        assert out == ["5", out[1], "5"]
        assert err == [f"nnapi-py: {out[1]}"] * 2
        assert out[1].startswith("Model_create: ")
        return out[1]

    return explain


def test_objects_outlive_dlclose(environment, load):
    reopen = ["close", f"open={environment.library}"]
    steps = [reopen[1], *reopen, "create", *reopen, "relax", "free", *reopen, "create", "close"]
    assert load(*steps) == (["0", "0", "0"], [])


def test_bare_name_finds_a_preloaded_library(current, load):
    assert load(f"open={current.library}", "open=libneuralnetworks.so", "create") == (["0"], [])


def test_relative_path_survives_chdir(current, load):
    steps = ["open=./libneuralnetworks.so", "cd=/", "create"]
    assert load(*steps, cwd=current.library.parent) == (["0"], [])


def test_symbolic_link_to_the_library(current, load, tmp_path):
    (tmp_path / "libneuralnetworks.so").symlink_to(current.library)
    search = {"LD_LIBRARY_PATH": str(tmp_path)}
    assert load("open=libneuralnetworks.so", "create", env=search) == (["0"], [])


def test_environment_made_of_links_into_a_cache(spare, load, tmp_path):
    spare.library.symlink_to(shutil.move(spare.library, tmp_path))
    assert load(f"open={spare.library}", "create") == (["0"], [])


def test_environment_with_a_copied_interpreter_and_an_odd_name(load, tmp_path):
    root = tmp_path / "mon réseau 100%s"
    environment = Environment.venv(sys.executable, root, "--copies").borrow_packages()
    assert load(f"open={environment.library}", "create") == (["0"], [])


def test_directory_with_no_interpreter_beside_it(load, tmp_path):
    """As `pip install --target` and `--user` leave it."""
    target = Environment(sys.executable, tmp_path / "a/b/c/d", tmp_path).borrow_packages()
    assert load(f"open={target.library}", "create") == (["0"], [])


@pytest.mark.parametrize("how", ["python", "local-python", "link-python"])
def test_host_with_a_python_of_its_own(environment, load, how):
    steps = [f"{how}={environment.libpython()}", f"open={environment.library}", "create", "relax"]
    assert load(*steps) == (["0", "0"], [])


@pytest.mark.parametrize("used_before", [False, True])
def test_calls_after_the_hosts_python_has_ended(current, load, used_before):
    before = ["create"] if used_before else []
    start = [f"python={current.libpython()}", f"open={current.library}"]
    out, err = load(*start, *before, "finalize", "free", "create", "relax")
    assert out == ["0"] * len(before) + ["14", "14"]
    assert len(err) == 1
    assert "has shut down" in err[0]


def test_calls_after_the_hosts_python_has_restarted(current, load):
    python = f"python={current.libpython()}"
    out, _ = load(python, f"open={current.library}", "create", "finalize", python, "relax", "free")
    assert out == ["0", "14"]


def test_copied_library_says_so(current, failure, tmp_path):
    assert "outside its Python package" in failure(shutil.copy(current.library, tmp_path))


def test_missing_libpython_names_the_package(spare, failure, tmp_path):
    home = tmp_path / "static" / "bin"
    home.mkdir(parents=True)
    (home / PYTHON_NAME).touch()
    (spare.python.parents[1] / "pyvenv.cfg").write_text(f"home = {home}\n")
    assert f"install lib{PYTHON_NAME}" in failure(spare.library)


@pytest.mark.parametrize("exception", ["ImportError", "SystemExit"])
def test_failed_import_is_one_line(spare, failure, exception):
    (spare.site / "numpy.py").write_text(f"raise {exception}('first\\nsecond')")
    assert failure(spare.library).endswith(f"{exception}: first second")


def test_log_level_silences_the_front_library_too(current, load, tmp_path):
    copy = shutil.copy(current.library, tmp_path)
    assert load(f"open={copy}", "create", env={"NNAPI_PY_LOG": "off"}) == (["5"], [])
