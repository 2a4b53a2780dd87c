"""onert's operations through the C ABI: on the reference, on nnapi-cpu, captured and legalised."""

import numpy as np
import pytest

from capi_tests.harness import (
    REFERENCE,
    Client,
    call,
    constant,
    omitted,
    output,
    refusal,
    refused,
    run,
    temporary,
    tensor,
    u32,
)
from nnapi_py.api.runner import Runner
from nnapi_py.formats.export.nnapi_form import nnapi_form
from nnapi_py.formats.loading import load
from nnapi_py.formats.model_file import ModelFile
from nnapi_py.ir.enums import Op, Result, Type

CPU = "nnapi-cpu"
# nnapi-cpu need not have the parts of these, so they run on the default devices.
MAY_LACK_PARTS = ("COS", "GATHER", "LOGICAL", "MATRIX", "ONE_HOT", "ROUND", "SELECT", "TOPK")
RANDOM = np.random.default_rng(0)


def floats(*shape):
    return RANDOM.normal(size=shape).astype(np.float32)


def text(characters):
    return constant(np.frombuffer(characters.encode(), np.uint8), scale=1.0)


def einsum(equation, *shapes):
    arrays = [floats(*shape) for shape in shapes]
    return Op.EINSUM_EX, [*map(tensor, arrays), text(equation)], np.einsum(equation, *arrays)


def batch_norm(training, layout):
    x, (gamma, beta, mean), variance = floats(2, 3, 4, 3), floats(3, 3), np.float32([1, 2, 3])
    inputs = [*map(constant, (gamma, beta, mean, variance)), training, text(layout), 0.5]
    if training:
        mean, variance, inputs[2] = x.mean((0, 1, 2)), x.var((0, 1, 2)), omitted()
    y = (x - mean) / np.sqrt(variance + 0.5) * gamma + beta
    order = (0, 3, 1, 2) if layout == "NCHW" else (0, 1, 2, 3)
    return Op.FUSED_BATCH_NORM_V3_EX, [tensor(x.transpose(order)), *inputs], y.transpose(order)


X, Y, ROW = floats(2, 3, 4), floats(2, 3, 4), floats(4)
SPREAD = np.kron(X.reshape(2, 3, 4, 1), np.ones((1, 2, 2, 1), np.float32))
CASES = [
    (Op.ABS_EX, [tensor(X)], abs(X)),
    (Op.ADDV2_EX, [tensor(X), tensor(ROW), 1], np.maximum(X + ROW, 0)),
    (Op.ARGMAX_EX, [tensor(X), constant([1])], X.argmax(1)),
    (Op.BATCH_MATMUL_EX, [tensor(X), tensor(Y), False, True], X @ Y.swapaxes(1, 2)),
    (Op.BATCH_MATMUL_EX, [tensor(X), tensor(Y[0]), 1, False], X.swapaxes(1, 2) @ Y[0]),
    (Op.BROADCAST_TO_EX, [tensor(ROW), constant([2, 4])], [ROW, ROW]),
    (Op.CAST_EX, [tensor(X * 9)], (X * 9).astype(np.int32)),
    (Op.COS_EX, [tensor(X)], np.cos(X)),
    einsum("abc,cde->abde", (2, 3, 4), (4, 1, 5)),
    einsum("...ij,...kj->...ki", (2, 1, 3, 4), (5, 2, 4)),
    einsum("ab,bc,cd", (2, 3), (3, 4), (4, 5)),
    einsum("abx,by->ba", (2, 3, 4), (3, 5)),
    einsum("i,i->", (5,), (5,)),
    einsum("abc->ca", (2, 3, 4)),
    (Op.EQUAL_EX, [tensor(X), tensor(X[0])], X[0] == X),
    (Op.EXP_EX, [tensor(X)], np.exp(X)),
    (Op.FILL_EX, [constant([2, 3]), tensor([1.5])], np.full((2, 3), 1.5)),
    batch_norm(True, "NHWC"),
    batch_norm(True, "NCHW"),
    batch_norm(False, "NCHW"),
    (Op.GATHER_EX, [tensor(X), tensor([2, 0]), 1], X[:, [2, 0]]),
    (Op.GATHER_EX, [tensor(X), 1, tensor([2, 0])], X[:, [2, 0]]),
    (Op.GREATER_EQUAL_EX, [tensor(X), tensor(Y)], X >= Y),
    (Op.LESS_EX, [tensor(X), tensor(Y)], X < Y),
    (Op.LOGICAL_AND_EX, [tensor(X > 0), tensor(Y > 0)], (X > 0) & (Y > 0)),
    (Op.LOGICAL_NOT_EX, [tensor(X > 0)], X <= 0),
    (Op.LOGICAL_OR_EX, [tensor(X > 0), tensor(Y > 0)], (X > 0) | (Y > 0)),
    (Op.MATRIX_BAND_PART_EX, [tensor(X), constant([1]), -1], np.triu(X, -1)),
    (Op.MATRIX_BAND_PART_EX, [tensor(X), 0, 2], np.tril(np.triu(X), 2)),
    (Op.NEG_EX, [tensor(X)], -X),
    (Op.NOT_EQUAL_EX, [tensor(X), tensor(X[0])], X[0] != X),
    (Op.ONE_HOT_EX, [tensor([1, 5]), 2, tensor([3.0]), constant([1.0])], [[1.0, 3], [1, 1]]),
    (Op.PACK_EX, [tensor(X), tensor(Y), 2, -1], np.stack([X, Y], -1)),
    (Op.PRELU_EX, [tensor(X), constant(ROW)], np.where(X < 0, X * ROW, X)),
    (Op.RANGE_EX, [constant([7]), constant([0]), constant([-3])], [7, 4, 1]),
    (Op.REDUCE_MAX_EX, [tensor(X), 1], X.max(1)),
    (Op.REDUCE_MIN_EX, [tensor(X), constant([0, 2]), True], X.min((0, 2), keepdims=True)),
    (Op.REDUCE_SUM_EX, [tensor(ROW), constant([0]), 0], ROW.sum()),
    (Op.REVERSE_EX, [tensor(X), constant([-1, 0])], X[::-1, :, ::-1]),
    (Op.ROUND_EX, [tensor([0.5, 1.5, -2.6])], [0.0, 2, -3]),
    (Op.RSQRT_EX, [tensor([4.0])], [0.5]),
    (Op.SELECT_V2_EX, [tensor(ROW > 0), tensor(X), tensor(Y[0])], np.where(ROW > 0, X, Y[0])),
    (Op.SHAPE_EX, [tensor(X)], [2, 3, 4]),
    (Op.SPLIT_EX, [tensor(X), 2, 2], (X[..., :2], X[..., 2:])),
    (Op.SPLIT_V_EX, [tensor(X), constant([1, -1]), constant([1]), 2], (X[:, :1], X[:, 1:])),
    (Op.SQRT_EX, [tensor([4.0])], [2.0]),
    (Op.SQUARED_DIFFERENCE_EX, [tensor(X), tensor(ROW)], (X - ROW) ** 2),
    # The numbers that onert draws.
    (Op.STATELESS_RANDOM_UNIFORM_EX, [constant([2]), constant([1, 1])], [0.09827709, 0.14063823]),
    (Op.TOPK_V2_EX, [tensor([1.0, 3, 2]), 2], ([3.0, 2], [1, 2])),
    (
        Op.TRANSPOSE_CONV_EX,
        [constant(SPREAD.shape), constant(np.ones((1, 2, 2, 1))), tensor(X[..., None]), 2, 2, 2],
        SPREAD,
    ),
    (Op.UNPACK_EX, [tensor(X), 2, -3], (X[0], X[1])),
    (Op.UNPACK_EX, [tensor([1, 2]), 2, 0], (1, 2)),
    (Op.ZEROS_LIKE_EX, [tensor(X)], X * 0),
]
EACH_CASE = pytest.mark.parametrize(
    ("op", "inputs", "expected"), CASES, ids=[case[0].name for case in CASES]
)


def results_of(expected):
    return [tensor(np.atleast_1d(a)) for a in (expected if type(expected) is tuple else [expected])]


def assert_results(arrays, expected):
    for array, wanted in zip(arrays, results_of(expected), strict=True):
        assert array.shape == wanted.dims
        np.testing.assert_allclose(array, wanted.value, rtol=1e-5, atol=1e-5)


def test_every_code_has_a_case():
    assert {case[0] for case in CASES} == {op for op in Op if op.is_onert}


@EACH_CASE
@pytest.mark.parametrize("device", [REFERENCE, CPU])
def test_results(op, inputs, expected, device):
    outputs = [output(result.code) for result in results_of(expected)]
    device = None if device == CPU and op.name.startswith(MAY_LACK_PARTS) else device
    assert_results(run(op, inputs, outputs, device), expected)


@EACH_CASE
def test_a_capture_runs_and_can_be_put_in_nnapis_terms(op, inputs, expected, tmp_path, monkeypatch):
    monkeypatch.setenv("NNAPI_PY_CAPTURE", str(tmp_path))
    run(op, inputs, [output(result.code) for result in results_of(expected)], None)
    monkeypatch.delenv("NNAPI_PY_CAPTURE")
    file = load(*tmp_path.iterdir())
    assert [operation.op for operation in file.graph.operations] == [op]
    legal = nnapi_form(file).graph
    assert legal.is_nnapi
    for form in (file, ModelFile.of(legal)):
        assert_results(Runner(form, None).run(file.recorded_inputs), expected)


def test_a_diagonal_runs_on_the_reference():
    op, inputs, expected = einsum("iij->ji", (3, 3, 2))
    assert_results([run(op, inputs, output(), None)], expected)


def test_equal_elements_come_in_their_own_order():
    outputs = [output(), output(Type.TENSOR_INT32)]
    assert run(Op.TOPK_V2_EX, [tensor([1.0, 1, 1]), 2], outputs)[1].tolist() == [0, 1]


def test_support_is_told_for_the_callers_operations():
    with Client() as client:
        model, middle = client.model(), temporary()
        model.operation(Op.SQUARED_DIFFERENCE_EX, [tensor(X), tensor(Y)], [middle])
        model.operation(Op.REVERSE_EX, [middle, tensor([0])], [output()])  # An axis from data.
        model.operation(Op.RELU, [middle], [output()])
        assert model.finish().supported(CPU) == [True, False, True]


def test_an_input_without_dimensions_is_one_number():
    with Client() as client:
        inputs = [tensor([number], dims=()) for number in (1.0, 2.0, 0.5)]
        model = client.model().operation(Op.RANGE_EX, inputs, [output()]).finish()
        execution = model.compile().execution().bind_outputs()
        for index, each in enumerate(inputs):
            call("Execution_setInput", execution.handle, index, None, each.value.ctypes.data, 4)
        call("Execution_compute", execution.handle)
        assert execution.results()[0].tolist() == [1.0, 1.5]


def test_declared_shapes_overrule_sizes_that_do_not_add_up(capfd):
    outputs = [output(dims=[1]), output(dims=[3])]
    parts = run(Op.SPLIT_V_EX, [tensor(ROW), constant([8, 8]), 0], outputs, CPU)
    assert_results(parts, (ROW[:1], ROW[1:]))
    assert "as in onert, the outputs have their declared sizes" in capfd.readouterr().err


@pytest.mark.parametrize("device", [REFERENCE, None])
def test_a_failure_on_any_device_names_the_callers_operand(device):
    error = refusal(Op.GATHER_EX, [tensor(X), tensor([3]), 1], output(), device)
    assert "operation 0 (GATHER_EX): input 1 (indices) holds 3" in error.message


@pytest.mark.parametrize(
    ("op", "inputs", "problem"),
    [
        (Op.PACK_EX, [tensor(X), tensor(Y), 3, 0], "input 2 (count) is 3; it must be the number"),
        (Op.PACK_EX, [tensor(X), 1, constant([0, 1])], "input 2 (axis) has 2 elements"),
        (Op.UNPACK_EX, [tensor(X), 2, 0], "input 1 (num_splits) is 2"),
        (Op.COS_EX, [tensor([1])], "input 0 has type TENSOR_INT32"),
        (Op.EINSUM_EX, [tensor(X), text("ab->a")], "'ab' does not fit the shape [2,3,4]"),
        (Op.EINSUM_EX, [tensor(X), text("abc->ad")], "distinct, known letters"),
        (Op.EINSUM_EX, [tensor(X), text("a-c")], "input 1 (equation) is 'a-c'"),
        (Op.EINSUM_EX, [tensor(X), tensor(ROW), text("abc,a")], "input 1 (values) has size 4"),
        (Op.SPLIT_V_EX, [tensor(ROW), constant([8]), 0], "input 1 (sizes) is [8]; it must total 4"),
    ],
)
def test_mistakes(op, inputs, problem):
    message = refusal(op, inputs, output()).message
    assert f"operation 0 ({op.name})" in message
    assert problem in message


@pytest.mark.parametrize(
    ("name", "code", "problem"),
    [
        ("Model_addOperation", Op.COS_EX, "call addOperationEx"),
        ("Model_addOperationEx", Op.ABS, "it must be 50000 (CAST_EX) to 50041"),
        ("Model_addOperationEx", Op.COS, "it must be 50000 (CAST_EX) to 50041"),
    ],
)
def test_each_function_takes_only_its_own_codes(name, code, problem):
    with Client() as client:
        model = client.model()
        ends = [u32([model.add(each)]) for each in (tensor(X), output())]
        error = refused(call, name, model.handle, code, 1, ends[0], 1, ends[1])
    assert error.code is Result.BAD_DATA
    assert problem in error.message


def test_a_refused_operation_is_captured(tmp_path, monkeypatch):
    monkeypatch.setenv("NNAPI_PY_CAPTURE", str(tmp_path))
    refusal(Op.COS_EX, [tensor([1])], output())
    file = load(*tmp_path.iterdir())
    assert str(file.refusal).startswith("Model_addOperationEx: operation 0 (COS_EX)")
    assert file.graph.operations[0].op is Op.COS_EX
