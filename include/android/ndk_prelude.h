/* What NDK code takes for granted. `nnapi-py config --android` puts this before each source file,
 * so it must include no header of the C library: that would settle _GNU_SOURCE and the like before
 * the file could define them. */
#ifndef ANDROID_NDK_PRELUDE_H
#define ANDROID_NDK_PRELUDE_H

/* In the NDK, every system header brings this one in. */
#include "api-level.h"

/* The NDK's <cmath> has std::fabsf and its kin, which older versions of GCC's leave out. */
#if defined(__cplusplus) && __cplusplus >= 201103L
extern "C" {
float acosf(float) noexcept;
float asinf(float) noexcept;
float atanf(float) noexcept;
float ceilf(float) noexcept;
float cosf(float) noexcept;
float coshf(float) noexcept;
float expf(float) noexcept;
float fabsf(float) noexcept;
float floorf(float) noexcept;
float logf(float) noexcept;
float log10f(float) noexcept;
float sinf(float) noexcept;
float sinhf(float) noexcept;
float sqrtf(float) noexcept;
float tanf(float) noexcept;
float tanhf(float) noexcept;
float atan2f(float, float) noexcept;
float fmodf(float, float) noexcept;
float powf(float, float) noexcept;
float frexpf(float, int*) noexcept;
float ldexpf(float, int) noexcept;
float modff(float, float*) noexcept;
}

namespace std {
using ::acosf;
using ::asinf;
using ::atan2f;
using ::atanf;
using ::ceilf;
using ::cosf;
using ::coshf;
using ::expf;
using ::fabsf;
using ::floorf;
using ::fmodf;
using ::frexpf;
using ::ldexpf;
using ::log10f;
using ::logf;
using ::modff;
using ::powf;
using ::sinf;
using ::sinhf;
using ::sqrtf;
using ::tanf;
using ::tanhf;
}  // namespace std
#endif

#endif
