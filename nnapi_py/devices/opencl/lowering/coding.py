"""How kernels turn stored elements into real numbers, and back."""

from nnapi_py.devices.opencl import records
from nnapi_py.ir.enums import Fuse
from nnapi_py.operations.activation import quantized_bounds, real_bounds
from nnapi_py.operations.tensor import Tensor


def decoding(tensor: Tensor) -> records.Record:
    """Scales for each channel are left out."""
    return records.Decoding(tensor.scale or 1.0, tensor.zero_point)


def encoding(tensor: Tensor, activation: Fuse = Fuse.NONE) -> records.Record:
    if not tensor.quantized:
        return records.Encoding(1.0, 0, *real_bounds(activation))
    low, high = (bound - tensor.zero_point for bound in quantized_bounds(activation, tensor))
    return records.Encoding(1 / tensor.scale, tensor.zero_point, low, high)
