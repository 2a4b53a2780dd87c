"""The bugs that a profile can plant in a driver."""

from collections.abc import Callable, Mapping
from typing import NamedTuple

import numpy as np

from nnapi_py.ir.dtypes import Array
from nnapi_py.ir.enums import Op
from nnapi_py.operations.node import Node

FAILS_TO_COMPILE = "fails_to_compile"


def _with_nan(result: Array) -> Array:
    """An integer cannot be NaN, so it becomes the largest of its type."""
    spoilt = result.copy()
    is_integer = result.dtype.kind in "iu"
    spoilt.flat[:1] = np.iinfo(result.dtype).max if is_integer else np.nan
    return spoilt


WRONG_RESULTS: Mapping[str, Callable[[Array], Array]] = {
    "zeros": np.zeros_like,
    "nan": _with_nan,
    "halved": lambda result: np.asarray(result / 2).astype(result.dtype),
    "shifted": lambda result: np.roll(result, 1),
}


class Fault(NamedTuple):
    operation: Op | int  # Every operation of a type, or the one with this number in its model.
    effect: str  # FAILS_TO_COMPILE, or one of WRONG_RESULTS.

    def strikes(self, node: Node) -> bool:
        if isinstance(self.operation, Op):
            return node.op is self.operation
        return node.index == self.operation
