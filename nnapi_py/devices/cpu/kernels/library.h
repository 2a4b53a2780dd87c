/* What Python calls to run a plan in the library, where arenas come from the heap.
 *
 * cffi reads this file at build time, after plan.h, so it holds plain declarations only.
 */

/* The address of a kernel, in an instruction set that cpu_has_isa accepts. */
uintptr_t cpu_kernel(int32_t isa, int32_t code);

enum { SPARE_ARENAS = 16 };

/* Padded, so that threads which use different slots share no cache line. */
struct spare_arena {
    char padding[120];
    struct arena* arena;
};

/* The arenas that no run is using. Any number of plans may share them. */
struct arenas {
    struct spare_arena spares[SPARE_ARENAS];
};

void cpu_free_arenas(struct arenas* arenas);

/* A plan with its inputs and outputs. One thread at a time runs it. */
struct bound_plan {
    const struct plan* plan;
    struct arenas* arenas;
    struct failure failure; /* of the last run */
    uintptr_t buffers[];
};

/* Runs a `struct bound_plan`, in the form that devices/native.py describes, and gives an outcome.
 */
int cpu_run(void* bound, uint64_t deadline_ns, uint64_t loop_timeout_ns, uint64_t* step_ns);

/* Blocks of DIGEST_BLOCK_BYTES, each of which gets the two sums of simd/digest.c. */
struct summing {
    char* blocks;
    int32_t count;
    const uint32_t* key;
    uint64_t* sums;
    int32_t file; /* unless it is negative, the blocks are first read from it */
    int64_t offset;
};

void cpu_sum_blocks(const struct summing* summing, int32_t isa, int32_t thread_limit);
