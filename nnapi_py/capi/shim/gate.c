#include "gate.h"

#include <stdatomic.h>
#include <time.h>

enum { NAP_NANOSECONDS = 200000, PATIENCE_SECONDS = 2 };

static atomic_int working;
static atomic_int pauses;
static atomic_bool closed;

static _Thread_local struct {
    int depth;   /* entries not yet left; the thread counts once in `working` */
    bool keeper; /* this thread paused or closed the gate, and may pass it */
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

static void drain(void) {
    const double deadline = seconds() + PATIENCE_SECONDS;
    while (working > (self.depth > 0) && seconds() < deadline) {
        nap();
    }
}

bool nn_gate_enter(enum nn_kind kind) {
    if (self.depth++ == 0) {
        /* Count first and look second, so that a keeper cannot miss us. */
        working++;
        while (pauses && !self.keeper) {
            working--;
            nap();
            working++;
        }
    }
    const bool admitted = !closed || self.keeper || kind == NN_WORKER;
    if (!admitted || kind == NN_WAITING) nn_gate_leave(NN_WORKING);
    return admitted;
}

void nn_gate_leave(enum nn_kind kind) {
    if (kind != NN_WAITING && --self.depth == 0) working--;
}

void nn_gate_pause(void) {
    self.keeper = true;
    pauses++;
    drain();
}

void nn_gate_resume(void) {
    self.keeper = closed;
    pauses--;
}

void nn_gate_reset(void) {
    self.keeper = closed;
    working = self.depth > 0;
    pauses = 0;
}

void nn_gate_close(void) {
    self.keeper = true;
    if (!atomic_exchange(&closed, true)) drain();
}
