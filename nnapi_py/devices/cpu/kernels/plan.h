/* A plan: a flat list of steps over one arena, which one call runs from start to end.
 *
 * A plan is constant, so any number of threads may run it at once. Its pointers lead only to its
 * own parts; ../image.py describes the form in which it is kept until it is loaded.
 *
 * cffi reads this file at build time, so it holds plain declarations only.
 */

/* The base of a caller's buffer n is BASE_CALLER + n. The inputs come first, then the outputs. */
enum { BASE_CONSTANT, BASE_ARENA, BASE_CALLER };

/* Where a tensor lies. One that is all zeros is absent. */
struct operand {
    int32_t base;
    const char* constant;
    int64_t offset; /* from any other base */
};

struct call;
typedef void (*kernel_pointer)(const struct call* call, int begin, int end, char* scratch);

/* In a step's message, this byte stands for the value that its kernel reported. */
enum { VALUE_MARK = 0x1a };

struct step {
    kernel_pointer kernel;
    int32_t tasks;
    int32_t threads; /* the most that are worth using */
    int32_t pieces;  /* into which each thread's share is cut */
    int32_t slice;   /* the tasks between two looks at a deadline */
    const void* parameters;
    const char* message; /* what it means if the step fails; NULL if it cannot */
    struct operand input, second, third, weights, bias, output, second_output;
};

/* An arena is the tensors, then one scratch area for each thread. */
struct plan {
    int32_t step_count;
    const struct step* steps;
    int32_t threads;      /* the most that any step uses */
    int32_t thread_limit; /* for all the runs of the process together */
    int32_t brief;        /* a run ends too soon to be worth counting against that limit */
    uint64_t tensor_bytes, scratch_bytes;
};

enum outcome {
    OUTCOME_DONE,
    OUTCOME_OUT_OF_MEMORY,
    OUTCOME_MISSED_DEADLINE,
    OUTCOME_STEP_FAILED /* on its data, as with an index out of range */
};

enum { MAX_MESSAGES = 1 };

/* Why a run ended early. */
struct failure {
    int64_t value;
    int32_t count;
    const char* messages[MAX_MESSAGES];
};
