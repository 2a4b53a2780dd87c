"""Operations that join tensors or take them apart."""

import numpy as np

from nnapi_py.graph.dtypes import Array, Shape
from nnapi_py.graph.enums import FeatureLevel, Op, Type
from nnapi_py.operations.checks import require, require_shape
from nnapi_py.operations.definition import operation
from nnapi_py.operations.signature import FLOATS, INTS, QUANT8, Data, Many, Scalar, Signature
from nnapi_py.operations.tensor import Tensor


@operation(Op.PACK, since=FeatureLevel.L6)
class Pack:
    """Stack equal tensors along a new axis."""

    signatures = (
        Signature(
            FLOATS | QUANT8 | INTS,
            [Scalar("axis", Type.INT32, default=0), Many("values", quantized_like="values")],
            [Data("output", quantized_like="values")],
        ),
    )

    @staticmethod
    def shape(axis: int, values: list[Tensor]) -> Shape:
        first = values[0].shape
        for value in values:
            require_shape(value, first, ", like input 1")
        require(0 <= axis <= len(first), "axis", f"is {axis}; it must be 0 to {len(first)}")
        return (*first[:axis], len(values), *first[axis:])

    @staticmethod
    def run(axis: int, values: list[Tensor]) -> Array:
        return np.stack([value.data for value in values], axis)
