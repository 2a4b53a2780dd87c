#include "cpython.h" /* first, as Python.h demands */

#include <sched.h>

#include "errors.h"
#include "feature_level.h"
#include "gate.h"
#include "interruption.h"
#include "load.h"
#include "serving.h"
#include "table.h"

static const struct nn_bridge bridge = {
    .checksum = NN_CHECKSUM,
    .set_last_error = nn_set_last_error,
    .defer_interruption = nn_interruption_defer,
    .highest_level = nn_highest_feature_level,
    .enter_as_worker = nn_gate_enter_as_worker,
    .leave = nn_gate_leave,
    .close = nn_gate_close,
    .open_loan = nn_loan_open,
    .lend = nn_loan_lend,
    .recall = nn_loan_recall,
    .is_running = nn_loan_is_running,
    .take_failure = nn_loan_take_failure,
    .close_loan = nn_loan_close,
};

/* Our directory is missing from the path after `pip install --user` or `--target`, and when a
 * Python of another environment loads the library. A host's own packages keep their precedence. */
static const char EXTEND_PATH[] =
    "import os, site, sys\n"
    "directory = os.fsdecode(directory)\n"
    "if directory not in map(os.path.realpath, sys.path):\n"
    "    sys.path.insert(0 if owner else len(sys.path), directory)\n"
    "    site.addsitedir(directory)\n";

static const char ATTACH[] =
    "from nnapi_py.capi.attach import attach\n"
    "table = attach(bridge)\n";

static PyObject* pause_gate(PyObject* Py_UNUSED(self), PyObject* Py_UNUSED(arguments)) {
    PyThreadState* thread = py.PyEval_SaveThread();
    nn_gate_pause();
    py.PyEval_RestoreThread(thread);
    return py.Py_BuildValue("");
}

static PyObject* resume_gate(PyObject* Py_UNUSED(self), PyObject* Py_UNUSED(arguments)) {
    nn_gate_resume();
    return py.Py_BuildValue("");
}

static bool run(const char* code, PyObject* scope) {
    PyObject* result = py.PyRun_StringFlags(code, Py_file_input, scope, scope, NULL);
    py.Py_DecRef(result);
    return result != NULL;
}

/* Before any import, whose locks a child would otherwise inherit. process.c resumes the child. */
static bool watch_python_forks(void) {
    static PyMethodDef pause = {"pause", pause_gate, METH_NOARGS, NULL};
    static PyMethodDef resume = {"resume", resume_gate, METH_NOARGS, NULL};
    static bool watching; /* guarded by the GIL */
    if (watching) return true;
    PyObject* before = py.PyCMethod_New(&pause, NULL, NULL, NULL);
    PyObject* after = py.PyCMethod_New(&resume, NULL, NULL, NULL);
    PyObject* scope = py.Py_BuildValue("{s:N,s:N}", "before", before, "after", after);
    watching =
        scope && run("import os; os.register_at_fork(before=before, after_in_parent=after)", scope);
    py.Py_DecRef(scope);
    return watching;
}

/* NumPy's OpenBLAS starts a thread for each CPU that the importing thread may use. They spin for a
 * while, and hang a fork or an exit that finds them busy. The other way to have none is setenv,
 * which would race with the host's threads and reach its children. */
static bool import_numpy_without_threads(PyObject* scope) {
    cpu_set_t host_cpus, this_cpu;
    CPU_ZERO(&this_cpu);
    CPU_SET(sched_getcpu(), &this_cpu);
    const bool pinned = sched_getaffinity(0, sizeof host_cpus, &host_cpus) == 0 &&
                        sched_setaffinity(0, sizeof this_cpu, &this_cpu) == 0;
    const bool imported = run("import numpy", scope);
    if (pinned) sched_setaffinity(0, sizeof host_cpus, &host_cpus);
    return imported;
}

/* What the imports create lives for ever, so the garbage collector need never look at it. */
static bool attach_as_owner(PyObject* scope) {
    return run("import gc; gc.disable()", scope) && import_numpy_without_threads(scope) &&
           run(ATTACH, scope) && run("gc.freeze(); gc.enable()", scope);
}

static const struct nn_table* load(const struct nn_path* site, bool owner,
                                   struct nn_refusal* refusal) {
    PyObject* scope = py.Py_BuildValue("{s:y,s:i,s:K}", "directory", site->text, "owner", owner,
                                       "bridge", (unsigned long long)(uintptr_t)&bridge);
    const struct nn_table* table = NULL;
    if (scope && watch_python_forks() && run(EXTEND_PATH, scope) &&
        (owner ? attach_as_owner(scope) : run(ATTACH, scope))) {
        table = py.PyLong_AsVoidPtr(py.PyDict_GetItemString(scope, "table"));
    } else {
        nn_cpython_explain("cannot import the runtime", refusal);
    }
    py.Py_DecRef(scope);
    return table;
}

const struct nn_table* nn_load_as_guest(const struct nn_path* site, struct nn_refusal* refusal) {
    return load(site, false, refusal);
}

const struct nn_table* nn_load_as_owner(const struct nn_path* site, struct nn_refusal* refusal) {
    return load(site, true, refusal);
}
