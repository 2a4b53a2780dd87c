/* What the front library offers to its Python half. cffi reads this file too. */
#ifndef NN_BRIDGE_H
#define NN_BRIDGE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* How an AHardwareBuffer begins. The magic number tells a live one from other memory. */
enum { NN_HARDWARE_BUFFER_MAGIC = 0x41484231 };
struct nn_hardware_buffer {
    uint32_t magic;
    uint32_t size;
    int fd;
};

struct nn_copy {
    uintptr_t to, from;
    size_t size;
};

/* All that one more compute of an execution does. runtime/serving.py describes the fields. */
struct nn_work {
    int (*run)(void* context, uint64_t deadline_ns, uint64_t loop_timeout_ns, uint64_t* step_ns);
    void* context;
    bool brief;
    uint64_t timeout_ns, loop_timeout_ns;
    size_t copy_count, read_count, written_count;
    struct nn_copy* copies;
    bool **read, **written;
    uint64_t* step_ns; /* NULL unless it is measured */
    uint64_t total_ns; /* of the last run that was measured */
};

struct nn_loan;
struct nn_table;

struct nn_bridge {
    uint32_t checksum; /* of the ABI; the rest is valid only if it matches */

    /* Keeps the calling thread's text for nnapi_py_last_error. */
    void (*set_last_error)(const char* message);
    /* Has the host's main thread call boundary.raise_interruption once this call has returned. */
    void (*defer_interruption)(void);

    /* See feature_level.h. */
    int (*highest_level)(void);

    /* See gate.h. */
    void (*enter_as_worker)(void);
    void (*leave)(void);
    bool (*close)(void);

    /* See serving.h. A loan begins recalled, and is NULL if memory ran out. A burst has no work,
     * and serves only the executions that have the same `compilation`. */
    struct nn_loan* (*open_loan)(uintptr_t handle, uintptr_t compilation, struct nn_work* work);
    void (*lend)(struct nn_loan* loan, uintptr_t handle);
    /* Returns false if the loan is running. */
    bool (*recall)(struct nn_loan* loan, uintptr_t handle);
    bool (*is_running)(struct nn_loan* loan, uintptr_t handle);
    /* The outcome, if the calling thread is in Python because its run failed. Otherwise 0. */
    int (*take_failure)(uintptr_t handle);
    /* No run starts after this. Returns false while one still uses the work: then ask again. */
    bool (*close_loan)(struct nn_loan* loan, uintptr_t handle);
};

#endif
