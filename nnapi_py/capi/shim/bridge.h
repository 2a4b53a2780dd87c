/* What the front library offers to its Python half. cffi reads this file too. */
#ifndef NN_BRIDGE_H
#define NN_BRIDGE_H

#include <stdbool.h>
#include <stdint.h>

/* How an AHardwareBuffer begins. The magic number tells a live one from other memory. */
enum { NN_HARDWARE_BUFFER_MAGIC = 0x41484231 };
struct nn_hardware_buffer {
    uint32_t magic;
    uint32_t size;
    int fd;
};

struct nn_table;

struct nn_bridge {
    uint32_t checksum; /* of the ABI; the rest is valid only if it matches */

    /* Keeps the calling thread's text for nnapi_py_last_error. */
    void (*set_last_error)(const char* message);
    /* Has the host's main thread call boundary.raise_interruption once this call has returned. */
    void (*defer_interruption)(void);

    /* See gate.h. */
    void (*enter_as_worker)(void);
    void (*leave)(void);
    bool (*close)(void);
};

#endif
