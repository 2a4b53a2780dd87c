"""The types of a file's tensors, and the values of its constants."""

import math

import numpy as np

from nnapi_py.builder import Value, tensor_type
from nnapi_py.formats.tflite.budget import Budget
from nnapi_py.formats.tflite.records import Damaged, FileTensor, Subgraph, Unsupported
from nnapi_py.formats.tflite.sparsity import densified
from nnapi_py.ir.dtypes import Array
from nnapi_py.ir.enums import Type
from nnapi_py.ir.errors import show_shape
from nnapi_py.ir.operand_type import Blocks, OperandType
from nnapi_py.ir.quantization import unpack_bits

_PACKED_BITS = {"int2": 2, "int4": 4, "uint4": 4}
# The types that the graph holds in a wider one, which loses nothing.
_HELD_AS = {"bfloat16": "float32", "int2": "int8", "int4": "int8", "uint4": "uint8"}
_PLAIN = {
    *("bool", "complex64", "complex128", "float16", "float32", "float64"),
    *(f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)),
}


def is_quantized(tensor: FileTensor) -> bool:
    """Some converters leave scales on float tensors, and a scale of 0 on plain integers."""
    return "int" in tensor.dtype and bool(tensor.scales.any() or tensor.blocks)


def scale_and_zero_point(tensor: FileTensor) -> tuple[float, int]:
    if not tensor.scales.size:
        raise Unsupported(f"tensor {tensor.name!r} has no scale")
    return float(tensor.scales[0]), int(tensor.zero_points[0]) if tensor.zero_points.size else 0


class Tensors:
    """Those of one subgraph. Equal constants of a file are one array, so are packed only once."""

    def __init__(self, subgraph: Subgraph, budget: Budget, arrays: dict[object, Array]) -> None:
        self._tensors = subgraph.tensors
        self._budget = budget
        self._arrays = arrays
        self._computed = {*subgraph.inputs}
        self._computed.update(index for each in subgraph.operators for index in each.outputs)
        # Converters give no scale to a quantised int16 tensor that is always zero.
        self._int16_is_quantized = any(
            t.dtype == "int16" and is_quantized(t) for t in self._tensors
        )

    def __getitem__(self, index: int) -> FileTensor:
        return self._tensors[index]

    def is_constant(self, index: int) -> bool:
        tensor = self[index]
        filled = tensor.content is not None or tensor.sparsity is not None or not tensor.size
        return filled and index not in self._computed and not tensor.variable

    def elements(self, index: int) -> OperandType:
        """The type, without dimensions. Bytes that are not quantised have a scale of 1."""
        tensor = self[index]
        if tensor.oddity:
            raise Unsupported(f"tensor {tensor.name!r} {tensor.oddity}")
        dtype = _HELD_AS.get(tensor.dtype, tensor.dtype)
        if dtype not in _PLAIN:
            raise Unsupported(f"{dtype} tensors are not supported")
        if not is_quantized(tensor):
            stepped = dtype in ("int8", "uint8") or (dtype == "int16" and self._int16_is_quantized)
            return tensor_type(dtype, scale=1.0) if stepped else tensor_type(dtype, plain=True)
        if dtype not in ("int8", "uint8", "int16"):
            scale = float(tensor.scales[0]) if tensor.scales.size == 1 else 0.0
            plain = tensor_type(dtype, plain=True)
            return plain._replace(scale=scale) if dtype in ("int32", "int64") else plain
        if tensor.scales.size == 1:
            return _with_one_scale(tensor, dtype)
        if tensor.blocks or dtype != "int8" or tensor.zero_points.any():
            return OperandType(Type[f"TENSOR_BLOCKS_{dtype.upper()}"], blocks=self._blocks(tensor))
        scales = tuple(tensor.scales.tolist())
        code = Type.TENSOR_QUANT8_SYMM_PER_CHANNEL
        return OperandType(code, channel_scales=scales, channel_dim=_channel_axis(tensor))

    def _blocks(self, tensor: FileTensor) -> Blocks:
        if tensor.blocks is None:
            axis = _channel_axis(tensor)
            layout = [-1 if each == axis else 1 for each in range(len(tensor.shape))]
            if tensor.zero_points.size not in (0, 1, tensor.scales.size):
                raise Damaged(f"tensor {tensor.name!r} has not one zero point for each scale")
            offsets = np.resize(tensor.zero_points, tensor.scales.size).astype(np.int32)
            return Blocks(tensor.scales.reshape(layout), offsets.reshape(layout))
        scales, zero_points, size = tensor.blocks
        if not tensor.shape or size < 1 or tensor.shape[-1] % size:
            raise Unsupported(f"the rows of tensor {tensor.name!r} are not whole blocks of {size}")
        shape = (*tensor.shape[:-1], tensor.shape[-1] // size)

        def table(index: int) -> Array:
            if not (0 <= index < len(self._tensors) and self[index].size == math.prod(shape)):
                raise Damaged(f"tensor {tensor.name!r} lacks a scale or zero point for some block")
            return self.values(index).reshape(shape)

        return Blocks(table(scales), None if zero_points < 0 else table(zero_points))

    def constant(self, index: int, packed: bool = False) -> Value:
        """With `packed`, int4 stays two to a byte, as only weights can."""
        tensor, elements = self[index], self.elements(index)
        declared = elements._replace(dims=tensor.shape)
        if packed and tensor.dtype == "int4" and not tensor.sparsity and not elements.zero_point:
            declared = declared._replace(code=Type.TENSOR_QUANT4_SYMM)
            key = (tensor.buffer, "packed", tensor.size)
            if key not in self._arrays:
                self._arrays[key] = _enough(_content(tensor), (tensor.size + 1) // 2, tensor)
            return Value(declared, self._arrays[key])
        return Value(declared, self.values(index))

    def values(self, index: int) -> Array:
        """The elements of a constant, dense and in its shape."""
        tensor = self[index]
        if _HELD_AS.get(tensor.dtype, tensor.dtype) not in _PLAIN:
            raise Unsupported(f"{tensor.dtype} tensors are not supported")
        key = (tensor.buffer, tensor.dtype, tensor.shape, tensor.sparsity and id(tensor))
        if key not in self._arrays:
            self._budget.spend(size=8 * tensor.size if tensor.sparsity else _content(tensor).size)
            values = _decoded(tensor)
            if tensor.sparsity:
                values = densified(values, tensor.shape, tensor.sparsity, tensor.name)
            else:
                values = _enough(values, tensor.size, tensor).reshape(tensor.shape)
            self._arrays[key] = values = np.require(values, requirements="A")
            values.flags.writeable = False
        return self._arrays[key]


def _with_one_scale(tensor: FileTensor, dtype: str) -> OperandType:
    scale, zero_point = scale_and_zero_point(tensor)
    limits = np.iinfo(dtype)
    if not (0 < scale < math.inf and limits.min <= zero_point <= limits.max):
        raise Unsupported(
            f"tensor {tensor.name!r} has scale {scale:g} and zero point {zero_point}, which "
            f"{dtype} cannot have"
        )
    return tensor_type(dtype, scale=scale, zero_point=zero_point)


def _channel_axis(tensor: FileTensor) -> int:
    """A vector has one axis, whichever its converter took over from a filter."""
    axis = tensor.quantized_axis if len(tensor.shape) > 1 else 0
    if not (0 <= axis < len(tensor.shape) and tensor.shape[axis] == tensor.scales.size):
        raise Unsupported(
            f"tensor {tensor.name!r} has {tensor.scales.size} scales, which do not fit axis {axis} "
            f"of {show_shape(tensor.shape)}"
        )
    return axis


def _content(tensor: FileTensor) -> Array:
    return np.zeros(0, np.uint8) if tensor.content is None else tensor.content


def _decoded(tensor: FileTensor) -> Array:
    content = _content(tensor)
    if bits := _PACKED_BITS.get(tensor.dtype):
        return unpack_bits(content, bits, np.dtype(_HELD_AS[tensor.dtype]))
    if tensor.dtype == "bool":
        return np.asarray(content != 0)
    dtype = np.dtype("uint16" if tensor.dtype == "bfloat16" else tensor.dtype)
    values = content[: content.size - content.size % dtype.itemsize].view(dtype)
    if tensor.dtype == "bfloat16":
        return (values.astype(np.uint32) << 16).view(np.float32)
    return values


def _enough(values: Array, count: int, tensor: FileTensor) -> Array:
    if values.size < count:
        raise Damaged(
            f"tensor {tensor.name!r} has shape {show_shape(tensor.shape)}, but only "
            f"{_content(tensor).size} bytes of data"
        )
    return values[:count]
