"""Turns a RELU, RELU1 or RELU6 into a clamp on the result of the operation before it."""

from collections.abc import Collection
from dataclasses import replace

from nnapi_py.devices.cpu.steps.numbers import Range
from nnapi_py.devices.cpu.units import Unit, Uses, fused_activation, stored_clamp
from nnapi_py.ir.enums import Op

CLAMPS = (Op.RELU, Op.RELU1, Op.RELU6)


def fuse_activations(units: list[Unit], outputs: Collection[int]) -> list[Unit]:
    uses, result = Uses(units, outputs), []
    for unit in units:
        producer = uses.private_writer(unit.args["input"]) if unit.op in CLAMPS else None
        if producer is None or fused_activation(producer.args) is None:
            result.append(unit)
            continue
        # Every one of these ranges holds zero, so one clamp after another is their overlap.
        low, high = stored_clamp(unit.params, unit.output)
        clamp = Range(max(low, producer.clamp.low), min(high, producer.clamp.high))
        covers = producer.covers + unit.covers
        result.append(replace(producer, outputs=unit.outputs, covers=covers, clamp=clamp))
        uses.writers[unit.output.index] = result[-1]
    return result
