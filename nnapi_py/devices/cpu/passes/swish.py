"""Turns x * LOGISTIC(x) on float32 into one pass over x."""

from collections.abc import Collection
from dataclasses import replace

from nnapi_py.devices.cpu.steps.numbers import NO_CLAMP
from nnapi_py.devices.cpu.units import Fused, Unit, Uses
from nnapi_py.ir.enums import Op, Type


def fuse_swish(units: list[Unit], outputs: Collection[int]) -> list[Unit]:
    uses = Uses(units, outputs)
    return [
        _fused(unit, uses) if unit.op is Op.MUL and unit.clamp == NO_CLAMP else unit
        for unit in units
    ]


def _fused(product: Unit, uses: Uses) -> Unit:
    if product.output.type is not Type.TENSOR_FLOAT32:  # Others round between the two.
        return product
    factors = (product.args["input"], product.args["other"])
    for x, gate in (factors, factors[::-1]):
        logistic = uses.private_writer(gate)
        if logistic and logistic.op is Op.LOGISTIC and logistic.reads == (x.index,):
            covers = logistic.covers + product.covers
            return replace(logistic, op=Fused.SWISH, outputs=product.outputs, covers=covers)
    return product
