/* Elements of any type, widened to 64 bits a chunk at a time.
 *
 * The kernels in this folder are plain C, for what is too rare or too irregular to gain from a
 * version for each instruction set. The library compiles them once, as `portable`. They touch no
 * byte outside their tensors, and need no address to be aligned.
 */
#pragma once

#include "../simd/vector.h"

#include "../parameters/any_type.h"

enum { CHUNK = 128 };

union number {
    double real;
    int64_t integer;
    uint64_t bits;
};

void FOR_ISA(load_numbers)(union number* to, const char* from, ptrdiff_t step, int count,
                           struct encoding encoding, enum domain domain);

/* An integer keeps its low bits. A real is rounded if the encoding has a scale, and else truncated;
 * it saturates, and NaN counts as 0. The numbers may be overwritten. */
void FOR_ISA(store_numbers)(char* to, ptrdiff_t step, union number* from, int count,
                            struct encoding encoding, enum domain domain);

/* The results replace the first operands. */
void FOR_ISA(apply_function)(enum function function, enum domain domain, union number* first,
                             const union number* second, int count);

/* Combines each number, from the second on, with the result before it. */
void FOR_ISA(accumulate)(enum function function, enum domain domain, union number* numbers,
                         int count);

static inline int32_t read_int32(const char* from, ptrdiff_t index) {
    int32_t value;
    memcpy(&value, from + index * (ptrdiff_t)sizeof value, sizeof value);
    return value;
}

static inline void write_int32(char* to, ptrdiff_t index, int32_t value) {
    memcpy(to + index * (ptrdiff_t)sizeof value, &value, sizeof value);
}

static inline float read_float(const char* from, ptrdiff_t index) {
    float value;
    memcpy(&value, from + index * (ptrdiff_t)sizeof value, sizeof value);
    return value;
}

static inline void write_float(char* to, ptrdiff_t index, float value) {
    memcpy(to + index * (ptrdiff_t)sizeof value, &value, sizeof value);
}
