/* The table of this instruction set's kernels. The build finds them, and writes kernel_rows.h. */
#include "../kernel_set.h"
#include "depthwise.h"
#include "dot.h"

#define KERNEL(code, name) kernel_function FOR_ISA(name);
#include "kernel_rows.h"
#undef KERNEL

const struct kernel_set FOR_ISA(kernels) = {.traits = {.has_byte_depthwise = HAS_BYTE_DEPTHWISE,
                                                       .lanes = LANES,
                                                       .tile_pixels = TILE_PIXELS,
                                                       .tile_blocks = TILE_BLOCKS,
                                                       .paired_tiles = PAIRED_TILES,
                                                       .dot_element = DOT_ELEMENT,
                                                       .dot_depth = DOT_DEPTH,
                                                       .dot_rows = DOT_ROWS,
                                                       .dot_tile_pixels = DOT_TILE_PIXELS,
                                                       .int4_depth = INT4_DEPTH},
                                            .kernels = {
#define KERNEL(code, name) [code] = FOR_ISA(name),
#include "kernel_rows.h"
                                            }};
