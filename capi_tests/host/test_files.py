import os
import signal
import stat
import subprocess
import sys

import pytest

from nnapi_py.host import files


@pytest.fixture(params=["unnamed", "named"])
def path(request, tmp_path, monkeypatch):
    """Also as on a file system without O_TMPFILE."""
    if request.param == "named":
        monkeypatch.setattr(files, "_open_unnamed", lambda *_: None)
    umask = os.umask(0o022)
    yield tmp_path / "file"
    os.umask(umask)


def write(opening, content=b"new"):
    with opening as file:
        file.write(content)


def mode_of(path):
    return stat.S_IMODE(path.stat().st_mode)


def test_a_failure_leaves_the_earlier_file_and_nothing_else(path):
    write(files.replacing(path), b"earlier")
    with pytest.raises(KeyboardInterrupt), files.replacing(path) as file:
        file.write(b"half")
        raise KeyboardInterrupt
    assert (path.read_bytes(), os.listdir(path.parent)) == (b"earlier", ["file"])


@pytest.mark.parametrize("mode", [0o600, 0o640, 0o666])
def test_a_replaced_file_keeps_its_mode(path, mode):
    write(files.replacing(path), b"earlier")
    assert mode_of(path) == 0o644
    path.chmod(mode)
    write(files.replacing(path))
    assert (path.read_bytes(), mode_of(path)) == (b"new", mode)


def test_the_rights_of_a_group_pass_to_no_other_group(path, monkeypatch):
    def refuse(*_):
        raise PermissionError

    path.touch(0o640)
    monkeypatch.setattr(os, "fchown", refuse)
    write(files.replacing(path))
    assert mode_of(path) == 0o600


def test_a_read_only_file_stays(path, monkeypatch):
    path.touch(0o444)
    if os.geteuid() == 0:
        monkeypatch.setattr(os, "access", lambda *_: False)
    with pytest.raises(PermissionError):
        write(files.replacing(path))
    assert path.read_bytes() == b""


def test_a_private_file_takes_nothing_from_what_was_there(path):
    other = path.with_name("other")
    other.touch(0o644)
    path.symlink_to(other)
    for each in (path, path.with_name("fresh")):
        write(files.replacing_privately(each))
        assert (each.read_bytes(), mode_of(each), other.read_bytes()) == (b"new", 0o600, b"")


def test_an_error_names_the_file_that_was_asked_for(path):
    with pytest.raises(FileNotFoundError) as caught:
        write(files.replacing(path / "inside"))
    assert caught.value.filename == str(path / "inside")


def test_a_killed_process_leaves_nothing(tmp_path):
    if (descriptor := files._open_unnamed(tmp_path, 0o600)) is None:
        pytest.skip("this file system has no O_TMPFILE")
    os.close(descriptor)
    script = (
        "import os, pathlib, sys; from nnapi_py.host.files import replacing_privately\n"
        "with replacing_privately(pathlib.Path(sys.argv[1])) as file:\n"
        "    file.write(bytes(1 << 20)); os.kill(os.getpid(), 9)"
    )
    done = subprocess.run([sys.executable, "-c", script, tmp_path / "file"])
    assert (done.returncode, os.listdir(tmp_path)) == (-signal.SIGKILL, [])


def test_a_limit_on_file_sizes_is_an_error_and_does_not_end_a_c_program(tmp_path):
    program = f"""
import pathlib, resource, signal
from nnapi_py.host import files
signal.signal(signal.SIGXFSZ, signal.SIG_DFL)  # As in C. Python's own start-up ignores it.
resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))
try:
    with files.replacing_privately(pathlib.Path({str(tmp_path / "cache")!r})) as file:
        file.write(bytes(2000))
except OSError as error:
    print(error.strerror, signal.pthread_sigmask(signal.SIG_BLOCK, []))
"""
    done = subprocess.run([sys.executable, "-B", "-c", program], capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (0, "File too large set()\n")
    assert os.listdir(tmp_path) == []
