/* The process's one pool of worker threads. */
#pragma once

#include "kernel.h"

struct job {
    kernel_function* kernel;
    struct call call;
    int first_task, tasks, threads;
    int pieces;    /* in each share */
    char* scratch; /* one area per thread */
    size_t scratch_bytes;
};

/* A run's standing with the pool. Only one run at a time leads the workers. */
struct team {
    int wanted, limit;
    bool leads;
};

#ifdef NNAPI_FREESTANDING
#define threads_begin_run(wanted, limit) ((struct team){1, 1, false})
#define threads_end_run(team) ((void)0)
#define threads_available(team) 1
#define threads_share(job) ((void)0)
#else
struct team threads_begin_run(int wanted, int limit);
void threads_end_run(const struct team* team);

/* How many threads the run's next step may use, its own included. Each other run in progress
 * counts against the limit. */
int threads_available(struct team* team);

/* Does all of a job's tasks, on no more threads than were available. */
void threads_share(const struct job* job);
#endif
