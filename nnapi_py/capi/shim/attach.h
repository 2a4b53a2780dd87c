/* Reaches the runtime: joins the host's Python or starts one, and imports nnapi_py there. */
#ifndef NN_ATTACH_H
#define NN_ATTACH_H

#include "bridge.h"
#include "errors.h"

/* Returns the Python functions, or NULL and why not. Cheap after the first success. */
const struct nn_table* nn_attach(struct nn_refusal* refusal);

/* Whether the runtime is up, in a Python that this library started. */
bool nn_owns_python(void);

/* Bracket a fork, so that the child never inherits a Python that is half started. */
void nn_attach_before_fork(void);
void nn_attach_after_fork_in_parent(void);
void nn_attach_after_fork_in_child(void);

#endif
