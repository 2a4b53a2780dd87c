"""A finished program, as the C structures that one call runs."""

import math
from collections.abc import Sequence
from typing import Any

from nnapi_py.devices.cpu import arena
from nnapi_py.devices.cpu.program import CACHE_LINE, Instruction, Program, aligned
from nnapi_py.devices.cpu.views import View
from nnapi_py.devices.interface import Control, Plan, Run, Step, missed_deadline
from nnapi_py.devices.native import NativeForm, NativeRun
from nnapi_py.devices.transfer import Sink, Source
from nnapi_py.ir.enums import Result
from nnapi_py.ir.errors import NnapiError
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

_BUFFERS = ffi.typeof("uintptr_t[]")


class CpuPlan(Plan):
    def __init__(self, program: Program) -> None:
        instructions, target = program.instructions, program.target
        self.steps = [Step(each.kernel.name, each.covers) for each in instructions]
        threads = min(target.threads, _useful_threads(instructions))
        arena.work_in_place(instructions)
        tensor_bytes = arena.place(arena.lifetimes(instructions), by_pitch=threads > 1)
        steps = ffi.new("struct step[]", [_c_step(each, threads) for each in instructions])
        scratch = max((each.work.scratch for each in instructions), default=0)
        fields = {
            "isa": target.isa,
            "step_count": len(steps),
            "steps": steps,
            "threads": max((step.threads for step in steps), default=1),
            "thread_limit": target.threads,
            "brief": sum(each.work.cycles for each in instructions) < _PLAN_CYCLES_PER_THREAD,
            "tensor_bytes": tensor_bytes,
            "scratch_bytes": aligned(scratch) + CACHE_LINE,
        }
        self.c_plan = ffi.gc(ffi.new("struct plan *", fields), lib.cpu_free_arenas)
        self._kept = (steps, instructions, program.kept)

    @property
    def arena_bytes(self) -> int:
        return int(self.c_plan.tensor_bytes + self.c_plan.threads * self.c_plan.scratch_bytes)

    def bind(self, sources: Sequence[Source | None], sinks: Sequence[Sink]) -> Run:
        # This device allocates no tensors of its own, so every storage is a Buffer.
        ends: Any = (*sources, *sinks)
        return _BoundPlan(self, ffi.new(_BUFFERS, [end.storage.address for end in ends]))

    def explain(self, outcome: int, loop_timeout: int = 0) -> NnapiError:
        if outcome == lib.OUTCOME_MISSED_DEADLINE:
            return missed_deadline()
        problem = f"nnapi-cpu could not allocate {self.arena_bytes} bytes for its tensors"
        return NnapiError(Result.OUT_OF_MEMORY, problem)


class _BoundPlan(NativeRun):
    __slots__ = ("_buffers", "_plan")

    def __init__(self, plan: CpuPlan, buffers: Any) -> None:
        self._plan, self._buffers = plan, buffers

    @property
    def brief(self) -> bool:
        return bool(self._plan.c_plan.brief)

    def __call__(self, control: Control | None) -> None:
        plan, deadline, times = self._plan, 0, ffi.NULL
        if control and control.deadline is not None:
            deadline = min(max(control.deadline, 1), 2**64 - 1)
        if control and control.measure:
            times = ffi.new("uint64_t[]", len(plan.steps))
        if outcome := lib.cpu_run(plan.c_plan, self._buffers, deadline, times):
            raise plan.explain(outcome)
        if control and control.measure:
            control.step_times += zip(plan.steps, times, strict=True)

    def native_form(self) -> NativeForm:
        plan = self._plan
        context = ffi.new("struct bound_plan *", (plan.c_plan, self._buffers))
        pointers = (ffi.addressof(lib, "cpu_run_bound"), context)
        function, address = (int(ffi.cast("uintptr_t", pointer)) for pointer in pointers)
        return NativeForm(function, address, (self, context), plan.steps, plan.explain)


def _useful_threads(instructions: Sequence[Instruction]) -> int:
    cycles = sum(each.work.cycles for each in instructions)
    if cycles < _LEAST_MEAN_STEP_CYCLES * (len(instructions) + _WAKING_COST_IN_STEPS):
        return 1
    return int(cycles / _PLAN_CYCLES_PER_THREAD)


def _c_step(instruction: Instruction, threads: int) -> dict[str, Any]:
    tasks, cycles, _ = instruction.work
    threads = max(1, min(threads, tasks, int(cycles / _STEP_CYCLES_PER_THREAD)))
    pieces = min(_MOST_PIECES, tasks // threads, int(cycles / threads / _PIECE_CYCLES))
    return {
        "kernel": instruction.kernel.code,
        "tasks": tasks,
        "threads": threads,
        "pieces": max(1, pieces),
        "slice": min(tasks, threads * math.ceil(tasks * _SLICE_CYCLES / max(cycles, 1))),
        "parameters": instruction.parameters,
        **{name: _address(view) for name, view in instruction.operands.items()},
    }


def _address(view: View) -> tuple[int, int]:
    storage, offset = view.storage, view.offset
    while storage.parent:
        storage, offset = storage.parent, offset + storage.offset
    return storage.base, offset + storage.offset
