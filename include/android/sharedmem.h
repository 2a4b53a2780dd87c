/* Memory that a descriptor names, for mmap and ANeuralNetworksMemory_createFromFd. In -landroid. */
#ifndef ANDROID_SHARED_MEMORY_H
#define ANDROID_SHARED_MEMORY_H

#include <stddef.h>
#include <stdint.h>

#include "api-level.h"

#ifdef __cplusplus
extern "C" {
#endif

/* Returns a descriptor for size bytes of zeros, or -1 with errno set. The size cannot change, and
 * the caller closes the descriptor. name, which may be NULL, shows in /proc/self/maps. */
int ASharedMemory_create(const char* name, size_t size);

/* Returns 0 for a descriptor that is not shared memory. */
size_t ASharedMemory_getSize(int fd);

/* Without PROT_WRITE in prot, later mappings cannot write, and that cannot be undone. Reading
 * always stays possible. Returns 0, or -1 with errno set. */
int ASharedMemory_setProt(int fd, int prot);

#ifdef __cplusplus
}
#endif

#endif
