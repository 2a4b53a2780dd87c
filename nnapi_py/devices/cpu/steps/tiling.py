"""How a Winograd convolution cuts its output into tiles, and those into tasks."""

from nnapi_py.devices.cpu.steps.numbers import Window
from nnapi_py.devices.cpu.steps.panels import Panels
from nnapi_py.devices.cpu.target import Target

TILES_AT_ONCE = 4  # As in winograd.h.
_SHARED_WEIGHTS = 384 * 1024  # Larger ones are divided among the threads, if tiles are few.
_SCRATCH_BYTES = 384 * 1024


def count_tiles(images: int, window: Window, tile: int) -> int:
    y, x = window
    return images * -(-y.output // tile) * -(-x.output // tile)


def multiplied_tiles(tiles: int) -> int:
    return tiles + -tiles % TILES_AT_ONCE


def divide_tiles(
    target: Target, panels: Panels, tiles: int, tile_bytes: int, weight_bytes: int
) -> tuple[int, int]:
    """The room for tiles in a chunk, and the number of tasks that share a chunk's panels."""
    unit = 2 * TILES_AT_ONCE if tiles > TILES_AT_ONCE else TILES_AT_ONCE
    if weight_bytes > _SCRATCH_BYTES:  # They pass through the cache once per chunk.
        chunk = max(_SCRATCH_BYTES // tile_bytes, 4 * unit)
    else:
        chunk = max(_SCRATCH_BYTES // 8 // tile_bytes, 2 * unit)
    chunks = -(-tiles // chunk)
    alone = weight_bytes <= _SHARED_WEIGHTS and tiles > unit
    splits = 1 if alone else min(panels.panels, target.threads // chunks)
    if splits <= 1:
        chunks += -chunks % target.threads
    return -(-tiles // (chunks * unit)) * unit, max(splits, 1)
