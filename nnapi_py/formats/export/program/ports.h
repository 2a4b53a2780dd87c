// A model's inputs and outputs, as the command line sees them.
#ifndef PORTS_H
#define PORTS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef struct {
    uint32_t count;
    const uint32_t* items;
} List;

// NNAPI lacks some element types. It then holds the integers as int32, and doubles as floats.
typedef enum {
    AS_OPERAND,
    AS_INT16,
    AS_UINT16,
    AS_UINT32,
    AS_INT64,
    AS_UINT64,
    AS_FLOAT64,
} FileType;

// An input or an output, as its .raw file holds it.
typedef struct {
    const char* description;
    FileType file_type;
    size_t element_size;
    List usual_dims;  // Of an input that has several unknown sizes.
    bool omissible;   // An empty file omits this input.
} Port;

typedef struct {
    const Port* inputs;
    uint32_t input_count;
    const Port* outputs;
    uint32_t output_count;
} Ports;

#define COUNT(array) (sizeof(array) / sizeof *(array))
#define LIST(...)                                                      \
    {                                                                  \
        COUNT(((const uint32_t[]){__VA_ARGS__})), (const uint32_t[]) { \
            __VA_ARGS__                                                \
        }                                                              \
    }

#endif
