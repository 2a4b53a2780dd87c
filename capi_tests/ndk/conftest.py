from pathlib import Path

import pytest

from capi_tests.capi.environments import HOSTS, compile_c, run
from nnapi_py.capi.installation import compile_flags, link_flags


@pytest.fixture(scope="module")
def scenario(request, tmp_path_factory):
    """Runs a scenario of hosts/NAME.c, for test_NAME.py. The scenario must succeed."""
    name = request.path.stem.removeprefix("test_")
    sources = [Path(__file__).parent / "hosts" / f"{name}.c", HOSTS / "host.c"]
    program = tmp_path_factory.mktemp(name) / name
    compile_c(program, f"-I{HOSTS}", *compile_flags(), *sources, *link_flags())

    def perform(which, status=0, **settings):
        result = run(program, which, env={f"NNAPI_PY_{k}": str(v) for k, v in settings.items()})
        assert result.returncode == status, result.stderr
        return result

    return perform
