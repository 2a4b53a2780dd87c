/* Runs a plan: takes its steps in order. */
#include "clock.h"
#include "runner.h"
#include "threads.h"

struct run {
    const struct run_options* options;
    struct failure* failure;
    struct team team;
    char* scratch;
    size_t scratch_bytes;
};

/* The memory in which one plan finds its tensors. */
struct frame {
    char* arena;
    const uintptr_t* buffers;
};

static inline char* resolve(const struct operand* operand, struct frame frame) {
    if (operand->base == BASE_CONSTANT) return (char*)operand->constant;
    if (operand->base == BASE_ARENA) return frame.arena + operand->offset;
    return (char*)frame.buffers[operand->base - BASE_CALLER] + operand->offset;
}

static enum outcome run_kernel(const struct step* step, struct frame frame, struct run* run) {
    struct complaint complaint = {0};
    struct job job = {
        .kernel = step->kernel,
        .call = {.parameters = step->parameters,
                 .input = resolve(&step->input, frame),
                 .second = resolve(&step->second, frame),
                 .third = resolve(&step->third, frame),
                 .weights = resolve(&step->weights, frame),
                 .bias = resolve(&step->bias, frame),
                 .output = resolve(&step->output, frame),
                 .second_output = resolve(&step->second_output, frame),
                 .complaint = &complaint},
        .first_task = 0,
        .tasks = 0,
        .threads = step->threads > 1 ? min_int(threads_available(&run->team), step->threads) : 1,
        .pieces = step->pieces,
        .scratch = run->scratch,
        .scratch_bytes = run->scratch_bytes,
    };
    const uint64_t deadline_ns = run->options->deadline_ns;
    for (; job.first_task < step->tasks; job.first_task += job.tasks) {
        if (deadline_ns && monotonic_ns() >= deadline_ns) return OUTCOME_MISSED_DEADLINE;
        job.tasks = min_int(deadline_ns ? step->slice : step->tasks, step->tasks - job.first_task);
        if (job.threads > 1)
            threads_share(&job);
        else
            job.kernel(&job.call, job.first_task, job.first_task + job.tasks, job.scratch);
        if (complaint.made) {
            run->failure->value = complaint.value;
            return OUTCOME_STEP_FAILED;
        }
    }
    return OUTCOME_DONE;
}

static enum outcome run_steps(const struct plan* plan, struct frame frame, struct run* run,
                              uint64_t* step_ns) {
    for (int index = 0; index < plan->step_count; index++) {
        const struct step* step = &plan->steps[index];
        const uint64_t start = step_ns ? monotonic_ns() : 0;
        const enum outcome outcome = run_kernel(step, frame, run);
        if (outcome != OUTCOME_DONE) {
            struct failure* failure = run->failure;
            if (outcome == OUTCOME_STEP_FAILED) failure->messages[failure->count++] = step->message;
            return outcome;
        }
        if (step_ns) step_ns[index] = monotonic_ns() - start;
    }
    return OUTCOME_DONE;
}

enum outcome run_plan(const struct plan* plan, char* arena, const uintptr_t* buffers,
                      const struct run_options* options, struct failure* failure) {
    struct run run = {.options = options,
                      .failure = failure,
                      .team = {.wanted = 1},
                      .scratch = arena + plan->tensor_bytes,
                      .scratch_bytes = plan->scratch_bytes};
    failure->count = 0;
    if (!plan->brief) run.team = threads_begin_run(plan->threads, plan->thread_limit);
    const enum outcome outcome =
        run_steps(plan, (struct frame){arena, buffers}, &run, options->step_ns);
    if (!plan->brief) threads_end_run(&run.team);
    return outcome;
}
