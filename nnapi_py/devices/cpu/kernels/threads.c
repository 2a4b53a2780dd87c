/* The worker threads.
 *
 * A job's tasks are dealt out as one contiguous share per thread, so that a thread meets the same
 * part of the image in one layer after another. A share is claimed in a few pieces, and a thread
 * that has finished its own takes pieces from the others. The leader therefore never waits for a
 * worker that is asleep, has ended or has lost its CPU, only for pieces that have been started.
 */
#define _GNU_SOURCE
#include "threads.h"

#include <linux/futex.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "clock.h"

enum {
    MAX_THREADS = 64,
    SPINS_PER_YIELD = 256,
    PATIENCE_NS = 200000, /* a worker that finds nothing to do for this long goes to sleep */
    SLEEP_SECONDS = 1,    /* and then ends, so that it cannot outlive the host's own threads */
};

struct share {
    _Alignas(128) atomic_int unclaimed; /* pieces */
    atomic_int asleep;                  /* its worker's futex */
};

static struct {
    _Alignas(128) struct job job;        /* the leader's */
    _Alignas(128) atomic_int unfinished; /* pieces */
    _Alignas(128) atomic_int runs;
    atomic_bool led;
    atomic_bool staffed[MAX_THREADS]; /* whether each share has a worker */
    struct share shares[MAX_THREADS];
} pool;

static void spin(unsigned turn) {
    if (turn % SPINS_PER_YIELD == 0) sched_yield();
#if defined(__x86_64__)
    __builtin_ia32_pause();
#elif defined(__aarch64__)
    __asm__ volatile("yield");
#endif
}

/* Returns the number of pieces that were unclaimed, so 0 if it got none. */
static int claim_piece(struct share* share) {
    int left = atomic_load(&share->unclaimed);
    while (left > 0 && !atomic_compare_exchange_weak(&share->unclaimed, &left, left - 1)) {
    }
    return left;
}

static int first_task(int piece) {
    const struct job* job = &pool.job;
    return job->first_task + (int)((int64_t)job->tasks * piece / (job->threads * job->pieces));
}

/* Works on the thread's own share, then on the others. The job is read only while a claimed piece
 * is unreported, which keeps the leader from replacing it. */
static void work(int thread, int left) {
    const struct job* job = &pool.job;
    char* scratch = job->scratch + thread * job->scratch_bytes;
    int finished = 0;
    for (int turn = 0; turn < job->threads; turn++) {
        int owner = (thread + turn) % job->threads;
        struct share* share = &pool.shares[owner];
        for (left = left ? left : claim_piece(share); left; left = claim_piece(share)) {
            int piece = (owner + 1) * pool.job.pieces - left;
            int begin = first_task(piece), end = first_task(piece + 1);
            if (begin < end) job->kernel(&job->call, begin, end, scratch);
            finished++;
        }
    }
    atomic_fetch_sub(&pool.unfinished, finished);
}

/* Returns whether the worker was needed before its time ran out. */
static bool sleep_until_needed(struct share* share) {
    const struct timespec limit = {.tv_sec = SLEEP_SECONDS};
    atomic_store(&share->asleep, 1);
    if (!atomic_load(&share->unclaimed))
        syscall(SYS_futex, &share->asleep, FUTEX_WAIT_PRIVATE, 1, &limit, NULL, 0);
    return !atomic_exchange(&share->asleep, 0) || atomic_load(&share->unclaimed);
}

static void wake(struct share* share) {
    if (atomic_load(&share->asleep) && atomic_exchange(&share->asleep, 0))
        syscall(SYS_futex, &share->asleep, FUTEX_WAKE_PRIVATE, 1, NULL, NULL, 0);
}

/* Returns 0 if none came. */
static int await_piece(struct share* share) {
    uint64_t idle_since = 0;
    for (unsigned turn = 1;; turn++) {
        if (atomic_load_explicit(&share->unclaimed, memory_order_relaxed)) {
            /* These travel from the leader's cache while the claim is under way. */
            __builtin_prefetch(&pool.job);
            __builtin_prefetch(&pool.job.scratch_bytes);
        }
        int left = claim_piece(share);
        if (left) return left;
        spin(turn);
        if (turn % SPINS_PER_YIELD) continue;
        if (!idle_since) {
            idle_since = monotonic_ns();
        } else if (monotonic_ns() - idle_since > PATIENCE_NS) {
            if (!sleep_until_needed(share)) return 0;
            idle_since = 0;
        }
    }
}

static void* serve(void* argument) {
    struct share* share = argument;
    pthread_setname_np(pthread_self(), "nnapi-cpu");
    const int thread = (int)(share - pool.shares);
    for (int left; (left = await_piece(share));)
        work(thread, left);
    atomic_store(&pool.staffed[thread], false);
    return NULL;
}

/* Workers block every signal: those are the host's business. If the system refuses a thread, the
 * run makes do with fewer. */
static bool start_worker(int thread) {
    sigset_t all, before;
    pthread_t worker;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    atomic_store(&pool.staffed[thread], true);
    const bool started = pthread_create(&worker, NULL, serve, &pool.shares[thread]) == 0;
    if (started)
        pthread_detach(worker);
    else
        atomic_store(&pool.staffed[thread], false);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return started;
}

/* A child of fork has no workers, and no run in progress. */
static void forget_workers(void) {
    memset(&pool, 0, sizeof pool);
}

__attribute__((constructor)) static void watch_for_forks(void) {
    pthread_atfork(NULL, NULL, forget_workers);
}

struct team threads_begin_run(int wanted, int limit) {
    atomic_fetch_add(&pool.runs, 1);
    return (struct team){.wanted = min_int(wanted, MAX_THREADS), .limit = limit};
}

void threads_end_run(const struct team* team) {
    if (team->leads) atomic_store(&pool.led, false);
    atomic_fetch_sub(&pool.runs, 1);
}

int threads_available(struct team* team) {
    if (team->wanted == 1) return 1;
    int threads = min_int(team->wanted, team->limit + 1 - atomic_load(&pool.runs));
    if (threads <= 1) return 1;
    if (!team->leads) {
        if (atomic_load(&pool.led) || atomic_exchange(&pool.led, true)) return 1;
        team->leads = true;
    }
    for (int thread = 1; thread < threads; thread++) {
        if (atomic_load(&pool.staffed[thread]) || start_worker(thread)) continue;
        team->wanted = thread;
        return thread;
    }
    return threads;
}

void threads_share(const struct job* job) {
    pool.job = *job;
    atomic_store_explicit(&pool.unfinished, job->threads * pool.job.pieces, memory_order_relaxed);
    for (int thread = 0; thread < job->threads; thread++) {
        atomic_store(&pool.shares[thread].unclaimed, pool.job.pieces);
        wake(&pool.shares[thread]);
    }
    work(0, 0);
    for (unsigned turn = 1; atomic_load(&pool.unfinished); turn++)
        spin(turn);
}
