/* nnapi-opencl in a C program, whose Python the library starts and never stops. */
#include <signal.h>
#include <sys/wait.h>

#include "host.h"

static const char* const DEVICE = "nnapi-opencl";

static void* keep_computing(void* compilation) {
    const float terms[LENGTH] = {0};
    float sum[LENGTH];
    ANeuralNetworksExecution* execution = bind_sum(compilation, terms, terms, sum);
    while (ANeuralNetworksExecution_compute(execution) == ANEURALNETWORKS_NO_ERROR) {
    }
    return NULL;
}

static void keeps_default_handlers(void) {
    check_sum(compile_sum(DEVICE), 1);
    for (int number = 1; number <= SIGSYS; number++) {
        struct sigaction action;
        CHECK(sigaction(number, NULL, &action) == 0);
        CHECK(action.sa_handler == SIG_DFL || action.sa_handler == SIG_IGN);
    }
}

static void exits_while_computing(void) {
    spawn(keep_computing, compile_sum(DEVICE));
    sleep_milliseconds(100);
}

static void* compile_in_background(void* model) {
    const ANeuralNetworksDevice* device = find_device(DEVICE);
    ANeuralNetworksCompilation* compilation;
    OK(ANeuralNetworksCompilation_createForDevices(model, &device, 1, &compilation));
    const int code = ANeuralNetworksCompilation_finish(compilation);
    CHECK(code == ANEURALNETWORKS_NO_ERROR || code == ANEURALNETWORKS_DEAD_OBJECT);
    return NULL;
}

/* The driver's own exit handlers have run by now, so it must not be asked to compile. */
static void compile_too_late(void) {
    const ANeuralNetworksDevice* device = find_device(DEVICE);
    ANeuralNetworksCompilation* compilation;
    OK(ANeuralNetworksCompilation_createForDevices(build_sum(), &device, 1, &compilation));
    CHECK(ANeuralNetworksCompilation_finish(compilation) == ANEURALNETWORKS_DEAD_OBJECT);
    check_new_sum(0);
}

static void exits_while_compiling(void) {
    setenv("POCL_KERNEL_CACHE", "0", 1);
    atexit(compile_too_late);
    find_device(DEVICE);
    spawn(compile_in_background, build_sum());
    sleep_milliseconds(300);
}

static void forks_while_computing(void) {
    ANeuralNetworksCompilation* compilation = compile_sum(DEVICE);
    const float terms[LENGTH] = {0};
    float sum[LENGTH];
    ANeuralNetworksExecution* execution = bind_sum(compilation, terms, terms, sum);
    spawn(keep_computing, compilation);
    for (int i = 0; i < 5; i++) {
        const pid_t child = fork();
        if (child == 0) {
            alarm(60);
            CHECK(ANeuralNetworksExecution_compute(execution) ==
                  ANEURALNETWORKS_UNAVAILABLE_DEVICE);
            ANeuralNetworksExecution_free(execution);
            ANeuralNetworksCompilation_free(compilation);
            check_new_sum(i);
            exit(0);
        }
        int status;
        CHECK(waitpid(child, &status, 0) == child && status == 0);
        check_sum(compilation, i);
    }
}

const struct scenario scenarios[] = {
    {"keeps_default_handlers", keeps_default_handlers},
    {"exits_while_computing", exits_while_computing},
    {"exits_while_compiling", exits_while_compiling},
    {"forks_while_computing", forks_while_computing},
    {0},
};
