/* Attention, without the whole matrix of scores.
 *
 * Each query takes a lane. The softmax then needs no sums across lanes, and keys and values are
 * read one element at a time, wherever they lie, so nothing is packed but the queries. The keys
 * pass in blocks. Each query keeps the score against which its exponentials are taken, and when
 * that has to rise, its sums so far are scaled down to match.
 *
 * A few queries would leave most lanes idle, so `attention_by_row` takes them one by one.
 */
#include <float.h>

#include "float_tile.h"
#include "gelu.h"
#include "partial.h"
#include "reduction.h"

#include "../parameters/attention.h"

struct operands {
    const char *query, *key, *value, *mask;
    char* output;
};

static struct operands operands_at(const struct call* call, int batch, int query) {
    const struct attention* job = call->parameters;
    const struct attention_batch at = job->batches[batch];
    return (struct operands){
        .query = call->input + at.query + query * job->query_stride,
        .key = call->second + at.key,
        .value = call->third + at.value,
        .mask = job->mask ? call->bias + at.mask + query * job->mask_query_stride : NULL,
        .output = call->output + at.output + query * job->output_stride};
}

/* The mask has neighbouring elements for the lanes, or else one for all. */
SPECIALIZED vfloat masked(vfloat scores, const char* mask, bool spread, enum mask_kind kind,
                          float fill) {
    if (kind == MASK_ADDED) return scores + (spread ? (vfloat)load_splat(mask) : load_float(mask));
    const vint is_false = (spread ? splat_int(*mask) : load_widened(mask)) == 0;
    return choose(kind == MASK_KEEPS_TRUE ? is_false : ~is_false, splat(fill), scores);
}

/* Some queries, in scratch. Each array is [row][block]. */
struct panel {
    int blocks;
    vfloat* queries;        /* a row for each element of the depth */
    vfloat *totals, *rests; /* a row for each element of a value, and one for the exponentials */
    vfloat* references;     /* one row */
    vfloat* total_factors;  /* one row: what the totals have yet to be scaled by */
};

/* Between carries, the sums of so many blocks of keys are added up plainly. */
enum { BLOCKS_PER_CARRY = 16 };

/* A chunk's blocks are shared evenly among its panels. */
static struct panel panel_at(const struct attention* job, vfloat* scratch, int block, int blocks) {
    const int left = blocks - block, own = divide_up(left, divide_up(left, TILE_BLOCKS));
    const ptrdiff_t sums = job->value_depth + 1;
    vfloat* queries = scratch + block * (job->depth + 2 * sums + 2);
    vfloat* totals = queries + (ptrdiff_t)job->depth * own;
    vfloat* references = totals + 2 * sums * own;
    return (struct panel){own, queries, totals, totals + sums * own, references, references + own};
}

/* Lanes beyond the `count` of queries repeat the last. */
static void start_panel(const struct attention* job, struct panel panel, const char* queries,
                        int count) {
    const int depth = job->depth;
    for (int block = 0; block < panel.blocks; block++) {
        for (int at = 0; at < depth; at += LANES) {
            vint lines[LANES];
            UNROLLED for (int lane = 0; lane < LANES; lane++) {
                const int query = min_int(block * LANES + lane, count - 1);
                const char* from = queries + query * job->query_stride + 4 * at;
                lines[lane] = (vint)(load_floats(from, depth - at) * job->scale);
            }
            transpose_square(lines);
            UNROLLED for (int line = 0; line < LANES; line++) {
                if (line < depth - at)
                    panel.queries[(at + line) * panel.blocks + block] = (vfloat)lines[line];
            }
        }
        panel.references[block] = splat(-FLT_MAX);
    }
}

/* Moves the rests into the totals, which the `first` time hold nothing. */
static void carry_panel(const struct attention* job, struct panel panel, bool first) {
    for (int block = 0; block < panel.blocks; block++) {
        for (int at = block; at < (job->value_depth + 1) * panel.blocks; at += panel.blocks) {
            panel.totals[at] = first ? splat(0) : panel.totals[at] * panel.total_factors[block];
            carry(panel.totals + at, panel.rests + at);
        }
        panel.total_factors[block] = splat(1);
    }
}

static void finish_panel(const struct attention* job, struct panel panel, const vfloat* sums,
                         char* output, int count) {
    const int depth = job->value_depth;
    for (int block = 0; block < panel.blocks; block++, sums++) {
        const vfloat factor = 1 / sums[depth * panel.blocks];
        for (int at = 0; at < depth; at += LANES) {
            vint lines[LANES];
            UNROLLED for (int line = 0; line < LANES; line++) {
                lines[line] = (vint)(sums[min_int(at + line, depth - 1) * panel.blocks] * factor);
            }
            transpose_square(lines);
            char* to = output + block * LANES * job->output_stride + 4 * at;
            UNROLLED for (int lane = 0; lane < LANES; lane++, to += job->output_stride) {
                if (lane < count - block * LANES) store_floats(to, (vfloat)lines[lane], depth - at);
            }
        }
    }
}

/* A matrix whose elements are taken one at a time. */
struct scalars {
    const char* first;
    ptrdiff_t row_stride, term_stride;
    int terms;
};

/* A shape may have one row more than the `count`, and then repeats the last. */
SPECIALIZED void multiply(float_sums sums, struct scalars matrix, int count, const vfloat* vectors,
                          struct tile_shape shape) {
    const char* rows[TILE_PIXELS];
    UNROLLED for (int row = 0; row < shape.rows; row++) {
        rows[row] = matrix.first + (row == shape.rows - 1 ? count - 1 : row) * matrix.row_stride;
        __asm__("" : "+r"(rows[row])); /* or GCC would redo the sum inside the loop */
    }
    float_sums totals;
    __asm__("" : "=m"(totals)); /* the first run sets them, which GCC cannot see */
    FOR_EACH_SUM(shape) sums[row][block] = splat(0);
    ptrdiff_t at = 0;
    for (int left = matrix.terms;; left -= PRODUCTS_PER_RUN) {
        const vfloat* stop = vectors + min_int(left, PRODUCTS_PER_RUN) * shape.blocks;
        do {
            add_products(sums, rows, at, (const char*)vectors, shape);
            at += matrix.term_stride;
        } while ((vectors += shape.blocks) != stop);
        if (left <= PRODUCTS_PER_RUN) break;
        carry_run(totals, sums, left == matrix.terms, shape);
    }
    if (matrix.terms > PRODUCTS_PER_RUN) FOR_EACH_SUM(shape) sums[row][block] += totals[row][block];
}

SPECIALIZED void score_tile(struct scalars keys, int count, const vfloat* queries, vfloat* scores,
                            struct tile_shape shape) {
    float_sums sums;
    multiply(sums, keys, count, queries, shape);
    FOR_EACH_SUM(shape) scores[row * shape.blocks + block] = sums[row][block];
}

/* Without `factors`, there are no earlier sums. */
SPECIALIZED void weigh_tile(struct scalars values, int count, const vfloat* weights, vfloat* rests,
                            const vfloat* factors, struct tile_shape shape) {
    float_sums sums;
    multiply(sums, values, count, weights, shape);
    if (factors) FOR_EACH_SUM(shape) {
            sums[row][block] += rests[row * shape.blocks + block] * factors[block];
        }
    FOR_EACH_SUM(shape) {
        if (row < shape.rows - 1 || row < count)
            rests[row * shape.blocks + block] = sums[row][block];
    }
}

/* Masks the scores of one block of queries, and finds the largest. */
SPECIALIZED vfloat mask_scores(const struct attention* job, const char* mask, vfloat* scores,
                               int keys, int stride, enum mask_kind kind) {
    const ptrdiff_t mask_stride = job->mask_key_stride;
    const bool spread = !job->mask_query_stride;
    const float fill = job->fill;
    vfloat largest[2] = {splat(-FLT_MAX), splat(-FLT_MAX)};
    for (int key = 0; key < keys; key += 2) {
        UNROLLED for (int part = 0; part < 2; part++, scores += stride) {
            if (part && key + part == keys) break;
            if (kind)
                *scores = masked(*scores, mask + (key + part) * mask_stride, spread, kind, fill);
            largest[part] = maximum(*scores, largest[part]);
        }
    }
    return maximum(largest[0], largest[1]);
}

/* Turns one block's scores into exponentials. Returns the factor for the earlier sums. */
static vfloat exponentiate(vfloat* scores, int keys, int stride, vfloat top, vfloat* reference,
                           vfloat* sum) {
    /* Each rise rounds the sums, so small ones are put off. */
    const vfloat before = *reference, now = choose(top - before > 1, top, before);
    vfloat total = splat(0);
    for (int key = 0; key < keys; key++)
        total += scores[key * stride] = quick_exponential(scores[key * stride] - now);
    *reference = now;
    *sum = total;
    return quick_exponential(before - now);
}

static void attend_to_block(const struct attention* job, struct operands operands,
                            struct panel panel, int first, int keys, vfloat* scores) {
    const int blocks = panel.blocks;
    struct scalars matrix = {operands.key + first * job->key_stride, job->key_stride,
                             job->key_depth_stride, job->depth};
    for (int key = 0, count; key < keys; key += count, matrix.first += count * matrix.row_stride) {
        count = tile_height(keys - key, TILE_PIXELS);
        WITH_SHAPE(count, blocks, TILE_PIXELS,
                   score_tile(matrix, count, panel.queries, scores + key * blocks, shape))
    }
    vfloat factors[TILE_BLOCKS];
    for (int block = 0; block < blocks; block++) {
        const ptrdiff_t at = first * job->mask_key_stride + block * LANES * job->mask_query_stride;
        vfloat top = {0}, sum, *rest = panel.rests + job->value_depth * blocks + block;
        UNROLLED for (enum mask_kind kind = MASK_NONE; kind <= MASK_KEEPS_FALSE; kind++) {
            if (kind == job->mask)
                top = mask_scores(job, kind ? operands.mask + at : NULL, scores + block, keys,
                                  blocks, kind);
        }
        factors[block] =
            exponentiate(scores + block, keys, blocks, top, panel.references + block, &sum);
        *rest = first ? *rest * factors[block] + sum : sum;
        panel.total_factors[block] = first ? panel.total_factors[block] * factors[block] : splat(1);
    }
    matrix = (struct scalars){operands.value + first * job->value_stride, job->value_depth_stride,
                              job->value_stride, keys};
    for (int row = 0, count; row < job->value_depth; row += count) {
        count = tile_height(job->value_depth - row, TILE_PIXELS);
        WITH_SHAPE(count, blocks, TILE_PIXELS,
                   weigh_tile(matrix, count, scores, panel.rests + row * blocks,
                              first ? factors : NULL, shape))
        matrix.first += count * matrix.row_stride;
    }
}

/* It reads up to a vector beyond the mask, whose queries are neighbours or share an element. */
void FOR_ISA(attention)(const struct call* call, int begin, int end, char* scratch) {
    const struct attention* job = call->parameters;
    vfloat *scores = (vfloat*)scratch, *panels = scores + (job->block_keys + 1) * TILE_BLOCKS;
    for (int task = begin; task < end; task++) {
        const int batch = task / job->chunks, start = task % job->chunks * job->chunk;
        const int count = min_int(job->chunk, job->queries - start);
        const int blocks = divide_up(count, LANES);
        for (int first = 0; first < job->keys; first += job->block_keys) {
            const int keys = min_int(job->block_keys, job->keys - first);
            for (int block = 0; block < blocks;) {
                const struct panel panel = panel_at(job, panels, block, blocks);
                const struct operands operands = operands_at(call, batch, start + block * LANES);
                const int left = count - block * LANES;
                if (first == 0) start_panel(job, panel, operands.query, left);
                attend_to_block(job, operands, panel, first, keys, scores);
                const int done = first / job->block_keys + 1;
                const bool last = first + keys == job->keys, carried = done > BLOCKS_PER_CARRY;
                if (last ? carried : done % BLOCKS_PER_CARRY == 0)
                    carry_panel(job, panel, !carried);
                if (last)
                    finish_panel(job, panel, carried ? panel.totals : panel.rests, operands.output,
                                 left);
                block += panel.blocks;
            }
        }
    }
}

/* A long cache comes from memory, and the other heads may lie between the rows of one. */
SPECIALIZED void prefetch_ahead(const char* at, ptrdiff_t stride) {
    enum { KEYS_AHEAD = 32 };
    __builtin_prefetch((const void*)((uintptr_t)at + KEYS_AHEAD * stride), 0, 2);
}

/* For a matrix whose terms are neighbours. */
static void multiply_along(struct scalars matrix, int rows, const char* vector, char* results) {
    for (int row = 0; row < rows; row++, matrix.first += matrix.row_stride) {
        struct accumulator sum = {0};
        for (int at = 0, index = 0; at < matrix.terms; at += LANES, index++) {
            const int left = matrix.terms - at;
            prefetch_ahead(matrix.first + 4 * at, matrix.row_stride);
            const vfloat term =
                load_floats(matrix.first + 4 * at, left) * load_floats(vector + 4 * at, left);
            add_term(&sum, term, index, REDUCE_SUM);
        }
        const float result = sum_of_lanes(total_of(sum, REDUCE_SUM));
        memcpy(results + 4 * row, &result, sizeof result);
    }
}

/* For a matrix whose rows are neighbours: some vectors of them, of which the last has `count`. */
SPECIALIZED void multiply_across(struct scalars matrix, int vectors, int count, const char* vector,
                                 char* results) {
    struct accumulator sums[4] = {0};
    for (int term = 0; term < matrix.terms; term++, matrix.first += matrix.term_stride) {
        UNROLLED for (int part = 0; part < vectors; part++) {
            prefetch_ahead(matrix.first + part * VECTOR_BYTES, matrix.term_stride);
            const vfloat column = load_floats(matrix.first + part * VECTOR_BYTES, count);
            add_term(&sums[part], column * load_scalar(vector + 4 * term), term, REDUCE_SUM);
        }
    }
    UNROLLED for (int part = 0; part < vectors; part++) {
        store_floats(results + part * VECTOR_BYTES, total_of(sums[part], REDUCE_SUM), count);
    }
}

static void multiply_vector(struct scalars matrix, int rows, const char* vector, char* results) {
    if (matrix.term_stride == 4 || matrix.row_stride != 4) {
        multiply_along(matrix, rows, vector, results);
        return;
    }
    int row = 0;
    for (; row + 4 * LANES <= rows; row += 4 * LANES, matrix.first += 4 * VECTOR_BYTES)
        multiply_across(matrix, 4, LANES, vector, results + 4 * row);
    for (; row < rows; row += LANES, matrix.first += VECTOR_BYTES)
        multiply_across(matrix, 1, rows - row, vector, results + 4 * row);
}

static void softmax_row(const struct attention* job, const char* mask, vfloat* scores) {
    const int vectors = divide_up(job->keys, LANES);
    vfloat largest = splat(-FLT_MAX);
    for (int index = 0; index < vectors; index++) {
        vfloat score = scores[index] * job->scale;
        if (mask)
            score = masked(score, mask + index * LANES * job->mask_key_stride,
                           !job->mask_key_stride, job->mask, job->fill);
        scores[index] = choose(lane_numbers() < job->keys - index * LANES, score, splat(-INFINITY));
        largest = maximum(scores[index], largest);
    }
    largest = combine_lanes(largest, REDUCE_MAX);
    struct accumulator sum = {0};
    for (int index = 0; index < vectors; index++) {
        scores[index] = quick_exponential(scores[index] - largest);
        add_term(&sum, scores[index], index, REDUCE_SUM);
    }
    const float factor = 1 / sum_of_lanes(total_of(sum, REDUCE_SUM));
    for (int index = 0; index < vectors; index++)
        scores[index] *= factor;
}

/* A chunk is one query. The mask's keys are neighbours, or share an element. */
void FOR_ISA(attention_by_row)(const struct call* call, int begin, int end, char* scratch) {
    const struct attention* job = call->parameters;
    for (int task = begin; task < end; task++) {
        const struct operands at = operands_at(call, task / job->chunks, task % job->chunks);
        const struct scalars keys = {at.key, job->key_stride, job->key_depth_stride, job->depth};
        const struct scalars values = {at.value, job->value_depth_stride, job->value_stride,
                                       job->keys};
        multiply_vector(keys, job->keys, at.query, scratch);
        softmax_row(job, at.mask, (vfloat*)scratch);
        multiply_vector(values, job->value_depth, scratch, at.output);
    }
}
