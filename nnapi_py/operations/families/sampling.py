"""Operations whose results look random: hashed projections and drawn samples."""

from enum import IntEnum

import numpy as np

from nnapi_py.ir.dtypes import Array, Shape
from nnapi_py.ir.enums import FeatureLevel, Op, Type
from nnapi_py.ir.errors import show_shape
from nnapi_py.operations.checks import check_if_constant, require, require_shape
from nnapi_py.operations.definition import operation
from nnapi_py.operations.helpers.farmhash import fingerprint64
from nnapi_py.operations.piecewise import Piece, piecewise
from nnapi_py.operations.signature import FLOATS, INTS, Data, Need, Scalar, Signature
from nnapi_py.operations.tensor import Tensor

_KEY_BYTES_AT_ONCE = 2**22


class Projection(IntEnum):
    """How the bits of each hash function are put out."""

    SPARSE_DEPRECATED = 1  # As one number.
    DENSE = 2  # One by one.
    SPARSE = 3  # As one number, below the index of the function.


@operation(Op.LSH_PROJECTION)
class LshProjection:
    """Project a tensor to bits by locality-sensitive hashing."""

    signatures = (
        Signature(
            FLOATS,
            [
                Data("seeds", run_rank=2),
                Data("input", FLOATS | INTS | {Type.TENSOR_QUANT8_ASYMM}),
                Data("weights", omissible=True),
                Scalar("projection", Type.INT32, choices=Projection, default=Projection.DENSE),
            ],
            [Data("output", Type.TENSOR_INT32)],
        ),
    )

    @staticmethod
    def shape(
        seeds: Tensor, input: Tensor, weights: Tensor | None, projection: Projection
    ) -> Shape:
        if weights:
            require_shape(weights, input.shape[:1], ", one for each row of the input")
        if projection is Projection.DENSE:
            return (seeds.size,)
        functions, bits = seeds.shape
        room = 32 - (int(functions - 1).bit_length() if projection is Projection.SPARSE else 0)
        require(
            bits <= room,
            seeds,
            f"has shape {show_shape(seeds.shape)}; a sparse projection has room for {room} bits "
            "from each function",
        )
        return (functions,)

    @staticmethod
    def run(seeds: Tensor, input: Tensor, weights: Tensor | None, projection: Projection) -> Array:
        rows = np.ascontiguousarray(input.data).reshape(input.shape[0], -1).view(np.uint8)
        prefixes = seeds.real.astype("<f4").reshape(-1, 1).view(np.uint8)
        factors = weights.real.astype(np.float64) if weights else np.ones(len(rows))
        at_once = max(_KEY_BYTES_AT_ONCE // rows.size, 1)
        groups = np.split(prefixes, range(at_once, len(prefixes), at_once))
        signs = np.concatenate([(_hashes(group, rows) * factors).sum(1) > 0 for group in groups])
        if projection is Projection.DENSE:
            return signs
        functions, bits = seeds.shape
        numbers: Array = (signs.reshape(functions, bits) << np.arange(bits)[::-1]).sum(axis=1)
        if projection is Projection.SPARSE:
            numbers += np.arange(functions) << bits
        return numbers

    @staticmethod
    def level(projection: Projection) -> Need | None:
        is_sparse = projection is Projection.SPARSE
        return Need(FeatureLevel.L3, "the sparse projection of type 3") if is_sparse else None


def _hashes(prefixes: Array, rows: Array) -> Array:
    """The signed fingerprint of each prefix followed by each row."""
    keys = np.hstack([prefixes.repeat(len(rows), 0), np.tile(rows, (len(prefixes), 1))])
    return fingerprint64(keys).view(np.int64).reshape(len(prefixes), len(rows))


@operation(Op.RANDOM_MULTINOMIAL, since=FeatureLevel.L3, foldable=False)
class RandomMultinomial:
    """Draw classes with the probabilities that a softmax of the logits gives."""

    signatures = (
        Signature(
            FLOATS,
            [
                Data("logits", run_rank=2),
                Scalar("samples", Type.INT32, minimum=1, default=1),
                Data("seeds", Type.TENSOR_INT32),
            ],
            [Data("output", Type.TENSOR_INT32)],
        ),
    )

    @staticmethod
    def shape(logits: Tensor, samples: int, seeds: Tensor) -> Shape:
        require_shape(seeds, (2,))
        check_if_constant(_read_logits, logits)
        return (logits.shape[0], samples)

    @staticmethod
    def run(logits: Tensor, seeds: Tensor, output: Tensor) -> Array:
        batches, classes = logits.shape
        totals = cumulative_weights(logits)
        # Each row gets 2**32 integers of its own, so that one search serves all rows.
        starts = np.arange(batches)[:, None]
        edges = (totals / totals[:, -1:] * 2**32).astype(np.int64) + (starts << 32)
        entropy = seeds.data.astype(np.uint32) if seeds.data.any() else None
        generator = np.random.PCG64(entropy)

        def draw(piece: Piece) -> Array:
            rows = starts[piece[0]]
            draws = generator.random_raw([cut.stop - cut.start for cut in piece]) >> 32
            found = np.searchsorted(edges.ravel(), draws.view(np.int64) + (rows << 32), "right")
            drawn: Array = found - rows * classes
            return drawn

        return piecewise(output, draw)


def cumulative_weights(logits: Tensor) -> Array:
    """Running sums of the classes' probabilities, up to a factor for each row."""
    values = _read_logits(logits)
    return np.asarray(np.exp(values - values.max(1, keepdims=True)).cumsum(1))


def _read_logits(logits: Tensor) -> Array:
    """A class whose logit is not finite is never drawn."""
    finite = np.isfinite(logits.data)
    possible = finite.any(1)
    require(
        possible.all(),
        logits,
        f"has no finite value in row {possible.argmin()}; each row needs at least one",
    )
    return np.where(finite, logits.data, -np.inf).astype(np.float64)
