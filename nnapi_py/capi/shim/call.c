#include "call.h"

#include <nnapi_py.h>
#include <pthread.h>

#include "attach.h"
#include "errors.h"
#include "gate.h"
#include "interruption.h"

/* These exist in a host that is built with a sanitizer. LeakSanitizer cannot see into Python's own
 * heap, so it would report as lost all that Python's objects point to. */
__attribute__((weak)) void __lsan_disable(void);
__attribute__((weak)) void __lsan_enable(void);

const char* nnapi_py_version(void) {
    return NNAPI_PY_VERSION;
}

static void restore_host(const struct nn_call* call) {
    nn_interruption_deliver();
    if (__lsan_enable) __lsan_enable();
    nn_fpenv_leave(&call->host_fpenv);
    pthread_setcancelstate(call->host_cancel_state, NULL);
}

static const struct nn_table* admit(unsigned traits, struct nn_refusal* refusal) {
    if (!nn_gate_enter()) {
        nn_refuse_as_shut_down(refusal);
        return NULL;
    }
    const struct nn_table* table = nn_attach(refusal);
    if (!table || traits & NN_WAITS) nn_gate_leave();
    return table;
}

const struct nn_table* nn_call_begin(struct nn_call* call, const char* function, unsigned traits) {
    call->traits = traits;
    /* A thread cancelled inside Python would take the GIL with it. */
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &call->host_cancel_state);
    nn_fpenv_enter(&call->host_fpenv);
    if (__lsan_disable) __lsan_disable();

    struct nn_refusal refusal;
    const struct nn_table* table = admit(traits, &refusal);
    if (table) return table;

    call->refusal = refusal.code;
    if (!(traits & NN_FREES)) nn_report(function, &refusal);
    restore_host(call);
    return NULL;
}

void nn_call_end(const struct nn_call* call) {
    if (!(call->traits & NN_WAITS)) nn_gate_leave();
    restore_host(call);
}
