// .raw files: the elements of a tensor in row-major order, little-endian, with no header.
#ifndef FILES_H
#define FILES_H

#include "ports.h"

typedef struct {
    void* data;
    size_t size;
} Buffer;

// Each of these reports its failure and exits.
_Noreturn void fail(const char* format, ...) __attribute__((format(printf, 1, 2)));
Buffer allocate(size_t size);
Buffer read_file(const char* path);

// These replace the buffer where the two types differ.
void to_operand_type(Buffer* buffer, const Port* port, const char* path);
void to_file_type(Buffer* buffer, const Port* port);

#endif
