/* The gate counts the threads at work in the runtime, so that fork and exit can wait for a moment
 * when there are none. A thread caught holding a lock would hang the child of a fork, and one
 * caught inside BLAS would crash when exit unloads it.
 *
 *     open <-> paused    around a fork: newcomers wait
 *     open  -> closed    at exit: newcomers are refused
 *
 * Work can last for minutes, so neither waits longer than two seconds.
 */
#ifndef NN_GATE_H
#define NN_GATE_H

#include <stdbool.h>

/* Returns false if the gate is closed. A thread may enter again before it leaves. */
bool nn_gate_enter(void);
/* The same for a thread of the runtime's own, which sleeps for good if the gate is closed. */
void nn_gate_enter_as_worker(void);
void nn_gate_leave(void);
bool nn_gate_is_inside(void);

/* Holds newcomers back, and waits for the other threads to leave. A second call adds nothing. */
void nn_gate_pause(void);
void nn_gate_resume(void);
/* Resumes in the child of a fork, where the other threads are gone. */
void nn_gate_reset(void);
/* Refuses newcomers for good, and waits for the other threads. Returns whether they all left. */
bool nn_gate_close(void);

#endif
