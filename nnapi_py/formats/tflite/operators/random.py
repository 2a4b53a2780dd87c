"""Operators that draw random numbers."""

from typing import Any

import numpy as np

from nnapi_py.builder import Value, constant, tensor_type
from nnapi_py.formats.tflite.call import Call, converts
from nnapi_py.formats.tflite.records import Unsupported
from nnapi_py.formats.tflite.variables import is_seeded, random_state_name, seeds_of
from nnapi_py.ir.enums import Op

_INT64 = tensor_type(np.int64, plain=True)
_THREEFRY = 2  # The schema's other algorithms are Philox.


def _draw(call: Call, op: Op, *operands: Any) -> Value:
    """With a seed, each call goes on from where the one before stopped."""
    call.options_read.update(("seed", "seed2"))
    seeds = constant(seeds_of(call.operator), _INT64)
    if not is_seeded(call.operator):
        return call.builder.add_all(op, *operands, seeds, constant(0, _INT64))[0]
    origin, graph = call.builder.origin, call.scope.graph
    assert origin is not None
    name = random_state_name(origin.subgraph, origin.operator)
    drawn, graph.assigned[name] = call.builder.add_all(op, *operands, seeds, graph.variable(name))
    return drawn


@converts("RANDOM_UNIFORM", "RANDOM_STANDARD_NORMAL")
def _numbers(call: Call) -> Value:
    return _draw(call, Op.RANDOM_NUMBERS, call.indices(0), call.name != "RANDOM_UNIFORM")


@converts("MULTINOMIAL")
def _multinomial(call: Call) -> Value:
    logits, samples = call.real(), call.scalar(call.indices(1))
    if is_seeded(call.operator):
        return _draw(call, Op.RANDOM_CLASSES, logits, samples)
    return call.builder.add(Op.RANDOM_MULTINOMIAL, logits, samples, [0, 0])


@converts("STABLEHLO_RNG_BIT_GENERATOR")
def _bits(call: Call) -> list[Value]:
    if not 0 <= (algorithm := call.option("algorithm")) <= _THREEFRY:
        raise Unsupported(f"its algorithm, number {algorithm}, is not supported")
    operands = call.input(), np.array(call.target(1).shape, np.int32), algorithm == _THREEFRY
    return call.builder.add_all(Op.RANDOM_BITS, *operands, out=[call.out(0), call.out(1)])
