/* The traits of an instruction set. ../../build_traits.py reads them with the preprocessor alone,
 * so each is a macro, and none depends on the compiler or its flags. */
#include "depthwise.h"
#include "dot.h"

static const struct isa_traits traits = {
    .has_byte_depthwise = HAS_BYTE_DEPTHWISE,
    .has_short_products = HAS_SHORT_PRODUCTS,
    .lanes = LANES,
    .tile_pixels = TILE_PIXELS,
    .tile_blocks = TILE_BLOCKS,
    .paired_tiles = PAIRED_TILES,
    .dot_element = DOT_ELEMENT,
    .dot_depth = DOT_DEPTH,
    .dot_rows = DOT_ROWS,
    .dot_tile_pixels = DOT_TILE_PIXELS,
    .int4_depth = INT4_DEPTH,
};
