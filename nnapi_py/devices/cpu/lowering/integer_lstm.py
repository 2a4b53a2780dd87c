"""The LSTMs in integers, which equal the reference in every bit."""

from collections.abc import Mapping
from typing import Any

from nnapi_py.devices.cpu.lowering import cells
from nnapi_py.devices.cpu.lowering.cell_weights import MOST_INTEGER_TERMS, Bundle
from nnapi_py.devices.cpu.lowering.rules import lowers
from nnapi_py.devices.cpu.lowering.values import Values
from nnapi_py.devices.cpu.program import Kernel
from nnapi_py.devices.cpu.steps import layouts
from nnapi_py.devices.cpu.steps.any_type import INDEX
from nnapi_py.devices.cpu.units import Unit, zero_point
from nnapi_py.devices.cpu.views import BYTE, View
from nnapi_py.ir.enums import Op, Type
from nnapi_py.operations.families import quantized_lstm
from nnapi_py.operations.families.quantized_lstm import IntegerCell, clip_steps, scale_ratio
from nnapi_py.operations.fixed_point import Multiplier
from nnapi_py.operations.helpers import lstm_cell
from nnapi_py.operations.node import Node

INTEGER_CELL = Kernel("integer_cell", "struct integer_cell", exact=True, label="recurrence")

_KINDS = (lstm_cell.RECURRENT_WEIGHTS, lstm_cell.INPUT_WEIGHTS)


def _limitation(node: Node) -> str | None:
    sizes = (node.args[name].shape[-1] for name in ("input", "output_state", "cell_state"))
    return "its sums might overflow 32 bits" if sum(sizes) > MOST_INTEGER_TERMS else None


def _fixed(multiplier: Multiplier) -> tuple[int, int]:
    return int(multiplier.mantissa), int(multiplier.shift)


def _unroll(values: Values, unit: Unit, fields: dict[str, Any], bundle: Bundle) -> list[View]:
    program, args = values.program, unit.args
    sequence = cells.by_batch(layouts.as_plain(program, values[args["input"]]), args)
    output = program.plain(args["output"].shape, BYTE)
    fields["layout"] |= cells.lstm_vectors(bundle, args, INDEX)
    fields["layout"]["gates"], fields["batches"] = len(fields["gates"]), sequence.shape[0]
    ends, states = (
        (sequence, cells.by_batch(output, args)),
        [args["output_state"], args["cell_state"]],
    )
    state, cell = cells.unroll(values, INTEGER_CELL, fields, bundle, ends, states)
    results = {"new_output_state": state, "new_cell_state": cell, "output": output}
    return [results[slot.name] for slot in unit.node.wiring.form.outputs]


@lowers(Op.QUANTIZED_16BIT_LSTM, frozenset({Type.TENSOR_QUANT8_ASYMM}), unless=_limitation)
def basic_lstm(values: Values, unit: Unit) -> list[View]:
    bundle = Bundle(values)
    gates = list(zip(*(cells.by_gate(unit.args, kind) for kind in _KINDS), strict=True))
    fields = {
        "layout": {},
        "input": bundle.bytes(gates),
        "basic": True,
        "cell_bits": quantized_lstm.BASIC_CELL_BITS,
        "weights_zero_point": gates[0][0].zero_point - 128,
        "gates": [{"input": _fixed(unit.params)}] * len(gates),
    }
    return _unroll(values, unit, fields, bundle)


def _gate(args: Mapping[str, Any], params: IntegerCell, name: str) -> dict[str, Any]:
    """A `struct integer_gate`."""
    scale = params.sum_scales[name]
    sources = {
        "input": (lstm_cell.INPUT_WEIGHTS, args["input"].scale),
        "recurrent": (lstm_cell.RECURRENT_WEIGHTS, args["output_state"].scale),
        "peephole": (lstm_cell.PEEPHOLE_WEIGHTS, 2.0 ** (params.cell_bits - 15)),
    }
    fields: dict[str, Any] = {
        field: _fixed(scale_ratio(weights.scale, source_scale, scale))
        for field, (kind, source_scale) in sources.items()
        if (weights := args.get(kind.format(name)))
    }
    if norm := args[lstm_cell.NORM_WEIGHTS.format(name)]:
        multiplier, fields["variance_for_none"] = quantized_lstm.norm_settings(norm)
        fields["norm"] = _fixed(multiplier)
    return fields


@lowers(
    [Op.QUANTIZED_LSTM, Op.QUANTIZED_SEQUENCE_LSTM],
    frozenset({Type.TENSOR_QUANT8_ASYMM_SIGNED}),
    unless=_limitation,
)
def full_lstm(values: Values, unit: Unit) -> list[View]:
    args, bundle = unit.args, Bundle(values)
    state, hidden_scale = args["output_state"], args["hidden_scale"]
    recurrent, input = (bundle.bytes([[g] for g in cells.by_gate(args, kind)]) for kind in _KINDS)
    fields: dict[str, Any] = {
        "layout": {"recurrent": recurrent},
        "input": input,
        "cell_bits": unit.params.cell_bits,
        "input_zero_point": zero_point(args["input"]),
        "state_zero_point": zero_point(state),
        "hidden_zero_point": args["hidden_zero_point"],
        "cell_limit": clip_steps(args["cell_clip"], args["cell_state"]),
        "projection_limit": clip_steps(args["projection_clip"], state),
        "gates": [_gate(args, unit.params, name) for name in cells.gate_names(args)],
        "hidden": _fixed(scale_ratio(2.0**-15, 2.0**-15, hidden_scale)),
    }
    if projection := args["projection_weights"]:
        fields["layout"]["projection"] = bundle.bytes([[projection]])
        fields["projection"] = _fixed(scale_ratio(projection.scale, hidden_scale, state.scale))
    return _unroll(values, unit, fields, bundle)
