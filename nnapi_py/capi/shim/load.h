/* Imports the runtime from the directory `site`. Both functions need the GIL, and return the table
 * of Python functions, or NULL and why not. */
#ifndef NN_LOAD_H
#define NN_LOAD_H

#include "bridge.h"
#include "locate.h"

/* Into the host's Python. Threads may race here: Python's import lock sorts them out. */
const struct nn_table* nn_load_as_guest(const struct nn_path* site, struct nn_refusal* refusal);

/* Into a Python that we have just started. */
const struct nn_table* nn_load_as_owner(const struct nn_path* site, struct nn_refusal* refusal);

#endif
