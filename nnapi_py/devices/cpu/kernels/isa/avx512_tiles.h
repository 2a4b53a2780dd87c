/* The shapes that suit thirty-two 512-bit registers. */
#pragma once

#define LANES 16
#define TILE_PIXELS 8
#define TILE_BLOCKS 3
/* Four half blocks would be no better than two whole ones. */
#define TILE_HALVES 5
#define PAIRED_TILES (1 << 1 | 1 << 2 | 1 << 3 | 1 << 5)
#define SHALLOW_DEPTH 64
