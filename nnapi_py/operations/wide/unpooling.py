"""Max pooling that tells where each maximum was, and its inverse. Windows do not overlap.

An index counts row by row within its window.
"""

import itertools
from collections.abc import Mapping
from typing import Any

import numpy as np

from nnapi_py.ir.dtypes import Array, Shape
from nnapi_py.ir.enums import Op, Type
from nnapi_py.operations.checks import require, require_indices, require_shape
from nnapi_py.operations.definition import operation
from nnapi_py.operations.signature import FLOATS, INTS, Data, Scalar, Signature
from nnapi_py.operations.tensor import Tensor
from nnapi_py.operations.window import IMPLICIT_PADDING, Sweep, Window, decode_window

_IMAGE = Data("input", run_rank=4)
_FILTER = [Scalar(f"filter_{axis}", Type.INT32, minimum=1) for axis in ("width", "height")]


@operation(Op.MAX_POOL_WITH_ARGMAX)
class MaxPoolWithArgmax:
    """The largest element of each window, and its index; of equals, the first."""

    signatures = (
        Signature(
            FLOATS, [_IMAGE, *IMPLICIT_PADDING, *_FILTER], [Data("output"), Data("indices", INTS)]
        ),
    )

    @staticmethod
    def decode(
        input: Tensor, filter_width: int, filter_height: int, args: Mapping[str, Any]
    ) -> Window:
        for name, size in (("filter_height", input.shape[1]), ("filter_width", input.shape[2])):
            problem = f"is {args[name]}; it must be at most twice the input's size, {size}"
            require(args[name] <= 2 * size, name, problem)
        strides = {"stride_width": filter_width, "stride_height": filter_height}
        return decode_window({**args, **strides}, filter_height, filter_width)

    @staticmethod
    def shape(input: Tensor, params: Window) -> list[Shape]:
        return [params.output_shape(input.shape[0], input.shape[3])] * 2

    @staticmethod
    def run(input: Tensor, output: Tensor, params: Window) -> list[Array]:
        best = np.full(output.shape, -np.inf, input.dtype)
        indices = np.zeros(output.shape, np.int32)
        for index, taps in enumerate(itertools.product(*(range(each.filter) for each in params))):
            inputs, outputs = zip(*map(Sweep.reach, params, taps), strict=True)
            tap = input.data[:, *inputs]
            better = tap > best[:, *outputs]
            np.copyto(best[:, *outputs], tap, where=better)
            np.copyto(indices[:, *outputs], index, where=better)
        return [best, indices]


@operation(Op.MAX_UNPOOL)
class MaxUnpool:
    """Turn each element into a window of zeros, with the element at its index."""

    signatures = (Signature(FLOATS, [_IMAGE, Data("indices", INTS), *_FILTER], [Data("output")]),)

    @staticmethod
    def shape(input: Tensor, indices: Tensor, filter_width: int, filter_height: int) -> Shape:
        require_shape(indices, input.shape, ", like the input")
        batches, height, width, depth = input.shape
        return (batches, height * filter_height, width * filter_width, depth)

    @staticmethod
    def run(
        input: Tensor, indices: Tensor, filter_width: int, filter_height: int, output: Tensor
    ) -> Array:
        require_indices(indices, filter_height * filter_width)
        places = np.arange(filter_height * filter_width).reshape(filter_height, 1, filter_width, 1)
        spread = (slice(None), slice(None), None, slice(None), None)
        chosen = np.where(indices.data[spread] == places, input.data[spread], 0)
        return chosen.reshape(output.shape)
