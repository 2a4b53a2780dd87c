/* How the runner calls a kernel. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <time.h>

#include "steps.h"

/* A step with its addresses resolved for one run. */
struct call {
    const void* parameters;
    const char *input, *second, *weights, *bias;
    char* output;
};

/* Does the tasks from `begin` up to `end`. The scratch area is the calling thread's own. A task's
 * result never depends on which others are done with it. */
typedef void kernel_function(const struct call* call, int begin, int end, char* scratch);

static inline int min_int(int a, int b) {
    return a < b ? a : b;
}
static inline int max_int(int a, int b) {
    return a > b ? a : b;
}
static inline int divide_up(int a, int b) {
    return (a + b - 1) / b;
}

static inline uint64_t monotonic_ns(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * 1000000000u + (uint64_t)now.tv_nsec;
}
