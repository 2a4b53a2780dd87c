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
    units = optimize(units, {tensor.index for tensor in partition.outputs})
    read = {index for unit in units for index in unit.reads}
    for unit in units:
        control.check_deadline()
        program.covers = unit.covers
        rule = RULES[unit.op]
        result = rule.lower(values, unit)
        views = result if isinstance(result, list) else [result]
        if rule.computes and unit.output.index in read:  # Delivery rounds the others.
            views[0] = values.rounded(views[0], unit.output)
        values.define(unit, views)
    program.covers = ()
    for tensor in partition.outputs:
        values.deliver(tensor)
    join_steps(program)
    return program
