#include <android/sharedmem.h>
#include <errno.h>
#include <fcntl.h>
#include <stdbool.h>
#include <sys/mman.h>

#include "descriptors.h"
#include "stderr.h"

#ifndef F_SEAL_FUTURE_WRITE /* Linux 5.1 */
#define F_SEAL_FUTURE_WRITE 0x10
#endif

static int refuse(const char* function, const char* cause) {
    nn_log_error("%s: %s", function, cause);
    errno = EINVAL;
    return -1;
}

int ASharedMemory_create(const char* name, size_t size) {
    if (size == 0) return refuse(__func__, "the size is 0; it must be at least 1");
    const int fd = nn_create_shared_memory(name ? name : "ASharedMemory", size);
    if (fd < 0) nn_log_error("%s: cannot create %zu bytes: %m", __func__, size);
    return fd;
}

size_t ASharedMemory_getSize(int fd) {
    return nn_shared_memory_size(fd);
}

int ASharedMemory_setProt(int fd, int prot) {
    if (nn_shared_memory_size(fd) == 0) {
        return refuse(__func__, "the descriptor is not from ASharedMemory_create");
    }
    const bool writable = !(fcntl(fd, F_GET_SEALS) & F_SEAL_FUTURE_WRITE);
    if (prot & PROT_WRITE) {
        return writable ? 0 : refuse(__func__, "PROT_WRITE was removed, and cannot be given back");
    }
    if (fcntl(fd, F_ADD_SEALS, F_SEAL_FUTURE_WRITE) == 0) return 0;
    nn_log_error("%s: cannot forbid writing: %m", __func__);
    return -1;
}
