/* The state of the host's process is the same after the library has been used. */
#include <fcntl.h>
#include <fenv.h>
#include <glob.h>
#include <locale.h>
#include <math.h>
#include <sched.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/time.h>
#ifdef __x86_64__
#include <xmmintrin.h>
#endif

#include "host.h"

static volatile sig_atomic_t signals_seen;

static void use_both_devices(void) {
    check_new_sum(0);
    check_new_sum(1);
    check_new_product();
}

static void count_signal(int signal) {
    (void)signal;
    signals_seen++;
}

static void signal_handlers(void) {
    struct sigaction before[NSIG] = {0};
    sigset_t mask_before, mask_after;
    signal(SIGTERM, count_signal);
    for (int number = 1; number < NSIG; number++) {
        sigaction(number, NULL, &before[number]);
    }
    pthread_sigmask(SIG_SETMASK, NULL, &mask_before);

    use_both_devices();

    pthread_sigmask(SIG_SETMASK, NULL, &mask_after);
    for (int number = 1; number < NSIG; number++) {
        struct sigaction after = {0};
        sigaction(number, NULL, &after);
        CHECK(after.sa_handler == before[number].sa_handler);
        CHECK(sigismember(&mask_after, number) == sigismember(&mask_before, number));
    }
}

/* Must die of the signal. */
static void ctrl_c(void) {
    signal(SIGINT, SIG_DFL);
    use_both_devices();
    raise(SIGINT);
}

/* If a thread of the library's took the signal, it would kill the process. */
static void signals_reach_the_host(void) {
    use_both_devices();
    sigset_t wanted;
    int received;
    sigemptyset(&wanted);
    sigaddset(&wanted, SIGUSR1);
    pthread_sigmask(SIG_BLOCK, &wanted, NULL);
    kill(getpid(), SIGUSR1);
    sleep_milliseconds(50);
    CHECK(sigwait(&wanted, &received) == 0 && received == SIGUSR1);
}

/* Without SA_RESTART, so that every system call that can be interrupted is. */
static void a_storm_of_signals(void) {
    const struct timeval interval = {.tv_usec = 500};
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = count_signal}, NULL);
    setitimer(ITIMER_REAL, &(struct itimerval){interval, interval}, NULL);
    for (int seed = 0; seed < 50; seed++) {
        check_new_sum(seed);
    }
    CHECK(signals_seen > 0);
}

static void locale_and_environment(void) {
    size_t count = 0;
    while (environ[count]) {
        count++;
    }
    char** variables = memcpy(calloc(count + 1, sizeof(char*)), environ, count * sizeof(char*));
    cpu_set_t cpus_before, cpus_after;
    sched_getaffinity(0, sizeof cpus_before, &cpus_before);

    use_both_devices();

    CHECK(strcmp(setlocale(LC_ALL, NULL), "C") == 0);
    CHECK(memcmp(variables, environ, (count + 1) * sizeof(char*)) == 0);
    sched_getaffinity(0, sizeof cpus_after, &cpus_after);
    CHECK(CPU_EQUAL(&cpus_before, &cpus_after));
    free(variables);
}

static void starts_no_threads(void) {
    CHECK(ANeuralNetworks_getRuntimeFeatureLevel() == ANEURALNETWORKS_FEATURE_LEVEL_8);
    glob_t threads;
    CHECK(glob("/proc/self/task/*", 0, NULL, &threads) == 0 && threads.gl_pathc == 1);
    globfree(&threads);
}

static void own_locale(void) {
    CHECK(setlocale(LC_ALL, ""));
    char* chosen = strdup(setlocale(LC_ALL, NULL));
    use_both_devices();
    CHECK(strcmp(setlocale(LC_ALL, NULL), chosen) == 0);
    free(chosen);
}

static void check_default_arithmetic(const char* device) {
    const float a[LENGTH] = {1, 3e38f, INFINITY, 0x1p-140f};
    const float b[LENGTH] = {0x1p-30f, 3e38f, 1, 0x1p-140f};
    const float expected[LENGTH] = {1, INFINITY, INFINITY, 0x1p-139f};
    float sum[LENGTH];
    OK(ANeuralNetworksExecution_compute(bind_sum(compile_sum(device), a, b, sum)));
    /* The fast device may flush subnormal numbers by its own choice. */
    CHECK(memcmp(sum, expected, (device ? LENGTH : LENGTH - 1) * sizeof *sum) == 0);
}

static void floating_point_modes(void) {
    const int traps = FE_INVALID | FE_OVERFLOW;
    fesetround(FE_UPWARD);
    feraiseexcept(FE_DIVBYZERO);
    const bool can_trap = feenableexcept(traps) != -1;
#ifdef __x86_64__
    _MM_SET_FLUSH_ZERO_MODE(_MM_FLUSH_ZERO_ON);
    const unsigned mxcsr = _mm_getcsr();
#endif

    check_default_arithmetic("nnapi-reference");
    check_default_arithmetic(NULL);

    CHECK(fegetround() == FE_UPWARD);
    CHECK(fetestexcept(FE_ALL_EXCEPT) == FE_DIVBYZERO);
    CHECK(!can_trap || fegetexcept() == traps);
#ifdef __x86_64__
    CHECK(_mm_getcsr() == mxcsr);
#endif
}

static void floating_point_flags(void) {
    feclearexcept(FE_ALL_EXCEPT);
    check_default_arithmetic("nnapi-reference");
    check_default_arithmetic(NULL);
    CHECK(fetestexcept(FE_ALL_EXCEPT) == 0);
}

/* Copies a line of stdin to stdout, with calls in between, one of which fails. */
static void standard_streams(void) {
    char line[32];
    printf("before ");
    use_both_devices();
    CHECK(ANeuralNetworksModel_finish(NULL) == ANEURALNETWORKS_UNEXPECTED_NULL);
    CHECK(write(STDOUT_FILENO, "unflushed: ", 11) == 11);
    CHECK(fgets(line, sizeof line, stdin));
    printf("%s", line);
}

static void closed_streams(void) {
    for (int descriptor = 0; descriptor <= STDERR_FILENO; descriptor++) {
        close(descriptor);
    }
    use_both_devices();
    CHECK(ANeuralNetworksModel_finish(NULL) == ANEURALNETWORKS_UNEXPECTED_NULL);
}

static void stderr_without_a_reader(void) {
    int ends[2];
    signal(SIGPIPE, SIG_DFL);
    CHECK(pipe(ends) == 0 && close(ends[0]) == 0 && dup2(ends[1], STDERR_FILENO) >= 0);
    CHECK(ANeuralNetworksModel_finish(NULL) != ANEURALNETWORKS_NO_ERROR);
}

/* A descriptor of the library's that took the place of stderr would receive its messages. */
static void stderr_stays_closed(void) {
    const int file = memfd_create("weights", 0);
    const float terms[LENGTH] = {0};
    float sum[LENGTH];
    ANeuralNetworksExecution* execution = bind_sum(compile_sum(NULL), terms, terms, sum);
    ANeuralNetworksMemory* memory;
    ANeuralNetworksEvent *fence, *done;
    int descriptor;
    CHECK(ftruncate(file, 64) == 0 && close(STDERR_FILENO) == 0);
    OK(ANeuralNetworksMemory_createFromFd(64, PROT_READ | PROT_WRITE, file, 0, &memory));
    OK(ANeuralNetworksEvent_createFromSyncFenceFd(file, &fence));
    OK(ANeuralNetworksExecution_startComputeWithDependencies(execution, NULL, 0, 0, &done));
    OK(ANeuralNetworksEvent_getSyncFenceFd(done, &descriptor));
    OK(ANeuralNetworksEvent_wait(done));
    CHECK(fcntl(STDERR_FILENO, F_GETFD) == -1);
}

const struct scenario scenarios[] = {
    {"use_both_devices", use_both_devices},
    {"signal_handlers", signal_handlers},
    {"ctrl_c", ctrl_c},
    {"signals_reach_the_host", signals_reach_the_host},
    {"a_storm_of_signals", a_storm_of_signals},
    {"locale_and_environment", locale_and_environment},
    {"starts_no_threads", starts_no_threads},
    {"own_locale", own_locale},
    {"floating_point_modes", floating_point_modes},
    {"floating_point_flags", floating_point_flags},
    {"standard_streams", standard_streams},
    {"closed_streams", closed_streams},
    {"stderr_without_a_reader", stderr_without_a_reader},
    {"stderr_stays_closed", stderr_stays_closed},
    {0},
};
