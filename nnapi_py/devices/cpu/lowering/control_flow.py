"""IF and WHILE. Each model that they refer to is a plan of its own, which the step runs.

Such a plan sees dense inputs and outputs, just as if a caller had given them. Its tensors lie in a
part of the outer plan's arena.
"""

from collections.abc import Sequence
from typing import Any

from nnapi_py.devices.cpu.image import POINTER_BYTES
from nnapi_py.devices.cpu.lowering.rules import lowers_movement
from nnapi_py.devices.cpu.lowering.values import Values
from nnapi_py.devices.cpu.program import Kernel, Program, Routine, Work
from nnapi_py.devices.cpu.steps.copying import copy
from nnapi_py.devices.cpu.units import Unit
from nnapi_py.devices.cpu.views import BYTE, View
from nnapi_py.ir.enums import Op
from nnapi_py.operations.signature import BOOLS
from nnapi_py_native.cpu import ffi, lib

IF = Kernel("if", "struct branch", exact=True, label="IF", action=lib.ACTION_IF)
WHILE = Kernel("while", "struct loop", exact=True, label="WHILE", action=lib.ACTION_WHILE)

# Reading the clock takes as long as a short round, so a loop does it only after this much work.
_CYCLES_PER_LOOK = 100_000
_LEAST_ROUND_CYCLES = 200


@lowers_movement(Op.IF, BOOLS)
def branch(values: Values, unit: Unit) -> list[View]:
    program = values.program
    first, second = routines = [program.compile_model(model, 0) for model in unit.params]
    inputs = [values.as_given(tensor) for tensor in unit.args["values"] or ()]
    results = [program.plain(tensor.shape, tensor.dtype) for tensor in unit.outputs]
    fields = {
        "then_plan": first.plan,
        "else_plan": second.plan,
        "buffers": len(inputs) + len(results),
    }
    condition = values.as_given(unit.args["condition"])
    _emit(program, unit, IF, fields, routines, condition, [*inputs, *results])
    return [values.held(result) for result in results]


@lowers_movement(Op.WHILE, BOOLS)
def loop(values: Values, unit: Unit) -> list[View]:
    """A value that the body replaces takes turns between two buffers, so a round copies nothing."""
    program, (condition_model, body_model) = values.program, unit.params
    inputs = [values.as_given(tensor) for tensor in unit.args["values"]]
    results = [program.plain(tensor.shape, tensor.dtype) for tensor in body_model.outputs]
    condition = program.compile_model(condition_model, 0)
    body = program.compile_model(body_model, len(results))
    spares = [program.like(result) for result in results]
    for position in body.updated_in_place:
        copy(program, inputs[position], results[position])
        inputs[position] = spares[position] = results[position]
    carried = [(result.storage.size, result.dtype.kind == "b") for result in results]
    cycles = condition.cycles + body.cycles + _LEAST_ROUND_CYCLES
    fields = {
        "condition": condition.plan,
        "body": body.plan,
        "inputs": len(inputs),
        "outputs": len(results),
        "carried": program.image.record(ffi.new("struct carried[]", carried)),
        "rounds_per_look": 1 if condition.loops or body.loops else 1 + _CYCLES_PER_LOOK // cycles,
    }
    verdict = program.plain((1,), BYTE)
    _emit(program, unit, WHILE, fields, [condition, body], verdict, [*inputs, *results, *spares])
    return [values.held(result) for result in results[: len(unit.outputs)]]


def _emit(
    program: Program,
    unit: Unit,
    kernel: Kernel,
    fields: dict[str, Any],
    routines: Sequence[Routine],
    condition: View,
    others: Sequence[View],
) -> None:
    operands = {
        "input": condition,
        "second": program.plain((len(others) * POINTER_BYTES,), BYTE),
        "third": program.plain((max(routine.tensor_bytes for routine in routines),), BYTE),
        **{f"other {position}": view for position, view in enumerate(others)},
    }
    work = Work(1, max(r.cycles for r in routines), max(r.scratch for r in routines))
    program.emit(kernel, fields, work, str(unit.node), **operands)
    program.steps[-1] = program.steps[-1]._replace(routines=routines)
