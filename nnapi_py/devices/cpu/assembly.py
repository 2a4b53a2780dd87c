"""Turns a program into the records of an image: places its tensors, and divides up its steps."""

import math
from collections.abc import Sequence
from typing import Any

from nnapi_py.devices import interface
from nnapi_py.devices.cpu import arena
from nnapi_py.devices.cpu.image import Image
from nnapi_py.devices.cpu.program import Program, Step
from nnapi_py.devices.cpu.views import CACHE_LINE, View, aligned
from nnapi_py_native.cpu import ffi, lib

# Between cores that share no cache, each step costs microseconds in signals and in moving results.
# A plan of short steps therefore stays on one thread. In other plans even short steps are shared,
# so that each thread goes on with what is in its cache.
_LEAST_MEAN_STEP_CYCLES = 25_000
_WAKING_COST_IN_STEPS = 3
_PLAN_CYCLES_PER_THREAD = 50_000
_STEP_CYCLES_PER_THREAD = 400
# A long share is cut into pieces, which a thread that is ahead can take over.
_PIECE_CYCLES = 30_000
_MOST_PIECES = 8
_SLICE_CYCLES = 3_000_000  # Each thread's work between two looks at a deadline.


def assemble(program: Program) -> Image:
    steps, target = program.steps, program.target
    threads = min(target.threads, _useful_threads(steps))
    arena.work_in_place(steps)
    tensor_bytes = arena.place(arena.lifetimes(steps), by_pitch=threads > 1)
    c_steps = ffi.new("struct step[]", [_c_step(program, step, threads) for step in steps])
    fields = {
        "step_count": len(steps),
        "steps": program.image.record(c_steps),
        "threads": max((step.threads for step in c_steps), default=1),
        "thread_limit": target.threads,
        "brief": sum(step.work.cycles for step in steps) < _PLAN_CYCLES_PER_THREAD,
        "tensor_bytes": tensor_bytes,
        "scratch_bytes": aligned(max((s.work.scratch for s in steps), default=0)) + CACHE_LINE,
    }
    labels = [interface.Step(_label(step), step.covers) for step in steps]
    return program.image.finish(program.image.record(ffi.new("struct plan *", fields)), labels)


def _label(step: Step) -> str:
    return step.kernel.label or step.kernel.name.replace("_", " ")


def _useful_threads(steps: Sequence[Step]) -> int:
    cycles = sum(step.work.cycles for step in steps)
    if cycles < _LEAST_MEAN_STEP_CYCLES * (len(steps) + _WAKING_COST_IN_STEPS):
        return 1
    return int(cycles / _PLAN_CYCLES_PER_THREAD)


def _c_step(program: Program, step: Step, threads: int) -> dict[str, Any]:
    tasks, cycles, _ = step.work
    threads = max(1, min(threads, tasks, int(cycles / _STEP_CYCLES_PER_THREAD)))
    pieces = min(_MOST_PIECES, tasks // threads, int(cycles / threads / _PIECE_CYCLES))
    return {
        "kernel": program.image.kernel(step.kernel.name),
        "tasks": tasks,
        "threads": threads,
        "pieces": max(1, pieces),
        "slice": min(tasks, threads * math.ceil(tasks * _SLICE_CYCLES / max(cycles, 1))),
        "parameters": program.image.record(step.parameters),
        "message": program.image.text(step.failure) if step.failure else ffi.NULL,
        **{name: _operand(program, view) for name, view in step.operands.items()},
    }


def _operand(program: Program, view: View) -> dict[str, Any]:
    storage, offset = view.storage, view.offset
    if storage.base == lib.BASE_CONSTANT:
        return {"constant": program.pointer(view)}
    while storage.parent:
        storage, offset = storage.parent, offset + storage.offset
    return {"base": storage.base, "offset": offset + storage.offset}
