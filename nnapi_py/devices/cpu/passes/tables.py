"""Turns any chain of elementwise operations from one quantised tensor to another into a table.

A byte has 256 values, so the reference's kernels can try them all now. That covers activations,
arithmetic with a scalar, x * LOGISTIC(x), and DEQUANTIZE followed by QUANTIZE.
"""

from collections.abc import Collection
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from nnapi_py.devices.cpu.passes.activations import CLAMPS
from nnapi_py.devices.cpu.steps.numbers import NO_CLAMP
from nnapi_py.devices.cpu.units import (
    Fused,
    Unit,
    all_values,
    as_table,
    fused_activation,
    has_byte_steps,
    unsigned_shift,
)
from nnapi_py.ir.dtypes import Array
from nnapi_py.ir.enums import Op
from nnapi_py.operations.tensor import Tensor

_ELEMENTWISE = frozenset(
    {
        *CLAMPS,
        *(Op.CLAMP, Op.ELU, Op.FLOOR, Op.LOG, Op.SIN, Op.COS, Op.SIGN),
        *(Op.LOGISTIC, Op.TANH, Op.HARD_SWISH, Op.PRELU, Op.QUANTIZE, Op.DEQUANTIZE, Op.CAST),
        *(Op.ADD, Op.SUB, Op.MUL, Op.DIV, Op.MAXIMUM, Op.MINIMUM),
        *(Op.ABS, Op.NEG, Op.EXP, Op.SQRT, Op.RSQRT, Op.GELU),
    }
)


class _Function(NamedTuple):
    """An operand's value for each value of a quantised one."""

    argument: Tensor
    values: Array
    covers: tuple[int, ...]


def tabulate(units: list[Unit], outputs: Collection[int]) -> list[Unit]:
    functions: dict[int, _Function] = {}
    result = []
    for unit in units:
        function = _as_function(unit, functions) if unit.op in _ELEMENTWISE else None
        if function:
            functions[unit.output.index] = function
        result.append(_lookup(unit, function) if function and has_byte_steps(unit.output) else unit)
    return result


def _as_function(unit: Unit, functions: dict[int, _Function]) -> _Function | None:
    inputs = {
        name: t for name, t in unit.args.items() if isinstance(t, Tensor) and name != "output"
    }
    known: dict[str, _Function] = {}
    for name, tensor in inputs.items():
        if tensor.value is None and tensor.index in functions:
            known[name] = functions[tensor.index]
        elif tensor.value is None and has_byte_steps(tensor):
            known[name] = _Function(tensor, all_values(tensor), ())
        elif tensor.value is None or tensor.size > 1:
            return None
    arguments = {function.argument.index: function.argument for function in known.values()}
    if len(arguments) != 1 or (argument := arguments.popitem()[1]).shape != unit.output.shape:
        return None
    samples = {
        name: tensor.holding(known[name].values if name in known else tensor.data.reshape(1))
        for name, tensor in inputs.items()
    }
    covers = {index for function in known.values() for index in function.covers}
    return _Function(argument, _evaluate(unit, samples), (*sorted(covers), *unit.covers))


def _evaluate(unit: Unit, samples: dict[str, Tensor]) -> Array:
    kernel, output = unit.node.wiring.form.definition.run, unit.output
    assert kernel
    with np.errstate(all="ignore"):
        values = output.store(np.asarray(kernel(unit.args | samples, unit.params)))
    if fused_activation(unit.args) is None or unit.clamp == NO_CLAMP:
        return values
    shift = unsigned_shift(output)  # The clamp holds any activation that was fused since.
    limited: Array = values.clip(unit.clamp.low - shift, unit.clamp.high - shift)
    return limited


def _lookup(unit: Unit, function: _Function) -> Unit:
    return replace(
        unit,
        op=Fused.LOOKUP,
        args={"input": function.argument},
        params=as_table(function.values, unit.output),
        reads=(function.argument.index,),
        covers=function.covers,
    )
