/* The hash NH of UMAC (RFC 4418), which shrinks a block to sums that a slower hash then takes.
 *
 * With a random key, two different blocks have the same sum with a chance of 2^-32 at most. Two
 * sums with independent keys make that 2^-64.
 */
#include <string.h>

#include "runner.h"

#include "library.h"

enum { WORDS = DIGEST_BLOCK_BYTES / 4, PAIRS = WORDS / 2 };

static inline uint64_t sum_block(const char* block, const uint32_t* key) {
    uint64_t sum = 0;
    for (int pair = 0; pair < PAIRS; pair++) {
        uint32_t first, second;
        memcpy(&first, block + 4 * pair, sizeof first);
        memcpy(&second, block + 4 * (PAIRS + pair), sizeof second);
        sum += (uint64_t)(uint32_t)(first + key[pair]) * (uint32_t)(second + key[PAIRS + pair]);
    }
    return sum;
}

void cpu_sum_blocks(const char* blocks, size_t count, const uint32_t* key, uint64_t* sums) {
    enum { CACHE_LINE = 64 };
    for (; count; count--, blocks += DIGEST_BLOCK_BYTES) {
        /* The hardware does not prefetch across pages. */
        for (int at = 0; count > 1 && at < DIGEST_BLOCK_BYTES; at += CACHE_LINE)
            __builtin_prefetch(blocks + DIGEST_BLOCK_BYTES + at);
        *sums++ = sum_block(blocks, key);
        *sums++ = sum_block(blocks, key + WORDS);
    }
}
