"""Rewrites of a partition's units. Each takes the units, in order, and the operands that leave."""

from collections.abc import Collection

from nnapi_py.devices.cpu.passes.activations import fuse_activations
from nnapi_py.devices.cpu.passes.additions import fuse_additions
from nnapi_py.devices.cpu.passes.dead_code import drop_unused
from nnapi_py.devices.cpu.passes.padding import fuse_padding
from nnapi_py.devices.cpu.passes.swish import fuse_swish
from nnapi_py.devices.cpu.passes.tables import tabulate
from nnapi_py.devices.cpu.units import Unit

_PASSES = (fuse_padding, fuse_additions, fuse_activations, tabulate, fuse_swish)


def optimize(units: list[Unit], outputs: Collection[int]) -> list[Unit]:
    """A pass leaves behind the units that it has absorbed, in case something else reads them."""
    for rewrite in _PASSES:
        units = drop_unused(rewrite(units, outputs), outputs)
    return units
