/* Lends an arena to each run of a plan. */
#define _GNU_SOURCE
#include <stdlib.h>

#include "arena_memory.h"
#include "kernel_set.h"
#include "runner.h"

#include "library.h"

enum { CACHE_LINE = 64 };

struct arena {
    size_t size;
    _Alignas(CACHE_LINE) char bytes[];
};

uintptr_t cpu_kernel(int32_t isa, int32_t code) {
    return (uintptr_t)kernel_set_of(isa)->kernels[code];
}

/* Each thread starts at a slot of its own, so that threads which run one plan do not contend. */
static unsigned first_slot(void) {
    static unsigned threads_seen;
    static _Thread_local unsigned first;
    if (!first) first = __atomic_add_fetch(&threads_seen, 1, __ATOMIC_RELAXED);
    return first;
}

/* The spare arenas change hands by atomic exchange, so a fork cannot catch a lock held. */
static struct arena* exchange(struct arenas* arenas, unsigned slot, struct arena* arena) {
    return __atomic_exchange_n(&arenas->spares[slot % SPARE_ARENAS].arena, arena, __ATOMIC_ACQ_REL);
}

static struct arena* new_arena(size_t size) {
    struct arena* arena = allocate_arena(sizeof(struct arena) + size);
    if (arena) arena->size = size;
    return arena;
}

/* One that is too small is replaced, so each ends up as large as the largest plan needs. */
static struct arena* borrow_arena(struct arenas* arenas, unsigned slot, size_t size) {
    struct arena* arena = NULL;
    for (unsigned turn = 0; turn < SPARE_ARENAS && !arena; turn++)
        arena = exchange(arenas, slot + turn, NULL);
    if (arena && arena->size >= size) return arena;
    free(arena);
    return new_arena(size);
}

static void return_arena(struct arenas* arenas, unsigned slot, struct arena* arena) {
    for (unsigned turn = 0; turn < SPARE_ARENAS && arena; turn++)
        arena = exchange(arenas, slot + turn, arena);
    if (arena) free(arena);
}

void cpu_free_arenas(struct arenas* arenas) {
    for (unsigned slot = 0; slot < SPARE_ARENAS; slot++)
        free(exchange(arenas, slot, NULL));
}

int cpu_run(void* context, uint64_t deadline_ns, uint64_t loop_timeout_ns, uint64_t* step_ns) {
    struct bound_plan* bound = context;
    const struct run_options options = {deadline_ns, loop_timeout_ns, step_ns};
    const unsigned slot = first_slot();
    struct arena* arena = borrow_arena(bound->arenas, slot, arena_bytes(bound->plan));
    if (!arena) return OUTCOME_OUT_OF_MEMORY;
    struct failure failure;
    const enum outcome outcome =
        run_plan(bound->plan, arena->bytes, bound->buffers, &options, &failure);
    return_arena(bound->arenas, slot, arena);
    if (outcome != OUTCOME_DONE) bound->failure = failure;
    return outcome;
}
