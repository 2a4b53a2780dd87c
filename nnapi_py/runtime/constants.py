"""The values that a model takes from its caller: constants and scales."""

from collections.abc import Sequence

import numpy as np

from nnapi_py.ir.buffer import Buffer
from nnapi_py.ir.dtypes import OEM_TYPES, Array, read_array
from nnapi_py.ir.enums import Type
from nnapi_py.ir.errors import bad_data, count_of
from nnapi_py.ir.operand_type import OperandType, byte_size

MAX_COPIED_BYTES = 128


def read_constant(declared: OperandType, data: Buffer, borrow: bool = False) -> Array:
    if declared.code is Type.MODEL:
        raise bad_data("a MODEL operand takes its value from setOperandValueFromModel")
    if declared.code in OEM_TYPES:
        return data.view().copy()
    shape = declared.shape
    if shape is None:
        advice = "" if declared.dims else ". Rank 0 means unknown: for one value, use shape [1]"
        raise bad_data(f"it is {declared}, but a constant needs a fully known shape{advice}")
    needed = byte_size(declared.code, shape)
    if data.length != needed:
        raise bad_data(f"the value has {data.length} bytes; {declared} takes exactly {needed}")
    value = read_array(declared.code, shape, data.view())
    small = needed <= MAX_COPIED_BYTES and not borrow
    return value.copy() if small or not value.flags.aligned else value


def _check_scale_count(declared: OperandType, channel_dim: int, count: int) -> None:
    if declared.code is not Type.TENSOR_QUANT8_SYMM_PER_CHANNEL:
        raise bad_data(f"it is {declared}; only TENSOR_QUANT8_SYMM_PER_CHANNEL has channel scales")
    if not (declared.dims and 0 <= channel_dim < len(declared.dims)):
        raise bad_data(f"channelDim is {channel_dim}; it must be below the rank of {declared}")
    channels = declared.dims[channel_dim]
    if not channels:
        raise bad_data(f"dimension {channel_dim} of {declared} is unknown; channels must be known")
    if count != channels:
        raise bad_data(
            f"it was given {count_of(count, 'scale')}; dimension {channel_dim} of {declared} "
            f"needs {channels}"
        )


def per_channel(declared: OperandType, channel_dim: int, scales: Sequence[float]) -> OperandType:
    _check_scale_count(declared, channel_dim, len(scales))
    with np.errstate(all="ignore"):
        rounded = np.array(scales[: len(scales)], np.float32)
    if not (rounded > 0).all():
        channel = int(np.argmin(rounded > 0))
        raise bad_data(f"scale {channel} is {rounded[channel]:g}; it must be greater than 0")
    return declared._replace(channel_scales=tuple(rounded.tolist()), channel_dim=channel_dim)
