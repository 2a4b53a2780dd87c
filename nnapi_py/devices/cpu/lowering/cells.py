"""What the steps of all recurrent layers share."""

from collections.abc import Mapping
from typing import Any

from nnapi_py.devices.cpu.lowering.cell_weights import Bundle
from nnapi_py.devices.cpu.lowering.values import Values
from nnapi_py.devices.cpu.program import Kernel, Work
from nnapi_py.devices.cpu.steps import layouts
from nnapi_py.devices.cpu.views import CACHE_LINE, DType, View
from nnapi_py.operations.helpers import lstm_cell
from nnapi_py.operations.tensor import Tensor

_GATE_ORDER = ("forget", "cell", "output", "input")  # That of `enum gate`.
_GATE_CYCLES = 25  # For each vector.


def gate_names(args: Mapping[str, Any], prefix: str = "") -> tuple[str, ...]:
    return _GATE_ORDER[: len(lstm_cell.gates_in_use(args, prefix))]


def by_gate(args: Mapping[str, Any], kind: str, prefix: str = "") -> list[Any]:
    return [args.get(prefix + kind.format(gate)) for gate in gate_names(args, prefix)]


def lstm_vectors(
    bundle: Bundle, args: Mapping[str, Any], dtype: DType, prefix: str = ""
) -> dict[str, int]:
    """Their offsets, by their names in `struct cell_layout`."""
    kinds = {
        "biases": by_gate(args, lstm_cell.BIAS, prefix),
        "peepholes": by_gate(args, lstm_cell.PEEPHOLE_WEIGHTS, prefix),
        "norms": by_gate(args, lstm_cell.NORM_WEIGHTS, prefix),
        "projection_bias": [args.get(prefix + "projection_bias")],
    }
    return {name: bundle.vectors(gates, dtype) for name, gates in kinds.items()}


def by_batch(view: View, args: Mapping[str, Any]) -> View:
    """A sequence as [batch, step, element]. A matrix is one step."""
    if len(view.shape) == 2:
        stepped = view.reshaped((view.shape[0], 1, view.shape[1]))
        assert stepped
        return stepped
    return view.transposed((1, 0, 2)) if args["time_major"] else view


def unroll(
    values: Values,
    kernel: Kernel,
    fields: dict[str, Any],
    bundle: Bundle,
    ends: tuple[View, View],
    states: list[Tensor],
) -> list[View]:
    """The ends are sequences `by_batch`. Returns the last states, the output's first."""
    program, (sequence, output), layout = values.program, ends, fields["layout"]
    batches, steps, outputs = output.shape
    state = layouts.as_plain(program, values[states[0]])
    operands = {"input": sequence, "second": state, "weights": bundle.finish(), "output": output}
    last = [output.sliced(1, steps - 1, 1)]
    if states[1:]:
        operands["third"] = cell = layouts.as_plain(program, values[states[1]])
        operands["second_output"] = program.plain(cell.shape, cell.dtype)
        last.append(operands["second_output"])
    layout |= {
        "steps": steps,
        "units": states[-1].shape[1],
        "outputs": outputs,
        "input": sequence.strides[:2],
        "output": output.strides[:2],
        "state_batch_stride": state.strides[0],
    }
    blocks = program.target.blocks(layout["units"])
    longest = max(layout["units"], outputs, sequence.shape[2]) + CACHE_LINE
    scratch = 4 * (program.target.lanes * blocks * (2 * layout["gates"] + 2) + 4 * longest)
    step_cycles = operands["weights"].size / CACHE_LINE + _GATE_CYCLES * layout["gates"] * blocks
    program.emit(kernel, fields, Work(batches, batches * steps * step_cycles, scratch), **operands)
    return last
