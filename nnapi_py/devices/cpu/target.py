"""The machine that a plan is compiled for: its instruction set and its share of the CPUs."""

from typing import NamedTuple

from nnapi_py import settings
from nnapi_py.host.cpus import usable_cpus
from nnapi_py.ir.errors import bad_data, one_of
from nnapi_py_native.cpu import lib

_CODES = {"avx512vnni": lib.ISA_AVX512VNNI, "avx2": lib.ISA_AVX2, "portable": lib.ISA_PORTABLE}


class Target(NamedTuple):
    isa: int
    lanes: int  # The channels in a block.
    tile_pixels: int
    tile_blocks: int
    paired_tiles: int  # Bit n is set if a tile of n half blocks can take its words in pairs.
    product_element: int  # The type in which quantised products take their operands.
    threads: int

    @property
    def has_byte_products(self) -> bool:
        return bool(self.product_element == lib.ELEMENT_U8)

    def has_paired_tile(self, halves: int) -> bool:
        return bool(self.paired_tiles >> halves & 1)

    def blocks(self, channels: int) -> int:
        return -(-channels // self.lanes)


def instruction_sets() -> list[str]:
    """Those that this CPU has, best first."""
    return [name for name, code in _CODES.items() if lib.cpu_isa_traits(code)]


def make_target(isa: str, threads: int) -> Target:
    traits = lib.cpu_isa_traits(_CODES[isa])
    tile = (traits.tile_pixels, traits.tile_blocks, traits.paired_tiles)
    return Target(_CODES[isa], traits.lanes, *tile, traits.product_element, threads)


def current_target() -> Target:
    present, wanted = instruction_sets(), settings.ISA.read()
    if wanted != "auto" and wanted not in present:
        raise bad_data(
            f"{settings.ISA.name} is {wanted!r}, which this CPU lacks; it has {one_of(present)}"
        )
    isa = present[0] if wanted == "auto" else wanted
    return make_target(isa, settings.THREADS.read() or usable_cpus())
