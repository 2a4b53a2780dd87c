// One core's peak multiply-adds per second, in float and in int8: `peak avx2|avx512vnni`.
#include <immintrin.h>
#include <stdio.h>
#include <string.h>

#include "clock.h"

enum { CHAINS = 12, STEPS = 200000, TRIES = 60 };  // Enough chains to hide the latency.

// The empty asm keeps the compiler from knowing a value, and from dropping one.
#define OPAQUE(value) __asm__ volatile("" : "+x"(value))
#define LOOP(name, features, Vector, update)                            \
    __attribute__((target(features))) static void name(void) {          \
        Vector sums[CHAINS] = {0}, x = {0};                             \
        for (int step = 0; step < STEPS; step++) {                      \
            _Pragma("GCC unroll 16") for (int i = 0; i < CHAINS; i++) { \
                OPAQUE(x);                                              \
                sums[i] = update;                                       \
                OPAQUE(sums[i]);                                        \
            }                                                           \
        }                                                               \
    }

LOOP(float_avx512, "avx512f", __m512, _mm512_fmadd_ps(x, x, sums[i]))
LOOP(int8_avx512, "avx512f,avx512vnni", __m512i, _mm512_dpbusd_epi32(sums[i], x, x))
LOOP(float_avx2, "avx2,fma", __m256, _mm256_fmadd_ps(x, x, sums[i]))
// Without VNNI, an exact product of bytes needs 16-bit operands.
LOOP(int8_avx2, "avx2", __m256i, _mm256_add_epi32(sums[i], _mm256_madd_epi16(x, x)))

static double best_rate(void (*loop)(void), int products_per_instruction) {
    double best = 0;
    for (int i = 0; i < TRIES; i++) {
        const double start = now();
        loop();
        const double rate = (double)STEPS * CHAINS * products_per_instruction / (now() - start);
        best = rate > best ? rate : best;
    }
    return best;
}

int main(int argc, char** argv) {
    const int wide = argc > 1 && strcmp(argv[1], "avx512vnni") == 0;
    printf("{\"float\": %g, \"int8\": %g}\n",
           wide ? best_rate(float_avx512, 16) : best_rate(float_avx2, 8),
           wide ? best_rate(int8_avx512, 64) : best_rate(int8_avx2, 16));
    return 0;
}
