"""The sequence LSTM, in the plain form that Keras and PyTorch give it."""

from nnapi_py.devices.cpu.lowering.filters import are_constant
from nnapi_py.devices.cpu.lowering.rules import lowers
from nnapi_py.devices.cpu.lowering.values import Values
from nnapi_py.devices.cpu.steps import lstm
from nnapi_py.devices.cpu.steps.numbers import NO_CLAMP, Range
from nnapi_py.devices.cpu.units import Unit
from nnapi_py.devices.cpu.views import View
from nnapi_py.ir.enums import Op, Type
from nnapi_py.operations.helpers import lstm_cell
from nnapi_py.operations.helpers.lstm_cell import GATES
from nnapi_py.operations.helpers.recurrence import CellActivation
from nnapi_py.operations.node import Node

_KINDS = (lstm_cell.INPUT_WEIGHTS, lstm_cell.RECURRENT_WEIGHTS, lstm_cell.BIAS)
_EXTRAS = (
    lstm_cell.PEEPHOLE_WEIGHTS.format("output"),
    lstm_cell.NORM_WEIGHTS.format("output"),
    "projection_weights",
)
_MOST_GATE_SUMS = 2**28  # Over all steps, with each gate in whole blocks.


def _limitation(node: Node) -> str | None:
    args = node.args
    plain = lstm_cell.gates_in_use(args) == GATES and not any(args[name] for name in _EXTRAS)
    if not plain or args["activation"] is not CellActivation.TANH:
        return "it needs four gates and tanh, and no peepholes, projection or normalisation"
    if not are_constant(*(args[kind.format(gate)] for kind in _KINDS for gate in GATES)):
        return "it needs constant weights and biases"
    batches, steps, units = args["output"].shape
    if batches * steps * len(GATES) * (units + 16) > _MOST_GATE_SUMS:
        return f"its gates would have over {_MOST_GATE_SUMS} elements"
    return None


@lowers(Op.UNIDIRECTIONAL_SEQUENCE_LSTM, frozenset({Type.TENSOR_FLOAT32}), unless=_limitation)
def sequence_lstm(values: Values, unit: Unit) -> list[View]:
    args, clip = unit.args, unit.args["cell_clip"]
    axes = (1, 0, 2) if args["time_major"] else (0, 1, 2)
    output, *last_states = lstm.unroll(
        values.program,
        values[args["input"]].transposed(axes),
        lstm.LstmWeights(*([args[kind.format(gate)].data for gate in GATES] for kind in _KINDS)),
        (values[args["output_state"]], values[args["cell_state"]]),
        Range(-clip, clip) if clip else NO_CLAMP,
    )
    return [output.transposed(axes), *last_states][: len(unit.outputs)]
