/* Reaches the runtime: joins the host's Python or starts one, and imports nnapi_py there. */
#ifndef NN_ATTACH_H
#define NN_ATTACH_H

#include "bridge.h"
#include "errors.h"

/* Returns the Python functions, or NULL and why not. Cheap after the first success. */
const struct nn_table* nn_attach(struct nn_refusal* refusal);

#endif
