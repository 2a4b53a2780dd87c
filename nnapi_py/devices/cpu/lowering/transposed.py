"""TRANSPOSE_CONV_2D. The outputs that lie a stride apart meet the same taps, so each such phase
is an ordinary convolution, and no multiplication by an inserted zero is made."""

from typing import NamedTuple

import numpy as np

from nnapi_py.devices.cpu.lowering.convolutions import convolution_limitation
from nnapi_py.devices.cpu.lowering.filters import filters_of
from nnapi_py.devices.cpu.lowering.hybrid import rounded_input
from nnapi_py.devices.cpu.lowering.rules import lowers
from nnapi_py.devices.cpu.lowering.values import Values
from nnapi_py.devices.cpu.steps import gemm, layouts
from nnapi_py.devices.cpu.steps.copying import copy
from nnapi_py.devices.cpu.steps.numbers import WindowAxis
from nnapi_py.devices.cpu.units import Unit
from nnapi_py.devices.cpu.views import View
from nnapi_py.ir.enums import Op
from nnapi_py.operations.node import Node
from nnapi_py.operations.window import Sweep

_MOST_PHASES = 1024


class _Phase(NamedTuple):
    first: int  # Output.
    taps: slice  # There may be none. They meet the inputs in reverse order.
    axis: WindowAxis


def _phases(sweep: Sweep) -> tuple[WindowAxis, list[_Phase]]:
    """The padding that serves all the phases, and their windows on the input so padded."""
    phases = []
    for first in range(min(sweep.stride, sweep.output)):
        last_input, first_tap = divmod(first + sweep.before, sweep.stride)
        taps = range(first_tap, sweep.filter, sweep.stride)
        outputs, size = len(range(first, sweep.output, sweep.stride)), max(len(taps), 1)
        axis = WindowAxis(sweep.input, outputs, size, padding=size - 1 - last_input)
        phases.append(_Phase(first, slice(first_tap, None, sweep.stride), axis))
    before = max(0, *(phase.axis.padding for phase in phases))
    padded = before + sweep.input + max(phase.axis.padding_after for phase in phases)
    return WindowAxis(sweep.input, padded, padding=before), [
        phase._replace(axis=phase.axis._replace(input=padded, padding=phase.axis.padding - before))
        for phase in phases
    ]


def _limitation(node: Node) -> str | None:
    if node.params.height.stride * node.params.width.stride > _MOST_PHASES:
        return f"the product of its strides is over {_MOST_PHASES}"
    return convolution_limitation(node)


@lowers(Op.TRANSPOSE_CONV_2D, unless=_limitation)
def transposed(values: Values, unit: Unit) -> View:
    program, window, weights = values.program, unit.params, unit.args["filter"]
    channels, _, _, inputs = weights.shape
    filters = filters_of(program, unit, weights, channels)
    (padding_y, rows), (padding_x, columns) = map(_phases, window)
    image = rounded_input(values, unit, values.image(unit), 3)
    output = program.blocked(
        window.output_shape(image.shape[0], channels), layouts.arena_dtype(image)
    )
    image = gemm.prepare_input(program, image, (padding_y, padding_x), filters.requantization)
    zeros = program.constant(np.zeros((1, 1, 1, inputs), image.dtype)).broadcast(image.shape)
    for y in rows:
        for x in columns:
            source, taps = image, filters.weights[:, y.taps, x.taps][:, ::-1, ::-1]
            if not taps.size:  # The result is the bias, even beside an input that is NaN.
                source = zeros
                taps = filters.zeros((channels, y.axis.size, x.axis.size, inputs))
            target = output.sliced(1, y.first, y.axis.output, window.height.stride)
            target = target.sliced(2, x.first, x.axis.output, window.width.stride)
            result = program.blocked(target.shape, target.dtype)
            gemm.convolve(program, source, (y.axis, x.axis), filters._replace(weights=taps), result)
            copy(program, result, target)
    return output
