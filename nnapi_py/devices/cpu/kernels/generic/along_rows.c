/* Reductions, running sums, sorting and normalisation, along rows of any type. */
#include "heap.h"

static void load_part(union number* to, const struct call* call, const struct table* table, int row,
                      int first, int count, enum domain domain) {
    const char* from = call->input + row * table->row_stride + first * table->step;
    FOR_ISA(load_numbers)(to, from, table->step, count, table->encoding, domain);
}

static void store_part(union number* from, const struct call* call, const struct table* table,
                       int row, int first, int count, enum domain domain) {
    char* to = call->output + row * table->row_stride + first * table->step;
    FOR_ISA(store_numbers)(to, table->step, from, count, table->encoding, domain);
}

void FOR_ISA(scan)(const struct call* call, int begin, int end, char* scratch) {
    (void)scratch;
    const struct scan* job = call->parameters;
    union number numbers[1 + CHUNK]; /* the result so far, and a chunk */
    for (int row = begin; row < end; row++) {
        for (int first = 0; first < job->length; first += CHUNK) {
            const int count = min_int(CHUNK, job->length - first), carried = first > 0;
            load_part(numbers + 1, call, &job->input, row, first, count, job->domain);
            FOR_ISA(accumulate)(job->function, job->domain, numbers + !carried, count + carried);
            numbers[0] = numbers[count];
            if (job->running)
                store_part(numbers + 1, call, &job->output, row, first, count, job->domain);
        }
        if (!job->running) store_part(numbers, call, &job->output, row, 0, 1, job->domain);
    }
}

/* The larger the key, the worse the element. */
static inline uint64_t demerit(const struct ranking* job, union number number) {
    if (job->domain == DOMAIN_REAL)
        return ~key_of_real(job->smallest_is_best ? -number.real : number.real);
    const uint64_t key = number.bits ^ (uint64_t)(job->domain == DOMAIN_SIGNED) << 63;
    return job->smallest_is_best ? key : ~key;
}

/* The heap has the best k so far, with the worst of them on top. */
void FOR_ISA(ranking)(const struct call* call, int begin, int end, char* scratch) {
    const struct ranking job = *(const struct ranking*)call->parameters;
    const int sign = job.last_wins_ties ? 1 : -1;
    struct ranked* heap = (struct ranked*)scratch;
    union number numbers[CHUNK];
    for (int row = begin; row < end; row++) {
        for (int at = 0; at < job.length; at++) {
            if (at % CHUNK == 0) {
                const int count = min_int(CHUNK, job.length - at);
                load_part(numbers, call, &job.input, row, at, count, job.domain);
            }
            const struct ranked entry = {demerit(&job, numbers[at % CHUNK]), sign * at};
            if (at < job.k)
                heap[at] = entry;
            else if (is_above(heap[0], entry))
                replace_entry(heap, job.k, 0, entry);
            if (at == job.k - 1) make_heap(heap, job.k);
        }
        for (int left = job.k; left;) {
            const int32_t place = sign * (int32_t)take_top(heap, &left).number;
            write_int32(call->output, (ptrdiff_t)row * job.k + left, place);
        }
    }
}

static double sum_of_squares(const union number* row, int first, int end) {
    double sum = 0;
    for (int at = first; at < end; at++)
        sum += row[at].real * row[at].real;
    return sum;
}

static void softmax(const struct row_normalization* job, union number* row, union number* result) {
    double largest = -INFINITY, sum = 0;
    for (int at = 0; at < job->length; at++) {
        row[at].real *= job->beta;
        largest = row[at].real > largest ? row[at].real : largest;
    }
    for (int at = 0; at < job->length; at++)
        sum += result[at].real = exp(row[at].real -= largest);
    const double log_sum = log(sum);
    for (int at = 0; at < job->length; at++)
        result[at].real =
            job->normalizer == NORMALIZER_SOFTMAX ? result[at].real / sum : row[at].real - log_sum;
}

static void to_unit_length(const struct row_normalization* job, const union number* row,
                           union number* result) {
    const double norm = sqrt(sum_of_squares(row, 0, job->length));
    const double factor = 1 / (norm < job->epsilon ? job->epsilon : norm);
    for (int at = 0; at < job->length; at++)
        result[at].real = row[at].real * factor;
}

static void by_local_response(const struct row_normalization* job, const union number* row,
                              union number* result) {
    for (int at = 0; at < job->length; at++) {
        const int first = max_int(at - job->radius, 0);
        const int end = min_int(at + job->radius + 1, job->length);
        const double base = job->bias + job->alpha * sum_of_squares(row, first, end);
        const double divisor = job->beta == 0.5    ? sqrt(base)
                               : job->beta == 0.75 ? sqrt(base) * sqrt(sqrt(base))
                                                   : pow(base, job->beta);
        result[at].real = row[at].real / divisor;
    }
}

static void standardize(const struct row_normalization* job, union number* row,
                        union number* result) {
    double sum = 0;
    for (int at = 0; at < job->length; at++)
        sum += row[at].real;
    const double mean = sum / job->length;
    for (int at = 0; at < job->length; at++)
        row[at].real -= mean;
    const double variance = sum_of_squares(row, 0, job->length) / job->length;
    const double factor = job->gamma / sqrt(variance + job->epsilon);
    for (int at = 0; at < job->length; at++)
        result[at].real = row[at].real * factor + job->beta;
}

void FOR_ISA(normalize_any)(const struct call* call, int begin, int end, char* scratch) {
    const struct row_normalization job = *(const struct row_normalization*)call->parameters;
    union number *numbers = (union number*)scratch, *result = numbers + job.length;
    for (int row = begin; row < end; row++) {
        load_part(numbers, call, &job.input, row, 0, job.length, DOMAIN_REAL);
        if (job.normalizer == NORMALIZER_L2)
            to_unit_length(&job, numbers, result);
        else if (job.normalizer == NORMALIZER_LOCAL_RESPONSE)
            by_local_response(&job, numbers, result);
        else if (job.normalizer == NORMALIZER_INSTANCE)
            standardize(&job, numbers, result);
        else
            softmax(&job, numbers, result);
        store_part(result, call, &job.output, row, 0, job.length, DOMAIN_REAL);
    }
}
