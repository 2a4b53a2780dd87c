#define _GNU_SOURCE
#include "instance.h"

#include <string.h>

#ifndef LOOP_TIMEOUT_NS
#define LOOP_TIMEOUT_NS 15000000000u
#endif

#ifdef NNAPI_FREESTANDING
static struct instance* allocate(const struct description* description) {
    return description->storage->description ? NULL : description->storage;
}

void instance_free(struct instance* instance) {
    if (instance) instance->description = NULL;
}

static int usable_threads(int planned) {
    return planned;
}
#else
#include <sched.h>
#include <stdlib.h>

#include "../kernels/arena_memory.h"

static struct instance* allocate(const struct description* description) {
    return allocate_arena(sizeof(struct instance) + description->memory_bytes);
}

void instance_free(struct instance* instance) {
    free(instance);
}

/* This machine may have fewer CPUs than the plan was made for. */
static int usable_threads(int planned) {
    cpu_set_t cpus;
    return sched_getaffinity(0, sizeof cpus, &cpus) ? planned : min_int(planned, CPU_COUNT(&cpus));
}
#endif

struct instance* instance_create(const struct description* description) {
    struct instance* instance = allocate(description);
    if (!instance) return NULL;
    instance->description = description;
    instance->plan = *description->plan;
    instance->plan.thread_limit = usable_threads(instance->plan.thread_limit);
    instance->error = "";
    instance_reset(instance);
    return instance;
}

static int fail(struct instance* instance, const char* error) {
    instance->error = error;
    return 1;
}

static char* variable_at(struct instance* instance, int index, int turn) {
    return instance->memory + instance->description->variables[index].offsets[turn];
}

void instance_reset(struct instance* instance) {
    if (!instance) return;
    const struct description* description = instance->description;
    memset(instance->memory, 0, description->arena_offset);
    instance->turn = 0;
    for (int index = 0; index < description->variable_count; index++) {
        const void* initial = description->variables[index].initial;
        if (initial) instance_set_state(instance, index, initial);
    }
}

static int check_variable(struct instance* instance, int index, const void* value) {
    if (!instance) return 1;
    if (index < 0 || index >= instance->description->variable_count)
        return fail(instance, "the model has no variable of that number");
    return value ? 0 : fail(instance, "the variable's buffer is NULL");
}

int instance_get_state(struct instance* instance, int index, void* value) {
    if (check_variable(instance, index, value)) return 1;
    memcpy(value, variable_at(instance, index, instance->turn),
           instance->description->variables[index].bytes);
    return 0;
}

int instance_set_state(struct instance* instance, int index, const void* value) {
    if (check_variable(instance, index, value)) return 1;
    memcpy(variable_at(instance, index, instance->turn), value,
           instance->description->variables[index].bytes);
    instance->memory[index] = true;
    return 0;
}

/* Gives NULL if nothing is wrong with the arguments or the state. */
static const char* mistake_in(const struct instance* instance, const void* const* arguments) {
    const struct description* description = instance->description;
    const size_t* bytes = description->argument_bytes;
    for (int index = 0; index < description->input_count + description->output_count; index++) {
        const uintptr_t start = (uintptr_t)arguments[index];
        if (!start) return "an input or an output is NULL";
        for (int other = 0; index >= description->input_count && other < index; other++) {
            const uintptr_t other_start = (uintptr_t)arguments[other];
            if (start < other_start + bytes[other] && other_start < start + bytes[index])
                return "an output overlaps an input or another output";
        }
    }
    for (int index = 0; index < description->variable_count; index++) {
        const char* if_unset = description->variables[index].if_unset;
        if (if_unset && !instance->memory[index]) return if_unset;
    }
    return NULL;
}

/* A message is put together without printf, which is large for a microcontroller. */
struct text {
    char *next, *last;
};

static void put(struct text* text, char character) {
    if (text->next < text->last) *text->next++ = character;
}

static void put_number(struct text* text, int64_t number) {
    const uint64_t magnitude = number < 0 ? -(uint64_t)number : (uint64_t)number;
    uint64_t unit = 1;
    while (magnitude / unit >= 10)
        unit *= 10;
    if (number < 0) put(text, '-');
    for (; unit; unit /= 10)
        put(text, (char)('0' + magnitude / unit % 10));
}

static void put_message(struct text* text, const char* message, int64_t value) {
    for (; *message; message++) {
        if (*message == VALUE_MARK)
            put_number(text, value);
        else
            put(text, *message);
    }
}

/* From the outermost loop inwards. The arena is free between runs, so the text goes there. */
static const char* explain(struct text text, enum outcome outcome, const struct failure* failure) {
    const char* start = text.next;
    for (int index = failure->count - 1; index >= 0; index--) {
        put_message(&text, failure->messages[index], failure->value);
        if (index) put_message(&text, ": ", 0);
    }
    if (outcome == OUTCOME_LOOP_TIMEOUT)
        put_message(&text, ": the loop was still running at its timeout", 0);
    *text.next = '\0';
    return start;
}

int instance_run(struct instance* instance, const void* const* arguments, uintptr_t* buffers) {
    if (!instance) return 1;
    const char* mistake = mistake_in(instance, arguments);
    if (mistake) return fail(instance, mistake);
    const struct description* description = instance->description;
    for (int buffer = 0; buffer < description->binding_count; buffer++) {
        const struct binding binding = description->bindings[buffer];
        const int turn = instance->turn ^ (binding.kind == VARIABLE_AFTER);
        buffers[buffer] = binding.kind == ARGUMENT
                              ? (uintptr_t)arguments[binding.index]
                              : (uintptr_t)variable_at(instance, binding.index, turn);
    }
    char* arena = instance->memory + description->arena_offset;
    const struct run_options options = {.loop_timeout_ns = LOOP_TIMEOUT_NS};
    struct failure failure;
    const enum outcome outcome = run_plan(&instance->plan, arena, buffers, &options, &failure);
    if (outcome != OUTCOME_DONE) {
        const struct text room = {arena, instance->memory + description->memory_bytes - 1};
        return fail(instance, explain(room, outcome, &failure));
    }
    instance->turn ^= 1;
    instance->error = "";
    return 0;
}
