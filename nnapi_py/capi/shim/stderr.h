/* Writing to the host's stderr without harming the host. */
#ifndef NN_STDERR_H
#define NN_STDERR_H

#include <stddef.h>

/* Writes the text, unless descriptor 2 is closed or has lost its reader. Keeps errno. */
void nn_write_stderr(const char* text, size_t length);

/* Writes one line that begins with "nnapi-py: ", unless NNAPI_PY_LOG is off. Keeps errno. */
__attribute__((format(printf, 1, 2))) void nn_log_error(const char* format, ...);

#endif
