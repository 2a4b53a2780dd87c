#ifndef CLOCK_H
#define CLOCK_H

#include <time.h>

// Seconds, on the clock of time.monotonic() in Python.
static inline double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + 1e-9 * (double)time.tv_nsec;
}

#endif
