/* ASharedMemory and AHardwareBuffer. */
#include <android/log.h>
#include <android/sharedmem.h>
#include <dlfcn.h>
#include <errno.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "descriptors.h"
#include "host.h"

enum { BYTES = LENGTH * sizeof(float), READ_WRITE = PROT_READ | PROT_WRITE };

static const AHardwareBuffer_Desc BLOB = {
    .width = BYTES, .height = 1, .layers = 1, .format = AHARDWAREBUFFER_FORMAT_BLOB};

static AHardwareBuffer* allocate(void) {
    AHardwareBuffer* buffer;
    OK(AHardwareBuffer_allocate(&BLOB, &buffer));
    return buffer;
}

static float* lock(AHardwareBuffer* buffer) {
    void* address;
    OK(AHardwareBuffer_lock(buffer, AHARDWAREBUFFER_USAGE_CPU_WRITE_OFTEN, -1, NULL, &address));
    return address;
}

static void share_memory(void) {
    char long_name[400] = {0};
    const int fd = ASharedMemory_create(memset(long_name, 'x', sizeof long_name - 1), 100);
    CHECK(ASharedMemory_getSize(fd) == 100 && ASharedMemory_getSize(STDOUT_FILENO) == 0);
    CHECK(fcntl(fd, F_GETFD) == FD_CLOEXEC && ftruncate(fd, 1) == -1);

    char* earlier = mmap(NULL, 100, READ_WRITE, MAP_SHARED, fd, 0);
    OK(ASharedMemory_setProt(fd, READ_WRITE));
    OK(ASharedMemory_setProt(fd, PROT_READ));
    earlier[99] = 7;
    CHECK(mmap(NULL, 100, READ_WRITE, MAP_SHARED, fd, 0) == MAP_FAILED);
    CHECK(((char*)mmap(NULL, 100, PROT_READ, MAP_SHARED, fd, 0))[99] == 7);
    CHECK(ASharedMemory_setProt(fd, READ_WRITE) == -1 && errno == EINVAL);

    CHECK(ASharedMemory_create(NULL, 0) == -1 && ASharedMemory_create(NULL, SIZE_MAX) == -1);
    OK(setrlimit(RLIMIT_FSIZE, &(struct rlimit){4096, 4096}));
    CHECK(ASharedMemory_create(NULL, 4097) == -1 && errno == EFBIG);
    CHECK(!dlsym(RTLD_DEFAULT, "Py_IsInitialized"));
}

static void log_with_stderr_closed(void) {
    close(STDERR_FILENO);
    char byte;
    const int fd = ASharedMemory_create("weights", 1);
    __android_log_write(ANDROID_LOG_INFO, "tag", "text");
    CHECK(pread(fd, &byte, 1, 0) == 1 && byte == 0);
}

static void compute_in_buffers(void) {
    AHardwareBuffer *input = allocate(), *output = allocate();
    ANeuralNetworksMemory *from, *to;
    OK(ANeuralNetworksMemory_createFromAHardwareBuffer(input, &from));
    OK(ANeuralNetworksMemory_createFromAHardwareBuffer(output, &to));
    /* Written after the memory was made, and released before it is read. */
    memcpy(lock(input), (float[]){1, 2, 3, 4}, BYTES);
    AHardwareBuffer_release(input);

    ANeuralNetworksExecution* execution;
    OK(ANeuralNetworksExecution_create(compile_sum(NULL), &execution));
    OK(ANeuralNetworksExecution_setInputFromMemory(execution, 0, NULL, from, 0, BYTES));
    OK(ANeuralNetworksExecution_setInputFromMemory(execution, 1, NULL, from, 0, BYTES));
    CHECK(ANeuralNetworksExecution_setOutputFromMemory(execution, 0, NULL, to, 4, BYTES) ==
          ANEURALNETWORKS_BAD_DATA);
    OK(ANeuralNetworksExecution_setOutputFromMemory(execution, 0, NULL, to, 0, BYTES));
    OK(ANeuralNetworksExecution_compute(execution));
    CHECK(memcmp(lock(output), (float[]){2, 4, 6, 8}, BYTES) == 0);

    AHardwareBuffer_release(output);
    CHECK(ANeuralNetworksMemory_createFromAHardwareBuffer(output, &to) == ANEURALNETWORKS_BAD_DATA);
}

static void refuse_descriptions(void) {
    AHardwareBuffer_Desc bad[] = {BLOB, BLOB, BLOB};
    bad[0].format = AHARDWAREBUFFER_FORMAT_R8G8B8A8_UNORM;
    bad[1].height = 2;
    bad[2].rfu1 = 1;
    CHECK(AHardwareBuffer_isSupported(&BLOB));
    for (int i = 0; i < 3; i++) {
        AHardwareBuffer* buffer;
        CHECK(!AHardwareBuffer_isSupported(&bad[i]));
        CHECK(AHardwareBuffer_allocate(&bad[i], &buffer) == -EINVAL && !buffer);
    }
}

static void* borrow_often(void* buffer) {
    for (int i = 0; i < 20000; i++) {
        AHardwareBuffer_acquire(buffer);
        AHardwareBuffer_release(buffer);
    }
    return NULL;
}

static void count_references(void) {
    const int before = count_descriptors();
    AHardwareBuffer* buffer = allocate();
    const pthread_t thread = spawn(borrow_often, buffer);
    borrow_often(buffer);
    pthread_join(thread, NULL);
    CHECK(count_descriptors() == before + 1);
    AHardwareBuffer_release(buffer);
    CHECK(count_descriptors() == before);
}

static void wait_for_fences(void) {
    AHardwareBuffer* buffer = allocate();
    AHardwareBuffer_Planes planes;
    int signalled[2], failed[2], fence = 0;
    CHECK(pipe(signalled) == 0 && pipe(failed) == 0 && write(signalled[1], "", 1) == 1);
    close(failed[1]);
    OK(AHardwareBuffer_lockPlanes(buffer, 0, signalled[0], NULL, &planes));
    CHECK(planes.planeCount == 1 && planes.planes[0].data == lock(buffer));
    CHECK(fcntl(signalled[0], F_GETFD) == -1);
    CHECK(AHardwareBuffer_unlock(buffer, &fence) == 0 && fence == -1);
    CHECK(AHardwareBuffer_lockPlanes(buffer, 0, failed[0], NULL, &planes) == -EINVAL);
}

static void send_to_a_child(void) {
    int ends[2], status;
    uint64_t id, same_id;
    AHardwareBuffer *buffer = allocate(), *received;
    OK(AHardwareBuffer_getId(buffer, &id));
    OK(socketpair(AF_UNIX, SOCK_STREAM, 0, ends));
    OK(AHardwareBuffer_sendHandleToUnixSocket(buffer, ends[0]));
    if (fork() == 0) {
        AHardwareBuffer_Desc desc;
        OK(AHardwareBuffer_recvHandleFromUnixSocket(ends[1], &received));
        AHardwareBuffer_describe(received, &desc);
        CHECK(AHardwareBuffer_getId(received, &same_id) == 0 && same_id == id);
        lock(received)[3] = desc.width;
        _exit(0);
    }
    CHECK(wait(&status) > 0 && status == 0 && lock(buffer)[3] == BYTES);

    CHECK(write(ends[0], "other data", 10) == 10);
    CHECK(AHardwareBuffer_recvHandleFromUnixSocket(ends[1], &received) == -EINVAL);
    close(ends[1]);
    CHECK(AHardwareBuffer_sendHandleToUnixSocket(buffer, ends[0]) == -EPIPE);
}

const struct scenario scenarios[] = {
    {"share_memory", share_memory},
    {"log_with_stderr_closed", log_with_stderr_closed},
    {"compute_in_buffers", compute_in_buffers},
    {"refuse_descriptions", refuse_descriptions},
    {"count_references", count_references},
    {"wait_for_fences", wait_for_fences},
    {"send_to_a_child", send_to_a_child},
    {0},
};
