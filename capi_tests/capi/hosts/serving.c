/* A reusable execution on nnapi-cpu is computed again without Python, and by the same rules. */
#include <dlfcn.h>
#include <fenv.h>
#include <nnapi_py.h>
#include <semaphore.h>
#include <signal.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>

#include "host.h"

#define REFUSED(call, code, words) \
    CHECK((call) == ANEURALNETWORKS_##code && strstr(nnapi_py_last_error(), words))

enum { BYTES = LENGTH * sizeof(float), PATIENCE_SECONDS = 60 };

static ANeuralNetworksCompilation* compilation;
static ANeuralNetworksExecution* execution;
static ANeuralNetworksBurst* burst;
static float *input, output[LENGTH];
static sem_t arrived, may_go_on;

/* output = reverse(input + input), which takes two steps. */
static ANeuralNetworksCompilation* compile_mirror(void) {
    const uint32_t length = LENGTH, one = 1;
    const int32_t zero = 0;
    const ANeuralNetworksOperandType vector = {ANEURALNETWORKS_TENSOR_FLOAT32, 1, &length, 0, 0};
    const ANeuralNetworksOperandType activation = {.type = ANEURALNETWORKS_INT32};
    const ANeuralNetworksOperandType axis = {ANEURALNETWORKS_TENSOR_INT32, 1, &one, 0, 0};
    const ANeuralNetworksOperandType* types[] = {&vector, &vector, &vector, &activation, &axis};
    const uint32_t first = 0, sum = 1, last = 2, terms[] = {0, 0, 3}, reversed[] = {1, 4};
    const ANeuralNetworksDevice* device = find_device("nnapi-cpu");
    ANeuralNetworksModel* model;
    ANeuralNetworksCompilation* compiled;
    OK(ANeuralNetworksModel_create(&model));
    for (int i = 0; i < 5; i++) {
        OK(ANeuralNetworksModel_addOperand(model, types[i]));
    }
    OK(ANeuralNetworksModel_setOperandValue(model, 3, &zero, sizeof zero));
    OK(ANeuralNetworksModel_setOperandValue(model, 4, &zero, sizeof zero));
    OK(ANeuralNetworksModel_addOperation(model, ANEURALNETWORKS_ADD, 3, terms, 1, &sum));
    OK(ANeuralNetworksModel_addOperation(model, ANEURALNETWORKS_REVERSE, 2, reversed, 1, &last));
    OK(ANeuralNetworksModel_identifyInputsAndOutputs(model, 1, &first, 1, &last));
    OK(ANeuralNetworksModel_finish(model));
    OK(ANeuralNetworksCompilation_createForDevices(model, &device, 1, &compiled));
    OK(ANeuralNetworksCompilation_finish(compiled));
    ANeuralNetworksModel_free(model);
    return compiled;
}

/* A NULL buffer is left unset. */
static ANeuralNetworksExecution* bind_mirror(const float* from, float* to) {
    ANeuralNetworksExecution* bound;
    OK(ANeuralNetworksExecution_create(compilation, &bound));
    OK(ANeuralNetworksExecution_setReusable(bound, true));
    if (from) OK(ANeuralNetworksExecution_setInput(bound, 0, NULL, from, BYTES));
    if (to) OK(ANeuralNetworksExecution_setOutput(bound, 0, NULL, to, BYTES));
    return bound;
}

static void set_up(void) {
    alarm(PATIENCE_SECONDS);
    sem_init(&arrived, 0, 0);
    sem_init(&may_go_on, 0, 0);
    input = mmap(NULL, BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    compilation = compile_mirror();
    execution = bind_mirror(input, output);
    OK(ANeuralNetworksBurst_create(compilation, &burst));
}

static void check_compute(float value) {
    input[0] = value;
    OK(ANeuralNetworksExecution_compute(execution));
    CHECK(output[LENGTH - 1] == 2 * value);
}

static void stand_still(void) {
    sem_post(&arrived);
    while (sem_wait(&may_go_on) != 0) {
    }
}

static void* hold_the_gil(void* unused) {
    int (*take)(void) = dlsym(RTLD_DEFAULT, "PyGILState_Ensure");
    void (*release)(int) = dlsym(RTLD_DEFAULT, "PyGILState_Release");
    const int state = take();
    stand_still();
    release(state);
    return unused;
}

/* Until `resume`, a call that enters Python hangs. */
static pthread_t stop_python(void) {
    const pthread_t holder = spawn(hold_the_gil, NULL);
    sem_wait(&arrived);
    return holder;
}

static void on_fault(int signal) {
    (void)signal;
    stand_still();
    mprotect(input, BYTES, PROT_READ | PROT_WRITE);
}

/* Starts a compute on another thread, which stands still at its first read until `resume`. */
static pthread_t stop_in_run(void* (*compute)(void*)) {
    signal(SIGSEGV, on_fault);
    mprotect(input, BYTES, PROT_NONE);
    const pthread_t runner = spawn(compute, NULL);
    sem_wait(&arrived);
    return runner;
}

static void resume(pthread_t thread) {
    sem_post(&may_go_on);
    pthread_join(thread, NULL);
}

static void* compute_in_burst(void* unused) {
    OK(ANeuralNetworksExecution_burstCompute(execution, burst));
    return unused;
}

static void without_python(void) {
    set_up();
    check_compute(1);
    pthread_t holder = stop_python();
    check_compute(2);
    input[0] = 3;
    compute_in_burst(NULL);
    CHECK(output[LENGTH - 1] == 6);
    resume(holder);

    ANeuralNetworksEvent* event;
    OK(ANeuralNetworksExecution_startCompute(execution, &event));
    REFUSED(ANeuralNetworksExecution_compute(execution), BAD_STATE, "still running");
    ANeuralNetworksEvent_free(event);
    compute_in_burst(NULL);
    holder = stop_python();
    compute_in_burst(NULL);
    resume(holder);
}

static void many_executions(void) {
    enum { COUNT = 3000 };
    static ANeuralNetworksExecution* all[COUNT];
    static float states[COUNT][LENGTH];
    set_up();
    for (int i = 0; i < COUNT; i++) {
        states[i][0] = i;
        all[i] = bind_mirror(states[i], states[i]); /* in place */
        OK(ANeuralNetworksExecution_compute(all[i]));
        if (i % 3 == 0) ANeuralNetworksExecution_free(all[i]);
    }
    const pthread_t holder = stop_python();
    for (int i = 0; i < COUNT; i++) {
        if (i % 3 == 0) continue;
        OK(ANeuralNetworksExecution_compute(all[i]));
        CHECK(states[i][0] == 4 * i && states[i][LENGTH - 1] == 0);
    }
    resume(holder);
}

static void wrong_handles(void) {
    set_up();
    check_compute(1);
    ANeuralNetworksBurst* foreign;
    OK(ANeuralNetworksBurst_create(compile_mirror(), &foreign));
    REFUSED(ANeuralNetworksExecution_burstCompute(execution, foreign), BAD_DATA, "different");
    REFUSED(ANeuralNetworksExecution_burstCompute(execution, NULL), UNEXPECTED_NULL, "burst");
    ANeuralNetworksExecution* other = bind_mirror(input, output);
    OK(ANeuralNetworksExecution_compute(other));
    REFUSED(ANeuralNetworksExecution_burstCompute(execution, (void*)other), BAD_DATA, "not an");
    REFUSED(ANeuralNetworksExecution_compute((void*)burst), BAD_DATA, "not an");
    REFUSED(ANeuralNetworksExecution_compute((void*)((char*)other + 2)), BAD_DATA, "not a handle");
    ANeuralNetworksBurst_free(burst);
    REFUSED(ANeuralNetworksExecution_burstCompute(execution, burst), BAD_DATA, "was freed");
    check_compute(2);
    ANeuralNetworksExecution_free(execution);
    REFUSED(ANeuralNetworksExecution_compute(execution), BAD_DATA, "was freed");
    REFUSED(ANeuralNetworksExecution_compute(NULL), UNEXPECTED_NULL, "execution");

    other = bind_mirror(input, output);
    OK(ANeuralNetworksExecution_setReusable(other, false));
    OK(ANeuralNetworksExecution_compute(other));
    REFUSED(ANeuralNetworksExecution_compute(other), BAD_STATE, "once already");
}

static void calls_during_a_run(void) {
    set_up();
    check_compute(1);
    const float zeros[LENGTH] = {0};
    float elsewhere[LENGTH];
    ANeuralNetworksExecution* other = bind_mirror(zeros, elsewhere);
    OK(ANeuralNetworksExecution_compute(other));
    ANeuralNetworksEvent* event;
    uint32_t rank;

    const pthread_t runner = stop_in_run(compute_in_burst);
    REFUSED(ANeuralNetworksExecution_compute(execution), BAD_STATE, "still running");
    REFUSED(ANeuralNetworksExecution_startCompute(execution, &event), BAD_STATE, "still running");
    REFUSED(ANeuralNetworksExecution_getOutputOperandRank(execution, 0, &rank), BAD_STATE,
            "is running");
    REFUSED(ANeuralNetworksExecution_setReusable(execution, false), BAD_STATE, "is running");
    REFUSED(ANeuralNetworksExecution_burstCompute(other, burst), BAD_STATE, "one at a time");
    resume(runner);

    OK(ANeuralNetworksExecution_getOutputOperandRank(execution, 0, &rank));
    OK(ANeuralNetworksExecution_burstCompute(other, burst));
    check_compute(2);
}

static bool is_mapped(const char* name) {
    char line[512];
    bool found = false;
    FILE* maps = fopen("/proc/self/maps", "r");
    while (fgets(line, sizeof line, maps)) {
        found |= strstr(line, name) != NULL;
    }
    fclose(maps);
    return found;
}

static void free_during_a_run(void) {
    set_up();
    const int file = memfd_create("served-output", 0);
    ANeuralNetworksMemory* memory;
    CHECK(ftruncate(file, BYTES) == 0);
    OK(ANeuralNetworksMemory_createFromFd(BYTES, PROT_READ | PROT_WRITE, file, 0, &memory));
    execution = bind_mirror(input, NULL);
    OK(ANeuralNetworksExecution_setOutputFromMemory(execution, 0, NULL, memory, 0, BYTES));
    compute_in_burst(NULL);
    input[0] = 4;

    const pthread_t runner = stop_in_run(compute_in_burst);
    ANeuralNetworksExecution_free(execution);
    ANeuralNetworksBurst_free(burst);
    ANeuralNetworksMemory_free(memory);
    ANeuralNetworksCompilation_free(compilation);
    resume(runner);

    CHECK(pread(file, output, BYTES, 0) == BYTES && output[LENGTH - 1] == 8);
    CHECK(!is_mapped("served-output"));
    REFUSED(ANeuralNetworksExecution_compute(execution), BAD_DATA, "was freed");
}

static void durations(void) {
    set_up();
    OK(ANeuralNetworksExecution_setMeasureTiming(execution, true));
    OK(ANeuralNetworksExecution_setTimeout(execution, UINT64_MAX));
    check_compute(1);
    const pthread_t holder = stop_python();
    check_compute(2);
    resume(holder);

    const pthread_t runner = stop_in_run(compute_in_burst);
    sleep_milliseconds(100);
    resume(runner);
    uint64_t hardware, driver;
    OK(ANeuralNetworksExecution_getDuration(execution, ANEURALNETWORKS_DURATION_ON_HARDWARE,
                                            &hardware));
    OK(ANeuralNetworksExecution_getDuration(execution, ANEURALNETWORKS_DURATION_IN_DRIVER,
                                            &driver));
    CHECK(100e6 <= hardware && hardware <= driver && driver < PATIENCE_SECONDS * 1e9);
}

static void* miss_the_deadline(void* unused) {
    REFUSED(ANeuralNetworksExecution_compute(execution), MISSED_DEADLINE_TRANSIENT,
            "Execution_compute: the timeout ran out");
    return unused;
}

/* A run that misses its deadline leaves the memory that it writes without a value. */
static void timeouts_and_memories(void) {
    set_up();
    ANeuralNetworksMemoryDesc* description;
    ANeuralNetworksMemory* memory;
    OK(ANeuralNetworksMemoryDesc_create(&description));
    OK(ANeuralNetworksMemoryDesc_addInputRole(description, compilation, 0, 1));
    OK(ANeuralNetworksMemoryDesc_addOutputRole(description, compilation, 0, 1));
    OK(ANeuralNetworksMemoryDesc_finish(description));
    OK(ANeuralNetworksMemory_createFromDesc(description, &memory));
    ANeuralNetworksExecution* reader = bind_mirror(NULL, output);
    OK(ANeuralNetworksExecution_setInputFromMemory(reader, 0, NULL, memory, 0, 0));
    execution = bind_mirror(input, NULL);
    OK(ANeuralNetworksExecution_setOutputFromMemory(execution, 0, NULL, memory, 0, 0));
    OK(ANeuralNetworksExecution_setTimeout(execution, 500000000));

    for (int round = 0; round < 2; round++) {
        OK(ANeuralNetworksExecution_compute(execution));
        OK(ANeuralNetworksExecution_compute(reader));
        const pthread_t holder = stop_python();
        input[0] = 5 + round;
        OK(ANeuralNetworksExecution_compute(execution));
        OK(ANeuralNetworksExecution_compute(reader));
        CHECK(output[0] == 4 * input[0]);
        resume(holder);
        if (round) break;

        const pthread_t runner = stop_in_run(miss_the_deadline);
        sleep_milliseconds(510);
        resume(runner);
        uint32_t rank;
        REFUSED(ANeuralNetworksExecution_getOutputOperandRank(execution, 0, &rank), BAD_STATE,
                "MISSED_DEADLINE_TRANSIENT");
        REFUSED(ANeuralNetworksExecution_compute(reader), OP_FAILED, "holds no value");
    }
}

/* For NNAPI_PY_FAIL, which names the third compute. */
static void forced_failure(void) {
    set_up();
    check_compute(1);
    check_compute(2);
    REFUSED(ANeuralNetworksExecution_compute(execution), OP_FAILED, "NNAPI_PY_FAIL");
    check_compute(3);
}

static void floating_point(void) {
    const float ones[LENGTH] = {1}, tiny[LENGTH] = {0x1p-30f};
    execution = bind_sum(compile_sum("nnapi-cpu"), ones, tiny, output);
    fesetround(FE_UPWARD);
    feclearexcept(FE_ALL_EXCEPT);
    for (int round = 0; round < 2; round++) {
        OK(ANeuralNetworksExecution_compute(execution));
        CHECK(output[0] == 1 && fegetround() == FE_UPWARD && !fetestexcept(FE_ALL_EXCEPT));
    }
}

static void* start_and_wait(void* product) {
    for (int round = 0; round < 50; round++) {
        ANeuralNetworksEvent* event;
        OK(ANeuralNetworksExecution_startCompute(product, &event));
        if (round % 10 == 0) sleep_milliseconds(round == 20 ? 210 : 1);
        OK(ANeuralNetworksEvent_wait(event));
        ANeuralNetworksEvent_free(event);
    }
    return NULL;
}

/* Workers and waiters race for the jobs, and workers come and go. */
static void asynchronous_work(void) {
    alarm(PATIENCE_SECONDS);
    const pthread_t other = spawn(start_and_wait, bind_product());
    start_and_wait(bind_product());
    pthread_join(other, NULL);
    pthread_exit(NULL); /* the process ends when its last worker does */
}

static void* compute_until_exit(void* unused) {
    int code;
    while ((code = ANeuralNetworksExecution_compute(execution)) == ANEURALNETWORKS_NO_ERROR) {
    }
    CHECK(code == ANEURALNETWORKS_DEAD_OBJECT);
    return unused;
}

/* No child finds the execution running, since a fork waits for the run. */
static void fork_and_exit(void) {
    set_up();
    check_compute(1);
    spawn(compute_until_exit, NULL);
    for (int i = 0; i < 10; i++) {
        sleep_milliseconds(1);
        const pid_t child = fork();
        if (child == 0) {
            check_compute(i);
            _exit(0);
        }
        int status;
        CHECK(waitpid(child, &status, 0) == child && status == 0);
    }
}

const struct scenario scenarios[] = {
    {"without_python", without_python},
    {"many_executions", many_executions},
    {"wrong_handles", wrong_handles},
    {"calls_during_a_run", calls_during_a_run},
    {"free_during_a_run", free_during_a_run},
    {"durations", durations},
    {"timeouts_and_memories", timeouts_and_memories},
    {"forced_failure", forced_failure},
    {"floating_point", floating_point},
    {"asynchronous_work", asynchronous_work},
    {"fork_and_exit", fork_and_exit},
    {0},
};
