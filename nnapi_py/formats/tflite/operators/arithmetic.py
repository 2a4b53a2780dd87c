"""Operators on two or more tensors, element by element."""

import functools

from nnapi_py.builder import Value
from nnapi_py.formats.tflite.call import Call, converts
from nnapi_py.formats.tflite.records import Unsupported
from nnapi_py.ir.enums import Op
from nnapi_py.operations.signature import ALL_INTS

_SAME_NAME = """ATAN2 BITWISE_XOR EQUAL FLOOR_DIV FLOOR_MOD GREATER GREATER_EQUAL LESS LESS_EQUAL
    LOGICAL_AND LOGICAL_OR NOT_EQUAL POW PRELU RIGHT_SHIFT SQUARED_DIFFERENCE""".split()  # noqa: SIM905


@converts(*_SAME_NAME)
def _plain(call: Call) -> Value:
    return call.add(Op[call.name], call.input(0), call.input(1))


@converts("MAXIMUM", "MINIMUM", "STABLEHLO_MAXIMUM", "STABLEHLO_MINIMUM")
def _extreme(call: Call) -> Value:
    op = Op[call.name.removeprefix("STABLEHLO_")]
    return call.move(op, call.input(0), call.as_output(call.input(1)))


@converts("STABLEHLO_ADD", "STABLEHLO_MULTIPLY")
def _wrapping(call: Call) -> Value:
    return call.on_integers(Op.ADD if call.name.endswith("ADD") else Op.MUL, *call.inputs())


@converts("STABLEHLO_AND")
def _and(call: Call) -> Value:
    op = Op.LOGICAL_AND if call.input().dtype.kind == "b" else Op.BITWISE_AND
    return call.add(op, *call.inputs())


@converts("STABLEHLO_SHIFT_LEFT")
def _shift_left(call: Call) -> Value:
    return call.add(Op.LEFT_SHIFT, *call.inputs())


@converts("ADD", "SUB", "MUL", "DIV")
def _basic(call: Call) -> Value:
    op, (a, b) = Op[call.name], call.inputs()
    if a.type.code in ALL_INTS:
        return call.activate(call.add(Op.TRUNCATE_DIV if op is Op.DIV else op, a, b))
    if a.dtype.kind == "c" and call.option("fusedActivationFunction"):
        raise Unsupported("it has a fused activation, which complex numbers cannot take")
    if a.dtype != call.out().dtype:  # Such as the int16 product that leaves as int8.
        return call.finish(call.builder.add(op, call.real(0), call.real(1), call.fuse))
    return call.finish(call.add(op, a, b, call.fuse))


@converts("ADD_N")
def _add_n(call: Call) -> Value:
    return functools.reduce(functools.partial(call.add, Op.ADD), call.inputs())


@converts("SELECT", "SELECT_V2")
def _select(call: Call) -> Value:
    condition, first, second = call.input(0), *map(call.as_output, call.inputs()[1:])
    if call.name == "SELECT" and call.rank(0) == 1 < call.rank(1):
        # The older operator lines a vector up with the first axis, not the last.
        condition = call.builder.add(Op.RESHAPE, condition, [-1] + [1] * (call.rank(1) - 1))
    alike = condition.shape is not None and condition.shape == first.shape == second.shape
    op = Op.SELECT if alike else Op.SELECT_V2
    return call.builder.add(op, condition, first, second, out=call.out_like(first))
