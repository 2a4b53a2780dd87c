"""Turns a program into the records of an image: places its tensors, and divides up its steps."""

import math
from collections.abc import Sequence
from typing import Any

from nnapi_py.devices import interface
from nnapi_py.devices.cpu import arena
from nnapi_py.devices.cpu.image import Image
from nnapi_py.devices.cpu.program import Program, Routine, Step
from nnapi_py.devices.cpu.views import CACHE_LINE, View, aligned
from nnapi_py_native.cpu import ffi, lib

# Between cores that share no cache, each step costs microseconds in signals and in moving results.
# A plan of short steps therefore stays on one thread. In other plans even short steps are shared,
# so that each thread goes on with what is in its cache.
_LEAST_MEAN_STEP_CYCLES = 15_000
_WAKING_COST_IN_STEPS = 3
_PLAN_CYCLES_PER_THREAD = 50_000
_STEP_CYCLES_PER_THREAD = 400
# A long share is cut into pieces, which a thread that is ahead can take over.
_PIECE_CYCLES = 30_000
_MOST_PIECES = 8
_SLICE_CYCLES = 3_000_000  # Each thread's work between two looks at a deadline.


def image_of(program: Program) -> Image:
    labels = [interface.StepLabel(_label(step), step.covers) for step in program.steps]
    return program.image.finish(assemble(program).plan, labels)


def assemble(program: Program) -> Routine:
    steps, target = program.steps, program.target
    threads = min(target.threads, _useful_threads(steps))
    arena.work_in_place(steps)
    tensor_bytes = arena.place(arena.lifetimes(steps), by_pitch=threads > 1)
    c_steps = ffi.new("struct step[]", [_c_step(program, step, threads) for step in steps])
    inner = [routine for step in steps for routine in step.routines]
    threads = max((each.threads for each in (*c_steps, *inner)), default=1)
    scratch = max((step.work.scratch for step in steps), default=0)
    cycles = int(sum(step.work.cycles for step in steps))
    loops = any(r.loops for r in inner) or any(s.action == lib.ACTION_WHILE for s in c_steps)
    fields = {
        "step_count": len(steps),
        "steps": program.image.record(c_steps),
        "threads": threads,
        "thread_limit": target.threads,
        "brief": cycles < _PLAN_CYCLES_PER_THREAD and threads == 1 and not loops,
        "tensor_bytes": tensor_bytes,
        "scratch_bytes": aligned(scratch) + CACHE_LINE,
    }
    plan = program.image.record(ffi.new("struct plan *", fields))
    return Routine(plan, tensor_bytes, scratch, threads, cycles, loops)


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
    operands = {name: _operand(program, view) for name, view in step.operands.items()}
    others = [operands.pop(name) for name in step.operands if name.startswith("other ")]
    image = program.image
    return {
        "action": step.kernel.action,
        "kernel": ffi.NULL if step.routines else image.kernel(step.kernel.name),
        "tasks": tasks,
        "threads": threads,
        "pieces": max(1, pieces),
        "slice": min(tasks, threads * math.ceil(tasks * _SLICE_CYCLES / max(cycles, 1))),
        "parameters": image.record(step.parameters),
        "message": image.text(step.failure) if step.failure else ffi.NULL,
        "others": image.record(ffi.new("struct operand[]", others)) if others else ffi.NULL,
        **operands,
    }


def _operand(program: Program, view: View) -> dict[str, Any]:
    storage, offset = view.storage, view.offset
    if storage.base == lib.BASE_CONSTANT:
        return {"constant": program.pointer(view)}
    while storage.parent:
        storage, offset = storage.parent, offset + storage.offset
    return {"base": storage.base, "offset": offset + storage.offset}
