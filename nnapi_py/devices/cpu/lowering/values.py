"""The view of each operand, and how operands enter from and leave for a caller's buffers."""

from collections.abc import Sequence

import numpy as np

from nnapi_py.devices.cpu.program import Program
from nnapi_py.devices.cpu.steps import elementwise, layouts
from nnapi_py.devices.cpu.steps.copying import copy
from nnapi_py.devices.cpu.steps.numbers import Affine, Range
from nnapi_py.devices.cpu.units import Unit, zero_point
from nnapi_py.devices.cpu.views import BYTE, FLOAT, View
from nnapi_py.ir.dtypes import Array
from nnapi_py.operations.tensor import NCHW_FROM_NHWC, Tensor
from nnapi_py_native.cpu import lib

HALF = np.dtype(np.float16)
_NHWC_FROM_NCHW = tuple(NCHW_FROM_NHWC.index(axis) for axis in range(4))


class Values:
    """float16 operands are held as float32, rounded to the values that float16 has.

    int8 ones may be held as they are, or as uint8. A scalar is held with the shape [1].
    """

    def __init__(self, program: Program, inputs: Sequence[Tensor]) -> None:
        self.program = program
        self._views: dict[int, View] = {}
        self._buffer_count = 0
        for tensor in inputs:
            view = self._next_buffer(tensor)
            halves = view.dtype == HALF
            self._views[tensor.index] = (
                elementwise.convert(program, view, FLOAT) if halves else view
            )

    def _next_buffer(self, tensor: Tensor) -> View:
        view = self.program.plain(tensor.shape or (1,), tensor.dtype)
        view.storage.base = lib.BASE_CALLER + self._buffer_count
        self._buffer_count += 1
        return view

    def __getitem__(self, tensor: Tensor) -> View:
        if tensor.value is None:
            return self._views[tensor.index]
        constant = np.atleast_1d(tensor.value)  # An image among the arguments may be transposed.
        program = self.program
        return program.packed([constant], "plain", lambda: program.constant(_as_held(constant)))

    def image(self, unit: Unit, tensor: Tensor | None = None) -> View:
        """The unit's input, or another of its images, as NHWC."""
        tensor = tensor or unit.args["input"]
        # A constant among the arguments has been transposed already.
        planar = unit.node.nchw and tensor.value is None
        return self[tensor].transposed(_NHWC_FROM_NCHW) if planar else self[tensor]

    def dequantized(self, view: View, tensor: Tensor) -> View:
        if not tensor.quantized:
            return view
        fields = {"zero_point": zero_point(tensor), "result": Affine(tensor.scale, 0)}
        return elementwise.convert(self.program, view, FLOAT, **fields)

    def quantized(self, view: View, tensor: Tensor) -> View:
        if not tensor.quantized:
            return view
        scaling = Affine(1 / tensor.scale, zero_point(tensor))
        return elementwise.convert(self.program, view, BYTE, result=scaling)

    def rounded(self, view: View, tensor: Tensor) -> View:
        """For the result of arithmetic, which has been done in float32."""
        if tensor.dtype != HALF:
            return view
        return elementwise.unary(self.program, lib.UNARY_ROUND_TO_HALF, view)

    def define(self, unit: Unit, views: Sequence[View]) -> None:
        for tensor, view in zip(unit.outputs, views, strict=True):
            stored = view.transposed(NCHW_FROM_NHWC) if unit.node.nchw else view
            self._views[tensor.index] = layouts.reshaped(self.program, stored, tensor.shape or (1,))

    def deliver(self, tensor: Tensor) -> None:
        """Call it for each output in turn, once everything else has been lowered."""
        view, buffer = self[tensor], self._next_buffer(tensor)
        if tensor.dtype == HALF:
            view = elementwise.convert(self.program, layouts.as_plain(self.program, view), HALF)
        storage = view.storage
        whole = view.is_dense and view.dtype == buffer.dtype and storage.size == buffer.storage.size
        if whole and storage.exact and storage.in_arena and not storage.parent:
            storage.base = buffer.storage.base  # Its steps work in the caller's buffer instead.
        else:
            copy(self.program, view, buffer)


def _as_held(constant: Array) -> Array:
    if constant.dtype == np.int8:
        constant = constant.view(BYTE) ^ np.uint8(0x80)
    return constant.astype(FLOAT) if constant.dtype == HALF else constant


def real_clamp(clamp: Range, tensor: Tensor) -> Range:
    if not tensor.quantized:
        return clamp
    return Range(*((limit - zero_point(tensor)) * tensor.scale for limit in clamp))
