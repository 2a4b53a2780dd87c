"""`export --standalone`: nnapi-cpu's results, from a program that has only libc and libm."""

import os
import re
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest

from benchmarks.tflite_writer import Net
from capi_tests.devices.cpu.networks import Network
from capi_tests.devices.cpu.test_running import every_kernel
from capi_tests.formats import test_graphs, test_state
from capi_tests.formats.comparing import noise
from capi_tests.formats.running import random_array, run
from capi_tests.formats.standalone.conftest import require
from nnapi_py.builder import Builder, tensor_type
from nnapi_py.captures.archive import write_capture
from nnapi_py.captures.contents import Capture
from nnapi_py.devices.cpu.target import instruction_sets
from nnapi_py.ir.enums import Op

PORTABLE, QUICK = ("--isa", "portable"), "CFLAGS=-O0 -Wall -Wextra -Werror"


def assert_same_bytes(exported, *arrays, **options):
    expected = run(exported.file, *arrays)
    assert [a.tobytes() for a in exported.run(*arrays, **options)] == [
        a.tobytes() for a in expected
    ]


def alone_with_libc(exported):
    """Options that run the program in a chroot, for a user who may make one."""
    listing = subprocess.check_output(["ldd", exported.directory / "run"], text=True)
    libraries = [Path(path) for path in re.findall(r" (/\S+) \(", listing.expandtabs())]
    assert all(re.match(r"(libc|libm|libpthread)\.|ld-", path.name) for path in libraries)
    for path in libraries:
        copy = exported.directory / path.relative_to("/")
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(path, copy)
    return {} if os.geteuid() else {"preexec_fn": lambda: os.chroot(".")}


def negation(shape=(2,), **name):
    net = Net()
    return net.file(net.op("NEG", [net.input("f4", shape, **name)]))


@pytest.mark.parametrize("kind", ["float32", "int8"])
def test_a_capture_gives_the_bytes_that_nnapi_cpu_gave(export, captured, kind):
    net = Network(kind)
    exported = export(captured(net, every_kernel(net))).make()
    for position, output in enumerate(exported.run(**alone_with_libc(exported))):
        assert output.tobytes() == (exported.directory / f"expected_{position}.raw").read_bytes()


@pytest.mark.parametrize(
    "name",
    ["mobilenet_v2_1.0_224_float", "mobilenet_v2_1.0_224_quant", "tf2_mobilenet_v2_1.0_224_ptq"],
)
def test_public_models(export, shared_models, name):
    exported = export(shared_models / f"{name}.tflite").make()
    image = random_array(np.random.default_rng(1), exported.file.inputs[0].dtype, (1, 224, 224, 3))
    assert_same_bytes(exported, image, **alone_with_libc(exported))


def test_only_the_kernels_in_use_are_written(export):
    names = {path.name for path in export(negation()).directory.rglob("*.c")}
    assert "unary.c" in names
    assert not names & {"gemm.c", "pool.c", "library.c"}


def test_outputs_may_be_inputs_constants_or_repeated(export):
    net = Net()
    x, _unused = net.input("f4", (3,)), net.input("f4", (2,))
    y = net.op("NEG", [x])
    exported = export(net.file(y, x, y, net.constant([1.0, 2.0])), *PORTABLE).make(QUICK)
    assert_same_bytes(exported, noise(3), noise(2))


@pytest.mark.parametrize("rounds", [0, 3])
def test_a_loop(export, rounds):
    model = test_graphs.loop(
        lambda body, _, x: body.op("ADD", [x, x], body.tensor("f4", (2,))), (2,)
    )
    exported = export(model, *PORTABLE).make(QUICK)
    assert_same_bytes(exported, np.array(rounds, "i4"), noise(2))


def test_unknown_sizes_are_fixed_and_said(export):
    exported = export(negation((None, 2), name="x"), *PORTABLE)
    assert "input 'x' is fixed as float32 [1,2]; --shape gives" in exported.outcome.err
    exported = export(negation((None, 2)), *PORTABLE, "--shape", "3,2").make(QUICK)
    assert exported.outcome.err == ""
    assert_same_bytes(exported, noise(3, 2))
    assert "has 8 bytes, but input 0" in exported.attempt(noise(1, 2)).stderr


def test_a_capture_with_an_omitted_input_at_other_sizes(export, tmp_path):
    b = Builder()
    x, order = b.input(tensor_type("f4", (None, None))), b.input(tensor_type("i4", (2,)))
    graph = b.finish([b.add(Op.TRANSPOSE, x, order)])
    write_capture(str(tmp_path / "c.nnapi"), Capture(graph, [noise(2, 3), None], [noise(2, 3).T]))
    exported = export(tmp_path / "c.nnapi", *PORTABLE).make(QUICK)
    assert exported.run()[0].tobytes() == noise(2, 3).T.tobytes()
    exported = export(tmp_path / "c.nnapi", *PORTABLE, "--shape", "4,5").make(QUICK)
    assert not (exported.directory / "expected_0.raw").exists()
    assert exported.run(noise(4, 5), noise(0))[0].tobytes() == noise(4, 5).T.tobytes()


CLIENT = """
#include <stdio.h>
#include "total/total.h"
#include "negate/negate.h"

static void add(total_instance* total, float first, float second) {
    float input[TOTAL_INPUT_0_ELEMENTS] = {first, second}, output[TOTAL_OUTPUT_0_ELEMENTS];
    if (!total_run(total, input, output)) printf("%g %g\\n", output[0], output[1]);
}

int main(void) {
    total_instance *one = total_create(), *other = total_create();
    add(one, 1, 1), add(one, 1, 1), add(other, 0, 0);
    float values[2], negated[2];
    if (total_get_state(one, 0, values)) return 1;
    negate_instance* negate = negate_create();
    if (negate_run(negate, values, negated) || total_set_state(other, 0, negated)) return 1;
    add(other, 0, 0);
    total_reset(one);
    add(one, 5, 5);
    if (total_run(one, values, values)) puts(total_error(one));
    if (total_run(one, NULL, values)) puts(total_error(one));
    if (total_get_state(one, 1, values)) puts(total_error(one));
    add(one, 0, 0), add(NULL, 0, 0);
    total_free(one), total_free(other), negate_free(negate);
}
"""


@pytest.mark.parametrize("compiler", ["cc", "c++"])
def test_two_models_in_one_program_and_state_in_each_instance(export, tmp_path, compiler):
    require(compiler)
    for name, model in (("total", test_state.running_total()), ("negate", negation())):
        export(model, *PORTABLE, "--name", name, directory=name).make(QUICK, f"lib{name}.a")
    (tmp_path / "client.c").write_text(CLIENT)
    libraries = ["total/libtotal.a", "negate/libnegate.a", "-lm", "-pthread"]
    subprocess.run([compiler, "-Wall", "-Werror", "client.c", *libraries], check=True)
    assert subprocess.check_output(["./a.out"], text=True).splitlines() == [
        *("2 3", "3 4", "1 2", "-3 -4", "6 7"),
        "an output overlaps an input or another output",
        "an input or an output is NULL",
        "the model has no variable of that number",
        "6 7",
    ]


def test_run_takes_and_gives_the_state_last(export):
    exported = export(test_state.running_total(), *PORTABLE).make(QUICK)
    assert exported.run(np.array([10, 10], "f4"))[0].tolist() == [11, 12]
    (exported.directory / "output_1.raw").replace(exported.directory / "input_1.raw")
    assert exported.run(np.array([10, 10], "f4"))[0].tolist() == [21, 22]


def test_another_processor(export, monkeypatch):
    monkeypatch.delenv("CC", raising=False)  # It would name this machine's compiler.
    require("aarch64-linux-gnu-gcc", "qemu-aarch64")
    exported = export(negation(), "--isa", "neondot").make(QUICK, "LDFLAGS=-static")
    noise(2).tofile("in")

    def on(cpu):
        command = ["qemu-aarch64", "-cpu", cpu, exported.directory / "run", "in", "out"]
        return subprocess.run(command, capture_output=True, text=True)

    assert "exported for neondot, which this CPU lacks" in on("cortex-a53").stderr
    assert on("cortex-a76").returncode == 0
    assert Path("out").read_bytes() == (-noise(2)).tobytes()


def test_the_default_instruction_set_is_that_of_nnapi_cpu(export, monkeypatch):
    assert f"for {instruction_sets()[0]} and" in export(negation()).outcome.out
    monkeypatch.setenv("NNAPI_PY_ISA", "portable")
    assert "for portable and" in export(negation()).outcome.out


def test_one_message_lists_all_that_is_in_the_way(nnapi, tmp_path):
    net = Net()
    flags = net.input("?", (4,))
    places = [net.op("WHERE", [flags], net.tensor("i8", (None, 1))) for _ in range(2)]
    Path("where.tflite").write_bytes(net.file(*places))
    Path("loop.tflite").write_bytes(test_graphs.growing_loop())
    heading, line = nnapi("export", "where.tflite", "-o", "out", "--standalone").error.splitlines()
    assert heading.endswith("runs on nnapi-cpu alone, which cannot take")
    assert "WHERE" in line
    assert "and likewise" in line
    error = nnapi("export", "loop.tflite", "-o", "out", "--standalone").error
    assert "WHILE" in error
    assert "depend on its data" in error
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--isa", "portable"], "need --standalone or --freestanding"),
        (["--freestanding", "--threads", "2"], "has no threads"),
        (["--standalone", "--isa", "sse"], "invalid choice"),
        (["--standalone", "--name", "a; false"], "cannot start the names of C functions"),
        (["--standalone", "--name", ""], "cannot start the names of C functions"),
        (["--standalone", "--name", "instance"], "take another name"),
        (["--standalone", "--shape", "3"], "no input with an unknown size"),
    ],
)
def test_wrong_options(nnapi, options, message):
    Path("model.tflite").write_bytes(negation())
    outcome = nnapi("export", "model.tflite", "-o", "out", *options)
    assert outcome.status in (1, 2)
    assert message in outcome.err
    assert not Path("out").exists()


def test_names_stay_text_and_the_directory_may_move(export, tmp_path):
    names = ['"); exit(9); ("', "*/ boom /* \\", "a\n#error b\r", "??/", "%s%n $(shell false) {x}"]
    net = Net()
    outputs = [net.op("NEG", [net.input(name=name)], net.tensor(name=name)) for name in names]
    exported = export(net.file(*outputs), *PORTABLE)
    exported.directory = exported.directory.rename(tmp_path / "it's $(moved) #1")
    assert_same_bytes(exported.make(QUICK), *[np.array(2, "f4")] * len(names))
    usage = subprocess.check_output([exported.directory / "run", "--help"], text=True)
    assert all(f"'{shown}'" in usage for shown in (*names[:2], r"a\n#error b\r", *names[3:]))
    for path in exported.directory.rglob("*"):
        if path.suffix in ("", ".c", ".h") and path.name != "run" and path.is_file():
            assert str(tmp_path) not in path.read_text()


def test_edits_are_not_overwritten(export, nnapi):
    kernel = export(negation()).directory / "kernels/simd/unary.c"
    kernel.write_text("mine")
    again = ("export", "model.tflite", "-o", "an export", "--standalone")
    assert "holds kernels/simd/unary.c, which no export wrote" in nnapi(*again).error
    assert kernel.read_text() == "mine"
    assert nnapi(*again, "--force").status == 0
    assert nnapi(*again[:-1]).status == 0
    assert not kernel.parent.exists()


@pytest.mark.parametrize("name", ["libmodel.a", "firmware.elf"])
def test_make_will_replace_only_what_it_built(nnapi, name):
    Path("model.tflite").write_bytes(negation())
    Path(name).write_bytes(b"!<arch>")
    outcome = nnapi("export", "model.tflite", "-o", ".", "--freestanding")
    assert f"holds {name}, which no export wrote" in outcome.error


def test_a_private_model_stays_private(export, tmp_path):
    (model := tmp_path / "secret.tflite").write_bytes(negation())
    model.chmod(0o600)
    directory = export(model, *PORTABLE).make(QUICK).directory
    for name in ("model_weights.bin", "objects/model.o", "libmodel.a", "run"):
        assert not (directory / name).stat().st_mode & 0o077
    np.zeros(2, np.float32).tofile("in.raw")
    subprocess.run([directory / "run", "in.raw", "out.raw"], check=True)
    assert not Path("out.raw").stat().st_mode & 0o077
    export(negation(), *PORTABLE)
    assert not (directory / "libmodel.a").exists()
