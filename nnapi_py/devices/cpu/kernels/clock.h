/* The clock of deadlines and timings. */
#pragma once

#include <stdint.h>

#ifdef NNAPI_FREESTANDING
enum { HAS_CLOCK = 0 };

static inline uint64_t monotonic_ns(void) {
    return 0;
}
#else
#include <time.h>

enum { HAS_CLOCK = 1 };

static inline uint64_t monotonic_ns(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * 1000000000u + (uint64_t)now.tv_nsec;
}
#endif
