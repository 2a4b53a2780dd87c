"""An operand as an operation sees it."""

import math
from typing import Any

import numpy as np

from nnapi_py.ir.dtypes import ELEMENTS, QUANTIZED_TYPES, Array, Shape
from nnapi_py.ir.enums import Type
from nnapi_py.ir.graph import Graph, Operand, Role
from nnapi_py.ir.operand_type import OperandType

_NHWC_FROM_NCHW = (0, 2, 3, 1)
NCHW_FROM_NHWC = (0, 3, 1, 2)


class Tensor:
    """A declared type, with the shape and the value as far as they are known yet.

    Until an operation runs, only constants have a `value`. Never write to it.
    """

    __slots__ = ("declared", "index", "known_shape", "model", "omitted", "value")

    def __init__(
        self, index: int, declared: OperandType, shape: Shape | None, value: Array | None = None
    ) -> None:
        self.index = index  # Of the operand in its graph.
        self.declared = declared
        self.known_shape = shape
        self.value = value
        self.omitted = False
        self.model: Graph | None = None

    @classmethod
    def of(cls, index: int, operand: Operand) -> "Tensor":
        tensor = cls(index, operand.type, operand.type.shape, operand.value)
        tensor.omitted = operand.role is Role.OMITTED
        tensor.model = operand.model
        return tensor

    def holding(self, value: Array | None) -> "Tensor":
        """This operand with a value, or omitted if there is none."""
        tensor = Tensor(self.index, self.declared, None if value is None else value.shape, value)
        tensor.omitted = value is None
        return tensor

    def shaped(self, shape: Shape | None) -> "Tensor":
        return Tensor(self.index, self.declared, shape)

    def as_nhwc(self) -> "Tensor":
        """This NCHW image with its channels last. An unknown shape stays unknown."""
        if self.known_shape is None:
            return self
        shape = tuple(self.known_shape[axis] for axis in _NHWC_FROM_NCHW)
        value = None if self.value is None else self.value.transpose(_NHWC_FROM_NCHW)
        return Tensor(self.index, self.declared, shape, value)

    @property
    def type(self) -> Type:
        return self.declared.code

    @property
    def dtype(self) -> np.dtype[Any]:
        return ELEMENTS[self.declared.code].dtype

    @property
    def scale(self) -> float:
        return self.declared.scale

    @property
    def zero_point(self) -> int:
        return self.declared.zero_point

    @property
    def quantized(self) -> bool:
        return self.declared.code in QUANTIZED_TYPES

    @property
    def shape(self) -> Shape:
        assert self.known_shape is not None, f"the shape of operand {self.index} is not known"
        return self.known_shape

    @property
    def rank(self) -> int:
        """0 while it is unknown, as it may be during validation."""
        return len(self.declared.dims if self.known_shape is None else self.known_shape)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def data(self) -> Array:
        """The elements as they are stored."""
        assert self.value is not None, f"the value of operand {self.index} is not known"
        return self.value

    @property
    def real(self) -> Array:
        """The numbers that the elements stand for. float16 and quantised ones give float32."""
        data, declared = self.data, self.declared
        if declared.code not in QUANTIZED_TYPES:
            return data.astype(np.float32) if data.dtype == np.float16 else data
        scales = np.array(declared.channel_scales or declared.scale, np.float32)
        if declared.channel_scales:
            scales = scales.reshape(-1, *[1] * (data.ndim - 1 - declared.channel_dim))
        real: Array = (data.astype(np.float32) - np.float32(declared.zero_point)) * scales
        return real

    def store(self, result: Array) -> Array:
        """Convert a kernel's result to this operand's elements.

        For a quantised operand, floats are real numbers and integers are already quantised.
        Both saturate.
        """
        dtype = self.dtype
        if result.dtype == dtype or not self.quantized:
            return result.astype(dtype, copy=False)
        if result.dtype.kind == "f":
            steps = np.nan_to_num(result / result.dtype.type(self.scale))
            result = round_half_away(steps) + self.zero_point
        bounds = np.iinfo(dtype)
        wide = result.astype(np.promote_types(result.dtype, np.int32), copy=False)
        stored: Array = np.clip(wide, bounds.min, bounds.max).astype(dtype)
        return stored


def round_half_away(values: Array) -> Array:
    """Round as C's `round` does; NumPy rounds halves to even."""
    whole = np.trunc(values)
    rounded: Array = whole + np.trunc((values - whole) * 2)
    return rounded
