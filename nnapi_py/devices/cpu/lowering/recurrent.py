"""Recurrent layers on floats: one product for the inputs of all steps, then the recurrence."""

import math
from collections.abc import Mapping
from typing import Any

from nnapi_py.devices.cpu.lowering import cells, hybrid
from nnapi_py.devices.cpu.lowering.cell_weights import Bundle, weigh
from nnapi_py.devices.cpu.lowering.rules import lowers
from nnapi_py.devices.cpu.lowering.values import Values
from nnapi_py.devices.cpu.program import Kernel
from nnapi_py.devices.cpu.steps import elementwise, layouts, rows
from nnapi_py.devices.cpu.steps.copying import copy, fill
from nnapi_py.devices.cpu.steps.linear import as_rows
from nnapi_py.devices.cpu.steps.numbers import NO_CLAMP, Affine, Range
from nnapi_py.devices.cpu.units import Unit
from nnapi_py.devices.cpu.views import FLOAT, View
from nnapi_py.ir.enums import Fuse, Op
from nnapi_py.operations.activation import real_bounds
from nnapi_py.operations.helpers import lstm_cell
from nnapi_py.operations.helpers.recurrence import DIRECTIONS, CellActivation
from nnapi_py.operations.node import Node
from nnapi_py.operations.signature import FLOATS
from nnapi_py.operations.tensor import Tensor
from nnapi_py_native.cpu import lib

FLOAT_CELL = Kernel("float_cell", "struct float_cell", exact=True, label="recurrence")

LSTMS = (Op.LSTM, Op.UNIDIRECTIONAL_SEQUENCE_LSTM, Op.BIDIRECTIONAL_SEQUENCE_LSTM)
RNNS = (Op.RNN, Op.UNIDIRECTIONAL_SEQUENCE_RNN, Op.BIDIRECTIONAL_SEQUENCE_RNN)
_FUNCTIONS = {CellActivation.TANH: lib.UNARY_TANH, CellActivation.SIGMOID: lib.UNARY_LOGISTIC}
_RNN_NAMES = {
    lstm_cell.INPUT_WEIGHTS: "weights",
    lstm_cell.RECURRENT_WEIGHTS: "recurrent_weights",
    lstm_cell.AUX_WEIGHTS: "aux_weights",
}
_MOST_GATE_SUMS = 2**28  # Over all steps, with each gate in whole blocks.


def _limitation(node: Node) -> str | None:
    rows = math.prod(node.args["input"].shape[:-1])
    weights = [t for name, t in node.args.items() if name.endswith("weights") and t]
    if rows * len(lstm_cell.GATES) * (max(t.shape[0] for t in weights) + 16) > _MOST_GATE_SUMS:
        return f"its gates would have over {_MOST_GATE_SUMS} elements"
    return next(filter(None, map(hybrid.weights_limitation, weights)), None)


def _activation(args: Mapping[str, Any]) -> tuple[int, Range]:
    if (activation := args["activation"]) in _FUNCTIONS:
        return _FUNCTIONS[activation], NO_CLAMP
    return lib.UNARY_CLAMP, Range(*real_bounds(Fuse(activation)))


def _clip(limit: float | None) -> Range:
    return Range(-limit, limit) if limit else NO_CLAMP


def _gates(unit: Unit, kind: str, prefix: str) -> list[Any]:
    if unit.op in RNNS:
        return [unit.args.get(prefix + _RNN_NAMES[kind])]
    return cells.by_gate(unit.args, kind, prefix)


def _states(unit: Unit, prefix: str) -> list[Tensor]:
    names = ["state"] if unit.op in RNNS else ["output_state", "cell_state"]
    return [unit.args[prefix + name] for name in names]


def _weighed_inputs(values: Values, unit: Unit, prefix: str) -> View:
    """As [batch, step, channel], in blocks or in rows."""
    program, source, aux = values.program, unit.args["input"], unit.args.get("aux_input")

    def weighed(tensor: Tensor, kind: str) -> View:
        shape = (tensor.size // tensor.shape[-1], tensor.shape[-1])
        flat = layouts.reshaped(program, values[tensor], shape)
        return weigh(values, unit, flat, _gates(unit, kind, prefix))

    linked = _gates(unit, lstm_cell.AUX_WEIGHTS, prefix)[0] is not None
    parallel = aux and prefix == DIRECTIONS[1] and not linked
    sums = weighed(aux if aux and parallel else source, lstm_cell.INPUT_WEIGHTS)
    if aux and linked:
        terms = (sums, weighed(aux, lstm_cell.AUX_WEIGHTS))
        sums = elementwise.binary(program, lib.BINARY_ADD, terms, NO_CLAMP)
    sums = layouts.reshaped(program, sums, (*source.shape[:-1], sums.shape[1]))
    sums = cells.by_batch(sums, unit.args)
    return sums if sums.blocking and sums.blocking.axis == 2 else as_rows(program, sums)


def _one_direction(values: Values, unit: Unit, prefix: str, output: View) -> list[View]:
    """Fills the output, and returns the last states."""
    args, bundle, states = unit.args, Bundle(values), _states(unit, prefix)
    sums, output = _weighed_inputs(values, unit, prefix), cells.by_batch(output, args)
    if prefix == DIRECTIONS[1]:
        steps = sums.shape[1]
        sums, output = (view.sliced(1, steps - 1, steps, -1) for view in (sums, output))
    rounding = args.get("input_quantization") or lib.ROW_ROUNDING_NONE
    recurrent = _gates(unit, lstm_cell.RECURRENT_WEIGHTS, prefix)
    layout: dict[str, Any] = {
        "gates": len(recurrent),
        "recurrent": bundle.floats(recurrent, bool(rounding)),
    }
    if unit.op in RNNS:
        layout["biases"] = bundle.vectors([args[prefix + "bias"]], FLOAT)
    else:
        layout |= cells.lstm_vectors(bundle, args, FLOAT, prefix)
    if projection := args.get(prefix + "projection_weights"):
        layout["projection"] = bundle.floats([projection], bool(rounding))
    vector_bytes = values.program.target.lanes * FLOAT.itemsize
    fields = {
        "layout": layout,
        "input_block_stride": sums.block_stride if sums.blocking else vector_bytes,
        "rounding": rounding,
        **dict(zip(("activation", "activation_range"), _activation(args), strict=True)),
        "cell_range": _clip(args.get("cell_clip")),
        "projection_range": _clip(args.get("projection_clip")),
    }
    return cells.unroll(values, FLOAT_CELL, fields, bundle, (sums, output), states)


@lowers([*LSTMS, *RNNS], FLOATS, unless=_limitation)
def recurrent_layer(values: Values, unit: Unit) -> list[View]:
    program, args = values.program, unit.args
    leading, prefixes = args["input"].shape[:-1], DIRECTIONS if "merge_outputs" in args else ("",)
    widths = [_states(unit, prefix)[0].shape[1] for prefix in prefixes]
    if args.get("merge_outputs"):
        merged = program.plain((*leading, sum(widths)), FLOAT)
        outputs = [merged.sliced(2, 0, widths[0]), merged.sliced(2, *widths)]
        results = {"output": merged}
    else:
        outputs = [program.plain((*leading, width), FLOAT) for width in widths]
        results = {"output": outputs[0]}
    results["backward_output"] = outputs[-1]
    for prefix, output in zip(prefixes, outputs, strict=True):
        last = _one_direction(values, unit, prefix, output)
        names = ["new_state"] if unit.op in RNNS else ["new_output_state", "new_cell_state"]
        results |= {prefix + name: view for name, view in zip(names, last, strict=True)}
    if scratch := args.get("scratch"):
        results["scratch"] = program.plain(scratch.shape, FLOAT)
        fill(program, results["scratch"], 0)
    return [results[slot.name] for slot in unit.node.wiring.form.outputs]


@lowers(Op.SVDF, FLOATS, unless=_limitation)
def svdf(values: Values, unit: Unit) -> list[View]:
    program, args = values.program, unit.args
    (batches, units), (filters, memory) = args["output"].shape, args["time_weights"].shape
    features = weigh(values, unit, values[args["input"]], [args["feature_weights"]])
    newest = layouts.reshaped(program, features.sliced(1, 0, filters), (batches, filters, 1))
    frames, aged = (program.plain((batches, filters, memory), FLOAT) for _ in range(2))
    copy(program, layouts.reshaped(program, values[args["state"]], frames.shape), frames)
    copy(program, newest, frames.sliced(2, memory - 1, 1))
    fill(program, aged.sliced(2, memory - 1, 1), 0)
    if memory > 1:
        copy(program, frames.sliced(2, 1, memory - 1), aged.sliced(2, 0, memory - 1))
    weights = hybrid.real_view(values, args["time_weights"])
    factors = (frames, layouts.reshaped(program, weights, (1, filters, memory)))
    terms = elementwise.binary(program, lib.BINARY_MUL, factors, NO_CLAMP)
    terms = layouts.reshaped(program, terms, (batches, units, args["rank"] * memory))
    sums = rows.reduce(program, lib.REDUCE_SUM, terms, 2, Affine(1, 0))
    if bias := args["bias"]:
        offsets = layouts.reshaped(program, values[bias], (1, units, 1))
        sums = elementwise.binary(program, lib.BINARY_ADD, (sums, offsets), NO_CLAMP)
    function, clamp = _activation(args)
    return [aged, elementwise.unary(program, function, sums, clamp)]
