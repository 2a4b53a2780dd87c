"""Makes quantised layers round as Android's do, where that costs nothing.

Android rounds twice, which moves a result away from zero by half of the first rounding's step. One
offset does the same if a layer has one scale and no negative results. A single layer that rounds
otherwise scatters all that follow it, so every layer before the last must qualify, or none changes.
"""

import math
from collections.abc import Collection
from dataclasses import replace

from nnapi_py.devices.cpu.units import Unit, zero_point
from nnapi_py.operations.accumulation import output_multipliers
from nnapi_py.operations.tensor import Tensor


def _weights(unit: Unit) -> Tensor | None:
    weights: Tensor | None = unit.args.get("filter") or unit.args.get("weights")
    return weights if unit.output.quantized else None


def _offset(unit: Unit, weights: Tensor) -> float | None:
    if weights.declared.channel_scales or unit.limits.low < zero_point(unit.output):
        return None
    _, exponent = math.frexp(output_multipliers(unit.args["input"], weights, unit.output))
    return math.ldexp(0.5, exponent) if exponent < 0 else 0


def round_like_android(units: list[Unit], outputs: Collection[int]) -> list[Unit]:
    offsets = {unit: _offset(unit, weights) for unit in units if (weights := _weights(unit))}
    if None in list(offsets.values())[:-1]:
        return units
    return [
        replace(unit, rounding_offset=offset) if (offset := offsets.get(unit)) else unit
        for unit in units
    ]
