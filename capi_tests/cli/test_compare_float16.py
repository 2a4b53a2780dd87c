from pathlib import Path

import numpy as np
import pytest

from benchmarks.tflite_writer import Net
from nnapi_py import Builder, Op

NINES = np.full((1, 10_000), 9, np.float32)


@pytest.fixture
def relaxed(nnapi, save):
    """Compares the relaxed model that a function builds."""

    def compare(build, array, *options):
        b = Builder()
        model = b.finish(build(b, b.input(np.float32, array.shape)), relaxed=True)
        return nnapi("compare", save(model, [np.float32(array)]), *options)

    return compare


def total(b, x):
    return b.add(Op.REDUCE_SUM, x, [1], True)


def masked_softmax(b, x):
    return b.add(Op.SOFTMAX, b.add(Op.ADD, x, np.float32([[0, 0, -1e9, 0]])))


@pytest.mark.parametrize("options", [(), ("--phone", "gpu")])
def test_a_sum_of_ten_thousand_nines(relaxed, options):
    outcome = relaxed(total, NINES, *options)
    assert outcome.status == 1
    assert outcome.rows[-2].startswith(
        "First fault: operation 0 (REDUCE_SUM) overflows in float16: its result reaches 90000, "
        "and float16 ends at 65504"
    )
    assert outcome.rows[-1].startswith("What to change: divide its input by 2 or more, sum in stag")


def test_the_change_that_is_advised_helps(relaxed):
    def in_stages(b, x):
        rows = b.add(Op.RESHAPE, b.add(Op.DIV, x, 2), [100, 100])
        return b.add(Op.REDUCE_SUM, total(b, rows), [0], True)

    assert relaxed(in_stages, NINES).rows[-1].endswith("float16 is enough for these inputs.")


def test_a_driver_that_computes_in_float32_says_nothing_of_float16(relaxed):
    Path("wide.toml").write_text('[[device]]\nname = "wide"\n')
    outcome = relaxed(total, NINES, "--phone", "wide.toml")
    assert outcome.rows[-1] == "No fault: 1 operation in tolerance."
    assert "float16 is enough" in relaxed(total, NINES[:, :9], "--phone", "gpu").rows[-1]


def test_a_model_that_is_not_relaxed_has_no_such_fault(nnapi, save):
    b = Builder()
    model = b.finish(total(b, b.input(np.float32, NINES.shape)))
    assert nnapi("compare", save(model, [NINES])).rows[-1] == "No fault: 1 operation in tolerance."


@pytest.mark.parametrize(
    ("build", "array", "op", "result", "words", "advice"),
    [
        (lambda b, x: b.add(Op.MEAN, x, [1], 1), NINES, "MEAN", "overflows", "would fit", "stages"),
        (lambda b, x: b.add(Op.EXP, x), [[12]], "EXP", "overflows", "reaches 162755", "subtract"),
        (lambda b, x: b.add(Op.MUL, x, x), [[1000]], "MUL", "overflows", "1e+06", "by 4 or"),
        (lambda b, x: b.add(Op.MUL, x, 1e-3), [[1e6]], "MUL", "overflows", "its input", "by 16"),
        (lambda b, x: b.add(Op.MUL, x, 1e9), [[0]], "MUL", "overflows", "its constant", "-1e4"),
        (
            lambda b, x: b.add(Op.RSQRT, b.add(Op.ADD, x, 1e-12)),
            *([[0, 1]], "RSQRT", "loses_precision", "as small as 1e-12, which are 0", "epsilon"),
        ),
        (
            lambda b, x: b.add(Op.SUB, x, 3000),
            *([[3000.4, 3001.3]], "SUB", "loses_precision", "keeps 3 digits", "common offset"),
        ),
        (
            lambda b, x: b.add(Op.FULLY_CONNECTED, x, np.ones((1, 40_000), "f4"), [0.0]),
            *(
                np.full((1, 40_000), 0.25),
                "FULLY_CONNECTED",
                "loses_precision",
                "its sum",
                "stages",
            ),
        ),
    ],
)
def test_each_cause_has_its_advice(relaxed, build, array, op, result, words, advice):
    fault = relaxed(build, np.asarray(array), "--json").json["first_fault"]
    assert (fault["type"], fault["result"]) == (op, result)
    assert words in fault["detail"]
    assert advice in fault["advice"]


def test_an_overflow_that_the_outputs_do_not_feel_is_no_fault(relaxed):
    outcome = relaxed(masked_softmax, np.array([[1, 2, 3, 4]]))
    assert outcome.status == 0
    assert "without harm to the outputs" in outcome.out
    assert "operation 0 (ADD) overflows in float16: its constant" in outcome.out


def test_only_the_overflow_that_matters_is_blamed(relaxed):
    def build(b, x):
        grown = b.add(Op.EXP, b.add(Op.MUL, masked_softmax(b, x), 20))
        return b.add(Op.SQRT, b.add(Op.ABS, grown))

    found = relaxed(build, np.array([[1, 2, 3, 4]]), "--json").json["operations"]
    assert [each["type"] for each in found if each["is_fault"]] == ["EXP"]


def test_rounding_that_adds_up_is_blamed_where_it_shows(relaxed):
    def build(b, x):
        for _ in range(200):
            x = b.add(Op.ADD, x, 0.49)
        return x

    fault = relaxed(build, np.array([[1024]]), "--json").json["first_fault"]
    assert (fault["index"], fault["result"]) == (109, "loses_precision")
    assert fault["detail"].startswith("earlier rounding leaves its inputs 5% off")


def test_an_overflow_in_a_late_round_of_a_loop(relaxed):
    b = Builder()
    condition = b.finish(b.add(Op.LESS, b.input(np.float32, (1,)), 60_000))
    b = Builder()
    body = b.finish(b.add(Op.MUL, b.input(np.float32, (1,)), 2))
    outcome = relaxed(lambda b, x: b.add(Op.WHILE, condition, body, x), np.array([3]))
    assert outcome.rows[-2].startswith("First fault: operation 2:0 (MUL) overflows in float16")


def test_a_file_is_relaxed_for_a_phone_and_keeps_its_names(nnapi):
    net = Net()
    x = net.op("NEG", [net.input("f4", (1, 2))], net.tensor("f4", (1, 2)))
    y = net.op("SQUARED_DIFFERENCE", [x, 300.0], net.tensor("f4", (1, 2), name="variance"))
    Path("m.tflite").write_bytes(net.file(y))
    assert nnapi("compare", "m.tflite").status == 0
    assert nnapi("compare", "m.tflite", "--phone", "npu").status == 0
    outcome = nnapi("compare", "m.tflite", "--phone", "gpu")
    assert outcome.rows[-2].startswith(
        "First fault: operator 1 (SQUARED_DIFFERENCE, at MUL), which writes 'variance', overflows"
    )
