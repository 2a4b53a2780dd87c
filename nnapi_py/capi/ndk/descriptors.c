#include "descriptors.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

/* Touching a mapping of a file that has shrunk would kill the process. */
enum { FIXED_SIZE = F_SEAL_SHRINK | F_SEAL_GROW };
enum { LONGEST_MEMFD_NAME = 249 };

void nn_close_quietly(int fd) {
    const int cause = errno;
    close(fd);
    errno = cause;
}

int nn_above_stderr(int fd) {
    if (fd < 0 || fd > STDERR_FILENO) return fd;
    const int moved = fcntl(fd, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
    nn_close_quietly(fd);
    return moved;
}

int nn_create_shared_memory(const char* name, size_t size) {
    /* Past `ulimit -f`, ftruncate would kill the process with SIGXFSZ. */
    struct rlimit limit;
    if (getrlimit(RLIMIT_FSIZE, &limit) == 0 && size > limit.rlim_cur) {
        errno = EFBIG;
        return -1;
    }
    char label[LONGEST_MEMFD_NAME + 1];
    snprintf(label, sizeof label, "%s", name);
    const int fd = nn_above_stderr(memfd_create(label, MFD_CLOEXEC | MFD_ALLOW_SEALING));
    if (fd < 0) return -1;
    if (ftruncate(fd, (off_t)size) == 0 && fcntl(fd, F_ADD_SEALS, FIXED_SIZE) == 0) return fd;
    nn_close_quietly(fd);
    return -1;
}

size_t nn_shared_memory_size(int fd) {
    struct stat status;
    const int seals = fcntl(fd, F_GET_SEALS);
    if (seals < 0 || (seals & FIXED_SIZE) != FIXED_SIZE || fstat(fd, &status) != 0) return 0;
    return status.st_size;
}
