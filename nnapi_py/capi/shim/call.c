#include "call.h"

#include <android/NeuralNetworks.h>
#include <nnapi_py.h>
#include <pthread.h>

#include "attach.h"
#include "errors.h"

const char* nnapi_py_version(void) {
    return NNAPI_PY_VERSION;
}

static void restore_host(const struct nn_call* call) {
    nn_fpenv_leave(&call->host_fpenv);
    pthread_setcancelstate(call->host_cancel_state, NULL);
}

const struct nn_table* nn_call_begin(struct nn_call* call) {
    /* A thread cancelled inside Python would take the GIL with it. */
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &call->host_cancel_state);
    nn_fpenv_enter(&call->host_fpenv);

    struct nn_refusal refusal;
    const struct nn_table* table = nn_attach(&refusal);
    if (table && nn_gate_enter(call->kind)) return table;
    if (table) nn_refuse_as_shut_down(&refusal);

    call->refusal = refusal.code;
    if (!call->frees) nn_report(call->name, refusal.cause);
    restore_host(call);
    return NULL;
}

void nn_call_end(const struct nn_call* call) {
    nn_gate_leave(call->kind);
    restore_host(call);
}
