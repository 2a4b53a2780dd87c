#include "cpython.h" /* first, as Python.h demands */

#include <android/NeuralNetworks.h>
#include <dlfcn.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/mman.h>

#include "attach.h"
#include "load.h"

enum { START_PATIENCE_SECONDS = 10, MIB_TO_START = 144 };

static const struct nn_table* _Atomic table;
static atomic_bool owns_python;
static atomic_bool python_ended;

/* Starting a Python of our own happens once, under the lock, and a failure is final. */
static pthread_mutex_t start_lock = PTHREAD_MUTEX_INITIALIZER;
static atomic_bool start_tried;
static struct nn_refusal start_failure;
static _Thread_local bool forking_with_lock;

bool nn_owns_python(void) {
    return owns_python;
}

/* A host may go on to start another interpreter, in which the table would be stale. */
static void note_python_ended(void) {
    python_ended = true;
}

/* Takes no lock: the caller may hold the GIL, which the lock's holder would need. */
static void join_python(void* library, struct nn_refusal* refusal) {
    struct nn_path site;
    if (!nn_cpython_bind(library, refusal) || !nn_locate_site(&site, refusal)) return;
    const PyGILState_STATE gil = py.PyGILState_Ensure();
    const struct nn_table* loaded = nn_load_as_guest(&site, refusal);
    if (loaded && !atomic_exchange(&table, loaded)) py.Py_AtExit(note_python_ended);
    py.PyGILState_Release(gil);
}

static void start_python(struct nn_refusal* refusal) {
    struct nn_path site, python;
    if (!nn_locate_site(&site, refusal) || !nn_locate_python(&site, &python, refusal)) return;

    /* A libpython that the host has linked would override the symbols of any that we loaded. */
    void* library = RTLD_DEFAULT;
    if (!nn_cpython_is_loaded() && !(library = nn_open_libpython(&python, refusal))) return;
    /* It may be running after all, in a host that opened it with RTLD_LOCAL. */
    if (nn_cpython_is_running(library)) {
        join_python(library, refusal);
        return;
    }
    if (!nn_cpython_bind(library, refusal) || !nn_cpython_start(&python, refusal)) return;
    const struct nn_table* loaded = nn_load_as_owner(&site, refusal);
    /* This Python is never finalised: NumPy cannot be loaded twice, and exit needs no help. */
    py.PyEval_SaveThread();
    owns_python = loaded != NULL;
    table = loaded;
}

/* OpenBLAS ends the process if it cannot map its buffer while NumPy loads. */
static bool has_room_to_start(struct nn_refusal* refusal) {
    const size_t size = (size_t)MIB_TO_START << 20;
    void* room = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (room != MAP_FAILED) return munmap(room, size) == 0;
    nn_refuse(refusal, "out of memory: Python needs %d MiB of address space to start",
              MIB_TO_START);
    refusal->code = ANEURALNETWORKS_OUT_OF_MEMORY;
    return false;
}

static void start_python_once(struct nn_refusal* refusal) {
    pthread_mutex_lock(&start_lock);
    /* Without room nothing has been tried, so a later call may succeed. */
    if (!start_tried && has_room_to_start(&start_failure)) {
        start_tried = true;
        nn_refuse(&start_failure, "the process forked while Python was starting");
        start_python(&start_failure);
    }
    *refusal = start_failure;
    pthread_mutex_unlock(&start_lock);
}

static void attach_first(struct nn_refusal* refusal) {
    /* Signals wait, because an import of NumPy that Ctrl-C cuts short cannot be tried again. Any
     * thread that an import starts inherits the mask, and so never takes the host's signals. */
    sigset_t all, host_mask;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &host_mask);
    /* In this order: a Python that is seen running before start_tried is set is not ours. */
    if (nn_cpython_is_running(RTLD_DEFAULT) && !start_tried) {
        join_python(RTLD_DEFAULT, refusal);
    } else if (nn_cpython_has_ended()) {
        nn_refuse_as_shut_down(refusal);
    } else {
        start_python_once(refusal);
    }
    pthread_sigmask(SIG_SETMASK, &host_mask, NULL);
}

const struct nn_table* nn_attach(struct nn_refusal* refusal) {
    if (!table) {
        attach_first(refusal);
    } else if (python_ended || !py.Py_IsInitialized()) {
        nn_refuse_as_shut_down(refusal);
        return NULL;
    }
    return table;
}

void nn_attach_before_fork(void) {
    /* Timed, because before glibc 2.36 a fork blocks the pthread_atfork that NumPy's BLAS calls. */
    struct timespec deadline;
    clock_gettime(CLOCK_REALTIME, &deadline);
    deadline.tv_sec += START_PATIENCE_SECONDS;
    forking_with_lock = !table && pthread_mutex_timedlock(&start_lock, &deadline) == 0;
    /* Threads that queue for the lock are inside the gate, where the fork will wait for them. */
    if (table) nn_attach_after_fork_in_parent();
}

void nn_attach_after_fork_in_parent(void) {
    if (forking_with_lock) pthread_mutex_unlock(&start_lock);
    forking_with_lock = false;
}

void nn_attach_after_fork_in_child(void) {
    pthread_mutex_init(&start_lock, NULL);
    forking_with_lock = false;
}
