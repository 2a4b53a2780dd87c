"""The sizes of vectors, tiles and work-groups that suit each kind of hardware."""

from typing import NamedTuple


class Tuning(NamedTuple):
    lanes: int  # Elements in a vector.
    tile_pixels: int
    tile_vectors: tuple[int, ...]  # The widths that a convolution's tile may have, the best first.
    # Whether the items of a work-group run side by side, as on a GPU, and so should read
    # neighbouring addresses and share long reductions. On a CPU they run one after another.
    lockstep: bool
    group_size: int  # A power of two. It is halved until the device and the kernel allow it.


# 32 sums and 16 inputs fit the registers of a mobile GPU's thread.
GPU = Tuning(lanes=4, tile_pixels=4, tile_vectors=(2, 1), lockstep=True, group_size=64)
# CPUs, by the floats in a register. Tiles fill the 32 registers of AVX-512, or the usual 16.
CPUS = {
    16: Tuning(lanes=16, tile_pixels=8, tile_vectors=(3, 2, 1), lockstep=False, group_size=16),
    8: Tuning(lanes=8, tile_pixels=6, tile_vectors=(2, 1), lockstep=False, group_size=16),
    4: Tuning(lanes=4, tile_pixels=4, tile_vectors=(2, 1), lockstep=False, group_size=16),
}
