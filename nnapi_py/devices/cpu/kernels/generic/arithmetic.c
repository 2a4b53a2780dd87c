/* The functions of 64-bit numbers, with NumPy's answers for NaN, signs and overflow. */
#include "numbers.h"

static double real_floor_mod(double a, double b) {
    const double rest = fmod(a, b);
    if (rest == 0) return copysign(0, b);
    return (rest < 0) != (b < 0) ? rest + b : rest;
}

static double round_to_bfloat16(double real) {
    float single = (float)real;
    uint32_t bits;
    memcpy(&bits, &single, sizeof bits);
    bits = (bits + 0x7fff + (bits >> 16 & 1)) & 0xffff0000;
    memcpy(&single, &bits, sizeof bits);
    return isnan(real) ? real : single;
}

/* The library's function is slow for its care over squares that leave the range of a double. */
SPECIALIZED double hypotenuse(double a, double b) {
    const double square = a * a + b * b;
    return isnormal(square) ? sqrt(square) : hypot(a, b);
}

SPECIALIZED double of_reals(enum function function, double a, double b) {
    /* clang-format off */
    switch (function) {
        case FUNCTION_ADD: return a + b;
        case FUNCTION_MUL: return a * b;
        case FUNCTION_MAX: return a > b || isnan(a) ? a : b;
        case FUNCTION_MIN: return a < b || isnan(a) ? a : b;
        case FUNCTION_SUB: return a - b;
        case FUNCTION_DIV: return a / b;
        case FUNCTION_FLOOR_DIV: return floor(a / b);
        case FUNCTION_FLOOR_MOD: return real_floor_mod(a, b);
        case FUNCTION_POW: return pow(a, b);
        case FUNCTION_LESS: return a < b;
        case FUNCTION_LESS_EQUAL: return a <= b;
        case FUNCTION_EQUAL: return a == b;
        case FUNCTION_NOT_EQUAL: return a != b;
        case FUNCTION_ABS: return fabs(a);
        case FUNCTION_NEG: return -a;
        case FUNCTION_SIGN: return isnan(a) ? a : (a > 0) - (a < 0);
        case FUNCTION_PRELU: return a < 0 ? a * b : a;
        case FUNCTION_ELU: return (a < 0 ? 0 : a) + fmin(b * expm1(a), 0);
        case FUNCTION_ATAN2: return atan2(a, b);
        case FUNCTION_HYPOT: return hypotenuse(a, b);
        case FUNCTION_FLOOR: return floor(a);
        case FUNCTION_CEIL: return ceil(a);
        case FUNCTION_ROUND: return rint(a);
        case FUNCTION_ROUND_AWAY: return round(a);
        case FUNCTION_ROUND_TO_BFLOAT16: return round_to_bfloat16(a);
        case FUNCTION_NAN_TO_INFINITY: return isnan(a) ? INFINITY : a;
        case FUNCTION_EXP: return exp(a);
        case FUNCTION_LOG: return log(a);
        case FUNCTION_SQRT: return sqrt(a);
        case FUNCTION_RSQRT: return 1 / sqrt(a);
        case FUNCTION_SIN: return sin(a);
        case FUNCTION_COS: return cos(a);
        case FUNCTION_TANH: return tanh(a);
        case FUNCTION_LOGISTIC: return 1 / (1 + exp(-a));
        case FUNCTION_HARD_SWISH: return a * (fmin(fmax(a + 3, 0), 6) / 6);
        default: return a;
    }
    /* clang-format on */
}

SPECIALIZED bool is_less(union number a, union number b, bool is_signed) {
    return is_signed ? a.integer < b.integer : a.bits < b.bits;
}

SPECIALIZED uint64_t divide(enum function function, union number a, union number b,
                            bool is_signed) {
    if (!b.bits) return 0;
    if (!is_signed) return function == FUNCTION_FLOOR_MOD ? a.bits % b.bits : a.bits / b.bits;
    /* The lowest integer divided by -1 would trap. */
    uint64_t quotient = b.integer == -1 ? -a.bits : (uint64_t)(a.integer / b.integer);
    if (function == FUNCTION_DIV) return quotient;
    quotient -= quotient * b.bits != a.bits && (a.integer < 0) != (b.integer < 0);
    return function == FUNCTION_FLOOR_DIV ? quotient : a.bits - quotient * b.bits;
}

static uint64_t power(uint64_t base, uint64_t exponent) {
    uint64_t result = 1;
    for (; exponent; exponent >>= 1, base *= base)
        result *= exponent & 1 ? base : 1;
    return result;
}

SPECIALIZED uint64_t of_integers(enum function function, union number a, union number b,
                                 bool is_signed) {
    const bool negative = is_signed && a.integer < 0;
    const int distance = is_signed && b.integer < 0 ? 0 : b.bits < 63 ? (int)b.bits : 63;
    /* clang-format off */
    switch (function) {
        case FUNCTION_ADD: return a.bits + b.bits;
        case FUNCTION_MUL: return a.bits * b.bits;
        case FUNCTION_MAX: return is_less(a, b, is_signed) ? b.bits : a.bits;
        case FUNCTION_MIN: return is_less(a, b, is_signed) ? a.bits : b.bits;
        case FUNCTION_SUB: return a.bits - b.bits;
        case FUNCTION_DIV:
        case FUNCTION_FLOOR_DIV:
        case FUNCTION_FLOOR_MOD: return divide(function, a, b, is_signed);
        case FUNCTION_POW: return power(a.bits, b.bits);
        case FUNCTION_LESS: return is_less(a, b, is_signed);
        case FUNCTION_LESS_EQUAL: return !is_less(b, a, is_signed);
        case FUNCTION_EQUAL: return a.bits == b.bits;
        case FUNCTION_NOT_EQUAL: return a.bits != b.bits;
        case FUNCTION_ABS: return negative ? -a.bits : a.bits;
        case FUNCTION_NEG: return -a.bits;
        case FUNCTION_SIGN: return negative ? UINT64_MAX : a.bits != 0;
        case FUNCTION_AND: return a.bits & b.bits;
        case FUNCTION_XOR: return a.bits ^ b.bits;
        case FUNCTION_LEFT_SHIFT: return b.bits < 64 ? a.bits << b.bits : 0;
        case FUNCTION_RIGHT_SHIFT: return negative ? ~(~a.bits >> distance) : a.bits >> distance;
        default: return a.bits;
    }
    /* clang-format on */
}

SPECIALIZED void combine(enum function function, enum domain domain, union number* first,
                         const union number* second, int count) {
    if (domain == DOMAIN_REAL) {
        for (int index = 0; index < count; index++)
            first[index].real = of_reals(function, first[index].real, second[index].real);
    } else {
        const bool is_signed = domain == DOMAIN_SIGNED;
        for (int index = 0; index < count; index++)
            first[index].bits = of_integers(function, first[index], second[index], is_signed);
    }
}

void FOR_ISA(apply_function)(enum function function, enum domain domain,
                             union number* restrict first, const union number* second, int count) {
    UNROLLED for (enum function each = 0; each < FUNCTION_IDENTITY; each++) {
        if (each == function) combine(each, domain, first, second, count);
    }
}

void FOR_ISA(accumulate)(enum function function, enum domain domain, union number* numbers,
                         int count) {
    UNROLLED for (enum function each = 0; each <= FUNCTION_MIN; each++) {
        if (each == function) combine(each, domain, numbers + 1, numbers, count - 1);
    }
}
