"""Long short-term memory in integers. Gates take Q3 numbers and give Q0 ones."""

import math
from typing import NamedTuple

import numpy as np

from nnapi_py.host import blas
from nnapi_py.ir.dtypes import Array, Shape
from nnapi_py.ir.enums import FeatureLevel, Op, Type
from nnapi_py.operations.accumulation import centered, require_bias_scale, require_finite_scales
from nnapi_py.operations.checks import require, require_positive
from nnapi_py.operations.definition import operation
from nnapi_py.operations.fixed_point import Multiplier, rescale, rounding_shift, saturate
from nnapi_py.operations.helpers.fixed_functions import ONE, inverse_sqrt, logistic, multiply, tanh
from nnapi_py.operations.helpers.lstm_cell import (
    BIAS,
    GATES,
    INPUT_WEIGHTS,
    NORM_WEIGHTS,
    PEEPHOLE_WEIGHTS,
    RECURRENT_WEIGHTS,
    LstmCell,
    gate_slots,
    gates_in_use,
    weight_slots,
)
from nnapi_py.operations.helpers.recurrence import Args
from nnapi_py.operations.signature import Data, Scalar, Signature
from nnapi_py.operations.tensor import Tensor

_INT16 = Type.TENSOR_QUANT16_SYMM
_GATE_BITS = 3
_GATE_SCALE = 2.0 ** (_GATE_BITS - 15)


def _weigh(values: Array, weights: Array) -> Array:
    """Doubles hold these sums exactly, and NumPy multiplies them far faster than integers."""
    return blas.matmul(values.astype(np.float64), weights.astype(np.float64).T).astype(np.int64)


def _state_shapes(input: Tensor, args: Args) -> list[Shape]:
    batches, inputs = input.shape
    return LstmCell.check(args, "", {"batches": batches, "inputs": inputs})


_UNIT = {Type.TENSOR_QUANT8_ASYMM: (1 / 128, 128)}
BASIC_CELL_BITS = 4
_CELL_RANGE = {_INT16: (2.0 ** (BASIC_CELL_BITS - 15), 0)}


@operation(Op.QUANTIZED_16BIT_LSTM, since=FeatureLevel.L3)
class Quantized16BitLstm:
    """One step of a plain long short-term memory layer, in uint8 with a 16-bit cell."""

    signatures = (
        Signature(
            frozenset({Type.TENSOR_QUANT8_ASYMM}),
            [
                Data("input", run_rank=2, quantized_as=_UNIT),
                *(
                    Data(kind.format(gate), quantized_like=INPUT_WEIGHTS.format("input"))
                    for kind in (INPUT_WEIGHTS, RECURRENT_WEIGHTS)
                    for gate in GATES
                ),
                *(Data(BIAS.format(gate), Type.TENSOR_INT32) for gate in GATES),
                Data("cell_state", _INT16, quantized_as=_CELL_RANGE),
                Data("output_state", quantized_as=_UNIT),
            ],
            [
                Data("new_cell_state", _INT16, quantized_as=_CELL_RANGE),
                Data("output", quantized_as=_UNIT),
            ],
        ),
    )

    @staticmethod
    def check(input: Tensor, input_to_input_weights: Tensor, args: Args) -> None:
        require_finite_scales(input_to_input_weights)
        for gate in GATES:
            require_bias_scale(input, input_to_input_weights, args[BIAS.format(gate)])

    @staticmethod
    def decode(input_gate_bias: Tensor) -> Multiplier:
        return Multiplier.of(input_gate_bias.scale / _GATE_SCALE)

    @staticmethod
    def shape(input: Tensor, args: Args) -> list[Shape]:
        return _state_shapes(input, args)[::-1]

    @staticmethod
    def run(
        input: Tensor, cell_state: Tensor, output_state: Tensor, args: Args, params: Multiplier
    ) -> list[Array]:
        # Android joins the two vectors in one order and their weights in the other.
        values = np.hstack([centered(input), centered(output_state)])

        def gate(name: str) -> Array:
            kinds = (RECURRENT_WEIGHTS, INPUT_WEIGHTS)
            weights = np.hstack([centered(args[kind.format(name)]) for kind in kinds])
            total = rescale(_weigh(values, weights) + args[BIAS.format(name)].data, params)
            return (tanh if name == "cell" else logistic)(saturate(total, 16), _GATE_BITS)

        admitted = rounding_shift(multiply(gate("input"), gate("cell")), BASIC_CELL_BITS)
        cell = saturate(admitted + multiply(cell_state.data, gate("forget")), 16)
        squashed = tanh(saturate(cell << (BASIC_CELL_BITS - _GATE_BITS), 16), _GATE_BITS)
        return [
            cell,
            rounding_shift(multiply(gate("output"), squashed), 8) + output_state.zero_point,
        ]


class IntegerCell(NamedTuple):
    cell_bits: int  # The cell state is in this Q format.
    sum_scales: dict[str, float]  # By gate: of its sum, before any normalisation.


@operation(Op.QUANTIZED_LSTM, since=FeatureLevel.L4)
class QuantizedLstm:
    """One step of a long short-term memory layer, in int8 with a 16-bit cell."""

    signatures = (
        Signature(
            frozenset({Type.TENSOR_QUANT8_ASYMM_SIGNED}),
            [
                Data("input", run_rank=2),
                *weight_slots(Type.TENSOR_QUANT8_SYMM, _INT16, Type.TENSOR_INT32),
                Data("output_state"),
                Data("cell_state", _INT16),
                *gate_slots(NORM_WEIGHTS, _INT16),
                Scalar("cell_clip", Type.FLOAT32, omissible=True, minimum=0, default=0.0),
                Scalar("projection_clip", Type.FLOAT32, omissible=True, minimum=0, default=0.0),
                *(Scalar(f"{g}_gate_scale", Type.FLOAT32, default=_GATE_SCALE) for g in GATES),
                Scalar("hidden_zero_point", Type.INT32, default=0),
                Scalar("hidden_scale", Type.FLOAT32),
            ],
            [
                Data("new_output_state", quantized_like="output_state"),
                Data("new_cell_state", _INT16, quantized_like="cell_state"),
                Data("output", quantized_like="output_state"),
            ],
        ),
    )

    @staticmethod
    def check(
        cell_state: Tensor, hidden_zero_point: int | None, hidden_scale: float | None, args: Args
    ) -> None:
        require_finite_scales(*(value for value in args.values() if isinstance(value, Tensor)))
        power = math.log2(cell_state.scale)
        require(
            abs(power - round(power)) < 1e-3 and -15 <= round(power) <= -9,
            cell_state,
            f"has scale {cell_state.scale:.9g}; it must be a power of two, from 2^-15 to 2^-9",
        )
        require(
            hidden_zero_point is None or -128 <= hidden_zero_point <= 127,
            "hidden_zero_point",
            f"is {hidden_zero_point}; it must be -128 to 127",
        )
        require_positive(hidden_scale=hidden_scale)

    @staticmethod
    def decode(cell_state: Tensor, args: Args) -> IntegerCell:
        scales = dict.fromkeys(gates_in_use(args), _GATE_SCALE)
        for gate in scales if args[NORM_WEIGHTS.format("forget")] else ():
            scales[gate] = args[f"{gate}_gate_scale"]
            require_positive(**{f"{gate}_gate_scale": scales[gate]})
        return IntegerCell(15 + round(math.log2(cell_state.scale)), scales)

    @staticmethod
    def shape(input: Tensor, args: Args) -> list[Shape]:
        output, cell = _state_shapes(input, args)
        return [output, cell, output]

    @staticmethod
    def run(
        cell_state: Tensor,
        cell_clip: float,
        hidden_zero_point: int,
        hidden_scale: float,
        args: Args,
        params: IntegerCell,
    ) -> list[Array]:
        cell = centered(cell_state)
        forget = _gate("forget", cell, args, params)
        admit = _gate("input", cell, args, params) if "input" in params.sum_scales else ONE - forget
        admitted = rounding_shift(admit * _gate("cell", cell, args, params), 15 + params.cell_bits)
        cell = saturate(rounding_shift(forget * cell, 15) + admitted, 16)
        cell = _clip(cell, cell_clip, cell_state)

        product = _gate("output", cell, args, params) * tanh(cell, params.cell_bits)
        hidden = rescale(product, scale_ratio(2.0**-15, 2.0**-15, hidden_scale))
        if args["projection_weights"]:
            # On its way to a projection, TFLite stores it with the zero point negated.
            output = _project(saturate(hidden - hidden_zero_point, 8) + hidden_zero_point, args)
        else:
            output = saturate(hidden + hidden_zero_point, 8)
        return [output, cell, output]


def scale_ratio(first: float, second: float, divisor: float) -> Multiplier:
    """first * second / divisor, rounded to float32 at each step as TFLite's scales are."""
    ratio = np.float32(first) * np.float32(second) / np.float32(divisor)
    return Multiplier.of(float(np.nan_to_num(ratio)))


def _gate(gate: str, cell: Array, args: Args, params: IntegerCell) -> Array:
    scale, norm = params.sum_scales[gate], args[NORM_WEIGHTS.format(gate)]
    bias = args[BIAS.format(gate)].data

    def weigh(source: Tensor, kind: str, bias: Array | int = 0) -> Array:
        weights = args[kind.format(gate)]
        products = _weigh(centered(source), weights.data) + bias
        return rescale(products, scale_ratio(weights.scale, source.scale, scale))

    total = saturate(weigh(args["input"], INPUT_WEIGHTS, 0 if norm else bias), 16)
    total = saturate(total + weigh(args["output_state"], RECURRENT_WEIGHTS), 16)
    if peephole := args.get(PEEPHOLE_WEIGHTS.format(gate)):
        ratio = scale_ratio(2.0 ** (params.cell_bits - 15), peephole.scale, scale)
        total = saturate(total + rescale(cell * _spread(peephole, args["output_state"]), ratio), 16)
    if norm:
        total = _normalize(total, norm, bias)
    return (tanh if gate == "cell" else logistic)(total, _GATE_BITS)


def _spread(peephole: Tensor, output_state: Tensor) -> Array:
    """The peephole weight of each element of the cell state.

    TFLite steps through the cell state in rows as long as the output's. Where a projection makes
    those shorter, the last weights go unused and the last elements have no peephole.
    """
    batches, outputs = output_state.shape
    spread = np.zeros(batches * peephole.size, np.int64)
    used = np.tile(peephole.data[:outputs], batches)
    spread[: used.size] = used
    return spread.reshape(batches, -1)


def norm_settings(weights: Tensor) -> tuple[Multiplier, int]:
    """What brings a normalised sum to Q3, and what stands in for a variance below 1."""
    fallback = int(np.clip(np.float32(weights.scale) * 10000, 1, 2**30))
    return Multiplier.of(weights.scale / _GATE_SCALE), fallback


def _normalize(values: Array, weights: Tensor, bias: Array) -> Array:
    """Layer normalisation. The mean and the normalised values carry 10 extra bits."""
    units = values.shape[1]
    total = values.sum(1, keepdims=True) << 10
    mean = np.sign(total) * (abs(total) // units)
    squares = (values * values).sum(1, keepdims=True)
    variance = (squares * (2**20 // units) - mean * mean) >> 20
    multiplier, fallback = norm_settings(weights)
    normal = rescale(
        (values << 10) - mean, inverse_sqrt(np.where(variance < 1, fallback, variance))
    )
    weighed = rounding_shift(normal * weights.data + bias, 10)
    return saturate(rescale(weighed, multiplier), 16)


def _project(hidden: Array, args: Args) -> Array:
    weights, bias = args["projection_weights"], args["projection_bias"]
    state = args["output_state"]
    total = _weigh(hidden, weights.data) + (bias.data if bias else 0)
    steps = rescale(total, scale_ratio(weights.scale, args["hidden_scale"], state.scale))
    return _clip(saturate(steps + state.zero_point, 8), args["projection_clip"], state)


def clip_steps(limit: float, like: Tensor) -> int:
    """A limit of less than one step gives 0, and clips nothing."""
    return int(min(float(np.float32(limit) / np.float32(like.scale)), np.iinfo(like.dtype).max))


def _clip(stored: Array, limit: float, like: Tensor) -> Array:
    steps = clip_steps(limit, like)
    return stored.clip(-steps, steps) if steps else stored
