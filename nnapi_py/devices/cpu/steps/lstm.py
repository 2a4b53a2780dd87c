"""An LSTM layer: one GEMM for the inputs of all its steps, then the recurrence."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from nnapi_py.devices.cpu.program import Kernel, Program, Work
from nnapi_py.devices.cpu.steps import gemm, layouts
from nnapi_py.devices.cpu.steps.copying import copy
from nnapi_py.devices.cpu.steps.filters import padded
from nnapi_py.devices.cpu.steps.numbers import NO_CLAMP, Range, WindowAxis
from nnapi_py.devices.cpu.steps.panels import Panels, pack_panels
from nnapi_py.devices.cpu.views import FLOAT, View
from nnapi_py.ir.dtypes import Array

LSTM = Kernel("lstm", "struct lstm")

_GATE_CYCLES = 25  # For each vector.


class LstmWeights(NamedTuple):
    """Each has an array for the input, forget, cell and output gates."""

    input_weights: Sequence[Array]
    recurrent_weights: Sequence[Array]
    biases: Sequence[Array]


def _joined(program: Program, gates: Sequence[Array]) -> Array:
    return np.concatenate([padded(gate, program.target.lanes) for gate in gates])


def _packed(program: Program, gates: Sequence[Array]) -> View:
    return program.packed(gates, "gates", lambda: pack_panels(program, _joined(program, gates)))


def unroll(
    program: Program,
    sequence: View,
    layer: LstmWeights,
    states: tuple[View, View],
    cell_clamp: Range,
) -> list[View]:
    """From [batch, step, input] to [batch, step, unit], and the last output and cell states."""
    target, (batches, steps, inputs) = program.target, sequence.shape
    units = len(layer.biases[0])
    bias = _joined(program, layer.biases)
    weighed = program.blocked((batches, steps, 1, len(bias)), FLOAT)
    window = (WindowAxis(steps, steps), WindowAxis(1, 1))
    image = layouts.reshaped(program, sequence, (batches, steps, 1, inputs))
    image = gemm.prepare_input(program, image, window, None)
    operands = {
        "input": image,
        "weights": _packed(program, layer.input_weights),
        "bias": program.constant(np.zeros_like(bias)),
        "output": weighed,
    }
    tables = (gemm.pixel_offsets(image, window), gemm.depth_offsets(image, window)[0])
    gemm.multiply(program, tables, {"range": NO_CLAMP}, operands)

    rows = program.blocked((batches, 2 + steps, units), FLOAT)
    cell = rows.sliced(1, 0, 1)
    for state, row in zip(states, (rows.sliced(1, 1, 1), cell), strict=True):
        copy(program, layouts.reshaped(program, state, row.shape), row)
    blocks = target.blocks(units)
    offsets = gemm.grid((blocks, target.lanes), (rows.block_stride, FLOAT.itemsize))[:units]
    recurrence = {
        "pixel_offsets": program.pointer(np.zeros(1, np.int32)),
        "depth_offsets": program.pointer(offsets),
        "pixels": 1,
        "depth": units,
        "range": NO_CLAMP,
        **Panels.of(target, len(bias)).fields(target),
    }
    fields = {
        "gemm": recurrence,
        "steps": steps,
        "blocks": blocks,
        "input_block_stride": weighed.block_stride,
        "output_block_stride": rows.block_stride,
        "cell_range": cell_clamp,
    }
    cycles = batches * steps * target.blocks(len(bias)) * (units + _GATE_CYCLES)
    constants = {
        "weights": _packed(program, layer.recurrent_weights),
        "bias": program.constant(bias),
    }
    work = Work(batches, cycles, bias.nbytes)
    program.emit(LSTM, fields, work, input=weighed, output=rows, **constants)
    return [rows.sliced(1, 2, steps), rows.sliced(1, 1 + steps, 1), cell]
