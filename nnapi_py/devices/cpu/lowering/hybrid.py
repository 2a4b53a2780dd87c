"""The operands of float layers whose weights may be narrow, as the steps take them."""

import math

import numpy as np

from nnapi_py.devices.cpu.lowering.values import Values
from nnapi_py.devices.cpu.program import Program
from nnapi_py.devices.cpu.steps import layouts, rounding
from nnapi_py.devices.cpu.steps.filters import padded
from nnapi_py.devices.cpu.steps.linear import Layer
from nnapi_py.devices.cpu.steps.matrix import Matrix
from nnapi_py.devices.cpu.units import Unit
from nnapi_py.devices.cpu.views import FLOAT, View
from nnapi_py.ir.dtypes import Array
from nnapi_py.ir.quantization import as_blocks, is_packed
from nnapi_py.operations.hybrid import InputQuantization
from nnapi_py.operations.signature import QUANT8
from nnapi_py.operations.tensor import Tensor
from nnapi_py_native.cpu import lib


def is_symmetric(unit: Unit) -> bool:
    return unit.args.get("input_quantization") is InputQuantization.SYMMETRIC


def rounded_input(values: Values, unit: Unit, view: View, row_axes: int) -> View:
    """For a layer that computes in floats, although it may ask for its input to be rounded."""
    if not unit.args.get("input_quantization"):
        return view
    program, row = values.program, view.shape[-row_axes:]
    images = layouts.reshaped(program, view, (view.size // math.prod(row), *(1, 1, *row)[-3:]))
    rounded = rounding.round_to_floats(program, images, is_symmetric(unit))
    return layouts.reshaped(program, rounded, view.shape)


def weights_limitation(weights: Tensor) -> str | None:
    if weights.value is None and weights.quantized and weights.type not in QUANT8:
        return f"it takes {weights.type.name} weights only if they are constant"
    return None


def identity_of(weights: Tensor) -> tuple[list[Array], object]:
    assert weights.value is not None
    declared = weights.declared
    tables = [declared.blocks.scales, declared.blocks.zero_points] if declared.blocks else []
    sources = [weights.value, *(table for table in tables if table is not None)]
    return sources, (declared._replace(blocks=None), weights.shape)


def real_weights(program: Program, weights: Tensor) -> Array:
    """For the kernels that have no narrow form. Every plan gets the same array."""
    sources, key = identity_of(weights)
    return program.packed(sources, ("real", key), lambda: weights.real)


def real_view(values: Values, weights: Tensor) -> View:
    if weights.value is None or not weights.quantized:
        return values.dequantized(values[weights], weights)
    program, (sources, key) = values.program, identity_of(weights)
    return program.packed(sources, ("real view", key), lambda: program.constant(weights.real))


def matrix_of(weights: Tensor, channel_axis: int, nibbles: bool = True) -> Matrix:
    """The other axes are the terms. Unless `nibbles`, int4 is widened to int8."""
    channels = weights.shape[channel_axis]
    terms, (sources, key) = weights.size // channels, identity_of(weights)

    def flat(array: Array) -> Array:
        return np.moveaxis(array, channel_axis, 0).reshape(array.shape[channel_axis], -1)

    def by_channel(table: Array) -> Array:
        table = flat(table)
        return table if len(table) == channels else table.repeat(channels // len(table), 0)

    matrix = Matrix(
        sources, (key, channel_axis), lib.WEIGHTS_F32, channels, terms, lambda: flat(weights.real)
    )
    if weights.dtype == np.float16:
        return matrix._replace(format=lib.WEIGHTS_F16, read=lambda: flat(weights.data))
    if weights.dtype.itemsize > 1:
        return matrix
    blocks = as_blocks(weights.declared, weights.rank)
    scales = by_channel(blocks.scales)
    if scales.shape[1] > 1 and terms not in np.delete(weights.shape, channel_axis):
        return matrix  # A group would not be neighbouring terms.
    shift = 128 if weights.dtype == np.uint8 else 0
    given = np.zeros(1, np.int32) if blocks.zero_points is None else blocks.zero_points
    if (given != shift).any():
        zero_points = by_channel(np.broadcast_to(given - shift, blocks.scales.shape))
        matrix = matrix._replace(zero_points=zero_points)
    whole_bytes = channel_axis < weights.rank - 1 and terms % (2 * scales.shape[1]) == 0
    if nibbles and whole_bytes and is_packed(weights.declared):
        pairs = sources[0].view(np.uint8).reshape(channels, -1)
        return matrix._replace(format=lib.WEIGHTS_INT4, read=lambda: pairs, scales=scales)

    def signed() -> Array:
        return flat(weights.data ^ np.uint8(shift) if shift else weights.data).view(np.int8)

    return matrix._replace(format=lib.WEIGHTS_INT8, read=signed, scales=scales)


def layer_of(values: Values, unit: Unit, matrix: Matrix, addend: View | None) -> Layer:
    program, bias = values.program, unit.args.get("bias")
    if bias and bias.value is None:
        offsets = layouts.as_blocked(program, values[bias])
        offsets.storage.root.exact = False
        return Layer(matrix, offsets, unit.clamp, addend)

    def whole_vectors() -> View:
        given = bias.real if bias else np.zeros(matrix.channels, FLOAT)
        return program.constant(padded(given, program.target.lanes))

    offsets = program.packed([bias.value] if bias else [], ("bias", matrix.channels), whole_vectors)
    return Layer(matrix, offsets, unit.clamp, addend)
