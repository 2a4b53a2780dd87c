"""Turns plain views of one shape into the fewest nested loops that walk them together."""

import math
from typing import Any, NamedTuple

from nnapi_py.devices.cpu.views import View

_PIECE = 1024  # Elements. It is a multiple of every vector's size.


class Loop(NamedTuple):
    extent: int
    output: int  # Strides.
    input: int
    second: int = 0

    def continues(self, inner: "Loop") -> bool:
        return self[1:] == tuple(stride * inner.extent for stride in inner[1:])


def nested_loops(output: View, *inputs: View) -> list[Loop]:
    """Innermost first, in the output's order."""
    strides = (view.strides for view in (output, *inputs))
    axes = [Loop(*axis) for axis in zip(output.shape, *strides, strict=True) if axis[0] > 1]
    loops: list[Loop] = []
    for loop in sorted(axes, key=lambda loop: abs(loop.output)):
        if loops and loop.continues(loops[-1]):
            loops[-1] = loops[-1]._replace(extent=loops[-1].extent * loop.extent)
        else:
            loops.append(loop)
    return loops


def take_run(loops: list[Loop], output: View, *inputs: View) -> Loop:
    """Remove the innermost loop if it walks neighbours or stands still. Else a run is 1 long."""
    single = Loop(1, *(view.dtype.itemsize for view in (output, *inputs)))
    if loops and all(own in (0, size) for own, size in zip(loops[0][1:], single[1:], strict=True)):
        return loops.pop(0)
    return single


def describe(loops: list[Loop], run: int, piece: int = _PIECE) -> tuple[dict[str, Any], int]:
    """A `struct loops`, and its number of tasks."""
    fields = {
        "count": len(loops),
        "run": run,
        "piece": piece,
        "extent": [loop.extent for loop in loops],
        "input_stride": [loop.input for loop in loops],
        "second_stride": [loop.second for loop in loops],
        "output_stride": [loop.output for loop in loops],
    }
    return fields, math.prod(loop.extent for loop in loops) * -(-run // piece)
