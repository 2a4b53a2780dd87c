/* Taking a GEMM's words in pairs, which suits a layer with few output channels.
 *
 * A vector of weights then holds half a block, [channel][2], and neighbouring lanes are added up at
 * the end. That wastes fewer lanes on 8, 24 or 40 channels, and halves the loads of the input.
 */
#pragma once

#include "vector.h"

/* The vectors of sums that a tile may have for each pixel. */
enum { MAX_VECTORS = TILE_HALVES ? TILE_HALVES : TILE_BLOCKS };

SPECIALIZED vint load_pair(const char* from) {
    typedef int64_t vpairs __attribute__((vector_size(VECTOR_BYTES)));
    int64_t pair;
    memcpy(&pair, from, sizeof pair);
    return (vint)(pair + (vpairs){0});
}

/* One block, from the sums of its two halves. */
SPECIALIZED vfloat fold_real(vfloat a, vfloat b) {
    return SHUFFLE(a, b, EVEN_LANES) + SHUFFLE(a, b, ODD_LANES);
}
SPECIALIZED vint fold_whole(vint a, vint b) {
    return add_wrapping(SHUFFLE(a, b, EVEN_LANES), SHUFFLE(a, b, ODD_LANES));
}
