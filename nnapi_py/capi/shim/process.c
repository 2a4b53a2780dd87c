/* Carries a Python that this library started through the host's fork and exit. A Python host tells
 * its interpreter of these itself, and load.c and guest.py hook in there. */
#include "cpython.h" /* first, as Python.h demands */

#include <pthread.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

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
    /* First, since calls in progress may need locks that Python's hooks take, or add hooks. */
    nn_gate_pause();
    forking.gil = py.PyGILState_Ensure();
    py.PyOS_BeforeFork();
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

static void close_devices(void* unused) {
    (void)unused;
    if (!nn_owns_python() || !py.Py_IsInitialized() || nn_gate_is_inside()) return;
    const PyGILState_STATE gil = py.PyGILState_Ensure();
    if (!nn_cpython_call("nnapi_py.devices.registry", "close_devices")) py.PyErr_Clear();
    py.PyGILState_Release(gil);
}

/* A driver registers exit handlers even while it compiles, and the newest run first. Only the
 * destructors of the exiting thread's own variables come earlier, so this poses as one. */
__attribute__((constructor)) static void watch_exit(void) {
    extern int __cxa_thread_atexit_impl(void (*)(void*), void*, void*) __attribute__((weak));
    extern void* __dso_handle;
    if (__cxa_thread_atexit_impl && syscall(SYS_gettid) == getpid()) {
        __cxa_thread_atexit_impl(close_devices, NULL, &__dso_handle);
    }
}

/* Runs after the host's atexit handlers and after the destructors of whatever links to us, so those
 * can use the API, and before the destructors of the libraries that Python loaded. */
__attribute__((destructor)) static void shut_down(void) {
    if (nn_gate_close() || !nn_owns_python() || nn_gate_is_inside()) return;
    /* Long work is still running. Keeping the GIL stops it at the end of its current kernel. */
    py.PyGILState_Ensure();
    nanosleep(&(struct timespec){.tv_nsec = LAST_KERNEL_NANOSECONDS}, NULL);
}
