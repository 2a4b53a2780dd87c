"""The type in which kernels add floats: float64, unless they stand in for a float16 driver."""

import contextlib
from collections.abc import Iterator
from contextvars import ContextVar

import numpy as np

from nnapi_py.ir.dtypes import Array

_in_half = ContextVar("in_half", default=False)


@contextlib.contextmanager
def accumulating_in_half(enabled: bool = True) -> Iterator[None]:
    token = _in_half.set(enabled)
    try:
        yield
    finally:
        _in_half.reset(token)


def accumulator_type() -> type[np.floating]:
    return np.float16 if _in_half.get() else np.float64


def rounded_to_half(values: Array) -> Array:
    """The nearest numbers that float16 has, in the type of `values`."""
    return values.astype(np.float16).astype(values.dtype)
