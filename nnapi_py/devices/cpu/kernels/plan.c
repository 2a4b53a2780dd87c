/* Runs a plan: borrows an arena, then takes the steps in order. */
#define _GNU_SOURCE
#include <stdlib.h>
#include <sys/mman.h>

#include "kernel_set.h"
#include "threads.h"

#include "plan.h"

/* Each thread starts at a slot of its own, so that threads which run one plan do not contend. */
static char** spare_slot(struct plan* plan, unsigned turn) {
    static unsigned threads_seen;
    static _Thread_local unsigned first;
    if (!first) first = __atomic_add_fetch(&threads_seen, 1, __ATOMIC_RELAXED);
    return &plan->spare_arenas[(first + turn) % SPARE_ARENAS].arena;
}

/* The spare arenas change hands by atomic exchange, so a fork cannot catch a lock held. */
static char* take_spare_arena(struct plan* plan) {
    for (int turn = 0; turn < SPARE_ARENAS; turn++) {
        char* arena = __atomic_exchange_n(spare_slot(plan, turn), NULL, __ATOMIC_ACQUIRE);
        if (arena) return arena;
    }
    return NULL;
}

/* Whole huge pages are asked for, since a layer's blocks lie pages apart. */
static char* new_arena(size_t size) {
    enum { CACHE_LINE = 64, HUGE_PAGE = 2 << 20 };
    void* arena;
    if (posix_memalign(&arena, size < HUGE_PAGE ? CACHE_LINE : HUGE_PAGE, size)) return NULL;
    if (size >= HUGE_PAGE) madvise(arena, size / HUGE_PAGE * HUGE_PAGE, MADV_HUGEPAGE);
    return arena;
}

static char* borrow_arena(struct plan* plan) {
    char* arena = take_spare_arena(plan);
    return arena ? arena : new_arena(plan->tensor_bytes + plan->threads * plan->scratch_bytes);
}

static void return_arena(struct plan* plan, char* arena) {
    for (int turn = 0; turn < SPARE_ARENAS && arena; turn++)
        arena = __atomic_exchange_n(spare_slot(plan, turn), arena, __ATOMIC_ACQ_REL);
    free(arena);
}

void cpu_free_arenas(struct plan* plan) {
    for (char* arena; (arena = take_spare_arena(plan));)
        free(arena);
}

static inline char* resolve(struct address address, char* arena, const uintptr_t* buffers) {
    if (address.base == BASE_ARENA) return arena + address.offset;
    uintptr_t base = address.base == BASE_ABSOLUTE ? 0 : buffers[address.base - BASE_CALLER];
    return (char*)(base + (uintptr_t)address.offset);
}

/* Returns false if the deadline came first. */
static bool run_step(const struct plan* plan, const struct step* step, char* arena,
                     const uintptr_t* buffers, int threads, uint64_t deadline_ns) {
    struct job job = {
        .kernel = kernel_set_of(plan->isa)->kernels[step->kernel],
        .call = {.parameters = step->parameters,
                 .input = resolve(step->input, arena, buffers),
                 .second = resolve(step->second, arena, buffers),
                 .weights = resolve(step->weights, arena, buffers),
                 .bias = resolve(step->bias, arena, buffers),
                 .output = resolve(step->output, arena, buffers)},
        .threads = min_int(threads, step->threads),
        .pieces = step->pieces,
        .scratch = arena + plan->tensor_bytes,
        .scratch_bytes = plan->scratch_bytes,
    };
    for (; job.first_task < step->tasks; job.first_task += job.tasks) {
        if (deadline_ns && monotonic_ns() >= deadline_ns) return false;
        job.tasks = min_int(deadline_ns ? step->slice : step->tasks, step->tasks - job.first_task);
        if (job.threads > 1)
            threads_share(&job);
        else
            job.kernel(&job.call, job.first_task, job.first_task + job.tasks, job.scratch);
    }
    return true;
}

int cpu_run(struct plan* plan, const uintptr_t* buffers, uint64_t deadline_ns, uint64_t* step_ns) {
    char* arena = borrow_arena(plan);
    if (!arena) return OUTCOME_OUT_OF_MEMORY;
    enum outcome outcome = OUTCOME_DONE;
    struct team team = {.wanted = 1};
    if (!plan->brief) team = threads_begin_run(plan->threads, plan->thread_limit);
    for (int index = 0; index < plan->step_count; index++) {
        uint64_t start = step_ns ? monotonic_ns() : 0;
        int threads = threads_available(&team);
        if (!run_step(plan, &plan->steps[index], arena, buffers, threads, deadline_ns)) {
            outcome = OUTCOME_MISSED_DEADLINE;
            break;
        }
        if (step_ns) step_ns[index] = monotonic_ns() - start;
    }
    if (!plan->brief) threads_end_run(&team);
    return_arena(plan, arena);
    return outcome;
}

int cpu_run_bound(void* context, uint64_t deadline_ns, uint64_t loop_timeout_ns,
                  uint64_t* step_ns) {
    (void)loop_timeout_ns; /* a plan has no loops */
    const struct bound_plan* bound = context;
    return cpu_run(bound->plan, bound->buffers, deadline_ns, step_ns);
}
