/* Every scenario must end with status 0, promptly. */
#include <dlfcn.h>

#include "host.h"

static const uint64_t SECOND = 1000000000;

static ANeuralNetworksCompilation* compilation;

/* Calls that arrive after the runtime has shut down are refused, and that is all. */
static void* call_for_ever(void* unused) {
    for (;;) {
        ANeuralNetworksModel* model = NULL;
        const int code = ANeuralNetworksModel_create(&model);
        CHECK(code == ANEURALNETWORKS_NO_ERROR || code == ANEURALNETWORKS_DEAD_OBJECT);
        ANeuralNetworksModel_free(model);
    }
    return unused;
}

static void during_first_call(void) {
    spawn(call_for_ever, NULL);
    sleep_milliseconds(40);
}

static void while_others_call(void) {
    check_new_sum(0);
    for (int i = 0; i < 4; i++) {
        spawn(call_for_ever, NULL);
    }
    sleep_milliseconds(50);
}

static void* compute(void* execution) {
    ANeuralNetworksExecution_compute(execution);
    return NULL;
}

static void during_short_work(void) {
    ANeuralNetworksEvent* event;
    OK(ANeuralNetworksExecution_startCompute(bind_endless_loop(SECOND / 5), &event));
    sleep_milliseconds(20);
}

static void during_long_work(void) {
    spawn(compute, bind_endless_loop(15 * SECOND));
    sleep_milliseconds(100);
    alarm(12); /* exit must not wait for the loop */
}

static void* wait_for(void* event) {
    ANeuralNetworksEvent_wait(event);
    abort();
}

static void while_another_waits(void) {
    int trigger;
    spawn(wait_for, create_fence(&trigger));
    sleep_milliseconds(50);
}

static void compute_and_free(void) {
    if (compilation) check_sum(compilation, 3);
    ANeuralNetworksCompilation_free(compilation);
    check_new_sum(1);
    puts("handler ran");
}

static void call_from_atexit(void) {
    atexit(compute_and_free);
    compilation = compile_sum(NULL);
}

static void first_call_from_atexit(void) {
    atexit(compute_and_free);
}

__attribute__((destructor)) static void destructor(void) {
    if (getenv("CALL_FROM_DESTRUCTOR")) compute_and_free();
}

static void call_from_destructor(void) {
    compilation = compile_sum(NULL);
    setenv("CALL_FROM_DESTRUCTOR", "1", 1);
}

static void after_finalizing_our_python(void) {
    check_new_sum(0);
    int (*finalize)(void) = dlsym(RTLD_DEFAULT, "Py_FinalizeEx");
    int (*take_gil)(void) = dlsym(RTLD_DEFAULT, "PyGILState_Ensure");
    take_gil();
    CHECK(finalize() == 0);
}

const struct scenario scenarios[] = {
    {"during_first_call", during_first_call},
    {"while_others_call", while_others_call},
    {"during_short_work", during_short_work},
    {"during_long_work", during_long_work},
    {"while_another_waits", while_another_waits},
    {"call_from_atexit", call_from_atexit},
    {"first_call_from_atexit", first_call_from_atexit},
    {"call_from_destructor", call_from_destructor},
    {"after_finalizing_our_python", after_finalizing_our_python},
    {0},
};
