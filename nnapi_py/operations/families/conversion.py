"""Operations that change the type of a tensor."""

import numpy as np

from nnapi_py.ir.dtypes import Array
from nnapi_py.ir.enums import FeatureLevel, Op, Type
from nnapi_py.ir.errors import show_dims
from nnapi_py.ir.operand_type import merge_dims
from nnapi_py.operations.checks import require
from nnapi_py.operations.definition import Elementwise, operation
from nnapi_py.operations.signature import BOOLS, FLOATS, INTS, QUANT8, Data, Signature, up_to
from nnapi_py.operations.tensor import Tensor

_CONVERTIBLE = FLOATS | INTS | {Type.TENSOR_QUANT8_ASYMM}
_COPYABLE = BOOLS | {
    Type.TENSOR_QUANT8_ASYMM_SIGNED,
    Type.TENSOR_QUANT8_SYMM,
    Type.TENSOR_QUANT16_ASYMM,
    Type.TENSOR_QUANT16_SYMM,
}


class _RealConversion(Elementwise):
    @staticmethod
    def run(input: Tensor) -> Array:
        return input.real  # Storing it in the output does the rest.


@operation(Op.QUANTIZE, since=FeatureLevel.L3, zero_sized=True)
class Quantize(_RealConversion):
    """Round real numbers to the steps of the output's scale and zero point."""

    signatures = (Signature(FLOATS, [Data("input")], [Data("output", QUANT8)]),)


@operation(Op.DEQUANTIZE, zero_sized=True)
class Dequantize(_RealConversion):
    """Give the real numbers that quantised elements stand for."""

    signatures = (
        Signature(
            QUANT8 | {Type.TENSOR_QUANT8_SYMM, Type.TENSOR_QUANT8_SYMM_PER_CHANNEL},
            [Data("input", rank=up_to(4))],
            [Data("output", FLOATS)],
        ),
    )


@operation(Op.CAST, since=FeatureLevel.L3)
class Cast(Elementwise):
    """Convert the stored elements, ignoring scales. Integer results truncate and saturate."""

    signatures = (
        Signature(_CONVERTIBLE, [Data("input")], [Data("output", _CONVERTIBLE)]),
        Signature(_COPYABLE, [Data("input")], [Data("output")], since=FeatureLevel.L4),
    )

    @staticmethod
    def validate(input: Tensor, output: Tensor) -> None:
        given, expected = output.declared.dims, input.declared.dims
        require(
            output.declared.shape is None or merge_dims(given, expected) is not None,
            output,
            f"has shape {show_dims(given)}; it must be {show_dims(expected)}, like the input",
        )

    @staticmethod
    def run(input: Tensor, output: Tensor) -> Array:
        if input.type not in FLOATS or output.type in FLOATS:
            return input.data
        bounds = np.iinfo(output.dtype)
        values: Array = np.nan_to_num(input.data.astype(np.float64))
        return values.clip(bounds.min, bounds.max).astype(output.dtype)
