"""The operands of an LSTM cell, which all its operations share, and the cell on floats."""

from collections.abc import Iterable, Mapping

import numpy as np

from nnapi_py.ir.dtypes import Array, Shape
from nnapi_py.operations.helpers.recurrence import (
    Args,
    CellActivation,
    require_omitted,
    require_shapes,
    require_together,
    weigher,
)
from nnapi_py.operations.signature import Data, Slot, TypeRule

GATES = ("input", "forget", "cell", "output")
PEEPHOLE_GATES = ("input", "forget", "output")

# The name of each gate's operand of one kind.
INPUT_WEIGHTS = "input_to_{}_weights"
RECURRENT_WEIGHTS = "recurrent_to_{}_weights"
PEEPHOLE_WEIGHTS = "cell_to_{}_weights"
AUX_WEIGHTS = "aux_input_to_{}_weights"
NORM_WEIGHTS = "{}_norm_weights"
BIAS = "{}_gate_bias"

_GATE_AXES = {
    INPUT_WEIGHTS: "units,inputs",
    RECURRENT_WEIGHTS: "units,outputs",
    PEEPHOLE_WEIGHTS: "units",
    AUX_WEIGHTS: "units,aux_inputs",
    NORM_WEIGHTS: "units",
    BIAS: "units",
}
_AXES = {kind.format(gate): axes for kind, axes in _GATE_AXES.items() for gate in GATES} | {
    "projection_weights": "outputs,units",
    "projection_bias": "outputs",
    "output_state": "batches,outputs",
    "cell_state": "batches,units",
}
_NORM_EPSILON = 1e-8


def gate_slots(kind: str, types: TypeRule = None) -> list[Slot]:
    """One slot for each gate. The input gate may be left out, to couple it to the forget gate."""
    optional = kind in (PEEPHOLE_WEIGHTS, AUX_WEIGHTS, NORM_WEIGHTS)
    return [
        Data(kind.format(gate), types, omissible=optional or gate == "input")
        for gate in (PEEPHOLE_GATES if kind == PEEPHOLE_WEIGHTS else GATES)
    ]


def weight_slots(
    weights: TypeRule = None, peepholes: TypeRule = None, biases: TypeRule = None
) -> list[Slot]:
    return [
        *gate_slots(INPUT_WEIGHTS, weights),
        *gate_slots(RECURRENT_WEIGHTS, weights),
        *gate_slots(PEEPHOLE_WEIGHTS, peepholes),
        *gate_slots(BIAS, biases),
        Data("projection_weights", weights, omissible=True),
        Data("projection_bias", biases, omissible=True),
    ]


def gates_in_use(args: Args, prefix: str = "") -> tuple[str, ...]:
    return GATES if args[prefix + INPUT_WEIGHTS.format("input")] else GATES[1:]


def _names(prefix: str, kind: str, gates: Iterable[str]) -> list[str]:
    return [prefix + kind.format(gate) for gate in gates]


def _check_presence(args: Args, prefix: str) -> None:
    gates = gates_in_use(args, prefix)
    input_gate = [
        prefix + kind.format("input") for kind in (INPUT_WEIGHTS, RECURRENT_WEIGHTS, BIAS)
    ]
    if not require_together(args, input_gate, "an input gate needs its two weights and its bias"):
        require_omitted(args, prefix + NORM_WEIGHTS.format("input"), "there is no input gate")
    peepholes = _names(prefix, PEEPHOLE_WEIGHTS, (gate for gate in gates if gate != "cell"))
    require_together(args, peepholes, "all gates have peepholes, or none")
    require_together(args, _names(prefix, NORM_WEIGHTS, gates), "all gates are normalised, or none")
    if not args.get(prefix + "projection_weights"):
        require_omitted(args, prefix + "projection_bias", "there are no projection weights")


class LstmCell:
    """The gates are computed side by side, as [batches, gates * units]."""

    def __init__(self, args: Args, prefix: str) -> None:
        given = {name: args.get(prefix + name) for name in _AXES}
        self._real = {name: tensor.real for name, tensor in given.items() if tensor}
        self._matmul = weigher(args)
        self._gates = gates_in_use(args, prefix)
        self._recurrent_weights = self._stack(RECURRENT_WEIGHTS)
        self._activation: CellActivation = args["activation"]
        self._cell_clip, self._projection_clip = args["cell_clip"], args["projection_clip"]

    @staticmethod
    def check(args: Args, prefix: str, sizes: Mapping[str, int]) -> list[Shape]:
        _check_presence(args, prefix)
        projection = args.get(prefix + "projection_weights")
        units = args[prefix + INPUT_WEIGHTS.format("output")].shape[0]
        sizes = {**sizes, "units": units, "outputs": projection.shape[0] if projection else units}
        require_shapes(args, sizes, {prefix + name: axes for name, axes in _AXES.items()})
        return [args[prefix + name].shape for name in ("output_state", "cell_state")]

    @staticmethod
    def aux_weights(args: Args, prefix: str) -> list[str]:
        return _names(prefix, AUX_WEIGHTS, gates_in_use(args, prefix))

    def first_states(self) -> list[Array]:
        return [self._real["output_state"], self._real["cell_state"]]

    def weigh(self, inputs: Array, aux_inputs: Array | None) -> Array:
        weighed = self._matmul(inputs, self._stack(INPUT_WEIGHTS))
        if aux_inputs is not None:
            weighed += self._matmul(aux_inputs, self._stack(AUX_WEIGHTS))
        return weighed

    def step(self, weighed: Array, states: list[Array]) -> list[Array]:
        output, cell = states
        total = weighed + self._matmul(output, self._recurrent_weights)
        total = total.reshape(len(cell), -1, cell.shape[1])
        sums = dict(zip(self._gates, total.swapaxes(0, 1), strict=True))

        def gate(name: str, cell: Array) -> Array:
            activation = self._activation if name == "cell" else CellActivation.SIGMOID
            return activation.apply(self._finish_sum(name, sums[name], cell))

        forget = gate("forget", cell)
        admit = gate("input", cell) if "input" in sums else 1 - forget
        cell = _clip(forget * cell + admit * gate("cell", cell), self._cell_clip)
        output = gate("output", cell) * self._activation.apply(cell)
        if (projection := self._real.get("projection_weights")) is not None:
            output = self._matmul(output, projection.T) + self._real.get("projection_bias", 0)
            output = _clip(output, self._projection_clip)
        return [output, cell]

    def _finish_sum(self, gate: str, total: Array, cell: Array) -> Array:
        if (peephole := self._real.get(PEEPHOLE_WEIGHTS.format(gate))) is not None:
            total = total + peephole * cell
        if (norm := self._real.get(NORM_WEIGHTS.format(gate))) is not None:
            total = total - total.mean(1, keepdims=True)
            total = total / np.sqrt((total * total).mean(1, keepdims=True) + _NORM_EPSILON) * norm
        biased: Array = total + self._real[BIAS.format(gate)]
        return biased

    def _stack(self, kind: str) -> Array:
        return np.concatenate([self._real[name] for name in _names("", kind, self._gates)]).T


def _clip(values: Array, limit: float) -> Array:
    return values.clip(-limit, limit) if limit else values
