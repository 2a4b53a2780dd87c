import math

import numpy as np
import pytest

from capi_tests.harness import call, output, refused, run, tensor, u32
from capi_tests.operations.common import F16, F32, I8, U8
from nnapi_py.ir.enums import Op, Result

VALUES = [-1000, -2, 0, 0.5, 7]
RESULTS = {
    Op.RELU: [0, 0, 0, 0.5, 7],
    Op.RELU1: [-1, -1, 0, 0.5, 1],
    Op.RELU6: [0, 0, 0, 0.5, 6],
    Op.LOGISTIC: [0, 0.1192029, 0.5, 0.6224593, 0.9990889],
    Op.TANH: [-1, -0.9640276, 0, 0.4621172, 0.9999983],
    Op.HARD_SWISH: [0, -1 / 3, 0, 7 / 24, 7],
}


@pytest.mark.parametrize("op", RESULTS)
@pytest.mark.parametrize(("code", "tolerance"), [(F32, 1e-6), (F16, 1e-3)])
def test_floats(op, code, tolerance):
    result = run(op, [tensor(VALUES, code)], output(code))
    np.testing.assert_allclose(result, RESULTS[op], rtol=tolerance)


def test_elu():
    result = run(Op.ELU, [tensor([-1000, -math.log(2), 0, 1000]), 3.0], output())
    np.testing.assert_allclose(result, [-3, -1.5, 0, 1000], rtol=1e-6)


@pytest.mark.parametrize(("code", "shift"), [(U8, 0), (I8, -128)])
@pytest.mark.parametrize(
    ("op", "scale", "zero_point", "expected"),
    [
        (Op.RELU, 0.25, 128, [128, 128, 132, 255]),
        (Op.RELU1, 0.25, 128, [124, 128, 132, 132]),
        (Op.RELU6, 0.25, 128, [128, 128, 132, 152]),
        (Op.LOGISTIC, 1 / 256, 0, [31, 128, 187, 255]),
        (Op.TANH, 1 / 128, 128, [5, 128, 225, 255]),
        (Op.HARD_SWISH, 1 / 30, 20, [10, 20, 40, 255]),
    ],
)
def test_quantised(op, scale, zero_point, expected, code, shift):
    values = tensor(np.array([120, 128, 132, 255]) + shift, code, 0.25, 128 + shift)
    result = run(op, [values], output(code, (), scale, zero_point + shift))
    assert (result.astype(int) - shift).tolist() == expected


@pytest.mark.parametrize("op", RESULTS)
def test_a_short_output_still_tells_its_shape(client, op):
    values = tensor(np.ones((4, 3)), dims=(0, 3))
    model = client.model().operation(op, [values], [output(dims=(0, 3))])
    execution = model.finish().compile().execution().bind_inputs()
    call("Execution_setOutput", execution.handle, 0, None, client.address(np.zeros(3, "f4")), 12)
    error = refused(call, "Execution_compute", execution.handle)
    assert error.code is Result.OUTPUT_INSUFFICIENT_SIZE
    dims = u32([0, 0])
    error = refused(call, "Execution_getOutputOperandDimensions", execution.handle, 0, dims)
    assert (error.code, list(dims)) == (Result.OUTPUT_INSUFFICIENT_SIZE, [4, 3])
