"""FULLY_CONNECTED and BATCH_MATMUL, which run as 1x1 convolutions if their weights are constant."""

import math

import numpy as np

from nnapi_py.devices.cpu.lowering.filters import are_constant, filters_of, gemm_limitation
from nnapi_py.devices.cpu.lowering.rules import lowers
from nnapi_py.devices.cpu.lowering.values import Values, real_clamp
from nnapi_py.devices.cpu.steps import elementwise, gemm, layouts, variable_gemm
from nnapi_py.devices.cpu.steps.filters import Filters
from nnapi_py.devices.cpu.steps.numbers import NO_CLAMP, Window, WindowAxis
from nnapi_py.devices.cpu.units import Unit
from nnapi_py.devices.cpu.views import FLOAT, View
from nnapi_py.ir.enums import Op, Type
from nnapi_py.operations.node import Node
from nnapi_py.operations.signature import FLOATS
from nnapi_py.operations.tensor import Tensor
from nnapi_py_native.cpu import lib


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


def convolve_variable(
    values: Values, unit: Unit, image: View, window: Window, weights: Tensor
) -> View:
    """With weights or a bias that are not constant. Quantised operands go through float."""
    program, tensor, bias = values.program, unit.args["input"], values[unit.args["bias"]]
    if tensor.quantized:
        scale = program.constant(np.array([tensor.scale * weights.scale], FLOAT))
        factors = (elementwise.convert(program, bias, FLOAT), scale)
        bias = elementwise.binary(program, lib.BINARY_MUL, factors, NO_CLAMP)
    image, filters = values.dequantized(image, tensor), values.dequantized(values[weights], weights)
    clamp = real_clamp(unit.clamp, unit.output)
    result = variable_gemm.convolve(program, image, window, filters, bias, clamp)
    return values.quantized(result, unit.output)


def _layer_limitation(node: Node) -> str | None:
    rows, weights = node.args["input"], node.args["weights"]
    per_channel = rows.quantized and weights.type is Type.TENSOR_QUANT8_SYMM_PER_CHANNEL
    if node.outputs[0].type is not rows.type or not (weights.type is rows.type or per_channel):
        return f"it has no {rows.type.name} layer with {weights.type.name} weights"
    return gemm_limitation(node, weights, weights.shape[1])


@lowers(Op.FULLY_CONNECTED, unless=_layer_limitation)
def fully_connected(values: Values, unit: Unit) -> View:
    rows, weights = values[unit.args["input"]], unit.args["weights"]
    if are_constant(weights, unit.args["bias"]):
        return _times_constant(values, rows, filters_of(unit, weights, weights.shape[0]))
    count = unit.output.size // weights.shape[0]
    image = layouts.reshaped(values.program, rows, (1, count, 1, weights.shape[1]))
    return convolve_variable(values, unit, image, _column_window(count), weights)


def _swapped(view: View) -> View:
    *batches, rows, columns = range(len(view.shape))
    return view.transposed([*batches, columns, rows])


def _matmul_limitation(node: Node) -> str | None:
    other = node.args["other"]
    return gemm_limitation(node, other, other.shape[-1 if node.args["transpose_other"] else -2])


@lowers(Op.BATCH_MATMUL, FLOATS | {Type.TENSOR_QUANT8_ASYMM_SIGNED}, unless=_matmul_limitation)
def batch_matmul(values: Values, unit: Unit) -> View:
    first, second = unit.args["input"], unit.args["other"]
    left = _swapped(values[first]) if unit.args["transpose_input"] else values[first]
    batches, transposed = math.prod(second.shape[:-2]), unit.args["transpose_other"]
    if are_constant(second) and batches == 1:
        filters = filters_of(unit, second, unit.output.shape[-1])
        matrix = filters.weights.reshape(second.shape[-2:])
        return _times_constant(
            values, left, filters._replace(weights=matrix if transposed else matrix.T)
        )
    right = values[second] if transposed else _swapped(values[second])
    left, right = (
        layouts.reshaped(
            values.program, values.dequantized(view, tensor), (batches, *view.shape[-2:])
        )
        for view, tensor in ((left, first), (right, second))
    )
    return values.quantized(variable_gemm.multiply(values.program, left, right), unit.output)
