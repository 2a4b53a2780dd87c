"""The elements of a file's tensors: their NNAPI type, and the values of constants."""

import numpy as np

from nnapi_py.formats.tflite.records import Damaged, FileTensor, Sparsity, Unsupported
from nnapi_py.formats.value import tensor_type
from nnapi_py.ir.dtypes import Array, Shape
from nnapi_py.ir.enums import Type
from nnapi_py.ir.errors import show_shape
from nnapi_py.ir.operand_type import OperandType

# What each of a file's types is computed as.
_COMPUTED_AS = {
    **{name: name for name in ("bool", "float16", "float32", "int8", "int32", "uint8")},
    **dict.fromkeys(("int16", "int64", "uint16", "uint32", "uint64"), "int32"),
    **dict.fromkeys(("bfloat16", "float64"), "float32"),
    "int4": "int8",
}


def is_quantized(tensor: FileTensor) -> bool:
    """Some converters leave scales on float tensors, and a scale of 0 on plain integers."""
    return "int" in tensor.dtype and bool(tensor.scales.any())


def is_held_as_real(tensor: FileTensor) -> bool:
    """NNAPI has almost no operations on quantised int16, so the graph holds those as floats."""
    return tensor.dtype == "int16" and is_quantized(tensor)


def element_type(tensor: FileTensor) -> OperandType:
    """The type, without dimensions, in which the graph holds this tensor."""
    if tensor.oddity:
        raise Unsupported(f"tensor {tensor.name!r} {tensor.oddity}")
    if tensor.dtype not in _COMPUTED_AS:
        raise Unsupported(f"NNAPI has no {tensor.dtype} tensors")
    dtype = "float32" if is_held_as_real(tensor) else _COMPUTED_AS[tensor.dtype]
    if dtype not in ("int8", "uint8"):
        return tensor_type(dtype)
    if not is_quantized(tensor):
        return tensor_type(dtype, scale=1.0)
    if tensor.scales.size == 1:
        return tensor_type(dtype, (), *scale_and_zero_point(tensor))
    if dtype == "uint8" or tensor.zero_points.any() or not tensor.scales.all():
        return tensor_type("float32")
    scales, axis = tuple(tensor.scales.tolist()), tensor.quantized_axis
    return OperandType(Type.TENSOR_QUANT8_SYMM_PER_CHANNEL, (), 0.0, 0, scales, axis)


def scale_and_zero_point(tensor: FileTensor) -> tuple[float, int]:
    if not tensor.scales.size:
        raise Unsupported(f"tensor {tensor.name!r} has no scale")
    return float(tensor.scales[0]), int(tensor.zero_points[0]) if tensor.zero_points.size else 0


def stored_values(tensor: FileTensor) -> Array:
    """The elements of a constant, dense and in its shape."""
    element_type(tensor)
    content = np.zeros(0, np.uint8) if tensor.content is None else tensor.content
    if tensor.dtype == "int4":
        pairs = np.stack([(content << 4).view(np.int8), content.view(np.int8)], axis=1)
        values = (pairs >> 4).ravel()
    elif tensor.dtype == "bool":
        values = content != 0
    else:
        dtype = np.dtype("uint16" if tensor.dtype == "bfloat16" else tensor.dtype)
        values = content[: content.size - content.size % dtype.itemsize].view(dtype)
    if tensor.dtype == "bfloat16":
        values = (values.astype(np.uint32) << 16).view(np.float32)
    if tensor.sparsity:
        return _densified(values, tensor.shape, tensor.sparsity, tensor.name)
    if values.size < tensor.size:
        raise Damaged(
            f"tensor {tensor.name!r} has shape {show_shape(tensor.shape)}, but data for "
            f"{values.size} elements"
        )
    return values[: tensor.size].reshape(tensor.shape)


def real_values(tensor: FileTensor) -> Array:
    """The numbers that the elements of a constant stand for, as float32."""
    values = stored_values(tensor)
    if not is_quantized(tensor):
        return values.astype(np.float32, copy=False)
    # A bias has one axis, whichever its converter took over from the filter.
    axis = tensor.quantized_axis if values.ndim > 1 else 0
    layout = [-1 if index == axis else 1 for index in range(values.ndim)]
    zero_points = tensor.zero_points if tensor.zero_points.size else np.zeros(1)
    steps = values.astype(np.float32) - zero_points.astype(np.float32).reshape(layout)
    steps *= tensor.scales.reshape(layout)
    return np.asarray(steps)


def _densified(values: Array, shape: Shape, sparsity: Sparsity, name: str) -> Array:
    """The stored axes are the tensor's own, then one for each that is cut into blocks."""
    order, block_map, levels = sparsity
    fault = Damaged(f"the index of sparse tensor {name!r} does not match its shape and data")
    axes = len(shape) + len(block_map)
    if sorted(order) != list(range(axes)) or len(levels) != axes:
        raise fault
    dense = np.zeros(shape, values.dtype)
    count = 1
    coordinates: dict[int, Array] = {}
    for axis, (dense_size, segments, indices) in zip(order, levels, strict=True):
        if segments is None or indices is None:
            if not 0 <= count * dense_size <= dense.size:
                raise fault
            runs, indices = np.full(count, dense_size), np.tile(np.arange(dense_size), count)
        else:
            runs = np.diff(segments.astype(np.int64))
            if runs.size != count or runs.sum() != indices.size or (runs < 0).any():
                raise fault
        coordinates = {earlier: np.repeat(each, runs) for earlier, each in coordinates.items()}
        coordinates[axis], count = indices.astype(np.int64), indices.size
    for inner, axis in enumerate(block_map, start=len(shape)):
        block = levels[order.index(inner)].dense_size
        coordinates[axis] = coordinates[axis] * block + coordinates[inner]
    where = tuple(coordinates[axis] for axis in range(len(shape)))
    inside = all(((at >= 0) & (at < size)).all() for at, size in zip(where, shape, strict=True))
    if count > values.size or not inside:
        raise fault
    dense[where] = values[:count]
    return dense
