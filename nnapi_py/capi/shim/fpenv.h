/* Gives a call the default floating-point environment, and the host its own back afterwards:
 * rounding mode, traps, flush-to-zero and the sticky exception flags. */
#ifndef NN_FPENV_H
#define NN_FPENV_H

#include <fenv.h>
#include <stdbool.h>
#include <stdint.h>

#ifdef __x86_64__
#include <xmmintrin.h>

/* fegetenv and fesetenv are slow here because of the x87 unit, which few hosts ever touch. */
struct nn_fpenv {
    unsigned mxcsr;
    bool x87_in_use;
    fenv_t whole;
};

enum { MXCSR_DEFAULT = 0x1f80, X87_DEFAULT = 0x37f, EXCEPTION_FLAGS = 0x3f };

static inline unsigned x87_flags(void) {
    uint16_t status;
    __asm__ volatile("fnstsw %0" : "=a"(status));
    return status & EXCEPTION_FLAGS;
}

static inline void nn_fpenv_enter(struct nn_fpenv* host) {
    uint16_t control;
    __asm__ volatile("fnstcw %0" : "=m"(control));
    host->mxcsr = _mm_getcsr();
    host->x87_in_use = control != X87_DEFAULT || x87_flags();
    if (host->x87_in_use) {
        fegetenv(&host->whole);
        fesetenv(FE_DFL_ENV);
    }
    if ((host->mxcsr & ~EXCEPTION_FLAGS) != MXCSR_DEFAULT) _mm_setcsr(MXCSR_DEFAULT);
}

static inline void nn_fpenv_leave(const struct nn_fpenv* host) {
    if (host->x87_in_use) {
        fesetenv(&host->whole);
    } else if (x87_flags()) {
        __asm__ volatile("fnclex");
    }
    if (_mm_getcsr() != host->mxcsr) _mm_setcsr(host->mxcsr);
}

#else

struct nn_fpenv {
    fenv_t whole;
};

static inline void nn_fpenv_enter(struct nn_fpenv* host) {
    fegetenv(&host->whole);
    fesetenv(FE_DFL_ENV);
}

static inline void nn_fpenv_leave(const struct nn_fpenv* host) {
    fesetenv(&host->whole);
}

#endif
#endif
