"""Joins neighbouring steps, where nothing else uses the tensor between them."""

from collections import Counter

from nnapi_py.devices.cpu.program import Program
from nnapi_py.devices.cpu.steps.epilogues import with_epilogue
from nnapi_py.devices.cpu.steps.expansion import as_expansion


def join_steps(program: Program) -> None:
    for join in (with_epilogue, as_expansion):
        instructions = program.instructions
        uses = Counter(
            view.storage.root for step in instructions for view in step.operands.values()
        )
        program.instructions = joined = instructions[:1]
        for step in instructions[1:]:
            between = joined[-1].operands["output"].storage
            private = (
                between is step.operands["input"].storage
                and between.in_arena
                and uses[between] == 2
            )
            if private and (both := join(program, joined[-1], step)):
                joined[-1] = both
            else:
                joined.append(step)
