"""Lets a plan change a part of a value, such as a row of a cache, without copying the rest.

Such a plan copies an input to an output, and then writes to some of it. If the two are one buffer,
the copy is not needed.
"""

from collections.abc import Iterator

from nnapi_py.devices.cpu.program import Program
from nnapi_py.devices.cpu.steps.copying import COPY
from nnapi_py_native.cpu import lib


def update_in_place(program: Program, inputs: int, carried: int) -> list[int]:
    """Drop each copy from a loop's carried input to its own output, which then share a buffer."""
    copies = {
        index: before
        for index, before, after in _whole_copies(program, inputs)
        if before == after < carried
    }
    program.steps = [step for index, step in enumerate(program.steps) if index not in copies]
    return list(copies.values())


def possible_updates(program: Program, inputs: int) -> list[tuple[int, int]]:
    """The inputs and outputs to which a caller may give one buffer. No later step can fail."""
    failing = [index for index, step in enumerate(program.steps) if step.failure]
    last = max(failing, default=-1)
    return [(one, other) for index, one, other in _whole_copies(program, inputs) if index > last]


def _whole_copies(program: Program, inputs: int) -> Iterator[tuple[int, int, int]]:
    """Each copy that is the last step to read an input and the first to touch an output.

    It gives the position of the step, of the input and of the output.
    """
    first: dict[int, int] = {}
    last: dict[int, int] = {}
    for index, step in enumerate(program.steps):
        for view in step.operands.values():
            first.setdefault(view.storage.root.base, index)
            last[view.storage.root.base] = index
    for position in range(inputs):
        index = last.get(lib.BASE_CALLER + position, -1)
        if index < 0 or program.steps[index].kernel is not COPY:
            continue
        source, target = (program.steps[index].operands[name] for name in ("input", "output"))
        base = target.storage.base
        if (
            base >= lib.BASE_CALLER + inputs
            and first[base] == index
            and source.has_layout_of(target)
            and source.storage.size == target.storage.size
        ):
            yield index, position, base - lib.BASE_CALLER - inputs
