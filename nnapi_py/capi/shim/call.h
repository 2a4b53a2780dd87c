/* What every API function does before and after it crosses into Python. */
#ifndef NN_CALL_H
#define NN_CALL_H

#include "bridge.h"
#include "fpenv.h"
#include "gate.h"

struct nn_call {
    const char* name;
    enum nn_kind kind;
    bool frees; /* has no result, and nothing to do once the runtime is gone */

    int refusal; /* the result code, if the call cannot begin */
    int host_cancel_state;
    struct nn_fpenv host_fpenv;
};

/* Returns the Python functions, or NULL after reporting why the call cannot be made. */
const struct nn_table* nn_call_begin(struct nn_call* call);
void nn_call_end(const struct nn_call* call);

#endif
