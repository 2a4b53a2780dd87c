import numpy as np
import pytest

from benchmarks.tflite_writer import Net
from capi_tests.formats.comparing import (
    Fed,
    Held,
    assert_like_litert,
    check,
    fed,
    floats,
    noise,
    one_operator,
    operations,
    steps,
)
from capi_tests.formats.running import run, run_legalized
from nnapi_py.formats.tflite.importer import import_file
from nnapi_py.ir.errors import NnapiError
from nnapi_py.passes.legalize import legalize

SHAPES = [(), (7,), (2, 3, 2, 3, 2)]
ANY_SIGN = "ABS CEIL COS ELU EXP FLOOR HARD_SWISH LOGISTIC NEG RELU RELU6 RELU_0_TO_1 RELU_N1_TO_1"
BROADCASTS = [
    ((), ()),
    ((2, 3), ()),
    ((2, 1, 4), (3, 1)),
    ((2, 3, 2, 3, 2), (3, 2)),
    ((2, 1, 2, 1, 2), (1, 3, 1, 3, 1)),
]
INT8 = ("i1", (), 0.04, -5)


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize(
    "name", [*ANY_SIGN.split(), "ROUND", "SIGN", "SIN", "SQUARE", "TANH", "ZEROS_LIKE"]
)
def test_unary(name, shape):
    check(name, [floats(*shape, spread=7)])


@pytest.mark.parametrize("name", ["LOG", "RSQRT", "SQRT"])
def test_unary_of_positive_numbers(name):
    check(name, [floats(2, 5, offset=1.5)])


@pytest.mark.parametrize("name", ["ROUND", "CEIL", "SIGN"])
def test_halves_and_extremes(name):
    check(name, [fed([-2.5, -1.5, -0.5, 0, 0.49999997, 0.5, 1.5, 2.5, 1e-30, 8388609, 3e9], "f4")])


@pytest.mark.parametrize("approximate", [False, True])
def test_gelu(approximate):
    check("GELU", [floats(300, spread=9)], Gelu={"approximate": approximate})
    check("GELU", [steps(300)], [INT8], Gelu={"approximate": approximate})


@pytest.mark.parametrize("alpha", [0.2, -0.5, 1.5])
def test_leaky_relu(alpha):
    check("LEAKY_RELU", [floats(3, 5)], LeakyRelu={"alpha": alpha})


@pytest.mark.parametrize("dtype", ["i1", "u1"])
def test_quantised_leaky_relu_stays_quantised(dtype):
    out = (dtype, (), 0.04, 20)
    file = check("LEAKY_RELU", [steps(200, dtype=dtype)], [out], LeakyRelu={"alpha": 0.1})
    assert operations(file) == ["PRELU"]


@pytest.mark.parametrize(
    "name", ["ABS", "ELU", "EXP", "HARD_SWISH", "RELU", "RELU6", "RELU_N1_TO_1"]
)
def test_quantised_unary_with_another_scale(name):
    check(name, [steps(200)], [INT8])


@pytest.mark.parametrize(("name", "scale", "zero"), [("LOGISTIC", 2**-8, -128), ("TANH", 2**-7, 0)])
def test_quantised_squashing(name, scale, zero):
    assert operations(check(name, [steps(200)], [("i1", (), scale, zero)])) == [name]


def test_fake_quant():
    check("FAKE_QUANT", [floats(99, spread=3)], FakeQuant={"min": -1.1, "max": 2.0, "numBits": 4})


@pytest.mark.parametrize(("first", "second"), BROADCASTS)
@pytest.mark.parametrize("name", ["ADD", "SUB", "MUL", "DIV", "MAXIMUM", "SQUARED_DIFFERENCE"])
def test_broadcasting(name, first, second):
    check(name, [floats(*first), floats(*second, offset=2)])


@pytest.mark.parametrize("name", ["FLOOR_DIV", "FLOOR_MOD", "MINIMUM", "POW", "PRELU", "ADD_N"])
def test_binary(name):
    check(
        name, [floats(3, 4, spread=4, offset=0 if name != "POW" else 5), floats(3, 4, offset=1.5)]
    )


@pytest.mark.parametrize("name", ["ADD", "SUB", "MUL", "DIV", "FLOOR_DIV", "FLOOR_MOD", "MINIMUM"])
def test_int32_keeps_every_bit_and_rounds_as_tflite_does(name):
    check(name, [fed([7, -7, 7, -7, 0, 123456789]), fed([2, 2, -2, -2, 5, 7])], ["i4"])


def test_int32_power():
    check("POW", [fed([2, -3, 10]), fed([10, 3, 6])], ["i4"])


@pytest.mark.parametrize("activation", [1, 2, 3])
def test_fused_activations(activation):
    fused = {"fusedActivationFunction": activation}
    check("ADD", [floats(20, spread=9), 0.5], Add=fused)
    check("ADD", [fed([-9, 0, 3, 9]), 1], ["i4"], Add=fused)


def test_fused_tanh():
    x = floats(9)
    content, _ = one_operator("MUL", [x, 3.0], Mul={"fusedActivationFunction": 4})
    (result,) = run(import_file(content, "tflite"), x.array)
    np.testing.assert_allclose(result, np.tanh(3 * x.array), atol=1e-6)


@pytest.mark.parametrize("name", ["ADD", "SUB", "MUL", "SQUARED_DIFFERENCE"])
def test_quantised_binary(name):
    check(name, [steps(4, 30), Held(noise(30, dtype="i1"), 0.02, -7)], [("i1", (), 0.2, -9)])


def test_quantised_product_with_steps_finer_than_android_allows():
    small = Fed(np.arange(-7, 8, dtype="i1"), 0.5)
    check("MUL", [small, small], [("i1", (), 0.125, -100)])


@pytest.mark.parametrize("name", ["EQUAL", "NOT_EQUAL", "LESS", "LESS_EQUAL", "GREATER"])
def test_comparisons(name):
    check(name, [fed([[1], [2], [3]], "f4"), fed([1, 2, 3], "f4")], ["?"])
    check(name, [fed([1, 2, 3], "i8"), np.int64(2)], ["?"])


def test_logic():
    a, b = fed([0, 0, 1, 1], "?"), fed([0, 1, 0, 1], "?")
    check("LOGICAL_AND", [a, b], ["?"])
    check("LOGICAL_OR", [a, True], ["?"])
    check("LOGICAL_NOT", [a], ["?"])


def test_select():
    check("SELECT", [fed([1, 0, 1], "?"), floats(3, 3), floats(3, 3, offset=5)])
    check("SELECT_V2", [fed([1, 0, 1], "?"), floats(2, 1), 7.0])
    check("SELECT_V2", [fed([1, 0, 1], "?"), fed([0, 1, 1], "?"), True], ["?"])


CAST_TYPES = ["f4", "i4", "i8", "u1", "i1", "i2", "?"]


@pytest.mark.parametrize("target", CAST_TYPES)
@pytest.mark.parametrize("source", CAST_TYPES)
def test_cast(source, target):
    values = [0, 1.75, 100.5] if source == "f4" else np.array([0, 1, -3, 100, 300, -70000])
    check("CAST", [Fed(np.asarray(values).astype(source))], [target])


@pytest.mark.parametrize("dtype", ["u1", "i1"])
def test_cast_ignores_a_scale(dtype):
    check("CAST", [steps(50, dtype=dtype)])


def test_quantize_and_dequantize():
    check("QUANTIZE", [floats(2, 2, 2, 2, 9, spread=6)], [INT8])
    check("QUANTIZE", [steps(99, dtype="u1")], [INT8])
    check("DEQUANTIZE", [steps(99)])
    check("DEQUANTIZE", [Fed(noise(9, dtype="f2"))])


def test_int16_saturates_between_operators():
    net = Net()
    x, options = net.input("i2", (99,), 1e-4), {"potScaleInt16": False}
    doubled = net.op("ADD", [x, x], net.tensor("i2", (), 1e-4), Add=options)
    result = net.op("SUB", [doubled, x], net.tensor("i2", (), 2e-4), Sub=options)
    assert_like_litert(net.file(result), noise(99, dtype="i2"))


def test_int16_that_is_always_zero_has_no_scale():
    operands = [Fed(np.zeros(9, "i2"), 0.0), Fed(noise(9, dtype="i2") // 2, 1e-4)]
    content, arrays = one_operator("SUB", operands, [("i2", (), 1e-4)], Sub={})
    np.testing.assert_array_equal(run(import_file(content, "tflite"), *arrays)[0], -arrays[1])


def test_atan2_all_round_the_circle():
    check("ATAN2", [floats(300), floats(300, spread=2.0)], tolerance=1e-6)
    check("ATAN2", [fed([0, 0, 0, 1, -1, 2], "f4"), fed([0, 1, -1, 0, 0, 2], "f4")], tolerance=1e-6)


def test_int16_activations():
    x = Fed(noise(99, dtype="i2"), 1e-4)
    check("ADD", [x, x], [("i2", (), 3e-4)], Add={"potScaleInt16": False})
    check("DEQUANTIZE", [x])


@pytest.mark.parametrize(("name", "number"), [("MUL", 100000), ("ADD", 2**31 - 1)])
def test_int64_arithmetic_is_exact_and_fails_in_nnapi_rather_than_wrap(name, number):
    check(name, [fed([40000, -3], "i8"), fed([50000, 4], "i8")], ["i8"])
    operands = [fed([1, number], "i8")] * 2
    file = check(name, operands, ["i8"], in_nnapi=False)
    assert f"int64 {name} is computed in int32" in legalize(file.graph).notes[0]
    with pytest.raises(NnapiError, match="GATHER"):
        run_legalized(file, *(each.array for each in operands))


def test_an_int64_constant_beyond_int32_has_no_form_in_nnapi():
    file = check("ADD", [fed([1], "i8"), np.int64(2**40)], ["i8"], in_nnapi=False)
    with pytest.raises(NnapiError, match=r"ADD.*1099511627776, which does not fit in int32"):
        legalize(file.graph)
