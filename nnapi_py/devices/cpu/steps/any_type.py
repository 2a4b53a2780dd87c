"""Steps on elements of any type, for what the vector kernels lack. They take plain views."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from nnapi_py.devices.cpu.program import Kernel, Program, Work
from nnapi_py.devices.cpu.steps import layouts
from nnapi_py.devices.cpu.steps.copying import copy
from nnapi_py.devices.cpu.steps.loops import Loop, describe, nested_loops
from nnapi_py.devices.cpu.views import BYTE, FLOAT, DType, View, put
from nnapi_py.ir.dtypes import Shape
from nnapi_py_native.cpu import lib

MAP = Kernel("map", "struct map", exact=True, in_place=True)
MASKED_COPY = Kernel("masked_copy", "struct masked_copy", exact=True, label="select")
SCAN = Kernel("scan", "struct scan", exact=True)
RANKING = Kernel("ranking", "struct ranking", exact=True)
NORMALIZE = Kernel("normalize_any", "struct row_normalization", exact=True, label="normalize")

INDEX: DType = np.dtype(np.int32)
_CYCLES_PER_ELEMENT = 8
_RANKED_BYTES = _PAIR_BYTES = 16


class Element(NamedTuple):
    """A stored element stands for (element - offset), times the scale if that is not 0."""

    dtype: DType
    offset: int = 0
    scale: float = 0

    @property
    def encoding(self) -> tuple[int, int, float]:
        """As a `struct encoding`."""
        return getattr(lib, f"STORED_{self.dtype.name.upper()}"), self.offset, self.scale

    @property
    def domain(self) -> int:
        """The one that holds all its values."""
        if self.scale or self.dtype.kind == "f":
            return int(lib.DOMAIN_REAL)
        return int(lib.DOMAIN_UNSIGNED if self.dtype == np.uint64 else lib.DOMAIN_SIGNED)


class Numbers(NamedTuple):
    """A view, and what its elements stand for."""

    view: View
    offset: int = 0
    scale: float = 0

    @property
    def element(self) -> Element:
        return Element(self.view.dtype, self.offset, self.scale)

    def seen_as(self, view: View) -> "Numbers":
        """The same numbers in another view, whose bytes may have been shifted to unsigned."""
        shifted = self.view.dtype == np.int8 and view.dtype == BYTE
        return Numbers(view, self.offset + 128 * shifted, self.scale)


class Demand(NamedTuple):
    """What the second operand of a map must be, and the message if it is not."""

    rule: int = lib.DEMAND_NOTHING
    failure: str = ""


def number(program: Program, value: float, dtype: type = np.float64) -> Numbers:
    return Numbers(program.constant(np.full(1, value, dtype)))


def strided(program: Program, view: View) -> View:
    """Without blocks."""
    view = view.unblocked()
    return layouts.as_plain(program, view, view.order) if view.blocking else view


def stretched(program: Program, view: View, shape: Shape) -> View:
    """Without blocks, and broadcast to the shape."""
    view = strided(program, view)
    added = len(shape) - len(view.shape)
    ranked = view._replace(shape=(1,) * added + view.shape, strides=(0,) * added + view.strides)
    return ranked.broadcast(shape)


def _walk(output: View, *inputs: View) -> tuple[dict[str, Any], int]:
    loops = nested_loops(output, *inputs) or [Loop(1, 0, 0)]
    longest = max(loops[:2], key=lambda loop: min(loop.extent, 16))
    loops.remove(longest)
    described, tasks = describe(loops, longest.extent)
    steps = {f"{name}_step": getattr(longest, name) for name in ("input", "second", "output")}
    return {"loops": described, **steps}, tasks


def apply(
    program: Program,
    function: int,
    operands: Sequence[Numbers],
    element: Element,
    demand: Demand | None = None,
) -> View:
    """A function of one operand, or of two that broadcast, in the domain of the first."""
    shape = np.broadcast_shapes(*(each.view.shape for each in operands))
    leader = max((each.view for each in operands), key=lambda view: view.size)
    result = program.plain(shape, element.dtype, leader.order if leader.shape == shape else None)
    apply_into(program, function, operands, Numbers(result, *element[1:]), demand)
    return result


def apply_into(
    program: Program,
    function: int,
    operands: Sequence[Numbers],
    result: Numbers,
    demand: Demand | None = None,
) -> None:
    operands = [each.seen_as(stretched(program, each.view, result.view.shape)) for each in operands]
    named = dict(zip(("input", "second"), operands, strict=False), output=result)
    fields, tasks = _walk(result.view, *(each.view for each in operands))
    rule, failure = demand or Demand()
    fields |= {"function": function, "domain": operands[0].element.domain, "demand": rule}
    fields |= {name: each.element.encoding for name, each in named.items()}
    work = Work(tasks, _CYCLES_PER_ELEMENT * result.view.size)
    program.emit(MAP, fields, work, failure, **{name: each.view for name, each in named.items()})


def convert(program: Program, numbers: Numbers, element: Element) -> View:
    return apply(program, lib.FUNCTION_IDENTITY, [numbers], element)


def choose(program: Program, condition: View, yes: View, no: View) -> View:
    """The three broadcast."""
    shape = np.broadcast_shapes(condition.shape, yes.shape, no.shape)
    yes = stretched(program, yes, shape)
    condition, result = stretched(program, condition, shape), program.plain(shape, yes.dtype)
    copy(program, stretched(program, no, shape), result)
    fields, tasks = _walk(result, yes, condition)
    fields["element_bytes"] = result.dtype.itemsize
    work = Work(tasks, result.size / 4)
    program.emit(MASKED_COPY, fields, work, input=yes, second=condition, output=result)
    return result


def as_table(program: Program, numbers: Numbers, axes: Sequence[int]) -> Numbers:
    """A matrix, in which a row is all that lies along these axes."""
    view = strided(program, numbers.view)
    kept = [axis for axis in range(len(view.shape)) if axis not in axes]
    rows = int(np.prod([view.shape[axis] for axis in kept]))
    moved = view.transposed([*kept, *axes])
    return numbers.seen_as(layouts.reshaped(program, moved, (rows, view.size // rows)))


def from_table(program: Program, table: View, shape: Shape, axes: Sequence[int]) -> View:
    """The inverse of `as_table`."""
    order = [*(axis for axis in range(len(shape)) if axis not in axes), *axes]
    moved = layouts.reshaped(program, table, tuple(shape[axis] for axis in order))
    return moved.transposed([order.index(axis) for axis in range(len(shape))])


def _table(numbers: Numbers) -> tuple[Any, ...]:
    return numbers.element.encoding, *numbers.view.strides


def _rows_work(table: View, scratch: int = 0) -> Work:
    return Work(table.shape[0], _CYCLES_PER_ELEMENT * table.size, scratch)


def scan(program: Program, function: int, table: Numbers, result: Numbers) -> None:
    """Combine each row into one element, or into every result on the way if there is room."""
    fields = {
        "input": _table(table),
        "output": _table(result),
        "length": table.view.shape[1],
        "function": function,
        "domain": table.element.domain,
        "running": result.view.shape[1] > 1,
    }
    program.emit(SCAN, fields, _rows_work(table.view), input=table.view, output=result.view)


def reduce(program: Program, function: int, table: Numbers, element: Element) -> View:
    result = program.plain(put(table.view.shape, 1, 1), element.dtype)
    scan(program, function, table, Numbers(result, *element[1:]))
    return result


def rank(program: Program, table: Numbers, k: int, **rules: bool) -> View:
    """The places of the k best elements of each row. The rules are those of `struct ranking`."""
    rows, length = table.view.shape
    result = program.plain((rows, k), INDEX)
    fields = {"input": _table(table), "length": length, "k": k, "domain": table.element.domain}
    work = _rows_work(table.view, k * _RANKED_BYTES)
    program.emit(RANKING, fields | rules, work, input=table.view, output=result)
    return result


def normalize(program: Program, table: Numbers, element: Element, **settings: float) -> View:
    """The settings are those of `struct row_normalization`."""
    result, length = program.plain(table.view.shape, element.dtype), table.view.shape[1]
    fields = {
        "input": _table(table),
        "output": _table(Numbers(result, *element[1:])),
        "length": length,
    }
    work = _rows_work(table.view, length * _PAIR_BYTES)
    program.emit(NORMALIZE, fields | settings, work, input=table.view, output=result)
    return result


def parts_of(view: View) -> tuple[Numbers, Numbers]:
    """The real and the imaginary parts of a complex view."""
    real = view._replace(dtype=FLOAT if view.dtype == np.complex64 else np.dtype(np.float64))
    return Numbers(real), Numbers(real._replace(offset=real.offset + real.dtype.itemsize))
