"""The view of each operand, and how operands enter from and leave for a caller's buffers."""

from collections.abc import Sequence

import numpy as np

from nnapi_py.devices.cpu.program import Program
from nnapi_py.devices.cpu.steps import any_type, elementwise, layouts
from nnapi_py.devices.cpu.steps.any_type import Element, Numbers
from nnapi_py.devices.cpu.steps.copying import copy
from nnapi_py.devices.cpu.steps.numbers import Affine, Range
from nnapi_py.devices.cpu.units import (
    Unit,
    all_values,
    as_table,
    has_byte_steps,
    unsigned_shift,
    zero_point,
)
from nnapi_py.devices.cpu.views import BYTE, FLOAT, Storage, View
from nnapi_py.ir.buffer import is_borrowed
from nnapi_py.ir.dtypes import Array
from nnapi_py.operations.rearranging import requantized, same_quantization
from nnapi_py.operations.tensor import NCHW_FROM_NHWC, Tensor
from nnapi_py_native.cpu import lib

HALF = np.dtype(np.float16)
BOOL = np.dtype(np.bool_)
_NHWC_FROM_NCHW = tuple(NCHW_FROM_NHWC.index(axis) for axis in range(4))


class Values:
    """float16 operands are held as float32, rounded to the values that float16 has.

    int8 ones may be held as they are, or as uint8. A scalar is held with the shape [1].
    Booleans are 0 or 1.
    """

    def __init__(self, program: Program, inputs: Sequence[Tensor]) -> None:
        self.program = program
        self._views: dict[int, View] = {}
        self._buffer_count = 0
        self._callers_booleans = {tensor.index for tensor in inputs if tensor.dtype == BOOL}
        for tensor in inputs:
            self._views[tensor.index] = self.held(self._next_buffer(tensor))

    def _next_buffer(self, tensor: Tensor) -> View:
        view = self.program.plain(tensor.shape or (1,), tensor.dtype)
        view.storage.base = lib.BASE_CALLER + self._buffer_count
        self._buffer_count += 1
        return view

    def __getitem__(self, tensor: Tensor) -> View:
        if tensor.value is None:
            view = self._views[tensor.index]
            if tensor.index in self._callers_booleans:  # Any byte but 0 is true.
                return self.program.once(view, lambda: self.tested(view, np.not_equal))
            return view
        constant = np.atleast_1d(tensor.value)  # An image among the arguments may be transposed.
        program = self.program
        return program.packed([constant], "plain", lambda: program.constant(_as_held(constant)))

    def as_given(self, tensor: Tensor) -> View:
        """As a caller's buffer would hold it."""
        program, constant = self.program, tensor.value
        if constant is not None:
            if is_borrowed(constant) or not constant.flags.c_contiguous:
                return program.packed([constant], "as given", lambda: program.constant(constant))
            storage = Storage(constant.nbytes, lib.BASE_CONSTANT, constant)
            return program.plain(constant.shape, constant.dtype)._replace(storage=storage)
        view = self._views[tensor.index].unblocked()
        if tensor.dtype == HALF:
            return elementwise.convert(program, layouts.as_plain(program, view), HALF)
        if view.is_dense and view.dtype == tensor.dtype:
            return view
        dense = program.plain(view.shape, tensor.dtype)
        copy(program, view, dense)
        return dense

    def held(self, given: View) -> View:
        """The inverse of `as_given`."""
        return elementwise.convert(self.program, given, FLOAT) if given.dtype == HALF else given

    def ranked(self, tensor: Tensor, result: Tensor) -> View:
        """With leading axes of size 1, up to the rank of the result."""
        shape = (1,) * (max(result.rank, 1) - tensor.rank) + tensor.shape
        return layouts.reshaped(self.program, self[tensor], shape)

    def stored(self, tensor: Tensor) -> Numbers:
        """The elements, with no scale applied."""
        view = self[tensor]
        return Numbers(view, unsigned_shift(tensor) if view.dtype == BYTE else 0)

    def real(self, tensor: Tensor) -> Numbers:
        view, shift, _ = self.stored(tensor)
        if not tensor.quantized:
            return Numbers(view)
        return Numbers(view, tensor.zero_point + shift, tensor.scale)

    def tested(self, booleans: View, comparison: np.ufunc) -> View:
        """Each byte compared with 0."""
        table = comparison(np.arange(256), 0).astype(BYTE)
        answers = elementwise.lookup(self.program, booleans._replace(dtype=BYTE), table)
        return answers._replace(dtype=BOOL)

    def in_units_of(self, tensor: Tensor, output: Tensor) -> View:
        if same_quantization(tensor, output):
            return self[tensor]
        if not has_byte_steps(tensor):
            return any_type.convert(self.program, self.real(tensor), real_element(output))
        table = as_table(requantized(tensor.holding(all_values(tensor)), output), output)
        return elementwise.lookup(self.program, self[tensor], table)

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
        return elementwise.convert(self.program, view, real_element(tensor).dtype, result=scaling)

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


def stored_element(output: Tensor) -> Element:
    """How a result is held, for numbers that are its elements."""
    dtype = FLOAT if output.dtype == HALF else BYTE if output.dtype == np.int8 else output.dtype
    return Element(dtype, unsigned_shift(output))


def real_element(output: Tensor) -> Element:
    """The same, for the numbers that its elements stand for."""
    element = stored_element(output)
    return Element(element.dtype, zero_point(output), output.scale) if output.quantized else element


def real_clamp(clamp: Range, tensor: Tensor) -> Range:
    if not tensor.quantized:
        return clamp
    return Range(*((limit - zero_point(tensor)) * tensor.scale for limit in clamp))
