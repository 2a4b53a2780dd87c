"""The machine that a plan is compiled for: its instruction set and its share of the CPUs."""

from typing import NamedTuple

import numpy as np

from nnapi_py import settings
from nnapi_py.host.cpus import usable_cpus
from nnapi_py.ir.errors import bad_data, one_of
from nnapi_py_native.cpu import lib
from nnapi_py_native.instruction_sets import FLAGS

_CODES: dict[str, int] = {name: code for code, name in enumerate(FLAGS)}
_DOT_TYPES = {lib.ELEMENT_U8: "uint8", lib.ELEMENT_I8: "int8", lib.ELEMENT_I16: "int16"}


class Target(NamedTuple):
    """All but the first three fields are those of `struct isa_traits`."""

    isa: int
    threads: int
    compact: bool  # Whether small weights come before speed, as on a microcontroller.
    has_byte_depthwise: bool
    has_short_products: bool
    lanes: int  # The channels in a block.
    tile_pixels: int
    tile_blocks: int
    paired_tiles: int  # Bit n is set if a tile of n half blocks can take its words in pairs.
    # The shape of the integer dot products, which kernels/simd/dot.h explains.
    dot_element: int
    dot_depth: int
    dot_rows: int
    dot_tile_pixels: int
    int4_depth: int

    @property
    def isa_name(self) -> str:
        return list(_CODES)[self.isa]

    @property
    def dot_dtype(self) -> np.dtype[np.integer]:
        """The type in which a GEMM with int8 weights takes its input."""
        return np.dtype(_DOT_TYPES[self.dot_element])

    def has_paired_tile(self, halves: int) -> bool:
        return bool(self.paired_tiles >> halves & 1)

    def blocks(self, channels: int) -> int:
        return -(-channels // self.lanes)


def instruction_sets() -> list[str]:
    """Those that this CPU has, best first."""
    return [name for name, code in _CODES.items() if lib.cpu_has_isa(code)]


def make_target(isa: str, threads: int, compact: bool = False) -> Target:
    """This CPU need not have the instruction set."""
    traits = lib.cpu_isa_traits(_CODES[isa])
    fields = (getattr(traits, name) for name in Target._fields[3:])
    return Target(_CODES[isa], threads, compact, *fields)


def current_target() -> Target:
    present, wanted = instruction_sets(), settings.ISA.read()
    if wanted != "auto" and wanted not in present:
        raise bad_data(
            f"{settings.ISA.name} is {wanted!r}, which this CPU lacks; it has {one_of(present)}"
        )
    isa = present[0] if wanted == "auto" else wanted
    return make_target(isa, settings.THREADS.read() or usable_cpus())
