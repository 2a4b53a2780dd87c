/* The gate counts the threads at work in the runtime, so that fork and exit can wait for a moment
 * when there are none: a thread caught inside a lock or inside threaded BLAS would hang them.
 *
 *     open <-> paused (around fork: newcomers wait)
 *     open  -> closed (at exit: newcomers are refused, but for the thread that closed it)
 */
#ifndef NN_GATE_H
#define NN_GATE_H

#include <stdbool.h>

enum nn_kind {
    NN_WORKING, /* fork and exit wait for it */
    NN_WAITING, /* it blocks on others, so nothing waits for it */
    NN_WORKER,  /* works for a call that has been accepted, so is never refused */
};

/* Returns false if the gate is closed. A thread may enter again before it leaves. */
bool nn_gate_enter(enum nn_kind kind);
void nn_gate_leave(enum nn_kind kind);

/* Holds newcomers back, and waits a bounded time for the other threads to leave. */
void nn_gate_pause(void);
void nn_gate_resume(void);
/* Resumes in the child of a fork, where the other threads are gone. */
void nn_gate_reset(void);
/* Refuses newcomers for good, and waits a bounded time for the other threads to leave. */
void nn_gate_close(void);

#endif
