#include "cpython.h" /* first: Python.h must precede the standard headers */

#include <dlfcn.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>

#include "attach.h"
#include "gate.h"
#include "table.h"

static const struct nn_table* _Atomic table;

/* Starting a Python of our own happens once, under the lock, and a failure is final. */
static pthread_mutex_t start_lock = PTHREAD_MUTEX_INITIALIZER;
static atomic_bool start_tried;
static struct nn_refusal start_failure;

static const char IMPORT_RUNTIME[] =
    "import os, site, sys\n"
    "if os.fsdecode(directory) not in map(os.path.realpath, sys.path):\n"
    "    site.addsitedir(os.fsdecode(directory))\n"
    "from nnapi_py.capi.attach import attach\n"
    "table = attach(bridge)\n";

static int raise_interrupt(void* unused) {
    (void)unused;
    py.PyErr_SetNone(*py.PyExc_KeyboardInterrupt);
    return -1;
}

static void defer_interrupt(void) {
    py.Py_AddPendingCall(raise_interrupt, NULL);
}

static void worker_enter(void) {
    nn_gate_enter(NN_WORKER);
}

static void worker_leave(void) {
    nn_gate_leave(NN_WORKER);
}

static struct nn_bridge bridge = {
    .checksum = NN_CHECKSUM,
    .set_last_error = nn_set_last_error,
    .defer_interrupt = defer_interrupt,
    .worker_enter = worker_enter,
    .worker_leave = worker_leave,
    .pause = nn_gate_pause,
    .resume = nn_gate_resume,
    .reset = nn_gate_reset,
    .close = nn_gate_close,
};

/* Needs the GIL. Threads may race here: Python's import lock and attach() let them. */
static const struct nn_table* import_runtime(const struct nn_path* site,
                                             struct nn_refusal* refusal) {
    PyObject* scope = py.Py_BuildValue("{sysK}", "directory", site->text, "bridge",
                                       (unsigned long long)(uintptr_t)&bridge);
    PyObject* done =
        scope ? py.PyRun_StringFlags(IMPORT_RUNTIME, Py_file_input, scope, scope, NULL) : NULL;
    const struct nn_table* found =
        done ? py.PyLong_AsVoidPtr(py.PyDict_GetItemString(scope, "table")) : NULL;
    if (!found) nn_cpython_explain("cannot import the runtime", refusal);
    py.Py_DecRef(done);
    py.Py_DecRef(scope);
    return found;
}

/* Takes no lock: the caller may hold the GIL, which the lock's holder would need. */
static void join_python(void* library, struct nn_refusal* refusal) {
    struct nn_path site;
    if (!nn_cpython_bind(library, refusal) || !nn_locate_site(&site, refusal)) return;
    const PyGILState_STATE gil = py.PyGILState_Ensure();
    const struct nn_table* found = import_runtime(&site, refusal);
    if (found) table = found;
    py.PyGILState_Release(gil);
}

static void start_python(struct nn_refusal* refusal) {
    struct nn_path site, python;
    if (!nn_locate_site(&site, refusal) || !nn_locate_python(&site, &python, refusal)) return;
    void* library = nn_load_libpython(&python, refusal);
    if (!library || !nn_cpython_bind(library, refusal)) return;
    if (!nn_cpython_start(&python, refusal)) return;
    bridge.owns_python = true;
    const struct nn_table* found = import_runtime(&site, refusal);
    py.PyEval_SaveThread();
    table = found;
}

static void start_python_once(struct nn_refusal* refusal) {
    /* Threads that NumPy starts inherit the mask, so the host's signals never land on them. */
    sigset_t all, host_mask;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &host_mask);
    pthread_mutex_lock(&start_lock);
    if (!atomic_exchange(&start_tried, true)) start_python(&start_failure);
    *refusal = start_failure;
    pthread_mutex_unlock(&start_lock);
    pthread_sigmask(SIG_SETMASK, &host_mask, NULL);
}

const struct nn_table* nn_attach(struct nn_refusal* refusal) {
    if (table) {
        if (py.Py_IsInitialized()) return table;
        nn_refuse_as_shut_down(refusal);
        return NULL;
    }
    /* In this order: a Python that runs before start_tried is set is not ours. */
    if (nn_cpython_is_running(RTLD_DEFAULT) && !start_tried) {
        join_python(RTLD_DEFAULT, refusal);
    } else {
        start_python_once(refusal);
    }
    return table;
}
