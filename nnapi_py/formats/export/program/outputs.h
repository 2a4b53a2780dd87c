// Writing the output files: all of them or none, and never over an input.
#ifndef OUTPUTS_H
#define OUTPUTS_H

#include "files.h"

typedef struct {
    const char* path;
    Buffer contents;
} Output;

// From now on, new files and directories are closed to whoever cannot read this file.
void keep_as_private_as(const char* source);

// Each of these reports its failure and exits.
void require_different_files(const char* input, const char* output);
void write_outputs(const Output* outputs, size_t count);

#endif
