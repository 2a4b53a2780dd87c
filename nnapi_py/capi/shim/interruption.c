#include "cpython.h" /* first, as Python.h demands */

#include "interruption.h"

static _Thread_local bool deferred;

static int raise_interruption(void* unused) {
    (void)unused;
    PyObject* boundary = py.PyImport_ImportModule("nnapi_py.capi.boundary");
    PyObject* result =
        boundary ? py.PyObject_CallMethod(boundary, "raise_interruption", NULL) : NULL;
    py.Py_DecRef(boundary);
    py.Py_DecRef(result);
    return result ? 0 : -1;
}

void nn_interruption_defer(void) {
    deferred = true;
}

void nn_interruption_deliver(void) {
    if (!deferred) return;
    deferred = false;
    py.Py_AddPendingCall(raise_interruption, NULL);
}
