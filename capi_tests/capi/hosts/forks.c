#include <stdatomic.h>
#include <sys/wait.h>

#include "host.h"

static const uint64_t SECOND = 1000000000;

static ANeuralNetworksCompilation* inherited;
static ANeuralNetworksEvent* pending;
static atomic_bool stop;

static void in_child(void (*work)(void)) {
    const pid_t child = fork();
    CHECK(child >= 0);
    if (child == 0) {
        alarm(60);
        work();
        exit(0);
    }
    int status;
    CHECK(waitpid(child, &status, 0) == child);
    CHECK(WIFEXITED(status) && WEXITSTATUS(status) == 0);
}

static void* compute_once(void* unused) {
    check_new_sum(1);
    return unused;
}

static void go_on_computing(void) {
    if (inherited) check_sum(inherited, 5);
    check_new_product();
    pthread_join(spawn(compute_once, NULL), NULL);
}

static void before_first_call(void) {
    in_child(go_on_computing);
    go_on_computing();
}

static void during_first_call(void) {
    const pthread_t starter = spawn(compute_once, NULL);
    sleep_milliseconds(20);
    in_child(go_on_computing);
    pthread_join(starter, NULL);
}

static void fork_again(void) {
    go_on_computing();
    in_child(go_on_computing);
}

static void when_idle(void) {
    inherited = compile_sum(NULL);
    go_on_computing();
    in_child(fork_again);
    go_on_computing();
}

static void* fork_a_few_times(void* unused) {
    for (int i = 0; i < 8; i++) {
        in_child(go_on_computing);
    }
    return unused;
}

static void* keep_busy(void* unused) {
    for (int seed = 0; !stop; seed++) {
        check_sum(inherited, seed);
        check_new_sum(seed);
        check_new_product();
    }
    return unused;
}

/* Two threads fork, one of which has never called the library. */
static void while_others_compute(void) {
    inherited = compile_sum(NULL);
    const pthread_t busy[] = {spawn(keep_busy, NULL), spawn(keep_busy, NULL),
                              spawn(keep_busy, NULL)};
    const pthread_t forker = spawn(fork_a_few_times, NULL);
    fork_a_few_times(NULL);
    pthread_join(forker, NULL);
    stop = true;
    for (size_t i = 0; i < sizeof busy / sizeof *busy; i++) {
        pthread_join(busy[i], NULL);
    }
}

static void* wait_for_pending(void* unused) {
    OK(ANeuralNetworksEvent_wait(pending));
    return unused;
}

/* Work that the parent started is not the child's to finish, but waiting for it must end. */
static void give_up_pending(void) {
    CHECK(ANeuralNetworksEvent_wait(pending) != ANEURALNETWORKS_NO_ERROR);
    ANeuralNetworksEvent_free(pending);
    go_on_computing();
}

static void while_another_waits(void) {
    int trigger;
    float a[LENGTH] = {1}, sum[LENGTH] = {0};
    ANeuralNetworksExecution* execution = bind_sum(compile_sum(NULL), a, a, sum);
    const ANeuralNetworksEvent* fence = create_fence(&trigger);
    OK(ANeuralNetworksExecution_startComputeWithDependencies(execution, &fence, 1, 0, &pending));
    const pthread_t waiter = spawn(wait_for_pending, NULL);
    sleep_milliseconds(50);
    in_child(give_up_pending);

    CHECK(write(trigger, "", 1) == 1);
    pthread_join(waiter, NULL);
    CHECK(sum[0] == 2);
}

static void during_long_work(void) {
    OK(ANeuralNetworksExecution_startCompute(bind_endless_loop(15 * SECOND), &pending));
    sleep_milliseconds(50);
    const double start = seconds();
    in_child(give_up_pending);
    CHECK(seconds() - start < 12); /* so the fork did not wait for the loop */
    _exit(0);
}

const struct scenario scenarios[] = {
    {"before_first_call", before_first_call},
    {"during_first_call", during_first_call},
    {"when_idle", when_idle},
    {"while_others_compute", while_others_compute},
    {"while_another_waits", while_another_waits},
    {"during_long_work", during_long_work},
    {0},
};
