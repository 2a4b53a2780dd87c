"""What the tests of operations share: operands in every type, and checks of mistakes."""

import numpy as np

from capi_tests.harness import output, refusal, run, tensor
from nnapi_py.ir.enums import Result, Type

F32, F16, I32 = Type.TENSOR_FLOAT32, Type.TENSOR_FLOAT16, Type.TENSOR_INT32
U8, I8, BOOL8 = Type.TENSOR_QUANT8_ASYMM, Type.TENSOR_QUANT8_ASYMM_SIGNED, Type.TENSOR_BOOL8
REALS = (F32, F16, U8, I8)
NUMBERS = (*REALS, I32)


def quantization(code):
    return {"scale": 0.5, "zero_point": 3} if code in (U8, I8) else {}


def typed(values, code):
    return tensor(values, code, **quantization(code))


def like(code):
    return output(code, **quantization(code))


def counting(*shape):
    """1, 2, 3 and so on, in this shape."""
    return np.arange(1, np.prod(shape) + 1).reshape(shape)


def floats(*shape):
    return tensor(counting(*shape), F32)


def check_moves(op, values, parameters, expected, types=REALS):
    for code in types:
        result = run(op, [typed(values, code), *parameters], like(code))
        assert result.tolist() == np.asarray(expected).tolist(), code.name


def failure(op, inputs, outputs=None):
    """The message of a mistake that Android lets through to compute."""
    error = refusal(op, inputs, outputs or output())
    assert (error.call, error.code) == ("Execution_compute", Result.OP_FAILED), error
    return error.message


def rejection(op, inputs, outputs=None):
    """The message of a mistake that addOperation refuses."""
    error = refusal(op, inputs, outputs or output())
    assert (error.call, error.code) == ("Model_addOperation", Result.BAD_DATA), error
    return error.message


def assert_fails(op, inputs, outputs, *phrases):
    message = failure(op, inputs, outputs)
    for phrase in (op.name, *phrases):
        assert phrase in message
