import numpy as np
import pytest

from capi_tests.harness import (
    Operand,
    c_type,
    call,
    constant,
    output,
    refused,
    temporary,
    tensor,
    u32,
)
from capi_tests.runtime.samples import increment, relu
from nnapi_py.ir.dtypes import ELEMENTS
from nnapi_py.ir.enums import Op, Result, Type
from nnapi_py.ir.limits import MAX_RANK


@pytest.mark.parametrize(
    ("declared", "words"),
    [
        ((Type.TENSOR_QUANT8_ASYMM, (1,), 0.5, -128), "use TENSOR_QUANT8_ASYMM_SIGNED"),
        ((Type.TENSOR_QUANT8_ASYMM_SIGNED, (1,), 0.5, 128), "-128 to 127. For unsigned"),
        ((Type.TENSOR_QUANT16_ASYMM, (1,), 0.5, 65536), "0 to 65535"),
        ((Type.TENSOR_QUANT16_SYMM, (1,), 0.5, 1), "zero point 1; it must be 0"),
        ((Type.TENSOR_QUANT8_ASYMM, (1,), 0.0, 0), "scale 0; it must be greater than 0"),
        ((Type.TENSOR_QUANT8_ASYMM, (1,), float("nan"), 0), "scale nan"),
        ((Type.TENSOR_FLOAT32, (1,), 1.0, 0), "not quantised"),
        ((Type.INT32, (2,)), "scalar type"),
        ((Type.TENSOR_FLOAT32, (1,) * (MAX_RANK + 1)), f"the limit is {MAX_RANK}"),
        ((Type.TENSOR_FLOAT32, (2**15, 2**15)), "4294967296 bytes"),
        ((77,), "the operand type is 77"),
    ],
)
def test_a_bad_operand_is_explained_and_takes_no_index(client, declared, words):
    model = client.model()
    error = refused(call, "Model_addOperand", model.handle, c_type(*declared))
    assert error.code is Result.BAD_DATA
    assert error.message.startswith("Model_addOperand: operand 0: ")
    assert words in error.message
    model.operation(Op.NEG, [tensor([2.0])], [output()])
    assert model.finish().compile().run()[0].tolist() == [-2]


@pytest.mark.parametrize("code", [c for c in Type if c < Type.MODEL])
def test_a_constant_of_any_type_takes_exactly_its_size(client, code):
    element, model = ELEMENTS[code], client.model()
    scale = 1.0 if element.quantization.name in ("SYMMETRIC", "ASYMMETRIC") else 0.0
    index = model.add(Operand(code, (3,) if element.is_tensor else (), scale))
    size, data = element.size * (3 if element.is_tensor else 1), client.address(np.zeros(16))
    error = refused(call, "Model_setOperandValue", model.handle, index, data, size + 1)
    assert f"takes exactly {size}" in error.message
    call("Model_setOperandValue", model.handle, index, data, size)


@pytest.mark.parametrize(("scale", "zero_point"), [(-1.0, 0), (1.0, 100)])
def test_the_quantisation_of_int32_is_checked_only_at_finish(client, scale, zero_point):
    values = tensor([1], scale=scale, zero_point=zero_point)
    error = refused(client.model().operation(Op.CAST, [values], [output()]).finish)
    assert (error.call, error.code) == ("Model_finish", Result.BAD_DATA)
    assert "operand 0: TENSOR_INT32 has" in error.message


def test_a_tensor_constant_of_rank_0_is_told_to_use_shape_1(client):
    error = refused(client.model().add, constant(1.0))
    assert (error.call, error.code) == ("Model_setOperandValue", Result.BAD_DATA)
    assert "shape [1]" in error.message


def test_small_values_are_copied_at_once_and_large_ones_by_the_compilation(client):
    small, large = constant(np.ones(32)), constant(np.ones((2, 32)))
    middle, model = temporary(), client.model()
    model.operation(Op.POW, [tensor(np.full((2, 32), 3.0)), small], [middle])
    small.value[:] = 9
    compilation = model.operation(Op.POW, [middle, large], [output()]).finish().compile()
    large.value[:] = 9
    assert (compilation.run()[0] == 3).all()


@pytest.mark.parametrize(
    ("inputs", "outputs", "words"),
    [
        ([0, 1], [3], "input 1 is operand 1, which is already a constant"),
        ([0], [0], "output 0 is operand 0, which is already a model input"),
        ([0], [3, 3], "output 1 is operand 3, which is already a model output"),
        ([9], [3], "input 0 is operand 9, but in the model its operands are 0 to 3"),
    ],
)
def test_identify_refuses_and_changes_nothing(client, inputs, outputs, words):
    model = client.model().operation(Op.ADD, [tensor([1.0]), constant([2.0]), 0], [output()])
    error = refused(model.identify, inputs, outputs)
    assert error.code is Result.BAD_DATA
    assert words in error.message
    assert model.finish().compile().run()[0].tolist() == [3]


def wired(client, *edges):
    operands = [tensor([1.0]), output(), temporary(), temporary()]
    model = client.model()
    for operand in operands[: 1 + max(map(max, edges))]:
        model.add(operand)
    for source, target in edges:
        model.operation(Op.NEG, [operands[source]], [operands[target]])
    return model


@pytest.mark.parametrize(
    ("edges", "words"),
    [
        ([(2, 1)], "operation 0 (NEG): input 0 is operand 2, a temporary that nothing writes"),
        (
            [(0, 1), (0, 3)],
            "operand 2 (TENSOR_FLOAT32 of unknown rank) is a temporary that nothing",
        ),
        ([(0, 2)], "model output 0 is operand 1, which nothing writes"),
        ([(0, 1), (0, 1)], "which operation 0 writes too"),
        ([(0, 1), (1, 0)], "operand 0, which is a model input"),
        ([(3, 1), (2, 3), (3, 2)], "operation 1 (NEG) depends on its own output"),
    ],
)
def test_finish_refuses_bad_wiring_for_good(client, edges, words):
    model = wired(client, *edges)
    error = refused(model.finish)
    assert (error.call, error.code) == ("Model_finish", Result.BAD_DATA)
    assert words in error.message
    assert refused(call, "Model_finish", model.handle).code is Result.BAD_STATE
    assert refused(model.compile).code is Result.BAD_STATE


def test_operations_may_be_added_in_any_order(client):
    assert wired(client, (3, 1), (2, 3), (0, 2)).finish().compile().run()[0].tolist() == [-1]


def test_an_input_that_is_then_given_a_value_is_refused_at_finish(client):
    model = relu(client)
    model.identify([0], [1])
    call("Model_setOperandValue", model.handle, 0, client.address(np.zeros(3)), 24)
    assert "then made a constant" in refused(call, "Model_finish", model.handle).message


def test_a_finished_model_cannot_change(client):
    model = increment(client)
    for name, *args in (
        ("Model_addOperand", c_type(Type.INT32)),
        ("Model_setOperandValue", 0, None, 0),
        ("Model_addOperation", Op.NEG, 1, u32([0]), 1, u32([3])),
        ("Model_relaxComputationFloat32toFloat16", True),
    ):
        assert refused(call, name, model.handle, *args).code is Result.BAD_STATE


def test_finish_warns_of_what_compute_will_refuse(client, capfd):
    model = client.model().operation(Op.NEG, [tensor([1.0, 2.0])], [output(dims=[3])]).finish()
    problem = "operation 0 (NEG): output 0 is declared as [3], but the operation gives [2]"
    assert capfd.readouterr() == (
        "",
        f"nnapi-py: warning: Model_finish: {problem}; compute will give OP_FAILED\n",
    )
    error = refused(model.compile().run)
    assert (error.code, error.message) == (Result.OP_FAILED, f"Execution_compute: {problem}")
    assert capfd.readouterr() == ("", f"nnapi-py: {error.message}\n")


def test_wrong_counts_list_what_is_expected(client):
    error = refused(client.model().operation, Op.ADD, [tensor([1.0])], [output()])
    assert "operation 0 (ADD): it has 1 input; it must have 3 (input, other, activation)" in str(
        error
    )


def test_no_device_runs_the_oem_operation(client):
    model = client.model().operation(Op.OEM_OPERATION, [tensor([1.0])], [output()]).finish()
    error = refused(model.compile)
    assert (error.call, error.code) == ("Compilation_finish", Result.BAD_DATA)
