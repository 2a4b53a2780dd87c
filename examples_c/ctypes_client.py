"""The C API from Python, through ctypes: a softmax, and a refusal that explains itself."""

from ctypes import byref, c_float, c_uint32, c_void_p, sizeof

from nnapi_py import native
from nnapi_py.native import ANeuralNetworksOperandType, lib

LOGITS, BETA, PROBABILITIES = range(3)  # Operands are numbered in the order of their adding.


def check(result: int) -> None:
    if result != native.ANEURALNETWORKS_NO_ERROR:
        raise RuntimeError(lib.nnapi_py_last_error().decode())


def build_model() -> c_void_p:
    row = ANeuralNetworksOperandType(native.ANEURALNETWORKS_TENSOR_FLOAT32, 1, (c_uint32 * 1)(3))
    scalar = ANeuralNetworksOperandType(native.ANEURALNETWORKS_FLOAT32)
    model, beta = c_void_p(), c_float(1)
    check(lib.ANeuralNetworksModel_create(byref(model)))
    for operand in (row, scalar, row):
        check(lib.ANeuralNetworksModel_addOperand(model, operand))
    check(lib.ANeuralNetworksModel_setOperandValue(model, BETA, byref(beta), sizeof(beta)))

    softmax, arguments = native.ANEURALNETWORKS_SOFTMAX, (c_uint32 * 2)(LOGITS, BETA)
    inputs, outputs = (c_uint32 * 1)(LOGITS), (c_uint32 * 1)(PROBABILITIES)
    check(lib.ANeuralNetworksModel_addOperation(model, softmax, 2, arguments, 1, outputs))
    check(lib.ANeuralNetworksModel_identifyInputsAndOutputs(model, 1, inputs, 1, outputs))
    check(lib.ANeuralNetworksModel_finish(model))
    return model


def run(compilation: c_void_p, values: list[float]) -> list[float]:
    logits, result = (c_float * len(values))(*values), (c_float * 3)()
    execution = c_void_p()
    check(lib.ANeuralNetworksExecution_create(compilation, byref(execution)))
    try:
        check(lib.ANeuralNetworksExecution_setInput(execution, 0, None, logits, sizeof(logits)))
        check(lib.ANeuralNetworksExecution_setOutput(execution, 0, None, result, sizeof(result)))
        check(lib.ANeuralNetworksExecution_compute(execution))
    finally:
        lib.ANeuralNetworksExecution_free(execution)
    return list(result)


def main() -> None:
    model, compilation = build_model(), c_void_p()
    check(lib.ANeuralNetworksCompilation_create(model, byref(compilation)))
    check(lib.ANeuralNetworksCompilation_finish(compilation))

    print("softmax of 1 2 3:", *(f"{each:.3f}" for each in run(compilation, [1, 2, 3])))
    try:
        run(compilation, [1, 2])
    except RuntimeError as error:
        print("two values are refused:", error)

    lib.ANeuralNetworksCompilation_free(compilation)
    lib.ANeuralNetworksModel_free(model)


if __name__ == "__main__":
    main()
