/* A model at work: its plan, its state and its arena. The functions of a model's own header are
 * these, with types. Several models in one program share this code and the kernels. */
#pragma once

#include "../kernels/runner.h"

/* A tensor that lasts from run to run. A run reads one copy and writes the other, so that a failure
 * changes nothing. One that is only read has a single copy. */
struct variable {
    size_t bytes, offsets[2];
    const void* initial;  /* or NULL, for zeros */
    const char* if_unset; /* the error, if a run reads it and it has no initial value */
};

/* What one of the plan's buffers is: an argument of the run, or a variable before or after it. */
struct binding {
    enum { ARGUMENT, VARIABLE_BEFORE, VARIABLE_AFTER } kind;
    int index;
};

struct description {
    const struct plan* plan;
    int input_count, output_count, variable_count, binding_count;
    const size_t* argument_bytes; /* of the inputs, then of the outputs */
    const struct variable* variables;
    const struct binding* bindings;
    size_t arena_offset, memory_bytes;
    struct instance* storage; /* in the freestanding form, the one instance */
};

struct instance {
    const struct description* description; /* NULL while static storage is free */
    struct plan plan;
    const char* error;
    int turn; /* which copies of the variables are current */
    /* A byte for each variable that says whether it was set, then the variables, then the arena. */
    _Alignas(64) char memory[];
};

struct instance* instance_create(const struct description* description);
void instance_free(struct instance* instance);

/* `buffers` is room for an address for each binding. */
int instance_run(struct instance* instance, const void* const* arguments, uintptr_t* buffers);

void instance_reset(struct instance* instance);
int instance_get_state(struct instance* instance, int index, void* value);
int instance_set_state(struct instance* instance, int index, const void* value);
