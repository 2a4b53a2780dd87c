"""FULLY_CONNECTED and BATCH_MATMUL. Quantised or very narrow ones run as 1x1 convolutions."""

import math

import numpy as np

from nnapi_py.devices.cpu.lowering import hybrid
from nnapi_py.devices.cpu.lowering.filters import are_constant, filters_of, gemm_limitation
from nnapi_py.devices.cpu.lowering.rules import lowers
from nnapi_py.devices.cpu.lowering.values import Values, real_clamp
from nnapi_py.devices.cpu.steps import elementwise, gemm, layouts, linear, variable_gemm
from nnapi_py.devices.cpu.steps.filters import Filters
from nnapi_py.devices.cpu.steps.numbers import NO_CLAMP, Window, WindowAxis
from nnapi_py.devices.cpu.units import Unit
from nnapi_py.devices.cpu.views import FLOAT, View
from nnapi_py.ir.enums import Op, Type
from nnapi_py.operations.node import Node
from nnapi_py.operations.signature import FLOATS
from nnapi_py.operations.tensor import Tensor
from nnapi_py_native.cpu import lib

_FEWEST_PLAIN_CHANNELS = 32  # Fewer waste lanes, unless a convolution takes its words in pairs.


def _column_window(rows: int) -> Window:
    return WindowAxis(rows, rows), WindowAxis(1, 1)


def _times_constant(values: Values, rows: View, filters: Filters) -> View:
    """The weights are [column, term]."""
    columns, terms = filters.weights.shape
    count = rows.size // terms
    image = layouts.reshaped(values.program, rows, (1, count, 1, terms))
    filters = filters._replace(weights=filters.weights[:, None, None, :])
    output = values.program.blocked((1, count, 1, columns), layouts.arena_dtype(rows))
    gemm.pad_and_convolve(values.program, image, _column_window(count), filters, output)
    return output


def gives_plain_rows(unit: Unit, weights: Tensor, channel_axis: int) -> bool:
    """Whether steps/linear.py computes the layer."""
    if unit.output.quantized or weights.value is None:
        return False
    return weights.quantized or weights.shape[channel_axis] >= _FEWEST_PLAIN_CHANNELS


def _linear(values: Values, unit: Unit, rows: View, weights: Tensor, channel_axis: int) -> View:
    program, matrix = values.program, hybrid.matrix_of(weights, channel_axis)
    count = rows.size // matrix.terms
    rows = layouts.reshaped(program, rows, (count, matrix.terms))
    shape = (count, matrix.channels)
    addend = layouts.reshaped(program, values[unit.addend], shape) if unit.addend else None
    layer = hybrid.layer_of(values, unit, matrix, addend)
    if unit.args.get("input_quantization"):
        return linear.multiply_rounded(program, rows, layer, hybrid.is_symmetric(unit))
    return linear.multiply(program, rows, layer)


def convolve_variable(
    values: Values, unit: Unit, image: View, window: Window, weights: Tensor
) -> View:
    """With weights or a bias that are not constant. Quantised operands go through float."""
    program, tensor, bias = values.program, unit.args["input"], values[unit.args["bias"]]
    if tensor.quantized:
        scale = program.constant(np.array([tensor.scale * weights.scale], FLOAT))
        factors = (elementwise.convert(program, bias, FLOAT), scale)
        bias = elementwise.binary(program, lib.BINARY_MUL, factors, NO_CLAMP)
    image, filters = values.dequantized(image, tensor), hybrid.real_view(values, weights)
    clamp = real_clamp(unit.clamp, unit.output)
    result = variable_gemm.convolve(program, image, window, filters, bias, clamp)
    return values.quantized(result, unit.output)


def _layer_limitation(node: Node) -> str | None:
    rows, weights = node.args["input"], node.args["weights"]
    per_channel = rows.quantized and weights.type is Type.TENSOR_QUANT8_SYMM_PER_CHANNEL
    alike = weights.type is rows.type or per_channel or not rows.quantized
    if node.outputs[0].type is not rows.type or not alike:
        return f"it has no {rows.type.name} layer with {weights.type.name} weights"
    return gemm_limitation(node, weights, weights.shape[1])


@lowers(Op.FULLY_CONNECTED, unless=_layer_limitation)
def fully_connected(values: Values, unit: Unit) -> View:
    rows, weights = values[unit.args["input"]], unit.args["weights"]
    if gives_plain_rows(unit, weights, 0):
        return _linear(values, unit, rows, weights, 0)
    count = unit.output.size // weights.shape[0]
    image = layouts.reshaped(values.program, rows, (1, count, 1, weights.shape[1]))
    image = hybrid.rounded_input(values, unit, image, 1)
    if are_constant(weights, unit.args["bias"]):
        filters = filters_of(values.program, unit, weights, weights.shape[0])
        return _times_constant(values, image, filters)
    return convolve_variable(values, unit, image, _column_window(count), weights)


def _swapped(view: View) -> View:
    *batches, rows, columns = range(len(view.shape))
    return view.transposed([*batches, columns, rows])


def _matmul_limitation(node: Node) -> str | None:
    other = node.args["other"]
    if node.args["input"].quantized and not node.wiring.form.is_nnapi:
        return "it has a quantised BATCH_MATMUL only in NNAPI's form"
    return gemm_limitation(node, other, other.shape[-1 if node.args["transpose_other"] else -2])


@lowers(Op.BATCH_MATMUL, FLOATS | {Type.TENSOR_QUANT8_ASYMM_SIGNED}, unless=_matmul_limitation)
def batch_matmul(values: Values, unit: Unit) -> View:
    first, second = unit.args["input"], unit.args["other"]
    left = _swapped(values[first]) if unit.args["transpose_input"] else values[first]
    program, transposed = values.program, unit.args["transpose_other"]
    one_matrix = math.prod(second.shape[:-2]) == 1
    channel_axis = second.rank - (2 if transposed else 1)
    if one_matrix and gives_plain_rows(unit, second, channel_axis):
        return _linear(values, unit, left, second, channel_axis)
    left = hybrid.rounded_input(values, unit, left, 1)
    if one_matrix and are_constant(second):
        filters = filters_of(program, unit, second, second.shape[channel_axis])
        matrix = filters.weights.reshape(second.shape[-2:])
        return _times_constant(
            values, left, filters._replace(weights=matrix if transposed else matrix.T)
        )
    left, right = values.dequantized(left, first), hybrid.real_view(values, second)
    right = right if transposed else _swapped(right)
    batches = () if one_matrix else unit.output.shape[:-2]
    if one_matrix:  # The batches are only further rows.
        left = layouts.reshaped(program, left, (left.size // left.shape[-1], left.shape[-1]))
        right = layouts.reshaped(program, right, right.shape[-2:])
    left, right = (_in_batches(values, view, batches) for view in (left, right))
    return values.quantized(variable_gemm.multiply(program, left, right), unit.output)


def _in_batches(values: Values, view: View, batches: tuple[int, ...]) -> View:
    """Broadcast, with one axis of batches."""
    program, shape = values.program, (*batches, *view.shape[-2:])
    if view.size < math.prod(shape):
        ranked = (1,) * (len(shape) - len(view.shape)) + view.shape
        view = layouts.reshaped(program, view, ranked).broadcast(shape)
    return layouts.reshaped(program, view, (math.prod(batches), *shape[-2:]))
