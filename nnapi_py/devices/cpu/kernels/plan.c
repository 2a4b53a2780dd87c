/* Runs a plan: takes its steps in order. */
#include <string.h>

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
                              uint64_t* step_ns);

static enum outcome run_branch(const struct step* step, struct frame frame, struct run* run) {
    const struct branch* branch = step->parameters;
    uintptr_t* buffers = (uintptr_t*)resolve(&step->second, frame);
    for (int index = 0; index < branch->buffers; index++)
        buffers[index] = (uintptr_t)resolve(&step->others[index], frame);
    const struct frame inner = {resolve(&step->third, frame), buffers};
    const bool condition = *resolve(&step->input, frame);
    return run_steps(condition ? branch->then_plan : branch->else_plan, inner, run, NULL);
}

/* A loop of no rounds hands on its inputs, in which true may be any byte but 0. */
static void copy_result(char* result, const char* value, const struct carried* carried) {
    if (result == value) return;
    memcpy(result, value, carried->bytes);
    for (size_t at = 0; carried->is_boolean && at < carried->bytes; at++)
        result[at] = result[at] != 0;
}

static enum outcome run_loop(const struct step* step, struct frame frame, struct run* run) {
    const struct loop* loop = step->parameters;
    const struct operand* results = step->others + loop->inputs;
    uintptr_t *inputs = (uintptr_t*)resolve(&step->second, frame), *outputs = inputs + loop->inputs;
    for (int index = 0; index < loop->inputs; index++)
        inputs[index] = (uintptr_t)resolve(&step->others[index], frame);
    const struct frame inner = {resolve(&step->third, frame), inputs};
    char* verdict = resolve(&step->input, frame);
    const uint64_t start = monotonic_ns();
    int until_look = 1;
    for (bool to_spares = false;; to_spares = !to_spares) {
        outputs[0] = (uintptr_t)verdict;
        enum outcome outcome = run_steps(loop->condition, inner, run, NULL);
        if (outcome != OUTCOME_DONE) return outcome;
        if (!*verdict) break;
        if (HAS_CLOCK && --until_look == 0) {
            if (monotonic_ns() - start >= run->options->loop_timeout_ns)
                return OUTCOME_LOOP_TIMEOUT;
            until_look = loop->rounds_per_look;
        }
        const struct operand* targets = to_spares ? results + loop->outputs : results;
        for (int index = 0; index < loop->outputs; index++)
            outputs[index] = (uintptr_t)resolve(&targets[index], frame);
        outcome = run_steps(loop->body, inner, run, NULL);
        if (outcome != OUTCOME_DONE) return outcome;
        for (int index = 0; index < loop->outputs; index++)
            inputs[index] = outputs[index];
    }
    for (int index = 0; index < loop->outputs; index++)
        copy_result(resolve(&results[index], frame), (char*)inputs[index], &loop->carried[index]);
    return OUTCOME_DONE;
}

static void note_failure(struct failure* failure, const struct step* step, enum outcome outcome) {
    const bool concerned = step->action != ACTION_KERNEL || outcome == OUTCOME_STEP_FAILED;
    if (concerned && failure->count < MAX_MESSAGES)
        failure->messages[failure->count++] = step->message;
}

static enum outcome run_steps(const struct plan* plan, struct frame frame, struct run* run,
                              uint64_t* step_ns) {
    for (int index = 0; index < plan->step_count; index++) {
        const struct step* step = &plan->steps[index];
        const uint64_t start = step_ns ? monotonic_ns() : 0;
        const enum outcome outcome = step->action == ACTION_KERNEL ? run_kernel(step, frame, run)
                                     : step->action == ACTION_IF   ? run_branch(step, frame, run)
                                                                   : run_loop(step, frame, run);
        if (outcome != OUTCOME_DONE) {
            note_failure(run->failure, step, outcome);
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
    failure->value = failure->count = 0;
    if (!plan->brief) run.team = threads_begin_run(plan->threads, plan->thread_limit);
    const enum outcome outcome =
        run_steps(plan, (struct frame){arena, buffers}, &run, options->step_ns);
    if (!plan->brief) threads_end_run(&run.team);
    return outcome;
}
