/* The runner, which is all that a plan needs beside its kernels. It allocates nothing.
 *
 * With NNAPI_FREESTANDING defined it needs no operating system either, nor threads.c. Every step
 * then runs on the calling thread, and there are no deadlines or timeouts.
 */
#pragma once

#include "kernel.h"

#include "plan.h"

struct run_options {
    uint64_t deadline_ns;     /* on CLOCK_MONOTONIC, or 0 for none */
    uint64_t loop_timeout_ns; /* how long each WHILE may take */
    uint64_t* step_ns;        /* NULL, or receives the time of each step */
};

static inline size_t arena_bytes(const struct plan* plan) {
    return plan->tensor_bytes + plan->threads * plan->scratch_bytes;
}

/* The arena is aligned to 64 bytes, and holds nothing between runs. `buffers` has the address of
 * each input and output. An output must not overlap any other buffer. */
enum outcome run_plan(const struct plan* plan, char* arena, const uintptr_t* buffers,
                      const struct run_options* options, struct failure* failure);
