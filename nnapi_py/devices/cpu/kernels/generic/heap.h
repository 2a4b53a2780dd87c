/* A binary heap of numbered keys. The largest key is on top; of equal ones, the lowest number. */
#pragma once

#include "numbers.h"

struct ranked {
    uint64_t key;
    int64_t number;
};

/* Keys are in the order of the reals. Both zeros have the same, and NaN has the largest. */
static inline uint64_t key_of_real(double real) {
    const union number number = {.real = real + 0.0};
    if (isnan(real)) return UINT64_MAX;
    return real < 0 ? ~number.bits : number.bits | (uint64_t)1 << 63;
}

static inline bool is_above(struct ranked a, struct ranked b) {
    return a.key > b.key || (a.key == b.key && a.number < b.number);
}

/* Puts an entry in the place of the one at `at`, and lets it sink. */
static inline void replace_entry(struct ranked* heap, int size, int at, struct ranked entry) {
    for (int child; (child = 2 * at + 1) < size; at = child) {
        child += child + 1 < size && is_above(heap[child + 1], heap[child]);
        if (!is_above(heap[child], entry)) break;
        heap[at] = heap[child];
    }
    heap[at] = entry;
}

static inline void make_heap(struct ranked* heap, int size) {
    for (int at = size / 2 - 1; at >= 0; at--)
        replace_entry(heap, size, at, heap[at]);
}

static inline struct ranked take_top(struct ranked* heap, int* size) {
    const struct ranked top = heap[0];
    --*size;
    replace_entry(heap, *size, 0, heap[*size]);
    return top;
}
