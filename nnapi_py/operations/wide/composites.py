"""What transformers are made of. passes/recognition/ finds these where they are spelled out."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from nnapi_py.ir.dtypes import Array, Shape
from nnapi_py.ir.enums import Op, Type
from nnapi_py.ir.errors import show_shape
from nnapi_py.operations.accumulation import matmul
from nnapi_py.operations.checks import broadcast_shapes, require, require_shape
from nnapi_py.operations.definition import operation
from nnapi_py.operations.signature import (
    ALL_FLOATS,
    BOOLS,
    FLOATS,
    INTS,
    Data,
    Param,
    Scalar,
    Signature,
    at_least,
)
from nnapi_py.operations.tensor import Tensor

_EPSILON = Scalar("epsilon", Type.FLOAT32, default=1e-6)
_FACTORS = ("query", "key", "value")


class _RowNorm:
    @staticmethod
    def shape(input: Tensor, gain: Tensor, offset: Tensor | None) -> Shape:
        require(input.rank, input, "is a scalar; it must have rank 1 or more")
        for factor in (gain, offset):
            if factor and factor.size != 1:
                require_shape(factor, input.shape[-1:], ", like a row of the input")
        return input.shape

    @staticmethod
    def run(input: Tensor, gain: Tensor, offset: Tensor | None, epsilon: float) -> Array:
        values = input.data.astype(np.float64)
        if offset:
            values -= values.mean(-1, keepdims=True)
        values /= np.sqrt(np.square(values).mean(-1, keepdims=True) + epsilon)
        values *= gain.real.ravel()
        return values + offset.real.ravel() if offset else values


@operation(Op.RMS_NORM)
class RmsNorm(_RowNorm):
    """Divide each row by its root mean square, and multiply by `gain`."""

    signatures = (Signature(ALL_FLOATS, [Data("input"), Data("gain"), _EPSILON], [Data("output")]),)


@operation(Op.LAYER_NORM)
class LayerNorm(_RowNorm):
    """Give each row a mean of 0 and a variance of 1, multiply by `gain` and add `offset`."""

    signatures = (
        Signature(
            ALL_FLOATS, [Data("input"), Data("gain"), Data("offset"), _EPSILON], [Data("output")]
        ),
    )


def _matrix(args: Mapping[str, Any], name: str) -> Shape:
    shape: Shape = args[name].shape[-2:]
    return shape[::-1] if args[f"transpose_{name}"] else shape


def _batches(args: Mapping[str, Any]) -> Shape:
    batches: Shape = args["query"].shape[:-2]
    for other in (args["key"], args["value"]):
        if args["repeats"]:
            fits = math.prod(other.shape[:-2]) * args["repeats"] == math.prod(batches)
            require(fits, other, f"must have 1/{args['repeats']} as many batches as the query")
        else:
            batches = broadcast_shapes(batches, other.shape[:-2], blamed=other)
    return batches


@operation(Op.ATTENTION)
class Attention:
    """Average the values for each query, by the softmax of its scaled products with the keys.

    Batches broadcast, unless each key and value serves `repeats` batches in a row. A mask of floats
    is added to the scores. A boolean one gives the score `fill` where it is false, or with
    `mask_hides` where it is true. The mask meets the scores in `scores_shape`, if that is given.
    """

    signatures = (
        Signature(
            FLOATS,
            [
                *(Data(name, run_rank=at_least(2)) for name in _FACTORS),
                Data("mask", {code: BOOLS | {code} for code in FLOATS}, omissible=True),
                Scalar("scale", Type.FLOAT32, default=1.0),
                *(Scalar(f"transpose_{name}", Type.BOOL, default=False) for name in _FACTORS),
                Scalar("repeats", Type.INT32, default=0, minimum=0),
                Scalar("mask_hides", Type.BOOL, default=False),
                Scalar("fill", Type.FLOAT32, default=-math.inf),
                Param("scores_shape", INTS, omissible=True, run_rank=1),
            ],
            [Data("output")],
        ),
    )

    @staticmethod
    def decode(args: Mapping[str, Any], mask: Tensor | None, scores_shape: Tensor | None) -> Shape:
        """The shape in which the scores meet the mask."""
        (queries, depth), (keys, key_depth) = _matrix(args, "query"), _matrix(args, "key")
        require(key_depth == depth, "key", f"has depth {key_depth}; the query has {depth}")
        rows = _matrix(args, "value")[0]
        require(rows == keys, "value", f"has {rows} rows; it must have {keys}, one for each key")
        shape = (*_batches(args), queries, keys)
        if scores_shape:
            given = tuple(scores_shape.data.tolist())
            fits = len(given) > 1 and min(given) > 0 and given[-1] == keys
            problem = f"is {show_shape(given)}; it must keep the rows of {show_shape(shape)}"
            require(fits and math.prod(given) == math.prod(shape), scores_shape, problem)
            shape = given
        if mask:
            problem = f"has shape {show_shape(mask.shape)}; the scores have {show_shape(shape)}"
            require(broadcast_shapes(shape, mask.shape, blamed=mask) == shape, mask, problem)
        return shape

    @staticmethod
    def shape(args: Mapping[str, Any]) -> Shape:
        return (*_batches(args), _matrix(args, "query")[0], _matrix(args, "value")[1])

    @staticmethod
    def run(args: Mapping[str, Any], mask: Tensor | None, output: Tensor, params: Shape) -> Array:
        batches = output.shape[:-2]

        def matrices(name: str) -> Array:
            values: Array = args[name].real
            values = values.swapaxes(-1, -2) if args[f"transpose_{name}"] else values
            if args["repeats"] and name != "query":
                flat = values.reshape(-1, *values.shape[-2:])
                return flat.repeat(args["repeats"], 0).reshape(*batches, *values.shape[-2:])
            return np.broadcast_to(values, (*batches, *values.shape[-2:]))

        query, key, value = map(matrices, _FACTORS)
        scores = matmul(query, key.swapaxes(-1, -2)).reshape(params) * np.float32(args["scale"])
        if mask and mask.dtype == np.bool_:
            scores = np.where(mask.data != args["mask_hides"], scores, np.float32(args["fill"]))
        elif mask:
            scores += mask.real
        powers = np.exp(scores - scores.max(-1, keepdims=True), dtype=np.float64)
        powers /= powers.sum(-1, keepdims=True)
        return matmul(powers.astype(np.float32).reshape(*query.shape[:-1], -1), value)
