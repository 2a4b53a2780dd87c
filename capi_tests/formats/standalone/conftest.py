import shutil
import subprocess

import numpy as np
import pytest

from capi_tests.cli.conftest import nnapi  # noqa: F401
from nnapi_py.formats.loading import load
from nnapi_py.host.cpus import usable_cpus


class Export:
    """The directory that the command wrote, and what it printed."""

    def __init__(self, model, directory, outcome, kernel_objects):
        self.file, self.directory, self.outcome = load(model), directory, outcome
        self._kernel_objects = kernel_objects

    def make(self, *arguments):
        """Kernels take most of the time, so exports that compile them alike share the objects."""
        lines = (self.directory / "Makefile").read_text().splitlines()
        flags = [line for line in lines if line.startswith(("COMMON_FLAGS", "ISA_FLAGS"))]
        kept = self._kernel_objects / str(hash((*flags, *(a for a in arguments if "=" in a))))
        objects = self.directory / "objects"
        for source in sorted(kept.rglob("*"), key=lambda path: path.suffix == ".o"):
            if source.is_file() and not (copy := objects / source.relative_to(kept)).exists():
                copy.parent.mkdir(parents=True, exist_ok=True)
                shutil.copy(source, copy)
        command = ["make", "-s", f"-j{usable_cpus()}", "-C", self.directory, *arguments]
        result = subprocess.run(command, capture_output=True, text=True)
        assert (result.returncode, result.stderr) == (0, "")
        own = shutil.ignore_patterns("model.o", "board", "program")
        shutil.copytree(objects, kept, ignore=own, dirs_exist_ok=True)
        return self

    def attempt(self, *arrays, **options):
        """Calls `run` from its own directory, with the first values of any state."""
        for position, array in enumerate(arrays):
            array.tofile(self.directory / f"input_{position}.raw")
        inputs = [f"input_{n}.raw" for n in range(len(self.file.graph.inputs))]
        outputs = [f"output_{n}.raw" for n in range(len(self.file.graph.outputs))]
        command = ["./run", *inputs, *outputs]
        return subprocess.run(
            command, cwd=self.directory, env={}, capture_output=True, text=True, **options
        )

    def run(self, *arrays, **options):
        result = self.attempt(*arrays, **options)
        assert (result.returncode, result.stderr) == (0, "")
        ports = enumerate(self.file.outputs)
        return [np.fromfile(self.directory / f"output_{n}.raw", port.dtype) for n, port in ports]


@pytest.fixture(scope="session")
def kernel_objects(tmp_path_factory):
    return tmp_path_factory.mktemp("objects")


@pytest.fixture
def export(nnapi, tmp_path, kernel_objects):  # noqa: F811
    """Takes a model's path, or the content of a .tflite file."""

    def export(model, *options, directory="an export"):
        if isinstance(model, bytes):
            (tmp_path / "model.tflite").write_bytes(model)
            model = tmp_path / "model.tflite"
        outcome = nnapi("export", model, "-o", directory, "--standalone", *options)
        assert outcome.status == 0, outcome.err
        return Export(model, tmp_path / directory, outcome, kernel_objects)

    return export


@pytest.fixture
def captured(monkeypatch, tmp_path):
    """Runs a Network on nnapi-cpu, and gives the capture of that."""

    def capture(net, results):
        monkeypatch.setenv("NNAPI_PY_CAPTURE", str(tmp_path / "captures"))
        net.run("nnapi-cpu", *results)
        monkeypatch.delenv("NNAPI_PY_CAPTURE")
        (path,) = (tmp_path / "captures").iterdir()
        return path

    return capture


def require(*tools):
    if missing := [tool for tool in tools if not shutil.which(tool)]:
        pytest.skip(f"there is no {missing[0]}")
