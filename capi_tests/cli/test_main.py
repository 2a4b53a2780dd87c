"""The command as a process: installation, help, pipes, signals and terminals."""

import os
import pty
import shlex
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import nnapi_py
from benchmarks.tflite_writer import Net
from nnapi_py.capi import installation

COMMAND = [sys.executable, "-m", "nnapi_py"]
COMMANDS = ["run", "inspect", "compare", "bench", "export", "exec", "devices", "config"]
CORE_ONLY = """
import sys
sys.modules.update(dict.fromkeys(["rich", "PIL", "flatbuffers", "circle", "circle_schema"]))
from nnapi_py.cli.main import main
sys.exit(main())
"""


def core_only(*arguments):
    command = [sys.executable, "-c", CORE_ONLY, *arguments]
    return subprocess.run(command, capture_output=True, text=True)


def test_config_and_help_need_no_extra():
    assert core_only("config", "--library").stdout == f"{nnapi_py.library_path()}\n"
    assert all(command in core_only("--help").stdout for command in COMMANDS)
    missing = core_only("run", "model.tflite")
    assert missing.returncode == 1
    assert missing.stderr.endswith("pip install 'nnapi-py[models]'\n")
    assert missing.stderr.count("\n") == 1


def test_the_flags_build_a_program_that_runs_anywhere(nnapi):
    Path("main.c").write_text(
        '#include <android/NeuralNetworks.h>\n#include "NeuralNetworks.h"\n'
        "int main(void) { return ANeuralNetworks_getRuntimeFeatureLevel() % 100; }\n"
    )
    flags = shlex.split(nnapi("config", "--cflags", "--libs").out)
    subprocess.run(["cc", "main.c", *flags], check=True)
    assert subprocess.run(["./a.out"], env={}).returncode == 8


def test_the_directories_hold_their_files(nnapi):
    answers = nnapi("config", "--include-dir", "--pkgconfig-dir", "--cmake-dir").out.splitlines()
    names = ["nnapi_py.h", "nnapi-py.pc", "nnapi-py-config.cmake"]
    assert all(Path(*pair).is_file() for pair in zip(answers, names, strict=True))


@pytest.mark.parametrize("command", COMMANDS)
def test_every_option_is_in_the_manual(nnapi, command):
    manual = (Path(__file__).parents[2] / "docs" / "commands.md").read_text()
    outcome = nnapi(command, "--help")
    assert f"examples:\n  nnapi-py {command}" in outcome.out
    options = {word.strip("[],.") for word in outcome.out.split() if word.startswith("--")}
    assert {option for option in options if option not in manual} == {"--help"}


@pytest.mark.parametrize(
    "line",
    [
        "",
        "config",
        "run",
        "export m",
        "bench m --runs 0",
        "run m --range 0 nan",
        "inspect m --android 7",
    ],
)
def test_wrong_arguments_give_the_usage(nnapi, line):
    outcome = nnapi(*line.split())
    assert (outcome.status, outcome.out) == (2, "")
    assert outcome.err.startswith("usage: nnapi-py")


@pytest.mark.parametrize("line", ["run", "inspect", "compare", "bench", "export -o out"])
def test_a_file_that_is_no_model_gets_one_line(nnapi, line):
    Path("text\x1b").write_text("hello")
    assert nnapi(*line.split(), "no").error == "nnapi-py: no: No such file or directory\n"
    assert nnapi(*line.split(), ".").error == "nnapi-py: .: Is a directory\n"
    assert r"text\x1b is not a .tflite" in nnapi(*line.split(), "text\x1b").error
    assert os.listdir() == ["text\x1b"]


@pytest.mark.parametrize("line", ["run", "compare", "bench", "export -o out"])
def test_a_pattern_that_matches_two_captures(nnapi, line):
    outcome = nnapi(*line.split(), "a.nnapi", "b.nnapi")
    assert outcome.status == 2
    assert outcome.err.endswith("it takes one model; choose one of\n  a.nnapi\n  b.nnapi\n")


def test_devices(nnapi, monkeypatch):
    listed = {device["name"]: device for device in nnapi("devices", "--json").json}
    assert len(listed["nnapi-reference"]["operations"]) == 106
    assert "TENSOR_FLOAT32" in listed["nnapi-cpu"]["operations"]["CONV_2D"]
    monkeypatch.setenv("NNAPI_PY_FEATURE_LEVEL", "4")
    assert nnapi("devices").rows[-1].startswith("nnapi-reference CPU 4 ")
    monkeypatch.setenv("NNAPI_PY_THREADS", "many")
    assert "NNAPI_PY_THREADS is 'many'" in nnapi("devices").error


def test_the_steps_that_export_prints_give_the_captured_outputs(nnapi, save, mixed):
    inputs = [np.float32([[1, 9, 4, 2]]), np.float32([[0, 1, 1, 5]])]
    outcome = nnapi("export", save(mixed, inputs, mixed.compile()(*inputs)), "-o", "my bug")
    steps = outcome.out.splitlines()[1:]
    assert [step.split()[0] for step in steps[-2:]] == ["cmp", "cmp"]
    subprocess.run(["sh", "-ec", "\n".join(steps)], check=True)
    assert np.fromfile("output_0.raw", np.float32).tolist() == [16, 6]


def test_the_steps_for_a_file_work_after_it_and_nnapi_py_have_moved(nnapi, monkeypatch):
    net = Net()
    Path("m.tflite").write_bytes(net.file(net.op("NEG", [net.input("f4", (None, 2))])))
    np.save("x.npy", np.float32([[1, 2], [3, 4]]))
    assert "on random inputs" in nnapi("export", "m.tflite", "-o", "out").rows[0]
    assert Path("out/input_0.raw").stat().st_size == 8
    monkeypatch.setattr(installation, "_ROOT", Path("/gone"))
    steps = "\n".join(nnapi("export", "m.tflite", "x.npy", "-o", "out").out.splitlines()[1:])
    os.renames("out", "elsewhere/out")
    path = os.pathsep.join([os.path.dirname(sys.executable), os.environ["PATH"]])
    environment = os.environ | {"PATH": path, "CFLAGS": "-O0"}
    subprocess.run(["sh", "-ec", steps], check=True, cwd="elsewhere", env=environment)
    assert np.fromfile("elsewhere/output_0.raw", np.float32).tolist() == [-1, -2, -3, -4]


def test_a_label_that_the_locale_lacks_is_spelled_out(nnapi, echo):
    Path("labels.txt").write_text("tea\ncafé\n", encoding="utf-8")
    np.save("x.npy", np.float32([[0, 1]]))
    command = [*COMMAND, "run", echo(np.float32, (1, 2)), "x.npy", "--labels", "labels.txt"]
    ascii_only = os.environ | {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    assert rb"caf\xe9" in subprocess.check_output(command, env=ascii_only)


def test_a_closed_pipe_is_no_error_to_report(save, mixed):
    reader, writer = os.pipe()
    os.close(reader)
    done = subprocess.run([*COMMAND, "inspect", save(mixed)], stdout=writer, stderr=subprocess.PIPE)
    os.close(writer)
    assert (done.returncode, done.stderr) == (128 + signal.SIGPIPE, b"")


def test_a_terminal_gets_progress_and_an_interrupt_leaves_nothing(save, mixed, tmp_path):
    command = [*COMMAND, "bench", save(mixed), "--runs", "10000000", "--trace", tmp_path / "t"]
    screen, terminal = pty.openpty()
    with subprocess.Popen(
        command,
        stderr=terminal,
        stdout=subprocess.PIPE,
        env=os.environ | {"TERM": "xterm"},
    ) as process:
        shown = b""
        while b"Timing" not in shown:
            shown += os.read(screen, 4096)
        process.send_signal(signal.SIGINT)
        assert (process.stdout.read(), process.wait()) == (b"", 128 + signal.SIGINT)
    os.write(terminal, b".")
    assert b"Traceback" not in os.read(screen, 65536)
    os.close(screen)
    os.close(terminal)
    assert os.listdir(tmp_path) == ["model.nnapi"]
