import json
import os
from typing import NamedTuple
from unittest import mock

import numpy as np
import pytest

from nnapi_py import Builder, Op
from nnapi_py.captures.archive import write_capture
from nnapi_py.captures.contents import Capture
from nnapi_py.cli.main import main
from nnapi_py.devices.cpu.device import CpuDevice


class Outcome(NamedTuple):
    status: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out, parse_constant=lambda name: pytest.fail(f"{name} is not JSON"))

    @property
    def rows(self):
        """The lines, with one space between their cells."""
        return [" ".join(line.split()) for line in self.out.splitlines()]

    @property
    def error(self):
        assert (self.status, self.out) == (1, "")
        return self.err


@pytest.fixture
def nnapi(capsys, tmp_path, monkeypatch):
    """Runs the command in an empty directory."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments):
        capsys.readouterr()
        try:
            with mock.patch.dict(os.environ):  # --phone stays in it.
                status = main([str(argument) for argument in arguments])
        except SystemExit as stop:
            status = stop.code
        return Outcome(status, *capsys.readouterr())

    return run


@pytest.fixture
def save(tmp_path):
    """Saves a built model as a capture, with the arrays of an execution if given."""

    def write(model, inputs=None, outputs=None, name="model.nnapi"):
        write_capture(str(tmp_path / name), Capture(model._file.graph, inputs, outputs))
        return tmp_path / name

    return write


@pytest.fixture
def echo(save):
    """Saves a model whose output is its input."""

    def write(dtype, shape, **quantization):
        b = Builder()
        return save(b.finish(b.input(dtype, shape, **quantization)))

    return write


@pytest.fixture
def mixed(monkeypatch):
    """(a - b) on nnapi-cpu, the top two of that on the reference, and their doubles."""
    monkeypatch.delitem(CpuDevice.operations, Op.TOPK_V2)
    b = Builder()
    x = b.add(Op.SUB, b.input(np.float32, (1, 4)), b.input(np.float32, (1, 4)))
    values, indices = b.add_all(Op.TOPK_V2, x, k=2)
    return b.finish(b.add(Op.ADD, values, values), indices)


@pytest.fixture
def loop():
    """Doubles its input until that reaches 100."""
    b = Builder()
    condition = b.finish(b.add(Op.LESS, b.input(np.float32, (1,)), 100))
    b = Builder()
    body = b.finish(b.add(Op.MUL, b.input(np.float32, (1,)), 2))
    b = Builder()
    return b.finish(b.add(Op.WHILE, condition, body, b.input(np.float32, (1,))))
