/* Between stored elements and 64-bit numbers. */
#include "numbers.h"

#define INTEGER_TYPES(ROW)                           \
    ROW(STORED_UINT8, uint8_t, 0, UINT8_MAX)         \
    ROW(STORED_INT8, int8_t, INT8_MIN, INT8_MAX)     \
    ROW(STORED_UINT16, uint16_t, 0, UINT16_MAX)      \
    ROW(STORED_INT16, int16_t, INT16_MIN, INT16_MAX) \
    ROW(STORED_UINT32, uint32_t, 0, UINT32_MAX)      \
    ROW(STORED_INT32, int32_t, INT32_MIN, INT32_MAX) \
    ROW(STORED_UINT64, uint64_t, 0, UINT64_MAX)      \
    ROW(STORED_INT64, int64_t, INT64_MIN, INT64_MAX)

/* The loop over neighbours stands apart, so that the compiler can vectorise it. */
#define FOR_EACH_ELEMENT(type, statement)                                             \
    if (step == sizeof(type))                                                         \
        for (ptrdiff_t index = 0, at = 0; index < count; index++, at += sizeof(type)) \
    statement else for (ptrdiff_t index = 0, at = 0; index < count; index++, at += step) statement

#define LOAD(type, member)                           \
    FOR_EACH_ELEMENT(type, {                         \
        type element;                                \
        memcpy(&element, from + at, sizeof element); \
        to[index].member = element;                  \
    })

#define STORE(type, value)                         \
    FOR_EACH_ELEMENT(type, {                       \
        const type element = (type)(value);        \
        memcpy(to + at, &element, sizeof element); \
    })

static void integers_to_reals(union number* numbers, int count, struct encoding encoding) {
    for (int index = 0; index < count; index++) {
        const union number number = numbers[index];
        if (encoding.scale)
            numbers[index].real = (float)(int32_t)number.integer * encoding.scale;
        else
            numbers[index].real =
                encoding.type == STORED_UINT64 ? (double)number.bits : (double)number.integer;
    }
}

void FOR_ISA(load_numbers)(union number* restrict to, const char* from, ptrdiff_t step, int count,
                           struct encoding encoding, enum domain domain) {
    switch (encoding.type) {
        case STORED_FLOAT32:
            LOAD(float, real)
            return;
        case STORED_FLOAT64:
            LOAD(double, real)
            return;
        case STORED_BOOL:
#define ROW(name, type, lowest, highest) \
    case name:                           \
        LOAD(type, bits)                 \
        break;
            INTEGER_TYPES(ROW)
#undef ROW
    }
    for (int index = 0; encoding.offset && index < count; index++)
        to[index].integer -= encoding.offset;
    if (domain == DOMAIN_REAL) integers_to_reals(to, count, encoding);
}

static void truncate_reals(union number* numbers, int count, int64_t lowest, uint64_t highest) {
    for (int index = 0; index < count; index++) {
        const double real = numbers[index].real;
        if (real >= (double)highest)
            numbers[index].bits = highest;
        else if (real >= 0x1p63)
            numbers[index].bits = (uint64_t)real;
        else
            numbers[index].integer = real > (double)lowest ? (int64_t)real : real < 0 ? lowest : 0;
    }
}

/* Like the reference, it divides in float32 unless the result has more bits than that. */
static void quantize_reals(union number* numbers, int count, struct encoding encoding,
                           double lowest, double highest) {
    lowest -= encoding.offset;
    highest -= encoding.offset;
    for (int index = 0; index < count; index++) {
        const double real = numbers[index].real;
        double steps =
            encoding.type == STORED_INT32 ? real / encoding.scale : (float)real / encoding.scale;
        steps = steps == steps ? steps : 0;
        steps = steps > lowest ? steps : lowest;
        steps = steps < highest ? steps : highest;
        numbers[index].integer = (int32_t)(steps + copysign(0x1.fffffffffffffp-2, steps));
    }
}

static void reals_to_integers(union number* numbers, int count, struct encoding encoding) {
#define ROW(name, type, lowest, highest) [name] = {lowest, highest},
    static const struct {
        int64_t lowest;
        uint64_t highest;
    } limits[] = {INTEGER_TYPES(ROW)};
#undef ROW
    const int64_t lowest = limits[encoding.type].lowest;
    const uint64_t highest = limits[encoding.type].highest;
    if (encoding.scale)
        quantize_reals(numbers, count, encoding, (double)lowest, (double)highest);
    else
        truncate_reals(numbers, count, lowest - encoding.offset, highest - encoding.offset);
}

/* An integer goes straight to the type: by way of a double it would be rounded twice. */
#define STORE_FLOATS(type)                \
    if (domain == DOMAIN_REAL) {          \
        STORE(type, from[index].real)     \
    } else if (domain == DOMAIN_SIGNED) { \
        STORE(type, from[index].integer)  \
    } else {                              \
        STORE(type, from[index].bits)     \
    }

void FOR_ISA(store_numbers)(char* to, ptrdiff_t step, union number* restrict from, int count,
                            struct encoding encoding, enum domain domain) {
    switch (encoding.type) {
        case STORED_FLOAT32:
            STORE_FLOATS(float)
            break;
        case STORED_FLOAT64:
            STORE_FLOATS(double)
            break;
        case STORED_BOOL:
            STORE(uint8_t, domain == DOMAIN_REAL ? from[index].real != 0 : from[index].bits != 0)
            break;
#define ROW(name, type, lowest, highest)                                     \
    case name:                                                               \
        if (domain == DOMAIN_REAL) reals_to_integers(from, count, encoding); \
        STORE(type, from[index].bits + (uint64_t)encoding.offset)            \
        break;
            INTEGER_TYPES(ROW)
#undef ROW
    }
}
