"""Drops the units whose results nothing needs."""

from collections.abc import Collection

from nnapi_py.devices.cpu.units import Unit


def drop_unused(units: list[Unit], outputs: Collection[int]) -> list[Unit]:
    needed, kept = set(outputs), []
    for unit in reversed(units):
        if any(tensor.index in needed for tensor in unit.outputs):
            needed.update(unit.reads)
            kept.append(unit)
    return kept[::-1]
