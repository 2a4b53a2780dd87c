/* CPython's functions, found at run time. The library does not link to libpython, because a Python
 * host has its own copy, often inside its executable. */
#ifndef NN_CPYTHON_H
#define NN_CPYTHON_H

#include <Python.h>

#include "locate.h"

#define NN_CPYTHON_SYMBOLS(X)         \
    X(PyCMethod_New)                  \
    X(PyConfig_Clear)                 \
    X(PyConfig_InitIsolatedConfig)    \
    X(PyConfig_SetBytesString)        \
    X(PyDict_GetItemString)           \
    X(PyErr_Clear)                    \
    X(PyErr_Fetch)                    \
    X(PyErr_NormalizeException)       \
    X(PyEval_RestoreThread)           \
    X(PyEval_SaveThread)              \
    X(PyGILState_Check)               \
    X(PyGILState_Ensure)              \
    X(PyGILState_Release)             \
    X(PyImport_ImportModule)          \
    X(PyLong_AsVoidPtr)               \
    X(PyOS_AfterFork_Child)           \
    X(PyOS_AfterFork_Parent)          \
    X(PyOS_BeforeFork)                \
    X(PyObject_CallMethod)            \
    X(PyPreConfig_InitIsolatedConfig) \
    X(PyRun_StringFlags)              \
    X(PyStatus_Exception)             \
    X(PyUnicode_AsUTF8)               \
    X(PyUnicode_FromFormat)           \
    X(Py_AddPendingCall)              \
    X(Py_AtExit)                      \
    X(Py_BuildValue)                  \
    X(Py_DecRef)                      \
    X(Py_InitializeFromConfig)        \
    X(Py_IsInitialized)               \
    X(Py_PreInitialize)

#define NN_FIELD(name) __typeof__(&name) name;
extern struct nn_cpython {
    NN_CPYTHON_SYMBOLS(NN_FIELD)
} py;

/* Whether the process has a libpython of any version among its global symbols. */
bool nn_cpython_is_loaded(void);

/* Whether that Python is shutting down or has done so. */
bool nn_cpython_has_ended(void);

/* Whether a Python of any version is running in `library`, a dlopen handle or RTLD_DEFAULT. */
bool nn_cpython_is_running(void* library);

/* Fills `py` from `library`. Fails if that is not the version that we were built for. */
bool nn_cpython_bind(void* library, struct nn_refusal* refusal);

/* Starts the interpreter, deaf to the environment's PYTHON* variables. Returns with the GIL held.
 */
bool nn_cpython_start(const struct nn_path* python, struct nn_refusal* refusal);

/* Calls a function without arguments. If that fails, the exception is left set. */
bool nn_cpython_call(const char* module, const char* function);

/* Clears the current exception, and refuses with it as the cause. */
void nn_cpython_explain(const char* context, struct nn_refusal* refusal);

#endif
