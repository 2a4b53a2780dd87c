/* Sums blocks for ../digest.py on the pool's threads, reading them from a file first if asked. */
#include <errno.h>
#include <unistd.h>

#include "kernel_set.h"
#include "runner.h"
#include "threads.h"

#include "library.h"
#include "parameters/digest.h"

enum {
    BLOCKS_PER_READ = 64,    /* they are summed while they are still in the processor's cache */
    BLOCKS_PER_THREAD = 256, /* fewer are not worth waking one for */
    PIECES_PER_THREAD = 4,
};

struct reading {
    const struct summing* summing;
    kernel_function* sum;
};

/* What cannot be read stays as it was, which the sums then show. */
static void read_fully(int file, char* to, size_t size, off_t offset) {
    for (size_t done = 0; done < size;) {
        const ssize_t count = pread(file, to + done, size - done, offset + (off_t)done);
        if (count > 0)
            done += (size_t)count;
        else if (count == 0 || errno != EINTR)
            return;
    }
}

static void read_and_sum(const struct call* call, int begin, int end, char* scratch) {
    const struct reading* reading = call->parameters;
    const struct summing* summing = reading->summing;
    const struct digest digest = {summing->key};
    const struct call sum = {
        .parameters = &digest, .input = summing->blocks, .output = (char*)summing->sums};
    for (int first = begin; first < end; first += BLOCKS_PER_READ) {
        const int count = min_int(BLOCKS_PER_READ, end - first);
        const size_t start = (size_t)first * DIGEST_BLOCK_BYTES;
        if (summing->file >= 0)
            read_fully(summing->file, summing->blocks + start, (size_t)count * DIGEST_BLOCK_BYTES,
                       summing->offset + (off_t)start);
        reading->sum(&sum, first, first + count, scratch);
    }
}

void cpu_sum_blocks(const struct summing* summing, int32_t isa, int32_t thread_limit) {
    const struct reading reading = {summing, kernel_set_of(isa)->kernels[KERNEL_DIGEST]};
    const int wanted = max_int(1, min_int(thread_limit, summing->count / BLOCKS_PER_THREAD));
    struct team team = threads_begin_run(wanted, thread_limit);
    char no_scratch;
    const struct job job = {.kernel = read_and_sum,
                            .call = {.parameters = &reading},
                            .tasks = summing->count,
                            .threads = threads_available(&team),
                            .pieces = PIECES_PER_THREAD,
                            .scratch = &no_scratch};
    if (job.threads > 1)
        threads_share(&job);
    else
        read_and_sum(&job.call, 0, job.tasks, job.scratch);
    threads_end_run(&team);
}
