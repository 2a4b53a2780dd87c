"""From a partition to an image: optimise the units, lower them in order, and assemble."""

from nnapi_py.devices.cpu.assembly import assemble, image_of
from nnapi_py.devices.cpu.image import Image, ImageBuilder
from nnapi_py.devices.cpu.joining import join_steps
from nnapi_py.devices.cpu.lowering import RULES
from nnapi_py.devices.cpu.lowering.values import Values
from nnapi_py.devices.cpu.passes import optimize
from nnapi_py.devices.cpu.program import Program, Routine
from nnapi_py.devices.cpu.target import Target
from nnapi_py.devices.cpu.units import Unit
from nnapi_py.devices.cpu.updates import possible_updates, update_in_place
from nnapi_py.devices.interface import Control, Partition
from nnapi_py.devices.weights import WeightStore


def compile_image(
    partition: Partition, target: Target, weights: WeightStore, control: Control
) -> Image:
    """The target need not be this machine: nothing is run, and no kernel is looked up."""
    program = Compiler(target, weights, control).lower(partition)
    updates = possible_updates(program, len(partition.inputs))
    return image_of(program)._replace(updates=updates)


class Compiler:
    """Makes the plans of one image: a partition's, and one for each model that it refers to."""

    def __init__(self, target: Target, weights: WeightStore, control: Control) -> None:
        self._target, self._weights, self._control = target, weights, control
        self._image = ImageBuilder()
        self._routines: dict[tuple[int, int], Routine] = {}

    def lower(self, partition: Partition) -> Program:
        constants = [t.value for n in partition.nodes for t in n.inputs if t.value is not None]
        to_pack = sum(
            c.nbytes for c in constants if c.size > 1 and self._weights.is_new(c, "compiler")
        )
        program = Program(self._target, self._weights, self._image, self._routine, to_pack)
        _lower_units(program, partition, self._control)
        return program

    def _routine(self, model: Partition, carried: int) -> Routine:
        key = (id(model), carried)
        if key not in self._routines:
            program = self.lower(model)
            updated = update_in_place(program, len(model.inputs), carried)
            self._routines[key] = assemble(program)._replace(updated_in_place=updated)
        return self._routines[key]


def _lower_units(program: Program, partition: Partition, control: Control) -> None:
    values = Values(program, partition.inputs)
    units = [Unit.of(node) for node in partition.nodes]
    units = optimize(units, {tensor.index for tensor in partition.outputs})
    read = {index for unit in units for index in unit.reads}
    for unit in units:
        control.check_deadline()
        program.covers = unit.covers
        rule = RULES[unit.op][unit.node.wiring.form.t]
        result = rule.lower(values, unit)
        views = result if isinstance(result, list) else [result]
        for position, tensor in enumerate(unit.outputs):
            if rule.computes and tensor.index in read:  # Delivery rounds the others.
                views[position] = values.rounded(views[position], tensor)
        values.define(unit, views)
    program.covers = ()
    for tensor in partition.outputs:
        values.deliver(tensor)
    join_steps(program)
