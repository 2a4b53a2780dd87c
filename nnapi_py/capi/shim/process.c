/* Carries a Python that this library started through the host's fork and exit. A Python host tells
 * its interpreter of these itself, and guest.py hooks in there. */
#include "cpython.h" /* first, as Python.h demands */

#include <pthread.h>
#include <time.h>

#include "attach.h"
#include "gate.h"

enum { LAST_KERNEL_NANOSECONDS = 500000000 };

static _Thread_local struct {
    bool holds_gil; /* taken for this fork */
    PyGILState_STATE gil;
} forking;

static void before_fork(void) {
    nn_attach_before_fork();
    /* A thread that has the GIL already is in os.fork, which does the rest itself. */
    forking.holds_gil = nn_owns_python() && !py.PyGILState_Check();
    if (!forking.holds_gil) return;
    forking.gil = py.PyGILState_Ensure();
    py.PyOS_BeforeFork(); /* runs guest.py's hook, which pauses the gate */
}

static void after_fork_in_parent(void) {
    if (forking.holds_gil) {
        py.PyOS_AfterFork_Parent();
        py.PyGILState_Release(forking.gil);
    }
    nn_attach_after_fork_in_parent();
}

static void after_fork_in_child(void) {
    nn_gate_reset();
    nn_attach_after_fork_in_child();
    if (!forking.holds_gil) return;
    py.PyOS_AfterFork_Child();
    /* Not PyGILState_Release, which may delete the last thread state; Python 3.11 then aborts. */
    py.PyEval_SaveThread();
}

__attribute__((constructor)) static void watch_forks(void) {
    pthread_atfork(before_fork, after_fork_in_parent, after_fork_in_child);
}

/* Runs after the host's atexit handlers and after the destructors of whatever links to us, so those
 * can use the API, and before the destructors of the libraries that Python loaded. */
__attribute__((destructor)) static void shut_down(void) {
    if (nn_gate_close() || !nn_owns_python() || nn_gate_is_inside()) return;
    /* Long work is still running. Keeping the GIL stops it at the end of its current kernel. */
    py.PyGILState_Ensure();
    nanosleep(&(struct timespec){.tv_nsec = LAST_KERNEL_NANOSECONDS}, NULL);
}
