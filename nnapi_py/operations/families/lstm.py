"""Long short-term memory on floats: one step, a sequence, and a sequence in both directions."""

from dataclasses import replace

import numpy as np

from nnapi_py.ir.dtypes import Array, Shape
from nnapi_py.ir.enums import FeatureLevel, Op
from nnapi_py.operations.definition import operation
from nnapi_py.operations.helpers.lstm_cell import (
    AUX_WEIGHTS,
    NORM_WEIGHTS,
    LstmCell,
    gate_slots,
    gates_in_use,
    weight_slots,
)
from nnapi_py.operations.helpers.recurrence import (
    AUX_SEQUENCE,
    MERGE_OUTPUTS,
    SEQUENCE,
    TIME_MAJOR,
    Args,
    CellActivation,
    activation_slot,
    both_ways,
    renamed,
    sequence_hooks,
    sequence_signatures,
)
from nnapi_py.operations.hybrid import with_hybrid_forms
from nnapi_py.operations.signature import FLOAT_FOR_T, FLOATS, Data, Scalar, Signature
from nnapi_py.operations.tensor import Tensor

_STATES = [Data("output_state"), Data("cell_state")]
_NEW_STATES = renamed("new_", _STATES)
_SETTINGS = [
    activation_slot(CellActivation.TANH),
    Scalar("cell_clip", FLOAT_FOR_T, minimum=0, default=0.0),
    Scalar("projection_clip", FLOAT_FOR_T, minimum=0, default=0.0),
]


@operation(Op.LSTM)
class Lstm:
    """One step of a long short-term memory layer."""

    signatures = with_hybrid_forms(
        [
            Signature(
                FLOATS,
                [Data("input", run_rank=2), *weight_slots(), *_STATES, *_SETTINGS],
                [Data("scratch"), *_NEW_STATES, Data("output")],
                optional=[
                    [replace(slot, since=FeatureLevel.L3) for slot in gate_slots(NORM_WEIGHTS)]
                ],
            )
        ]
    )

    @staticmethod
    def shape(input: Tensor, args: Args) -> list[Shape]:
        batches, inputs = input.shape
        output, cell = LstmCell.check(args, "", {"batches": batches, "inputs": inputs})
        return [(batches, cell[1] * len(gates_in_use(args))), output, cell, output]

    @staticmethod
    def run(input: Tensor, scratch: Tensor, args: Args) -> list[Array]:
        layer = LstmCell(args, "")
        output, cell = layer.step(layer.weigh(input.real, None), layer.first_states())
        return [np.zeros(scratch.shape, scratch.dtype), output, cell, output]


@operation(Op.UNIDIRECTIONAL_SEQUENCE_LSTM, since=FeatureLevel.L3)
class UnidirectionalSequenceLstm:
    """Run a long short-term memory layer along a sequence."""

    signatures = sequence_signatures(
        [SEQUENCE, *weight_slots(), *_STATES, *_SETTINGS, TIME_MAJOR, *gate_slots(NORM_WEIGHTS)],
        _NEW_STATES,
        ["output"],
    )
    shape, run, level = sequence_hooks(LstmCell)


@operation(Op.BIDIRECTIONAL_SEQUENCE_LSTM, since=FeatureLevel.L3)
class BidirectionalSequenceLstm:
    """Run two long short-term memory layers along a sequence, one from each end."""

    signatures = sequence_signatures(
        [
            SEQUENCE,
            *both_ways(weight_slots()),
            *both_ways(_STATES),
            AUX_SEQUENCE,
            *both_ways(gate_slots(AUX_WEIGHTS)),
            *_SETTINGS,
            MERGE_OUTPUTS,
            TIME_MAJOR,
            *both_ways(gate_slots(NORM_WEIGHTS)),
        ],
        both_ways(_NEW_STATES),
        ["output", "backward_output"],
        ["output"],
    )
    shape, run, level = sequence_hooks(LstmCell)
