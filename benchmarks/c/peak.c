// One core's peak multiply-adds per second, in float and in int8. It is compiled for an instruction
// set as the kernels are, and keeps as many sums as their tile does, with nothing to load or store.
#include <stdio.h>

#include "clock.h"
#include "simd/dot.h"

enum { STEPS = 50000 };
static const double SECONDS = 0.1;

// Keeps the compiler from knowing a value, and from dropping one.
#ifdef __aarch64__
#define OPAQUE(value) __asm__ volatile("" : "+w"(value))
#else
#define OPAQUE(value) __asm__ volatile("" : "+v"(value))
#endif

static const char zeros[4 * VECTOR_BYTES];

// Each returns its number of multiply-adds.

static double multiply_floats(void) {
    enum { CHAINS = TILE_PIXELS * TILE_BLOCKS };
    vfloat sums[CHAINS], x = {0};
    UNROLLED for (int i = 0; i < CHAINS; i++) sums[i] = x;
    for (int step = 0; step < STEPS; step++) {
        UNROLLED for (int i = 0; i < CHAINS; i++) {
            OPAQUE(x);
            sums[i] += x * x;
            OPAQUE(sums[i]);
        }
    }
    return (double)STEPS * CHAINS * LANES;
}

static double multiply_bytes(void) {
    enum { CHAINS = DOT_TILE_PIXELS / DOT_ROWS * TILE_BLOCKS };
    const char* operands = zeros;
    __asm__("" : "+r"(operands));
    dot_inputs inputs = load_dot_inputs(operands);
    const dot_weights weights = load_dot_weights(operands);
    dot_sums sums[CHAINS];
    UNROLLED for (int i = 0; i < CHAINS; i++) sums[i] = same_dot_sums(splat_int(i));
    for (int step = 0; step < STEPS; step++) {
        UNROLLED for (int i = 0; i < CHAINS; i++) {
#ifdef __x86_64__  // AVX2's product is an instruction of its own, which would leave the loop.
            OPAQUE(inputs);
#endif
            sums[i] = add_dot_products(sums[i], inputs, weights);
        }
    }
    UNROLLED for (int i = 0; i < CHAINS; i++) {
        vint row = dot_sums_row(sums[i], 0);
        OPAQUE(row);
    }
    return (double)STEPS * CHAINS * DOT_ROWS * DOT_DEPTH * LANES;
}

static double best_rate(double (*multiply)(void)) {
    double best = 0;
    for (const double end = now() + SECONDS; !best || now() < end;) {
        const double start = now(), products = multiply(), rate = products / (now() - start);
        best = rate > best ? rate : best;
    }
    return best;
}

int main(void) {
    printf("{\"float\": %g, \"int8\": %g}\n", best_rate(multiply_floats),
           best_rate(multiply_bytes));
    return 0;
}
