/* The hash NH of UMAC (RFC 4418), which shrinks a block to sums that a slower hash then takes.
 *
 * With a random key, two different blocks have the same sum with a chance of 2^-32 at most. Two
 * sums with independent keys make that 2^-64.
 */
#include "vector.h"

#include "../parameters/digest.h"

enum { WORDS = DIGEST_BLOCK_BYTES / 4, PAIRS = WORDS / 2, CACHE_LINE = 64 };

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

void FOR_ISA(digest)(const struct call* call, int begin, int end, char* scratch) {
    (void)scratch;
    const struct digest* digest = call->parameters;
    uint64_t* sums = (uint64_t*)call->output;
    for (ptrdiff_t index = begin; index < end; index++) {
        const char* block = call->input + index * DIGEST_BLOCK_BYTES;
        for (int half = 0; half < 2; half++) {
            /* The hardware does not prefetch across pages. */
            const char* next = block + DIGEST_BLOCK_BYTES + half * (DIGEST_BLOCK_BYTES / 2);
            for (int at = 0; index + 1 < end && at < DIGEST_BLOCK_BYTES / 2; at += CACHE_LINE)
                __builtin_prefetch(next + at, 0, 2);
            sums[2 * index + half] = sum_block(block, digest->key + half * WORDS);
        }
    }
}
