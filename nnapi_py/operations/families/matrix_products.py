"""Products of matrices."""

import math

import numpy as np

from nnapi_py.ir.dtypes import Array, Shape
from nnapi_py.ir.enums import FeatureLevel, Fuse, Op, Type
from nnapi_py.ir.errors import show_shape
from nnapi_py.operations.accumulation import (
    BIAS_FOR_T,
    check_scales,
    factors,
    finish_sums,
    matrix_sums,
    require_finite_scales,
    scales_level,
)
from nnapi_py.operations.checks import broadcast_shapes, require, require_elements, require_shape
from nnapi_py.operations.definition import operation
from nnapi_py.operations.hybrid import (
    INPUT_QUANTIZATION,
    WEIGHTS_FOR_T,
    InputQuantization,
    quantize_rows,
)
from nnapi_py.operations.piecewise import Piece, piecewise
from nnapi_py.operations.signature import (
    ACTIVATION,
    FLOATS,
    INTS,
    QUANT8,
    QUANT16,
    Data,
    Need,
    Scalar,
    Signature,
    at_least,
)
from nnapi_py.operations.tensor import Tensor
from nnapi_py.operations.unknown_size import as_shape

_PER_CHANNEL = Type.TENSOR_QUANT8_SYMM_PER_CHANNEL
_STEPS = QUANT8 | QUANT16
_WIDE_WEIGHTS_FOR_T = WEIGHTS_FOR_T | dict.fromkeys(_STEPS, _STEPS | {_PER_CHANNEL})
_WIDE_OUTPUT_FOR_T = {code: frozenset({code}) for code in FLOATS} | dict.fromkeys(_STEPS, _STEPS)
_FLIPS = [
    Scalar(f"transpose_{name}", Type.BOOL, default=False, omissible=True)
    for name in ("input", "other")
]


def _check_layer(input: Shape, weights: Shape, bias: Shape) -> None:
    units, terms = weights
    elements = math.prod(input)
    require(
        elements % terms == 0,
        "input",
        f"has {elements} elements {show_shape(input)}; that must be a multiple of {terms}, the "
        f"length of a row of the weights {show_shape(weights)}",
    )
    problem = f"has shape {show_shape(bias)}; it must be [{units}], one for each row of the weights"
    require(bias[0] == units, "bias", problem)


def _require_scales_by_column(input: Tensor, weights: Tensor, axis: int) -> None:
    """Integer sums are scaled when they are complete, so their terms must share a scale."""
    given = weights.declared.channel_dim
    problem = f"has scales along dimension {given}; they must be along {axis}"
    require(
        not (input.quantized and weights.declared.channel_scales) or given == axis, weights, problem
    )


@operation(Op.FULLY_CONNECTED, zero_sized=True)
class FullyConnected:
    """Multiply the input, cut into rows, by the transposed weights, and add a bias."""

    signatures = (
        Signature(
            FLOATS | QUANT8,
            [
                Data("input", rank=range(2, 5)),
                Data("weights", rank=2),
                Data("bias", BIAS_FOR_T, rank=1),
                ACTIVATION,
            ],
            [Data("output")],
        ),
        Signature(
            FLOATS | _STEPS,
            [
                Data("input", rank=at_least(1)),
                Data("weights", _WIDE_WEIGHTS_FOR_T, rank=2),
                Data("bias", BIAS_FOR_T, rank=1),
                ACTIVATION,
                Scalar("keep_dims", Type.BOOL, default=False),
                INPUT_QUANTIZATION,
            ],
            [Data("output", _WIDE_OUTPUT_FOR_T)],
            is_nnapi=False,
        ),
    )

    @staticmethod
    def validate(input: Tensor, weights: Tensor, bias: Tensor) -> None:
        _require_scales_by_column(input, weights, 0)
        if input.dims and weights.dims and bias.dims and 0 not in weights.dims:
            _check_layer(*map(as_shape, (input.dims, weights.dims, bias.dims)))

    @staticmethod
    def check(input: Tensor, weights: Tensor, bias: Tensor, output: Tensor) -> None:
        require_elements(weights)
        require_elements(bias)
        check_scales(input, weights, bias, output)

    @staticmethod
    def shape(input: Tensor, weights: Tensor, bias: Tensor, keep_dims: bool | None) -> Shape:
        _check_layer(input.shape, weights.shape, bias.shape)
        units, terms = weights.shape
        if keep_dims:
            require_shape(input, (*input.shape[:-1], terms), ", to end in a row of the weights")
            return (*input.shape[:-1], units)
        return (input.size // terms, units)

    @staticmethod
    def level(input: Tensor, weights: Tensor, output: Tensor) -> Need | None:
        return scales_level(input, weights, output)

    @staticmethod
    def run(
        input: Tensor,
        weights: Tensor,
        bias: Tensor,
        activation: Fuse,
        input_quantization: InputQuantization | None,
        output: Tensor,
    ) -> Array:
        values, matrix = factors(input, weights)
        rows = quantize_rows(values.reshape(-1, weights.shape[1]), input_quantization)

        def compute(piece: Piece) -> Array:
            sums = matrix_sums(rows[piece[0]], matrix.T)
            return finish_sums(sums, input, weights, bias, activation, output)

        table = output.shaped((len(rows), len(matrix)))
        return piecewise(table, compute, whole_rows=True).reshape(output.shape)


@operation(Op.BATCH_MATMUL, since=FeatureLevel.L6)
class BatchMatmul:
    """Multiply two equal batches of matrices, either of them transposed."""

    signatures = (
        Signature(
            FLOATS | INTS | {Type.TENSOR_QUANT8_ASYMM_SIGNED},
            [
                Data("input", run_rank=range(2, 5)),
                Data("other", run_rank=range(2, 5)),
                *_FLIPS,
            ],
            [Data("output")],
        ),
        # Its batches broadcast, and quantised factors may give their plain sums.
        Signature(
            FLOATS | _STEPS,
            [
                Data("input", run_rank=at_least(2)),
                Data("other", _WIDE_WEIGHTS_FOR_T, run_rank=at_least(2)),
                *_FLIPS,
                INPUT_QUANTIZATION,
            ],
            [Data("output", _WIDE_OUTPUT_FOR_T | dict.fromkeys(_STEPS, _STEPS | INTS))],
            is_nnapi=False,
        ),
    )

    @staticmethod
    def check(input: Tensor, other: Tensor, output: Tensor) -> None:
        require_finite_scales(input, other, output)

    @staticmethod
    def shape(
        input: Tensor,
        other: Tensor,
        transpose_input: bool,
        transpose_other: bool,
        input_quantization: InputQuantization | None,
    ) -> Shape:
        batches = own_batches = input.shape[:-2]
        if input_quantization is not None:
            own_batches = other.shape[:-2]
            batches = broadcast_shapes(batches, own_batches, blamed=other)
            _require_scales_by_column(input, other, other.rank - (2 if transpose_other else 1))
        rows, terms = input.shape[:-3:-1] if transpose_input else input.shape[-2:]
        columns = other.shape[-2 if transpose_other else -1]
        matrix = (columns, terms) if transpose_other else (terms, columns)
        why = f", to have the batches of input 0 {show_shape(input.shape)} and fit its matrices"
        require_shape(other, (*own_batches, *matrix), why)
        return (*batches, rows, columns)

    @staticmethod
    def run(
        input: Tensor,
        other: Tensor,
        transpose_input: bool,
        transpose_other: bool,
        input_quantization: InputQuantization | None,
        output: Tensor,
    ) -> Array:
        left, right = factors(input, other)
        left = left.swapaxes(-1, -2) if transpose_input else left
        right = right.swapaxes(-1, -2) if transpose_other else right
        left = quantize_rows(left, input_quantization)
        left, right = (np.broadcast_to(a, output.shape[:-2] + a.shape[-2:]) for a in (left, right))

        def compute(piece: Piece) -> Array:
            sums = matrix_sums(left[piece[:-1]], right[piece[:-2]])
            return finish_sums(sums, input, other, None, Fuse.NONE, output)

        return piecewise(output, compute, whole_rows=True)
