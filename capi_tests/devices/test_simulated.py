"""A phone's simulated drivers, as a C client meets them."""

import ctypes

import numpy as np
import pytest

from capi_tests.harness import (
    REFERENCE,
    ask,
    call,
    constant,
    devices,
    output,
    refused,
    temporary,
    tensor,
)
from nnapi_py.ir.enums import DeviceType, Op, Preference, Result, Type

GPU, NPU = "simulated-gpu", "simulated-npu"
U8 = Type.TENSOR_QUANT8_ASYMM


@pytest.fixture
def phone(monkeypatch, tmp_path):
    """Sets a built-in profile by its name, or one with a device for each of these texts."""
    paths = (tmp_path / f"phone{number}.toml" for number in range(100))

    def choose(*tables):
        name = tables[0]
        if name not in ("gpu", "npu"):
            name = next(paths)
            name.write_text("".join(f"[[device]]\n{table}\n" for table in tables))
        monkeypatch.setenv("NNAPI_PY_PHONE", str(name))
        return name

    return choose


def finished(client, op, inputs, result, relaxed=False):
    model = client.model().operation(op, inputs, [result])
    call("Model_relaxComputationFloat32toFloat16", model.handle, relaxed)
    return model.finish()


def layer(client, weights=constant, dims=(1, 2)):
    operands = [
        tensor(np.uint8([[1, 2]]), scale=1, dims=dims),
        weights(np.uint8([[3, 4]]), scale=1),
        constant([5], scale=1),
        0,
    ]
    return finished(client, Op.FULLY_CONNECTED, operands, output(U8, (1, 1), scale=2))


def test_a_phone_lists_its_drivers_and_then_only_the_reference(phone):
    phone('name = "a"\ntype = "gpu"\nlevel = 3\nversion = "1.2"\ntime = 0.9', 'name = "b"')
    found = devices()
    assert list(found) == ["a", "b", REFERENCE]
    assert ask("Device_getType", ctypes.c_int32, found["a"]) == DeviceType.GPU
    assert ask("Device_getVersion", ctypes.c_char_p, found["a"]) == b"1.2"
    levels = [ask("Device_getFeatureLevel", ctypes.c_int64, each) for each in found.values()]
    assert levels == [29, 1000008, 1000008]


def test_the_npu_takes_only_quantized_operations_with_constant_weights(phone, client):
    phone("npu")
    assert layer(client).compile(NPU).run()[0].tolist() == [[8]]
    floats = finished(client, Op.RELU, [tensor([-1.0, 2.0])], output(dims=[2]))
    for model, reason in (
        (layer(client, weights=tensor), "input 1 (weights) is not a constant"),
        (layer(client, dims=(0, 2)), "input 0 is declared as [?,2]; it takes only static shapes"),
        (floats, "input 0 is TENSOR_FLOAT32"),
    ):
        assert model.supported(NPU) == [False]
        error = refused(model.compile, NPU)
        assert error.code is Result.BAD_DATA
        assert reason in error.message
    assert floats.compile().run()[0].tolist() == [0, 2]


def test_a_driver_must_itself_have_what_the_runtime_would_fold(phone, client):
    phone('name = "d"\noperations = ["FULLY_CONNECTED"]\nconstant_weights = true')
    weights = temporary(dims=(1, 2))
    model = client.model()
    model.operation(Op.DEQUANTIZE, [constant(np.uint8([[3, 4]]), scale=1)], [weights])
    operands = [tensor([[1.0, 2.0]]), weights, constant([5.0]), 0]
    model.operation(Op.FULLY_CONNECTED, operands, [output(dims=(1, 1))]).finish()
    assert model.supported("d") == [False, False]
    assert model.compile().run()[0].tolist() == [[16]]


@pytest.mark.parametrize("operations", [["ADD"], ["ADD", "IF"]])
def test_a_driver_must_itself_have_control_flow(phone, client, operations):
    phone(f'name = "d"\noperations = {operations}')
    x = tensor([1.0])
    branch = finished(client, Op.ADD, [x, x, 0], output(dims=[1]))
    model = finished(client, Op.IF, [tensor([True]), branch, branch, x], output(dims=[1]))
    assert model.supported("d") == ["IF" in operations]
    assert model.compile().run()[0].tolist() == [2]


@pytest.mark.parametrize(
    ("key", "reason"),
    [
        ("level = 3", "it has feature level 3, and HARD_SWISH needs 4"),
        ("max_rank = 2", "input 0 has rank 3; it takes at most rank 2"),
        ("max_dimension = 3", "input 0 has shape [2,3,4]; it takes sizes up to 3"),
        ("max_elements = 23", "input 0 has 24 elements; it takes at most 23"),
        ('operations = ["anEuralNetworks_add"]', "it has no HARD_SWISH"),
        ("level = 4\nmax_rank = 3\nmax_dimension = 4\nmax_elements = 24", None),
    ],
)
def test_restrictions(phone, client, key, reason):
    phone(f'name = "d"\n{key}')
    model = finished(client, Op.HARD_SWISH, [tensor(np.ones((2, 3, 4)))], output(dims=(2, 3, 4)))
    assert model.supported("d") == [reason is None]
    if reason:
        assert reason in refused(model.compile, "d").message


def test_a_limit_that_only_an_execution_shows(phone, client):
    phone('name = "d"\nmax_elements = 3')
    small, large = (
        finished(client, Op.REDUCE_SUM, [x, constant([0]), True], output(dims=[1]))
        for x in (tensor(np.ones(size), dims=[0]) for size in (3, 4))
    )
    assert small.compile("d").run()[0].tolist() == [3]
    assert large.compile().run()[0].tolist() == [4]
    assert large.compile("d", REFERENCE).run()[0].tolist() == [4]
    error = refused(large.compile("d").run)
    assert error.code is Result.OP_FAILED
    assert "input 0 has 4 elements; it takes at most 3" in error.message


def telltale(name, effect, keys):
    return f'name = "{name}"\n{keys}\nfault = {{ operation = "ABS", effect = "{effect}" }}'


@pytest.mark.parametrize(
    ("first", "second", "preference", "expected"),
    [
        ("time = 0.5\npower = 0.1", "time = 0.2", Preference.FAST_SINGLE_ANSWER, 4),
        ("time = 0.5\npower = 0.1", "time = 0.2", Preference.LOW_POWER, 0),
        ("time = 0.5", "time = 0.5", Preference.SUSTAINED_SPEED, 0),
        ("time = 1", "time = 3", Preference.FAST_SINGLE_ANSWER, 8),
        ('time = 0.1\noperations = ["ADD"]', "time = 0.9", Preference.FAST_SINGLE_ANSWER, 4),
    ],
)
def test_the_cheapest_device_that_can_takes_an_operation(
    phone, client, first, second, preference, expected
):
    phone(telltale("a", "zeros", first), telltale("b", "halved", second))
    model = finished(client, Op.ABS, [tensor([-8.0])], output(dims=[1]))
    handle = client.create("Compilation_create", model.handle)
    call("Compilation_setPreference", handle, preference)
    call("Compilation_finish", handle)
    compilation = model.compile()
    compilation.handle = handle
    assert compilation.run()[0].tolist() == [expected]


def test_only_a_default_compilation_falls_back_when_a_driver_fails(phone, client):
    phone(telltale("a", "fails_to_compile", ""))
    model = finished(client, Op.ABS, [tensor([-8.0])], output(dims=[1]))
    assert model.compile().run()[0].tolist() == [8]
    assert refused(model.compile, "a").code is Result.OP_FAILED


@pytest.mark.parametrize(("effect", "spoilt"), [("shifted", [2, 1]), ("nan", [np.nan, 2])])
def test_a_fault_may_strike_one_operation_by_its_number(phone, client, effect, spoilt):
    phone(f'name = "d"\n[device.fault]\noperation = 1\neffect = "{effect}"')
    model, x = client.model(), tensor([-1.0, -2.0])
    for _ in range(2):
        model.operation(Op.ABS, [x], [output(dims=[2])])
    np.testing.assert_array_equal(model.finish().compile().run(), [[1, 2], spoilt])


NINES = np.full((1, 10000), 9.0)
IMAGE = np.full((1, 100, 100, 1), 9.0)
# The operation, its inputs, the output's shape, and the result in float32 and in float16.
IN_HALF = [
    (Op.ADD, [tensor([2048.0]), constant([1.0]), 0], [1], 2049, 2048),
    (Op.MUL, [tensor([1e-8]), constant([1e4]), 0], [1], 1e-4, 0),
    (Op.REDUCE_SUM, [tensor(NINES), constant([1]), False], [1], 90000, np.inf),
    (Op.MEAN, [tensor(NINES), constant([1]), 0], [1], 9, np.inf),
    (Op.AVERAGE_POOL_2D, [tensor(IMAGE), 2, 1, 1, 100, 100, 0], [1] * 4, 9, np.inf),
    (Op.L2_NORMALIZATION, [tensor([[300.0]])], [1, 1], 1, 0),
    (
        Op.FULLY_CONNECTED,  # The sum overflows on the way to a result that would fit.
        [tensor(NINES + 7), constant([np.repeat([1.0, -1], 5000)]), constant([5.0]), 0],
        [1, 1],
        5,
        np.inf,
    ),
]


@pytest.mark.parametrize("case", IN_HALF, ids=lambda case: case[0].name)
def test_the_gpu_computes_only_a_relaxed_model_in_float16(phone, client, case):
    phone("gpu")
    op, inputs, shape, exact, rounded = case
    for relaxed, expected in ((False, exact), (True, rounded)):
        (result,) = finished(client, op, inputs, output(dims=shape), relaxed).compile(GPU).run()
        assert result.item() == pytest.approx(expected, rel=1e-6)
    (result,) = finished(client, op, inputs, output(dims=shape), True).compile(REFERENCE).run()
    assert result.item() == pytest.approx(exact, rel=1e-6)


def test_a_float16_sum_does_not_depend_on_what_wrote_its_input(phone, client):
    phone("gpu")
    values = np.random.default_rng(0).uniform(1, 2, (3000, 2))
    flipped, model = temporary(dims=(2, 3000)), client.model()
    model.operation(Op.TRANSPOSE, [tensor(values), constant([1, 0])], [flipped])
    for rows in (flipped, tensor(values.T)):
        model.operation(Op.REDUCE_SUM, [rows, constant([1]), False], [output(dims=[2])])
    call("Model_relaxComputationFloat32toFloat16", model.handle, True)
    np.testing.assert_array_equal(*model.finish().compile(GPU).run())


def test_relaxing_leaves_quantized_sums_exact(phone, client):
    phone("gpu")
    row = np.full((1, 300), 255, np.uint8)
    operands = [tensor(row, scale=1), constant(row, scale=1), constant([-19507400], scale=1), 0]
    model = finished(client, Op.FULLY_CONNECTED, operands, output(U8, (1, 1), scale=2), True)
    assert model.compile(GPU).run()[0].tolist() == [[50]]


@pytest.mark.parametrize(
    ("table", "problem"),
    [
        ("", "the key device[0].name is missing"),
        ('name = "nnapi-reference"', "device[0].name is 'nnapi-reference'; it must be a name that"),
        ('name = "a\\u0000"', "it must be one line of text"),
        ('name = "a"\n[[device]]\nname = "a"', "device[1].name is 'a'"),
        ('name = "a"\nstatic_shape = true', "static_shape is unknown; did you mean static_shapes?"),
        ('name = "a"\ntype = "dsp"', "device[0].type is 'dsp', which is unknown; it must be unk"),
        ('name = "a"\nlevel = 0', "device[0].level is 0; it must be a level from 1 to 8"),
        ('name = "a"\noperations = ["ADD", "CONV2D"]', "operations[1] is 'CONV2D', which is"),
        ('name = "a"\noperations = "ADD"', "device[0].operations is 'ADD'; it must be a list"),
        ('name = "a"\ntypes = ["FLOAT32"]', "did you mean TENSOR_FLOAT32?"),
        ('name = "a"\nmax_rank = true', "device[0].max_rank is True; it must be a whole number"),
        ('name = "a"\ntime = nan', "device[0].time is nan; it must be a number above 0"),
        ('name = "a"\nconstant_weights = "yes"', "it must be true or false"),
        ('name = "a"\nfault = { operation = 1 }', "the key device[0].fault.effect is missing"),
        ('name = "a"\n[phone]', "the key phone is unknown"),
        ("name = a", "not valid TOML: Invalid value (at line 2, column 8)"),
    ],
)
def test_a_mistake_in_a_profile_is_reported_with_its_key(phone, client, table, problem):
    path = phone(table)
    for attempt in (client.model, devices):
        error = refused(attempt)
        assert error.code is Result.BAD_DATA
        assert problem in error.message
        assert str(path) in error.message


def test_a_profile_as_windows_saves_it(phone):
    text = '[[device]]\r\nname = "gpü"\r\n'
    phone("").write_text(text, "utf-8-sig")
    assert list(devices()) == ["gpü", REFERENCE]
    phone("").write_text(text, "utf-16")
    assert "not UTF-8" in refused(devices).message


@pytest.mark.parametrize("name", ["tpu", "/dev/zero", "."])
def test_an_unknown_phone_is_told_the_choices(monkeypatch, name):
    monkeypatch.setenv("NNAPI_PY_PHONE", name)
    assert "it must be gpu, npu or a TOML file" in refused(devices).message
