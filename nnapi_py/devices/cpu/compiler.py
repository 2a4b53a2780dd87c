"""From a partition to a program: optimise the units, then lower them in order."""

from nnapi_py.devices.cpu.joining import join_steps
from nnapi_py.devices.cpu.lowering import RULES
from nnapi_py.devices.cpu.lowering.values import Values
from nnapi_py.devices.cpu.passes import optimize
from nnapi_py.devices.cpu.program import Program
from nnapi_py.devices.cpu.target import Target
from nnapi_py.devices.cpu.units import Unit
from nnapi_py.devices.interface import Control, Partition


def compile_partition(partition: Partition, target: Target, control: Control) -> Program:
    constants = {
        t.index: t.value.nbytes for n in partition.nodes for t in n.inputs if t.value is not None
    }
    program = Program(target, sum(constants.values()))
    values = Values(program, partition.inputs)
    units = [Unit.of(node) for node in partition.nodes]
    for unit in optimize(units, {tensor.index for tensor in partition.outputs}):
        control.check_deadline()
        program.covers = unit.covers
        result = RULES[unit.op].lower(values, unit)
        values.define(unit, result if isinstance(result, list) else [result])
    program.covers = ()
    for tensor in partition.outputs:
        values.deliver(tensor)
    join_steps(program)
    return program
