#include "cpython.h" /* first, as Python.h demands */

#include <stdatomic.h>
#include <time.h>

#include "serving.h"
#include "table.h"

/* Handles are multiples of 16, which leaves their low bits for a loan's state. Since they are never
 * reused, one compare-and-swap checks both that a handle is live and that its loan is idle. */
enum { RUNNING = 1, RECALLED = 2, CLOSING = 4, HANDLE_STEP = 16 };
enum { VACANT = 0, BUCKETS = 1024 };

/* Loans are reused but never freed or moved, so that a search needs no lock. */
struct nn_loan {
    _Alignas(128) _Atomic uintptr_t state; /* the handle and the bits above, or VACANT */
    uintptr_t compilation;
    struct nn_work* work; /* NULL for a burst */
    struct nn_loan* next;
};

static struct nn_loan* _Atomic buckets[BUCKETS];

/* The failure of the calling thread's current compute, until Python reports it. */
static _Thread_local struct {
    uintptr_t handle;
    int outcome;
} failure;

static struct nn_loan* _Atomic* bucket_of(uintptr_t handle) {
    return &buckets[handle / HANDLE_STEP % BUCKETS];
}

static bool is_for(uintptr_t state, uintptr_t handle) {
    return state / HANDLE_STEP == handle / HANDLE_STEP;
}

static bool change(struct nn_loan* loan, uintptr_t from, uintptr_t to) {
    return loan->state == from && atomic_compare_exchange_strong(&loan->state, &from, to);
}

/* Returns the handle's loan, now running, or NULL if it has none that is idle. */
static struct nn_loan* acquire(uintptr_t handle) {
    if (handle == VACANT || handle % HANDLE_STEP) return NULL;
    struct nn_loan* loan = *bucket_of(handle);
    while (loan && !change(loan, handle, handle | RUNNING)) {
        loan = loan->next;
    }
    return loan;
}

static void release(const struct nn_table* table, struct nn_loan* loan) {
    /* If it was freed meanwhile, Python has yet to close the loan. Any free does so, even of NULL.
     */
    if (atomic_fetch_sub(&loan->state, RUNNING) & CLOSING) table->ANeuralNetworksExecution_free(0);
}

static uint64_t nanoseconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * UINT64_C(1000000000) + now.tv_nsec;
}

static bool can_run(const struct nn_work* work) {
    for (size_t i = 0; i < work->read_count; i++) {
        if (!*work->read[i]) return false;
    }
    /* A caller that holds the GIL goes through Python, which releases it for the run. */
    return work->brief || !py.PyGILState_Check();
}

static void mark_outputs(const struct nn_work* work, bool written) {
    for (size_t i = 0; i < work->written_count; i++) {
        *work->written[i] = written;
    }
}

static int run(struct nn_work* work) {
    const uint64_t start = work->timeout_ns || work->step_ns ? nanoseconds() : 0;
    uint64_t deadline = 0;
    if (work->timeout_ns && __builtin_add_overflow(start, work->timeout_ns, &deadline)) {
        deadline = UINT64_MAX;
    }
    mark_outputs(work, false);
    const int outcome = work->run(work->context, deadline, work->loop_timeout_ns, work->step_ns);
    if (outcome) return outcome;
    for (size_t i = 0; i < work->copy_count; i++) {
        memcpy((void*)work->copies[i].to, (void*)work->copies[i].from, work->copies[i].size);
    }
    mark_outputs(work, true);
    if (work->step_ns) work->total_ns = nanoseconds() - start;
    return 0;
}

/* `burst` is NULL, or running. */
static bool serve(const struct nn_table* table, uintptr_t execution, const struct nn_loan* burst) {
    struct nn_loan* loan = acquire(execution);
    if (!loan) return false;
    bool done = false;
    if (loan->work && (!burst || burst->compilation == loan->compilation) && can_run(loan->work)) {
        const int outcome = run(loan->work);
        done = outcome == 0;
        if (!done) {
            failure.handle = execution;
            failure.outcome = outcome;
            loan->state |= RECALLED;
        }
    }
    release(table, loan);
    return done;
}

bool nn_serve(const struct nn_table* table, uintptr_t execution) {
    failure.handle = 0;
    return serve(table, execution, NULL);
}

bool nn_serve_in_burst(const struct nn_table* table, uintptr_t execution, uintptr_t burst) {
    failure.handle = 0;
    struct nn_loan* loan = acquire(burst);
    if (!loan) return false;
    const bool done = !loan->work && serve(table, execution, loan);
    release(table, loan);
    return done;
}

struct nn_loan* nn_loan_open(uintptr_t handle, uintptr_t compilation, struct nn_work* work) {
    struct nn_loan* _Atomic* bucket = bucket_of(handle);
    struct nn_loan* loan = *bucket;
    while (loan && !change(loan, VACANT, handle | RECALLED)) {
        loan = loan->next;
    }
    if (!loan) {
        if (!(loan = aligned_alloc(_Alignof(struct nn_loan), sizeof *loan))) return NULL;
        atomic_init(&loan->state, handle | RECALLED);
        loan->next = *bucket;
        while (!atomic_compare_exchange_weak(bucket, &loan->next, loan)) {
        }
    }
    loan->compilation = compilation;
    loan->work = work;
    return loan;
}

void nn_loan_lend(struct nn_loan* loan, uintptr_t handle) {
    change(loan, handle | RECALLED, handle);
}

bool nn_loan_recall(struct nn_loan* loan, uintptr_t handle) {
    uintptr_t state = handle;
    if (atomic_compare_exchange_strong(&loan->state, &state, handle | RECALLED)) return true;
    return !(is_for(state, handle) && state & RUNNING);
}

bool nn_loan_is_running(struct nn_loan* loan, uintptr_t handle) {
    const uintptr_t state = loan->state;
    return is_for(state, handle) && state & RUNNING;
}

int nn_loan_take_failure(uintptr_t handle) {
    if (failure.handle != handle) return 0;
    failure.handle = 0;
    return failure.outcome;
}

bool nn_loan_close(struct nn_loan* loan, uintptr_t handle) {
    for (uintptr_t state; is_for(state = loan->state, handle);) {
        if (state & RUNNING) {
            if (change(loan, state, state | CLOSING)) return false;
        } else if (change(loan, state, VACANT)) {
            break;
        }
    }
    return true;
}
