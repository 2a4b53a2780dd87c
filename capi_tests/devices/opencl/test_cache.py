"""Programs saved in the directory of setCaching."""

import pytest

from capi_tests.devices.opencl.cases import OPENCL, doubling_model
from capi_tests.harness import Compilation, call, devices, handles
from nnapi_py.devices.opencl import binaries


@pytest.fixture
def start(client, restart, monkeypatch, tmp_path):
    """Gives a function that runs a model as a new process would, and counts builds from source."""
    restart()
    from nnapi_py.devices.opencl.driver.programs import Programs

    builds, real = [], Programs._compile
    monkeypatch.setattr(Programs, "_compile", lambda *args: builds.append(args) or real(*args))
    model = doubling_model(client, (1, 3))

    def run(directory=tmp_path, fresh=True):
        if fresh:
            restart()
        builds.clear()
        chosen = handles([devices()[OPENCL]])
        handle = client.create("Compilation_createForDevices", model.handle, chosen, 1)
        if directory:
            call("Compilation_setCaching", handle, bytes(directory), bytes(32))
        call("Compilation_finish", handle)
        assert Compilation(model, handle).run()[0].tolist() == [[0, 2, 4]]
        return len(builds)

    return run


def test_a_second_start_builds_nothing(start, tmp_path):
    assert [start(), start()] == [1, 0]
    assert [path.suffix for path in tmp_path.iterdir()] == [".bin"]


def test_a_program_that_was_built_earlier_is_saved_too(start):
    assert [start(directory=None), start(fresh=False), start()] == [1, 0, 0]


@pytest.mark.parametrize(
    "damage",
    [
        lambda data: b"",
        lambda data: data[: len(data) // 2],
        lambda data: data[:-100] + bytes([data[-100] ^ 1]) + data[-99:],
    ],
    ids=["emptied", "cut short", "one bit"],
)
def test_a_damaged_file_costs_one_rebuild(start, tmp_path, damage):
    start()
    [path] = tmp_path.iterdir()
    path.write_bytes(damage(path.read_bytes()))
    assert [start(), start()] == [1, 0]


def test_a_file_that_others_could_write_is_not_run(start, tmp_path):
    start()
    [path] = tmp_path.iterdir()
    path.chmod(0o666)
    assert [start(), start()] == [1, 0]


def test_a_file_from_other_sources_is_replaced(start, tmp_path, monkeypatch):
    from nnapi_py.devices.opencl.driver import programs

    start()
    real = programs.source_of
    monkeypatch.setattr(programs, "source_of", lambda name: real(name) + "/* A later version. */")
    assert [start(), start()] == [1, 0]
    assert len(list(tmp_path.iterdir())) == 1


def test_a_sound_file_that_the_driver_refuses_is_replaced(start, monkeypatch):
    real = binaries.save
    with monkeypatch.context() as patch:
        patch.setattr(binaries, "save", lambda path, recipe, _: real(path, recipe, b"?" * 99))
        start()
    assert [start(), start()] == [1, 0]


def test_a_directory_that_cannot_be_written_is_no_error(start, tmp_path):
    assert start(tmp_path / "absent") == 1
    assert list(tmp_path.iterdir()) == []
    start()
    [path] = tmp_path.iterdir()
    path.unlink()
    path.mkdir()
    assert start() == 1
    assert list(tmp_path.iterdir()) == [path]
