"""What the recurrent operations share: activations, the time axis and the two directions."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from enum import IntEnum
from typing import Any, NamedTuple, Protocol

import numpy as np

from nnapi_py.ir.dtypes import Array, Shape
from nnapi_py.ir.enums import FeatureLevel, Fuse, Type
from nnapi_py.operations.accumulation import matmul
from nnapi_py.operations.activation import activate
from nnapi_py.operations.checks import OperandError, require_shape
from nnapi_py.operations.hybrid import quantize_rows, with_hybrid_forms
from nnapi_py.operations.signature import FLOATS, Data, Need, Scalar, Signature, Slot
from nnapi_py.operations.tensor import Tensor

Args = Mapping[str, Any]

DIRECTIONS = ("forward_", "backward_")  # Prefixes of the names of slots.
SEQUENCE = Data("input", run_rank=3)
AUX_SEQUENCE = Data("aux_input", omissible=True)
TIME_MAJOR = Scalar("time_major", Type.BOOL, default=False)
MERGE_OUTPUTS = Scalar("merge_outputs", Type.BOOL, default=False)


class CellActivation(IntEnum):
    """The fused activations, and two more under TFLite's numbers."""

    NONE = 0
    RELU = 1
    RELU1 = 2
    RELU6 = 3
    TANH = 4
    SIGMOID = 6

    def apply(self, values: Array) -> Array:
        if self in (CellActivation.TANH, CellActivation.SIGMOID):
            return np.tanh(values) if self is CellActivation.TANH else 1 / (1 + np.exp(-values))
        return activate(values, Fuse(self))


def activation_slot(default: CellActivation) -> Scalar:
    return Scalar("activation", Type.INT32, choices=CellActivation, default=default)


def renamed(prefix: str, slots: Iterable[Slot]) -> list[Slot]:
    return [replace(slot, name=prefix + slot.name) for slot in slots]


def both_ways(slots: Sequence[Slot]) -> list[Slot]:
    return [slot for prefix in DIRECTIONS for slot in renamed(prefix, slots)]


def sequence_signatures(
    inputs: Sequence[Slot], states: Sequence[Slot], *output_forms: Sequence[str]
) -> list[Signature]:
    """Each list of outputs alone, and since level 4 followed by the last states."""
    forms = [[Data(name, omissible=name != "output") for name in names] for names in output_forms]
    states = [replace(slot, omissible=True) for slot in states]
    novelty = "returning the last states"
    plain = [
        *(Signature(FLOATS, inputs, form) for form in forms),
        *(
            Signature(FLOATS, inputs, [*form, *states], since=FeatureLevel.L4, novelty=novelty)
            for form in forms
        ),
    ]
    return with_hybrid_forms(plain)


def weigher(args: Args) -> Callable[[Array, Array], Array]:
    """What multiplies rows by a matrix of weights. A hybrid layer rounds the rows first."""
    return lambda rows, weights: matmul(
        quantize_rows(rows, args.get("input_quantization")), weights
    )


def require_together(args: Args, names: Sequence[str], reason: str) -> bool:
    """Whether these operands are given. They must all be, or none."""
    given = [name for name in names if args.get(name) is not None]
    for name in names if given else ():
        if name not in given:
            raise OperandError(name, f"is omitted, but {given[0]} is not; {reason}")
    return bool(given)


def require_omitted(args: Args, name: str, reason: str) -> None:
    if args.get(name) is not None:
        raise OperandError(name, f"has a value; it must be omitted, since {reason}")


def require_shapes(args: Args, sizes: Mapping[str, int], axes: Mapping[str, str]) -> None:
    """Check the operands that are given. `axes` names the sizes of each, as "units,inputs"."""
    for name, text in axes.items():
        if (tensor := args.get(name)) is not None:
            require_shape(tensor, [sizes[axis] for axis in text.split(",")], f", as [{text}]")


def real_or_none(tensor: Tensor | None) -> Array | None:
    return None if tensor is None else tensor.real


class Cell(Protocol):
    """One direction of a recurrent layer. It reads the slots whose names have its prefix."""

    def __init__(self, args: Args, prefix: str) -> None: ...

    @staticmethod
    def check(args: Args, prefix: str, sizes: Mapping[str, int]) -> list[Shape]:
        """The shapes of the states, that of the output first. `sizes` has the input's."""

    @staticmethod
    def aux_weights(args: Args, prefix: str) -> list[str]:
        """The slots that cross-linking needs."""

    def first_states(self) -> list[Array]: ...

    def weigh(self, inputs: Array, aux_inputs: Array | None) -> Array:
        """The part of the work that needs no state, for all steps at once."""

    def step(self, weighed: Array, states: list[Array]) -> list[Array]:
        """The next states."""


def sequence_hooks(cell: type[Cell]) -> tuple[Callable[[Args], object], ...]:
    """`shape`, `run` and `level` for a layer of such cells, with one direction or two."""

    def level(args: Args) -> Need | None:
        parallel_linking = _feeds(cell, args)[-1].input is args.get("aux_input")
        cause = "feeding aux_input to the backward direction without auxiliary weights"
        return Need(FeatureLevel.L4, cause) if parallel_linking else None

    return lambda args: _shapes(cell, args), lambda args: _run(cell, args), level


class _Feed(NamedTuple):
    """What one direction reads."""

    prefix: str
    input: Tensor
    aux_input: Tensor | None = None


def _feeds(cell: type[Cell], args: Args) -> list[_Feed]:
    input, aux_input = args["input"], args.get("aux_input")
    if "merge_outputs" not in args:
        return [_Feed("", input)]
    aux_weights = [name for prefix in DIRECTIONS for name in cell.aux_weights(args, prefix)]
    if any(args[name] is not None for name in aux_weights):
        require_together(args, [*aux_weights, "aux_input"], "cross-linking needs them all")
        return [_Feed(prefix, input, aux_input) for prefix in DIRECTIONS]
    # In parallel linking, the auxiliary input is the input of the backward direction.
    return list(map(_Feed, DIRECTIONS, (input, aux_input or input)))


def _shapes(cell: type[Cell], args: Args) -> list[Shape]:
    leading = args["input"].shape[:2]
    if (aux_input := args.get("aux_input")) is not None:
        require_shape(aux_input, (*leading, aux_input.shape[-1]), ", with the input's steps")
    widths, states = [], []
    for prefix, input, aux_input in _feeds(cell, args):
        sizes = {
            "batches": leading[1 if args["time_major"] else 0],
            "inputs": input.shape[2],
            "aux_inputs": (aux_input or input).shape[2],
        }
        shapes = cell.check(args, prefix, sizes)
        widths.append(shapes[0][1])
        states += shapes
    outputs = [(*leading, width) for width in _arrange(args, widths, sum)]
    return outputs + states if _has_states(args) else outputs


def _run(cell: type[Cell], args: Args) -> list[Array]:
    time_axis = 0 if args["time_major"] else 1
    outputs, last_states = [], []
    for prefix, input, aux_input in _feeds(cell, args):
        layer = cell(args, prefix)
        states = layer.first_states()
        weighed = layer.weigh(input.real, real_or_none(aux_input)).swapaxes(0, time_axis)
        output = np.empty((*input.shape[:2], states[0].shape[1]), np.float32)
        by_time, times = output.swapaxes(0, time_axis), range(len(weighed))
        for time in reversed(times) if prefix == "backward_" else times:
            states = layer.step(weighed[time], states)
            by_time[time] = states[0]
        outputs.append(output)
        last_states += states
    outputs = _arrange(args, outputs, lambda both: np.concatenate(both, 2))
    return outputs + last_states if _has_states(args) else outputs


def _has_states(args: Args) -> bool:
    return any(name.startswith(("new_", "forward_new_")) for name in args)


def _arrange(args: Args, parts: list[Any], merge: Callable[[list[Any]], Any]) -> list[Any]:
    """The sequences to put out. Merging leaves a backward output unused, if there is one."""
    if args.get("merge_outputs"):
        return [merge(parts), parts[1]] if "backward_output" in args else [merge(parts)]
    if len(parts) == 2 and "backward_output" not in args:
        raise OperandError(
            "merge_outputs", "is false; it must be true, since there is no backward output"
        )
    return parts
