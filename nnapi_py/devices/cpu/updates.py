"""Lets a loop's body change a part of a value, without copying the rest in every round."""

from nnapi_py.devices.cpu.program import Program
from nnapi_py.devices.cpu.steps.copying import COPY
from nnapi_py_native.cpu import lib


def update_in_place(program: Program, inputs: int, carried: int) -> list[int]:
    """Drop each copy from a carried input to its own output. The two must then be one buffer.

    Such a copy must be the last step to read the input, and the first to touch the output.
    """
    first: dict[int, int] = {}
    last: dict[int, int] = {}
    for index, step in enumerate(program.steps):
        for view in step.operands.values():
            first.setdefault(view.storage.root.base, index)
            last[view.storage.root.base] = index
    copies = {}
    for position in range(carried):
        before = lib.BASE_CALLER + position
        index = last.get(before, -1)
        if index == first.get(before + inputs):
            step = program.steps[index]
            ends = step.operands
            if (
                step.kernel is COPY
                and ends["input"].has_layout_of(ends["output"])
                and not ends["output"].storage.parent
            ):
                copies[index] = position
    program.steps = [step for index, step in enumerate(program.steps) if index not in copies]
    return list(copies.values())
