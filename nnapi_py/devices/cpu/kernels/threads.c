/* The worker threads.
 *
 * A job's tasks are dealt out as one contiguous share per thread, so that a thread meets the same
 * part of the image in one layer after another. A share is claimed in a few pieces, and a thread
 * that has finished its own takes pieces from the others. The leader therefore never waits for a
 * worker that is asleep or has lost its CPU, only for pieces that have been started.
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

enum {
    MAX_THREADS = 64,
    SPINS_PER_YIELD = 256,
    PATIENCE_NS = 200000, /* a worker that finds nothing to do for this long goes to sleep */
};

struct share {
    _Alignas(128) atomic_int unclaimed; /* pieces */
    atomic_int asleep;                  /* its worker's futex */
};

static struct {
    _Alignas(128) struct job job;
    _Alignas(128) atomic_int unfinished; /* pieces */
    _Alignas(128) atomic_int runs;
    atomic_bool led;
    int workers; /* this, and the job, belong to the leader */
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
    return (int)((int64_t)pool.job.tasks * piece / (pool.job.threads * pool.job.pieces));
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

static void sleep_until_needed(struct share* share) {
    atomic_store(&share->asleep, 1);
    while (atomic_load(&share->asleep) && !atomic_load(&share->unclaimed))
        syscall(SYS_futex, &share->asleep, FUTEX_WAIT_PRIVATE, 1, NULL, NULL, 0);
    atomic_store(&share->asleep, 0);
}

static void wake(struct share* share) {
    if (atomic_load(&share->asleep) && atomic_exchange(&share->asleep, 0))
        syscall(SYS_futex, &share->asleep, FUTEX_WAKE_PRIVATE, 1, NULL, NULL, 0);
}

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
            sleep_until_needed(share);
            idle_since = 0;
        }
    }
}

static void* serve(void* argument) {
    struct share* share = argument;
    pthread_setname_np(pthread_self(), "nnapi-cpu");
    for (;;)
        work((int)(share - pool.shares), await_piece(share));
    return NULL;
}

/* Workers block every signal: those are the host's business. If the system refuses a thread, the
 * runs make do with fewer. */
static void start_workers(int count) {
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    for (pthread_t thread; pool.workers < count; pool.workers++) {
        if (pthread_create(&thread, NULL, serve, &pool.shares[pool.workers + 1])) break;
        pthread_detach(thread);
    }
    pthread_sigmask(SIG_SETMASK, &before, NULL);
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
        if (pool.workers < team->wanted - 1) start_workers(team->wanted - 1);
    }
    return min_int(threads, pool.workers + 1);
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
