/* A BLOB is a memfd that stays mapped for as long as the buffer lives. */
#include <android/hardware_buffer.h>
#include <errno.h>
#include <poll.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include "bridge.h"
#include "descriptors.h"
#include "stderr.h"

struct AHardwareBuffer {
    struct nn_hardware_buffer head; /* what the runtime reads */
    AHardwareBuffer_Desc desc;
    atomic_size_t references;
    void* address;
};

static const uint64_t CPU_USAGE =
    AHARDWAREBUFFER_USAGE_CPU_READ_MASK | AHARDWAREBUFFER_USAGE_CPU_WRITE_MASK;

static int refuse(const char* function, const char* cause) {
    nn_log_error("%s: %s", function, cause);
    return -EINVAL;
}

static int refuse_null(const char* function) {
    return refuse(function, "a required pointer is NULL");
}

static int report_errno(const char* function) {
    nn_log_error("%s: %m", function);
    return -errno;
}

/* Returns why no such buffer can be allocated, or NULL. */
static const char* find_obstacle(const AHardwareBuffer_Desc* desc) {
    if (desc->format != AHARDWAREBUFFER_FORMAT_BLOB) {
        return "the format must be AHARDWAREBUFFER_FORMAT_BLOB; image formats need Android's "
               "graphics drivers";
    }
    if (desc->width == 0 || desc->height != 1 || desc->layers != 1) {
        return "a BLOB's width is its size, at least 1, and its height and layers must be 1";
    }
    if (desc->rfu0 || desc->rfu1) return "rfu0 and rfu1 must be 0";
    if (desc->usage & AHARDWAREBUFFER_USAGE_PROTECTED_CONTENT && desc->usage & CPU_USAGE) {
        return "PROTECTED_CONTENT cannot be combined with use by the CPU";
    }
    return NULL;
}

/* Makes a buffer that owns `fd`, or closes it. */
static int adopt(const char* function, int fd, const AHardwareBuffer_Desc* desc,
                 AHardwareBuffer** result) {
    AHardwareBuffer* buffer = malloc(sizeof *buffer);
    void* address =
        buffer ? mmap(NULL, desc->width, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0) : MAP_FAILED;
    if (address == MAP_FAILED) {
        const int error = report_errno(function);
        free(buffer);
        close(fd);
        return error;
    }
    buffer->head = (struct nn_hardware_buffer){NN_HARDWARE_BUFFER_MAGIC, desc->width, fd};
    buffer->desc = *desc;
    buffer->desc.stride = desc->width;
    atomic_init(&buffer->references, 1);
    buffer->address = address;
    *result = buffer;
    return 0;
}

int AHardwareBuffer_isSupported(const AHardwareBuffer_Desc* desc) {
    return desc && !find_obstacle(desc);
}

int AHardwareBuffer_allocate(const AHardwareBuffer_Desc* desc, AHardwareBuffer** result) {
    if (!desc || !result) return refuse_null(__func__);
    *result = NULL;
    const char* obstacle = find_obstacle(desc);
    if (obstacle) return refuse(__func__, obstacle);
    const int fd = nn_create_shared_memory("AHardwareBuffer", desc->width);
    return fd < 0 ? report_errno(__func__) : adopt(__func__, fd, desc, result);
}

void AHardwareBuffer_acquire(AHardwareBuffer* buffer) {
    if (buffer) buffer->references++;
}

void AHardwareBuffer_release(AHardwareBuffer* buffer) {
    if (!buffer || --buffer->references > 0) return;
    munmap(buffer->address, buffer->head.size);
    close(buffer->head.fd);
    /* So that the runtime can tell a released buffer. A plain store would be optimised away. */
    explicit_bzero(&buffer->head, sizeof buffer->head);
    free(buffer);
}

void AHardwareBuffer_describe(const AHardwareBuffer* buffer, AHardwareBuffer_Desc* desc) {
    if (buffer && desc) *desc = buffer->desc;
}

int AHardwareBuffer_getId(const AHardwareBuffer* buffer, uint64_t* id) {
    if (!buffer || !id) return refuse_null(__func__);
    struct stat status;
    if (fstat(buffer->head.fd, &status) != 0) return report_errno(__func__);
    *id = status.st_ino;
    return 0;
}

/* As for NNAPI's events, a fence is signalled when it is readable. */
static bool wait_and_close(int fence) {
    struct pollfd watch = {.fd = fence, .events = POLLIN};
    TEMP_FAILURE_RETRY(poll(&watch, 1, -1));
    if (!(watch.revents & POLLNVAL)) close(fence);
    return watch.revents & POLLIN;
}

int AHardwareBuffer_lock(AHardwareBuffer* buffer, uint64_t usage, int32_t fence, const ARect* rect,
                         void** address) {
    (void)rect; /* It only promises which part will be written. */
    if (!buffer || !address) return refuse_null(__func__);
    if (usage & ~CPU_USAGE) return refuse(__func__, "usage takes only the CPU_ flags");
    if (fence >= 0 && !wait_and_close(fence)) {
        return refuse(__func__, "the fence has failed or is not open; pass -1 for none");
    }
    *address = buffer->address;
    return 0;
}

int AHardwareBuffer_lockPlanes(AHardwareBuffer* buffer, uint64_t usage, int32_t fence,
                               const ARect* rect, AHardwareBuffer_Planes* planes) {
    if (!buffer || !planes) return refuse_null(__func__);
    *planes = (AHardwareBuffer_Planes){1, {{.pixelStride = 1, .rowStride = buffer->desc.stride}}};
    return AHardwareBuffer_lock(buffer, usage, fence, rect, &planes->planes[0].data);
}

int AHardwareBuffer_lockAndGetInfo(AHardwareBuffer* buffer, uint64_t usage, int32_t fence,
                                   const ARect* rect, void** address, int32_t* bytes_per_pixel,
                                   int32_t* bytes_per_stride) {
    if (!buffer || !bytes_per_pixel || !bytes_per_stride) return refuse_null(__func__);
    *bytes_per_pixel = 1;
    *bytes_per_stride = (int32_t)buffer->desc.stride;
    return AHardwareBuffer_lock(buffer, usage, fence, rect, address);
}

int AHardwareBuffer_unlock(AHardwareBuffer* buffer, int32_t* fence) {
    if (fence) *fence = -1;
    return buffer ? 0 : refuse_null(__func__);
}

/* On a socket, a buffer is its description with its descriptor attached. */
struct parcel {
    AHardwareBuffer_Desc desc;
    _Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof(int))];
    struct iovec data;
    struct msghdr message;
};

static void prepare(struct parcel* parcel) {
    memset(parcel, 0, sizeof *parcel);
    parcel->data = (struct iovec){&parcel->desc, sizeof parcel->desc};
    parcel->message.msg_iov = &parcel->data;
    parcel->message.msg_iovlen = 1;
    parcel->message.msg_control = parcel->control;
    /* Without the padding, into which a second descriptor could arrive unnoticed. */
    parcel->message.msg_controllen = CMSG_LEN(sizeof(int));
}

int AHardwareBuffer_sendHandleToUnixSocket(const AHardwareBuffer* buffer, int socket) {
    if (!buffer) return refuse_null(__func__);
    struct parcel parcel;
    prepare(&parcel);
    parcel.desc = buffer->desc;
    struct cmsghdr* rights = CMSG_FIRSTHDR(&parcel.message);
    rights->cmsg_len = CMSG_LEN(sizeof(int));
    rights->cmsg_level = SOL_SOCKET;
    rights->cmsg_type = SCM_RIGHTS;
    memcpy(CMSG_DATA(rights), &buffer->head.fd, sizeof(int));
    const ssize_t sent = TEMP_FAILURE_RETRY(sendmsg(socket, &parcel.message, MSG_NOSIGNAL));
    return sent < 0 ? report_errno(__func__) : 0;
}

int AHardwareBuffer_recvHandleFromUnixSocket(int socket, AHardwareBuffer** result) {
    if (!result) return refuse_null(__func__);
    *result = NULL;
    struct parcel parcel;
    prepare(&parcel);
    const ssize_t received = TEMP_FAILURE_RETRY(recvmsg(socket, &parcel.message, MSG_CMSG_CLOEXEC));
    if (received < 0) return report_errno(__func__);

    int fd = -1;
    const struct cmsghdr* rights = CMSG_FIRSTHDR(&parcel.message);
    if (rights && rights->cmsg_level == SOL_SOCKET && rights->cmsg_type == SCM_RIGHTS &&
        rights->cmsg_len == CMSG_LEN(sizeof fd)) {
        memcpy(&fd, CMSG_DATA(rights), sizeof fd);
        fd = nn_above_stderr(fd);
    }
    if (received == sizeof parcel.desc && !find_obstacle(&parcel.desc) &&
        nn_shared_memory_size(fd) == parcel.desc.width) {
        return adopt(__func__, fd, &parcel.desc, result);
    }
    if (fd >= 0) close(fd);
    return refuse(__func__, received ? "what arrived is not a buffer" : "the sender has hung up");
}
