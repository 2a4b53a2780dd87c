"""Operations that measure, make, stretch or take apart a tensor."""

import itertools
import math

import numpy as np

from nnapi_py.ir.dtypes import Array, Shape
from nnapi_py.ir.enums import Op, Type
from nnapi_py.ir.errors import show_shape
from nnapi_py.operations.checks import broadcast_shapes, require
from nnapi_py.operations.definition import operation
from nnapi_py.operations.rearranging import (
    OUTPUT_LIKE_INPUT,
    Along,
    along,
    read_sizes,
    resized,
)
from nnapi_py.operations.signature import (
    ALL_FLOATS,
    ALL_INTS,
    ALL_TENSORS,
    INTS,
    Data,
    Many,
    Param,
    Scalar,
    Signature,
)
from nnapi_py.operations.tensor import Tensor
from nnapi_py.operations.unknown_size import differ

_AXIS = Scalar("axis", Type.INT32, default=0)
_PARTS = Many("outputs", quantized_like="input")


@operation(Op.SHAPE, reads_only_shapes=True)
class ShapeOf:
    """List a tensor's sizes."""

    signatures = (Signature(ALL_TENSORS, [Data("input")], [Data("output", INTS)]),)

    @staticmethod
    def shape(input: Tensor) -> Shape:
        return (input.rank,)

    @staticmethod
    def run(input: Tensor) -> Array:
        return np.array(input.shape, np.int32)


@operation(Op.BROADCAST_ARGS)
class BroadcastArgs:
    """The shape to which two shapes broadcast."""

    signatures = (
        Signature(INTS, [Data("input", run_rank=1), Data("other", run_rank=1)], [Data("output")]),
    )

    @staticmethod
    def shape(input: Tensor, other: Tensor) -> Shape:
        return (max(input.size, other.size),)

    @staticmethod
    def run(input: Tensor, other: Tensor) -> Array:
        first, second = (read_sizes(sizes, minimum=0) for sizes in (input, other))
        return np.array(broadcast_shapes(first, second, blamed=other), np.int32)


@operation(Op.BROADCAST_TO)
class BroadcastTo:
    """Repeat a tensor along new leading axes, and along those of size 1."""

    signatures = (
        Signature(ALL_TENSORS, [Data("input"), Param("shape", INTS)], [OUTPUT_LIKE_INPUT]),
    )

    @staticmethod
    def shape(input: Tensor, shape: Tensor) -> Shape:
        sizes = read_sizes(shape, minimum=0)
        pairs = zip(input.shape[::-1], sizes[::-1], strict=False)
        require(
            input.rank <= len(sizes) and not any(differ(a, 1) and differ(a, b) for a, b in pairs),
            shape,
            f"is {show_shape(sizes)}, to which {show_shape(input.shape)} does not broadcast",
        )
        return sizes

    @staticmethod
    def run(input: Tensor, output: Tensor) -> Array:
        return np.broadcast_to(input.data, output.shape)


@operation(Op.RANGE)
class Arange:
    """Count from `start` to just before `limit`. Each element is the one before plus `step`."""

    signatures = (
        Signature(
            ALL_FLOATS | ALL_INTS, [Param("start"), Param("limit"), Param("step")], [Data("output")]
        ),
    )

    @staticmethod
    def shape(start: Tensor, limit: Tensor, step: Tensor) -> Shape:
        for number in (start, limit, step):
            require(number.size == 1, number, f"has {number.size} elements; it must have 1")
        first, end, gap = (number.data.ravel()[0] for number in (start, limit, step))
        require(
            (gap > 0 and first <= end) or (gap < 0 and first >= end),
            step,
            f"is {gap}; it must lead from {first} towards {end}",
        )
        if start.type in ALL_INTS:
            return (-((int(first) - int(end)) // int(gap)),)
        with np.errstate(all="ignore"):
            count = float((end - first) / gap)
        require(math.isfinite(count), limit, f"is {end}, which no number of steps reaches")
        return (math.ceil(count),)

    @staticmethod
    def run(start: Tensor, step: Tensor, output: Tensor) -> Array:
        terms = np.full(output.shape, step.data.ravel()[0])
        terms[0] = start.data.ravel()[0]
        return terms.cumsum(dtype=output.dtype)


@operation(Op.UNPACK)
class Unpack:
    """Give each slice along an axis as a tensor without that axis."""

    signatures = (Signature(ALL_TENSORS, [Data("input"), _AXIS], [_PARTS]),)

    @staticmethod
    def decode(input: Tensor, axis: int) -> Along:
        return along(axis, input)

    @staticmethod
    def shape(input: Tensor, outputs: list[Tensor], params: Along) -> list[Shape]:
        size, count = input.shape[params.axis], len(outputs)
        problem = f"has size {size} on axis {params.axis}; for the outputs it must have {count}"
        require(size == count, input, problem)
        return [resized(input.shape, params.axis)] * count

    @staticmethod
    def run(input: Tensor, params: Along) -> list[Array]:
        return list(np.moveaxis(input.data, params.axis, 0))


@operation(Op.SPLIT_V)
class SplitV:
    """Cut a tensor into parts of the given sizes, of which one may be -1 for the rest."""

    signatures = (Signature(ALL_TENSORS, [Data("input"), Param("sizes", INTS), _AXIS], [_PARTS]),)
    decode = staticmethod(Unpack.decode)

    @staticmethod
    def shape(input: Tensor, sizes: Tensor, outputs: list[Tensor], params: Along) -> list[Shape]:
        asked, whole = sizes.data.ravel().tolist(), input.shape[params.axis]
        given = f"is {show_shape(asked)}"
        require(len(asked) == len(outputs), sizes, f"{given}; it needs one size for each output")
        problem = f"{given}; at most one size may be -1, and none less"
        require(min(asked) >= -1 and asked.count(-1) <= 1, sizes, problem)
        rest = whole - sum(size for size in asked if size != -1)
        require(rest >= 0 if -1 in asked else rest == 0, sizes, f"{given}; it must total {whole}")
        return [resized(input.shape, params.axis, rest if size == -1 else size) for size in asked]

    @staticmethod
    def run(input: Tensor, outputs: list[Tensor], params: Along) -> list[Array]:
        ends = itertools.accumulate(output.shape[params.axis] for output in outputs[:-1])
        return np.split(input.data, list(ends), params.axis)
