#include <nnapi_py.h>
#include <stdint.h>
#include <string.h>

#include "host.h"

enum { THREADS = 16, ROUNDS = 10 };

static pthread_barrier_t start_line;
static ANeuralNetworksCompilation* shared;

static void run_together(void* (*body)(void*)) {
    pthread_t threads[THREADS];
    pthread_barrier_init(&start_line, NULL, THREADS);
    for (intptr_t i = 0; i < THREADS; i++) {
        threads[i] = spawn(body, (void*)i);
    }
    for (int i = 0; i < THREADS; i++) {
        pthread_join(threads[i], NULL);
    }
}

static void* build_own(void* number) {
    pthread_barrier_wait(&start_line);
    for (int round = 0; round < ROUNDS; round++) {
        check_new_sum((intptr_t)number * 100 + round);
    }
    check_new_product();
    return NULL;
}

static void race_on_first_call(void) {
    run_together(build_own);
    /* The thread that started Python is gone by now. */
    check_new_sum(0);
    run_together(build_own);
}

static void* use_shared(void* number) {
    pthread_barrier_wait(&start_line);
    for (int round = 0; round < 10 * ROUNDS; round++) {
        check_sum(shared, (intptr_t)number * 1000 + round);
    }
    return NULL;
}

static void share_a_compilation(void) {
    shared = compile_sum(NULL);
    run_together(use_shared);
}

static void* fail_in_own_way(void* number) {
    const bool odd = (intptr_t)number % 2;
    CHECK(strcmp(nnapi_py_last_error(), "") == 0);
    const int code = odd ? ANeuralNetworksModel_finish(NULL) : ANeuralNetworks_getDeviceCount(NULL);
    CHECK(code == ANEURALNETWORKS_UNEXPECTED_NULL);
    pthread_barrier_wait(&start_line);
    check_new_sum(0);
    CHECK(strstr(nnapi_py_last_error(), odd ? "Model_finish: " : "getDeviceCount: "));
    return NULL;
}

static void keep_errors_apart(void) {
    run_together(fail_in_own_way);
}

static void* compute_until_cancelled(void* unused) {
    for (;;) {
        check_new_sum(1);
        pthread_testcancel();
    }
    return unused;
}

static void cancel_callers(void) {
    for (int round = 0; round < ROUNDS; round++) {
        const pthread_t thread = spawn(compute_until_cancelled, NULL);
        sleep_milliseconds(5);
        pthread_cancel(thread);
        pthread_join(thread, NULL);
    }
    check_new_sum(0);
}

static void* compute_once(void* unused) {
    check_new_sum(0);
    check_new_sum(1);
    return unused;
}

static void start_on_a_small_stack(void) {
    pthread_t thread;
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    CHECK(pthread_attr_setstacksize(&attributes, 256 * 1024) == 0);
    CHECK(pthread_create(&thread, &attributes, compute_once, NULL) == 0);
    pthread_join(thread, NULL);
}

const struct scenario scenarios[] = {
    {"race_on_first_call", race_on_first_call},
    {"share_a_compilation", share_a_compilation},
    {"keep_errors_apart", keep_errors_apart},
    {"cancel_callers", cancel_callers},
    {"start_on_a_small_stack", start_on_a_small_stack},
    {0},
};
