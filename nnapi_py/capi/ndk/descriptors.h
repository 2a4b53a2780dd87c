/* The descriptors that these libraries create. */
#ifndef NN_DESCRIPTORS_H
#define NN_DESCRIPTORS_H

#include <stddef.h>

/* Moves a new descriptor above 2. In a host that has closed stderr it would otherwise take that
 * number, and log lines would overwrite its contents. Passes -1 through. */
int nn_above_stderr(int fd);

/* Closes a descriptor, and keeps errno. */
void nn_close_quietly(int fd);

/* Returns a memfd whose size is sealed, or -1 with errno set. */
int nn_create_shared_memory(const char* name, size_t size);

/* Returns the size of such a memfd, and 0 for any other descriptor. */
size_t nn_shared_memory_size(int fd);

#endif
