"""Pools and resizes."""

import numpy as np

from nnapi_py.devices.cpu.lowering.rules import lowers
from nnapi_py.devices.cpu.lowering.values import Values
from nnapi_py.devices.cpu.lowering.windows import window_of
from nnapi_py.devices.cpu.steps import elementwise, planes
from nnapi_py.devices.cpu.units import Unit, all_values, as_table
from nnapi_py.devices.cpu.views import View
from nnapi_py.ir.dtypes import Array
from nnapi_py.ir.enums import Op, Type
from nnapi_py.ir.graph import Dialect
from nnapi_py.operations.families.resizing import Sampling
from nnapi_py.operations.node import Node
from nnapi_py.operations.signature import FLOATS
from nnapi_py_native.cpu import lib

_POOLS = {
    Op.AVERAGE_POOL_2D: lib.REDUCE_MEAN,
    Op.MAX_POOL_2D: lib.REDUCE_MAX,
    Op.L2_POOL_2D: lib.REDUCE_L2,
}


@lowers([Op.AVERAGE_POOL_2D, Op.MAX_POOL_2D])
@lowers(Op.L2_POOL_2D, FLOATS)
def pool(values: Values, unit: Unit) -> View:
    reduction, window = _POOLS[unit.node.op], window_of(unit.params)
    return planes.pool(values.program, reduction, values.image(unit), window, unit.clamp)


def _samples(sampling: Sampling, blend: bool) -> Array:
    samples = np.zeros(sampling.output, planes.SAMPLE)
    if blend:
        samples["first"], samples["second"], samples["weight"] = sampling.neighbours()
    else:
        samples["first"] = sampling.nearest()
    return samples


def _blend_limitation(node: Node) -> str | None:
    """The kernel may round a step away from Android, which the reference follows to the bit."""
    return "its output is declared with another scale than its input" if node.tolerated else None


@lowers(Op.RESIZE_BILINEAR, unless=_blend_limitation)
def resize_bilinear(values: Values, unit: Unit) -> View:
    image, output = resize(values, unit), unit.output
    if output.type is not Type.TENSOR_QUANT8_ASYMM_SIGNED or unit.params.dialect is Dialect.LITERT:
        return image
    steps = all_values(output)  # Android rounds a negative int8 one step too high.
    return elementwise.lookup(values.program, image, as_table(steps + (steps < 0), output))


@lowers(Op.RESIZE_NEAREST_NEIGHBOR)
def resize(values: Values, unit: Unit) -> View:
    image, axes = values.image(unit), (unit.params.height, unit.params.width)
    if all(axis.input == axis.output for axis in axes):
        return image
    blend = unit.op is Op.RESIZE_BILINEAR and image.shape[1:3] != (1, 1)
    rows, columns = (_samples(axis, blend) for axis in axes)
    kernel = planes.BILINEAR if blend else planes.NEAREST
    return planes.resize(values.program, kernel, image, rows, columns)
