"""Build the examples as a user would, in a folder with spaces, and read what they print."""

import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

SOURCE = Path(__file__).resolve().parents[2] / "examples_c"
SEVEN = ["########", "      ##", "     ##", "    ##", "   ##", "   ##"]


def run(*command, **options):
    return subprocess.run(command, capture_output=True, encoding="utf-8", **options)


def make(folder, *arguments):
    command = folder.parent / "the command"
    return run("make", "-s", "-C", folder, f"NNAPI_PY={command}", *arguments)


@pytest.fixture(scope="module")
def examples(tmp_path_factory):
    folder = tmp_path_factory.mktemp("examples") / "my examples"
    shutil.copytree(SOURCE, folder, ignore=shutil.ignore_patterns("build"))
    (folder.parent / "the command").symlink_to(Path(sys.executable).with_name("nnapi-py"))
    built = make(folder, "CFLAGS=-std=c11 -O2 -Wall -Wextra -Wpedantic -Werror")
    assert built.returncode == 0, built.stderr
    return folder


def read_digits(examples, *drawings, weights="digits/weights.bin"):
    return run(examples / "build/digits", examples / weights, *drawings, env={})


def answers(result):
    return "".join(re.findall(r"shows the digit (\d)$", result.stdout, re.MULTILINE))


def test_minimal(examples):
    result = run(examples / "build/minimal", env={}, check=True)
    assert result.stdout == "1 + 10 = 11\n2 + 20 = 22\n3 + 30 = 33\n4 + 40 = 44\n"


def test_mask(examples):
    assert run(examples / "build/mask", env={}, check=True).stdout.splitlines() == [
        "above 5      kept",
        ". . . . .    0 0 0 0 0",
        ". . # . .    0 0 7 0 0",
        ". # . # .    0 8 0 9 0",
        ". . . . .    0 0 0 0 0",
    ]


def test_ndk_style(examples):
    env = {"NNAPI_PY_ASSETS": examples / "assets"}
    assert run(examples / "build/ndk_style", env=env, check=True).stderr.splitlines() == [
        "I/ndk_style: Android 13, API level 33",
        "D/ndk_style: executions are reusable",
        "I/ndk_style: result: 10 40 1.5 -4",
    ]


def test_ctypes_client():
    softmax, refusal = run(sys.executable, SOURCE / "ctypes_client.py").stdout.splitlines()
    assert softmax == "softmax of 1 2 3: 0.090 0.245 0.665"
    assert re.match(r"two values are refused: Execution_setInput: .*\b8\b.*\b12\b", refusal)


def test_held_out_digits(examples):
    result = read_digits(examples, *(examples / f"digits/drawings/{n}.txt" for n in range(10)))
    assert (answers(result), result.stderr) == ("0123456789", "")


def test_make_run(examples):
    result = make(examples, "run")
    assert (answers(result), result.returncode) == ("372", 0)
    assert "██" in result.stdout


def test_make_run_reads_a_drawing_of_ones_own(examples, tmp_path, monkeypatch):
    monkeypatch.setenv("PWD", str(tmp_path))
    drawing = tmp_path / 'my "seven"; it\'s.txt'
    drawing.write_text("\n".join(SEVEN))
    for path in (drawing, drawing.name):
        assert answers(make(examples, "run", f"DRAWING={path}")) == "7"


def test_make_names_a_missing_command(examples):
    result = make(examples, "--always-make", "NNAPI_PY=absent")
    assert result.returncode != 0
    assert 'cannot run "absent"' in result.stderr


def test_a_drawing_reads_the_same_however_it_is_saved(examples, tmp_path):
    forms = [
        "\n".join(SEVEN),
        "\ufeff" + "\r\n".join(SEVEN) + "\r\n",
        "\n\n" + "\n".join(f"\t{line}   " for line in SEVEN),
        "\n".join(SEVEN).replace(" ", ".").replace("#", "█"),
        "\n".join(SEVEN).replace(" ", "\xa0"),
    ]
    paths = [tmp_path / f"{index}.txt" for index in range(len(forms))]
    for path, text in zip(paths, forms, strict=True):
        path.write_bytes(text.encode())
    reports = re.split(r".*shows the digit 7\n\n", read_digits(examples, *paths).stdout)
    assert reports == [reports[0]] * len(forms) + [""]


def test_bad_drawings_are_named_and_the_rest_are_read(examples, tmp_path):
    cases = {
        "blank": (b" .\n", "nothing is drawn in it"),
        "wide": (b"#" * 257, "a drawing can have at most 128 lines of 256 characters"),
        "long": (b"#\n" * 129, "a drawing can have at most 128 lines of 256 characters"),
        "utf-16": ("##".encode("utf-16"), "it is not UTF-8 text"),
        "absent": (None, "No such file or directory"),
    }
    for name, (content, _) in cases.items():
        if content:
            (tmp_path / name).write_bytes(content)
    paths = [*(tmp_path / name for name in cases), tmp_path]
    result = read_digits(examples, *paths, examples / "digits/drawings/4.txt")
    problems = [*(problem for _, problem in cases.values()), "Is a directory"]
    assert result.stderr.splitlines() == [f"{a}: {b}" for a, b in zip(paths, problems, strict=True)]
    assert (answers(result), result.returncode) == ("4", 1)


def test_short_weights_are_refused(examples):
    result = read_digits(examples, examples / "digits/drawings/4.txt", weights="Makefile")
    assert (result.stdout, result.returncode) == ("", 1)
    assert "setOperandValueFromMemory" in result.stderr
