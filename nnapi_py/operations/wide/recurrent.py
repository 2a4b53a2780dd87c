"""The integer LSTM along a sequence."""

from dataclasses import replace

import numpy as np

from nnapi_py.ir.dtypes import Array, Shape
from nnapi_py.ir.enums import Op
from nnapi_py.operations.definition import DEFINITIONS, operation
from nnapi_py.operations.families.quantized_lstm import IntegerCell, QuantizedLstm
from nnapi_py.operations.helpers.lstm_cell import LstmCell
from nnapi_py.operations.helpers.recurrence import SEQUENCE, TIME_MAJOR, Args
from nnapi_py.operations.tensor import Tensor

(_STEP,) = QuantizedLstm.signatures


@operation(Op.QUANTIZED_SEQUENCE_LSTM)
class QuantizedSequenceLstm:
    """Run QUANTIZED_LSTM along a sequence."""

    signatures = (replace(_STEP, inputs=[SEQUENCE, *_STEP.inputs[1:], TIME_MAJOR]),)
    check = staticmethod(QuantizedLstm.check)
    decode = staticmethod(QuantizedLstm.decode)

    @staticmethod
    def shape(input: Tensor, time_major: bool, args: Args) -> list[Shape]:
        sizes = {"batches": input.shape[1 if time_major else 0], "inputs": input.shape[2]}
        output, cell = LstmCell.check(args, "", sizes)
        return [output, cell, (*input.shape[:2], output[1])]

    @staticmethod
    def run(
        input: Tensor, output: Tensor, time_major: bool, args: Args, params: IntegerCell
    ) -> list[Array]:
        step, time_axis = DEFINITIONS[Op.QUANTIZED_LSTM].run, 0 if time_major else 1
        assert step is not None
        outputs, names = np.empty(output.shape, output.dtype), ("output_state", "cell_state")
        now = dict(args)
        for row, place in zip(
            input.data.swapaxes(0, time_axis), outputs.swapaxes(0, time_axis), strict=True
        ):
            now["input"] = input.holding(row)
            *states, place[...] = step(now, params)
            now |= {n: now[n].holding(now[n].store(s)) for n, s in zip(names, states, strict=True)}
        return [*(now[name].data for name in names), outputs]
