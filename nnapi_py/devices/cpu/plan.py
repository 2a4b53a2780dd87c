"""An image, loaded into this process, and its runs."""

from collections.abc import Sequence
from typing import Any

from nnapi_py.devices.cpu.image import POINTER_BYTES, Image
from nnapi_py.devices.cpu.target import Target
from nnapi_py.devices.interface import (
    DEFAULT_LOOP_TIMEOUT,
    Control,
    Plan,
    Run,
    endless_loop,
    missed_deadline,
)
from nnapi_py.devices.native import NativeForm, NativeRun
from nnapi_py.devices.transfer import Sink, Source
from nnapi_py.devices.weights import WeightStore
from nnapi_py.ir.enums import Result
from nnapi_py.ir.errors import NnapiError, op_failed
from nnapi_py_native.cpu import ffi, lib

_BOUND_PLAN = ffi.typeof("struct bound_plan *")


class CpuPlan(Plan):
    def __init__(self, image: Image, target: Target, weights: WeightStore) -> None:
        self.steps, self.updates = image.labels, image.updates
        self._constants = list(image.constants.values())
        self._records, self._plan = _load(image, target.isa)
        self.own_bytes = len(self._records) * POINTER_BYTES + image.unshared_bytes
        # The plans of a compilation share their scratch memory, as they do their weights.
        self._arenas = weights.get([], "arenas", _new_arenas)

    @property
    def arena_bytes(self) -> int:
        return int(self._plan.tensor_bytes + self._plan.threads * self._plan.scratch_bytes)

    def bind(self, sources: Sequence[Source | None], sinks: Sequence[Sink]) -> Run:
        # This device allocates no tensors of its own, so every storage is a Buffer.
        ends: Any = (*sources, *sinks)
        buffers = [end.storage.address for end in ends]
        return _BoundPlan(self, ffi.new(_BOUND_PLAN, (self._plan, self._arenas, (), buffers)))


class _BoundPlan(NativeRun):
    __slots__ = ("_bound", "_plan")

    def __init__(self, plan: CpuPlan, bound: Any) -> None:
        self._plan, self._bound = plan, bound

    @property
    def brief(self) -> bool:
        return bool(self._bound.plan.brief)

    def __call__(self, control: Control | None) -> None:
        deadline, times = 0, ffi.NULL
        loop_timeout = control.loop_timeout if control else DEFAULT_LOOP_TIMEOUT
        if control and control.deadline is not None:
            deadline = min(max(control.deadline, 1), 2**64 - 1)
        if control and control.measure:
            times = ffi.new("uint64_t[]", len(self._plan.steps))
        if outcome := lib.cpu_run(self._bound, deadline, loop_timeout, times):
            raise self._explain(outcome, loop_timeout)
        if control and control.measure:
            control.step_times += zip(self._plan.steps, times, strict=True)

    def native_form(self) -> NativeForm:
        function, context = _address(ffi.addressof(lib, "cpu_run")), _address(self._bound)
        return NativeForm(function, context, self, self._plan.steps, self._explain)

    def _explain(self, outcome: int, loop_timeout: int) -> NnapiError:
        if outcome == lib.OUTCOME_OUT_OF_MEMORY:
            problem = f"nnapi-cpu could not allocate {self._plan.arena_bytes} bytes for its tensors"
            return NnapiError(Result.OUT_OF_MEMORY, problem)
        failure = self._bound.failure
        texts = [ffi.string(message).decode() for message in failure.messages[0 : failure.count]]
        if outcome == lib.OUTCOME_STEP_FAILED:
            cause = op_failed(texts.pop(0).replace(chr(lib.VALUE_MARK), str(failure.value)))
        elif outcome == lib.OUTCOME_LOOP_TIMEOUT:
            cause = endless_loop(loop_timeout)
        else:
            cause = missed_deadline()
        return NnapiError(cause.code, ": ".join([*reversed(texts), str(cause)]))


def _new_arenas() -> Any:
    return ffi.gc(ffi.new("struct arenas *"), lib.cpu_free_arenas)


def _load(image: Image, isa: int) -> tuple[Any, Any]:
    """A copy of the records in which each reference is an address, and the plan among them."""
    records, starts, end = image.records, {}, 0
    for number, record in records.items():
        starts[number], end = end, end + -(-len(record.data) // POINTER_BYTES)
    words = ffi.new("uint64_t[]", end)
    addresses = {number: _address(words + start) for number, start in starts.items()}
    for number, part in image.parts.items():
        if isinstance(part, str):
            addresses[number] = _kernel_address(isa, part)
    addresses |= {
        number: _address(ffi.from_buffer(data)) for number, data in image.constants.items()
    }
    for number, record in records.items():
        copy = words + starts[number]
        ffi.memmove(copy, record.data, len(record.data))
        for place, part_number, offset in record.references():
            copy[place] = addresses[part_number] + offset
    return words, ffi.cast("const struct plan *", addresses[image.entry])


def _kernel_address(isa: int, name: str) -> int:
    return int(lib.cpu_kernel(isa, getattr(lib, f"KERNEL_{name.upper()}")))


def _address(pointer: Any) -> int:
    return int(ffi.cast("uintptr_t", pointer))
