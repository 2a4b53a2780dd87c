"""The ways in which many elements become one."""

from enum import IntEnum
from typing import Any

import numpy as np

from nnapi_py.ir.enums import Type
from nnapi_py.operations.signature import Scalar


class Combiner(IntEnum):
    """On booleans, MAX is "any" and MIN is "all"."""

    SUM = 0
    PROD = 1
    MAX = 2
    MIN = 3

    @property
    def ufunc(self) -> np.ufunc:
        return (np.add, np.multiply, np.maximum, np.minimum)[self]

    def start(self, dtype: np.dtype[Any]) -> Any:
        """The result of combining no elements. For floats it is finite, as in TFLite."""
        if self in (Combiner.SUM, Combiner.PROD):
            return dtype.type(self is Combiner.PROD)
        if dtype.kind == "b":
            return self is Combiner.MIN
        limits = np.finfo(dtype) if dtype.kind == "f" else np.iinfo(dtype)
        return limits.min if self is Combiner.MAX else limits.max


COMBINER = Scalar("combiner", Type.INT32, choices=Combiner, default=Combiner.SUM)
