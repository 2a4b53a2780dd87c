/* What every API function does before and after it crosses into Python. */
#ifndef NN_CALL_H
#define NN_CALL_H

#include "bridge.h"
#include "fpenv.h"

/* Only `refusal` is for the caller to read. */
struct nn_call {
    int refusal; /* the result code, if the call cannot begin */
    unsigned traits;
    int host_cancel_state;
    struct nn_fpenv host_fpenv;
};

enum nn_trait {
    NN_FREES = 1, /* has no result, and nothing to do or report if there is no runtime */
    NN_WAITS = 2, /* blocks on others, perhaps for ever, so fork and exit do not wait for it */
};

/* Returns the Python functions, or NULL after reporting why the call cannot be made. */
const struct nn_table* nn_call_begin(struct nn_call* call, const char* function, unsigned traits);
void nn_call_end(const struct nn_call* call);

#endif
