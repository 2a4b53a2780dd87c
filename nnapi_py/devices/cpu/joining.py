"""Joins neighbouring steps, where nothing else uses the tensor between them."""

from collections import Counter

from nnapi_py.devices.cpu.program import Program
from nnapi_py.devices.cpu.steps.epilogues import with_epilogue
from nnapi_py.devices.cpu.steps.expansion import as_expansion


def join_steps(program: Program) -> None:
    for join in (with_epilogue, as_expansion):
        steps = program.steps
        uses = Counter(view.storage.root for step in steps for view in step.operands.values())
        program.steps = joined = steps[:1]
        for step in steps[1:]:
            between = joined[-1].operands.get("output")
            read = step.operands.get("input")
            private = (
                between
                and read
                and between.storage is read.storage
                and read.storage.in_arena
                and uses[read.storage] == 2
            )
            if private and (both := join(program, joined[-1], step)):
                joined[-1] = both
            else:
                joined.append(step)
