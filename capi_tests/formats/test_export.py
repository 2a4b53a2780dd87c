import dataclasses
import os
import shutil
import subprocess

import numpy as np
import pytest

from benchmarks.tflite_writer import Net
from capi_tests.formats import test_damage, test_graphs, test_state
from capi_tests.formats.comparing import noise
from capi_tests.formats.running import run
from nnapi_py.builder import Builder, tensor_type
from nnapi_py.capi.installation import compile_flags, link_flags
from nnapi_py.captures.archive import write_capture
from nnapi_py.captures.contents import Capture, Refusal
from nnapi_py.formats.export import export_c
from nnapi_py.formats.loading import load
from nnapi_py.formats.model_file import ModelFile
from nnapi_py.formats.tflite.importer import import_file
from nnapi_py.ir.enums import Op, Result
from nnapi_py.ir.errors import NnapiError
from nnapi_py.ir.graph import Graph, Operand, Operation

STRICT = "CFLAGS=-O0 -Wall -Wextra -Wpedantic -Werror"


class Exported:
    """An exported model, built, and run from elsewhere with an empty environment."""

    def __init__(self, file, folder, cflags=()):
        self.file, self.folder = file, folder
        self.directory = folder / "an export"
        export_c(file, self.directory, [*compile_flags(), *cflags], link_flags())
        subprocess.run(["make", "-s", "-C", self.directory, STRICT], check=True)

    def call(self, *arguments):
        command = [self.directory / "run", *arguments]
        return subprocess.run(command, cwd=self.folder, env={}, capture_output=True, text=True)

    def attempt(self, *arrays, options=()):
        state = range(len(arrays), len(arrays) + len(self.file.state_inputs))
        for position, array in enumerate(arrays):
            array.tofile(self.folder / f"in{position}")
        outputs = [f"out{position}" for position in range(len(self.file.graph.outputs))]
        inputs = [f"in{position}" for position in range(len(arrays))]
        inputs += [self.directory / f"input_{position}.raw" for position in state]
        return self.call(*options, *inputs, *outputs)

    def assert_same_results(self, *arrays, options=()):
        result = self.attempt(*arrays, options=options)
        assert (result.returncode, result.stderr) == (0, "")
        for position, expected in enumerate(run(self.file, *arrays)):
            got = np.fromfile(self.folder / f"out{position}", expected.dtype)
            np.testing.assert_array_equal(got, expected.ravel())

    def assert_fails(self, result, message):
        assert result.returncode in (1, 2)
        assert message in result.stderr


def test_a_classifier_of_any_batch(tmp_path):
    program = Exported(import_file(test_damage.classifier(), "tflite"), tmp_path)
    (program.directory / "weights.bin").unlink()
    for batch in (1, 3):
        program.assert_same_results(noise(batch, 4, 4, 2, dtype="i1"))
    message = (
        "in0 has 33 bytes, but input 0 't0' (int8 [?,4,4,2], scale 0.0500000007, zero point 3)"
    )
    program.assert_fails(program.attempt(np.zeros(33, "i1")), f"{message} takes a multiple of 32")
    program.assert_fails(program.call("in0"), "usage: run INPUT.raw... OUTPUT.raw...")
    program.assert_fails(program.call("absent", "out"), "cannot read absent: No such file")
    noise(32, dtype="i1").tofile(tmp_path / "in0")
    program.assert_fails(program.call("in0", "no/such/out"), "cannot write no/such/out")


def test_the_program_keeps_its_input_and_earlier_outputs(tmp_path):
    b = Builder()
    x = b.input(tensor_type("f4", (1024,)))
    program = Exported(ModelFile.of(b.finish([b.add(Op.NEG, x), b.add(Op.ABS, x)])), tmp_path)
    program.assert_same_results(noise(1024))
    (tmp_path / "link").symlink_to("in0")
    np.ones(1024, "f4").tofile(tmp_path / "in0")

    def contents():
        return {path.name: path.read_bytes() for path in tmp_path.iterdir() if path.is_file()}

    before = contents()
    program.assert_fails(program.call("in0", "out0", "link"), "link is an input too")
    program.assert_fails(program.call("in0", "out0", "./out0"), "named for two outputs")
    program.assert_fails(program.call("in0", "out0", "no/out1"), "cannot write no/out1")
    limited = ["sh", "-c", 'ulimit -f 1; exec "$0" in0 out0 out1', program.directory / "run"]
    result = subprocess.run(limited, cwd=tmp_path, capture_output=True, text=True)
    program.assert_fails(result, "cannot write out0: File too large")
    assert contents() == before

    (tmp_path / "out1").chmod(0o600)
    (tmp_path / "alias").symlink_to("out1")
    assert program.call("in0", os.devnull, "alias").returncode == 0
    assert (tmp_path / "out1").read_bytes() == before["in0"]
    assert (tmp_path / "out1").stat().st_mode & 0o777 == 0o600


def test_a_model_that_reads_its_batch_size(tmp_path):
    program = Exported(import_file(test_graphs.keras_flatten(), "tflite"), tmp_path)
    program.assert_same_results(noise(5, 2, 3))


def test_a_model_that_cannot_leave_a_size_open_keeps_the_default(tmp_path):
    net = Net()
    content = net.file(net.op("CUMSUM", [net.input("f4", (None, 3)), 0], Cumsum={}))
    program = Exported(import_file(content, "tflite"), tmp_path)
    program.assert_same_results(noise(1, 3))
    program.assert_fails(program.attempt(noise(2, 3)), "(float32 [1,3]) takes 12")


def test_a_loop_with_a_large_output_of_unknown_size(tmp_path):
    program = Exported(import_file(test_graphs.growing_loop(), "tflite"), tmp_path)
    program.assert_same_results(np.array(3, "i4"), noise(1, 2))
    # This is more than the first buffer holds.
    assert program.attempt(np.array(22, "i4"), noise(1, 2)).returncode == 0
    assert (tmp_path / "out1").read_bytes() == noise(1, 2).tobytes() * 2**22


def test_omitted_operands(tmp_path):
    Exported(import_file(test_damage.recurrent(), "tflite"), tmp_path).assert_same_results(
        noise(2, 5, 3)
    )


def test_state_is_carried_by_the_last_inputs_and_outputs(tmp_path):
    program = Exported(import_file(test_state.running_total(), "tflite"), tmp_path)
    program.assert_same_results(np.array([10, 10], "f4"))
    assert program.call("in0", "out1", "total", "state").returncode == 0
    assert np.fromfile(tmp_path / "total", "f4").tolist() == [21, 22]


def test_the_files_hold_the_declared_types(tmp_path):
    net = Net()
    inputs = [net.input(dtype, (2,)) for dtype in ("i8", "i2", "f8", "f2", "?")]
    limits = np.array([np.inf, -1e-45], "f4"), np.array([-(2**31), 1], "i4")
    outputs = [*inputs, *map(net.constant, (*limits, np.float32("nan")))]
    program = Exported(import_file(net.file(*outputs), "tflite"), tmp_path)
    arrays = [np.array([-7, 300]).astype(port.dtype) for port in program.file.inputs]
    program.assert_same_results(*arrays)
    program.assert_fails(program.attempt(arrays[0] << 33, *arrays[1:]), "in0 holds -60129542144")


def test_several_unknown_sizes(tmp_path):
    b = Builder()
    graph = b.finish([b.add(Op.TRANSPOSE, b.input(tensor_type("f4", (None, None))))])
    program = Exported(ModelFile.of(graph), tmp_path)
    program.assert_same_results(noise(2, 3), options=["--shape=2,3"])
    program.assert_fails(program.attempt(noise(2, 3)), "needs --shape= before its file")
    program.assert_fails(
        program.attempt(noise(2, 3), options=["--shape=2,"]), "not a list of sizes"
    )


def test_names_and_flags_stay_text(tmp_path):
    names = [
        '"); exit(9); ("',
        "*/ boom /* \\",
        "a\n#error b\r",
        "??/",
        "%s%n $(shell false) é\0\x1b",
    ]
    net = Net()
    outputs = [net.op("NEG", [net.input(name=name)], net.tensor(name=name)) for name in names]
    flag = "-I/a b/$(shell false)/#'\"`false`"
    program = Exported(import_file(net.file(*outputs), "tflite"), tmp_path, [flag])
    program.assert_same_results(*[np.array(2, "f4")] * len(names))
    usage = program.call("--help").stdout
    for shown in (*names[:2], r"a\n#error b\r", "??/", r"%s%n $(shell false) é\x00\x1b"):
        assert f"'{shown}'" in usage


def captured(folder, *fields, **named):
    write_capture(str(folder / "capture"), Capture(*fields, **named))
    return Exported(load(folder / "capture"), folder)


def test_a_capture_brings_its_inputs(tmp_path):
    b = Builder()
    x, order = b.input(tensor_type("f4", (None, None))), b.input(tensor_type("i4", (2,)))
    graph = b.finish([b.add(Op.TRANSPOSE, x, order)])
    program = captured(tmp_path, graph, [noise(2, 3), None], [noise(2, 3).T])
    result = program.call("an export/input_0.raw", "an export/input_1.raw", "out")
    assert (result.returncode, result.stderr) == (0, "")
    assert (tmp_path / "out").read_bytes() == (program.directory / "expected_0.raw").read_bytes()


def test_a_refused_capture_is_refused_again(tmp_path):
    operands = (Operand(tensor_type("f4", (1,) * 5)),) * 2
    graph = Graph(operands, (Operation(Op.RELU, (0,), (1,)),), (), ())
    program = captured(
        tmp_path, graph, refusal=Refusal("Model_addOperation", Result.BAD_DATA, "why")
    )
    result = program.call()
    program.assert_fails(result, "has rank 5")
    program.assert_fails(result, "ANeuralNetworksModel_addOperation returned 4 (BAD_DATA)")
    program.assert_fails(result, "the capture recorded BAD_DATA from Model_addOperation: why")


def test_a_refusal_at_finish_is_reached_without_inputs_or_outputs(tmp_path):
    refusal = Refusal("Model_finish", Result.BAD_DATA, "why")
    program = captured(tmp_path, Graph((), (), (), ()), refusal=refusal)
    program.assert_fails(program.call(), "ANeuralNetworksModel_finish returned 4 (BAD_DATA)")


def test_a_failure_that_does_not_recur_is_mentioned(tmp_path):
    b = Builder()
    graph = b.finish([b.add(Op.NEG, b.input(tensor_type("f4", (2,))))])
    refusal = Refusal("Execution_compute", Result.DEAD_OBJECT, "why")
    result = captured(tmp_path, graph, refusal=refusal).attempt(noise(2))
    assert result.returncode == 0
    assert "it succeeded, though the capture recorded DEAD_OBJECT" in result.stderr


def test_only_an_earlier_export_is_overwritten(tmp_path):
    file = import_file(test_graphs.keras_flatten(), "tflite")
    export_c(file, tmp_path / "again", [], [])
    (tmp_path / "again" / "input_0.raw").write_text("mine")
    export_c(file, tmp_path / "again", [], [])
    recorded = dataclasses.replace(file, recorded_inputs=(noise(1, 2, 3),))
    with pytest.raises(NnapiError, match=r"holds input_0\.raw, which no export wrote"):
        export_c(recorded, tmp_path / "again", [], [])
    (tmp_path / "again" / "input_0.raw").rename(tmp_path / "again" / "input_1.raw")
    for each in (recorded, file):
        export_c(each, tmp_path / "again", [], [])
    assert [path.read_text() for path in (tmp_path / "again").glob("*.raw")] == ["mine"]
    shutil.copy(__file__, tmp_path / "Makefile")
    with pytest.raises(NnapiError, match="holds Makefile, which no export wrote"):
        export_c(file, tmp_path, [], [])
    assert sorted(path.name for path in tmp_path.iterdir()) == ["Makefile", "again"]
