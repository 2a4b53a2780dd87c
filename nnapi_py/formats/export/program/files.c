#include "files.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

void fail(const char* format, ...) {
    va_list arguments;
    va_start(arguments, format);
    fputs("run: ", stderr);
    vfprintf(stderr, format, arguments);
    fputs("\n", stderr);
    va_end(arguments);
    exit(EXIT_FAILURE);
}

static Buffer resize(void* data, size_t size) {
    // NNAPI counts bytes in 32 bits, and the elements of a file are at most twice as wide.
    void* resized = size / 2 <= UINT32_MAX ? realloc(data, size ? size : 1) : NULL;
    if (!resized) {
        fail("cannot allocate %zu bytes", size);
    }
    return (Buffer){resized, size};
}

Buffer allocate(size_t size) {
    return resize(NULL, size);
}

Buffer read_file(const char* path) {
    FILE* file = fopen(path, "rb");
    Buffer buffer = allocate(1 << 16);
    size_t size = 0;
    while (file) {
        size += fread((char*)buffer.data + size, 1, buffer.size - size, file);
        if (size < buffer.size) {
            break;
        }
        buffer = resize(buffer.data, 2 * size);
    }
    if (!file || ferror(file)) {
        fail("cannot read %s: %s", path, strerror(errno));
    }
    fclose(file);
    return (Buffer){buffer.data, size};
}

// A double is exact for every number that fits in int32.
static double load(const void* data, size_t i, FileType type) {
    switch (type) {
        case AS_INT16:
            return ((const int16_t*)data)[i];
        case AS_UINT16:
            return ((const uint16_t*)data)[i];
        case AS_UINT32:
            return ((const uint32_t*)data)[i];
        case AS_INT64:
            return (double)((const int64_t*)data)[i];
        case AS_UINT64:
            return (double)((const uint64_t*)data)[i];
        default:
            return ((const double*)data)[i];
    }
}

void to_operand_type(Buffer* buffer, const Port* port, const char* path) {
    if (port->file_type == AS_OPERAND) {
        return;
    }
    const size_t count = buffer->size / port->element_size;
    const Buffer result = allocate(count * sizeof(int32_t));
    for (size_t i = 0; i < count; i++) {
        const double number = load(buffer->data, i, port->file_type);
        if (port->file_type == AS_FLOAT64) {
            ((float*)result.data)[i] = (float)number;
        } else if (number >= INT32_MIN && number <= INT32_MAX) {
            ((int32_t*)result.data)[i] = (int32_t)number;
        } else {
            fail("%s holds %.0f, but NNAPI computes %s as int32", path, number, port->description);
        }
    }
    free(buffer->data);
    *buffer = result;
}

void to_file_type(Buffer* buffer, const Port* port) {
    if (port->file_type == AS_OPERAND) {
        return;
    }
    const size_t count = buffer->size / sizeof(int32_t);
    const Buffer result = allocate(count * port->element_size);
    for (size_t i = 0; i < count; i++) {
        if (port->file_type == AS_FLOAT64) {
            ((double*)result.data)[i] = ((const float*)buffer->data)[i];
        } else {
            // The low bytes come first, so this serves every width.
            const int64_t number = ((const int32_t*)buffer->data)[i];
            memcpy((char*)result.data + i * port->element_size, &number, port->element_size);
        }
    }
    free(buffer->data);
    *buffer = result;
}
