"""An operand as an operation sees it."""

import copy
import math
from typing import Any

import numpy as np

from nnapi_py.ir.dtypes import ELEMENTS, QUANTIZED_TYPES, Array, Dims, Shape
from nnapi_py.ir.enums import Type
from nnapi_py.ir.graph import Graph, Operand, Role
from nnapi_py.ir.operand_type import OperandType
from nnapi_py.ir.quantization import as_blocks, dequantize, in_steps, is_packed, unpacked

_NHWC_FROM_NCHW = (0, 2, 3, 1)
NCHW_FROM_NHWC = (0, 3, 1, 2)


class Tensor:
    """A declared type, with the shape and the value as far as they are known yet.

    Until an operation runs, only constants have a `value`. Never write to it. `dims` is what is
    declared and inferred together, and `known_shape` is the same once it has no gaps.
    """

    __slots__ = ("declared", "dims", "folded", "index", "known_shape", "model", "omitted", "value")

    def __init__(
        self, index: int, declared: OperandType, shape: Shape | None, value: Array | None = None
    ) -> None:
        self.index = index  # Of the operand in its graph.
        self.declared = declared
        self.known_shape = shape
        self.dims: Dims | None = declared.dims if shape is None else shape
        self.value = value
        self.folded = False  # Whether an operation on constants gave the value.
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
        shape = None if value is None else value.shape
        shape = self.known_shape if is_packed(self.declared) else shape
        tensor = Tensor(self.index, self.declared, shape, value)
        tensor.omitted = value is None
        return tensor

    def shaped(self, shape: Shape | None) -> "Tensor":
        return Tensor(self.index, self.declared, shape)

    def with_dims(self, dims: Dims | None) -> "Tensor":
        tensor = Tensor(self.index, self.declared, self.declared._replace(dims=dims).shape)
        tensor.dims = dims
        return tensor

    def renumbered(self, index: int) -> "Tensor":
        tensor = copy.copy(self)
        tensor.index = index
        return tensor

    @property
    def known_type(self) -> OperandType:
        """The declared type, with the dimensions that have been inferred."""
        is_tensor = ELEMENTS[self.declared.code].is_tensor
        return self.declared._replace(dims=self.dims) if is_tensor else self.declared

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
        return len(self.dims or ())

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def data(self) -> Array:
        """The elements, with no scale applied."""
        assert self.value is not None, f"the value of operand {self.index} is not known"
        return unpacked(self.value, self.shape) if is_packed(self.declared) else self.value

    @property
    def real(self) -> Array:
        """The numbers that the elements stand for. float16 and quantised ones give float32."""
        data, declared = self.data, self.declared
        if declared.code not in QUANTIZED_TYPES:
            return data.astype(np.float32) if data.dtype == np.float16 else data
        return dequantize(data, as_blocks(declared, data.ndim))

    def store(self, result: Array) -> Array:
        """Convert a kernel's result to this operand's elements.

        For a quantised operand, floats are real numbers and integers are already quantised.
        Both saturate.
        """
        dtype = self.dtype
        if result.dtype == dtype or not self.quantized:
            return result.astype(dtype, copy=False)
        if result.dtype.kind == "f":
            steps, zero_points = in_steps(result, as_blocks(self.declared, result.ndim))
            result = round_half_away(np.nan_to_num(steps)) + zero_points
        bounds = np.iinfo(dtype)
        wide = result.astype(np.promote_types(result.dtype, np.int32), copy=False)
        return np.asarray(np.clip(wide, bounds.min, bounds.max), dtype)


def round_half_away(values: Array) -> Array:
    """Round as C's `round` does; NumPy rounds halves to even."""
    whole = np.trunc(values)
    rounded: Array = whole + np.trunc((values - whole) * 2)
    return rounded
