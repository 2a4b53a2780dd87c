"""What the commands replace, what they keep, and who may read what they write."""

import os
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import pytest

WRITERS = pytest.mark.parametrize("line", ["run -o", "compare --save", "bench --runs 1 --trace"])


@pytest.fixture
def model(nnapi, save, mixed):
    """A capture that everyone may read."""
    umask = os.umask(0o022)
    path = save(mixed, [np.float32([[1, 9, 4, 2]])] * 2)
    path.chmod(0o644)
    yield path
    os.umask(umask)


def others_can_read(path):
    return bool(Path(path).stat().st_mode & 0o044)


@WRITERS
def test_a_file_of_another_kind_is_kept(nnapi, model, line):
    Path("photo.jpg").write_bytes(b"\xff\xd8\xff\xe0")
    Path("package.json").write_text('{"name": "mine"}')
    np.save("x.npy", [1])
    with zipfile.ZipFile("x.npz", "w") as archive:
        archive.writestr("thesis.tex", "")
    for name in ("photo.jpg", "package.json", "x.npy", "x.npz"):
        before = Path(name).read_bytes()
        assert f"{name} exists and is not" in nnapi(*line.split(), name, model).error
        assert Path(name).read_bytes() == before


@WRITERS
def test_an_earlier_result_is_replaced_and_keeps_its_mode(nnapi, model, line):
    Path("result").touch(0o600)
    Path("link").symlink_to("result")
    for name in ("result", "link"):
        os.utime("result", (0, 0))
        assert nnapi(*line.split(), name, model).status == 0
        assert Path("result").stat().st_mtime and not others_can_read("result")


@pytest.mark.parametrize("mode", [0o600, 0o644])
def test_results_are_as_private_as_their_model(nnapi, model, mode):
    model.chmod(mode)
    assert nnapi("compare", model, "--save", "all.npz").status == 0
    assert nnapi("export", model, "-o", "out").status == 0
    subprocess.run(["make", "-s", "-C", "out", "CFLAGS=-O0"], check=True)
    made = ["all.npz", "out", *Path("out").iterdir()]
    assert set(map(others_can_read, made)) == {mode == 0o644}


def test_captures_are_private(nnapi, model, monkeypatch, tmp_path):
    monkeypatch.setenv("NNAPI_PY_CAPTURE", str(tmp_path / "saved"))
    assert nnapi("run", model).status == 0
    (capture,) = Path("saved").iterdir()
    assert not others_can_read("saved") and not others_can_read(capture)


@pytest.mark.parametrize("name", ["run.c", "Makefile", "input_0.raw", "run", "export.sha256"])
def test_export_keeps_an_edit_unless_forced(nnapi, model, name):
    export, edited = ("export", model, "-o", "out"), Path("out", name)
    assert nnapi(*export).status == nnapi(*export).status == 0
    edited.write_text("mine")
    assert f"out holds {name}, which" in nnapi(*export).error
    assert edited.read_text() == "mine"
    assert nnapi(*export, "--force").status == 0
    assert not edited.exists() if name == "run" else edited.read_bytes() != b"mine"


def test_termination_leaves_no_partial_file_even_if_it_had_a_name(model):
    script = """
import os, signal, sys
from nnapi_py.cli import main, profiling
from nnapi_py.host import files
files._open_unnamed = lambda *_: None
profiling.measure_latency = lambda *_: (print(len(os.listdir())), signal.raise_signal(15))
sys.exit(main.main())
"""
    command = [sys.executable, "-c", script, "bench", model, "--trace", "trace.json"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert (done.returncode, done.stdout, done.stderr) == (143, "2\n", "")
    assert os.listdir() == [model.name]
