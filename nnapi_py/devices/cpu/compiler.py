"""From a partition to an image: optimise the units, lower them in order, and assemble."""

from nnapi_py.devices.cpu.assembly import assemble
from nnapi_py.devices.cpu.image import Image, ImageBuilder
from nnapi_py.devices.cpu.joining import join_steps
from nnapi_py.devices.cpu.lowering import RULES
from nnapi_py.devices.cpu.lowering.values import Values
from nnapi_py.devices.cpu.passes import optimize
from nnapi_py.devices.cpu.program import Program
from nnapi_py.devices.cpu.target import Target
from nnapi_py.devices.cpu.units import Unit
from nnapi_py.devices.interface import Control, Partition
from nnapi_py.devices.weights import WeightStore


def compile_image(
    partition: Partition, target: Target, weights: WeightStore, control: Control
) -> Image:
    """The target need not be this machine: nothing is run, and no kernel is looked up."""
    return assemble(lower_partition(partition, target, weights, control))


def lower_partition(
    partition: Partition, target: Target, weights: WeightStore, control: Control
) -> Program:
    constants = [t.value for node in partition.nodes for t in node.inputs if t.value is not None]
    to_pack = sum(value.nbytes for value in constants if value.size > 1 and weights.is_new(value))
    program = Program(target, weights, ImageBuilder(), to_pack)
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
