#include "cpython.h" /* first, as Python.h demands */

#include "interruption.h"

static _Thread_local bool deferred;

static int raise_interruption(void* unused) {
    (void)unused;
    return nn_cpython_call("nnapi_py.capi.boundary", "raise_interruption") ? 0 : -1;
}

void nn_interruption_defer(void) {
    deferred = true;
}

void nn_interruption_deliver(void) {
    if (!deferred) return;
    deferred = false;
    py.Py_AddPendingCall(raise_interruption, NULL);
}
