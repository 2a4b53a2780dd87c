"""From stored integers to the real numbers that they stand for, however scales are laid out."""

import math
from typing import Any

import numpy as np

from nnapi_py.ir.dtypes import Array, Shape
from nnapi_py.ir.enums import Type
from nnapi_py.ir.operand_type import Blocks, OperandType

_INT4_BITS = 4


def is_packed(declared: OperandType) -> bool:
    """Whether its value is a flat array of bytes with two elements each, the first one lowest."""
    return declared.code is Type.TENSOR_QUANT4_SYMM


def unpack_bits(packed: Array, bits: int, dtype: np.dtype[Any]) -> Array:
    """Each byte along the last axis as several elements, from its lowest bits up."""
    elements = np.empty((*packed.shape, 8 // bits), dtype)
    for position in range(8 // bits):
        highest = packed << np.uint8(8 - bits - position * bits)
        np.right_shift(highest.view(dtype), 8 - bits, out=elements[..., position])
    return elements.reshape(*packed.shape[:-1], packed.shape[-1] * 8 // bits)


def unpacked(packed: Array, shape: Shape) -> Array:
    return unpack_bits(packed, _INT4_BITS, np.dtype(np.int8))[: math.prod(shape)].reshape(shape)


def as_blocks(declared: OperandType, rank: int) -> Blocks:
    """The scales and zero points of any quantised type."""
    if declared.blocks:
        return declared.blocks
    layout = [-1 if axis == declared.channel_dim else 1 for axis in range(rank)]
    scales = np.array(declared.channel_scales or declared.scale, np.float32).reshape(layout)
    return Blocks(scales, np.full([1] * rank, declared.zero_point) if declared.zero_point else None)


def _by_block(values: Array, blocks: Blocks) -> tuple[Array, Array, Array | int]:
    """The values, the scales and the zero points, in shapes that broadcast."""
    counts = blocks.scales.shape
    if all(count in (1, size) for count, size in zip(counts, values.shape, strict=True)):
        split, layout = values.shape, counts
    else:
        split = tuple(
            n for c, size in zip(counts, values.shape, strict=True) for n in (c, size // c)
        )
        layout = tuple(n for count in counts for n in (count, 1))
    zero_points = blocks.zero_points
    if zero_points is not None:
        zero_points = zero_points.astype(np.float32)
        zero_points = zero_points.reshape(layout) if zero_points.size > 1 else zero_points.item()
    scales = blocks.scales.astype(np.float32, copy=False).reshape(layout)
    return values.reshape(split), scales, 0 if zero_points is None else zero_points


def dequantize(stored: Array, blocks: Blocks) -> Array:
    """As float32."""
    real, scales, zero_points = _by_block(stored.astype(np.float32), blocks)
    real -= zero_points
    real *= scales
    return real.reshape(stored.shape)


def in_steps(real: Array, blocks: Blocks) -> tuple[Array, Array | int]:
    """Real numbers as multiples of their scales, not yet rounded, and the zero point of each."""
    values, scales, zero_points = _by_block(real, blocks)
    steps = np.asarray(values / scales)
    if isinstance(zero_points, np.ndarray):
        zero_points = np.broadcast_to(zero_points, steps.shape).reshape(real.shape)
    return steps.reshape(real.shape), zero_points


def real_rows(declared: OperandType, value: Array, shape: Shape, rows: Array) -> Array:
    """Some slices along the first axis of a quantised tensor, without converting the others."""
    width = math.prod(shape[1:])
    if not is_packed(declared):
        stored = value[rows]
    elif width % 2:
        stored = unpacked(value, shape)[rows]
    else:
        stored = unpacked(value.reshape(shape[0], -1)[rows].ravel(), (len(rows), *shape[1:]))
    blocks = as_blocks(declared, len(shape))

    def of_rows(table: Array) -> Array:
        return table if len(table) == 1 else table[rows // (shape[0] // len(table))]

    zero_points = None if blocks.zero_points is None else of_rows(blocks.zero_points)
    return dequantize(stored, Blocks(of_rows(blocks.scales), zero_points))
