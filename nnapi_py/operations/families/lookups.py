"""Operations that pick slices of a tensor by index or by key.

Indices and keys are data, so each run checks them. `shape` checks constant ones too, so that a
mistake shows when the model is finished.
"""

import numpy as np

from nnapi_py.ir.dtypes import Array, Shape
from nnapi_py.ir.enums import FeatureLevel, Op, Type
from nnapi_py.ir.quantization import real_rows
from nnapi_py.operations.checks import (
    OperandError,
    check_if_constant,
    require_indices,
    require_shape,
)
from nnapi_py.operations.definition import operation
from nnapi_py.operations.rearranging import NUMBERS, OUTPUT_LIKE_INPUT, Along, along, resized
from nnapi_py.operations.signature import FLOATS, INTS, WEIGHTS, Data, Scalar, Signature, at_least
from nnapi_py.operations.tensor import Tensor
from nnapi_py.operations.unknown_size import UNKNOWN

_BYTES = Type.TENSOR_QUANT8_ASYMM
_OUTPUT_LIKE_VALUES = Data("output", quantized_like="values")


def _check_keys(keys: Tensor) -> None:
    data = keys.data
    if (falls := np.flatnonzero(data[1:] < data[:-1])).size:
        at = falls[0] + 1
        raise OperandError(
            keys, f"holds {data[at]} at [{at}], after {data[at - 1]}; it must be in ascending order"
        )


def _taken_shape(source: Tensor, indices: Tensor, axis: int) -> Shape:
    if source.shape[axis] is not UNKNOWN:
        check_if_constant(require_indices, indices, source.shape[axis])
    return resized(source.shape, axis, *indices.shape)


def _take(source: Tensor, indices: Tensor, axis: int) -> Array:
    require_indices(indices, source.shape[axis])
    return np.take(source.data, indices.data, axis)


@operation(Op.GATHER, since=FeatureLevel.L3)
class Gather:
    """Pick slices along an axis by their indices."""

    signatures = (
        Signature(
            NUMBERS,
            [Data("input"), Scalar("axis", Type.INT32, default=0), Data("indices", INTS)],
            [OUTPUT_LIKE_INPUT],
        ),
    )

    @staticmethod
    def decode(input: Tensor, axis: int) -> Along:
        return along(axis, input)

    @staticmethod
    def shape(input: Tensor, indices: Tensor, params: Along) -> Shape:
        return _taken_shape(input, indices, params.axis)

    @staticmethod
    def run(input: Tensor, indices: Tensor, params: Along) -> Array:
        return _take(input, indices, params.axis)


@operation(Op.EMBEDDING_LOOKUP)
class EmbeddingLookup:
    """Pick rows of a table by their indices."""

    signatures = (
        Signature(
            NUMBERS,
            [Data("indices", INTS, run_rank=1), Data("values", run_rank=at_least(2))],
            [_OUTPUT_LIKE_VALUES],
            later={
                Type.TENSOR_INT32: FeatureLevel.L3,
                Type.TENSOR_QUANT8_ASYMM: FeatureLevel.L3,
                Type.TENSOR_FLOAT16: FeatureLevel.L4,
            },
        ),
        # The rows that it picks become the real numbers that they stand for.
        Signature(
            FLOATS,
            [Data("indices", INTS, run_rank=1), Data("values", WEIGHTS, run_rank=at_least(2))],
            [Data("output")],
            is_nnapi=False,
        ),
    )

    @staticmethod
    def shape(indices: Tensor, values: Tensor) -> Shape:
        return _taken_shape(values, indices, 0)

    @staticmethod
    def run(indices: Tensor, values: Tensor, output: Tensor) -> Array:
        if output.quantized or not values.quantized:
            return _take(values, indices, 0)
        require_indices(indices, values.shape[0])
        assert values.value is not None
        return real_rows(values.declared, values.value, values.shape, indices.data)


@operation(Op.HASHTABLE_LOOKUP)
class HashtableLookup:
    """Pick rows of a table by their sorted keys; a missing key gives zero bytes and no hit."""

    signatures = (
        Signature(
            frozenset({Type.TENSOR_FLOAT32, Type.TENSOR_INT32, _BYTES}),
            [Data("lookups", INTS, run_rank=1), Data("keys", INTS, run_rank=1), Data("values")],
            [_OUTPUT_LIKE_VALUES, Data("hits", _BYTES, quantized_as={_BYTES: (1.0, 0)})],
        ),
    )

    @staticmethod
    def shape(lookups: Tensor, keys: Tensor, values: Tensor) -> list[Shape]:
        require_shape(keys, values.shape[:1], ": one key for each row of the values")
        check_if_constant(_check_keys, keys)
        return [resized(values.shape, 0, lookups.size), lookups.shape]

    @staticmethod
    def run(lookups: Tensor, keys: Tensor, values: Tensor) -> list[Array]:
        _check_keys(keys)
        rows = np.minimum(np.searchsorted(keys.data, lookups.data), keys.size - 1)
        hits = keys.data[rows] == lookups.data
        found = values.data[rows]
        found[~hits] = 0
        return [found, hits.astype(np.uint8)]
