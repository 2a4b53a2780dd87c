"""The checks are in guest.c."""

import os
from pathlib import Path

import pytest

from capi_tests.capi.environments import HOSTS, compile_c, run
from nnapi_py.capi.installation import compile_flags, link_flags


@pytest.fixture(scope="module")
def guest(tuned_devices, tmp_path_factory):
    sources = Path(__file__).with_name("guest.c"), HOSTS / "host.c"
    program = tmp_path_factory.mktemp("opencl") / "guest"
    return compile_c(program, f"-I{HOSTS}", *compile_flags(), *sources, *link_flags())


@pytest.mark.parametrize(
    "scenario",
    [
        "keeps_default_handlers",
        "exits_while_computing",
        "exits_while_compiling",
        "forks_while_computing",
    ],
)
def test_succeeds_in_silence(guest, scenario):
    settings = {"NNAPI_PY_OPENCL": "all", "NNAPI_PY_LOG": "off"}
    result = run(guest, scenario, env={**os.environ, **settings})
    assert (result.returncode, result.stdout, result.stderr) == (0, "", "")
