from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from benchmarks.tflite_writer import Net
from nnapi_py import Builder, Op, Out
from nnapi_py.devices import registry
from nnapi_py.devices.reference import ReferenceDevice
from nnapi_py.devices.reference.interpreter import Interpreter
from nnapi_py.ir.errors import op_failed
from nnapi_py.operations.evaluation import evaluate

A, B = np.float32([[1, 9, 4, 2]]), np.float32([[0, 1, 1, 5]])


@pytest.fixture
def spoil(monkeypatch):
    """Replaces nnapi-cpu with a device that changes the results of one operation."""

    def install(op, change):
        def spoilt(node, values, announce):
            *others, last = evaluate(node, values, announce)
            return [*others, change(last) if node.op is op else last]

        class Faulty(ReferenceDevice):
            name = "faulty"

            def prepare(self, partition, options):
                return Interpreter(partition, spoilt)

        monkeypatch.setitem(registry._found, ("cpu", ""), [Faulty()])

    return install


def results(outcome):
    return [finding["result"] for finding in outcome.json["operations"]]


def test_a_sound_device_has_no_fault(nnapi, save, mixed):
    outcome = nnapi("compare", save(mixed))
    assert outcome.rows[0] == "nnapi-cpu against nnapi-reference, on random inputs (seed 0)"
    assert outcome.rows[-2] == "Skipped: it has no TOPK_V2 (1)."
    assert "SUB" not in outcome.out
    assert (
        "operation 0 (SUB) 0 1e-05 agrees"
        in nnapi("compare", save(mixed, [A / 9, B / 9]), "--all").rows
    )
    assert (outcome.status, outcome.rows[-1]) == (
        0,
        "No fault: 2 operations in tolerance, 1 skipped.",
    )


@pytest.mark.parametrize(("error", "result"), [(1e-6j, "agrees"), (1e-2j, "diverges")])
def test_complex_numbers_may_be_rounded(nnapi, spoil, error, result):
    spoil(Op.RFFT2D, lambda spectrum: spectrum + np.complex64(error))
    net = Net()
    spectrum = net.op("RFFT2D", [net.input("f4", (1, 4)), [1, 4]], net.tensor("c8", (1, 3)))
    Path("m.tflite").write_bytes(net.file(spectrum))
    assert results(nnapi("compare", "m.tflite", "--json")) == [result]


def test_a_fault_is_named_and_does_not_spread(nnapi, save, mixed, spoil):
    spoil(Op.SUB, lambda result: result + np.float32([0, 0, 0.25, 0]))
    outcome = nnapi("compare", save(mixed, [A, B]))
    assert outcome.status == 1
    assert outcome.rows[-1] == (
        "First fault: operation 0 (SUB) diverges: at [0,2], faulty gives 3.25 and the reference "
        "3.0; 8e-05 is allowed"
    )
    assert results(nnapi("compare", save(mixed), "--json")) == ["diverges", "agrees", "agrees"]


@pytest.mark.parametrize(("steps", "result"), [(1, "agrees"), (2, "diverges")])
def test_a_quantised_result_may_be_one_step_off(nnapi, save, spoil, steps, result):
    b = Builder()
    y = b.add(Op.QUANTIZE, b.input(np.float32, (4,)), out=Out(scale=0.1, zero_point=100))
    spoil(Op.QUANTIZE, lambda array: array - np.uint8(steps))
    assert results(nnapi("compare", save(b.finish(y)), "--json")) == [result]


def fail(result):
    raise op_failed("it overheated")


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (lambda result: result * np.nan, "yields NaN: 2 of 2 elements on faulty, and none on the"),
        (lambda result: result * np.inf, "diverges: at [0,0], faulty gives inf"),
        (fail, "fails: on faulty: it overheated"),
    ],
)
def test_other_faults_of_a_device(nnapi, save, mixed, spoil, change, words):
    spoil(Op.ADD, change)
    outcome = nnapi("compare", save(mixed, [A, B]))
    assert outcome.status == 1
    assert outcome.rows[-1].startswith(f"First fault: operation 2 (ADD) {words}")


def test_the_operation_where_nan_arises_is_named(nnapi, save):
    b = Builder()
    x = b.add(Op.SQRT, b.add(Op.SUB, b.input(np.float32, (1, 4)), 3))
    outcome = nnapi("compare", save(b.finish(b.add(Op.ADD, x, x)), [A]), "--json")
    fault = outcome.json["first_fault"]
    assert (outcome.status, fault["type"], fault["result"]) == (1, "SQRT", "nan")
    assert fault["detail"] == "2 of 4 elements on the reference, from inputs that hold no NaN"
    assert outcome.json["operations"][2]["detail"].endswith("its inputs held NaN already")


def test_a_fault_is_named_as_the_file_has_it(nnapi, spoil):
    net = Net()
    x = net.op("NEG", [net.input("f4", (None, 4), name="x")], net.tensor("f4", (None, 4)))
    Path("m.tflite").write_bytes(
        net.file(net.op("ABS", [x], net.tensor("f4", (None, 4), name="y")))
    )
    spoil(Op.ABS, np.negative)
    outcome = nnapi("compare", "m.tflite", "--shape", "3,4")
    assert outcome.rows[0].endswith("with 'x' as [3,4]")
    assert outcome.rows[-1].startswith("First fault: operator 1 (ABS), which writes 'y', diverges")
    fault = nnapi("compare", "m.tflite", "--json").json["first_fault"]
    assert (fault["operator"], fault["tensor"]) == ({"subgraph": 0, "index": 1, "name": "ABS"}, "y")


def test_a_drift_is_traced_to_where_it_grows(nnapi, save, spoil):
    b = Builder()
    x = b.add(Op.FLOOR, b.add(Op.ABS, b.add(Op.NEG, b.input(np.float32, (1, 4)))))
    spoil(Op.NEG, lambda result: result + np.float32(1e-6))
    outcome = nnapi("compare", save(b.finish(x), [A]))
    assert outcome.status == 0
    assert "output_0 1 (11%)" in outcome.rows
    assert "starts at operation 0 (NEG), and grows most at operation 2 (FLOOR)" in outcome.out


def test_nan_that_arises_in_a_later_round_of_a_loop(nnapi, save):
    b = Builder()
    condition = b.finish(b.add(Op.GREATER, b.input(np.float32, (1,)), 0))
    b = Builder()
    body = b.finish(b.add(Op.SQRT, b.add(Op.SUB, b.input(np.float32, (1,)), 2)))
    b = Builder()
    model = b.finish(b.add(Op.WHILE, condition, body, b.input(np.float32, (1,))))
    outcome = nnapi("compare", save(model, [np.float32([100])]))
    assert outcome.rows[-1].startswith("First fault: operation 2:1 (SQRT) yields NaN")


def test_a_failure_of_the_reference_ends_the_walk(nnapi, save):
    b = Builder()
    x = b.add(Op.GATHER, [5.0, 6.0], 0, b.input(np.int32, (1,)))
    outcome = nnapi("compare", save(b.finish(b.add(Op.NEG, x)), [np.int32([2])]), "--json")
    assert (outcome.status, results(outcome)) == (1, ["fails"])


def test_the_body_of_a_loop_is_compared_once(nnapi, save, loop, spoil):
    spoil(Op.MUL, lambda result: result + 1)
    outcome = nnapi("compare", save(loop, [np.float32([3])]), "--json")
    found = [(each["model"], each["type"], each["result"]) for each in outcome.json["operations"]]
    assert found == [(1, "LESS", "agrees"), (2, "MUL", "diverges"), (0, "WHILE", "skipped")]
    assert outcome.json["outputs"][0]["difference"] == 192 - 127


def test_an_input_that_the_client_omitted(nnapi, save):
    b = Builder()
    model = b.finish(b.add(Op.TRANSPOSE, b.input(np.float32, (1, 4)), b.input(np.int32, (2,))))
    assert results(nnapi("compare", save(model, [A, None]), "--json")) == ["agrees"]


def test_every_tensor_is_saved(nnapi, save, mixed):
    assert nnapi("compare", save(mixed, [A, B]), "--save", "all.npz").status == 0
    saved = np.load("all.npz")
    assert list(saved) == [
        *("input_0", "input_1", "op0_SUB", "op0_SUB@nnapi-cpu"),
        *("op1_TOPK_V2", "op1_TOPK_V2_1", "op2_ADD", "op2_ADD@nnapi-cpu"),
    ]
    assert_array_equal(saved["op0_SUB@nnapi-cpu"], A - B)


def test_random_inputs_follow_the_seed(nnapi, save, mixed):
    def drawn(seed):
        nnapi("compare", save(mixed), "--seed", seed, "--save", "all.npz")
        return np.load("all.npz")["input_0"].tolist()

    assert drawn(1) == drawn(1) != drawn(2)


def test_a_real_network(nnapi, shared_models):
    outcome = nnapi("compare", shared_models / "kws_ref_model.tflite", "--json")
    assert results(outcome) == ["agrees"] * 13
