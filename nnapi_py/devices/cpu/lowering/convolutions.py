"""Dense, depthwise and grouped convolutions."""

import math

from nnapi_py.devices.cpu.lowering import hybrid
from nnapi_py.devices.cpu.lowering.filters import are_constant, filters_of, gemm_limitation
from nnapi_py.devices.cpu.lowering.matrices import convolve_variable
from nnapi_py.devices.cpu.lowering.rules import lowers
from nnapi_py.devices.cpu.lowering.values import Values
from nnapi_py.devices.cpu.lowering.windows import window_of
from nnapi_py.devices.cpu.program import Program
from nnapi_py.devices.cpu.steps import depthwise, gemm, integer_winograd, layouts, linear, winograd
from nnapi_py.devices.cpu.steps.filters import Filters
from nnapi_py.devices.cpu.steps.numbers import Window
from nnapi_py.devices.cpu.units import Unit
from nnapi_py.devices.cpu.views import View
from nnapi_py.ir.enums import Op
from nnapi_py.operations.node import Node


def convolution_limitation(node: Node) -> str | None:
    weights = node.args["filter"]
    if node.op is not Op.CONV_2D and not are_constant(weights, node.args["bias"]):
        return f"it has {node.op.name} only with a constant filter and bias"
    return gemm_limitation(node, weights, weights.size // node.args["bias"].size)


def _new_output(program: Program, image: View, window: Window, channels: int) -> View:
    shape = (image.shape[0], window[0].output, window[1].output, channels)
    return program.blocked(shape, layouts.arena_dtype(image))


@lowers(Op.CONV_2D, unless=convolution_limitation)
def dense(values: Values, unit: Unit) -> View:
    program, image, weights = values.program, values.image(unit), unit.args["filter"]
    window = window_of(unit.params)
    addend = layouts.as_blocked(program, values.image(unit, unit.addend)) if unit.addend else None
    if unit.args.get("input_quantization") and are_constant(weights):
        matrix = hybrid.matrix_of(weights, 0, nibbles=False)
        if matrix.groups == 1 and matrix.suits_integers(program.target):
            layer = hybrid.layer_of(values, unit, matrix, addend)
            return linear.convolve_rounded(program, image, window, layer, hybrid.is_symmetric(unit))
    image = hybrid.rounded_input(values, unit, image, 3)
    if not are_constant(weights, unit.args["bias"]):
        return convolve_variable(values, unit, image, window, weights)
    filters = filters_of(values.program, unit, weights, weights.shape[0])
    if tile := winograd.choose_tile(program.target, image.shape[0], window, filters):
        return winograd.convolve(program, image, window, filters, addend, tile)
    if integer_winograd.suits(program, image.shape[0], window, filters):
        return integer_winograd.convolve(program, image, window, filters)
    output = _new_output(program, image, window, weights.shape[0])
    gemm.pad_and_convolve(program, image, window, filters, output, addend)
    return output


@lowers(Op.DEPTHWISE_CONV_2D, unless=convolution_limitation)
def channel_by_channel(values: Values, unit: Unit) -> View:
    weights = unit.args["filter"]
    filters = filters_of(values.program, unit, weights, weights.shape[3])
    filters = filters._replace(weights=filters.weights.transpose(3, 1, 2, 0))
    image = hybrid.rounded_input(values, unit, values.image(unit), 3)
    return _in_groups(values.program, image, window_of(unit.params), filters)


@lowers(Op.GROUPED_CONV_2D, unless=convolution_limitation)
def grouped(values: Values, unit: Unit) -> View:
    weights = unit.args["filter"]
    filters = filters_of(values.program, unit, weights, weights.shape[0])
    image = hybrid.rounded_input(values, unit, values.image(unit), 3)
    return _in_groups(values.program, image, window_of(unit.params), filters)


def _in_groups(program: Program, image: View, window: Window, filters: Filters) -> View:
    outputs, _, _, group_inputs = filters.weights.shape
    groups = image.shape[3] // group_inputs
    group_outputs = outputs // groups
    if group_inputs == 1 and (groups > 1 or outputs == 1):
        return depthwise.convolve(
            program, _repeated(program, image, group_outputs), window, filters
        )
    # A GEMM writes whole blocks, so each takes as many groups as fill some.
    together = program.target.lanes // math.gcd(program.target.lanes, group_outputs)
    output = _new_output(program, image, window, outputs)
    for first in range(0, groups, together):
        count = min(together, groups - first)
        part = filters.channels(first * group_outputs, (first + count) * group_outputs)
        gemm.pad_and_convolve(
            program,
            image.sliced(3, first * group_inputs, count * group_inputs),
            window,
            part,
            output.sliced(3, first * group_outputs, count * group_outputs),
        )
    return output


def _repeated(program: Program, image: View, times: int) -> View:
    """With each channel several times in a row."""
    if times == 1:
        return image
    *pixels, channels = image.shape
    single = layouts.reshaped(program, layouts.as_plain(program, image), (*image.shape, 1))
    return layouts.reshaped(
        program, single.broadcast((*image.shape, times)), (*pixels, channels * times)
    )
