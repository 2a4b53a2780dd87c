"""Turns units into steps, with one module for each family of operations."""

from nnapi_py.devices.cpu.lowering import (
    arithmetic,
    convolutions,
    images,
    matrices,
    movement,
    recurrent,
    reductions,
    transposed,
)
from nnapi_py.devices.cpu.lowering.rules import RULES

__all__ = [
    "RULES",
    "arithmetic",
    "convolutions",
    "images",
    "matrices",
    "movement",
    "recurrent",
    "reductions",
    "transposed",
]
