"""Operations that change the type of a tensor."""

import numpy as np

from nnapi_py.ir.dtypes import Array
from nnapi_py.ir.enums import FeatureLevel, Op, Type
from nnapi_py.ir.errors import show_dims
from nnapi_py.ir.operand_type import dims_agree
from nnapi_py.operations.checks import require
from nnapi_py.operations.definition import Elementwise, operation
from nnapi_py.operations.signature import (
    ALL_FLOATS,
    ALL_INTS,
    ALL_QUANTIZED,
    ALL_TENSORS,
    BOOLS,
    FLOATS,
    INTS,
    QUANT8,
    Data,
    Signature,
    up_to,
)
from nnapi_py.operations.tensor import Tensor, round_half_away

_CONVERTIBLE = FLOATS | INTS | {Type.TENSOR_QUANT8_ASYMM}
_COPYABLE = BOOLS | {
    Type.TENSOR_QUANT8_ASYMM_SIGNED,
    Type.TENSOR_QUANT8_SYMM,
    Type.TENSOR_QUANT16_ASYMM,
    Type.TENSOR_QUANT16_SYMM,
}
_PLAIN = ALL_FLOATS | ALL_INTS
_QUANTIZABLE = ALL_QUANTIZED - {Type.TENSOR_QUANT4_SYMM} | INTS


@operation(Op.QUANTIZE, since=FeatureLevel.L3, zero_sized=True)
class Quantize(Elementwise):
    """Round real numbers to the steps of the output's scale and zero point."""

    signatures = (
        Signature(FLOATS, [Data("input")], [Data("output", QUANT8)]),
        Signature(
            FLOATS | ALL_QUANTIZED, [Data("input")], [Data("output", _QUANTIZABLE)], is_nnapi=False
        ),
    )

    @staticmethod
    def run(input: Tensor, output: Tensor) -> Array:
        if output.quantized:
            return input.real
        steps = np.nan_to_num(input.real.astype(np.float64) / output.scale)
        return round_half_away(steps).clip(-(2**31), 2**31 - 1)


@operation(Op.DEQUANTIZE, zero_sized=True)
class Dequantize(Elementwise):
    """Give the real numbers that quantised elements stand for."""

    signatures = (
        Signature(
            QUANT8 | {Type.TENSOR_QUANT8_SYMM, Type.TENSOR_QUANT8_SYMM_PER_CHANNEL},
            [Data("input", rank=up_to(4))],
            [Data("output", FLOATS)],
        ),
    )

    @staticmethod
    def run(input: Tensor) -> Array:
        return input.real


@operation(Op.CAST, since=FeatureLevel.L3)
class Cast(Elementwise):
    """Convert the stored elements, ignoring scales. Integer results truncate and saturate."""

    signatures = (
        Signature(_CONVERTIBLE, [Data("input")], [Data("output", _CONVERTIBLE)]),
        Signature(
            _COPYABLE,
            [Data("input")],
            [Data("output")],
            since=FeatureLevel.L4,
            novelty="casting this type to itself",
            wide_types=ALL_TENSORS,
        ),
        Signature(_PLAIN, [Data("input")], [Data("output", _PLAIN)], is_nnapi=False),
    )

    @staticmethod
    def validate(input: Tensor, output: Tensor) -> None:
        given, expected = output.declared.dims, input.declared.dims
        require(
            output.declared.shape is None or dims_agree(given, expected),
            output,
            f"has shape {show_dims(given)}; it must be {show_dims(expected)}, like the input",
        )

    @staticmethod
    def run(input: Tensor, output: Tensor) -> Array:
        if input.type not in ALL_FLOATS or output.type in ALL_FLOATS:
            return input.data
        bounds = np.iinfo(output.dtype)
        values: Array = np.nan_to_num(input.data.astype(np.float64))
        return values.clip(bounds.min, bounds.max).astype(output.dtype)
