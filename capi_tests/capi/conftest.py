import shutil

import pytest

from capi_tests.capi.environments import PYTHON_NAME, Environment


@pytest.fixture(scope="session")
def current(tmp_path_factory):
    """The environment in which the tests run."""
    return Environment.current(tmp_path_factory.mktemp("hosts"))


@pytest.fixture(scope="session")
def system(tmp_path_factory):
    """One on the system's Python, which Debian links statically and lays out in its own way."""
    python = shutil.which(PYTHON_NAME, path="/usr/bin")
    if python is None:
        pytest.skip(f"there is no /usr/bin/{PYTHON_NAME}")
    environment = Environment.venv(python, tmp_path_factory.mktemp("system")).borrow_packages()
    if not environment.libpython().exists():
        pytest.skip(f"lib{PYTHON_NAME} is not installed")
    return environment


@pytest.fixture(params=["current", "system"])
def environment(request):
    return request.getfixturevalue(request.param)
