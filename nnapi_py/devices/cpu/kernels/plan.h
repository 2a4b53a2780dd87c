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

enum action { ACTION_KERNEL, ACTION_IF, ACTION_WHILE };

struct step {
    enum action action;
    kernel_pointer kernel;
    int32_t tasks;
    int32_t threads; /* the most that are worth using */
    int32_t pieces;  /* into which each thread's share is cut */
    int32_t slice;   /* the tasks between two looks at a deadline */
    const void* parameters;
    const char* message; /* for a failure; NULL if it cannot fail on its data */
    struct operand input, second, third, weights, bias, output, second_output;
    const struct operand* others; /* of IF and WHILE, which take any number */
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

/* IF and WHILE run other plans. The step's `input` is the condition, its `second` has room for a
 * table of their buffers, and its `third` is their arena. */

/* The other operands are the buffers of either plan. */
struct branch {
    const struct plan *then_plan, *else_plan;
    int32_t buffers;
};

/* A value that each round of a loop replaces. */
struct carried {
    uint64_t bytes;
    int32_t is_boolean;
};

/* The other operands are the body's inputs, then a result for each of its outputs, then a spare for
 * each. The outputs replace the first of the inputs. */
struct loop {
    const struct plan *condition, *body;
    int32_t inputs, outputs;
    const struct carried* carried;
    int32_t rounds_per_look; /* at the clock */
};

enum outcome {
    OUTCOME_DONE,
    OUTCOME_OUT_OF_MEMORY,
    OUTCOME_MISSED_DEADLINE,
    OUTCOME_LOOP_TIMEOUT,
    OUTCOME_STEP_FAILED /* on its data, as with an index out of range */
};

enum { MAX_MESSAGES = 8 };

/* Where a run ended early: the messages of the step, and of each IF and WHILE around it. */
struct failure {
    int64_t value;
    int32_t count;
    const char* messages[MAX_MESSAGES];
};
