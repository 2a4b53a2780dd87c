/* What the front library offers to its Python half. cffi reads this file too. */
#ifndef NN_BRIDGE_H
#define NN_BRIDGE_H

#include <stdbool.h>
#include <stdint.h>

struct nn_table;

struct nn_bridge {
    uint32_t checksum; /* of the ABI; the rest is valid only if it matches */
    bool owns_python;  /* the library started Python, and the host is not a Python program */

    /* Keeps the calling thread's text for nnapi_py_last_error. */
    void (*set_last_error)(const char* message);
    /* Raises KeyboardInterrupt in the main thread once the call in flight has returned. */
    void (*defer_interrupt)(void);

    /* The gate: see gate.h. */
    void (*worker_enter)(void);
    void (*worker_leave)(void);
    void (*pause)(void);
    void (*resume)(void);
    void (*reset)(void);
    void (*close)(void);
};

#endif
