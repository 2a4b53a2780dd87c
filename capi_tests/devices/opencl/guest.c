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
    {"forks_while_computing", forks_while_computing},
    {0},
};
