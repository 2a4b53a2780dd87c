"""The basic recurrent layers, and SVDF."""

from collections.abc import Mapping
from dataclasses import replace
from enum import IntEnum

import numpy as np

from nnapi_py.ir.dtypes import Array, Shape
from nnapi_py.ir.enums import FeatureLevel, Op, Type
from nnapi_py.operations.checks import require
from nnapi_py.operations.definition import operation
from nnapi_py.operations.helpers.recurrence import (
    AUX_SEQUENCE,
    MERGE_OUTPUTS,
    SEQUENCE,
    TIME_MAJOR,
    Args,
    CellActivation,
    activation_slot,
    both_ways,
    require_shapes,
    sequence_hooks,
    sequence_signatures,
    weigher,
)
from nnapi_py.operations.hybrid import with_hybrid_forms
from nnapi_py.operations.signature import FLOATS, Data, Scalar, Signature
from nnapi_py.operations.tensor import Tensor

_ACTIVATION = activation_slot(CellActivation.NONE)
_OPTIONAL_ACTIVATION = replace(_ACTIVATION, omissible=True)
_CELL = [Data("weights", run_rank=2), Data("recurrent_weights"), Data("bias"), Data("state")]
_NEW_STATE = Data("new_state")
_AXES = {
    "weights": "units,inputs",
    "recurrent_weights": "units,units",
    "bias": "units",
    "state": "batches,units",
    "aux_weights": "units,aux_inputs",
}


class _Cell:
    """state = activation(input * weights + state * recurrent_weights + bias)"""

    def __init__(self, args: Args, prefix: str) -> None:
        given = {name: args.get(prefix + name) for name in _AXES}
        self._real = {name: tensor.real for name, tensor in given.items() if tensor}
        self._matmul = weigher(args)
        self._activation: CellActivation = args["activation"]

    @staticmethod
    def check(args: Args, prefix: str, sizes: Mapping[str, int]) -> list[Shape]:
        sizes = {**sizes, "units": args[prefix + "weights"].shape[0]}
        require_shapes(args, sizes, {prefix + name: axes for name, axes in _AXES.items()})
        return [args[prefix + "state"].shape]

    @staticmethod
    def aux_weights(args: Args, prefix: str) -> list[str]:
        return [prefix + "aux_weights"]

    def first_states(self) -> list[Array]:
        return [self._real["state"]]

    def weigh(self, inputs: Array, aux_inputs: Array | None) -> Array:
        weighed: Array = self._matmul(inputs, self._real["weights"].T) + self._real["bias"]
        if aux_inputs is not None:
            weighed += self._matmul(aux_inputs, self._real["aux_weights"].T)
        return weighed

    def step(self, weighed: Array, states: list[Array]) -> list[Array]:
        recurrent = self._matmul(states[0], self._real["recurrent_weights"].T)
        return [self._activation.apply(weighed + recurrent)]


@operation(Op.RNN)
class Rnn:
    """One step of a basic recurrent layer."""

    signatures = with_hybrid_forms(
        [
            Signature(
                FLOATS,
                [Data("input", run_rank=2), *_CELL, _OPTIONAL_ACTIVATION],
                [_NEW_STATE, Data("output")],
            )
        ]
    )

    @staticmethod
    def shape(input: Tensor, args: Args) -> list[Shape]:
        batches, inputs = input.shape
        return _Cell.check(args, "", {"batches": batches, "inputs": inputs}) * 2

    @staticmethod
    def run(input: Tensor, args: Args) -> list[Array]:
        cell = _Cell(args, "")
        return cell.step(cell.weigh(input.real, None), cell.first_states()) * 2


class Major(IntEnum):
    """The first axis of a sequence."""

    BATCH = 0
    TIME = 1


@operation(Op.UNIDIRECTIONAL_SEQUENCE_RNN, since=FeatureLevel.L3)
class UnidirectionalSequenceRnn:
    """Run a basic recurrent layer along a sequence."""

    signatures = sequence_signatures(
        [
            SEQUENCE,
            *_CELL,
            _ACTIVATION,
            Scalar("time_major", Type.INT32, choices=Major, default=Major.BATCH),
        ],
        [_NEW_STATE],
        ["output"],
    )
    shape, run, level = sequence_hooks(_Cell)


@operation(Op.BIDIRECTIONAL_SEQUENCE_RNN, since=FeatureLevel.L3)
class BidirectionalSequenceRnn:
    """Run two basic recurrent layers along a sequence, one from each end."""

    signatures = sequence_signatures(
        [
            SEQUENCE,
            *both_ways(_CELL),
            AUX_SEQUENCE,
            *both_ways([Data("aux_weights", omissible=True)]),
            _ACTIVATION,
            TIME_MAJOR,
            MERGE_OUTPUTS,
        ],
        both_ways([_NEW_STATE]),
        ["output", "backward_output"],
        ["output"],
    )
    shape, run, level = sequence_hooks(_Cell)


@operation(Op.SVDF)
class Svdf:
    """Filter the features of one frame, and then the last few frames over time."""

    signatures = with_hybrid_forms(
        [
            Signature(
                FLOATS,
                [
                    Data("input", run_rank=2),
                    Data("feature_weights", run_rank=2),
                    Data("time_weights", run_rank=2),
                    Data("bias", omissible=True),
                    Data("state"),
                    Scalar("rank", Type.INT32, minimum=1, default=1),
                    _OPTIONAL_ACTIVATION,
                ],
                [_NEW_STATE, Data("output")],
            )
        ]
    )

    @staticmethod
    def shape(
        input: Tensor, feature_weights: Tensor, time_weights: Tensor, rank: int, args: Args
    ) -> list[Shape]:
        (batches, inputs), filters = input.shape, feature_weights.shape[0]
        require(filters % rank == 0, "rank", f"is {rank}; it must divide the {filters} filters")
        memory, units = time_weights.shape[1], filters // rank
        # The state has room for the newest frame too, though the specification says otherwise.
        sizes = {"batches": batches, "inputs": inputs, "filters": filters, "memory": memory}
        sizes |= {"filters/rank": units, "filters*memory": filters * memory}
        axes = {
            "feature_weights": "filters,inputs",
            "time_weights": "filters,memory",
            "bias": "filters/rank",
            "state": "batches,filters*memory",
        }
        require_shapes(args, sizes, axes)
        return [(batches, filters * memory), (batches, units)]

    @staticmethod
    def run(
        input: Tensor,
        feature_weights: Tensor,
        time_weights: Tensor,
        bias: Tensor | None,
        state: Tensor,
        rank: int,
        activation: CellActivation,
        args: Args,
    ) -> list[Array]:
        batches = input.shape[0]
        frames = state.real.reshape(batches, *time_weights.shape).copy()
        frames[..., -1] = weigher(args)(input.real, feature_weights.real.T)
        output = (frames * time_weights.real).sum(2).reshape(batches, -1, rank).sum(2)
        if bias:
            output += bias.real
        aged = np.zeros_like(frames)
        aged[..., :-1] = frames[..., 1:]
        return [aged.reshape(state.shape), activation.apply(output)]
