/* How the runner calls a kernel. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "steps.h"

struct complaint {
    int made;
    int64_t value;
};

/* A step with its addresses resolved for one run. An operand that it lacks is NULL. */
struct call {
    const void* parameters;
    const char *input, *second, *third, *weights, *bias;
    char *output, *second_output;
    struct complaint* complaint;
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

/* Makes the run fail once the kernel has returned, with the step's message. The value is the one at
 * fault, such as an index that is out of range. Of several reports, the first counts. */
static inline void report_failure(const struct call* call, int64_t value) {
    if (!__atomic_exchange_n(&call->complaint->made, 1, __ATOMIC_RELAXED))
        call->complaint->value = value;
}
