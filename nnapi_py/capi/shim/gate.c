#include "cpython.h" /* first, as Python.h demands */

#include <stdatomic.h>
#include <time.h>
#include <unistd.h>

#include "gate.h"

enum { NAP_NANOSECONDS = 200000, PATIENCE_SECONDS = 2, COUNTERS = 64 };

/* The threads at work. They are counted in separate cache lines, or they would slow each other. */
static struct {
    _Alignas(128) atomic_int threads;
} counters[COUNTERS];
static atomic_int pauses;
static atomic_bool closed;

static _Thread_local struct {
    atomic_int* counter;
    int depth;    /* entries not yet left; the thread is counted once */
    bool pausing; /* this thread paused the gate, so its own fork handlers may pass */
} self;

/* Polling needs no lock or condition variable, which a fork could leave in a broken state. */
static void nap(void) {
    nanosleep(&(struct timespec){.tv_nsec = NAP_NANOSECONDS}, NULL);
}

static double seconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec + now.tv_nsec * 1e-9;
}

static int working(void) {
    int threads = 0;
    for (int i = 0; i < COUNTERS; i++) {
        threads += counters[i].threads;
    }
    return threads;
}

static bool drain(void) {
    const double deadline = seconds() + PATIENCE_SECONDS;
    while (working() > nn_gate_is_inside()) {
        if (seconds() > deadline) return false;
        nap();
    }
    return true;
}

bool nn_gate_is_inside(void) {
    return self.depth > 0;
}

bool nn_gate_enter(void) {
    static atomic_uint threads_seen;
    if (!self.counter) self.counter = &counters[threads_seen++ % COUNTERS].threads;
    if (self.depth++ == 0) {
        /* Count first and look second, so that drain cannot miss us. A caller that holds the GIL
         * must not wait: the fork needs it. */
        ++*self.counter;
        while (pauses && !self.pausing && !py.PyGILState_Check()) {
            --*self.counter;
            nap();
            ++*self.counter;
        }
    }
    if (!closed) return true;
    nn_gate_leave();
    return false;
}

void nn_gate_enter_as_worker(void) {
    while (!nn_gate_enter()) {
        pause();
    }
}

void nn_gate_leave(void) {
    if (--self.depth == 0) --*self.counter;
}

void nn_gate_pause(void) {
    if (self.pausing) return;
    self.pausing = true;
    pauses++;
    drain();
}

void nn_gate_resume(void) {
    /* Python also resumes after a fork that began before our hooks were registered. */
    if (self.pausing) pauses--;
    self.pausing = false;
}

void nn_gate_reset(void) {
    self.pausing = false;
    for (int i = 0; i < COUNTERS; i++) {
        counters[i].threads = 0;
    }
    if (nn_gate_is_inside()) *self.counter = 1;
    pauses = 0;
}

bool nn_gate_close(void) {
    return atomic_exchange(&closed, true) || drain();
}
