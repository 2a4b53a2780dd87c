"""Products of matrices."""

import math

from nnapi_py.ir.dtypes import Array, Shape
from nnapi_py.ir.enums import FeatureLevel, Fuse, Op, Type
from nnapi_py.ir.errors import show_dims, show_shape
from nnapi_py.operations.accumulation import (
    BIAS_FOR_T,
    check_scales,
    factors,
    finish_sums,
    matrix_sums,
    require_finite_scales,
    scales_level,
)
from nnapi_py.operations.checks import require, require_elements, require_shape
from nnapi_py.operations.definition import operation
from nnapi_py.operations.piecewise import Piece, piecewise
from nnapi_py.operations.signature import ACTIVATION, FLOATS, INTS, QUANT8, Data, Scalar, Signature
from nnapi_py.operations.tensor import Tensor
from nnapi_py.operations.unknown_size import as_dims


def _check_layer(input: Shape, weights: Shape, bias: Shape) -> None:
    """A size of 0 passes, since at addOperation it is unknown."""
    units, terms = weights
    elements = math.prod(input)
    require(
        not terms or elements % terms == 0,
        "input",
        f"has {elements} elements {show_dims(input)}; that must be a multiple of {terms}, the "
        f"length of a row of the weights {show_dims(weights)}",
    )
    require(
        not units or bias[0] in (0, units),
        "bias",
        f"has shape {show_dims(bias)}; it must be [{units}], one for each row of the weights",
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
    )

    @staticmethod
    def validate(input: Tensor, weights: Tensor, bias: Tensor) -> None:
        if input.rank and weights.rank and bias.rank:
            _check_layer(input.declared.dims, weights.declared.dims, bias.declared.dims)

    @staticmethod
    def check(input: Tensor, weights: Tensor, bias: Tensor, output: Tensor) -> None:
        require_elements(weights)
        require_elements(bias)
        check_scales(input, weights, bias, output)

    @staticmethod
    def shape(input: Tensor, weights: Tensor, bias: Tensor) -> Shape:
        _check_layer(*(as_dims(tensor.shape) for tensor in (input, weights, bias)))
        units, terms = weights.shape
        return (input.size // terms, units)

    @staticmethod
    def level(input: Tensor, weights: Tensor, output: Tensor) -> FeatureLevel | None:
        return scales_level(input, weights, output)

    @staticmethod
    def run(
        input: Tensor, weights: Tensor, bias: Tensor, activation: Fuse, output: Tensor
    ) -> Array:
        values, matrix = factors(input, weights)
        rows = values.reshape(-1, weights.shape[1])

        def compute(piece: Piece) -> Array:
            sums = matrix_sums(rows[piece[0]], matrix.T)
            return finish_sums(sums, input, weights, bias, activation, output)

        return piecewise(output, compute, whole_rows=True)


@operation(Op.BATCH_MATMUL, since=FeatureLevel.L6)
class BatchMatmul:
    """Multiply two equal batches of matrices, either of them transposed."""

    signatures = (
        Signature(
            FLOATS | INTS | {Type.TENSOR_QUANT8_ASYMM_SIGNED},
            [
                Data("input", run_rank=range(2, 5)),
                Data("other", run_rank=range(2, 5)),
                Scalar("transpose_input", Type.BOOL, default=False, omissible=True),
                Scalar("transpose_other", Type.BOOL, default=False, omissible=True),
            ],
            [Data("output")],
        ),
    )

    @staticmethod
    def check(input: Tensor, other: Tensor, output: Tensor) -> None:
        require_finite_scales(input, other, output)

    @staticmethod
    def shape(input: Tensor, other: Tensor, transpose_input: bool, transpose_other: bool) -> Shape:
        batches = input.shape[:-2]
        rows, terms = input.shape[:-3:-1] if transpose_input else input.shape[-2:]
        columns = other.shape[-2 if transpose_other else -1]
        matrix = (columns, terms) if transpose_other else (terms, columns)
        why = f", to have the batches of input 0 {show_shape(input.shape)} and fit its matrices"
        require_shape(other, (*batches, *matrix), why)
        return (*batches, rows, columns)

    @staticmethod
    def run(
        input: Tensor, other: Tensor, transpose_input: bool, transpose_other: bool, output: Tensor
    ) -> Array:
        left, right = factors(input, other)
        left = left.swapaxes(-1, -2) if transpose_input else left
        right = right.swapaxes(-1, -2) if transpose_other else right

        def compute(piece: Piece) -> Array:
            sums = matrix_sums(left[piece[:-1]], right[piece[:-2]])
            return finish_sums(sums, input, other, None, Fuse.NONE, output)

        return piecewise(output, compute, whole_rows=True)
