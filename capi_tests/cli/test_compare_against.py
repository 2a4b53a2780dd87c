"""An exported program runs on a simulated phone, and `compare --against` reads what it saved."""

import os
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest

from benchmarks.tflite_writer import Net
from nnapi_py import Builder, Op
from nnapi_py.cli.main import main
from nnapi_py.formats.export.saved_tensors import graph_digest

PROFILE = """
[[device]]
name = "vendor"
type = "gpu"
precision = "float16"
operations = ["FULLY_CONNECTED", "TANH", "SUB", "MUL"]
"""


def model_file(seed):
    """Its fourth operator is two operations. Its fifth is not the vendor's."""
    generator, net = np.random.default_rng(seed), Net()

    def tensor(name):
        return net.tensor("f4", (None, 64), name=name)

    def dense(x, name):
        weights = generator.normal(0, 0.2, (64, 64)).astype("f4")
        return net.op(
            "FULLY_CONNECTED", [x, weights, np.ones(64, "f4")], tensor(name), FullyConnected={}
        )

    x = dense(net.input("f4", (None, 64), name="x"), "hidden")
    x = dense(net.op("TANH", [x], tensor("squashed")), "scores")
    x = net.op("SQUARED_DIFFERENCE", [x, 0.5], tensor("loss"))
    return net.file(net.op("NEG", [x], tensor("gain")))


@pytest.fixture(scope="module")
def exported(tmp_path_factory):
    folder = tmp_path_factory.mktemp("against")
    (folder / "m.tflite").write_bytes(model_file(0))
    assert main(["export", str(folder / "m.tflite"), "-o", str(folder / "out")]) == 0
    strict = "CFLAGS=-O0 -Wall -Wextra -Wpedantic -Werror"
    subprocess.run(["make", "-s", "-C", folder / "out", strict], check=True)
    return folder


@pytest.fixture
def phone(exported, nnapi):
    """Runs the exported program, with more lines in the phone's profile if given."""
    shutil.copy(exported / "m.tflite", ".")
    shutil.copy(exported / "out" / "input_0.raw", ".")

    def run(*arguments, profile=""):
        Path("phone.toml").write_text(PROFILE + profile)
        environment = os.environ | {"NNAPI_PY_PHONE": "phone.toml"}
        command = [exported / "out" / "run", *arguments]
        return subprocess.run(command, env=environment, capture_output=True, text=True)

    return run


def save_run(phone, *options, profile=""):
    devices = ["--device=vendor", "--device", "nnapi-reference"]
    done = phone(*devices, *options, "--save=saved", "input_0.raw", "out.raw", profile=profile)
    assert (done.returncode, done.stderr) == (0, "")


def faults(nnapi):
    found = nnapi("compare", "m.tflite", "--against", "saved", "--json").json["operations"]
    return [(each["operator"]["index"], each["tensor"]) for each in found if each["is_fault"]]


@pytest.mark.parametrize(
    ("operation", "effect", "options", "named"),
    [
        (2, "halved", [], "operator 2 (FULLY_CONNECTED), which writes 'scores', diverges"),
        (1, "nan", ["--relax"], "operator 1 (TANH), which writes 'squashed', yields NaN"),
        (3, "shifted", ["--relax"], "operator 3 (SQUARED_DIFFERENCE, at SUB), which writes 'loss'"),
    ],
)
def test_a_planted_fault_is_found_and_nothing_after_it_is_blamed(
    nnapi, phone, operation, effect, options, named
):
    save_run(phone, *options, profile=f'fault = {{operation = {operation}, effect = "{effect}"}}')
    outcome = nnapi("compare", "m.tflite", "--against", "saved")
    assert outcome.status == 1
    assert outcome.rows[-1].startswith(f"First fault: {named}")
    assert len(faults(nnapi)) == 1


def test_the_drift_of_float16_is_no_fault_but_its_overflow_is(nnapi, phone):
    save_run(phone, "--relax")
    outcome = nnapi("compare", "m.tflite", "--against", "saved", "--json")
    assert outcome.status == 0
    assert outcome.json["outputs"][0]["difference"] > 1e-3

    np.full(64, 60_000, "f4").tofile("input_0.raw")
    save_run(phone, "--relax")
    fault = nnapi("compare", "m.tflite", "--against", "saved", "--json").json["first_fault"]
    assert (fault["tensor"], fault["result"]) == ("hidden", "overflows")

    index = Path("saved/tensors.txt")
    np.ones(64, "f4").tofile("input_0.raw")
    save_run(phone, "--relax")
    index.write_text(index.read_text().replace("relaxed 1", "relaxed 0"))
    assert "seems to compute in float16" in nnapi("compare", "m.tflite", "--against", "saved").out


def test_a_batch_other_than_the_exported_one(nnapi, phone):
    np.linspace(-1, 1, 64 * 3, dtype="f4").tofile("input_0.raw")
    save_run(phone, profile='fault = {operation = "TANH", effect = "zeros"}')
    assert faults(nnapi) == [(1, "squashed")]


def test_the_program_says_what_each_device_takes(phone):
    lines = phone("--devices").stdout.splitlines()
    assert lines[0].startswith("vendor (GPU, feature level 8, version ")
    assert lines[0].endswith("takes 5 of 6 operations")
    assert lines[1] == "  not operation 5 (NEG; the file's operator 4)"
    assert lines[2].endswith("takes 6 of 6 operations")
    for arguments, words in [
        (["--device=vendor", "input_0.raw", "out.raw"], "add --device=nnapi-reference"),
        (["--device=absent"], "there is no device 'absent'"),
        (["--save"], "--save needs a value"),
        (["--sav=x", "input_0.raw"], "there is no option --sav=x"),
        (["--save=.", "input_0.raw", "out.raw"], ". holds other files"),
    ]:
        done = phone(*arguments)
        assert done.returncode == 1
        assert words in done.stderr
    assert not Path("out.raw").exists()


def test_saving_does_not_replace_an_input(phone):
    save_run(phone)
    before = Path("saved/output_0.raw").read_bytes()
    done = phone("--save=saved", "saved/output_0.raw", "out.raw")
    assert done.returncode == 1 and "saved/output_0.raw is an input too" in done.stderr
    assert Path("saved/output_0.raw").read_bytes() == before


@pytest.mark.parametrize("mode", [0o600, 0o640])
def test_what_is_saved_is_as_private_as_the_input(nnapi, phone, mode):
    Path("input_0.raw").chmod(mode)
    save_run(phone)
    assert nnapi("compare", "m.tflite", "--against", "saved", "--save", "all.npz").status == 0
    for path in (Path("out.raw"), Path("all.npz"), Path("saved"), *Path("saved").iterdir()):
        assert not path.stat().st_mode & 0o044 & ~mode, path


def test_what_is_wrong_with_a_directory_is_named(nnapi, phone):
    def error(directory="saved", model="m.tflite"):
        return nnapi("compare", model, "--against", directory).error

    save_run(phone)
    assert "absent does not exist" in error("absent")
    assert "m.tflite is not a directory" in error("m.tflite")
    assert "did you mean saved?" in error(".")
    Path("other.tflite").write_bytes(model_file(1))
    assert "saved holds the tensors of another model" in error(model="other.tflite")
    assert nnapi("compare", "m.tflite", "input_0.raw", "--against", "saved").status == 2

    np.zeros(64, "f4").tofile("saved/output_0.raw")
    outcome = nnapi("compare", "m.tflite", "--against", "saved")
    assert outcome.status == 1
    assert "The rest arises when the device has the model whole" in outcome.out

    tensor, index = min(Path("saved").glob("operand_*")), Path("saved/tensors.txt")
    os.truncate(tensor, 100)
    assert f"{tensor} has 100 bytes, but float32 [1,64] takes 256" in error()
    tensor.unlink()
    assert f"{tensor} is missing" in error()
    index.write_text(index.read_text().partition("operand_")[0])
    assert "tensors.txt does not list operand_" in error()
    index.write_bytes(b"\xff\0")
    assert "tensors.txt is damaged" in error()


def test_a_driver_may_add_in_another_order(nnapi, save):
    """The directory is written here, in the documented format."""
    b = Builder()
    x = np.random.default_rng(0).uniform(0.3, 0.6, (1, 1024)).astype("f4")
    built = b.finish(b.add(Op.REDUCE_SUM, b.input(np.float32, x.shape), [1], True))
    model, graph = save(built), built._file.graph
    files = f"input_0.raw [1,1024]\noutput_0.raw [1,1]\noperand_{graph.outputs[0]}.raw [1,1]\n"
    Path("tensors.txt").write_text(
        f"nnapi-py tensors 1\nmodel {graph_digest(graph)}\nrelaxed 1\n{files}"
    )
    x.tofile("input_0.raw")

    def last_line(total):
        for name in ("output_0.raw", f"operand_{graph.outputs[0]}.raw"):
            np.float32(total).tofile(name)
        return nnapi("compare", model, "--against", ".").rows[-1]

    assert last_line(x.sum() * 0.98).startswith("No fault")
    assert last_line(x.sum() * 0.8).endswith("one by one in float16 can be that far off")
    assert last_line(-x.sum()).endswith("is allowed")


def test_a_capture_with_a_loop_an_omitted_input_and_folded_constants(nnapi, save):
    b = Builder()
    x, order = b.input(np.float32, (1,)), b.input(np.int32, (1,))
    doubled = b.add(Op.WHILE, *loop_models(), b.add(Op.TRANSPOSE, x, order))
    model = save(b.finish(b.add(Op.ADD, doubled, b.add(Op.NEG, [2.0]))), [np.float32([3]), None])
    assert nnapi("export", model, "-o", "out").status == 0
    subprocess.run(["make", "-s", "-C", "out", "CFLAGS=-O0"], check=True)
    subprocess.run(
        ["out/run", "--save=saved", "out/input_0.raw", "out/input_1.raw", "y"], check=True
    )
    found = nnapi("compare", model, "--against", "saved", "--json").json["operations"]
    results = {each["type"]: each["result"] for each in found if each["model"] == 0}
    assert results == dict.fromkeys(["TRANSPOSE", "WHILE", "NEG", "ADD"], "agrees")


def loop_models():
    b = Builder()
    condition = b.finish(b.add(Op.LESS, b.input(np.float32, (1,)), 100))
    b = Builder()
    return condition, b.finish(b.add(Op.MUL, b.input(np.float32, (1,)), 2))
