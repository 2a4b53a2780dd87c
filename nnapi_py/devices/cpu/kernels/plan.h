/* What Python calls: a plan is a flat list of steps, and one call runs all of it.
 *
 * cffi reads this file at build time, after steps.h, so it holds plain declarations only.
 */

/* Caller's buffer n has the base BASE_CALLER + n. */
enum { BASE_ABSOLUTE, BASE_ARENA, BASE_CALLER };

struct address {
    int32_t base;
    int64_t offset;
};

struct step {
    enum kernel kernel;
    int32_t tasks;
    int32_t threads; /* the most that are worth using */
    int32_t pieces;  /* into which each thread's share is cut */
    int32_t slice;   /* the tasks between two looks at a deadline */
    const void* parameters;
    struct address input, second, weights, bias, output;
};

enum { SPARE_ARENAS = 16 };

/* Padded, so that threads which use different slots share no cache line. */
struct spare_arena {
    char padding[120];
    char* arena;
};

/* An arena is the tensors, then one scratch area per thread. */
struct plan {
    int32_t isa;
    int32_t step_count;
    const struct step* steps;
    int32_t threads;      /* the most that any step uses */
    int32_t thread_limit; /* for all the runs of the process together */
    bool brief;           /* a run ends too soon to be worth counting against that limit */
    size_t tensor_bytes, scratch_bytes;
    struct spare_arena spare_arenas[SPARE_ARENAS];
};

enum outcome { OUTCOME_DONE, OUTCOME_OUT_OF_MEMORY, OUTCOME_MISSED_DEADLINE };

/* The deadline is on CLOCK_MONOTONIC, or 0 for none. `step_ns` is NULL or has a slot per step. */
int cpu_run(struct plan* plan, const uintptr_t* buffers, uint64_t deadline_ns, uint64_t* step_ns);

struct bound_plan {
    struct plan* plan;
    const uintptr_t* buffers;
};

/* cpu_run for a `struct bound_plan`, in the form that devices/native.py describes. */
int cpu_run_bound(void* bound, uint64_t deadline_ns, uint64_t loop_timeout_ns, uint64_t* step_ns);

void cpu_free_arenas(struct plan* plan);
